"""Which unknown facts are worth asking for, and in what order."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from itertools import islice
from typing import Any

from .decision import Question
from .evaluation.run import Reasoner
from .evaluation.values import Choice, OutOfSteps, Stop, Term, Variable, key_of, leaves
from .facts import field_at
from .types import Type

_NO_VALUE = Stop("")
_MOST_VALUES_TO_TRY = 50


def questions_for(
    case: Type, needed: Counter[str], run: Reasoner, order: Sequence[str]
) -> tuple[Question, ...]:
    """The facts of `order` come first, and then those that the most outcomes need, which `needed` counts.

    Among equals, a number that is held to several limits goes first, since more of its answers decide. The
    rest come as the policy first used them.
    """
    wanted: dict[str, int] = {}
    for fact in (fact for fact in (*run.facts_used, *run.ranks) if fact in needed):
        # A fact that would let another be presumed is asked just before it.
        for asked in (*sorted(run.asked_before.get(fact, ())), fact):
            asked = _outermost(asked, run)
            wanted[asked] = max(wanted.get(asked, 0), needed[fact])
    places = {path: place for place, path in enumerate(order)}
    facts = sorted(
        wanted, key=lambda f: (places.get(f, len(places)), -wanted[f], len(run.limits.get(f, ())) < 2)
    )
    return tuple(question_for(case, fact) for fact in facts)


def _outermost(fact: str, run: Reasoner) -> str:
    """Whether there is a record at all is asked before anything in it."""
    steps = fact.split(".")
    return next(path for end in range(len(steps)) if (path := ".".join(steps[: end + 1])) in run.ranks)


def question_for(case: Type, fact: str) -> Question:
    field = field_at(case, fact)
    assert field
    return Question(fact, field.question, field.type)


def is_within(fact: str, paths: Collection[str]) -> bool:
    return any(fact == path or fact.startswith(f"{path}.") for path in paths)


def deciding_facts(run: Reasoner, result: Any, skipped: Collection[str] = ()) -> frozenset[str]:
    """The facts whose answers could help to settle `result`, if the `skipped` ones stay unknown."""
    unanswerable = (
        frozenset(fact for fact in run.ranks if is_within(fact, skipped)) if skipped else frozenset()
    )
    try:
        return _deciding_facts(run, result, unanswerable)
    except OutOfSteps:
        return run.facts_of(result) - unanswerable


def _deciding_facts(run: Reasoner, result: Any, unanswerable: frozenset[str]) -> frozenset[str]:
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


def _whatever(run: Reasoner, condition: Any, facts: frozenset[str], done: dict[Hashable, Any]) -> Any:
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
