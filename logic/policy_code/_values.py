"""Three-valued operations, over every value that a doubtful expression may have."""

import operator
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import Any, NamedTuple

from ._terms import PolicyTerm

# Among the options of a value, None is "unknown for want of a fact", and this is "anything at all".
ANY_POLICY_VALUE = object()
_EVERY_TRUTH = (True, False, None)
_MAX_POLICY_OPTIONS = 8
_NUMBER_OPERATIONS: dict[str, Callable[[float, float], Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv},
    **{"//": operator.floordiv, "%": operator.mod, "min": min, "max": max},
    **{"<": operator.lt, "==": operator.eq},
}


class PolicyValue(NamedTuple):
    """Several `options` mean doubt about the code. `undecided` is a condition that waits on a fact."""

    options: frozenset[Any]
    blocks: frozenset[int] = frozenset()
    missing: frozenset[str] = frozenset()
    undecided: PolicyTerm | None = None

    def is_surely(self, value: bool | None) -> bool:
        return len(self.options) == 1 and value in self.options


def derived_value(options: Iterable[Any], *grounds: PolicyValue) -> PolicyValue:
    """A value that rests on the sentences of its `grounds` and, if it may be unknown, on what they miss."""
    found = frozenset(options)
    if len(found) > _MAX_POLICY_OPTIONS:
        found = frozenset({ANY_POLICY_VALUE, None})
    blocks = frozenset[int]().union(*(ground.blocks for ground in grounds))
    if None not in found:
        return PolicyValue(found, blocks)
    missing = frozenset[str]().union(*(ground.missing for ground in grounds))
    return PolicyValue(found, blocks, missing, next((g.undecided for g in grounds if g.undecided), None))


def either_value(values: Sequence[PolicyValue]) -> PolicyValue:
    return derived_value((option for value in values for option in value.options), *values)


def truth_of_value(value: PolicyValue) -> PolicyValue:
    """Text has no evident truth: `employed = "retired"` is not a yes."""

    def truths(option: Any) -> Sequence[bool | None]:
        if option is ANY_POLICY_VALUE or isinstance(option, str):
            return _EVERY_TRUTH
        return [None if option is None else bool(option)]

    return value._replace(options=frozenset(truth for option in value.options for truth in truths(option)))


def negated_value(truth: PolicyValue) -> PolicyValue:
    return truth._replace(
        options=frozenset(None if option is None else not option for option in truth.options)
    )


def connected_value(truths: Iterable[PolicyValue], *, decisive: bool) -> PolicyValue:
    """`or` when True is decisive, `and` when False is."""
    options: set[bool | None] = {not decisive}
    grounds = []
    for truth in truths:
        if truth.is_surely(decisive):
            return truth
        grounds.append(truth)
        pairs = product(options, truth.options)
        options = {decisive if decisive in pair else None if None in pair else not decisive for pair in pairs}
    return derived_value(options, *grounds)


def agreed_options(first: frozenset[Any], second: frozenset[Any]) -> frozenset[Any]:
    """What can be said without knowing which of two branches is taken."""
    return frozenset(
        None if None in pair else ANY_POLICY_VALUE if ANY_POLICY_VALUE in pair else pair[0]
        for pair in product(first, second)
        if pair[0] == pair[1] or ANY_POLICY_VALUE in pair
    ) | (frozenset() if len(first | second) == 1 else {None})


def chosen_value(condition: PolicyValue, then: PolicyValue, otherwise: PolicyValue) -> PolicyValue:
    if condition.is_surely(True) or condition.is_surely(False):
        taken = then if condition.is_surely(True) else otherwise
        return derived_value(taken.options, condition, taken)
    ways = {
        True: then.options,
        False: otherwise.options,
        None: agreed_options(then.options, otherwise.options),
    }
    options = (option for truth in condition.options for option in ways[truth])
    return derived_value(options, otherwise, condition, then)


def listed_value(items: Sequence[PolicyValue]) -> PolicyValue:
    if any(len(item.options) > 1 for item in items):
        return derived_value([ANY_POLICY_VALUE], *items)
    values = tuple(option for item in items for option in item.options)
    if any(value is ANY_POLICY_VALUE or isinstance(value, tuple) for value in values):
        return derived_value([ANY_POLICY_VALUE], *items)
    return derived_value([None if None in values else values], *items)


def operated_value(sign: str, operands: Sequence[PolicyValue], vocabulary: frozenset[str]) -> PolicyValue:
    """`vocabulary` holds the texts that the rules name."""
    choices = product(*(operand.options for operand in operands))
    options = {None if None in values else _policy_operation(sign, values, vocabulary) for values in choices}
    return derived_value(options | {None} if ANY_POLICY_VALUE in options else options, *operands)


def _policy_operation(sign: str, values: tuple[Any, ...], vocabulary: frozenset[str]) -> Any:
    match sign, values:
        case "absent", [value] if value is not ANY_POLICY_VALUE:
            return False
        case "len", [tuple(items)]:
            return float(len(items))
        case _, [float(left), float(right)] if sign in _NUMBER_OPERATIONS:
            if right == 0 and sign in ("/", "//", "%"):
                return ANY_POLICY_VALUE
            result = _NUMBER_OPERATIONS[sign](left, right)
            return result if isinstance(result, bool) else round(result, 9)  # So that 0.1 + 0.2 is 0.3.
        case "==", [bool(left), bool(right)]:
            return left == right
        case "==", [str(left), str(right)] if left == right or {left, right} <= vocabulary:
            # A text that no rule names needs common sense: a "drill" may well be a "power tool".
            return left == right
        case "<" | "==", [str(left), str(right)] if all(re.fullmatch(r"\d{4}-\d\d-\d\d", v) for v in values):
            return sign == "<" and left < right
        case "in", [str(item) | float(item), tuple(items)]:
            if item in items or not any(_may_be_same(item, other, vocabulary) for other in items):
                return item in items
        case "in", [str(item), str(text)] if f" {item} " in f" {text} ":
            return True
    return ANY_POLICY_VALUE


def _may_be_same(item: str | float, other: Any, vocabulary: frozenset[str]) -> bool:
    if not (isinstance(item, str) and isinstance(other, str)):
        return type(item) is not type(other)
    overlap = item in other or other in item or bool(set(item.split()) & set(other.split()))
    return overlap and not {item, other} <= vocabulary
