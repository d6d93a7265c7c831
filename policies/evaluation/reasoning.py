"""Reasons about unknown values: makes them, combines their decision diagrams, and notes where they stop."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Sequence
from datetime import date
from fractions import Fraction
from typing import Any

from ..types import ANY, FLOAT, INT, Type
from .values import Choice, Cut, OutOfSteps, Stop, Term, Unknown, Variable, bounds, has_terms, key_of, leaves

MAX_STEPS = 1_000_000  # For one outcome of one case.
FAILED = object()  # What `Reasoner.assuming` gives for an evaluation that stopped.
Stops = dict[Hashable, tuple[Any, Stop]]  # Each stop, with the condition under which it happens.

# Reasoning gets coarser past this many splits of a diagram. It may leave an outcome open, but never errs.
_SPLITS_FOR_OPERATION = 4_000
_SPLITS_AMONG_AMOUNTS = 40  # For an operation on sums of unknown numbers, which seldom turn out alike.
_SPLITS_FOR_OUTCOME = 25_000
_SPLITS_ONCE_SPENT = 20
_STEPS_FOR_SPLIT = 5
_STEPS_BETWEEN_POLLS = 1000
_FREE_FACTS = 200  # A value that depends on more unknown facts costs a step for each further one.


class _TooManySplits(Exception):
    pass


class Reasoner:
    """The state of one case while it is evaluated. A condition is True, False or a `Choice` of the two."""

    def __init__(self, should_stop: Callable[[], bool] | None = None) -> None:
        self.allow(MAX_STEPS)
        self._should_stop = should_stop
        self._made: dict[Hashable, Any] = {}  # So that equal unknown values are the same object.
        self.loop_depth = 0  # Of loops through unknown lists, inside which fine reasoning is seldom of use.
        self.assumptions: list[Any] = []
        self.stops: Stops = {}
        self.ranks: dict[str, int] = {}  # The place of each unknown fact in the order of the diagrams.
        self.facts_used: dict[str, None] = {}  # The unknown ones, in the order of their first use.
        self.limits: dict[str, set[Any]] = {}  # What each unknown fact was compared with.
        self.spellings: dict[str, int] = {}  # A number for each text that an unknown one was compared with.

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

    def weigh(self, value: Any) -> None:
        """Spend a step on each item inside `value`, before Python compares or copies them all."""
        if type(value) is str:
            self.spend(len(value) // 50)
        elif isinstance(value, tuple | dict):
            self.spend(len(value) + 3)
            for item in value.values() if isinstance(value, dict) else value:
                if isinstance(item, tuple | dict | str):
                    self.weigh(item)

    def fact(self, path: str, type: Type) -> Variable:
        """The variable for an unknown fact."""
        rank = (self.ranks.setdefault(path, len(self.ranks)), len(self._made))
        variable = self._made[rank] = Variable(rank, frozenset([path]), type, path=path)
        return variable

    def derived(self, operation: Hashable, operands: Any, type: Type, *ends: Any, **known: Any) -> Variable:
        """The variable for the result of an operation. With no `operation`, it is always a new one.

        `ends` are its bounds, and `known` its other fields.
        """
        key = ("result", operation or len(self._made), *map(key_of, operands))
        if key not in self._made:
            facts = self._joint_facts(operands)
            # Diagrams stay small when a result is tested next to the facts that it comes from.
            rank = (max(map(self.ranks.__getitem__, facts), default=0), len(self._made))
            self._made[key] = Variable(rank, facts, type, *ends, operands=operands, **known)
        return self._made[key]

    def opaque(self, operation: Hashable, operands: Any, type: Type = ANY, *ends: Any, **known: Any) -> Term:
        """A `derived` variable as a value."""
        return Term(((self.derived(operation, operands, type, *ends, **known), 1),))

    def unknown_truth(self, operation: str, *operands: Any) -> Any:
        """A condition of which nothing is known but the facts that it depends on."""
        return self._one_of(self.derived(operation, operands, INT), (False, True))

    def unknown_of(self, type: Type, variable: Callable[[str, Type], Variable], path: str = "") -> Any:
        """Any value of a type. `variable` makes the variable for each part, given its dotted path."""
        if type.optional:
            return self._one_of(variable(path, INT), (None, self.unknown_of(type.present, variable, path)))
        if type.kind == "record":
            return {f.name: self.unknown_of(f.type, variable, f"{path}.{f.name}") for f in type.fields}
        if type.kind in ("bool", "literal"):
            return self._one_of(variable(path, INT), type.options or (False, True))
        made = variable(path, type)
        if type.kind == "date":
            made.low, made.high = (type.min or date.min).toordinal(), (type.max or date.max).toordinal()
        elif type.family == "number":
            made.low, made.high = type.min, type.max
        return Term(((made, 1),))

    def _one_of(self, variable: Variable, values: tuple[Any, ...]) -> Any:
        return self.choice(variable, [(place, False) for place in range(1, len(values))], values)

    def remembered(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def facts_of(self, value: Any) -> frozenset[str]:
        """The unknown facts that a value depends on, at any depth."""
        if type(value) is not tuple and type(value) is not dict:
            return getattr(value, "facts", frozenset())
        parts = map(self.facts_of, value.values() if type(value) is dict else value)
        # The value is kept too, so that nothing else is given its id.
        return self.remembered(("facts", id(value)), lambda: (frozenset().union(*parts), value))[0]

    def _joint_facts(self, values: Sequence[Any]) -> frozenset[str]:
        """Each value keeps its own set of facts, so a long list of unknown items could fill the memory."""
        facts = frozenset().union(*map(self.facts_of, values))
        self.spend(max(0, len(facts) - _FREE_FACTS))
        return facts

    def choice(self, variable: Variable, cuts: Sequence[Cut], branches: Sequence[Any]) -> Any:
        """The value that is each of `branches` in turn, as `variable` passes each of `cuts`."""
        keys = []
        for branch in branches:
            if type(branch) is Choice and branch.variable.rank <= variable.rank:
                return self._pick(self.choice(variable, cuts, range(len(branches))), branches)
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
            made = self._made[tuple(key)] = Choice(len(self._made), variable, turns, kept)
            made.facts = self._joint_facts([variable, *kept])
        return made

    def apply(self, operation: Callable[..., Any], *values: Any) -> Any:
        """`operation` of every combination of branches. Where it fails, the branch is the `Stop`."""
        if Choice in map(type, values):
            try:
                return self._walk(operation, values, {}, self._split_limit(values))
            except (_TooManySplits, RecursionError):
                values = tuple(self._blurred("blurred", (v,), v) if type(v) is Choice else v for v in values)
        return _attempt(operation, values)

    def _pick(self, place: Any, values: Sequence[Any]) -> Any:
        """`values[place]`, where `place` is a whole number or a truth value that may be a `Choice`."""
        try:
            return self._walk(None, (place, *values), {}, self._split_limit(values))
        except (_TooManySplits, RecursionError):
            return self._blurred(None, (place, *values), *values)

    def _blurred(self, operation: Hashable, operands: tuple[Any, ...], *options: Any) -> Term:
        """One variable for a value that is one of `options`. It keeps only their facts and their bounds."""
        if all(map(_is_amount, leaves(*options))):
            return self.opaque(operation, operands, FLOAT, *bounds(*options))
        return self.opaque(operation, operands)

    def _split_limit(self, values: Sequence[Any]) -> int:
        if self.loop_depth or self.splits > _SPLITS_FOR_OUTCOME:
            return self.splits + _SPLITS_ONCE_SPENT
        return self.splits + (_SPLITS_AMONG_AMOUNTS if any(map(has_terms, values)) else _SPLITS_FOR_OPERATION)

    def _walk(self, operation: Any, values: Sequence[Any], done: dict[Any, Any], limit: int) -> Any:
        """Split the values on their first variable, and go on in each stretch. With no `operation`, pick."""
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
            if self.splits > limit:
                raise _TooManySplits
            split = [(at, v) for at, v in enumerate(values) if type(v) is Choice and v.variable is first]
            cuts = sorted({cut for _, v in split for cut in v.cuts}) if split[1:] else split[0][1].cuts
            self.splits += len(cuts) + 1
            self.spend(_STEPS_FOR_SPLIT * (len(cuts) + 1))
            branches, narrowed = [], list(values)
            for start in ((), *cuts):
                for at, value in split:
                    narrowed[at] = value.branches[bisect_right(value.cuts, start)]
                branches.append(self._walk(operation, tuple(narrowed), done, limit))
            done[key] = self.choice(first, cuts, branches)
        return done[key]

    def marked(self, value: Any, test: Callable[[Any], Any], mend: Callable[[Any], list[Any]] = list) -> Any:
        """`value` with `test` of each branch in its place. Unlike `apply`, it shows `test` the stops too.

        `mend` may change each set of neighbouring branches afterwards.
        """
        done: dict[Hashable, Any] = {}

        def mark(value: Any) -> Any:
            if type(value) is not Choice:
                return test(value)
            if value.key not in done:
                self.spend(1)
                done[value.key] = self.choice(value.variable, value.cuts, mend(map(mark, value.branches)))
            return done[value.key]

        return mark(value)

    def condition(self, value: Any) -> Any:
        """The result of a test as a condition, even where the reasoning about it had to be coarse."""
        if type(value) is Choice and not value.is_boolean:
            value = self.apply(self.condition, value)
        if type(value) is Term:
            value = self.unknown_truth("truth", value)
        return self._used(value) if type(value) is Choice else value if type(value) is Stop else bool(value)

    def choose(self, condition: Any, yes: Any, no: Any) -> Any:
        """`yes if condition else no`, which is known wherever the two agree."""
        if type(condition) is bool:
            return yes if condition else no
        return yes if key_of(yes) == key_of(no) else self._pick(condition, (no, yes))

    def both(self, first: Any, second: Any) -> Any:
        return first if second is True else self.condition(self.choose(first, second, False))

    def either(self, first: Any, second: Any) -> Any:
        return first if second is False else self.condition(self.choose(first, True, second))

    def negate(self, value: Any) -> Any:
        if type(value) is bool:
            return not value
        key = ("not", key_of(value))
        return self.remembered(key, lambda: self.condition(self.choose(value, False, True)))

    def assuming(self, condition: Any, evaluate: Callable[..., Any], *arguments: Any) -> Any:
        """Evaluate what is reached only if `condition` holds. If it stops, note that, and give FAILED."""
        if condition is True:
            return evaluate(*arguments)
        self.assumptions.append(condition)
        try:
            return evaluate(*arguments)
        except Stop as stop:
            self.stop_if(True, stop)
            return FAILED
        finally:
            self.assumptions.pop()

    def stop_if(self, condition: Any, stop: Stop) -> None:
        """Note that the evaluation stops where `condition` and all the assumptions hold."""
        for assumption in self.assumptions:
            condition = self.both(assumption, condition)
        if condition is not False:
            earlier, _ = self.stops.get(key_of(stop), (False, stop))
            self.stops[key_of(stop)] = (self.either(condition, earlier), stop)

    def settle(self, value: Any, line: int) -> Any:
        """The result of an operation, with the branches in which it fails set aside in `stops`."""
        if type(value) is Choice and value.can_stop:
            stop = next(leaf for leaf in leaves(value) if type(leaf) is Stop)
            marks = self.marked(value, lambda leaf: type(leaf) is Stop)
            self.stop_if(marks, Stop(stop.reason, stop.line or line, stop.kind))
            value = self.marked(value, lambda leaf: leaf, _without_stops)
        if type(value) is Stop:
            raise Stop(value.reason, value.line or line, value.kind)
        return self._used(value) if isinstance(value, Unknown) else value

    def isolated(self, evaluate: Callable[..., Any], *arguments: Any) -> tuple[Any, Stops]:
        """Evaluate with nothing assumed. It gives the value or the `Stop`, and the stops noted on the way."""
        outer = self.assumptions, self.stops
        self.assumptions, self.stops = [], {}
        try:
            return _attempt(evaluate, arguments), self.stops
        finally:
            self.assumptions, self.stops = outer

    def conclude(self, evaluate: Callable[..., Any], *arguments: Any) -> Any:
        """The whole result of an evaluation, with a `Stop` in every branch where it has no value."""
        value, stops = self.isolated(evaluate, *arguments)
        for condition, stop in reversed(stops.values()):
            value = self.choose(condition, stop, value)
        return value

    def _used(self, value: Unknown) -> Unknown:
        if new := value.facts.difference(self.facts_used):
            self.facts_used.update(dict.fromkeys(sorted(new, key=self.ranks.__getitem__)))
        return value


def _attempt(operation: Callable[..., Any], values: Sequence[Any]) -> Any:
    """The result of the operation, or else the `Stop` that it is given or that it raises."""
    for value in values:
        if type(value) is Stop:
            return value
    try:
        return operation(*values)
    except Stop as stop:
        return stop


def _is_amount(leaf: Any) -> bool:
    return leaf.type.family == "number" if type(leaf) is Term else type(leaf) in (int, Fraction)


def _without_stops(branches: Any) -> list[Any]:
    """A neighbour takes the place of each `Stop`, unless all of them are stops."""
    branches = list(branches)
    latest = next((branch for branch in branches if type(branch) is not Stop), branches[0])
    return [latest := (latest if type(branch) is Stop else branch) for branch in branches]
