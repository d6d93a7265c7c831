"""What the translator is told beside a document, so that its policy fits the cases that will come."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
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
_MOST_SCENARIOS, _MOST_SCENARIO_CHARACTERS, _RECORDS_TRIED, _VALUES_KEPT = 6, 3000, 200, 1000
_ABOUT_RECORDS = (
    "They are records with these fields; [] marks a list. Declare only facts that are among them, with these "
    "names, this nesting and these spellings, and leave out what the rules do not use. A word of the "
    "document that occurs in some of a field's values stands for those values only. A field that holds what "
    "the document decides is not a fact: name the outcome after it. The numbers are a sample: take no limit "
    "from them."
)
_ABOUT_PROSE = (
    "They come in prose like these. Each says all that its writer thought to matter, and must be decided "
    "with no further question. So presume every fact, in records too, that such a case may leave out. "
    "Where one may state a total in place of its parts, declare the total too."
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

    def inputs(self, document: str) -> dict[str, Any]:
        notes = [*self.notes, *["Text between ~~ is struck out, and is not in force."] * ("~~" in document)]
        return {"questions": list(self.questions), "cases": self.cases, "notes": notes}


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
    columns: dict[str, dict[Any, None]] = {}
    records: list[Mapping[str, Any]] = []
    for row in rows:
        for path, value in _leaves("", row):
            distinct = columns.setdefault("scenario" if path.strip().casefold() == "scenario" else path, {})
            if len(distinct) < _VALUES_KEPT:
                distinct[value] = None
        if len(records) < _RECORDS_TRIED:
            records.append(row)
    texts = [" ".join(str(text or "").split()) for text in columns.pop("scenario", ())]
    scenarios = list(filter(None, texts))[:_MOST_SCENARIOS]
    fields = [f"{path}: {_described(cells)}" for path, cells in columns.items()]
    if not scenarios:
        return Brief(cases="\n".join([_ABOUT_RECORDS, *fields]) if fields else "", records=records)
    listed = "\n".join(f"- {text}" for text in scenarios)[:_MOST_SCENARIO_CHARACTERS]
    beside = ["Beside the prose are these fields:", *fields] if fields else []
    return Brief(cases="\n".join([_ABOUT_PROSE if presume else _ABOUT_OPEN_PROSE, listed, *beside]))


def _outcome_type(task: Task) -> str:
    if task.answers != "label":
        unit = f", in {task.unit}" if task.unit else ""
        return f"Each outcome gives {_OUTCOME_TYPES[task.answers]}{unit}."
    if set(task.labels) <= set(task.truth.values()):
        return "Each outcome gives a bool: True for yes."
    labels = [label for label in task.labels if label != task.truth.get("unknown")]
    return f"Each outcome gives one of {json.dumps(labels, ensure_ascii=False)}."


def _described(cells: Collection[Any]) -> str:
    """A field's distinct values, or their range if they are numbers."""
    values = [cell for cell in cells if cell not in (None, "")]
    blank = "; sometimes null" if None in cells else "; sometimes empty" if "" in cells else ""
    written = [json.dumps(value, ensure_ascii=False, default=str)[:_LONGEST_VALUE] for value in values]
    numbers: dict[Any, Any] = {read_number(value): value for value in values}
    if None not in numbers and len(values) > _MOST_NUMBERS:
        return f"{numbers[min(numbers)]} to {numbers[max(numbers)]}{blank}"
    if None in numbers and None not in map(read_boolean, written):
        return f"bool{blank}"
    if len(values) > _MOST_VALUES:
        return f"many values, such as {', '.join(written[:_VALUES_OF_FREE_TEXT])}{blank}"
    return f"{', '.join(sorted(written))}{blank}".removeprefix("; ")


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
