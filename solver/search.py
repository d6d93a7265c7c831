"""Finds a case that meets a condition: one like a real person's, the nearest one, or the one at a limit."""

import math
import re
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import date
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

from ..policies import FactError, Policy
from ..policies.cells import BLANK, json_value, plain_value
from ..policies.evaluation.interpreter import Interpreter
from ..policies.evaluation.values import OutOfSteps, Stop
from ..policies.facts import fact_path, flat_facts, with_fact
from ..policies.nodes import Node
from ..policies.questions import is_within
from ..support import InputError
from ..support.units import currency_symbol
from .cases import AnyCase, FactVariable, longest_list
from .encoding import LONGEST_RANGE, PAST_BOUNDS, Encoder
from .formulas import Unsupported, number, ordinal, shapes_of, value_in, z3

SECONDS = 20.0
LONGEST_LIST = 60
_FAR_LENGTH = 24
_FARTHEST = 10**14  # In a fact's least steps. Past this, it is taken to have no limit.
_SECONDS_PAST = 3.0
_SECONDS_FOR_ONE = 2.0
_SECONDS_FOR_WISH = 1.0
_ONE_AT_A_TIME = threading.RLock()  # z3's terms belong to one context, which is not safe for threads.


@dataclass(frozen=True)
class Solution:
    """The answer to a question about a policy.

    Attributes:
        result: `found`, `impossible`, or `unknown` if there was no answer in time or no formula for the code.
        facts: The case that was found, as nested records. The evaluator has confirmed it.
        bounds: The limits within which `impossible`, or the least change, is proved. It is empty if none.
        outcomes: What the policy decides for that case.
        changes: For each fact that was moved, its old value and its new one.
        limit: The most or the least that was asked for. It is None if there is no such limit.
    """

    result: str
    facts: dict[str, Any] | None = None
    bounds: str = ""
    outcomes: dict[str, Any] = field(default_factory=dict)
    changes: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    limit: Any = None

    def to_json(self) -> dict[str, Any]:
        """The solution in plain values, ready for `json.dumps`."""
        changes = [{"fact": path, "from": old, "to": new} for path, (old, new) in self.changes.items()]
        return json_value({**vars(self), "changes": changes})


@contextmanager
def attempting() -> Iterator[None]:
    """The block ends early, with no error, if z3 runs out of time or some code has no formula."""
    with _ONE_AT_A_TIME, suppress(Unsupported, TimeoutError, OutOfSteps, RecursionError, z3.Z3Exception):
        yield


class Search:
    """The cases of some versions of a policy, with z3 ready to look among them.

    Args:
        deadline: By `time.monotonic`. Past it, every method raises a `TimeoutError`.
        given: A real case, which is copied wherever the condition allows.
        longest, is_free, watched: See `AnyCase` and `Encoder`.
    """

    def __init__(
        self,
        policies: Sequence[Policy],
        given: dict[str, Any],
        longest: int,
        deadline: float,
        is_free: Callable[[str], bool] = lambda path: True,
        watched: Collection[Node] = (),
    ) -> None:
        self.deadline, self._longest = deadline, longest
        self.run = Encoder(lambda: time.monotonic() > self.deadline, watched)
        self.run.allow(10**9)
        self.case = AnyCase(self.run, policies, longest, given, is_free)
        self.variables = list(self.case.variables.values())
        self.was_asked = False  # Whether z3 was needed at all.
        self._solver = z3.SimpleSolver()
        self.require(*self.case.domain, self.run.any_of(self.case.accepted.values()))

    @property
    def bounds(self) -> str:
        has_lists = any(variable.role == "length" for variable in self.variables)
        lists = has_lists and f"lists of up to {self._longest} items"
        return _joined(lists, self._ranges_fit() and f"ranges of up to {LONGEST_RANGE} numbers")

    def _ranges_fit(self) -> list[Any]:
        return [self.run.negate(holds) for holds, stop in self.run.stops.values() if stop.kind == PAST_BOUNDS]

    @contextmanager
    def briefly(self) -> Iterator[None]:
        """For one question among many. If it is hard, the block ends early and the rest keep their time."""
        deadline, self.deadline = self.deadline, min(self.deadline, time.monotonic() + _SECONDS_FOR_ONE)
        with suppress(TimeoutError):
            yield
        self.deadline = deadline

    def require(self, *conditions: Any) -> None:
        self._solver.add(*conditions)

    def facts(self, model: Any) -> dict[str, Any]:
        return self.case.facts(partial(value_in, model))

    def model(self, *conditions: Any) -> Any:
        """Any model of the conditions, or None if there is none."""
        if any(condition is False for condition in conditions):
            return None
        self.was_asked = True
        if (result := self._check(conditions, math.inf)) == z3.unknown:
            raise TimeoutError
        return self._solver.model() if result == z3.sat else None

    def _check(self, conditions: Sequence[Any], seconds: float) -> Any:
        self._solver.set(timeout=max(1, int(1000 * min(seconds, self.deadline - time.monotonic()))))
        assumed = (*conditions, *self.run.definitions, *self._ranges_fit())
        return self._solver.check([z3.BoolVal(c) if isinstance(c, bool) else c for c in assumed])

    def find(self, *conditions: Any, wish: Any = True) -> Any:
        """A model of the conditions that is as like a real case as they allow, or None if there is none."""
        if (best := self.model(*conditions)) is None:
            return None
        kept = list(conditions)
        for wishes in ([wish], self.usual, *self._typical):
            best = self._granting(kept, wishes) or best
        amounts = [variable.term for variable in self.variables if variable.type.kind == "float"]
        for scale in (1, 100, 10**6):  # Round figures read best.
            scaled = [(term, value_in(best, term) * scale) for term in amounts]
            if all(value.denominator == 1 for _, value in scaled):
                break
            near = [(term, {math.ceil(value), math.floor(value)}) for term, value in scaled]
            wishes = [z3.Or([term == number(Fraction(end, scale)) for end in ends]) for term, ends in near]
            best = self._granting(kept, wishes) or best
        return best

    def _granting(self, kept: list[Any], wishes: Sequence[Any]) -> Any:
        """A model with as many of the wishes as can be had, the last given up first. They join `kept`."""
        wanted = {wish.get_id(): wish for wish in wishes if z3.is_expr(wish)}
        while wanted and time.monotonic() < self.deadline:
            result = self._check([*kept, *wanted.values()], _SECONDS_FOR_WISH)
            if result == z3.sat:
                kept += wanted.values()
                return self._solver.model()
            core = {part.get_id() for part in self._solver.unsat_core()} if result == z3.unsat else set()
            if not (at_odds := [key for key in wanted if key in core]):
                break
            del wanted[at_odds[-1]]
        return None

    @cached_property
    def usual(self) -> list[Any]:
        """For each variable, that it is within what real people's facts are."""
        code, wishes = self.run.code, []
        for variable in self.variables:
            low, _, high = _usual_values(variable)
            wishes.append(low is None or variable.term >= number(code(low)))
            wishes.append(high is None or variable.term <= code(high))
            if variable.type.kind == "str" and variable.type.options:
                wishes.append(z3.Or([variable.term == code(word) for word in variable.type.options]))
        return wishes

    @cached_property
    def _typical(self) -> tuple[list[Any], list[Any]]:
        """That each list is short, and that each variable has its typical value."""
        short, typical = [], []
        # It is more natural to move an amount than to change a choice, so amounts come last.
        for variable in sorted(self.variables, key=lambda variable: variable.type.kind in ("int", "float")):
            value = _usual_values(variable)[1] if variable.like is None else variable.like
            typical.append(self.run.equal(variable.term, self.run.code(value)))
            if variable.role == "length":
                short += [variable.term <= most for most in reversed(range(value, variable.type.max))]
        return short, typical


def _usual_values(variable: FactVariable) -> tuple[Any, Any, Any]:
    """The least, a typical and the most that a real person's fact is likely to be. None is no limit."""
    type, words = variable.type, re.split(r"[_.\d]+", variable.path.rpartition(".")[2].lower())
    low = 0 if type.min is None else type.min
    if type.kind == "date":
        return date(1920, 1, 1), date(2024, 6, 15), date(2060, 1, 1)
    if type.kind not in ("int", "float"):
        return None, False if type.kind == "bool" else next(iter(type.options), "other"), None
    if variable.role == "length":
        return 1, 1, None
    if type.kind == "int" and "year" in (words[0], words[-1]) and "per" not in words:
        return 1920, 2024, 2060
    if "age" in words:
        return low, 35, 100
    is_measure = type.unit and not currency_symbol(type.unit) and type.max is None
    return low, low + 10 if is_measure else low, None


def deepening(
    start: Callable[[int, float], Search],
    ask: Callable[[Search], Solution | None],
    longest: int,
    seconds: float,
    shortest: int = 0,
) -> Solution:
    """What `ask` finds among short lists, or else among longer ones, up to `longest` and a while past it.

    Args:
        start: Makes the search for a length of list and a deadline.
    """
    answer, deadline = Solution("unknown"), time.monotonic() + seconds
    lengths = {min(length, longest, LONGEST_LIST) for length in (1, 2, 3, 4, longest) if length >= shortest}
    # A cap on a total may be met only by a list that is longer than any figure in the code suggests.
    lengths |= {_FAR_LENGTH} if 0 < longest < _FAR_LENGTH else set()
    with attempting():
        for length in sorted(lengths):
            search = start(length, deadline)
            if solution := ask(search):
                return solution
            if length >= longest:
                answer = Solution("impossible", bounds=search.bounds)
                deadline = min(deadline, time.monotonic() + _SECONDS_PAST)
                if not search.was_asked:
                    break
    return answer


def solve(
    policy: Policy,
    where: str,
    facts: Mapping[str, Any] | None = None,
    *,
    vary: Collection[str] = (),
    most: str | None = None,
    least: str | None = None,
    seconds: float = SECONDS,
) -> Solution:
    """Find a case for which a condition holds, or prove that there is none.

    Args:
        policy: The policy or rule book.
        where: A condition in the policy language over `c`, such as `eligible(c) and c.children == 0`.
        facts: Facts that stay as they are. The others are chosen freely, unless some fact is to move: then
            those that the policy presumes stay too, and the `bounds` name them.
        vary: The dotted paths of facts that may change. Each, in this order, moves as little as it can.
        most: A number or a date to make as great as it can be. Amounts go in hundredths.
        least: One to make as small as it can be.
        seconds: How long to try before the result is `unknown`.

    Raises:
        InputError: If the condition has a mistake, or a fact is not the policy's.

    Example:
        >>> from code_prompting import load_policy
        >>> policy = load_policy("examples/relocation/relocation.policy")
        >>> solve(policy, "eligible(c)", {"distance_km": 45}, vary=["distance_km"]).changes
        {'distance_km': (45, 80)}
    """
    condition = policy.expression(where, {"c": policy.case})
    if condition.type.kind not in ("bool", "any"):
        advice = f"Write a condition, such as `{where[:40]} > 0`."
        raise InputError(f"{where[:60]!r} is of type {condition.type}. {advice}")
    if most and least:
        raise InputError("Ask for the most or for the least, and not for both.")
    target = _path(policy, most or least or "")
    varied = [_path(policy, path) for path in vary]
    if target and policy.field(target).type.kind not in ("int", "float", "date"):
        raise InputError(f"{target} is not a number or a date, so it has no most or least. Vary it instead.")
    free = list(filter(None, [*varied, target]))
    given = policy.read_facts(facts or {})
    # Where one person's facts are moved, what they did not say is presumed.
    unsaid = policy.filled(given).presumed if given and free else []
    presumed = [p for p in unsaid if not is_within(p, free) and not any(is_within(f, [p]) for f in free)]
    for path in presumed:
        given = policy.read_facts(with_fact(given, path, policy.field(path).presumed))

    def ask(search: Search) -> Solution | None:
        run, names = search.run, {"c": search.case.values[policy]}
        value = run.conclude(lambda: run.truth(run.evaluate(condition, names)))
        holds = shapes_of(value).get("number")  # Its other shapes are stops.
        search.require(bool(holds) and run.both(holds.condition, holds.value))
        aim = next((v for v in search.variables if v.path == target and v.role == "value"), None)
        if target and aim is None:
            advice = "Give the record or the item that holds it, or vary that."
            raise InputError(f"The facts have no {target}. {advice}")
        search.require(aim is None or aim.is_given)
        if search.model() is None:
            return None
        bounds = _joined(search.bounds, _keep_from_negative(search, aim if least else None)) if free else ""
        has_limit = aim and _settle_at_least(search, _in_steps(search, aim) * (-1 if most else 1))
        for path in varied:
            for variable in (v for v in search.variables if is_within(v.path, [path]) and v.like is not None):
                _settle_at_least(search, _distance(search, variable))
        with suppress(Stop, OutOfSteps, FactError):
            found = policy.read_facts(search.facts(search.find()))
            if Interpreter().evaluate(condition, {"c": found}):
                old, new = (flat_facts(plain_value(side)) for side in (given, found))
                changes = {p: (was, new.get(p)) for p, was in old.items() if was not in (BLANK, new.get(p))}
                limit, outcomes = new[target] if has_limit else None, policy.outcomes_for(found)
                return Solution("found", plain_value(found), bounds, outcomes, changes, limit)
        return Solution("unknown")

    lengths = [int(step) + 1 for path in free for step in path.split(".") if step.isdecimal()]
    lengths += [len(value) + 1 for value in given.values() if isinstance(value, tuple)]
    longest = max([longest_list([policy], condition), *lengths])
    start = partial(Search, [policy], given, is_free=lambda path: is_within(path, free))
    # The least change, and a limit, are sought among all the lengths at once.
    solution = deepening(start, ask, longest, seconds, shortest=longest if free else 0)
    kept = presumed and f"the presumed {', '.join(presumed)}"
    return replace(solution, bounds=_joined(solution.bounds, kept))


def _path(policy: Policy, written: str) -> str:
    """A fact's path as the policy spells it. `field` refuses one that it lacks."""
    return fact_path(policy.case, written) if written and policy.field(written) else ""


def _joined(*bounds: Any) -> str:
    return " and ".join(filter(None, bounds))


def _keep_from_negative(search: Search, spared: FactVariable | None) -> str:
    """Or else one amount could grow without end, with another as far below zero. It gives this bound."""
    amounts = (v for v in search.variables if v.type.kind in ("int", "float") and v is not spared)
    limits = [variable.term >= 0 for variable in amounts if variable.type.min is None]
    if not limits or search.model(*limits) is None:
        return ""
    search.require(*limits)
    return "numbers that are not negative"


def _in_steps(search: Search, variable: FactVariable) -> Any:
    """The variable as a whole number. An amount is held to hundredths, or if need be to millionths."""
    if variable.type.kind != "float":
        return variable.term
    steps = z3.Int(f"steps of {variable.path!a}")
    for scale in (100, 10**6):
        if search.model(variable.term * scale == steps) is not None:
            search.require(variable.term * scale == steps)
            return steps
    raise TimeoutError


def _distance(search: Search, variable: FactVariable) -> Any:
    """How far a variable is from what was given, as a whole number."""
    old = search.run.code(variable.like)
    is_same = search.run.equal(variable.term, old)
    if variable.type.kind not in ("int", "float", "date") or search.model(is_same) is not None:
        return number(search.run.negate(is_same))
    if variable.type.kind == "date":
        return z3.Abs(ordinal(variable.term) - ordinal(number(old)))
    _in_steps(search, variable)
    scale = 1 if variable.term.is_int() else 10**6
    return search.run.formula_floor(z3.Abs(variable.term - number(old)) * scale)


def _settle_at_least(search: Search, cost: Any) -> bool:
    """Hold a whole number at the least that it can be, or give False if there is no least."""
    high, reach = value_in(search.model(), cost), 1
    while (model := search.model(cost <= high - reach)) is not None:
        high, reach = value_in(model, cost), reach * 16
        if high < -_FARTHEST:
            return False
    low = high - reach
    while high - low > 1:
        middle = (low + high) // 2
        if (model := search.model(cost <= middle)) is None:
            low = middle
        else:
            high = value_in(model, cost)
    search.require(cost == high)
    return True
