"""The one way in for every source of rows, as a stream or held in memory."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

from ..support import InputError
from .json_records import read_json
from .rows import Row, Rows, column_key
from .sheets import read_delimited
from .text import MAX_COLUMNS, MAX_TABLE_BYTES, MAX_UNPACKED_BYTES, check_file, check_limit

if TYPE_CHECKING:
    from datasets import Dataset, DatasetDict
    from dspy import Example
    from polars import DataFrame


TableSource: TypeAlias = Union[
    str, Path, "DataFrame", "Dataset", "DatasetDict", Sequence["Example | Mapping[str, Any]"]
]

_DELIMITED = (".csv", ".tsv", ".tab", ".txt")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_JSON = (".json", ".jsonl", ".ndjson", ".log")
SUFFIXES = (*_DELIMITED, *_WORKBOOKS, *_JSON, ".parquet")
_MAX_ROWS = 200_000


def open_rows(source: TableSource, expected: Iterable[str] = (), max_bytes: int | None = None) -> Rows:
    """Read a table one row at a time, so that its size does not matter.

    Cells of CSV and Excel files are text, and an empty one is "". Other sources keep their types and
    nested records. A row that cannot be read has a `fault`, and costs no other row.

    Args:
        source: A table file, "hf:ID", a polars frame, a Hugging Face dataset, or a list of dicts.
        expected: Names that the columns may have. They help to find the header, separator and sheet.
        max_bytes: The size above which a file is refused.
    """
    if isinstance(source, str | Path) and not str(source).startswith("hf:"):
        path = Path(source).expanduser()
        check_file(path, max_bytes)
        return _read_file(path, set(map(column_key, expected)) - {""})
    if isinstance(source, Sequence) and not isinstance(source, str):
        records = ({str(k): v for k, v in r.items()} if hasattr(r, "items") else r for r in source)
        return Rows("the list", {}, enumerate(records, 1), fixed=False)
    from .frames import read_object

    return read_object(source)


def _read_file(path: Path, expected: set[str]) -> Rows:
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"Cannot tell the format of {path}. Save it as one of {', '.join(SUFFIXES)}.")
    if suffix in _WORKBOOKS:
        from .workbooks import read_workbook

        return read_workbook(path, expected)
    if suffix == ".parquet":
        from .frames import read_parquet

        return read_parquet(path)
    return read_json(path, expected) if suffix in _JSON else read_delimited(path, expected)


def read_whole(source: TableSource, expected: Iterable[str]) -> tuple[Rows, list[Row]]:
    """A table held in memory, within the limits for that. Its `titles` are those of all its rows."""
    table, rows, size = open_rows(source, expected, MAX_TABLE_BYTES), [], 0
    for row in (row for row in table if row.cells or row.fault):
        rows.append(row)
        if len(rows) > _MAX_ROWS:
            raise InputError(f"{table.name} has more rows than the limit of {_MAX_ROWS:,}. Use a part of it.")
        if not table.fixed:
            table.titles.update(zip(row.cells, row.cells, strict=True))
        if table.schema is not None:
            # A frame or a Parquet file stores a repeated document once, but its rows do not.
            size += sum(len(cell) for cell in row.cells.values() if isinstance(cell, str))
            check_limit(table.name, size, MAX_UNPACKED_BYTES, "or more characters")
    check_limit(table.name, len(table.titles), MAX_COLUMNS, "columns")
    if not rows:
        raise InputError(f"{table.name} has no rows. Add one row for each case.")
    table.pieces, table.parse = iter(rows), iter
    return table, rows
