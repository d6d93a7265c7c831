"""Load a task: a benchmark, or a table of decided cases with the kind of its answers and its flaws."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, Literal

from ..support import InputError
from ..support.files import is_private
from ..support.spellings import Spelled, find_dates, meaning_of, read_date, read_quantity
from ..support.units import units_differ
from ..support.work import grouped
from ..tables.notation import DateOrder, DecimalMark, how_to_settle
from ..tables.rows import ColumnChoices, cell_text, is_blank, is_total, quoted, short_list
from ..tables.sources import SUFFIXES, TableSource
from .answers import AnswerValue, are_opposites, infer_truth, label_key, name_labels, stated_truth
from .benchmarks import BENCHMARKS
from .questions import RowReader, for_all_rows
from .task import Problem, Task, TaskData, case_key

_EXAMPLE = Path(__file__).parent / "data" / "example.csv"
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing", "holdout", "held out"), "test"),
}
_MAX_LABELS = 100
_MEND = "Correct it, or pass --answers spans."


def load_task(
    source: TableSource,
    *,
    data_dir: str | Path | None = None,
    cache_dir: str | Path | None = None,
    columns: ColumnChoices | None = None,
    document: str | Path | None = None,
    question: str | None = None,
    answers: Literal["labels", "spans", "numbers", "dates"] | None = None,
    truth: Sequence[str] | None = None,
    labelled: bool = True,
    tolerance: float | str | None = None,
    dialect: Literal["policy", "logic"] | None = None,
    dev_file: TableSource | None = None,
    test_file: TableSource | None = None,
    where: str | Sequence[str] | None = None,
    decimal_mark: DecimalMark | None = None,
    date_order: DateOrder | None = None,
) -> TaskData:
    """Read a task and its problems.

    Args:
        source: "example", a benchmark's name, a table file, a folder with a table for each split,
            "hf:ID", a polars frame, a Hugging Face dataset, or a list of DSPy examples or dicts.
        data_dir: A folder that holds the benchmarks, so that nothing is downloaded.
        cache_dir: Where a benchmark is kept once it has been downloaded.
        columns: The table's names for our columns. "scenario" may have several, or "*" for all that are
            left, and "ignore" names those to leave out.
        document: The rules for every row: a file, or their text.
        question: The question for every row. A table with no scenario column then has its other columns
            as the facts.
        answers: What the answers are, where that should not be inferred.
        truth: The labels that mean true, false and, if there is one, unknown.
        labelled: If False, rows without an answer are kept, and no answer column is needed.
        tolerance: How far a right number or date may be from the gold one, such as 0.5 or "2%".
        dialect: The style of code to translate into. A table's is "policy", and a benchmark has its own.
        dev_file, test_file: Tables that hold those splits. `source` then holds train.
        where: Conditions that a row must meet, such as "topic=tax" or "year!=2019".
        decimal_mark: "point" or "comma", which settles a number such as `1.250`.
        date_order: "day-first" or "month-first", which settles a date such as `01/02/2024`.

    Example:
        >>> cases = [{"age": 34, "fare": "$4.50"}, {"age": 9, "fare": "$2"}]
        >>> rules = "Children pay $2, and adults $4.50."
        >>> load_task(cases, document=rules, question="How much?", columns={"answer": "fare"}).task.unit
        '$'
    """
    if isinstance(source, str) and source in BENCHMARKS:
        flags = {"column": columns, "document": document, "question": question, "answers": answers}
        flags |= {"truth": truth, "dev-file": dev_file, "test-file": test_file, "where": where}
        if flag := next(filter(flags.get, flags), None):
            raise InputError(f"{source} is a benchmark, and --{flag} is for tables. Leave it out.")
        data = BENCHMARKS[source].load(data_dir, cache_dir)
    else:
        given = for_all_rows(document, question) | ({"answer": ""} if labelled else {})
        tables = _tables_by_split(source, dev_file, test_file)
        cases, skipped, warnings, names = list[_Case](), Counter[str](), list[str](), list[str]()
        for split, table in tables.items():
            reader = RowReader(table, columns, given, (decimal_mark, date_order))
            rows = _wanted_rows(reader, [where] if isinstance(where, str) else where or (), labelled, skipped)
            cases += _read_cases(reader, rows, split)
            warnings += reader.warnings
            names.append(reader.table.name)
        task, aliases, findings = _read_answers(cases, answers, truth)
        warnings += (f"{' and '.join(names)}: {finding}" for finding in (*findings, *_audit(cases, task)))
        files = [table for table in tables.values() if isinstance(table, str | Path) and table != _EXAMPLE]
        data = TaskData(
            task=replace(task, name=_task_name(source)),
            parts=_parts(cases),
            skipped=dict(skipped),
            aliases=aliases,
            warnings=tuple(warnings),
            private=any(map(is_private, files)),
        )
    task = replace(data.task, tolerance=tolerance or 0, dialect=dialect or data.task.dialect)
    return replace(data, task=task)


def _task_name(source: TableSource) -> str:
    if isinstance(source, str) and source.startswith("hf:"):
        return source.removeprefix("hf:").rstrip("/").rpartition("/")[2]
    return Path(source).absolute().stem if isinstance(source, str | Path) else "custom"


def _tables_by_split(source: Any, dev: TableSource | None, test: TableSource | None) -> dict[str, Any]:
    """A table for each split, or one under "all", whose rows may name their splits."""
    given = {split: file for split, file in (("dev", dev), ("test", test)) if file is not None}
    if isinstance(source, str) and source == "example":
        source = _EXAMPLE
    elif isinstance(source, str | Path) and Path(source).expanduser().is_dir():
        return _tables_in(Path(source).expanduser()) | given
    elif isinstance(source, str) and source.replace("-", "_").isidentifier():
        sources = f"example, {', '.join(BENCHMARKS)}, a table such as cases.csv, a folder of them, or hf:ID"
        raise InputError(f"There is no task called {source!r}. Give one of {sources}.")
    return {"train" if given else "all": source, **given}


def _tables_in(folder: Path) -> dict[str, Path]:
    """The tables that have a split in their names, such as `train.csv` and `claims_test.jsonl`."""
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        splits = {_SPLITS[word] for word in re.findall("[a-z]+", path.stem.lower()) if word in _SPLITS}
        is_table = path.suffix.lower() in SUFFIXES and not path.name.startswith((".", "~"))
        if is_table and len(splits) == 1 and (other := found.setdefault(splits.pop(), path)) != path:
            raise InputError(f"{other} and {path} hold the same split. Name one with --test-file.")
    if not found:
        raise InputError(f"{folder} has no table named train, dev or test. Give the path of a table.")
    return found


@dataclass
class _Case:
    """A row's problem and its answer, with where they are, for messages. `cell` is the answer as given."""

    split: str
    problem: Problem
    answer: AnswerValue | None
    cell: Any
    place: str
    answer_place: str


def _wanted_rows(reader: RowReader, where: Sequence[str], labelled: bool, skipped: Counter[str]) -> set[int]:
    """The numbers of the rows that are cases. A condition is `topic=tax` or `year!=2019`."""
    table, rows = reader.table, reader.rows
    if len(rows) > 1 and is_total(rows[-1].cells.values(), rows[-2].cells.values()):
        reader.warn(f"{table.place(rows.pop())} is a total, so it is skipped.")
    choices = defaultdict(set)  # Two values for one column are a choice.
    for condition in where:
        title, equals, value = condition.partition("=")
        if not equals or not (column := table.find(title.removesuffix("!"))):
            raise InputError(f"--where {condition}: write COLUMN=VALUE, with one of {quoted(table.titles)}.")
        choices[column, not title.endswith("!")].add(label_key(value))
    for (column, is_equal), values in choices.items():
        found = {row.number: label_key(cell_text(row.cells.get(column))) for row in rows}
        if not (rows := [row for row in rows if row.fault or (found[row.number] in values) == is_equal]):
            raise InputError(f"No row meets --where. Its column has {quoted(sorted({*found.values()}))}.")
    unanswered = [row for row in rows if labelled and not row.fault and is_blank(reader.value(row, "answer"))]
    if len(unanswered) == len(rows):
        raise InputError(f"{table.name}: no row has an answer. Fill some in, or give --column answer=NAME.")
    if unanswered:
        reader.warn(f"skipped for lack of an answer: {short_list(list(map(table.place, unanswered)))}.")
    skipped += Counter({"left out by --where": len(reader.rows) - len(rows), "no answer": len(unanswered)})
    return {row.number for row in rows} - {row.number for row in unanswered}


def _read_cases(reader: RowReader, wanted: set[int], split: str) -> Iterator[_Case]:
    """The table is refused at its first bad row."""
    named = [label_key(reader.text(row, "split")) if split == "all" else "" for row in reader.rows]
    has_splits = bool(set(named) - {"", "all"})
    for index, row in enumerate(reader.rows):
        if row.number not in wanted:
            continue
        problem = reader.problem(row, str(index) if split == "all" else f"{split}-{index}")
        problem = replace(problem, rationale=reader.text(row, "rationale"))
        if not (side := _SPLITS.get(named[index]) if has_splits else split):
            place = reader.place(row, "split")
            raise InputError(f"{place}: {named[index][:40]!r} is not a split. Write train, dev or test.")
        cell, text = reader.notation.read(reader.value(row, "answer")), reader.text(row, "answer") or None
        answer = tuple(filter(None, map(cell_text, cell))) if isinstance(cell, list | tuple) else text
        yield _Case(side, problem, answer, cell, reader.table.place(row), reader.place(row, "answer"))


def _read_answers(
    cases: list[_Case], kind: str | None, truth: Sequence[str] | None
) -> tuple[Task, dict[str, str], list[str]]:
    """Give each case's answer its one spelling. The result is the task, labels' aliases, and any warning."""
    if kind not in (None, "labels", "spans", "numbers", "dates"):
        raise InputError(f"--answers must be labels, spans, numbers or dates, not {kind!r}.")
    cases = [case for case in cases if case.answer is not None]
    written = [case.answer or () for case in cases]
    found = kind or (None if truth else _infer_values(written))
    found = found or ("spans" if _are_spans(written) else "labels")
    if found == "spans":
        for case in cases:
            case.answer = _as_spans(case.answer or ())
        warning = "the answers were read as spans of text. If they are labels, pass --answers labels."
        return Task(labels=(), truth=stated_truth(truth or ("yes", "no"), ())), {}, [] if kind else [warning]
    for case in cases:
        if isinstance(case.answer, tuple) and len(case.answer) != 1:
            raise InputError(f"{case.answer_place}: there are {len(case.answer)} answers, not one. {_MEND}")
        case.answer = cell_text(case.answer)
    if found != "labels":
        if truth:
            raise InputError(f"--truth names labels, and {found} have none. Leave it out.")
        return _read_values(cases, "date" if found == "dates" else "number"), {}, []
    spellings = name_labels(str(case.answer) for case in cases)
    for case in cases:
        case.answer = spellings[str(case.answer)]
    labels = sorted(set(spellings.values())) or list(name_labels(truth or Task().labels).values())
    if len(labels) > _MAX_LABELS:
        raise InputError(f"There are {len(labels):,} labels, and the limit is {_MAX_LABELS}. {_MEND}")
    meanings = stated_truth(truth, labels) if truth else infer_truth(labels)
    # The order reaches the prompt, so it must not depend on the order of the rows.
    task = Task(labels=tuple(dict.fromkeys([*meanings.values(), *labels])), truth=meanings)
    return task, {text: label for text, label in spellings.items() if text != label}, []


def _infer_values(written: list[AnswerValue]) -> str | None:
    """Whether the answers are "numbers" or "dates". A column of 1 and 0 is true and false."""
    texts = {meaning_of(answer) for answer in written}
    if not all(isinstance(text, str) for text in texts) or set(map(label_key, texts)) <= {"0", "1"}:
        return None
    kinds = {text: _kind_of_value(text) for text in texts}
    kind, count = Counter(kinds[meaning_of(answer)] for answer in written).most_common(1)[0]
    # Among varied numbers, an odd word is a slip that is reported. Among a few grades, it is one more label.
    if count < len(written) and not (count >= 0.8 * len(written) and _are_spans(written)):
        return None
    units = set(map(_unit_of, texts)) - {""}
    are_mixed = any(units_differ(min(units), u) for u in units) or len({u.rstrip("s") for u in units}) > 3
    return None if are_mixed and kind != "dates" else kind


def _kind_of_value(text: str) -> str | None:
    # A date that cannot be read, such as 1/3/26, counts too, so that it is refused and not made a label.
    is_date_like = len(text) <= 10 and any(found.start == 0 for found in find_dates(text))
    if is_date_like or read_date(text) or read_date(text, day_first=True):
        return "dates"
    # Codes such as 007 and 1a name a category, and are no amounts.
    return "numbers" if read_quantity(text) and not re.fullmatch(r"0\d+|\d+[a-jA-J]", text) else None


def _are_spans(written: list[AnswerValue]) -> bool:
    """Labels repeat, and come one to a row. Spans mostly differ."""
    if any(isinstance(answer, tuple) or " | " in answer for answer in written):
        return True
    counts = Counter(label_key(str(answer)) for answer in written)
    # A few one-off answers among many rows are more likely to be misspelt labels.
    singles = sum(count == 1 for key, count in counts.items() if key not in ("yes", "no", "unknown"))
    is_varied = singles >= max(4, len(written) / 4) or singles == len(written) > 1
    return (is_varied and not infer_truth(list(counts))) or len(counts) > _MAX_LABELS


def _as_spans(answer: AnswerValue) -> tuple[str, ...]:
    pieces = answer if isinstance(answer, tuple) else answer.split(" | ")
    spans = [(span.strip(), key) for span in pieces if (key := label_key(span)) not in ("", "unanswerable")]
    # Only a spreadsheet's booleans and the words themselves: a span such as "N" is left alone.
    return tuple(key if key in ("yes", "no") and len(span) > 1 else span for span, key in spans)


def _read_values(cases: list[_Case], kind: Literal["number", "date"]) -> Task:
    """Give each number or date its one spelling, and find the unit that they share."""
    cells = [case.cell if isinstance(case.cell, Spelled) else str(case.answer) for case in cases]
    # "5O" is a slip for 50, and has no unit.
    units = Counter(unit for unit in map(_unit_of, set(cells)) if unit not in ("", "o"))
    # The unit reaches the prompt, so it must not depend on the order of the rows.
    task = Task(answers=kind, unit=min(units, key=lambda unit: (-units[unit], -len(unit), unit), default=""))
    for case, cell in zip(cases, cells, strict=True):
        is_unclear = getattr(cell, "doubt", "") or _unit_of(cell) == "o"
        case.answer = None if is_unclear else task.normalise(meaning_of(cell))
        if case.answer is None:
            wanted = f"number in {task.unit}" if kind == "number" and task.unit else kind
            advice = how_to_settle(cell)
            fault = f"has two readings. {advice}" if advice else f"is not a {wanted}. {_MEND}"
            raise InputError(f"{case.answer_place}: {cell[:40]!r} {fault}")
    return task


def _unit_of(cell: str) -> str:
    number = read_quantity(meaning_of(cell))
    return number.unit if number else ""


def _parts(cases: list[_Case]) -> dict[str, list[Problem]]:
    """The problems by split, each with an id of its own, since results are joined on it."""
    parts, seen = {name: list[Problem]() for name in ("train", "dev", "test", "all")}, set[str]()
    for case in cases:
        id = f"{case.problem.id} ({case.place})" if case.problem.id in seen else case.problem.id
        parts[case.split].append(replace(case.problem, id=id, answer=case.answer))
        seen.add(case.problem.id)
    return {name: problems for name, problems in parts.items() if problems}


def _audit(cases: list[_Case], task: Task) -> Iterator[str]:
    """What would spoil a comparison, found before any model is called."""
    answered = [case for case in cases if case.answer is not None]
    by_label = grouped(answered if task.labels else (), lambda case: str(case.answer))
    splits = {case.split for case in answered}
    if len(by_label) == 1:
        yield f"every answer is {min(by_label)!r}, so scores will say little. Add other outcomes."
    for label, group in by_label.items():
        where = short_list([case.place for case in group])
        commoner = [other for other in by_label if len(by_label[other]) >= 2 * len(group)]
        if meant := next((other for other in commoner if _is_misspelling(label, other)), None):
            yield f"the answer {label!r} ({where}) may be a misspelling of {meant!r}. If so, correct it."
        elif len(group) < 3:
            yield f"the label {label!r} ({where}) is too rare to split three ways. Add cases, or merge it."
        elif lacking := splits - {case.split for case in group}:
            yield f"the label {label!r} is missing from {' and '.join(sorted(lacking))}. Add cases there."

    repeats = grouped(answered, lambda case: case_key(case.problem)).values()
    if leaks := _places(group for group in repeats if len({case.split for case in group}) > 1):
        yield f"the same case is on both sides of a split: {leaks}. Only the more held-out copy is used."
    if clashes := _places(group for group in repeats if len({case.answer for case in group}) > 1):
        yield f"the same case has different answers: {clashes}. Correct or remove one."
    by_id = grouped(cases, lambda case: case.problem.id).values()
    if twins := _places(group for group in by_id if len(group) > 1):
        yield f"the same id is used twice: {twins}. Later ones get their row added to it."


def _is_misspelling(label: str, meant: str) -> bool:
    # Opposites look alike, and so do labels that differ in a number, such as "band 12" and "band 21".
    if are_opposites(label, meant) or are_opposites(meant, label) or not any(map(str.isalpha, label)):
        return False
    # Swapped letters, as in "yse", leave too little in order for the ratio to notice.
    is_alike = sorted(label) == sorted(meant) or SequenceMatcher(None, label[:60], meant[:60]).ratio() >= 0.8
    return is_alike and re.findall(r"\d+", label) == re.findall(r"\d+", meant)


def _places(groups: Iterator[list[_Case]]) -> str:
    places = [[f"{case.place} ({case.split})".removesuffix(" (all)") for case in group] for group in groups]
    return short_list([short_list(group, " = ") for group in places], "; ")
