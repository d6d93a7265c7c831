"""Write a table whole or not at all, with no cell that a spreadsheet would run as a formula."""

import csv
import errno
import io
import json
import math
import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from ..support import CodePromptingError, InputError
from ..support.files import replacing, require_writable
from ..support.work import batched
from .rows import as_text

if TYPE_CHECKING:
    import polars as pl

_FORMULA_START = re.compile(r"(?!-[0-9]+(?:[.,][0-9]+)?\Z)(?:[\t\r]|[\s\x00-\x1f\ufeff]*[=+\-@＝＋－＠])")
_EXCEL_CELL_CHARACTERS = 32_767
_EXCEL_EXACT_INTEGER = 10**15
_EXCEL_ROWS = 1_048_576
_PARQUET_GROUP_ROWS = 2_000
_ROWS_ENCODED = 20
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_SUFFIXES = (*_SEPARATORS, ".xlsx", ".json", ".jsonl", ".parquet")

Records = Iterable[Mapping[str, Any]]
Columns = Sequence[str] | None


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


def write_rows(path: str | Path, rows: Records, columns: Columns = None, *, private: bool = False) -> None:
    """Write rows as they come, in the way of `write_table`, without holding them in memory."""
    batches = (encode_rows(path, batch, columns) for batch in batched(rows, _ROWS_ENCODED))
    write_encoded(path, batches, columns, private=private)


def encode_rows(path: str | Path, rows: Records, columns: Columns) -> bytes:
    """Do as much of the writing of some rows as can be done apart from the others, as in another process."""
    suffix = Path(path).suffix.lower()
    if suffix in (".json", ".jsonl"):
        return (b",\n" if suffix == ".json" else b"\n").join(_json_records(rows))
    if suffix not in _SEPARATORS or columns is None:
        return pickle.dumps(rows)
    text = io.StringIO(newline="")
    # Quoting all text keeps "a;=1" in one cell for a spreadsheet that expects another separator.
    writer = csv.writer(text, delimiter=_SEPARATORS[suffix], quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(_defused, map(row.get, columns)) for row in rows)
    return text.getvalue().encode(errors="replace")


def write_encoded(path: str | Path, batches: Iterable[bytes], columns: Columns, *, private: bool) -> None:
    """Write what `encode_rows` gave for the same path and columns."""
    suffix, batches = Path(path).suffix.lower(), filter(None, batches)
    with _writing(path, private) as (file, folder):
        if suffix == ".jsonl":
            file.writelines(batch + b"\n" for batch in batches)
        elif suffix == ".json":
            separated = ((b",\n" if index else b"\n") + batch for index, batch in enumerate(batches))
            file.writelines(chain([b"["], separated, [b"\n]\n"]))
        elif suffix in _SEPARATORS and columns is not None:
            file.writelines(chain([encode_rows(path, [{name: name for name in columns}], columns)], batches))
        else:  # The header, or the columns' types, can be known only when every row has been seen.
            with (folder / "rows").open("wb") as waiting:
                waiting.writelines(batches)
            columns = columns or list({name: None for row in _stored_rows(folder) for name in row})
            rows = chain([{name: name for name in columns}], _stored_rows(folder))
            if suffix == ".parquet":
                from .frames import write_parquet

                write_parquet(file, lambda: batched(_stored_rows(folder), _PARQUET_GROUP_ROWS), columns)
            elif suffix == ".xlsx":
                _write_workbook(file, rows, columns, folder)
            else:
                file.writelines(encode_rows(path, batch, columns) for batch in batched(rows, _ROWS_ENCODED))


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


def _stored_rows(folder: Path) -> Iterator[Mapping[str, Any]]:
    with (folder / "rows").open("rb") as file:
        while file.peek(1):
            yield from pickle.load(file)


def _json_records(rows: Records) -> Iterator[bytes]:
    from pydantic_core import SchemaSerializer

    to_json = SchemaSerializer({"type": "any"}, {"ser_json_inf_nan": "null"}).to_json
    for row in rows:
        try:
            yield to_json(row, fallback=str)
        except ValueError:  # Python's encoder is slower, but takes any text and any depth.
            yield json.dumps(row, default=str).encode()


def _defused(value: Any) -> Any:
    """A cell for CSV. Text that starts like a formula, and is no negative number, gets an apostrophe."""
    if (type(value) is str and value[:1].isalnum()) or value is None or isinstance(value, int | float):
        return value
    return f"'{text}" if _FORMULA_START.match(text := as_text(value)) else text


def _write_workbook(file: IO[bytes], rows: Records, columns: Sequence[str], folder: Path) -> None:
    from xlsxwriter import Workbook, exceptions

    # XlsxWriter cannot close its archive on a full disk, so that is made in memory. It is compressed.
    options = {"default_date_format": "yyyy-mm-dd", "constant_memory": True, "tmpdir": str(folder)}
    book = Workbook(archive := io.BytesIO(), options)
    sheet = book.add_worksheet()
    sheet.freeze_panes(1, 0)
    for index, row in enumerate(rows):
        if index == _EXCEL_ROWS:
            raise InputError(f"A sheet ends at row {index:,}. Write .csv or .parquet instead.")
        for position, title in enumerate(columns):
            if _is_excel_value(value := row.get(title)):
                sheet.write(index, position, value)
            else:  # `write` would guess, and make "{=1}" a formula under any setting.
                sheet.write_string(index, position, _excel_text(value, index + 1, title))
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
