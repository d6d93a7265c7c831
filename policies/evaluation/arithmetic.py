"""Exact arithmetic, on known numbers and on terms."""

import operator
from collections.abc import Callable, Hashable
from fractions import Fraction
from typing import Any

from ..limits import MAX_DIGITS
from ..types import FLOAT, INT, Type
from .run import Reasoner
from .values import NUMBERS, Number, Stop, Term, Variable, bounds, describe, is_number, on_scale

_MOST_BITS = (10**MAX_DIGITS).bit_length()
_BITS_FOR_STEP = 100
FARTHEST = 10**15  # How far to look along a variable that has no bounds.
_TOO_LARGE = f"A number has grown past {MAX_DIGITS:,} digits. Round it on the way."
_OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": Fraction,
    "//": operator.floordiv,
    "%": operator.mod,
}


def _bits(number: Number) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())


def exact(number: Number) -> Number:
    """`number` as an int if it is whole, because those are much quicker. It must be within the limit."""
    numerator, denominator = number.numerator, number.denominator
    if numerator.bit_length() > _MOST_BITS or denominator.bit_length() > _MOST_BITS:
        raise Stop(_TOO_LARGE)
    return numerator if denominator == 1 else number


def calculate(run: Reasoner, sign: str, left: Any, right: Any) -> Any:
    """`left sign right`, where neither is a `Choice`."""
    if sign in ("/", "//", "%") and type(right) in NUMBERS and right == 0:
        raise Stop("It divides by zero.")
    if type(left) in NUMBERS and type(right) in NUMBERS:
        result = exact(_power(left, right) if sign == "**" else _OPERATORS[sign](left, right))
        run.spend((_bits(left) + _bits(result)) // _BITS_FOR_STEP)
        return result
    if sign == "+" and type(left) is type(right) and type(left) in (str, tuple):
        run.spend(len(left) + len(right))
        return left + right
    if type(left) is Term or type(right) is Term:
        if sign == "+" and not is_number(left) and not is_number(right):
            return run.opaque("+", (left, right))
        if all(type(value) is Term or type(value) in NUMBERS for value in (left, right)):
            return _calculate_with_terms(run, sign, left, right)
    raise Stop(f"It uses `{sign}` on {describe(left)} and {describe(right)}.")


def _power(base: Number, exponent: Number) -> Number:
    if exponent.denominator != 1:
        raise Stop("A power must be a whole number.")
    if base == 0 and exponent < 0:
        raise Stop("It divides by zero.")
    if (_bits(base) - 1) * abs(exponent) > _MOST_BITS:
        raise Stop(_TOO_LARGE)
    return Fraction(base) ** exponent.numerator


def _calculate_with_terms(run: Reasoner, sign: str, left: Any, right: Any) -> Any:
    if sign == "**":
        return run.opaque(sign, (left, right), FLOAT)
    if sign in "+-":
        return weighted_sum(run, (left, 1), (right, 1 if sign == "+" else -1))
    if sign == "*" and type(left) is not Term:
        return weighted_sum(run, (right, left))
    if sign in "*/" and type(right) is not Term:
        return weighted_sum(run, (left, right if sign == "*" else Fraction(1, right)))
    if sign == "//" and type(right) is not Term:
        return monotonic(run, ("//", right), left, lambda number: number // right)
    is_whole = sign == "//" or (sign != "/" and _is_whole(left) and _is_whole(right))
    variable = run.derived(sign, (left, right), INT if is_whole else FLOAT)
    variable.needs = (left,) if sign in ("/", "//") else ()
    if sign == "/" and not isinstance(left, Term):
        if left == 0:
            return 0
        variable.quotient = (left, right)
    if sign == "*" and all(low is not None and low >= 0 for low, _ in map(bounds, (left, right))):
        variable.low = 0
    if sign == "%" and not isinstance(right, Term) and right > 0:
        variable.low, variable.high = 0, right - 1 if is_whole else right
    return Term(((variable, 1),))


def _is_whole(value: Any) -> bool:
    if type(value) is not Term:
        return value.denominator == 1
    parts_are_whole = all(variable.is_whole and factor.denominator == 1 for variable, factor in value.parts)
    return parts_are_whole and value.constant.denominator == 1


def type_of_number(value: Any) -> Type:
    return INT if _is_whole(value) else FLOAT


def weighted_sum(run: Reasoner, *items: tuple[Any, Number]) -> Any:
    """The sum of each value times its weight. A date counts as the number of its day."""
    constant: Number = 0
    factors: dict[Variable, Number] = {}
    for value, weight in items:
        if type(value) is Term:
            run.spend(len(value.parts))
            constant += value.constant * weight
            for variable, factor in value.parts:
                factors[variable] = factors.get(variable, 0) + factor * weight
        else:
            constant += on_scale(value) * weight
    parts = sorted(((v, exact(factor)) for v, factor in factors.items() if factor), key=lambda p: p[0].rank)
    return Term(tuple(parts), exact(constant)) if parts else exact(constant)


def monotonic(
    run: Reasoner, operation: Hashable, term: Term, function: Callable[[Any], Number], type: Type = INT
) -> Term:
    """`function(term)`, for a function that only rises or only falls."""
    variable = run.derived(operation, (term,), type)
    (inner, factor), *others = term.parts
    if inner.is_whole and not others:
        variable.follows = (inner, lambda number: function(number * factor + term.constant))
    low, high = bounds(term)
    if low is not None and high is not None:
        variable.low, variable.high = sorted((function(low), function(high)))
    elif low is not None and function(low) < function(low + FARTHEST):
        variable.low = function(low)
    return Term(((variable, 1),))
