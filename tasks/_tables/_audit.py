"""What would spoil a comparison, found before any model is called."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from .._answers import answer_class
from .._labels import are_opposites
from .._problem import Problem
from .._sampling import case_key
from .._task import Task
from ._rows import short_list

_SIDES = 3


class Case(NamedTuple):
    place: str
    split: str
    problem: Problem


def audit_cases(cases: list[Case], task: Task) -> Iterator[str]:
    answered = [case for case in cases if case.problem.answer is not None]
    if task.labels:
        yield from _audit_labels(_grouped(answered, lambda problem: answer_class(problem.answer)))

    repeats = [group for group in _grouped(answered, case_key).values() if len(group) > 1]
    if leaks := [group for group in repeats if len({case.split for case in group}) > 1]:
        yield (
            f"the same case is on both sides of a split: {_list_groups(leaks)}. "
            "Only the copy on the more held-out side is used."
        )
    if clashes := [group for group in repeats if len({case.problem.answer for case in group}) > 1]:
        yield f"the same case has different answers: {_list_groups(clashes)}. Correct or remove one."
    if twins := [group for group in _grouped(cases, lambda problem: problem.id).values() if len(group) > 1]:
        yield f"the same id is used twice: {_list_groups(twins)}. Later ones get their row added to it."


def _audit_labels(by_label: dict[str, list[Case]]) -> Iterator[str]:
    if len(by_label) == 1:
        yield f"every answer is {next(iter(by_label))!r}, so scores will say little. Add other outcomes."
    splits = {case.split for cases in by_label.values() for case in cases}
    for label, cases in by_label.items():
        where = short_list([case.place for case in cases])
        commoner = [other for other in by_label if len(by_label[other]) >= 2 * len(cases)]
        if meant := _likely_meant(label, commoner):
            yield f"the answer {label!r} ({where}) may be a misspelling of {meant!r}. If so, correct it."
        elif len(cases) < _SIDES:
            yield (
                f"the label {label!r} ({where}) is too rare to split among train, dev and test. "
                "Add cases of it, or merge it with another."
            )
        elif len(splits) > 1 and (lacking := splits - {case.split for case in cases}):
            yield f"the label {label!r} is missing from {' and '.join(sorted(lacking))}. Add cases there."


def _likely_meant(label: str, candidates: list[str]) -> str | None:
    def likeness(other: str) -> float:
        # Swapped letters, as in "yse", leave too little in order for the ratio to notice.
        return (
            1.0 if sorted(label) == sorted(other) else SequenceMatcher(None, label[:60], other[:60]).ratio()
        )

    # Opposites look alike, and so do labels that differ in a number, such as "band 12" and "band 21".
    distinct = [
        other
        for other in candidates
        if not (are_opposites(label, other) or are_opposites(other, label))
        and re.findall(r"\d+", label) == re.findall(r"\d+", other)
        and any(map(str.isalpha, label))
    ]
    best = max(distinct, key=likeness, default=None)
    return best if best and likeness(best) >= 0.8 else None


def _list_groups(groups: list[list[Case]]) -> str:
    def describe(case: Case) -> str:
        return case.place if case.split == "all" else f"{case.place} ({case.split})"

    return short_list([short_list(list(map(describe, group)), " = ") for group in groups], "; ")


def _grouped(cases: list[Case], key: Callable[[Problem], str]) -> dict[str, list[Case]]:
    groups = defaultdict(list)
    for case in cases:
        groups[key(case.problem)].append(case)
    return groups
