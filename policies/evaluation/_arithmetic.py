"""Exact arithmetic, on known numbers and on terms."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable
from datetime import date
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from .._limits import MAX_DIGITS
from .._types import FLOAT, INT, Type
from ._values import NUMBERS, Number, Stop, Term, Variable, bounds, is_number

if TYPE_CHECKING:
    from ._run import Run

TOO_LARGE = 10**MAX_DIGITS
_OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": Fraction,
    "//": operator.floordiv,
    "%": operator.mod,
}
_KINDS = {str: "text", tuple: "a list", dict: "a record or table", date: "a date", type(None): "None"}


def describe(value: Any) -> str:
    """What sort of value this is, for a message."""
    return "an unknown value" if type(value) is Term else _KINDS.get(type(value), "a number")


def exact(number: Number) -> Number:
    """`number` as an int if it is whole, because those are much quicker. It must be within the limit."""
    numerator, denominator = number.numerator, number.denominator
    if not -TOO_LARGE < numerator < TOO_LARGE or denominator >= TOO_LARGE:
        raise Stop(f"A number has grown past {MAX_DIGITS:,} digits. Round it on the way.")
    return numerator if denominator == 1 else number


def calculate(run: Run, sign: str, left: Any, right: Any) -> Any:
    """`left sign right`, where neither is a `Choice`."""
    if sign in ("/", "//", "%") and type(right) in NUMBERS and right == 0:
        raise Stop("It divides by zero.")
    if type(left) in NUMBERS and type(right) in NUMBERS:
        return exact(_OPERATORS[sign](left, right))
    if sign == "+" and type(left) is type(right) and type(left) in (str, tuple):
        run.spend(len(left) + len(right))
        return left + right
    if type(left) is Term or type(right) is Term:
        if sign == "+" and not is_number(left) and not is_number(right):
            return run.opaque("+", (left, right))
        if all(type(value) is Term or type(value) in NUMBERS for value in (left, right)):
            return _calculate_with_terms(run, sign, left, right)
    raise Stop(f"It uses `{sign}` on {describe(left)} and {describe(right)}.")


def _calculate_with_terms(run: Run, sign: str, left: Any, right: Any) -> Any:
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


def weighted_sum(run: Run, *items: tuple[Any, Number]) -> Any:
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
            constant += (value.toordinal() if type(value) is date else value) * weight
    parts = sorted(((v, exact(factor)) for v, factor in factors.items() if factor), key=lambda p: p[0].rank)
    return Term(tuple(parts), exact(constant)) if parts else exact(constant)


def monotonic(
    run: Run, operation: Hashable, term: Term, function: Callable[[Any], Number], type: Type = INT
) -> Term:
    """`function(term)`, for a function that only rises or only falls."""
    variable = run.derived(operation, (term,), type)
    (inner, factor), *others = term.parts
    if inner.is_whole and not others:
        variable.follows = (inner, lambda number: function(number * factor + term.constant))
    low, high = bounds(term)
    if low is not None and high is not None:
        variable.low, variable.high = sorted((function(low), function(high)))
    return Term(((variable, 1),))
