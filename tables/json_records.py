"""Read JSON and JSON Lines, in the shapes that pandas, polars and datasets write."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Set
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jiter

from ..support import InputError
from .rows import NOT_A_RECORD, Row, Rows, column_key, record_rows
from .text import MAX_TABLE_BYTES, check_file, read_lines

if TYPE_CHECKING:
    pass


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
