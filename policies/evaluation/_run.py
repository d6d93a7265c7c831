"""The state of one case while it is evaluated."""

from collections.abc import Callable, Iterable, Iterator
from datetime import date
from typing import Any

from .._limits import MAX_STEPS
from .._types import INT, Type
from ._comparisons import compare
from ._diagrams import Diagrams
from ._values import Choice, Number, Stop, Term, Unknown, Variable, key_of

FAILED = object()  # What `Run.assuming` gives for an evaluation that stopped.


class Run(Diagrams):
    """Counts the work done, and keeps track of what is assumed while both arms of a test are followed."""

    def __init__(self) -> None:
        super().__init__()
        self.assumptions: list[Any] = []
        self.stops: list[tuple[Any, Stop]] = []  # Each with the condition under which it happens.
        self.facts_used: dict[str, None] = {}  # The unknown ones, in the order of their first use.
        self.limits: dict[str, set[Number]] = {}  # What each unknown fact was compared with.
        self.spellings: dict[str, int] = {}
        self.trace: Any = None

    def spend(self, steps: int) -> None:
        self.steps_left -= steps
        if self.steps_left < 5 * self.splits:
            raise Stop(f"The case takes more than {MAX_STEPS:,} steps. Use shorter lists, or fewer loops.")

    def within_budget(self, items: Iterable[Any]) -> Iterator[Any]:
        """The items, with the limit on steps checked before each, since unknown facts make turns costly."""
        for item in items:
            self.spend(0)
            yield item

    def weigh(self, value: Any) -> None:
        """Spend a step on each item inside `value`, before Python compares or copies them all."""
        if type(value) is str:
            self.spend(len(value) // 50)
        elif type(value) is tuple or type(value) is dict:
            self.spend(len(value) + 3)
            for item in value.values() if type(value) is dict else value:
                if type(item) in (tuple, dict, str):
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
            made.low, made.high = date.min.toordinal(), date.max.toordinal()
        return Term(((made, 1),))

    def _one_of(self, variable: Variable, values: tuple[Any, ...]) -> Any:
        return self.choice(variable, [(place, False) for place in range(1, len(values))], values)

    def unknown_truth(self, operation: str, *operands: Any) -> Any:
        """A truth value of which nothing is known but the facts that it depends on."""
        return self.choice(self.derived(operation, operands, INT), [(1, False)], (False, True))

    def length(self, value: Term) -> Term:
        variable = self.derived("len", (value,), INT)
        variable.low = 0
        return Term(((variable, 1),))

    def truth(self, value: Any) -> Any:
        """Whether `value` counts as true: True, False or a `Choice` between the two."""
        if type(value) is Choice and not value.is_boolean:
            value = self.apply(self.truth, value)
        if type(value) is Term:
            value = self._truth_of_term(value)
        if type(value) is Choice:
            return self._used(value)
        return value if type(value) is Stop else bool(value)

    def _truth_of_term(self, term: Term) -> Any:
        if term.kind == "any":
            return self.unknown_truth("truth", term)
        if term.kind == "date":
            return True
        if term.kind == "str":
            return compare(self, "!=", term, "")
        return compare(self, "!=", self.length(term) if term.kind == "list" else term, 0)

    def choose(self, condition: Any, yes: Any, no: Any) -> Any:
        """`yes if condition else no`, which is known wherever the two agree."""
        condition = self.truth(condition)
        if type(condition) is bool:
            return yes if condition else no
        return yes if key_of(yes) == key_of(no) else self.pick(condition, (no, yes))

    def both(self, first: Any, second: Any) -> Any:
        return self.truth(self.choose(first, second, False))

    def either(self, first: Any, second: Any) -> Any:
        return self.truth(self.choose(first, True, second))

    def negate(self, value: Any) -> Any:
        return self.truth(self.choose(value, False, True))

    def assumed(self) -> Any:
        """The condition under which the evaluation has come to where it is."""
        condition = True
        for assumption in self.assumptions:
            condition = self.both(condition, assumption)
        return condition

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
        condition = self.both(self.assumed(), condition)
        if condition is not False:
            self.stops.append((condition, stop))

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
                done[value.key] = self.choice(value.variable, value.cuts, [mark(b) for b in value.branches])
            return done[value.key]

        return mark(value)

    def conclude(self, evaluate: Callable[..., Any], *arguments: Any) -> Any:
        """The whole result of an evaluation, with a `Stop` in every branch where it has no value."""
        self.earlier_splits, self.stops = self.splits, []
        try:
            value = evaluate(*arguments)
        except Stop as stop:
            value = stop
        except RecursionError:
            value = Stop("The calls and expressions are nested too deeply. Name some of their parts.")
        for condition, stop in reversed(self.stops):
            value = self.choose(condition, stop, value)
        return value

    def _used(self, value: Unknown) -> Unknown:
        if new := value.facts.difference(self.facts_used):
            self.facts_used.update(dict.fromkeys(sorted(new, key=self.ranks.__getitem__)))
        return value
