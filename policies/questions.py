"""Which unknown facts are worth asking for, and in what order."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from itertools import accumulate, islice
from typing import Any

from .decision import Question
from .evaluation.reasoning import Reasoner
from .evaluation.values import Choice, OutOfSteps, Stop, Term, Variable, key_of, leaves
from .facts import field_at
from .types import Type

_NO_VALUE = Stop("")
_MOST_VALUES_TO_TRY = 50


def in_order_of_asking(
    needed: Counter[str], run: Reasoner, order: Sequence[str], asked_before: Mapping[str, list[str]]
) -> list[str]:
    """The facts of `order` come first, and then those that the most outcomes need, which `needed` counts.

    Among equals, a number that is held to several limits goes first, since more of its answers decide. The
    rest come as the policy first used them.
    """
    wanted, places = Counter[str](), {path: place for place, path in enumerate(order)}
    for fact in filter(needed.get, (*run.facts_used, *run.ranks)):
        for asked in (*asked_before.get(fact, ()), fact):
            # Whether there is a record at all is asked before anything in it.
            outermost = next(path for path in with_holders(asked) if path in run.ranks)
            wanted[outermost] = max(wanted[outermost], needed[fact])
    has_few_limits = {fact: len(run.limits.get(fact, ())) < 2 for fact in wanted}
    return sorted(wanted, key=lambda f: (places.get(f, len(places)), -wanted[f], has_few_limits[f]))


def with_holders(fact: str) -> list[str]:
    """The paths of the records and lists that hold a fact, outermost first, and then its own."""
    return list(accumulate(fact.split("."), "{}.{}".format))


def question_for(case: Type, fact: str) -> Question:
    field = field_at(case, fact)
    assert field
    return Question(fact, field.question, field.type)


def is_within(fact: str, paths: Collection[str]) -> bool:
    return bool(paths) and any(path in paths for path in with_holders(fact))


def deciding_facts(run: Reasoner, result: Any, skipped: Collection[str] = ()) -> frozenset[str]:
    """The facts whose answers could help to settle `result`, if the `skipped` ones stay unknown."""
    unanswerable = frozenset(fact for fact in run.ranks if is_within(fact, skipped))
    with suppress(OutOfSteps):
        if type(result) is Choice and result.can_stop:
            # All stops count as one, so that no question is asked only to tell one stop from another.
            result = run.marked(result, lambda leaf: _NO_VALUE if type(leaf) is Stop else leaf)
        values = list(islice(leaves(result), _MOST_VALUES_TO_TRY + 1)) if unanswerable else []
        if run.facts_of(result) & unanswerable and len(values) <= _MOST_VALUES_TO_TRY:
            useful = (_facts_that_give(run, result, value, unanswerable) for value in values)
            return frozenset[str]().union(*useful) - unanswerable
    return run.facts_of(result) - unanswerable


def _facts_that_give(run: Reasoner, result: Any, value: Any, unanswerable: frozenset[str]) -> Collection[str]:
    """The facts that could show `result` to be `value`, whatever the unanswerable ones are."""
    variables = [variable for variable, _ in value.parts] if type(value) is Term else []
    if value is _NO_VALUE or any(_stays_unknown(variable, unanswerable) for variable in variables):
        return ()
    gives_it = run.marked(result, lambda leaf: key_of(leaf) == key_of(value))
    condition = _whatever(run, gives_it, unanswerable, {})
    return () if condition is False else run.facts_of(condition) | run.facts_of(value)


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
            done[condition.key] = reduce(run.both, branches, True)
        else:
            done[condition.key] = run.choice(condition.variable, condition.cuts, branches)
    return done[condition.key]
