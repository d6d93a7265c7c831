"""How long a list must be allowed to be, for the solver to meet every length that the code tells apart."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from ..policies.flow import Flow
from ..policies.nodes import Comprehension, Constant, Expression, Global, Node, Operation
from ..policies.policy import Policy
from ..policies.types import Type

SHORTEST_BOUND = 3


def longest_list(policies: Sequence[Policy], *others: Node) -> int:
    """A length past every figure that is held against a count. It is 0 if the facts have no list."""
    lists = [type for policy in policies for type in _lists_in(policy.case)]
    figures = [0]
    if len({policy.case for policy in policies}) > 1:  # The versions may allow different lengths.
        figures += (limit for type in lists for limit in (type.min, type.max) if limit)
    for policy in policies:
        for definition in (*policy.book.definitions, *others):
            for node in definition.walk():
                figures += _lengths_at(node, policy.book.flow) if isinstance(node, Operation) else ()
    return max(SHORTEST_BOUND, max(figures) + 2) if lists else 0


def _lists_in(type: Type) -> Iterator[Type]:
    if type.item:
        yield type
    for inner in [type.item] if type.item else (field.type for field in type.fields):
        yield from _lists_in(inner)


def _lengths_at(node: Operation, flow: Flow) -> list[int]:
    origins = [origin for operand in node.operands for origin in flow.origins(operand)]
    fixed: list[Any] = [origin.value for origin in origins if isinstance(origin, Constant)]
    fixed += (origin.definition.value for origin in origins if isinstance(origin, Global))
    match node.name, node.operands:
        case "zip", lists:
            written = [len(part.operands) for part in lists if isinstance(part, Operation)]
            return written + [len(value) for value in fixed if isinstance(value, tuple)]
        case "index" | "slice", [items, *places] if items.type.kind == "list" and not isinstance(
            items, Global
        ):
            fixed = [place.value for place in places if isinstance(place, Constant)]
        case name, _ if name in ("*", "/", "**") or not any(map(_is_count, origins)):
            return []
        case "index", _:
            fixed = [len(value) if isinstance(value, tuple) else value for value in fixed]
    numbers = (item for value in fixed for item in (value if isinstance(value, tuple | dict) else [value]))
    return [abs(int(number)) for number in numbers if isinstance(number, int | Fraction)]


def _is_count(node: Expression) -> bool:
    match node:
        case Operation(name="sum", operands=[Comprehension(element=element), *_]):
            return element.type.kind == "bool" or (isinstance(element, Constant) and element.value == 1)
    return isinstance(node, Operation) and node.name in ("len", "count", "enumerate")
