"""Write a table whole or not at all, with no cell that a spreadsheet would run as a formula."""

import csv
import io
import json
import math
import os
import pickle
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..support import CodePromptingError, InputError
from ..support.files import DISK_IS_FULL, replacing, require_writable
from ..support.processes import batched
from .rows import encodable

if TYPE_CHECKING:
    import polars as pl

_FORMULA_START = re.compile(r"[\t\r]|[\s\x00-\x1f\ufeff]*[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:[.,][0-9]+)?")
_EXCEL_CELL_CHARACTERS = 32_767
_EXCEL_EXACT_INTEGER = 10**15
_EXCEL_ROWS = 1_048_576
_BATCH_ROWS = 2_000
_ROWS_ENCODED = 20
_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_ENCODER = json.JSONEncoder(ensure_ascii=False, default=str, allow_nan=False, check_circular=False)

Records = Iterable[Mapping[str, Any]]


def write_table(frame: "pl.DataFrame", path: str | Path, *, private: bool = False) -> None:
    """Write a table whole or not at all.

    In CSV and TSV, text that starts like a formula gets a leading apostrophe. In Excel it is stored as
    text, unchanged.

    Args:
        frame: The table.
        path: A file ending in .csv, .tsv, .xlsx, .json, .jsonl or .parquet. It is replaced if it exists.
        private: Whether only its owner may read a new file.

    Example:
        >>> write_table(read_table("cases.xlsx").frame, "cases.csv")
    """
    path = Path(path).expanduser()
    check_table_path(path, frame)
    if path.suffix.lower() == ".parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            with _writing(path, private) as scratch:
                pq.write_table(frame.to_arrow(), scratch)
        except pa.ArrowException as error:
            raise InputError(f"Cannot write {path} ({error}). Write .jsonl instead.") from error
    else:
        write_rows(path, frame.iter_rows(named=True), frame.columns, private=private)


def write_rows(
    path: str | Path, rows: Records, columns: Sequence[str] | None = None, *, private: bool = False
) -> None:
    """Write rows as they come, in the way of `write_table`, without holding them in memory.

    Without `columns`, a format that has a header keeps the rows on disk until it has seen all their keys.
    """
    path = Path(path).expanduser()
    check_table_path(path)
    batches = (encode_rows(path, batch, columns) for batch in batched(rows, _ROWS_ENCODED))
    write_encoded(path, batches, columns, private=private)


def encode_rows(path: Path, rows: Records, columns: Sequence[str] | None) -> Any:
    """Do as much of the writing of some rows as can be done apart from the others, as in another process."""
    suffix = path.suffix.lower()
    if suffix in (".json", ".jsonl"):
        return (b",\n" if suffix == ".json" else b"\n").join(_json_records(rows))
    if suffix in _DELIMITERS and columns is not None:
        return _delimited((map(row.get, columns) for row in rows), _DELIMITERS[suffix])
    return list(rows)


def write_encoded(
    path: Path, batches: Iterable[Any], columns: Sequence[str] | None, *, private: bool
) -> None:
    """Write what `encode_rows` gave for the same path and columns."""
    with _writing(path, private) as scratch:
        _WRITERS[path.suffix.lower()](scratch, filter(None, batches), columns)


@contextmanager
def _writing(path: Path, private: bool) -> Iterator[Path]:
    try:
        with replacing(path, private=private) as scratch:
            yield scratch
    except _TooLarge as error:
        raise InputError(f"{path}, {error}") from None
    except OSError as error:
        if error.errno in DISK_IS_FULL:
            raise CodePromptingError(
                f"Cannot write {path}: {os.strerror(error.errno)}. Free some space, or write to another disk."
            ) from error
        raise InputError(
            f"Cannot write {path}: {error}. Close it if it is open, or choose another."
        ) from error


class _TooLarge(Exception):
    """More than Excel can hold."""


def check_table_path(path: str | Path, frame: "pl.DataFrame | None" = None) -> None:
    """Refuse, before any work is done, a path that `write_table` could not write `frame` to.

    Args:
        path: Where the table is to be written.
        frame: The table, if its cells are to be checked against Excel's limit too.

    Raises:
        InputError: The format is unknown, the folder cannot be written, or a cell is too long for Excel.
    """
    path = Path(path).expanduser()
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot tell which format to write {path} in. End it with {', '.join(_WRITERS)}.")
    require_writable(path)
    if frame is None or path.suffix.lower() != ".xlsx":
        return
    for number, row in enumerate(frame.iter_rows(), 2):
        for title, value in zip(frame.columns, row, strict=True):
            if value is not None and len(_as_text(value)) > _EXCEL_CELL_CHARACTERS:
                raise InputError(f"{path}, {_too_long(number, title)}")


def _too_long(number: int, title: str) -> str:
    return (
        f"row {number}, column {title!r}: an Excel cell holds at most {_EXCEL_CELL_CHARACTERS:,} "
        "characters. Write .csv or .parquet instead."
    )


def _as_json(value: Any) -> str:
    try:
        return _ENCODER.encode(value)
    except ValueError:  # JSON has no NaN or infinity, so they become null.
        return _ENCODER.encode(json.loads(json.dumps(value, default=str), parse_constant=lambda _: None))


def _json_records(rows: Records) -> Iterator[bytes]:
    from pydantic_core import SchemaSerializer

    to_json = SchemaSerializer({"type": "any"}, {"ser_json_inf_nan": "null"}).to_json
    for row in rows:
        try:
            yield to_json(row, fallback=str)
        except ValueError:  # Python's encoder is slower, but takes any text and any depth.
            yield _as_json(row).encode(errors="backslashreplace")


def _as_text(value: Any) -> str:
    return _as_json(value) if isinstance(value, list | tuple | dict) else str(value)


def _defused(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    text = _as_text(value)
    return f"'{text}" if _FORMULA_START.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


@contextmanager
def _spooled(rows: Records, beside: Path) -> Iterator[Callable[[], Iterator[list[Mapping[str, Any]]]]]:
    """Keep the rows in a nameless file, and yield a function that reads them again in batches."""
    count = 0
    with tempfile.TemporaryFile(dir=_folder_of(beside)) as file:
        for batch in batched(rows, _BATCH_ROWS):
            pickle.dump(batch, file)
            count += 1

        def batches() -> Iterator[list[Mapping[str, Any]]]:
            file.seek(0)
            return (pickle.load(file) for _ in range(count))

        yield batches


def _folder_of(path: Path) -> Path | None:
    """Rows wait on the disk that they are bound for, unless they are bound for a pipe or a device."""
    return path.parent if path.is_file() else None


def _header_and_cells(rows: Records, columns: Sequence[str] | None, path: Path) -> Iterator[list[Any]]:
    if columns is None:
        with _spooled(rows, path) as batches:
            columns = list(dict.fromkeys(chain.from_iterable(chain.from_iterable(batches()))))
            yield from _header_and_cells(chain.from_iterable(batches()), columns, path)
    else:
        yield list(columns)
        for row in rows:
            yield list(map(row.get, columns))


def _delimited(lines: Iterable[Iterable[Any]], delimiter: str) -> bytes:
    text = io.StringIO(newline="")
    # Quoting all text keeps "a;=1" in one cell for a spreadsheet that expects another separator.
    csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC).writerows(
        [cell if type(cell) is str and cell[:1].isalnum() else _defused(cell) for cell in cells]
        for cells in lines
    )
    return text.getvalue().encode(errors="replace")


def _write_delimited(
    path: Path, given: Iterable[Any], columns: Sequence[str] | None, *, delimiter: str
) -> None:
    with path.open("wb") as file:
        if columns is None:
            lines = _header_and_cells(chain.from_iterable(given), None, path)
            file.writelines(_delimited(batch, delimiter) for batch in batched(lines, _ROWS_ENCODED))
        else:
            file.writelines(chain([_delimited([columns], delimiter)], given))


def _write_workbook(path: Path, given: Iterable[Records], columns: Sequence[str] | None) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    lines = _header_and_cells(chain.from_iterable(given), columns, path)
    # XlsxWriter keeps rows in files of its own, and leaves them behind if it fails.
    with tempfile.TemporaryDirectory(".partial", ".", _folder_of(path), ignore_cleanup_errors=True) as folder:
        options = {"default_date_format": "yyyy-mm-dd", "constant_memory": True, "tmpdir": folder}
        # It also cannot close its archive on a full disk, so that is made in memory. It is compressed.
        book = Workbook(archive := io.BytesIO(), options)
        _fill_sheet(book.add_worksheet(), next(lines), lines)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
    path.write_bytes(archive.getbuffer())


def _fill_sheet(sheet: Any, header: list[str], lines: Iterator[list[Any]]) -> None:
    sheet.freeze_panes(1, 0)
    for index, cells in enumerate(chain([header], lines)):
        if index == _EXCEL_ROWS:
            raise _TooLarge(f"row {index + 1}: a sheet ends before it. Write .csv or .parquet instead.")
        for position, value in enumerate(cells):
            if _is_excel_value(value):
                sheet.write(index, position, value)
            elif len(text := encodable(_as_text(value))) > _EXCEL_CELL_CHARACTERS:
                raise _TooLarge(_too_long(index + 1, header[position]))
            else:
                # `write` would guess, and make "{=1}" a formula under any setting.
                sheet.write_string(index, position, text)


def _is_excel_value(value: Any) -> bool:
    """Whether Excel has a type, other than text, that holds this exactly."""
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int):
        return abs(value) < _EXCEL_EXACT_INTEGER
    return value is None or (isinstance(value, date) and not isinstance(value, datetime))


def _write_json(path: Path, given: Iterable[bytes], _columns: Sequence[str] | None) -> None:
    with path.open("wb") as file:
        file.write(b"[")
        file.writelines((b",\n" if index else b"\n") + batch for index, batch in enumerate(given))
        file.write(b"\n]\n")


def _write_json_lines(path: Path, given: Iterable[bytes], _columns: Sequence[str] | None) -> None:
    with path.open("wb") as file:
        file.writelines(batch + b"\n" for batch in given)


def _write_parquet(path: Path, given: Iterable[Records], columns: Sequence[str] | None) -> None:
    """A column has the type that all its values share, or else is text. That takes two passes."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with _spooled(chain.from_iterable(given), path) as batches:
        # None marks a column whose values have no type in common.
        types: dict[str, Any] = dict.fromkeys(columns or (), pa.null())
        for batch in batches():
            for name in columns or dict.fromkeys(chain.from_iterable(batch)):
                types[name] = _common_type(types.get(name, pa.null()), [row.get(name) for row in batch])
        # Parquet cannot hold a record without fields.
        types = {name: None if "struct<>" in str(kind) else kind for name, kind in types.items()}
        schema = pa.schema(
            {encodable(name): pa.string() if kind is None else kind for name, kind in types.items()}
        )
        with pq.ParquetWriter(path, schema) as writer:
            for batch in batches():
                cells = [
                    [
                        value if kind is not None or value is None else encodable(_as_text(value))
                        for value in (row.get(name) for row in batch)
                    ]
                    for name, kind in types.items()
                ]
                writer.write_batch(pa.record_batch(cells, schema=schema))


def _common_type(known: Any, values: list[Any]) -> Any:
    import pyarrow as pa

    if known is None:
        return None
    try:
        schemas = [pa.schema({"column": kind}) for kind in (known, pa.array(values).type)]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except (pa.ArrowException, ValueError, TypeError, OverflowError):
        return None


_WRITERS: dict[str, Callable[[Path, Iterable[Any], Sequence[str] | None], None]] = {
    **{suffix: partial(_write_delimited, delimiter=delimiter) for suffix, delimiter in _DELIMITERS.items()},
    ".xlsx": _write_workbook,
    ".json": _write_json,
    ".jsonl": _write_json_lines,
    ".parquet": _write_parquet,
}
