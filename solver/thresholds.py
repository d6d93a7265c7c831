"""Cases on both sides of each limit in a policy, for a person to decide."""

from collections.abc import Iterator, Sequence
from datetime import date
from fractions import Fraction
from typing import Any

from ..policies import nodes
from ..policies.cells import plain_value
from ..policies.evaluation.functions import add_days
from ..policies.evaluation.values import Stop
from ..policies.policy import Policy
from . import dates
from .cases import FactVariable, value_in
from .formulas import Day, number, real, z3
from .proofs import Like, open_search, stops_in
from .search import SECONDS, Search, attempting

_MOST_SITUATIONS = 16


def threshold_cases(
    policy: Policy, like: Like = (), seconds: float = 3 * SECONDS
) -> list[tuple[nodes.Node | None, str, list[dict[str, Any]]]]:
    """Cases below, at and above each limit, and one for each choice, in which it changes an outcome.

    Returns:
        For each limit or choice: the node that tests it if there is one, a note, and the cases.
    """
    found: list[tuple[nodes.Node | None, str, list[dict[str, Any]]]] = []
    with attempting():
        search, case = open_search(policy, like, seconds)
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
        self._has_values = run.all_of(run.negate(stops_in(run, value, ["error"])) for value in outcomes)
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
        with self._search.briefly():
            return self._search.find(*conditions, wish=self._has_values)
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

    def _next(self, variable: FactVariable) -> list[tuple[Any, Any]]:
        """What to put for a variable's terms to move it up by its least step."""
        value = variable.value
        if not isinstance(value, Day):
            return [(value, value + number(_least_step(variable)))]
        day = dates.next_day(value)
        return list(zip(_terms_of(value), _terms_of(day), strict=True))

    def _moved(self, model: Any, variable: FactVariable, steps: int) -> dict[str, Any] | None:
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


def _least_step(variable: FactVariable) -> Fraction:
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
