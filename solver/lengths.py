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
    fixed = _fixed_among(origins)
    factors = [factor for origin in origins for factor in _for_each_item(origin, flow)]
    match node.name, node.operands:
        case "zip", lists:
            written = [len(part.operands) for part in lists if isinstance(part, Operation)]
            return written + [len(value) for value in fixed if isinstance(value, tuple)]
        case "index" | "slice", [items, *places] if items.type.kind == "list" and not isinstance(
            items, Global
        ):
            fixed, factors = _fixed_among(places), [1]
        case name, _ if name in ("*", "/", "**") or not factors:
            return []
        case "+" | "-", _ if 1 not in factors:  # A fixed sum beside an amount for each item is no limit.
            return []
        case "index", _:
            fixed = [len(value) if isinstance(value, tuple) else value for value in fixed]
    numbers = (item for value in fixed for item in (value if isinstance(value, tuple | dict) else [value]))
    return [
        abs(number) // min(factors, default=1) for number in numbers if isinstance(number, int | Fraction)
    ]


def _fixed_among(origins: Sequence[Expression]) -> list[Any]:
    constants = [origin.value for origin in origins if isinstance(origin, Constant)]
    return constants + [origin.definition.value for origin in origins if isinstance(origin, Global)]


def _for_each_item(node: Expression, flow: Flow, depth: int = 0) -> list[Any]:
    """If the value is a count, or a fixed amount for each item, what each item may add to it."""
    match node:
        case Operation(name="len" | "count" | "enumerate"):
            return [1]
        case Operation(name="sum", operands=[Comprehension(element=element), *_]):
            origins = flow.origins(element)
            amounts = [1] if element.type.kind == "bool" else _fixed_among(origins)
            is_fixed = len(amounts) == len(origins) or element.type.kind == "bool"
            return [
                abs(amount)
                for amount in amounts
                if is_fixed and amount and isinstance(amount, int | Fraction)
            ]
        case Operation(name="*", operands=sides) if depth < 2:
            origins = [origin for side in sides for origin in flow.origins(side)]
            counts = [factor for origin in origins for factor in _for_each_item(origin, flow, depth + 1)]
            rates = [
                value for side in sides for value in _fixed_among([side]) if isinstance(value, int | Fraction)
            ]
            return [abs(rate) * count for rate in rates for count in counts if rate]
    return []
