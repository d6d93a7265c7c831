"""Exact arithmetic, comparisons and look-ups, on values that may be unknown."""

import math
import operator
from bisect import bisect_left
from collections.abc import Callable, Hashable
from datetime import date
from fractions import Fraction
from functools import reduce
from typing import Any

from ...support.spellings import write_number
from ..types import FLOAT, INT, Type
from .reasoning import Reasoner
from .values import NUMBERS, Choice, Dated, Number, Stop, Term, Variable, bounds, describe, family_of, key_of

COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda item, items: item in items,
    "not in": lambda item, items: item not in items,
}
OPPOSITES = {"!=": "==", ">=": "<", ">": "<=", "not in": "in", "is not": "is"}
MAX_DIGITS = 4_000  # Enough for exact monthly interest over 50 years.
_MOST_BITS = (10**MAX_DIGITS).bit_length()
_BITS_FOR_STEP = 100
_FARTHEST = 10**15  # How far to look along a variable that has no bounds.
_TOO_LARGE = f"A number has grown past {MAX_DIGITS:,} digits. Round it on the way."


def _bits(number: Number) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())


def exact(number: Number) -> Number:
    """`number` as an int if it is whole, because those are much quicker. It must be within the limit."""
    if _bits(number) > _MOST_BITS:
        raise Stop(_TOO_LARGE)
    return number.numerator if number.denominator == 1 else number


def _power(base: Number, exponent: Number) -> Number:
    if exponent.denominator != 1:
        raise Stop("A power must be a whole number.")
    if base == 0 and exponent < 0:
        raise Stop("It divides by zero.")
    if (_bits(base) - 1) * abs(exponent) > _MOST_BITS:
        raise Stop(_TOO_LARGE)
    return Fraction(base) ** exponent.numerator


ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": Fraction,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": _power,
}


class Operators(Reasoner):
    """Only `compare` and `truth` take a `Choice`. The others are given one branch at a time, by `apply`."""

    def calculate(self, left: Any, sign: str, right: Any) -> Any:
        if sign in ("/", "//", "%") and type(right) in NUMBERS and right == 0:
            raise Stop("It divides by zero.")
        if type(left) in NUMBERS and type(right) in NUMBERS:
            result = exact(ARITHMETIC[sign](left, right))
            self.spend((_bits(left) + _bits(result)) // _BITS_FOR_STEP)
            return result
        if sign == "+" and type(left) is type(right) and type(left) in (str, tuple):
            self.spend(len(left) + len(right))
            return left + right
        families = {family_of(left), family_of(right)}
        if sign == "+" and "number" not in families and Term in (type(left), type(right)):
            return self.opaque("+", (left, right))
        if not families <= {"number", "any"}:
            raise Stop(f"It uses `{sign}` on {describe(left)} and {describe(right)}.")
        return self._calculate_with_terms(left, sign, right)

    def _calculate_with_terms(self, left: Any, sign: str, right: Any) -> Any:
        operands, is_right_known = (left, right), type(right) is not Term
        is_whole = sign == "//" or (sign in ("*", "%") and _is_whole(left) and _is_whole(right))
        result = INT if is_whole else FLOAT
        match sign:
            case "+" | "-":
                return self.weighted_sum((left, 1), (right, 1 if sign == "+" else -1))
            case "*" if is_right_known or type(left) is not Term:
                return self.weighted_sum(operands if is_right_known else (right, left))
            case "*" if all(low is not None and low >= 0 for low, _ in map(bounds, operands)):
                return self.opaque(sign, operands, result, 0)
            case "/" if is_right_known:
                return self.weighted_sum((left, Fraction(1, right)))
            case "/" if not isinstance(left, Term):
                return self.opaque(sign, operands, result, quotient=operands) if left != 0 else 0
            case "//" if is_right_known:
                return self.monotonic((sign, right), left, lambda number: number // right)
            case "%" if is_right_known and right > 0:
                return self.opaque(sign, operands, result, 0, right - 1 if is_whole else right)
        return self.opaque(sign, operands, result, needs=(left,) if sign in ("/", "//") else ())

    def weighted_sum(self, *items: tuple[Any, Number]) -> Any:
        """The sum of each value times its weight. A date counts as the number of its day."""
        constant: Number = 0
        factors: dict[Variable, Number] = {}
        for value, weight in items:
            if type(value) is Term:
                self.spend(len(value.parts))
                for variable, factor in value.parts:
                    factors[variable] = factors.get(variable, 0) + factor * weight
                value = value.constant
            constant += (value.toordinal() if type(value) is date else value) * weight
        parts = sorted(((v, exact(f)) for v, f in factors.items() if f), key=lambda part: part[0].rank)
        return Term(tuple(parts), exact(constant)) if parts else exact(constant)

    def monotonic(
        self, name: Hashable, term: Term, function: Callable[..., Number], type: Type = INT
    ) -> Term:
        """`function(term)`, for a function that only rises or only falls."""
        (inner, factor), *others = term.parts
        follows = (inner, lambda number: function(number * factor + term.constant))
        (low, high), ends = bounds(term), []
        if low is not None and high is not None:
            ends = sorted((function(low), function(high)))
        elif low is not None and function(low) < function(low + _FARTHEST):
            ends = [function(low)]
        is_exact = inner.is_whole and not others
        return self.opaque(name, (term,), type, *ends, follows=follows if is_exact else None)

    def truth(self, value: Any) -> Any:
        """Whether any value counts as true: True, False or a `Choice` between the two."""
        if type(value) is bool:
            return value
        if type(value) is Choice and not value.is_boolean:
            value = self.apply(self.truth, value)
        match value.type.family if type(value) is Term else "":
            case "date":
                return True
            case "text":
                return self.compare(value, "!=", "")
            case "number" | "list" as family:
                return self.compare(self.length(value) if family == "list" else value, "!=", 0)
        return self.condition(value)

    def length(self, items: Any) -> Any:
        if type(items) is Term:
            ends = (items.type.min or 0, items.type.max) if items.type.kind == "list" else (0, None)
            return self.opaque("len", (items,), INT, *ends)
        if not isinstance(items, tuple | dict | str):
            raise Stop(f"It uses {describe(items)} as a list.")
        return len(items)

    def compare(self, left: Any, sign: str, right: Any) -> Any:
        if sign in OPPOSITES:
            return self.negate(self.compare(left, OPPOSITES[sign], right))
        result = self.apply(self._compare_branches, left, sign, right)
        return result if type(result) is bool else self.condition(result)

    def _compare_branches(self, left: Any, sign: str, right: Any) -> Any:
        if sign == "in":
            return self._contains(right, left)
        if sign == "is":
            return self.unknown_truth("is", left, right) if family_of(left) == "any" else left is right
        if type(left) is Term or type(right) is Term:
            return self._compare_terms(left, sign, right)
        self.weigh(left)
        try:
            return COMPARISONS[sign](left, right)
        except TypeError:
            if type(left) is type(right) is dict and sign == "==":
                same_keys = left.keys() == right.keys()
                return same_keys and self.compare(tuple(left.values()), sign, tuple(map(right.get, left)))
            if type(left) is not tuple or type(right) is not tuple:
                raise Stop(f"It compares {describe(left)} with {describe(right)}.") from None
        result = COMPARISONS[sign](len(left), len(right))
        for first, second in reversed(list(zip(left, right, strict=False))):
            otherwise = sign != "==" and self.compare(first, "<", second)
            result = self.choose(self.compare(first, "==", second), result, otherwise)
        return result

    def _compare_terms(self, left: Any, sign: str, right: Any) -> Any:
        families = {family_of(left), family_of(right)} - {"any"}
        term, other = (left, right) if type(left) is Term else (right, left)
        if len(families) > 1:
            if sign == "==":
                return False
            raise Stop(f"It compares {describe(left)} with {describe(right)}.")
        if families & {"number", "date"} or type(other) is Term:
            excess = self.weighted_sum((left, 1), (right, -1))
            is_less = self._is_negative(excess, or_zero=sign != "<")
            return self.both(is_less, self.negate(self._is_negative(excess))) if sign == "==" else is_less
        if sign == "==" and type(other) is str:
            # Each text gets a number, with room between them for the texts that the policy never names.
            number = 2 * self.spellings.setdefault(other, len(self.spellings))
            cuts = [(number, False), (number + 1, False)]
            return self.choice(self.derived("spelling", (term,), INT), cuts, (False, True, False))
        if sign == "==" and other is None:
            return self._compare_branches(term, "is", None)
        if sign == "==" and term.type.kind == "list" and not other:
            return self.negate(self.truth(term))
        return self.unknown_truth(sign, left, right)

    def _is_negative(self, value: Any, or_zero: bool = False) -> Any:
        if type(value) is not Term:
            return value <= 0 if or_zero else value < 0
        variable, factor = value.parts[0]
        if len(value.parts) > 1:
            # Scaled like this, `a - b < 3` and `2 * b > 2 * a + 1` test the same variable.
            scaled = self.weighted_sum((Term(value.parts), Fraction(1, factor)))
            kind = INT if _is_whole(scaled) else FLOAT
            variable = self.derived("sum", (scaled,), kind, *bounds(scaled), needs=(scaled,))
        limit = exact(Fraction(-value.constant, factor))
        if variable.path:
            self.limits.setdefault(variable.path, set()).add(limit)
        if factor > 0:
            return self._is_below(variable, limit, or_zero)
        return self.negate(self._is_below(variable, limit, not or_zero))

    def _is_below(self, variable: Variable, limit: Number, or_equal: bool) -> Any:
        if variable.is_whole:
            limit, or_equal = math.floor(limit) + 1 if or_equal else math.ceil(limit), False
        below = operator.le if or_equal else operator.lt
        if limit in variable.excluded:
            return limit == variable.high
        if variable.high is not None and below(variable.high, limit):
            return True
        if variable.low is not None and not below(variable.low, limit):
            return False
        if variable.quotient:  # `a / b < limit` is `a < limit * b`, turned round where b is negative.
            dividend, divisor = variable.quotient
            excess = self.weighted_sum((dividend, 1), (divisor, -limit))
            turned = self.negate(self._is_negative(excess, not or_equal))
            return self.choose(self._is_negative(divisor, True), turned, self._is_negative(excess, or_equal))
        if variable.follows:  # Search for the value of the other variable at which the answer turns.
            inner, function = variable.follows
            low = -_FARTHEST if inner.low is None else math.ceil(inner.low)
            high = _FARTHEST if inner.high is None else math.floor(inner.high)
            at_first = below(function(low), limit)
            if below(function(high), limit) != at_first and high - low <= 2 * _FARTHEST:
                points = range(low, high)
                gone = bisect_left(points, True, key=lambda n: below(function(n), limit) != at_first)
                is_before = self._is_negative(Term(((inner, 1),), -low - gone))
                return self.choose(is_before, at_first, not at_first)
        return self.choice(variable, [(limit, or_equal)], (True, False))

    def _contains(self, items: Any, item: Any) -> Any:
        if type(items) is Term or (type(items) is str and type(item) is Term):
            return self.unknown_truth("in", item, items)
        if type(items) is str and type(item) is str:
            return item in items
        if type(items) is not tuple and type(items) is not dict:
            raise Stop(f"It looks for {describe(item)} in {describe(items)}.")
        self.spend(len(items))
        return reduce(self.either, (self.compare(item, "==", candidate) for candidate in items), False)

    def look_up(self, items: Any, key: Any) -> Any:
        """`items[key]`."""
        if type(items) is Term or (type(items) is str and type(key) is Term):
            return self.item_of(items, "item", key)
        self.weigh(key)
        try:
            return items[key]
        except LookupError:
            place = "table has no entry for" if type(items) is dict else f"list of {len(items)} has no item"
            raise Stop(f"The {place} {_written(key)}.") from None
        except TypeError:
            if not isinstance(items, tuple | dict) or not self.facts_of(key):
                raise Stop(f"It cannot use {describe(key)} as a key of {describe(items)}.") from None
        self.spend(len(items))
        sign, found = "==", Stop("The table or list has no such entry.")
        if isinstance(items, Dated):
            sign, found = ">=", items.too_early()
        for candidate in items if isinstance(items, dict) else range(-len(items), len(items)):
            found = self.choose(self.compare(key, sign, candidate), items[candidate], found)
        return found

    def item_of(self, items: Any, *which: Any) -> Any:
        """An item of an unknown list. Two calls give the same item if `which` is the same."""
        if type(items) is not Term or (item := items.type.item) is None:
            return self.opaque("item", (items, *which))

        def part(path: str, type: Type) -> Variable:
            return self.derived(("item", path, type.kind), (items, *which), type)

        return self.remembered(("item", *map(key_of, (items, *which))), lambda: self.unknown_of(item, part))

    def attribute(self, owner: Any, name: str) -> Any:
        """`owner.name`."""
        if type(owner) is dict and name in owner:
            return owner[name]
        if type(owner) is date and name in ("year", "month", "day"):
            return getattr(owner, name)
        if type(owner) is not Term:
            raise Stop(f"It reads `{name}` from {describe(owner)}.")
        if owner.type.kind != "date":
            return self.opaque(("attribute", name), (owner,))
        if name == "year":
            return self.monotonic(name, owner, lambda day: date.fromordinal(day).year)
        return self.opaque(name, (owner,), INT, 1, 12 if name == "month" else 31)


def _is_whole(value: Any) -> bool:
    if type(value) is not Term:
        return value.denominator == 1
    parts_are_whole = all(variable.is_whole and factor.denominator == 1 for variable, factor in value.parts)
    return parts_are_whole and value.constant.denominator == 1


def _written(key: Any) -> str:
    if type(key) is tuple:
        return f"({', '.join(map(_written, key))})"
    if type(key) in (int, Fraction):
        return write_number(Fraction(key))
    return repr(key) if type(key) is str else str(key)
