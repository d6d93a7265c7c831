"""Tell the comparisons that Python's meaning settles from those that need common sense."""

from datetime import date
from fractions import Fraction
from itertools import product
from typing import Any

from ...policies.evaluation.values import Unknown
from .._versions import may_be_versions
from ._names import PolicyNames
from ._terms import PolicyTerm


def is_plain_comparison(term: PolicyTerm, options: list[list[Any]], names: PolicyNames) -> bool:
    """Whether a `<`, `==` or `in` means what it says, given the values that each side may have."""
    right = term.operands[1]
    if term.operator != "<" and any(
        map(names.may_be_text, right.operands if right.operator == "list" else [right])
    ):
        return False
    return all(
        _is_plain(term.operator, one, other, names.vocabulary) and not _has_versions(one, other, names)
        for one, other in product(*options)
    )


def _has_versions(left: Any, right: Any, names: PolicyNames) -> bool:
    if not isinstance(left, Fraction):
        return False
    items = right if isinstance(right, tuple) else [right]
    others = [text for item in items if isinstance(item, Fraction) for text in names.decimals.get(item, ())]
    return any(may_be_versions(*pair) for pair in product(names.decimals.get(left, ()), others))


def _is_plain(operator: str, left: Any, right: Any, vocabulary: frozenset[str]) -> bool:
    match operator, left, right:
        case (_, Unknown(), _) | (_, _, Unknown()):
            return True
        case "==", str(), str():
            # A text that no rule mentions needs common sense: a "drill" may well be a "power tool".
            return left == right or {left, right} <= vocabulary
        case "in", str(), str():
            return f" {left} " in f" {right} "
        case "in", _, tuple():
            items = [item for item in right if not isinstance(item, Unknown)]
            return left in items or not any(_may_be_same(left, item, vocabulary) for item in items)
    return _kind(left) == _kind(right) and _kind(left) in (bool, Fraction, date)


def _may_be_same(one: Any, other: Any, vocabulary: frozenset[str]) -> bool:
    if not (isinstance(one, str) and isinstance(other, str)):
        return _kind(one) != _kind(other)
    overlap = one in other or other in one or bool(set(one.split()) & set(other.split()))
    # Texts with digits, such as "18-65" or "March 2024", may be ranges or other spellings of one thing.
    return (overlap or any(map(str.isdigit, one + other))) and not {one, other} <= vocabulary


def _kind(value: Any) -> type:
    return Fraction if type(value) is int else type(value)
