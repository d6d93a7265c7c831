"""The one way in for every source of rows, as a stream or held in memory. JSON is read here too."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import jiter

from ..support import InputError
from .rows import NOT_A_RECORD, Row, Rows, column_key, record_rows
from .sheets import read_delimited
from .text import MAX_COLUMNS, MAX_TABLE_BYTES, MAX_UNPACKED_BYTES, check_file, check_limit, read_lines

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


def read_json(path: Path, expected: Set[str]) -> Rows:
    """The content decides between one value and a value to a line: both are saved under both suffixes."""
    lines = ((number, line) for number, line in enumerate(read_lines(path), 1) if line.lstrip())
    start, is_json = list(islice(lines, 2)), path.suffix.lower() == ".json"
    may_be_one = len(start) == 1 or (start and not isinstance(_record_in(start[0][1]), dict))
    if may_be_one and (is_json or path.stat().st_size <= MAX_TABLE_BYTES):
        check_file(path, MAX_TABLE_BYTES)
        try:
            value = _parse("".join(read_lines(path)))
        except (ValueError, RecursionError) as error:
            if is_json:
                raise InputError(f"{path}, line {getattr(error, 'lineno', 1)}: {_fault(error)}") from None
        else:
            is_one_line = isinstance(value, dict) and not is_json and not _are_columns(value)
            records = [value] if is_one_line else _records(value, expected)
            return Rows(str(path), {}, enumerate(records, 1), fixed=False)
    return Rows(str(path), {}, chain(start, lines), _rows_in, fixed=False, unit="line")


def _rows_in(lines: Iterable[tuple[int, str]]) -> Iterator[Row]:
    return record_rows((number, _record_in(line)) for number, line in lines)


def _record_in(line: str) -> Any:
    try:
        return _parse(line)
    except (ValueError, RecursionError) as error:
        return InputError(_fault(error) if line.lstrip().startswith("{") else NOT_A_RECORD)


def _parse(text: str) -> Any:
    try:
        return jiter.from_json(text.encode(), catch_duplicate_keys=True)
    except ValueError:  # Python's parser is slower, but allows line breaks in a string and half an emoji.
        return json.loads(text, strict=False, object_pairs_hook=_without_repeats)


def _fault(error: Exception) -> str:
    reason = f"{error.msg}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
    reason = "it is nested too deeply" if isinstance(error, RecursionError) else reason
    return f"this is not valid JSON ({reason}). Correct it, or export the file again."


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} is given twice")
    return record


def _records(value: Any, expected: Set[str]) -> list[Any]:
    """The records in a list, in an object with a list for each split, or in an object of columns."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    lists = {key: rows for key, rows in value.items() if isinstance(rows, list)}
    tables = {key: rows for key, rows in lists.items() if set(map(type, rows)) == {dict}}
    if tables and expected.isdisjoint(map(column_key, value)):
        return [{"split": key} | row if len(tables) > 1 else row for key in tables for row in tables[key]]
    if not _are_columns(value):
        return [value]
    records: dict[str, dict[str, Any]] = {}
    for title, column in value.items():
        for row, cell in column.items() if isinstance(column, dict) else enumerate(column):
            records.setdefault(str(row), {})[title] = cell
    return list(records.values())


def _are_columns(table: dict[str, Any]) -> bool:
    """Whether every value is a list, or is keyed by row as pandas does it."""
    kinds = set(map(type, table.values()))
    return len(set(map(tuple, table.values()))) == 1 < len(table) if kinds == {dict} else kinds == {list}
