"""Write a table whole or not at all, with no cell that a spreadsheet would run as a formula."""

import codecs
import csv
import errno
import io
import json
import math
import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from ..support import CodePromptingError, InputError
from ..support.files import replacing, require_writable
from .rows import as_text

if TYPE_CHECKING:
    import polars as pl

_FORMULA_START = re.compile(r"(?!-[0-9]+(?:[.,][0-9]+)?\Z)(?:[\t\r]|[\s\x00-\x1f\ufeff]*[=+\-@＝＋－＠])")
_EXCEL_CELL_CHARACTERS = 32_767
_EXCEL_EXACT_INTEGER = 10**15
_EXCEL_ROWS = 1_048_576
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_SUFFIXES = (*_SEPARATORS, ".xlsx", ".json", ".jsonl", ".parquet")


def write_table(frame: "pl.DataFrame", path: str | Path, *, private: bool = False) -> None:
    """Write a table whole or not at all.

    In CSV and TSV, text that starts like a formula gets a leading apostrophe. In Excel it is stored as
    text, unchanged.

    Args:
        frame: The table.
        path: A file ending in .csv, .tsv, .xlsx, .json, .jsonl or .parquet. It is replaced if it exists.
        private: Whether only its owner may read a new file.
    """
    if Path(path).suffix.lower() != ".parquet":
        return write_rows(path, frame.iter_rows(named=True), frame.columns, private=private)
    from .frames import write_frame

    with _writing(path, private) as (file, _):
        return write_frame(file, frame)


def check_table_path(path: str | Path, frame: "pl.DataFrame | None" = None) -> None:
    """Refuse, before any work is done, a path that `write_table` could not write `frame` to.

    Raises:
        InputError: The format is unknown, the folder cannot be written, or a cell is too long for Excel.
    """
    path = Path(path).expanduser()
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"Cannot tell which format to write {path} in. End it with {', '.join(_SUFFIXES)}.")
    require_writable(path)
    if frame is not None and path.suffix.lower() == ".xlsx":
        for number, row in enumerate(frame.iter_rows(named=True), 2):
            for title, value in row.items():
                _excel_text(value, number, title)


def write_rows(
    path: str | Path, rows: Iterable[Any], columns: Sequence[str] | None = None, *, private: bool = False
) -> None:
    """Write dicts as they come, in the way of `write_table`, without holding them in memory."""
    suffix = Path(path).suffix.lower()
    with _writing(path, private) as (file, folder):
        if suffix == ".jsonl":
            return file.writelines(record + b"\n" for record in json_records(rows))
        if suffix == ".json":
            records = (b",\n" + record if at else record for at, record in enumerate(json_records(rows)))
            return file.writelines(chain([b"[\n"], records, [b"\n]\n"]))
        if columns is None or suffix == ".parquet":
            # The header, or the columns' types, can be known only when every row has been seen.
            with (folder / "rows").open("wb") as waiting:
                waiting.writelines(map(pickle.dumps, rows))
            columns = columns or list({name: None for row in _waiting_rows(folder) for name in row})
            rows = _waiting_rows(folder)
        if suffix == ".parquet":
            from .frames import column_types, write_parquet

            return write_parquet(file, rows, column_types(_waiting_rows(folder), columns))
        cells = (map(row.get, columns) for row in rows)
        if suffix == ".xlsx":
            return _write_workbook(file, columns, cells, folder)
        return write_delimited(file, chain([columns], cells), _SEPARATORS[suffix])


@contextmanager
def _writing(path: str | Path, private: bool) -> Iterator[tuple[IO[bytes], Path]]:
    """The file, and a private folder on the same disk, in which rows can wait."""
    check_table_path(path)
    try:
        with replacing(Path(path).expanduser(), private=private) as scratch, scratch.open("wb") as file:
            beside = scratch.parent if scratch.is_file() else None
            with tempfile.TemporaryDirectory(".partial", ".", beside, ignore_cleanup_errors=True) as folder:
                yield file, Path(folder)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise CodePromptingError(f"Cannot write {path}: {error.strerror}. Free some space.") from error
        raise InputError(f"Cannot write {path}: {error}. Close it, or choose another file.") from error


def _waiting_rows(folder: Path) -> Iterator[dict[str, Any]]:
    with (folder / "rows").open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)


def json_records(rows: Iterable[Any]) -> Iterator[bytes]:
    """Each row as JSON. What another process has already encoded passes through."""
    from pydantic_core import SchemaSerializer

    to_json = SchemaSerializer({"type": "any"}, {"ser_json_inf_nan": "null"}).to_json
    for row in rows:
        try:
            yield row if isinstance(row, bytes) else to_json(row, fallback=str)
        except ValueError:  # Python's encoder is slower, but takes any text and any depth.
            yield json.dumps(row, default=str).encode()


def write_delimited(file: IO[bytes], rows: Iterable[Iterable[Any]], separator: str = ",") -> None:
    text = codecs.getwriter("utf-8")(file, "replace")
    # Quoting all text keeps "a;=1" in one cell for a spreadsheet that expects another separator.
    writer = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(_defused, cells) for cells in rows)


def _defused(value: Any) -> Any:
    """A cell for CSV. Text that starts like a formula, and is no negative number, gets an apostrophe."""
    if (type(value) is str and value[:1].isalnum()) or value is None or isinstance(value, int | float):
        return value
    return f"'{text}" if _FORMULA_START.match(text := as_text(value)) else text


def _write_workbook(file: IO[bytes], columns: Sequence[str], rows: Iterable[Any], folder: Path) -> None:
    from xlsxwriter import Workbook, exceptions

    # XlsxWriter cannot close its archive on a full disk, so that is made in memory. It is compressed.
    options = {"default_date_format": "yyyy-mm-dd", "constant_memory": True, "tmpdir": str(folder)}
    book = Workbook(archive := io.BytesIO(), options)
    sheet = book.add_worksheet()
    sheet.freeze_panes(1, 0)
    for index, cells in enumerate(chain([columns], rows)):
        if index == _EXCEL_ROWS:
            raise InputError(f"A sheet ends at row {index:,}. Write .csv or .parquet instead.")
        for position, value in enumerate(cells):
            if _is_excel_value(value):
                sheet.write(index, position, value)
            else:  # `write` would guess, and make "{=1}" a formula under any setting.
                sheet.write_string(index, position, _excel_text(value, index + 1, columns[position]))
    try:
        book.close()
    except exceptions.FileCreateError as error:
        raise error.args[0] from None
    file.write(archive.getbuffer())


def _is_excel_value(value: Any) -> bool:
    """Whether Excel has a type, other than text, that holds this exactly."""
    if isinstance(value, int | float):
        return math.isfinite(value) if isinstance(value, float) else abs(value) < _EXCEL_EXACT_INTEGER
    return value is None or type(value) is date


def _excel_text(value: Any, row: int, title: str) -> str:
    if len(text := as_text(value)) > _EXCEL_CELL_CHARACTERS:
        limit = f"an Excel cell holds at most {_EXCEL_CELL_CHARACTERS:,} characters"
        raise InputError(f"At row {row}, column {title!r}: {limit}. Write .csv or .parquet instead.")
    return text
