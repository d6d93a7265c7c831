"""The typed form of a policy. The checker makes it, and the evaluator, the reasons and the review read it.

It is a small core. Everything that computes a value from the values of its operands, from `+` to `sorted`,
is an `Operation`, and the checker rewrites the rest of Python's sugar in these terms.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, dataclass_transform

from .types import Type


class Span(NamedTuple):
    """Where a node is written. Lines are those of `Policy.source`, and columns count characters from 0."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int


@dataclass_transform(eq_default=False, frozen_default=True)
@dataclass(frozen=True, eq=False)
class Node:
    """Every kind of node is a frozen dataclass, and a node is equal only to itself."""

    span: Span

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False)(cls)

    @cached_property
    def parts(self) -> tuple[Node, ...]:
        """The nodes written inside this one. The function or constant that it names is not among them."""
        held = (getattr(self, name) for name in self.__dataclass_fields__)
        nodes = (item for value in held for item in (value if type(value) is tuple else [value]))
        return tuple(n for n in nodes if isinstance(n, Node) and not isinstance(n, Function | Definition))

    @cached_property
    def size(self) -> int:
        """The steps that one evaluation is charged."""
        return 1 + sum(part.size for part in self.parts)

    def walk(self) -> Iterator[Node]:
        """This node and all those inside it, once each, in the order in which they are written."""
        return walk(self)


class Expression(Node):
    type: Type


class Constant(Expression):
    """A value that is written out, such as `-5`, `"agency"` or `date(2024, 4, 1)`."""

    value: Any


class Name(Expression):
    """A parameter, a named value, or the variable of a comprehension."""

    name: str


class Global(Expression):
    """A constant or a table from the top level."""

    definition: Definition


class Attribute(Expression):
    """A field of a record, or the year, month or day of a date."""

    owner: Expression
    name: str


class Operation(Expression):
    """An operator or a built-in function, by its name in `evaluation.functions.BUILTINS`.

    `[a, b]` is `list` of a and b, and `{k: v}` is `table` of one list of pairs. `min(a, b)` is `min` of one
    list, and with `key=` it is `min_by` of a list of (key, item) pairs.
    """

    name: str
    operands: tuple[Expression, ...]


class Logic(Expression):
    """`and` or `or`. A chain such as `a < b < c` is an `and` whose operands share `b`."""

    word: str
    operands: tuple[Expression, ...]


class Choose(Expression):
    """`yes if test else no`."""

    test: Expression
    yes: Expression
    no: Expression


class Either(Expression):
    """Two readings of the document. Only the chosen one is evaluated."""

    chosen: Expression
    other: Expression


@dataclass(frozen=True)
class Unpack:
    """Several names for the items of one value. The one at the place `star` takes the rest."""

    targets: tuple[Target, ...]
    star: int | None = None


Target = str | Unpack


class Clause(Node):
    """`for target in items if ...`."""

    target: Target
    items: Expression
    tests: tuple[Expression, ...] = ()


class Comprehension(Expression):
    """A list made by a loop.

    Attributes:
        is_lazy: Whether it is a generator, which `any` and `all` leave as soon as they can.
        is_separate: Whether each item is an outcome of its own, so that one may stop while the rest go on.
    """

    clauses: tuple[Clause, ...]
    element: Expression
    is_lazy: bool = False
    is_separate: bool = False


class Call(Expression):
    """A call of one of the policy's own functions, with an argument for each parameter."""

    function: Function
    arguments: tuple[Expression, ...]


class Assign(Node):
    targets: tuple[Target, ...]
    value: Expression


class Return(Node):
    value: Expression


class If(Node):
    """`assert test, message` is an `If` that otherwise returns the operation `invalid`."""

    test: Expression
    body: tuple[Statement, ...]
    otherwise: tuple[Statement, ...]


Statement = Assign | Return | If


class Function(Node):
    """An outcome, a helper or a rule across facts.

    Attributes:
        type: What it gives, as declared or else as found.
        declared: The type that an outcome's value is held to. It is `any` if none is declared.
    """

    name: str
    parameters: Mapping[str, Type]
    defaults: Mapping[str, Expression]
    body: tuple[Statement, ...]
    type: Type
    declared: Type

    @cached_property
    def depth(self) -> int:
        """How deeply its calls are nested."""
        return 1 + max((node.function.depth for node in self.walk() if isinstance(node, Call)), default=0)

    @property
    def may_end(self) -> bool:
        """Whether reaching its end gives None."""
        return self.declared.optional or self.declared.kind == "none"


class Definition(Node):
    """A constant or a table at the top level, with its value."""

    name: str
    expression: Expression
    value: Any


def walk(root: Any) -> Iterator[Any]:
    """`root` and all its `parts` at any depth, once each and in order."""
    waiting, seen = [root], set()
    while waiting:
        if (part := waiting.pop()) not in seen:
            seen.add(part)
            yield part
            waiting += reversed(part.parts)


def names_in(target: Target) -> list[str]:
    return [target] if isinstance(target, str) else [name for t in target.targets for name in names_in(t)]


def rewritten(value: Any, done: dict[Node, Node], amend: Callable[[Node], Node] = lambda node: node) -> Any:
    """A node or a tuple of them, with those in `done` replaced, following calls and constants.

    What does not change is shared. Each copy goes through `amend`, and is added to `done`.
    """
    if type(value) is tuple:
        items = tuple(rewritten(item, done, amend) for item in value)
        return value if all(map(operator.is_, items, value)) else items
    if not isinstance(value, Node):
        return value
    if value not in done:
        held = {name: getattr(value, name) for name in value.__dataclass_fields__}
        changes = {name: new for name, old in held.items() if (new := rewritten(old, done, amend)) is not old}
        done[value] = amend(replace(value, **changes)) if changes else value
    return done[value]
