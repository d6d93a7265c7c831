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
from datetime import date, datetime
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from ..support import CodePromptingError, InputError
from ..support.files import replacing, require_writable
from ..support.work import batched
from .rows import encodable

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa

_FORMULA_START = re.compile(r"[\t\r]|[\s\x00-\x1f\ufeff]*[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:[.,][0-9]+)?")
_EXCEL_CELL_CHARACTERS = 32_767
_EXCEL_EXACT_INTEGER = 10**15
_EXCEL_ROWS = 1_048_576
_BATCH_ROWS = 2_000
_ROWS_ENCODED = 20
_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".parquet")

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
        write_rows(path, frame.iter_rows(named=True), frame.columns, private=private)
        return

    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with _writing(path, private) as scratch:
            pq.write_table(frame.to_arrow(), scratch)
    except pa.ArrowException as error:
        raise InputError(f"Cannot write {path} ({error}). Write .jsonl instead.") from error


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


def encode_rows(path: str | Path, rows: Records, columns: Columns) -> Any:
    """Do as much of the writing of some rows as can be done apart from the others, as in another process."""
    suffix = Path(path).suffix.lower()
    if suffix in (".json", ".jsonl"):
        return (b",\n" if suffix == ".json" else b"\n").join(_json_records(rows))
    if suffix not in _DELIMITERS or columns is None:
        return rows
    text = io.StringIO(newline="")
    # Quoting all text keeps "a;=1" in one cell for a spreadsheet that expects another separator.
    csv.writer(text, delimiter=_DELIMITERS[suffix], quoting=csv.QUOTE_NONNUMERIC).writerows(
        [
            cell if type(cell) is str and cell[:1].isalnum() else _defused(cell)
            for cell in map(row.get, columns)
        ]
        for row in rows
    )
    return text.getvalue().encode(errors="replace")


def write_encoded(path: str | Path, batches: Iterable[Any], columns: Columns, *, private: bool) -> None:
    """Write what `encode_rows` gave for the same path and columns."""
    suffix, batches = Path(path).suffix.lower(), filter(None, batches)
    with _writing(path, private) as scratch, scratch.open("wb") as file:
        folder = (
            scratch.parent if scratch.is_file() else None
        )  # Rows wait on the disk that they are bound for.
        if suffix == ".jsonl":
            file.writelines(batch + b"\n" for batch in batches)
        elif suffix == ".json":
            file.write(b"[")
            file.writelines((b",\n" if index else b"\n") + batch for index, batch in enumerate(batches))
            file.write(b"\n]\n")
        elif suffix in _DELIMITERS and columns is not None:
            file.writelines(chain([encode_rows(path, [{name: name for name in columns}], columns)], batches))
        else:
            # The header, or the columns' types, can be known only when every row has been seen.
            with tempfile.TemporaryFile(dir=folder) as spool:
                rows = _Spool(chain.from_iterable(batches), spool)
                columns = columns or rows.columns
                if suffix == ".parquet":
                    _write_parquet(file, rows, columns)
                elif suffix == ".xlsx":
                    _write_workbook(file, chain.from_iterable(rows), columns, folder)
                else:
                    header = [{name: name for name in columns}]
                    file.writelines(encode_rows(path, batch, columns) for batch in chain([header], rows))


@contextmanager
def _writing(path: str | Path, private: bool) -> Iterator[Path]:
    check_table_path(path)
    try:
        with replacing(Path(path).expanduser(), private=private) as scratch:
            yield scratch
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            advice = "Free some space, or write to another disk."
            raise CodePromptingError(f"Cannot write {path}: {error.strerror}. {advice}") from error
        raise InputError(
            f"Cannot write {path}: {error}. Close it if it is open, or choose another."
        ) from error


class _Spool:
    """Rows kept in a file, which can be read again and again in batches. `columns` are all their keys."""

    def __init__(self, rows: Records, file: IO[bytes]) -> None:
        self._file, self._count, keys = file, 0, {}
        for batch in batched(rows, _BATCH_ROWS):
            pickle.dump(batch, file)
            keys.update(dict.fromkeys(chain.from_iterable(batch)))
            self._count += 1
        self.columns = list(keys)

    def __iter__(self) -> Iterator[list[Mapping[str, Any]]]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._count))


def _json_records(rows: Records) -> Iterator[bytes]:
    from pydantic_core import SchemaSerializer

    to_json = SchemaSerializer({"type": "any"}, {"ser_json_inf_nan": "null"}).to_json
    for row in rows:
        try:
            yield to_json(row, fallback=str)
        except ValueError:  # Python's encoder is slower, but takes any text and any depth.
            yield json.dumps(row, default=str).encode()


def _as_text(value: Any) -> str:
    is_nested = isinstance(value, list | tuple | dict)
    return encodable(json.dumps(value, ensure_ascii=False, default=str) if is_nested else str(value))


def _defused(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    text = _as_text(value)
    return f"'{text}" if _FORMULA_START.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def _write_workbook(file: IO[bytes], rows: Records, columns: Sequence[str], folder: Path | None) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    # XlsxWriter keeps rows in files of its own, and leaves them behind if it fails.
    with tempfile.TemporaryDirectory(".partial", ".", folder, ignore_cleanup_errors=True) as own:
        options = {"default_date_format": "yyyy-mm-dd", "constant_memory": True, "tmpdir": own}
        # It also cannot close its archive on a full disk, so that is made in memory. It is compressed.
        book = Workbook(archive := io.BytesIO(), options)
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for index, row in enumerate(chain([{name: name for name in columns}], rows)):
            if index == _EXCEL_ROWS:
                raise InputError(f"A sheet ends at row {index:,}. Write .csv or .parquet instead.")
            for position, title in enumerate(columns):
                if _is_excel_value(value := row.get(title)):
                    sheet.write(index, position, value)
                else:  # `write` would guess, and make "{=1}" a formula under any setting.
                    sheet.write_string(index, position, _excel_text(value, index + 1, title))
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
    file.write(archive.getbuffer())


def _is_excel_value(value: Any) -> bool:
    """Whether Excel has a type, other than text, that holds this exactly."""
    if isinstance(value, int | float):
        return math.isfinite(value) if isinstance(value, float) else abs(value) < _EXCEL_EXACT_INTEGER
    return value is None or (isinstance(value, date) and not isinstance(value, datetime))


def _excel_text(value: Any, row: int, title: str) -> str:
    if len(text := _as_text(value)) > _EXCEL_CELL_CHARACTERS:
        raise InputError(
            f"The table cannot be a workbook. At row {row}, column {title!r}: an Excel cell holds at most "
            f"{_EXCEL_CELL_CHARACTERS:,} characters. Write .csv or .parquet instead."
        )
    return text


def _write_parquet(file: IO[bytes], batches: _Spool, columns: Sequence[str]) -> None:
    import pyarrow.parquet as pq

    schema = arrow_schema(batches, columns)
    with pq.ParquetWriter(file, schema) as writer:
        for batch in batches:
            writer.write_batch(arrow_batch(batch, columns, schema))


def arrow_schema(batches: Iterable[Sequence[Mapping[str, Any]]], columns: Sequence[str]) -> "pa.Schema":
    """A column has the type that all its values share, or else is text."""
    import pyarrow as pa

    types = dict.fromkeys(columns, pa.null())
    for batch in batches:
        for name, known in types.items():
            try:
                both = [
                    pa.schema({"": type}) for type in (known, pa.array([row.get(name) for row in batch]).type)
                ]
                types[name] = pa.unify_schemas(both, promote_options="permissive").types[0]
            except (pa.ArrowException, ValueError, TypeError, OverflowError):
                types[name] = pa.string()
    # Parquet cannot hold a record without fields.
    return pa.schema(
        (encodable(name), pa.string() if "struct<>" in str(t) else t) for name, t in types.items()
    )


def arrow_batch(
    rows: Sequence[Mapping[str, Any]], columns: Sequence[str], schema: "pa.Schema"
) -> "pa.RecordBatch":
    import pyarrow as pa

    cells = [[row.get(name) for row in rows] for name in columns]
    for values, type in zip(cells, schema.types, strict=True):
        if type == pa.string():
            values[:] = [value if value is None else _as_text(value) for value in values]
    return pa.record_batch(cells, schema=schema)
