"""Conditions, and what is assumed while both arms of an unknown test are followed."""

from collections.abc import Callable, Hashable
from datetime import date
from typing import Any

from ..types import INT, Type
from .diagrams import Diagrams
from .values import Choice, Number, Stop, Term, Unknown, Variable, key_of, on_scale

FAILED = object()  # What `Reasoner.assuming` gives for an evaluation that stopped.
Stops = dict[Hashable, tuple[Any, Stop]]  # Each stop, with the condition under which it happens.


class Reasoner(Diagrams):
    """The state of one case while it is evaluated. A condition is True, False or a `Choice` of the two."""

    def __init__(self, should_stop: Callable[[], bool] | None = None) -> None:
        super().__init__(should_stop)
        self.assumptions: list[Any] = []
        self.stops: Stops = {}
        self.facts_used: dict[str, None] = {}  # The unknown ones, in the order of their first use.
        self.limits: dict[str, set[Number]] = {}  # What each unknown fact was compared with.
        self.asked_before: dict[str, frozenset[str]] = {}  # The facts that settle whether each is presumed.
        self.spellings: dict[str, int] = {}

    def weigh(self, value: Any) -> None:
        """Spend a step on each item inside `value`, before Python compares or copies them all."""
        if type(value) is str:
            self.spend(len(value) // 50)
        elif isinstance(value, tuple | dict):
            self.spend(len(value) + 3)
            for item in value.values() if isinstance(value, dict) else value:
                if isinstance(item, tuple | dict | str):
                    self.weigh(item)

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
            made.low, made.high = on_scale(type.min or date.min), on_scale(type.max or date.max)
        elif type.family == "number":
            made.low, made.high = type.min, type.max
        return Term(((made, 1),))

    def _one_of(self, variable: Variable, values: tuple[Any, ...]) -> Any:
        return self.choice(variable, [(place, False) for place in range(1, len(values))], values)

    def unknown_truth(self, operation: str, *operands: Any) -> Any:
        """A condition of which nothing is known but the facts that it depends on."""
        return self.choice(self.derived(operation, operands, INT), [(1, False)], (False, True))

    def length(self, value: Term) -> Term:
        declared, variable = value.parts[0][0].type, self.derived("len", (value,), INT)
        variable.low, variable.high = (declared.min or 0, declared.max) if value.kind == "list" else (0, None)
        return Term(((variable, 1),))

    def condition(self, value: Any) -> Any:
        """The result of a test as a condition, even where the reasoning about it had to be coarse."""
        if type(value) is Choice and not value.is_boolean:
            value = self.apply(self.condition, value)
        if type(value) is Term:
            value = self.unknown_truth("truth", value)
        if type(value) is Choice:
            return self._used(value)
        return value if type(value) is Stop else bool(value)

    def choose(self, condition: Any, yes: Any, no: Any) -> Any:
        """`yes if condition else no`, which is known wherever the two agree."""
        if type(condition) is bool:
            return yes if condition else no
        return yes if key_of(yes) == key_of(no) else self.pick(condition, (no, yes))

    def both(self, first: Any, second: Any) -> Any:
        return first if second is True else self.condition(self.choose(first, second, False))

    def either(self, first: Any, second: Any) -> Any:
        return first if second is False else self.condition(self.choose(first, True, second))

    def negate(self, value: Any) -> Any:
        if type(value) is bool:
            return not value
        return self.remembered(
            ("not", key_of(value)), lambda: self.condition(self.choose(value, False, True))
        )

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
        for assumption in self.assumptions:
            condition = self.both(assumption, condition)
        if condition is not False:
            earlier, _ = self.stops.get(key_of(stop), (False, stop))
            self.stops[key_of(stop)] = (self.either(condition, earlier), stop)

    def settle(self, value: Any, line: int) -> Any:
        """The result of an operation, with the branches in which it fails set aside in `stops`."""
        if type(value) is Choice and value.can_stop:
            stop = value
            while isinstance(stop, Choice):
                stop = next(b for b in stop.branches if type(b) is Stop or (type(b) is Choice and b.can_stop))
            marks = self.marked(value, lambda leaf: type(leaf) is Stop)
            self.stop_if(marks, Stop(stop.reason, stop.line or line, stop.kind))
            value = self.without_stops(value, {})
        if type(value) is Stop:
            raise Stop(value.reason, value.line or line, value.kind)
        return self._used(value) if isinstance(value, Unknown) else value

    def marked(self, value: Any, test: Callable[[Any], Any]) -> Any:
        """`value` with `test` of each branch in its place. Unlike `apply`, it shows `test` the stops too."""
        done: dict[Any, Any] = {}

        def mark(value: Any) -> Any:
            if type(value) is not Choice:
                return test(value)
            if value.key not in done:
                self.spend(1)
                done[value.key] = self.choice(value.variable, value.cuts, [mark(b) for b in value.branches])
            return done[value.key]

        return mark(value)

    def isolated(self, evaluate: Callable[..., Any], *arguments: Any) -> tuple[Any, Stops]:
        """Evaluate with nothing assumed. It gives the value or the `Stop`, and the stops noted on the way."""
        outer = self.assumptions, self.stops
        self.assumptions, self.stops = [], {}
        try:
            return evaluate(*arguments), self.stops
        except Stop as stop:
            return stop, self.stops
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
