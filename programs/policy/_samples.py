"""Tell the translator which facts are at hand, so that it invents no names or spellings of its own."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ...support.spellings import read_boolean, read_number

_MOST_VALUES, _VALUES_OF_FREE_TEXT = 60, 4
_MOST_NUMBERS = 6
_LONGEST_VALUE = 80
_MOST_SCENARIOS, _MOST_SCENARIO_CHARACTERS = 6, 3000


def describe_records(records: Iterable[Mapping[str, Any]]) -> str:
    """Each column with its distinct values. No row is shown whole, so no decided case is given away."""
    columns: dict[str, _Column] = {}
    for record in records:
        for path, value in _leaves("", record):
            columns.setdefault(path, _Column()).add(value)
    heading = (
        "Cases come as records with these fields. Use these names, this nesting and these spellings for the "
        "facts, and leave out what the rules do not use. A word of the document that occurs in some of a "
        "field's values stands for those values only. A field that holds what the document decides is not a "
        "fact: name the outcome after it."
    )
    return "\n".join([heading, *(f"{path}: {column}" for path, column in columns.items())]) if columns else ""


def describe_scenarios(scenarios: Sequence[str], *, are_complete: bool) -> str:
    """Cases `are_complete` if all are about one document, and none can be answered with "unknown"."""
    shown: list[str] = []
    for scenario in dict.fromkeys(filter(None, scenarios)):
        if len(shown) < _MOST_SCENARIOS and sum(map(len, [*shown, scenario])) <= _MOST_SCENARIO_CHARACTERS:
            shown.append(scenario)
    heading = (
        "Cases come in prose like these, and each states all that its answer needs. So declare only such "
        "facts as they state, and mark as assumed that the document's other circumstances do not arise:"
        if are_complete
        else "Cases come in prose like these, which may be about other documents:"
    )
    return "\n".join([heading, *(f"- {' '.join(text.split())}" for text in shown)]) if shown else ""


class _Column:
    """The first distinct values of one field, and the range of its numbers."""

    def __init__(self) -> None:
        self._values: dict[str, None] = {}
        self._ends: list[Any] = []
        self._is_numeric = True
        self._blank = ""

    def add(self, value: Any) -> None:
        if value is None or value == "":
            self._blank = "; sometimes null" if value is None else "; sometimes empty"
            return
        if len(self._values) <= _MOST_VALUES:
            self._values[json.dumps(value, ensure_ascii=False, default=str)[:_LONGEST_VALUE]] = None
        number = read_number(value) if self._is_numeric else None
        self._is_numeric = number is not None
        if self._is_numeric:
            ends = sorted([*self._ends, (number, str(value))])
            self._ends = [ends[0], ends[-1]]

    def __str__(self) -> str:
        values = list(self._values)
        if self._is_numeric and len(values) > _MOST_NUMBERS:
            return f"numbers from {self._ends[0][1]} to {self._ends[1][1]}{self._blank}"
        if values and not self._is_numeric and all(read_boolean(value) is not None for value in values):
            return f"bool{self._blank}"
        if len(values) > _MOST_VALUES:
            return f"many values, such as {', '.join(values[:_VALUES_OF_FREE_TEXT])}{self._blank}"
        return f"{', '.join(sorted(values))}{self._blank}".removeprefix("; ")


def _leaves(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _leaves(f"{path}.{key}" if path else str(key), inner)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _leaves(f"{path}[]", inner)
    else:
        yield path, value
