"""Read JSON and JSON Lines, in the shapes that pandas, polars and datasets write."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Set
from itertools import islice
from pathlib import Path
from typing import Any

from ..support import InputError
from .rows import Row, Rows, column_key, record_rows, rows_of_records
from .text import MAX_TABLE_BYTES, check_file, read_lines

NOT_JSON = 'this is not a JSON record. Write it as {"name": value, ...}.'


def read_json(path: Path, expected: Set[str]) -> Rows:
    """The content decides between one value and a value to a line: both are saved under both suffixes."""
    start = [record for _, record in _records_in(islice(_filled_lines(path), 2))]
    if not start or (len(start) == 2 and isinstance(start[0], dict)):
        return _read_lines(path)
    try:
        check_file(path, MAX_TABLE_BYTES)
        value = _parse("".join(read_lines(path)))
    except ValueError as error:
        if path.suffix.lower() != ".json":
            return _read_lines(path)
        if isinstance(error, InputError):
            raise
        where = f", line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"{path}{where}: {_explain(error)}") from error
    is_one_line = isinstance(value, dict) and path.suffix.lower() != ".json" and not _are_columns(value)
    return rows_of_records(
        str(path), enumerate([value] if is_one_line else _records(path, value, expected), 1)
    )


def _read_lines(path: Path) -> Rows:
    return rows_of_records(str(path), _filled_lines(path), "line", _rows_in)


def _filled_lines(path: Path) -> Iterator[tuple[int, str]]:
    return (line for line in enumerate(read_lines(path), 1) if line[1] and not line[1].isspace())


def _rows_in(lines: Iterable[tuple[int, str]]) -> Iterator[Row]:
    return record_rows(_records_in(lines))


def _records_in(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, Any]]:
    from jiter import from_json

    for number, line in lines:
        try:
            yield number, from_json(line.encode(), catch_duplicate_keys=True)
        except ValueError:
            yield number, _record_or_fault(line)


def _record_or_fault(line: str) -> Any:
    try:
        return _parse(line)
    except ValueError as error:
        return ValueError(_explain(error) if line.lstrip().startswith("{") else NOT_JSON)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} is given twice")
    return record


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats)


def _parse(text: str) -> Any:
    """This is slower than jiter, but allows line breaks in a string and explains a fault better."""
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _explain(error: ValueError) -> str:
    reason = f"{error.msg}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
    return f"this is not valid JSON ({reason}). Correct it, or export the file again."


def _records(path: Path, value: Any, expected: Set[str]) -> list[Any]:
    if isinstance(value, list):
        return value
    if not isinstance(value, dict):
        raise InputError(f'{path} holds no records. Write it as [{{"question": ..., "answer": ...}}, ...].')
    if expected.isdisjoint(map(column_key, value)):
        tables = {key: rows for key, rows in value.items() if _is_list_of_records(rows)}
        if len(tables) > 1:
            return [{"split": key} | record for key, rows in tables.items() for record in rows]
        if tables:
            return next(iter(tables.values()))
    if not _are_columns(value):
        return [value]
    records: dict[str, dict[str, Any]] = {}
    for title, column in value.items():
        for row, cell in column.items() if isinstance(column, dict) else enumerate(column):
            records.setdefault(str(row), {})[title] = cell
    return list(records.values())


def _is_list_of_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _are_columns(table: dict[str, Any]) -> bool:
    """Whether every value is a list, or is keyed by row as pandas does it."""
    columns = table.values()
    if all(isinstance(column, dict) for column in columns):
        return len({tuple(column) for column in columns}) == 1 < len(table)
    return all(isinstance(column, list) for column in columns)
