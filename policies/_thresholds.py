"""Finds the values at which a policy's comparisons turn."""

from collections.abc import Iterator
from datetime import date
from fractions import Fraction
from typing import Any

from ._loading import Loaded
from ._types import Type
from .cells import BLANK
from .facts import field_at, flat_facts, with_fact


def find_thresholds(loaded: Loaded, known: dict[str, Any]) -> dict[str, tuple[Any, ...]]:
    found: dict[str, set[Any]] = {}
    for facts in _trials(loaded.case, known):
        run, case = loaded.start(facts)
        for outcome in loaded.outcomes:
            loaded.result(outcome, run, case)
        for path, limits in run.limits.items():
            if (field := field_at(loaded.case, path)) and field.type.kind == "date":
                limits = {date.fromordinal(int(day)) for day in limits if 1 <= day <= date.max.toordinal()}
            found.setdefault(path, set()).update(limits)
    return {path: tuple(sorted(limits)) for path, limits in found.items()}


def _trials(case: Type, known: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield _one_of_each(case)
    yield known
    for path, value in flat_facts(known).items():
        if type(value) in (int, Fraction, date):
            yield with_fact(known, path, BLANK)


def _one_of_each(type: Type) -> Any:
    """Facts in which nothing is known, but that every record is present and every list has one item."""
    if type.kind == "record":
        return {field.name: _one_of_each(field.type) for field in type.fields}
    return [_one_of_each(type.item)] if type.item else BLANK
