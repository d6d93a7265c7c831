"""Operations on values that may be a `Choice`: each is carried out for every branch, within a budget."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ..limits import MAX_SPLITS_AMONG_AMOUNTS, MAX_SPLITS_FOR_OPERATION, MAX_SPLITS_FOR_OUTCOME, MAX_STEPS
from ..types import ANY, FLOAT, Type
from .values import (
    Choice,
    Cut,
    OutOfSteps,
    Stop,
    Term,
    Unknown,
    Variable,
    bounds,
    has_terms,
    is_number,
    key_of,
    leaves,
)

_NO_FACTS: frozenset[str] = frozenset()
_SPLITS_ONCE_SPENT = 20
_STEPS_FOR_SPLIT = 5
_STEPS_BETWEEN_POLLS = 1000
_FREE_FACTS = 200  # A value that depends on more unknown facts costs a step for each further one.


class _TooManySplits(Exception):
    pass


class Diagrams:
    """Makes and combines the unknown values of one case, so that equal ones are the same object."""

    def __init__(self, should_stop: Callable[[], bool] | None = None) -> None:
        self.steps_left = self._next_poll = MAX_STEPS
        self.splits = 0
        self.loop_depth = 0  # Of loops through unknown lists, inside which fine reasoning is seldom of use.
        self._should_stop = should_stop
        self.ranks: dict[str, int] = {}
        self._made: dict[Hashable, Any] = {}

    def allow(self, steps: int) -> None:
        """Start a new budget of steps and splits."""
        self.steps_left = self._next_poll = steps
        self.splits = 0

    def spend(self, steps: int) -> None:
        self.steps_left -= steps
        if self.steps_left < self._next_poll:
            if self.steps_left < 0:
                raise OutOfSteps
            if self._should_stop and self._should_stop():
                raise TimeoutError("The decision was stopped before its end.")
            self._next_poll = max(0, self.steps_left - _STEPS_BETWEEN_POLLS)

    def fact(self, path: str, type: Type) -> Variable:
        """The variable for an unknown fact."""
        rank = (self.ranks.setdefault(path, len(self.ranks)), len(self._made))
        variable = self._made[rank] = Variable(rank, frozenset([path]), type, path=path)
        return variable

    def derived(self, operation: Hashable, operands: tuple[Any, ...], type: Type = ANY) -> Variable:
        """The variable for the result of an operation. With no `operation`, it is always a new one."""
        key = ("result", operation or len(self._made), *map(key_of, operands))
        if key not in self._made:
            facts = self._charged(self.facts_of(operands))
            # Diagrams stay small when a result is tested next to the facts that it comes from.
            rank = (max(map(self.ranks.__getitem__, facts), default=0), len(self._made))
            self._made[key] = Variable(rank, facts, type, operands=operands)
        return self._made[key]

    def opaque(self, operation: Hashable, operands: tuple[Any, ...], type: Type = ANY) -> Term:
        """A result of which only the type is known, and the facts that it depends on."""
        return Term(((self.derived(operation, operands, type), 1),))

    def remembered(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def facts_of(self, value: Any) -> frozenset[str]:
        """The unknown facts that a value depends on, at any depth."""
        if isinstance(value, Unknown):
            return value.facts
        if type(value) is not tuple and type(value) is not dict:
            return _NO_FACTS
        key = ("facts", id(value))
        if key not in self._made:
            items = value.values() if type(value) is dict else value
            # The value is kept too, so that nothing else is given its id.
            self._made[key] = (_NO_FACTS.union(*map(self.facts_of, items)), value)
        return self._made[key][0]

    def choice(self, variable: Variable, cuts: Sequence[Cut], branches: Sequence[Any]) -> Any:
        """The value that is each of `branches` in turn, as `variable` passes each of `cuts`."""
        keys = []
        for branch in branches:
            if type(branch) is Choice and branch.variable.rank <= variable.rank:
                return self.pick(self.choice(variable, cuts, range(len(branches))), branches)
            keys.append(key_of(branch))
        kept, turns, key = [branches[0]], [], [variable, keys[0]]
        for place, cut in enumerate(cuts, 1):
            if keys[place] != keys[place - 1]:
                kept.append(branches[place])
                turns.append(cut)
                key += cut, keys[place]
        if not turns:
            return branches[0]
        if (made := self._made.get(tuple(key))) is None:
            made = self._made[tuple(key)] = Choice(len(self._made), variable, tuple(turns), tuple(kept))
            made.facts = self._charged(variable.facts.union(*map(self.facts_of, kept)))
        return made

    def apply(self, operation: Callable[..., Any], *values: Any) -> Any:
        """`operation` of every combination of branches. Where it fails, the branch is the `Stop`."""
        try:
            return self._walk(operation, values, {}, self._split_limit(values))
        except (_TooManySplits, RecursionError):
            return _attempt(operation, [self._blurred(value) for value in values])

    def pick(self, place: Any, values: Sequence[Any]) -> Any:
        """`values[place]`, where `place` is a whole number or a truth value that may be a `Choice`."""
        try:
            return self._walk(None, (place, *values), {}, self._split_limit(values))
        except (_TooManySplits, RecursionError):
            variable = self.derived(None, (place, *values))
        if all(is_number(leaf) and type(leaf) is not bool for value in values for leaf in leaves(value)):
            lows, highs = zip(*map(bounds, values), strict=True)
            variable.type = FLOAT
            variable.low, variable.high = (
                None if None in lows else min(lows),
                None if None in highs else max(highs),
            )
        return Term(((variable, 1),))

    def without_stops(self, value: Any, done: dict[Hashable, Any]) -> Any:
        """`value` with a neighbouring branch in place of each `Stop`, or a `Stop` if there is no other."""
        if type(value) is not Choice or not value.can_stop:
            return value
        if value.key not in done:
            branches = [self.without_stops(branch, done) for branch in value.branches]
            latest = next((branch for branch in branches if type(branch) is not Stop), branches[0])
            branches = [latest := (latest if type(branch) is Stop else branch) for branch in branches]
            done[value.key] = self.choice(value.variable, value.cuts, branches)
        return done[value.key]

    def _charged(self, facts: frozenset[str]) -> frozenset[str]:
        """Each value keeps its own set of facts, so a long list of unknown items could fill the memory."""
        self.spend(max(0, len(facts) - _FREE_FACTS))
        return facts

    def _split_limit(self, values: Sequence[Any]) -> int:
        if self.loop_depth or self.splits > MAX_SPLITS_FOR_OUTCOME:
            return self.splits + _SPLITS_ONCE_SPENT
        return self.splits + (
            MAX_SPLITS_AMONG_AMOUNTS if any(map(has_terms, values)) else MAX_SPLITS_FOR_OPERATION
        )

    def _walk(
        self, operation: Callable[..., Any] | None, values: Sequence[Any], done: dict[Any, Any], limit: int
    ) -> Any:
        if operation is None:
            place = values[0]
            if type(place) is not Choice:
                return place if type(place) is Stop else values[1 + place]
            if place.is_boolean and values[1] is values[2]:
                return values[1]
            if place.is_boolean and values[1] is False and values[2] is True:
                return place
        first = None
        for value in values:
            if type(value) is Choice and (first is None or value.variable.rank < first.rank):
                first = value.variable
        if first is None:
            assert operation
            return _attempt(operation, values)
        key = tuple(map(id, values))
        if key not in done:
            split = [(at, v) for at, v in enumerate(values) if type(v) is Choice and v.variable is first]
            cuts = (
                sorted({cut for _, value in split for cut in value.cuts}) if split[1:] else split[0][1].cuts
            )
            if self.splits > limit:
                raise _TooManySplits
            self.splits += len(cuts) + 1
            self.spend(_STEPS_FOR_SPLIT * (len(cuts) + 1))
            branches, narrowed = [], list(values)
            for place, start in enumerate(((), *cuts)):
                for at, value in split:
                    is_own = not start or len(value.cuts) == len(cuts)
                    narrowed[at] = value.branches[place if is_own else bisect_right(value.cuts, start)]
                branches.append(self._walk(operation, tuple(narrowed), done, limit))
            done[key] = self.choice(first, cuts, branches)
        return done[key]

    def _blurred(self, value: Any) -> Any:
        """A `Choice` as one variable, which keeps only its facts and, for a number, its bounds."""
        if type(value) is not Choice:
            return value
        if not all(is_number(leaf) and type(leaf) is not bool for leaf in leaves(value)):
            return self.opaque("blurred", (value,))
        variable = self.derived("blurred", (value,), FLOAT)
        variable.low, variable.high = bounds(value)
        return Term(((variable, 1),))


def _attempt(operation: Callable[..., Any], values: Sequence[Any]) -> Any:
    for value in values:
        if type(value) is Stop:
            return value
    try:
        return operation(*values)
    except Stop as stop:
        return stop
