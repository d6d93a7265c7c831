"""Write a table whole or not at all, with no cell that a spreadsheet would run as a formula."""

import csv
import json
import math
import pickle
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..support import InputError, replacing, require_writable
from .rows import encodable

if TYPE_CHECKING:
    import polars as pl

_FORMULA_START = re.compile(r"[\t\r]|[\s\x00-\x1f\ufeff]*[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:[.,][0-9]+)?")
_EXCEL_CELL_CHARACTERS = 32_767
_EXCEL_EXACT_INTEGER = 10**15
_EXCEL_ROWS = 1_048_576
_BATCH_ROWS = 2_000
_ENCODER = json.JSONEncoder(ensure_ascii=False, default=str, allow_nan=False, check_circular=False)

Records = Iterable[Mapping[str, Any]]


def write_table(frame: "pl.DataFrame", path: str | Path) -> None:
    """Write a table whole or not at all.

    In CSV and TSV, text that starts like a formula gets a leading apostrophe. In Excel it is stored as
    text, unchanged.

    Args:
        frame: The table.
        path: A file ending in .csv, .tsv, .xlsx, .json, .jsonl or .parquet. It is replaced if it exists.

    Example:
        >>> write_table(read_table("cases.xlsx").frame, "cases.csv")
    """
    from polars.exceptions import PolarsError

    path = Path(path).expanduser()
    check_table_path(path, frame)
    if path.suffix.lower() != ".parquet":
        write_rows(path, frame.iter_rows(named=True), frame.columns)
        return
    try:
        with _writing(path) as scratch:
            frame.write_parquet(scratch)
    except PolarsError as error:
        raise InputError(f"Cannot write {path} ({error}). Write .jsonl instead.") from error


def write_rows(path: str | Path, rows: Records, columns: Sequence[str] | None = None) -> None:
    """Write rows as they come, in the way of `write_table`, without holding them in memory.

    Without `columns`, a format that has a header keeps the rows on disk until it has seen all their keys.
    """
    path = Path(path).expanduser()
    check_table_path(path)
    with _writing(path) as scratch:
        _WRITERS[path.suffix.lower()](scratch, rows, columns)


@contextmanager
def _writing(path: Path) -> Iterator[Path]:
    try:
        with replacing(path) as scratch:
            yield scratch
    except _TooLarge as error:
        raise InputError(f"{path}, {error}") from None
    except OSError as error:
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


def _as_text(value: Any) -> str:
    return _as_json(value) if isinstance(value, list | tuple | dict) else str(value)


def _defused(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    text = _as_text(value)
    return f"'{text}" if _FORMULA_START.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


@contextmanager
def _spooled(rows: Records, folder: Path) -> Iterator[Callable[[], Iterator[list[Mapping[str, Any]]]]]:
    """Keep the rows in a nameless file, and yield a function that reads them again in batches."""
    rows, count = iter(rows), 0
    with tempfile.TemporaryFile(dir=folder) as file:
        while batch := list(islice(rows, _BATCH_ROWS)):
            pickle.dump(batch, file)
            count += 1

        def batches() -> Iterator[list[Mapping[str, Any]]]:
            file.seek(0)
            return (pickle.load(file) for _ in range(count))

        yield batches


def _header_and_cells(rows: Records, columns: Sequence[str] | None, folder: Path) -> Iterator[list[Any]]:
    if columns is None:
        with _spooled(rows, folder) as batches:
            columns = list(dict.fromkeys(chain.from_iterable(chain.from_iterable(batches()))))
            yield from _header_and_cells(chain.from_iterable(batches()), columns, folder)
    else:
        yield list(columns)
        for row in rows:
            yield list(map(row.get, columns))


def _write_delimited(path: Path, rows: Records, columns: Sequence[str] | None, *, delimiter: str) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        # Quoting all text keeps "a;=1" in one cell for a spreadsheet that expects another separator.
        csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC).writerows(
            [cell if type(cell) is str and cell[:1].isalnum() else _defused(cell) for cell in cells]
            for cells in _header_and_cells(rows, columns, path.parent)
        )


def _write_workbook(path: Path, rows: Records, columns: Sequence[str] | None) -> None:
    from xlsxwriter import Workbook

    options = {"default_date_format": "yyyy-mm-dd", "constant_memory": True}
    lines = _header_and_cells(rows, columns, path.parent)
    header = next(lines)
    with path.open("wb") as file, Workbook(file, options) as book:
        sheet = book.add_worksheet()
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


def _write_json(path: Path, rows: Records, _columns: Sequence[str] | None) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.write("[")
        file.writelines((",\n" if index else "\n") + _as_json(row) for index, row in enumerate(rows))
        file.write("\n]\n")


def _write_json_lines(path: Path, rows: Records, _columns: Sequence[str] | None) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(_as_json(row) + "\n" for row in rows)


def _write_parquet(path: Path, rows: Records, columns: Sequence[str] | None) -> None:
    """A column has the type that all its values share, or else is text. That takes two passes."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with _spooled(rows, path.parent) as batches:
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


_WRITERS: dict[str, Callable[[Path, Records, Sequence[str] | None], None]] = {
    ".csv": partial(_write_delimited, delimiter=","),
    ".tsv": partial(_write_delimited, delimiter="\t"),
    ".xlsx": _write_workbook,
    ".json": _write_json,
    ".jsonl": _write_json_lines,
    ".parquet": _write_parquet,
}
