"""Which unknown facts are worth asking for."""

from collections.abc import Hashable
from itertools import islice
from typing import Any

from ._run import Run
from ._values import Choice, Stop, Term, Variable, key_of, leaves

_NO_VALUE = Stop("")
_MOST_VALUES_TO_TRY = 50


def deciding_facts(run: Run, result: Any, unanswerable: frozenset[str]) -> frozenset[str]:
    """The facts whose answers could help to settle `result`, if the `unanswerable` ones stay unknown."""
    if type(result) is Choice and result.can_stop:
        # All stops count as one, so that no question is asked only to tell one stop from another.
        result = run.marked(result, lambda leaf: _NO_VALUE if type(leaf) is Stop else leaf)
    facts = run.facts_of(result)
    if facts.isdisjoint(unanswerable):
        return facts
    values = list(islice(leaves(result), _MOST_VALUES_TO_TRY + 1))
    if len(values) > _MOST_VALUES_TO_TRY:
        return facts - unanswerable
    useful: set[str] = set()
    for value in values:
        if value is _NO_VALUE or (
            type(value) is Term and any(_stays_unknown(v, unanswerable) for v, _ in value.parts)
        ):
            continue
        gives_it = run.marked(result, lambda leaf, value=value: key_of(leaf) == key_of(value))
        condition = _whatever(run, gives_it, unanswerable, {})
        if condition is not False:
            useful |= run.facts_of(condition) | run.facts_of(value)
    return frozenset(useful) - unanswerable


def _stays_unknown(variable: Variable, unanswerable: frozenset[str]) -> bool:
    """Whether no other answer could tell us about it, as with a span of time whose start is not known."""
    parts = (part for term in variable.needs if type(term) is Term for part, _ in term.parts)
    unlimited = (part for part in parts if part.type.kind == "date" or part.low is part.high is None)
    return variable.facts <= unanswerable or any(_stays_unknown(part, unanswerable) for part in unlimited)


def _whatever(run: Run, condition: Any, facts: frozenset[str], done: dict[Hashable, Any]) -> Any:
    """Where `condition` holds whatever the values of `facts` are."""
    if type(condition) is not Choice or condition.facts.isdisjoint(facts):
        return condition
    if condition.key not in done:
        branches = [_whatever(run, branch, facts, done) for branch in condition.branches]
        if _stays_unknown(condition.variable, facts):
            merged = True
            for branch in branches:
                merged = run.both(merged, branch)
        else:
            merged = run.choice(condition.variable, condition.cuts, branches)
        done[condition.key] = merged
    return done[condition.key]
