"""Comparing and looking up values that may be unknown."""

import math
import operator
from bisect import bisect_left
from datetime import date
from fractions import Fraction
from functools import partial
from typing import Any

from ...support.spellings import write_number
from ..types import INT, Type
from .arithmetic import FARTHEST, exact, monotonic, type_of_number, weighted_sum
from .run import Reasoner
from .values import NUMBERS, Choice, Dated, Number, Stop, Term, Unknown, Variable, bounds, describe, key_of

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
_KINDS = {str: "str", tuple: "list", date: "date", int: "number", bool: "number", Fraction: "number"}


def compare(run: Reasoner, sign: str, left: Any, right: Any) -> Any:
    """`left sign right` for any two values."""
    if sign in OPPOSITES:
        return run.negate(compare(run, OPPOSITES[sign], left, right))
    operation = _contains if sign == "in" else _is if sign == "is" else partial(_compare, sign=sign)
    return run.condition(run.apply(partial(operation, run), left, right))


def truth(run: Reasoner, value: Any) -> Any:
    """Whether any value counts as true: True, False or a `Choice` between the two."""
    if type(value) is bool:
        return value
    if type(value) is Choice and not value.is_boolean:
        value = run.apply(partial(truth, run), value)
    if type(value) is not Term or value.kind == "any":
        return run.condition(value)
    if value.kind == "date":
        return True
    if value.kind == "str":
        return compare(run, "!=", value, "")
    return compare(run, "!=", run.length(value) if value.kind == "list" else value, 0)


def _is(run: Reasoner, left: Any, right: Any) -> Any:
    if type(left) is Term and left.kind == "any":
        return run.unknown_truth("is", left, right)
    return left is right


def _compare(run: Reasoner, left: Any, right: Any, sign: str) -> Any:
    if type(left) is Term or type(right) is Term:
        return _compare_terms(run, sign, left, right)
    run.weigh(left)
    try:
        return COMPARISONS[sign](left, right)
    except TypeError:
        pass
    if type(left) is type(right) is dict and sign == "==":
        same_keys = left.keys() == right.keys()
        return same_keys and compare(run, sign, tuple(left.values()), tuple(right[key] for key in left))
    if type(left) is not tuple or type(right) is not tuple:
        raise Stop(f"It compares {describe(left)} with {describe(right)}.")
    result = COMPARISONS[sign](len(left), len(right))
    for first, second in reversed(list(zip(left, right, strict=False))):
        otherwise = sign != "==" and compare(run, "<", first, second)
        result = run.choose(compare(run, "==", first, second), result, otherwise)
    return result


def _compare_terms(run: Reasoner, sign: str, left: Any, right: Any) -> Any:
    kinds = {value.kind if type(value) is Term else _KINDS.get(type(value)) for value in (left, right)}
    term, other = (left, right) if type(left) is Term else (right, left)
    if len(kinds - {"any"}) > 1:
        if sign == "==":
            return False
        raise Stop(f"It compares {describe(left)} with {describe(right)}.")
    if kinds & {"number", "date"} or type(other) is Term:
        difference = weighted_sum(run, (left, 1), (right, -1))
        if sign == "==":
            return run.both(
                _is_negative(run, difference, True), run.negate(_is_negative(run, difference, False))
            )
        return _is_negative(run, difference, sign == "<=")
    if sign == "==" and type(other) is str:
        # Each text gets a number, with room between them for the texts that the policy never names.
        number = 2 * run.spellings.setdefault(other, len(run.spellings))
        cuts = [(number, False), (number + 1, False)]
        return run.choice(run.derived("spelling", (term,), INT), cuts, (False, True, False))
    if sign == "==" and other is None:
        return _is(run, term, None)
    if sign == "==" and term.kind == "list" and not other:
        return run.negate(truth(run, term))
    return run.unknown_truth(sign, left, right)


def _is_negative(run: Reasoner, value: Any, or_zero: bool) -> Any:
    if type(value) is not Term:
        return value <= 0 if or_zero else value < 0
    variable, factor = value.parts[0]
    if len(value.parts) > 1:
        # Scaled like this, `a - b < 3` and `2 * b > 2 * a + 1` test the same variable.
        scaled = weighted_sum(run, (Term(value.parts), Fraction(1, factor)))
        variable = run.derived("sum", (scaled,), type_of_number(scaled))
        variable.low, variable.high = bounds(scaled)
        variable.needs = (scaled,)
    limit = exact(Fraction(-value.constant, factor))
    if variable.path:
        run.limits.setdefault(variable.path, set()).add(limit)
    if factor > 0:
        return _is_below(run, variable, limit, or_zero)
    return run.negate(_is_below(run, variable, limit, not or_zero))


def _is_below(run: Reasoner, variable: Variable, limit: Number, or_equal: bool) -> Any:
    if variable.is_whole:
        limit, or_equal = math.floor(limit) + 1 if or_equal else math.ceil(limit), False
    below = operator.le if or_equal else operator.lt
    if limit in variable.excluded:
        return limit == variable.high
    if variable.high is not None and below(variable.high, limit):
        return True
    if variable.low is not None and not below(variable.low, limit):
        return False
    if variable.quotient:
        dividend, divisor = variable.quotient
        excess = weighted_sum(run, (dividend, 1), (divisor, -limit))
        if_negative = run.negate(_is_negative(run, excess, not or_equal))
        return run.choose(_is_negative(run, divisor, True), if_negative, _is_negative(run, excess, or_equal))
    if variable.follows:
        inner, function = variable.follows
        low = -FARTHEST if inner.low is None else math.ceil(inner.low)
        high = FARTHEST if inner.high is None else math.floor(inner.high)
        at_first = below(function(low), limit)
        if below(function(high), limit) != at_first and high - low <= 2 * FARTHEST:
            turn = low + bisect_left(
                range(low, high), True, key=lambda n: below(function(n), limit) != at_first
            )
            return run.choose(_is_negative(run, Term(((inner, 1),), -turn), False), at_first, not at_first)
    return run.choice(variable, [(limit, or_equal)], (True, False))


def _contains(run: Reasoner, item: Any, items: Any) -> Any:
    if type(items) is Term or (type(items) is str and type(item) is Term):
        return run.unknown_truth("in", item, items)
    if type(items) is str and type(item) is str:
        return item in items
    if type(items) is not tuple and type(items) is not dict:
        raise Stop(f"It looks for {describe(item)} in {describe(items)}.")
    run.spend(len(items))
    found = False
    for candidate in items:
        found = run.either(found, compare(run, "==", item, candidate))
    return found


def look_up(run: Reasoner, items: Any, key: Any) -> Any:
    """`items[key]`, where neither is a `Choice`."""
    if type(items) is Term or (type(items) is str and type(key) is Term):
        return item_of(run, items, ("item", key))
    if type(items) is Dated and type(key) is Term:
        found = items.too_early()
        for start, value in items.items():
            found = run.choose(compare(run, ">=", key, start), value, found)
        return found
    if type(items) not in (tuple, dict, str, Dated):
        raise Stop(f"It looks up an item of {describe(items)}.")
    run.weigh(key)
    try:
        return items[key]
    except (KeyError, IndexError):
        place = "table has no entry for" if type(items) is dict else f"list of {len(items)} has no item"
        raise Stop(f"The {place} {_written(key)}.") from None
    except TypeError:
        if not run.facts_of(key):
            raise Stop(f"It uses {describe(key)} that cannot be a key or a place in a list.") from None
    run.spend(len(items))
    found = Stop("The table or list has no such entry.")
    for candidate in items if type(items) is dict else range(-len(items), len(items)):
        found = run.choose(compare(run, "==", key, candidate), items[candidate], found)
    return found


def item_of(run: Reasoner, items: Any, which: tuple[Any, ...]) -> Any:
    """An item of an unknown list. Two calls give the same item if `which` is the same."""
    item_type = items.parts[0][0].type.item if type(items) is Term and items.kind == "list" else None
    if item_type is None:
        return run.opaque("item", (items, *which))

    def part(path: str, type: Type) -> Variable:
        return run.derived(("item", path, type.kind), (items, *which), type)

    return run.remembered(("item", *map(key_of, (items, *which))), lambda: run.unknown_of(item_type, part))


def attribute(run: Reasoner, owner: Any, name: str) -> Any:
    """`owner.name`, where `owner` is not a `Choice`."""
    if type(owner) is dict and name in owner:
        return owner[name]
    if type(owner) is date and name in ("year", "month", "day"):
        return getattr(owner, name)
    if type(owner) is not Term:
        raise Stop(f"It reads `{name}` from {describe(owner)}.")
    if owner.kind != "date":
        return run.opaque(("attribute", name), (owner,))
    if name == "year":
        return monotonic(run, name, owner, lambda day: date.fromordinal(day).year)
    variable = run.derived(name, (owner,), INT)
    variable.low, variable.high = 1, 12 if name == "month" else 31
    return Term(((variable, 1),))


def _written(key: Any) -> str:
    if type(key) is tuple:
        return f"({', '.join(map(_written, key))})"
    if type(key) in NUMBERS and type(key) is not bool:
        return write_number(Fraction(key))
    return "an unknown value" if isinstance(key, Unknown) else repr(key) if type(key) is str else str(key)
