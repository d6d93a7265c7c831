"""Where values come from, as they pass through names, calls and lists."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from . import nodes
from .nodes import Expression, Function, Operation
from .types import Type

_Words = dict[tuple[str, str], list[str]]  # By the names of the class and of the field.
# These give their first operand, or some of its items.
_PASSING = ("slice", "set", "sorted", "min", "max", "index")


class Flow:
    """Follows each name back to all that it may be given. A list counts as the same thing as its items."""

    def __init__(self, functions: Iterable[Function]) -> None:
        self._owners: dict[nodes.Node, Function] = {}
        self._given: dict[tuple[Function, str], list[Expression]] = {}
        for function in functions:
            for node in function.walk():
                self._owners[node] = function
                if isinstance(node, nodes.Call):
                    for name, argument in zip(node.function.parameters, node.arguments, strict=True):
                        self._give(node.function, name, argument)
                elif isinstance(node, nodes.Return):
                    self._give(function, "return", node.value)
                elif isinstance(node, nodes.Clause):
                    self._give(function, node.target, node.items)
                elif isinstance(node, nodes.Assign):
                    for target in node.targets:
                        self._give(function, target, node.value)

    def _give(self, function: Function, target: nodes.Target, value: Expression) -> None:
        match target, value:
            case nodes.Unpack([place, item]), Operation(name="enumerate"):
                self._given.setdefault((function, str(place)), []).append(value)
                self._give(function, item, value.operands[0])
            case _:
                for name in nodes.names_in(target):
                    self._given.setdefault((function, name), []).append(value)

    def origins(self, start: Expression) -> list[Expression]:
        """The facts, constants and computations whose value `start` may have."""
        found, seen, waiting = [], {start}, [start]
        for node in waiting:
            match node:
                case nodes.Name(name=name):
                    earlier = self._given.get((self._owners[node], name), []) if node in self._owners else []
                case nodes.Call(function=function):
                    earlier = self._given.get((function, "return"), [])
                case nodes.Choose(yes=first, no=second) | nodes.Either(chosen=first, other=second):
                    earlier = [first, second]
                case nodes.Comprehension(element=element):
                    earlier = [element]
                case nodes.Logic() | Operation(name="list" | "+" | "-"):
                    earlier = node.operands
                case Operation(name=name) if name in _PASSING and node.operands[0].type.family == "list":
                    earlier = node.operands[:1]
                case _:
                    found.append(node)
                    continue
            waiting += (part for part in earlier if part not in seen)
            seen.update(earlier)
        return found

    def is_counter(self, node: Expression) -> bool:
        """Whether it may be a place in a list, which means nothing to a reader."""
        names = (origin.name for origin in self.origins(node) if isinstance(origin, Operation))
        return node.type.kind in ("int", "any") and not {"enumerate", "range"}.isdisjoint(names)

    def with_words(self, case: Type) -> Type:
        """`case`, with the words that each `str` is compared with as its `options`."""
        words: _Words = {}
        for node in self._owners:
            if not isinstance(node, Operation) or node.name not in ("==", "!=", "index", "in", "not in"):
                continue
            one, other = node.operands
            if node.name in ("in", "not in") and other.type.family == "text":  # It looks for part of a text.
                continue
            for fact, fixed in ((one, other), (other, one)):
                for origin in self.origins(fact):
                    is_text = (origin.type.item or origin.type).kind == "str"
                    if is_text and isinstance(origin, nodes.Attribute):
                        found = words.setdefault((origin.owner.type.name, origin.name), [])
                        found += (word for source in self.origins(fixed) for word in _words_of(source))
        return _with_options(case, words, ())


def _words_of(node: Expression) -> Iterator[str]:
    match node:
        case nodes.Constant(value=value) | nodes.Global(definition=nodes.Definition(value=value)):
            items: Any = value if isinstance(value, tuple | dict) else [value]
            yield from (item for item in items if isinstance(item, str) and item)
        case Operation(name="table"):
            yield from map(str, node.type.parts[0].options)


def _with_options(type: Type, words: _Words, own: Iterable[str]) -> Type:
    if type.item:
        return replace(type, item=_with_options(type.item, words, own))
    if type.kind == "str":
        return replace(type, options=tuple(dict.fromkeys(own)))
    fields = []
    for field in type.fields:
        inner = _with_options(field.type, words, words.get((type.name, field.name), ()))
        fields.append(replace(field, type=inner))
    return replace(type, fields=tuple(fields))
