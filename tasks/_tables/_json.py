"""Read JSON and JSON Lines, in the shapes that pandas, polars and datasets write."""

import io
import json
from collections import Counter
from pathlib import Path
from typing import Any

from ...support import InputError
from .._documents import read_text
from ._columns import ColumnNames
from ._grid import Grid, check_shape, grid_from_records


def read_json(path: Path, names: ColumnNames) -> Grid:
    """The content decides between one value and a value to a line: both are saved under both suffixes."""
    text = read_text(path)
    try:
        value = _parse(text)
    except ValueError as error:
        first_line = text.lstrip().partition("\n")[0].rstrip()
        if path.suffix.lower() == ".json" and not (first_line.startswith("{") and first_line.endswith("}")):
            where = f", line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
            raise InputError(f"{path}{where}: {_explain(error)}") from error
        return _read_lines(path, text)
    records = _records(path, value, names)
    return grid_from_records(str(path), [(f"row {n}", record) for n, record in enumerate(records, 1)])


def _read_lines(path: Path, text: str) -> Grid:
    lines = [(number, line) for number, line in enumerate(io.StringIO(text, newline=None), 1) if line.strip()]
    check_shape(path, len(lines))
    records = []
    for number, line in lines:
        try:
            record = _parse(line.rstrip())
        except ValueError as error:
            record = ValueError(_explain(error))
        records.append((f"line {number}", record))
    return grid_from_records(str(path), records)


def _parse(text: str) -> Any:
    try:
        return json.loads(text, strict=False, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} is given twice")
    return record


def _explain(error: ValueError) -> str:
    reason = f"{error.msg}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
    return f"this is not valid JSON ({reason}). Correct it, or export the file again."


def _records(path: Path, value: Any, names: ColumnNames) -> list[Any]:
    if isinstance(value, list):
        return value
    if isinstance(value, dict) and names.count_in(value) >= 2:
        return _records_of_columns(value)
    if isinstance(value, dict):
        tables = {key: rows for key, rows in value.items() if _is_list_of_records(rows)}
        if len(tables) > 1:
            return [{"split": key} | record for key, rows in tables.items() for record in rows]
        return next(iter(tables.values()), [value])
    raise InputError(f'{path} holds no records. Write it as [{{"question": ..., "answer": ...}}, ...].')


def _is_list_of_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _records_of_columns(table: dict[str, Any]) -> list[dict[str, Any]]:
    """Turn columns, as lists or keyed by row, into records. Anything else is itself a single record."""
    if not all(isinstance(column, list | dict) for column in table.values()):
        return [table]
    records: dict[str, dict[str, Any]] = {}
    for title, column in table.items():
        for row, cell in column.items() if isinstance(column, dict) else enumerate(column):
            records.setdefault(str(row), {})[title] = cell
    return list(records.values())
