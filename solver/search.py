"""Asks z3 for a case that meets a condition and looks like a real person's."""

import math
import re
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date
from fractions import Fraction
from typing import Any

from ..policies.cells import BLANK, json_value
from ..policies.evaluation.values import OutOfSteps
from ..policies.facts import field_at
from ..policies.policy import Policy
from ..support.units import currency_symbol
from .cases import AnyCase, FactVariable, usual_range, value_in
from .encoding import LONGEST_RANGE, PAST_BOUNDS, Encoder
from .formulas import Unsupported, number, z3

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
        like: Real cases, of which the first is copied wherever the condition allows.
        longest, fixed, free: See `AnyCase`.
    """

    def __init__(
        self,
        policies: Sequence[Policy],
        longest: int,
        deadline: float,
        like: Sequence[Mapping[str, Any]] = (),
        fixed: Any = BLANK,
        free: Collection[str] = (),
    ) -> None:
        self.deadline, self._longest, self._case_type = deadline, longest, policies[0].case
        self.run = Encoder(lambda: time.monotonic() > self.deadline)
        self.run.allow(10**9)
        self.case = AnyCase(self.run, policies, longest, fixed, free)
        self.was_asked = False  # Whether z3 was needed at all.
        self._like = {}
        for facts in reversed(like):
            self._like |= by_path(policies[0].sift_facts(facts)[0])
        self._solver = z3.SimpleSolver()
        self.require(*self.case.domain)
        self._wishes: list[list[Any]] | None = None

    @property
    def bounds(self) -> str:
        has_lists = any(variable.role == "length" for variable in self.case.variables)
        has_ranges = any(stop.kind == PAST_BOUNDS for _, stop in self.run.stops.values())
        lists, ranges = f"lists of up to {self._longest} items", f"ranges of up to {LONGEST_RANGE} numbers"
        return " and ".join([lists] * has_lists + [ranges] * has_ranges)

    @contextmanager
    def briefly(self) -> Iterator[None]:
        """For one question among many. If it is hard, the block ends early and the rest keep their time."""
        deadline, self.deadline = self.deadline, min(self.deadline, time.monotonic() + _SECONDS_FOR_ONE)
        try:
            with suppress(TimeoutError):
                yield
        finally:
            self.deadline = deadline

    def require(self, *conditions: Any) -> None:
        self._solver.add(*conditions)

    def model(self, *conditions: Any) -> Any:
        """Any model of the conditions, or None if there is none."""
        if any(condition is False for condition in conditions):
            return None
        past = (holds for holds, stop in self.run.stops.values() if stop.kind == PAST_BOUNDS)
        self.require(*self.run.definitions)
        self.run.definitions.clear()
        self.was_asked = True
        result = self._check([*conditions, *map(self.run.negate, past)], math.inf)
        if result == z3.unknown:
            raise TimeoutError
        return self._solver.model() if result == z3.sat else None

    def _check(self, conditions: Sequence[Any], seconds: float) -> Any:
        seconds = min(seconds, self.deadline - time.monotonic())
        self._solver.set(timeout=max(1, int(1000 * seconds)))
        return self._solver.check(
            [z3.BoolVal(c) if isinstance(c, bool) else c for c in conditions if c is not True]
        )

    def usual(self) -> list[Any]:
        """For each variable, that it is within what real people's facts are."""
        run, wishes = self.run, []
        for variable in self.case.variables:
            if variable.type.kind in ("int", "float", "date"):
                low, high = usual_range(variable)
                wishes.append(run.is_below(low, variable.value, True))
                wishes += [run.is_below(variable.value, high, True)] if high else []
            elif variable.type.kind == "str" and variable.type.options:
                wishes.append(run.any_of(run.equal(variable.value, word) for word in variable.type.options))
        return wishes

    def find(self, *conditions: Any, wish: Any = True) -> Any:
        """A model of the conditions that is as like a real case as they allow, or None if there is none."""
        if (best := self.model(*conditions)) is None:
            return None
        kept = [*conditions, *(z3.Not(c) for c, stop in self.run.stops.values() if stop.kind == PAST_BOUNDS)]
        if self._wishes is None:
            lengths = [variable for variable in self.case.variables if variable.role == "length"]
            short = [
                v.value <= most for v in lengths for most in range(v.type.max - 1, self._typical(v) - 1, -1)
            ]
            # The last is given up first, and it is more natural to move an amount than to change a choice.
            in_turn = sorted(self.case.variables, key=lambda variable: variable.type.kind in ("int", "float"))
            self._wishes = [self.usual(), short, [self.run.equal(v.value, self._typical(v)) for v in in_turn]]
        for wishes in ([wish], *self._wishes):
            best = self._granting(kept, wishes) or best
        for variable in (variable for variable in self.case.variables if variable.type.kind == "float"):
            value = value_in(best, variable.value)
            nearest = (
                Fraction(rounding(value * scale), scale)
                for scale in (1, 100, 10**6)
                for rounding in (math.ceil, math.floor)
            )
            for rounded in dict.fromkeys(nearest):
                if (
                    rounded == value
                    or self._check([*kept, variable.value == number(rounded)], _SECONDS_FOR_WISH) == z3.sat
                ):
                    best = best if rounded == value else self._solver.model()
                    kept.append(variable.value == number(rounded))
                    break
        return best

    def _granting(self, kept: list[Any], wishes: Sequence[Any]) -> Any:
        """A model with as many of the wishes as can be had. They are added to `kept`."""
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

    def _typical(self, variable: FactVariable) -> Any:
        type, path, role = variable.type, variable.path, variable.role
        declared = field_at(self._case_type, path)
        presumed = declared.presumed if declared and not path[-1].isdecimal() else BLANK
        seen = self._like.get(path, self._like.get(re.sub(r"\b\d+\b", "0", path), presumed))
        if role == "unsaid":
            return False
        if role == "presence":
            return seen not in (None, BLANK)
        if role == "length":
            return min(len(seen) if isinstance(seen, tuple) else 1, type.max)
        if isinstance(seen, int | Fraction | date | str) and seen != BLANK:
            return seen
        if type.kind in ("int", "float"):
            low, high = usual_range(variable)
            is_measure = type.unit and not currency_symbol(type.unit) and type.max is None
            return {100: 35, 2060: 2024}.get(high, low + 10 if is_measure else low)
        return {"bool": False, "date": date(2024, 6, 15)}.get(type.kind, next(iter(type.options), "other"))


def by_path(facts: dict[str, Any]) -> dict[str, Any]:
    """Each fact by its dotted path, and each record and list too."""
    found = list(facts.items())
    for path, value in found:
        if isinstance(value, tuple | dict):
            parts = value.items() if isinstance(value, dict) else enumerate(value)
            found += ((f"{path}.{name}", part) for name, part in parts)
    return dict(found)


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
                answer, deadline = (
                    Solution("impossible", bounds=search.bounds),
                    min(deadline, time.monotonic() + _SECONDS_PAST),
                )
                if not search.was_asked:
                    break
    return answer
