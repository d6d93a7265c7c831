"""An interpreter that records what it does, as a tree of steps from which reasons are read."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from .. import nodes
from .interpreter import Interpreter, Names, call_key
from .values import Stop, Unknown


@dataclass(eq=False, slots=True)
class Step:
    """One evaluation of one node.

    Attributes:
        value: What it gave, or the `Stop` that ended it.
        parts: The steps inside it, in order. Those of a call end with its function, which calls may share.
        path: The dotted path of the value, if it is a fact or a record of the facts.
        origin: For a name, the assignment that gave it its value.
        item: For the element of a comprehension, the path of the record that this turn is for.
    """

    node: nodes.Node
    parent: Step | None
    value: Any = None
    parts: list[Step] = field(default_factory=list)
    path: str | None = None
    origin: Step | None = None
    item: str = ""

    def walk(self) -> Iterator[Step]:
        return nodes.walk(self)

    def last_return(self) -> nodes.Return | None:
        """The last `return` that a function ran, or that of the helper whose result it only hands on."""
        step = self
        while step.parts and isinstance(step.node, nodes.Function | nodes.If):
            step = step.parts[-1]
        if not isinstance(step.node, nodes.Return):
            return None
        call = step.parts[0].parts if isinstance(step.node.value, nodes.Call) else []
        return (call[-1].last_return() if call else None) or step.node


class Tracer(Interpreter):
    """`paths` must give the dotted path of each record of the facts, by its id."""

    def __init__(self, should_stop: Callable[[], bool] | None = None) -> None:
        super().__init__(should_stop)
        self.paths: dict[int, str] = {}
        self.functions: dict[Hashable, Step] = {}
        self._current: Step | None = None
        self._latest: Step
        self._assigned: dict[str, tuple[Any, Step]] = {}

    def evaluate(self, node: nodes.Node, names: Names) -> Any:
        parent = self._current
        step = self._current = Step(node, parent)
        if parent:
            parent.parts.append(step)
        try:
            value = step.value = super().evaluate(node, names)
        except Stop as stop:
            step.value = stop
            raise
        finally:
            self._current = parent
            self._latest = step
        if isinstance(node, nodes.Assign):
            for name in (name for target in node.targets for name in nodes.names_in(target)):
                self._assigned[name] = (names[name], step)
        elif isinstance(node, nodes.Name) and node.name in self._assigned:
            assigned, origin = self._assigned[node.name]
            # A comprehension may use the same name for something else.
            step.origin = origin if assigned is value or isinstance(value, Unknown) else None
        if type(value) is dict:
            step.path = self.paths.get(id(value))
        elif isinstance(node, nodes.Attribute) and type(step.parts[0].value) is dict:
            owner = step.parts[0].path
            step.path = None if owner is None else f"{owner}.{node.name}".lstrip(".")
        return value

    def element(self, node: nodes.Comprehension, names: Names) -> Any:
        value = super().element(node, names)
        targets = (names[name] for clause in node.clauses for name in nodes.names_in(clause.target))
        self._latest.item = next(filter(None, (self.paths.get(id(target)) for target in targets)), "")
        return value

    def call(self, function: nodes.Function, arguments: Sequence[Any]) -> Any:
        key = call_key(function, arguments)
        outer, self._assigned, is_new = self._assigned, {}, key not in self._results
        if not is_new and self._current:
            self._current.parts.append(self.functions[key])
        try:
            return super().call(function, arguments)
        finally:
            self._assigned = outer
            if is_new:
                self.functions[key] = self._latest
