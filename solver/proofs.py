"""What a review asks: where versions differ, which code can run or fail, and where the limits lie."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from fractions import Fraction
from typing import Any, NamedTuple

import z3

from ..policies import nodes
from ..policies.cells import plain_value
from ..policies.errors import FactError
from ..policies.evaluation.functions import add_days
from ..policies.evaluation.values import Stop
from ..policies.policy import Policy
from . import dates
from .cases import Variable, longest_list, value_in
from .encoding import REACHED, TOO_SHORT
from .formulas import Day, number, real, shapes_of
from .search import LONGEST_LIST, SECONDS, Search, Solution, attempting, impossible, lengths_to_try

Like = Sequence[Mapping[str, Any]]
_MOST_SITUATIONS = 16
_SECONDS_FOR_ONE = 2.0  # Where there are many questions, so that a hard one does not take all the time.


class Failure(NamedTuple):
    """`kind` is `table_gap` for a missing entry of one of the policy's tables, and else `failure`."""

    node: nodes.Node
    kind: str
    reason: str
    facts: dict[str, Any]


def _decided(policy: Policy, outcome: str, facts: Mapping[str, Any]) -> Any:
    """An outcome's exact values, with the kind of each that is open."""
    try:
        trace = policy.trace(facts, [outcome])
    except FactError:
        return "invalid"
    opened = [trace.evaluation.why_open(result) for result in trace.results[outcome]]
    return [
        (why.kind,) if why else result for why, result in zip(opened, trace.results[outcome], strict=True)
    ]


def difference(
    pairs: Sequence[tuple[Policy, Policy]], outcome: str, like: Like = (), seconds: float = SECONDS
) -> Solution:
    """A case on which every pair of versions differs in an outcome: in its value, or in why it has none."""
    policies = list(dict.fromkeys(policy for pair in pairs for policy in pair))
    longest, deadline, bounds = longest_list(policies), time.monotonic() + seconds, ""
    with attempting():
        for length in lengths_to_try(longest):
            search = Search(policies, length, deadline, like)
            run, accepted, values = search.run, {}, {}
            for policy in policies:
                case, accepted[policy] = search.case.as_read_by(policy)
                values[policy] = search.case.outcome(policy.book.functions[outcome], case)
            conditions = []
            for old, new in pairs:
                agree = run.either(run.negate(accepted[old]), _are_same(run, values[old], values[new]))
                conditions.append(run.negate(run.both(run.equal(accepted[old], accepted[new]), agree)))
            have_values = (run.negate(_stops(run, value)) for value in values.values())
            model = search.find(*conditions, wish=run.all_of([*accepted.values(), *have_values]))
            if model is not None:
                facts = plain_value(search.case.facts(model))
                differs = all(
                    _decided(old, outcome, facts) != _decided(new, outcome, facts) for old, new in pairs
                )
                return Solution("found", facts) if differs else Solution("unknown")
            bounds = search.bounds
        return impossible(bounds, longest)
    return Solution("unknown")


def _are_same(run: Any, first: Any, second: Any) -> Any:
    """As `equal`, but it spares z3 the work where both have the same formulas."""
    one, other = shapes_of(first), shapes_of(second)
    are_alike = one.keys() == other.keys() and all(
        run.equal(one[key].condition, other[key].condition) is True
        and run.equal(one[key].value, other[key].value) is True
        for key in one
    )
    return are_alike or run.equal(first, second)


def _stops(run: Any, value: Any, kind: str = "") -> Any:
    ways = shapes_of(value).items()
    return run.any_of(
        way.condition for key, way in ways if isinstance(way.value, Stop) and kind in ("", key[1])
    )  # type: ignore[index]


def _open_search(
    policy: Policy, like: Like, seconds: float, watched: Sequence[nodes.Node] = ()
) -> tuple[Search, Any]:
    search = Search([policy], min(longest_list([policy]), LONGEST_LIST), time.monotonic() + seconds, like)
    search.run.watched = set(watched)
    case, accepted = search.case.as_read_by(policy)
    search.require(accepted)
    return search, case


def _find_one_of_many(search: Search, ask: Callable[[], Any]) -> Any:
    """What `ask` gives within its share of the time. It raises a `TimeoutError` past that."""
    deadline = search.deadline
    search.deadline = min(deadline, time.monotonic() + _SECONDS_FOR_ONE)
    try:
        return ask()
    finally:
        search.deadline = deadline


def reach(
    policy: Policy, statements: Sequence[nodes.Node], like: Like = (), seconds: float = SECONDS
) -> dict[nodes.Node, Solution]:
    """For each statement, a case that runs it. Such a case is any that z3 finds, and may be an odd one."""
    answers = dict.fromkeys(statements, Solution("unknown"))
    with attempting():
        search, case = _open_search(policy, like, seconds, statements)
        for function in policy.book.functions.values():
            search.case.outcome(function, case)
        reached = {stop.reason: holds for holds, stop in search.run.stops.values() if stop.kind == REACHED}
        for statement in (statement for statement in statements if answers[statement].result == "unknown"):
            with suppress(TimeoutError, FactError):
                model = _find_one_of_many(
                    search, lambda s=statement: search.model(reached.get(str(id(s)), False))
                )
                if model is None:
                    answers[statement] = impossible(search.bounds, longest_list([policy]))
                    continue
                facts = search.case.facts(model)
                ran = {step.node for root in policy.trace(facts).steps.values() for step in root.walk()}
                answers |= dict.fromkeys(ran.intersection(statements), Solution("found", plain_value(facts)))
    return answers


def failures(policy: Policy, like: Like = (), seconds: float = SECONDS) -> list[Failure]:
    """One case for each operation that fails on facts that a real person could have."""
    found: dict[nodes.Node, Failure] = {}
    with attempting():
        search, case = _open_search(policy, like, seconds)
        run = search.run
        search.require(*search.usual())
        for name, function in policy.book.functions.items():
            value, stops = run.isolated(run.call, function, [case])
            is_reached = True
            for holds, stop in [*stops.values(), *[(True, value)] * isinstance(value, Stop)]:
                is_new = stop.kind == "error" and all(
                    failure.node.span.line != stop.line for failure in found.values()
                )
                with suppress(TimeoutError):
                    model = is_new and _find_one_of_many(
                        search, lambda h=holds, r=is_reached: search.find(h, r)
                    )
                    if model and (failure := _failure(policy, name, plain_value(search.case.facts(model)))):
                        found.setdefault(failure.node, failure)
                if stop.kind in ("undecided", TOO_SHORT, "error"):
                    is_reached = run.both(is_reached, run.negate(holds))
    return list(found.values())


def _failure(policy: Policy, outcome: str, facts: dict[str, Any]) -> Failure | None:
    with suppress(FactError):
        step = policy.trace(facts, [outcome]).steps[outcome]
        while step.parts and isinstance(step.parts[-1].value, Stop):
            step = step.parts[-1]
        if isinstance(step.value, Stop) and step.value.kind == "error":
            is_lookup = isinstance(step.node, nodes.Operation) and step.node.name == "index"
            is_gap = is_lookup and not any(part.path for part in step.parts[:1])
            return Failure(step.node, "table_gap" if is_gap else "failure", step.value.reason, facts)
    return None


def threshold_cases(
    policy: Policy, like: Like = (), seconds: float = 3 * SECONDS
) -> list[tuple[nodes.Node | None, str, list[dict[str, Any]]]]:
    """Cases below, at and above each limit, and one for each choice, in which it changes an outcome.

    Returns:
        For each limit or choice: the node that tests it if there is one, a note, and the cases.
    """
    found: list[tuple[nodes.Node | None, str, list[dict[str, Any]]]] = []
    with attempting():
        search, case = _open_search(policy, like, seconds)
        search.run.comparisons.clear()
        limits = _Limits(
            search, [search.case.outcome(function, case) for function in policy.book.functions.values()]
        )
        done: set[nodes.Node] = set()
        for node, test in list(search.run.comparisons):
            for note, cases in () if node in done else limits.around(test):
                found.append((node, note, cases))
                done.add(node)
        found += ((None, note, [facts]) for note, facts in limits.choices())
    return found


class _Limits:
    """Finds where a test turns, by comparing the outcomes' formulas with it made true and made false."""

    def __init__(self, search: Search, outcomes: Sequence[Any]) -> None:
        self._search, run = search, search.run
        self._terms = [term for value in outcomes for term in _terms_of(value)]
        self._has_values = run.all_of(run.negate(_stops(run, value, "error")) for value in outcomes)
        self._variables = {term.get_id(): v for v in search.case.variables for term in _terms_of(v.value)}
        self._inside: dict[int, dict[int, Any]] = {}

    def _atoms(self, term: Any) -> dict[int, Any]:
        """The variables inside a term, and its tests for being equal to a figure, as a table's keys make."""
        waiting = [(term, False)]
        while waiting:
            part, is_ready = waiting.pop()
            if (key := part.get_id()) in self._inside:
                continue
            if not is_ready:
                waiting += [(part, True), *((child, False) for child in part.children())]
                continue
            is_atom = key in self._variables or (
                z3.is_eq(part) and any(map(z3.is_int_value, part.children()))
            )
            self._inside[key] = {
                k: a for child in part.children() for k, a in self._inside[child.get_id()].items()
            }
            self._inside[key] |= {key: part} if is_atom else {}
        return self._inside[term.get_id()]

    def _matters(self, test: Any) -> Any:
        sides = [
            [z3.substitute(term, (test, z3.BoolVal(value))) for term in self._terms]
            for value in (True, False)
        ]
        return self._search.run.any_of(yes != no for yes, no in zip(*sides, strict=True) if not yes.eq(no))

    def _find(self, *conditions: Any) -> Any:
        with suppress(TimeoutError):
            return _find_one_of_many(
                self._search, lambda: self._search.find(*conditions, wish=self._has_values)
            )
        return None

    def around(self, test: Any) -> Iterator[tuple[str, list[dict[str, Any]]]]:
        """Cases on both sides of a comparison, for each value that its limit can take."""
        if (matters := self._matters(test)) is False:
            return
        limit, compared = sorted(map(self._atoms, test.children()), key=len)
        variables = [self._variables[key] for key in (*compared, *limit) if key in self._variables]
        movable = [v for v in variables if v.type.kind in ("int", "float", "date")]
        movable.sort(key=lambda variable: (variable.role == "length", variable.type.kind == "int"))
        lengths = [
            v
            for key in limit
            if (v := self._variables.get(key)) and v.role == "length" and v is not movable[0]
        ]
        situations = [v.value == n for v in lengths for n in range(1, v.type.max + 1)]
        situations = situations or [atom for atom in limit.values() if z3.is_eq(atom)] or [True]
        for situation in situations[:_MOST_SITUATIONS] if movable else ():
            variable = movable[0]
            after = self._next(variable)
            turns = z3.Xor(test, z3.substitute(test, *after))
            either_matters = matters if matters is True else z3.Or(matters, z3.substitute(matters, *after))
            if model := self._find(situation, turns, either_matters):
                is_at_limit = value_in(model, test.arg(0) == test.arg(1))
                steps = (-1, 0, 1) if is_at_limit else (0, 1, 2)
                moved = (self._moved(model, variable, count) for count in steps)
                yield f"{variable.path} near a limit", [facts for facts in moved if facts is not None]

    def _next(self, variable: Variable) -> list[tuple[Any, Any]]:
        """What to put for a variable's terms to move it up by its least step."""
        value = variable.value
        if not isinstance(value, Day):
            return [(value, value + number(_least_step(variable)))]
        day = dates.next_day(value)
        return list(zip(_terms_of(value), _terms_of(day), strict=True))

    def _moved(self, model: Any, variable: Variable, steps: int) -> dict[str, Any] | None:
        """The model's facts with one moved by so many steps, or None if that takes it out of its range."""
        terms = _terms_of(variable.value)
        values = [value_in(model, term) for term in terms]
        if isinstance(variable.value, Day):
            values = add_days(date(*values), steps).timetuple()[:3]
        else:
            values = [values[0] + steps * _least_step(variable)]
        moved = [
            (term, number(value) if term.is_int() else real(value))
            for term, value in zip(terms, values, strict=True)
        ]
        rules = (z3.substitute(rule, *moved) for rule in self._search.case.domain if z3.is_expr(rule))
        return (
            plain_value(self._search.case.facts(model, moved))
            if all(value_in(model, r) for r in rules)
            else None
        )

    def choices(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """A case for each yes or no, option and key of a table that can change an outcome."""
        atoms = {
            key: atom for term in self._terms for key, atom in self._atoms(term).items() if z3.is_bool(atom)
        }
        for atom in atoms.values():
            paths = [self._variables[key].path for key in self._atoms(atom) if key in self._variables]
            is_of_later_item = not paths or any(
                step.isdecimal() and int(step) > 0 for step in paths[0].split(".")
            )
            if not is_of_later_item and (model := self._find(atom, self._matters(atom))):
                yield f"a choice of {paths[0]}", plain_value(self._search.case.facts(model))


def _least_step(variable: Variable) -> Fraction:
    return Fraction(1, 100 if variable.type.kind == "float" else 1)


def _terms_of(value: Any) -> list[Any]:
    """The z3 terms that make up a value."""
    if z3.is_expr(value):
        return [value]
    if isinstance(value, dict):
        value = list(value.values())
    parts = (
        value
        if isinstance(value, tuple | list)
        else ()
        if isinstance(value, Stop)
        else getattr(value, "__dict__", {}).values()
    )
    return [term for part in parts for term in _terms_of(part)]
