"""Asks z3 for a case that meets a condition and looks like a real person's."""

import math
import re
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date
from fractions import Fraction
from functools import cached_property, partial
from itertools import compress
from typing import Any

from ..policies import Policy
from ..policies.cells import json_value
from ..policies.evaluation.values import OutOfSteps
from ..policies.nodes import Node
from ..support.units import currency_symbol
from .cases import AnyCase, FactVariable
from .dates import z3
from .encoding import LONGEST_RANGE, PAST_BOUNDS, Encoder
from .formulas import Unsupported, number, value_in

SECONDS = 20.0
LONGEST_LIST = 60
_FAR_LENGTH = 24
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
        lists, ranges = f"lists of up to {self._longest} items", f"ranges of up to {LONGEST_RANGE} numbers"
        return " and ".join(compress([lists, ranges], [has_lists, self._ranges_fit()]))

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
            wishes += [] if low is None else [variable.term >= number(code(low))]
            wishes += [] if high is None else [variable.term <= code(high)]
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
    is_measure = type.unit and not currency_symbol(type.unit) and type.max is None
    return (low, 35, 100) if "age" in words else (low, low + 10 if is_measure else low, None)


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
