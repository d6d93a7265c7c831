"""What a review asks: where versions differ, which code can run or fail, and cases at each limit.

In each question, `like` is a real case, which those that are found are to resemble.
"""

import re
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial
from typing import Any

from ..policies import FactError, Policy
from ..policies.evaluation.tracing import Step
from ..policies.evaluation.values import Stop
from ..policies.nodes import Node
from .cases import FactVariable, longest_list
from .encoding import REACHED, TOO_SHORT
from .formulas import MONTH, add_months, days_left, number, value_in, variables_in, z3
from .search import LONGEST_LIST, SECONDS, Search, Solution, attempting, deepening

Facts = dict[str, Any]
_MOST_SITUATIONS = 16
_LATER_ITEM = re.compile(r"\.[1-9]")


def difference(
    pairs: Sequence[tuple[Policy, Policy]], outcome: str, like: Facts, seconds: float = SECONDS
) -> Solution:
    """A case on which every pair of versions differs in an outcome: in its value, or in why it has none."""
    policies = list(dict.fromkeys(policy for pair in pairs for policy in pair))

    def ask(search: Search) -> Solution | None:
        run, case, accepted = search.run, search.case, search.case.accepted
        values = {policy: case.outcome(policy, outcome) for policy in policies}
        stops = {policy: case.stops(values[policy], "error", "undecided", "invalid") for policy in policies}
        conditions = []
        for old, new in pairs:
            are_same = run.equal(values[old], values[new])
            if _units_differ(old, new, outcome):  # The same figure is then another amount.
                are_same = run.both(are_same, stops[old])
            agree = run.both(run.equal(accepted[old], accepted[new]), run.implies(accepted[old], are_same))
            conditions.append(run.negate(agree))
        have_values = run.all_of([*accepted.values(), *map(run.negate, stops.values())])
        if (model := search.find(*conditions, wish=have_values)) is None:
            return None
        facts = search.facts(model)
        given = {policy: _decided(policy, outcome, facts) for policy in policies}
        differs = all(given[old] != given[new] or _units_differ(old, new, outcome) for old, new in pairs)
        return Solution("found", facts) if differs else Solution("unknown")

    return deepening(partial(Search, policies, like), ask, longest_list(policies), seconds)


def _units_differ(old: Policy, new: Policy, outcome: str) -> bool:
    declared = (policy.book.functions[outcome].declared for policy in (old, new))
    return len({(type.item or type).unit for type in declared} - {""}) > 1


def _decided(policy: Policy, outcome: str, facts: Facts) -> Any:
    """An outcome's exact values, with the kind of each that is open."""
    try:
        trace = policy.trace(facts, [outcome])
    except FactError:
        return "invalid"
    why_open = trace.why_open
    return [(why.kind,) if (why := why_open(result)) else result for result in trace.results[outcome]]


def _search(policy: Policy, like: Facts, seconds: float, watched: Collection[Node] = ()) -> Search:
    longest = min(longest_list([policy]), LONGEST_LIST)
    return Search([policy], like, longest, time.monotonic() + seconds, watched=watched)


def dead_statements(policy: Policy, statements: Sequence[Node]) -> dict[Node, str]:
    """Those of the statements that no case runs, each with the bounds within which that is proved."""
    dead, models = {}, []
    if not statements or longest_list([policy]) > LONGEST_LIST:
        return dead
    with attempting():
        search = _search(policy, {}, SECONDS, set(statements))
        for name in policy.book.functions:
            search.case.outcome(policy, name)
        reached = {stop.reason: holds for holds, stop in search.run.stops.values() if stop.kind == REACHED}
        for statement in statements:
            runs = reached.get(str(id(statement)), False)
            with search.briefly():
                if any(value_in(model, runs) for model in models):
                    continue
                if (model := search.model(runs)) is None:
                    dead[statement] = search.bounds
                else:
                    models.append(model)
    return dead


def failures(policy: Policy, like: Facts) -> list[tuple[Step, str, Facts]]:
    """Each operation that fails on facts which a real person could have, with its outcome and such a case."""
    found: dict[int, tuple[Step, str, Facts]] = {}
    with attempting():
        search = _search(policy, like, SECONDS)
        run = search.run
        search.require(*search.usual)
        for name, function in policy.book.functions.items():
            value, stops = run.isolated(run.call, function, [search.case.values[policy]])
            is_reached = True
            for holds, stop in [*stops.values(), *([(True, value)] if isinstance(value, Stop) else [])]:
                with search.briefly(), suppress(FactError):
                    is_new = stop.kind == "error" and stop.line not in found
                    if is_new and (model := search.find(holds, is_reached)) is not None:
                        facts = search.facts(model)
                        step = policy.trace(facts, [name]).steps[name]
                        while step.parts and isinstance(step.parts[-1].value, Stop):
                            step = step.parts[-1]
                        if isinstance(step.value, Stop) and step.value.kind == "error":
                            found.setdefault(step.node.span.line, (step, name, facts))
                if stop.kind in ("undecided", TOO_SHORT, "error"):
                    is_reached = run.both(is_reached, run.negate(holds))
    return list(found.values())


def threshold_cases(policy: Policy, like: Facts) -> list[tuple[str, Facts]]:
    """Cases below, at and above each limit, and one for each choice, where that matters. Each has a note."""
    found: list[tuple[str, Facts]] = []
    with attempting():
        limits, done = _Limits(policy, _search(policy, like, 3 * SECONDS)), set()
        for node, test in limits.comparisons:
            for case in () if node in done else limits.around(test):
                found.append(case)
                done.add(node)
        found += limits.for_choices()
    return found


class _Limits:
    """Finds where a test turns, by comparing the outcomes' formulas with it made true and made false."""

    def __init__(self, policy: Policy, search: Search) -> None:
        self._search, self._case, run = search, search.case, search.run
        run.comparisons.clear()
        outcomes = [search.case.outcome(policy, name) for name in policy.book.functions]
        self.comparisons, self._choices = list(run.comparisons), list(run.choices.values())
        self._terms = _terms_of(outcomes)
        self._has_values = run.all_of(run.negate(search.case.stops(value, "error")) for value in outcomes)
        self._rules = [*search.case.domain, search.case.accepted[policy]]

    def _variables(self, term: Any) -> list[FactVariable]:
        return [self._case.variables[name] for name in variables_in(term) if name in self._case.variables]

    def _matters(self, test: Any) -> Any:
        yes, no = ((test, z3.BoolVal(holds)) for holds in (True, False))
        pairs = ((z3.substitute(term, yes), z3.substitute(term, no)) for term in self._terms)
        return self._search.run.any_of(one != other for one, other in pairs if not one.eq(other))

    def _find(self, *conditions: Any) -> Any:
        with self._search.briefly():
            return self._search.find(*conditions, wish=self._has_values)
        return None

    def around(self, test: Any) -> Iterator[tuple[str, Facts]]:
        """Cases on both sides of a comparison, for each value that its limit can take."""
        limit, compared = sorted(test.children(), key=lambda side: len(variables_in(side)))
        variables = (*self._variables(compared), *self._variables(limit))
        movable = [variable for variable in variables if variable.type.kind in ("int", "float", "date")]
        if not movable or (matters := self._matters(test)) is False:
            return
        moving = min(movable, key=lambda variable: (variable.role == "length", variable.type.kind == "int"))
        step = moving.term, _moved(moving, moving.term, 1)
        turns = z3.Xor(test, z3.substitute(test, step)), z3.Or(matters, z3.substitute(matters, step))
        lengths = [v for v in self._variables(limit) if v.role == "length" and v is not moving]
        situations = [v.term == size for v in lengths for size in range(1, v.type.max + 1)]
        keys = (key for key in self._choices if not z3.substitute(limit, (key, z3.BoolVal(True))).eq(limit))
        for situation in (situations or list(keys) or [True])[:_MOST_SITUATIONS]:
            if (model := self._find(situation, *turns)) is None:
                continue
            for count in (-1, 0, 1) if value_in(model, limit == compared) else (0, 1, 2):
                value_of = partial(_value_with, model, (moving.term, _moved(moving, moving.term, count)))
                if all(map(value_of, self._rules)):
                    yield f"{moving.path} near a limit", self._case.facts(value_of)

    def for_choices(self) -> Iterator[tuple[str, Facts]]:
        """A case for each yes or no, option and key of a table that can change an outcome."""
        for choice in (*(v.term for v in self._search.variables if v.type.kind == "bool"), *self._choices):
            paths = [variable.path for variable in self._variables(choice)]
            is_of_first_item = paths and not _LATER_ITEM.search(paths[0])
            if is_of_first_item and (model := self._find(choice, self._matters(choice))) is not None:
                yield f"a choice of {paths[0]}", self._search.facts(model)


def _moved(variable: FactVariable, term: Any, count: int) -> Any:
    """The term for a variable, so many of its least steps further on."""
    if variable.type.kind == "date" and count:
        day_after = z3.If(days_left(term) > 0, term + 1, term - term % MONTH + MONTH)
        return add_months(term - 1, 0) if count < 0 else _moved(variable, day_after, count - 1)
    return term + number(Fraction(count, 100 if variable.type.kind == "float" else 1))


def _value_with(model: Any, replacement: tuple[Any, Any], term: Any) -> Any:
    return value_in(model, z3.substitute(term, replacement)) if z3.is_expr(term) else term


def _terms_of(value: Any) -> list[Any]:
    """The z3 terms that make up a value."""
    if isinstance(value, tuple | list):
        return [term for part in value for term in _terms_of(part)]
    if z3.is_expr(value):
        return [value]
    parts = value if isinstance(value, dict) else getattr(value, "__dict__", {})
    return _terms_of(list(parts.values()))
