"""Make a task of a table of decided cases: the kind of its answers, its splits, and its flaws."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import Any, Literal, NamedTuple

from ..support import InputError
from ..support.spellings import Spelled, find_dates, meaning_of, read_date, read_quantity, write_number
from ..support.units import units_differ
from ..tables.notation import how_to_settle
from ..tables.rows import Row, cell_text, is_blank, short_list
from ..tables.text import MAX_LABELS
from .answers import answer_class, are_opposites, infer_truth, label_key, name_labels, stated_truth
from .columns import row_filter
from .questions import RowReader
from .splits import grouped
from .task import Problem, Task, TaskData, case_key

ValueKind = Literal["number", "date"]

_SPAN_SEPARATOR = " | "
_VALUE_KINDS: dict[str | None, ValueKind] = {"numbers": "number", "dates": "date"}
_TOTAL = re.compile(r"(?i)(?:grand )?totals?:?|sum|average|mean")
# East Asian keyboards type digits and their punctuation at full width.
_HALF_WIDTH = str.maketrans("０１２３４５６７８９．，－／％", "0123456789.,-/%")
# Codes such as 007 and 1a name a category, and are no amounts.
_CODE = re.compile(r"0\d+|\d+[a-jA-J]")
_MEND = "Correct it, or pass --answers spans."
_MOSTLY = 0.8
SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing", "holdout", "held out"), "test"),
}
_SIDES = 3


class _Placed(NamedTuple):
    """A problem with its answer as written, and where its row and its answer are, for messages."""

    place: str
    split: str
    problem: Problem
    answer_place: str
    answer_cell: Any


def load_table_task(
    name: str,
    readers: Mapping[str, RowReader],
    where: Sequence[str],
    answers: str | None,
    truth: Sequence[str] | None,
    labelled: bool,
) -> TaskData:
    """Read every row, or refuse the table at its first bad one. `load_task` describes the options.

    `readers` has a table for each split, or one under "all", whose rows may name their splits.
    """
    if answers not in (None, "labels", "spans", *_VALUE_KINDS):
        raise InputError(f"--answers must be labels, spans, numbers or dates, not {answers!r}.")
    if truth and answers in _VALUE_KINDS:
        raise InputError(f"--truth names labels, and {answers} have none. Leave it out.")
    skipped = Counter[str]()
    cases = [case for part in readers.items() for case in _read_cases(*part, where, labelled, skipped)]
    warnings = [warning for reader in readers.values() for warning in reader.warnings]
    source = " and ".join(reader.table.name for reader in readers.values())

    written = [case.problem.answer for case in cases if case.problem.answer is not None]
    kind = _VALUE_KINDS.get(answers) if answers or truth else _infer_value_kind(written)
    if not (answers or kind) and _look_like_spans(written):
        answers = "spans"
        warnings.append(
            f"{source}: the answers were read as spans of text. If they are labels, pass --answers labels."
        )
    aliases: dict[str, str] = {}
    if kind:
        read, unit = _read_values(kind, cases)
        task = Task(name=name, answers=kind, unit=unit)
    elif answers == "spans":
        read = [None if case.problem.answer is None else _as_spans(case.problem.answer) for case in cases]
        task = Task(name=name, labels=(), metric="f1", truth=stated_truth(truth or ("yes", "no"), ()))
    else:
        texts = list(map(_single_answer, cases))
        spellings = name_labels(filter(None, texts))
        read = list(map(spellings.get, texts))
        aliases = {text: label for text, label in spellings.items() if text != label}
        task = _label_task(source, name, sorted(set(spellings.values())), truth)

    cases = [c._replace(problem=replace(c.problem, answer=a)) for c, a in zip(cases, read, strict=True)]
    warnings += [f"{source}: {finding}" for finding in _audit(cases, task)]
    return TaskData(
        task=task, parts=_parts(cases), skipped=dict(skipped), aliases=aliases, warnings=tuple(warnings)
    )


def _read_cases(
    split: str, reader: RowReader, where: Sequence[str], labelled: bool, skipped: Counter[str]
) -> list[_Placed]:
    table, rows, cases, unanswered = reader.table, reader.rows, [], []
    if len(rows) > 1 and _is_total(rows[-1], rows[-2]):
        reader.warnings.append(f"{table.name}: {table.place(rows[-1].number)} is a total, so it is skipped.")
        rows = rows[:-1]
    is_wanted = row_filter(table, rows, where)
    has_splits = split == "all" and any(label_key(reader.text(r, "split")) not in ("", "all") for r in rows)
    for index, row in enumerate(rows):
        value, place = reader.value(row, "answer"), table.place(row.number)
        if not row.fault and not is_wanted(row):
            skipped["left out by --where"] += 1
        elif not row.fault and labelled and is_blank(value):
            skipped["no answer"] += 1
            unanswered.append(place)
        else:
            problem = reader.problem(row, str(index) if split == "all" else f"{split}-{index}")
            text = reader.text(row, "answer") or None
            answer = tuple(filter(None, map(cell_text, value))) if isinstance(value, list | tuple) else text
            problem = replace(problem, answer=answer, rationale=reader.text(row, "rationale"))
            side, cell = _split_of(reader, row) if has_splits else split, reader.notation.read(value)
            cases.append(_Placed(place, side, problem, reader.place(row, "answer"), cell))
    if not cases:
        raise InputError(f"{table.name}: no row has an answer. Fill some in, or give --column answer=NAME.")
    if unanswered:
        reader.warnings.append(f"{table.name}: skipped for lack of an answer: {short_list(unanswered)}.")
    return cases


def _split_of(reader: RowReader, row: Row) -> str:
    if (written := label_key(reader.text(row, "split"))) not in SPLITS:
        found = f"{written[:40]!r} is not a split" if written else "the cell is empty"
        raise InputError(f"{reader.place(row, 'split')}: {found}. Write train, dev or test.")
    return SPLITS[written]


def _is_total(row: Row, above: Row) -> bool:
    """Whether a row has a word such as "Total", only numbers after it, and gaps that a case would fill."""
    first, *rest = [text for text in map(cell_text, row.cells.values()) if text] or [""]
    has_gaps = len(rest) + 1 < sum(not is_blank(cell) for cell in above.cells.values())
    return (
        has_gaps and bool(_TOTAL.fullmatch(first)) and all(_kind_of_value(text) == "number" for text in rest)
    )


def _infer_value_kind(written: list[str | tuple[str, ...]]) -> ValueKind | None:
    """Whether the answers are numbers or dates. A column of 1 and 0 is true and false."""
    counts = Counter(answer for answer in written if isinstance(answer, str))
    if counts.total() < len(written) or {label_key(text) for text in counts} <= {"0", "1"}:
        return None
    kinds = Counter[ValueKind | None]()
    for text, count in counts.items():
        kinds[_kind_of_value(text.translate(_HALF_WIDTH))] += count
    kind, count = kinds.most_common(1)[0]
    # Among varied numbers, an odd word is a slip that is reported. Among a few grades, it is one more label.
    if count < len(written) and not (count >= _MOSTLY * len(written) and _look_like_spans(written)):
        return None
    units = {number.unit for text in counts if (number := read_quantity(text)) and number.unit}
    are_mixed = any(units_differ(min(units), u) for u in units) or len({u.rstrip("s") for u in units}) > 3
    return None if are_mixed and kind != "date" else kind


def _look_like_spans(written: list[str | tuple[str, ...]]) -> bool:
    """Labels repeat, and come one to a row. Spans mostly differ."""
    if any(isinstance(answer, tuple) or _SPAN_SEPARATOR in answer for answer in written):
        return True
    counts = Counter(label_key(str(answer)) for answer in written)
    if not counts or infer_truth(list(counts)):
        return False
    # A few one-off answers among many rows are more likely to be misspelt labels.
    singles = sum(count == 1 for key, count in counts.items() if key not in ("yes", "no", "unknown"))
    is_varied = singles >= max(4, len(written) / 4) or singles == len(written) > 1
    return is_varied or len(counts) > MAX_LABELS


def _as_spans(answer: str | tuple[str, ...]) -> tuple[str, ...]:
    pieces = answer if isinstance(answer, tuple) else answer.split(_SPAN_SEPARATOR)
    spans = [(span.strip(), label_key(span)) for span in pieces]
    # Only a spreadsheet's booleans and the words themselves: a span such as "N" is left alone.
    return tuple(
        key if key in ("yes", "no") and len(span) > 1 else span
        for span, key in spans
        if key not in ("", "unanswerable")
    )


def _single_answer(case: _Placed) -> str:
    if isinstance(answer := case.problem.answer, tuple) and len(answer) != 1:
        raise InputError(
            f"{case.answer_place}: there are {len(answer)} answers, but a row takes one. "
            "Give it one, or pass --answers spans."
        )
    return cell_text(answer)


def _read_values(kind: str, cases: list[_Placed]) -> tuple[list[str | None], str]:
    """Each number or date in its one spelling, and the unit that they share."""
    values, units = [], defaultdict(set)
    for case in cases:
        place, cell = case.answer_place, case.answer_cell
        cell = cell if isinstance(cell, Spelled) else _single_answer(case).translate(_HALF_WIDTH)
        value, unit = _read_value(kind, cell, place) if cell else (None, "")
        if unit not in units and (other := next((u for u in units if units_differ(u, unit)), None)):
            raise InputError(f"{place}: {cell!r} is not in {other}, as earlier answers are. {_MEND}")
        values.append(value)
        units[unit].add(cell)
    # The unit reaches the prompt, so it must not depend on the order of the rows.
    return values, min(filter(None, units), key=lambda u: (-len(units[u]), -len(u), u), default="")


def _read_value(kind: str, cell: str, place: str) -> tuple[str, str]:
    if kind == "date" and (day := read_date(meaning_of(cell))):
        return day.isoformat(), ""
    is_clear = kind == "number" and not (isinstance(cell, Spelled) and cell.doubt)
    number = read_quantity(meaning_of(cell)) if is_clear else None
    if number and number.value is not None and number.unit != "o":  # "5O" is a slip for 50.
        return write_number(number.value), number.unit
    if advice := how_to_settle([cell]):
        raise InputError(f"{place}: {cell[:40]!r} has two readings. {advice}")
    raise InputError(f"{place}: {cell[:40]!r} is not a {kind}. {_MEND}")


def _kind_of_value(text: str) -> ValueKind | None:
    if any(not text[: found.start].strip() for found in find_dates(text[:40])) or read_date(text):
        return "date" if read_date(text, day_first=True) or len(text) <= 10 else None
    return "number" if read_quantity(text) and not _CODE.fullmatch(text) else None


def _label_task(source: str, name: str, labels: list[str], truth: Sequence[str] | None) -> Task:
    if len(labels) > MAX_LABELS:
        raise InputError(
            f"{source} has {len(labels):,} different labels, and the limit is {MAX_LABELS}. "
            "Merge some, or pass --answers spans."
        )
    labels = labels or list(name_labels(truth or Task().labels).values())
    meanings = stated_truth(truth, labels) if truth else infer_truth(labels)
    # The order reaches the prompt, so it must not depend on the order of the rows.
    return Task(name=name, labels=tuple(dict.fromkeys([*meanings.values(), *labels])), truth=meanings)


def _parts(cases: list[_Placed]) -> dict[str, list[Problem]]:
    """The problems by split, each with an id of its own, since results are joined on it."""
    parts: dict[str, list[Problem]] = {name: [] for name in ("train", "dev", "test", "all")}
    seen: set[str] = set()
    for place, split, problem, *_ in cases:
        parts[split].append(replace(problem, id=f"{problem.id} ({place})") if problem.id in seen else problem)
        seen.add(problem.id)
    return {name: problems for name, problems in parts.items() if problems}


def _audit(cases: list[_Placed], task: Task) -> Iterator[str]:
    """What would spoil a comparison, found before any model is called."""
    answered = [case for case in cases if case.problem.answer is not None]
    if task.labels:
        yield from _audit_labels(grouped(answered, lambda case: answer_class(case.problem.answer)))

    repeats = [
        group for group in grouped(answered, lambda case: case_key(case.problem)).values() if len(group) > 1
    ]
    if leaks := [group for group in repeats if len({case.split for case in group}) > 1]:
        yield (
            f"the same case is on both sides of a split: {_list_groups(leaks)}. "
            "Only the copy on the more held-out side is used."
        )
    if clashes := [group for group in repeats if len({case.problem.answer for case in group}) > 1]:
        yield f"the same case has different answers: {_list_groups(clashes)}. Correct or remove one."
    if twins := [group for group in grouped(cases, lambda case: case.problem.id).values() if len(group) > 1]:
        yield f"the same id is used twice: {_list_groups(twins)}. Later ones get their row added to it."


def _audit_labels(by_label: dict[str, list[_Placed]]) -> Iterator[str]:
    if len(by_label) == 1:
        yield f"every answer is {next(iter(by_label))!r}, so scores will say little. Add other outcomes."
    splits = {case.split for cases in by_label.values() for case in cases}
    for label, cases in by_label.items():
        where = short_list([case.place for case in cases])
        commoner = [other for other in by_label if len(by_label[other]) >= 2 * len(cases)]
        if meant := next((other for other in commoner if _is_misspelling(label, other)), None):
            yield f"the answer {label!r} ({where}) may be a misspelling of {meant!r}. If so, correct it."
        elif len(cases) < _SIDES:
            yield (
                f"the label {label!r} ({where}) is too rare to split among train, dev and test. "
                "Add cases of it, or merge it with another."
            )
        elif len(splits) > 1 and (lacking := splits - {case.split for case in cases}):
            yield f"the label {label!r} is missing from {' and '.join(sorted(lacking))}. Add cases there."


def _is_misspelling(label: str, meant: str) -> bool:
    # Opposites look alike, and so do labels that differ in a number, such as "band 12" and "band 21".
    if are_opposites(label, meant) or are_opposites(meant, label) or not any(map(str.isalpha, label)):
        return False
    # Swapped letters, as in "yse", leave too little in order for the ratio to notice.
    is_alike = sorted(label) == sorted(meant) or SequenceMatcher(None, label[:60], meant[:60]).ratio() >= 0.8
    return is_alike and re.findall(r"\d+", label) == re.findall(r"\d+", meant)


def _list_groups(groups: list[list[_Placed]]) -> str:
    def describe(case: _Placed) -> str:
        return case.place if case.split == "all" else f"{case.place} ({case.split})"

    return short_list([short_list(list(map(describe, group)), " = ") for group in groups], "; ")
