"""What the translator is told beside a document, so that its policy fits the cases that will come."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..support.spellings import read_boolean, read_number
from ..tasks import Task
from ..tasks.task import fingerprint

# The key of the questions that are asked about every document.
ANY_DOCUMENT = ""
_OUTCOME_TYPES = {"number": "a number", "date": "a date", "span": "a bool, or words of the document"}
_MOST_VALUES, _VALUES_OF_FREE_TEXT, _MOST_NUMBERS, _LONGEST_VALUE = 60, 4, 6, 80
_MOST_SCENARIOS, _MOST_SCENARIO_CHARACTERS, _RECORDS_TRIED = 6, 3000, 200
_ABOUT_RECORDS = (
    "They are records with these fields; [] marks a list. Declare only facts that are among them, with these "
    "names, this nesting and these spellings, and leave out what the rules do not use. A word of the "
    "document that occurs in some of a field's values stands for those values only. A field that holds what "
    "the document decides is not a fact: name the outcome after it. The numbers are a sample: take no limit "
    "from them."
)
_ABOUT_PROSE = (
    "They come in prose like these. Each says all that its writer thought to matter, and must be decided "
    "with no further question. So presume every fact, in records too, that such a case may leave out."
)
_ABOUT_OPEN_PROSE = (
    "They come in prose like these, which may be about other documents. What a case leaves out is unknown, "
    "so presume nothing."
)


@dataclass(frozen=True)
class Brief:
    """`cases` says what cases look like. The policy is tried on `records`, which the model is not shown."""

    questions: Sequence[str] = ()
    cases: str = ""
    notes: Sequence[str] = ()
    records: Sequence[Mapping[str, Any]] = ()

    def inputs(self) -> dict[str, Any]:
        return {"questions": list(self.questions), "cases": self.cases, "notes": list(self.notes)}


def brief_from_options(document: str, options: Mapping[str, Any], task: Task) -> Brief:
    """The brief for one document, from a policy program's `options`."""
    known = options["questions"]
    questions = known.get(fingerprint(document)) or known[ANY_DOCUMENT]
    notes = [_outcome_type(task) if questions else "", *options["notes"]]
    return Brief(questions, options["cases"], list(filter(None, notes)), options["records"])


def brief_from_rows(rows: Iterable[Mapping[str, Any]], *, presume: bool = True) -> Brief:
    """Describe each field by its distinct values, and a `scenario` field by a few of its texts.

    No row is shown whole, so no decided case is given away.
    """
    columns: dict[str, _Column] = {}
    records: list[Mapping[str, Any]] = []
    scenarios: list[str] = []
    for row in rows:
        for path, value in _leaves("", row):
            if path.strip().casefold() == "scenario":
                _keep_if_room(scenarios, " ".join(str(value or "").split()))
            else:
                columns.setdefault(path, _Column()).add(value)
        if len(records) < _RECORDS_TRIED:
            records.append(row)
    fields = [f"{path}: {column}" for path, column in columns.items()]
    if not scenarios:
        return Brief(cases="\n".join([_ABOUT_RECORDS, *fields]) if fields else "", records=records)
    lines = [_ABOUT_PROSE if presume else _ABOUT_OPEN_PROSE, *(f"- {text}" for text in scenarios)]
    return Brief(
        cases="\n".join([*lines, "Beside the prose are these fields:", *fields] if fields else lines)
    )


def _outcome_type(task: Task) -> str:
    if task.answers != "label":
        unit = f", in {task.unit}" if task.unit else ""
        return f"Each outcome gives {_OUTCOME_TYPES[task.answers]}{unit}."
    if set(task.labels) <= set(task.truth.values()):
        return "Each outcome gives a bool: True for yes."
    labels = [label for label in task.labels if label != task.truth.get("unknown")]
    return f"Each outcome gives one of {json.dumps(labels, ensure_ascii=False)}."


def _keep_if_room(scenarios: list[str], text: str) -> None:
    room = _MOST_SCENARIO_CHARACTERS - sum(map(len, scenarios))
    fits = len(scenarios) < _MOST_SCENARIOS and (len(text) <= room or not scenarios)
    if fits and text and text not in scenarios:
        scenarios.append(text[:room])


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
            return f"{self._ends[0][1]} to {self._ends[1][1]}{self._blank}"
        if values and not self._is_numeric and all(read_boolean(value) is not None for value in values):
            return f"bool{self._blank}"
        if len(values) > _MOST_VALUES:
            return f"many values, such as {', '.join(values[:_VALUES_OF_FREE_TEXT])}{self._blank}"
        return f"{', '.join(sorted(values))}{self._blank}".removeprefix("; ")


def _leaves(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Each plain value by its path. A flat table holds its records and lists as JSON in a cell."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _leaves(f"{path}.{key}" if path else str(key), inner)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _leaves(f"{path}[]", inner)
    else:
        yield path, value
