"""The functions that a policy may call. An argument may be a `Term`, but is never a `Choice`."""

import math
from collections.abc import Callable
from datetime import date
from functools import partial
from operator import itemgetter
from typing import Any

from .._limits import MAX_DIGITS
from .._types import DATE, FLOAT, INT, Type
from ._arithmetic import calculate, describe, exact, monotonic, type_of_number, weighted_sum
from ._comparisons import compare
from ._run import Run
from ._values import NUMBERS, Stop, Term, is_number

NO_DEFAULT = object()
_LIST = Type("list")
_MOST_UNKNOWNS_TO_SORT = 12


def months_between(start: date, end: date) -> int:
    """Whole months. A month is complete on the same day of a later month, or else on the first after it."""
    if end < start:
        return -months_between(end, start)
    return (end.year - start.year) * 12 + end.month - start.month - (end.day < start.day)


def years_between(start: date, end: date) -> int:
    return months_between(start, end) // 12 if start <= end else -(months_between(end, start) // 12)


def days_between(start: date, end: date) -> int:
    return (end - start).days


def _between(count: Callable[[date, date], int], run: Run, start: Any, end: Any) -> Any:
    if type(start) is date and type(end) is date:
        return count(start, end)
    for value in (start, end):
        if type(value) is not date and type(value) is not Term:
            raise Stop(f"It gives {describe(value)} to {count.__name__}, which takes two dates.")
    if any(type(value) is Term and value.kind != "date" for value in (start, end)):
        return run.opaque(count, (start, end), INT)
    if count is days_between:
        days = weighted_sum(run, (end, 1), (start, -1))
        return (
            days if type(days) is not Term or days.kind == "number" else run.opaque(count, (start, end), INT)
        )
    if isinstance(start, date):
        return monotonic(run, (count, start, None), end, lambda day: count(start, date.fromordinal(day)))
    if type(end) is date:
        return monotonic(run, (count, None, end), start, lambda day: count(date.fromordinal(day), end))
    variable = run.derived(count, (start, end), INT)
    variable.needs = (start, end)
    return Term(((variable, 1),))


def _date(run: Run, year: Any, month: Any, day: Any) -> Any:
    if Term in (type(year), type(month), type(day)):
        variable = run.derived("date", (year, month, day), DATE)
        variable.low, variable.high = date.min.toordinal(), date.max.toordinal()
        return Term(((variable, 1),))
    try:
        return date(year, month, day)
    except (TypeError, ValueError, OverflowError):
        shown = ", ".join(
            str(part)[:12] if type(part) in NUMBERS else describe(part) for part in (year, month, day)
        )
        raise Stop(f"There is no date({shown}).") from None


def _number(value: Any) -> Any:
    if type(value) not in NUMBERS and type(value) is not Term:
        raise Stop(f"It uses {describe(value)} as a number.")
    return value


def _whole(rounding: Callable[[Any], int], run: Run, number: Any) -> Any:
    if type(_number(number)) is not Term:
        return rounding(number)
    return number if type_of_number(number) is INT else monotonic(run, rounding, number, rounding)


def _round(run: Run, number: Any, digits: Any) -> Any:
    if digits is None:
        return _whole(round, run, number)
    if type(digits) is Term:
        return run.opaque("round", (number, digits), FLOAT)
    if type(digits) is not int or abs(digits) > MAX_DIGITS:
        raise Stop(f"`round` takes a whole number of digits, up to {MAX_DIGITS:,}.")
    if type(_number(number)) is not Term:
        return exact(round(number, digits))
    return monotonic(run, ("round", digits), number, lambda value: round(value, digits), FLOAT)


def _abs(run: Run, number: Any) -> Any:
    if type(_number(number)) is not Term:
        return abs(number)
    return run.choose(compare(run, "<", number, 0), calculate(run, "-", 0, number), number)


def _sequence(run: Run, items: Any) -> tuple[Any, ...]:
    if type(items) not in (tuple, dict, str):
        raise Stop(f"It uses {describe(items)} as a list.")
    run.spend(len(items))
    return tuple(items)


def _len(run: Run, items: Any) -> Any:
    if type(items) is Term:
        return run.length(items)
    return len(items if type(items) is tuple else _sequence(run, items))


def _enumerate(run: Run, items: Any, start: Any) -> Any:
    if type(items) is Term:
        return run.opaque("enumerate", (items, start), _LIST)
    return tuple(
        (calculate(run, "+", start, place), item) for place, item in enumerate(_sequence(run, items))
    )


def _zip(run: Run, strict: Any, *lists: Any) -> Any:
    if Term in map(type, (strict, *lists)):
        return run.opaque("zip", (strict, *lists), _LIST)
    try:
        return tuple(zip(*(_sequence(run, items) for items in lists), strict=strict))
    except ValueError:
        raise Stop("The lists given to `zip` differ in length.") from None


def take_slice(run: Run, items: Any, *limits: Any) -> Any:
    if Term in map(type, (items, *limits)):
        is_list = type(items) is Term and items.kind == "list"
        return run.opaque("slice", (items, *limits), items.parts[0][0].type if is_list else Type("any"))
    if type(items) not in (tuple, str):
        raise Stop(f"It takes a slice of {describe(items)}.")
    run.spend(len(items))
    try:
        return items[slice(*limits)]
    except (TypeError, ValueError):
        raise Stop("A slice takes whole numbers, and a step that is not 0.") from None


def without_repeats(run: Run, items: Any) -> Any:
    """A set, as a list in the order of first appearance."""
    if type(items) is Term:
        return run.opaque("set", (items,), _LIST)
    run.weigh(items)
    kept: Any = ()
    try:
        return tuple(dict.fromkeys(items))
    except TypeError:
        for item in run.within_budget(items):
            longer = run.apply(partial(calculate, run, "+"), kept, (item,))
            kept = run.choose(compare(run, "in", item, kept), kept, longer)
        return kept


def make_table(run: Run, entries: Any) -> Any:
    run.weigh(entries)
    try:
        return dict(entries)
    except TypeError:
        if not run.facts_of(entries):
            raise Stop("A record or a table cannot be the key of a table.") from None
        return run.opaque("table", (entries,))


def _pairs(run: Run, items: Any, has_keys: bool) -> list[tuple[Any, Any]]:
    """The (sort key, item) pairs."""
    pairs = [item if has_keys else (item, item) for item in _sequence(run, items)]
    for key, _ in pairs:
        run.weigh(key)
    return pairs


def _extreme(sign: str, run: Run, items: Any, has_keys: bool, default: Any) -> Any:
    if type(items) is Term:
        return run.opaque(sign, (items, has_keys, default))
    if type(items) is tuple and 0 < len(items) < 10 and NUMBERS.issuperset(map(type, items)):
        return min(items) if sign == "<" else max(items)
    pairs = _pairs(run, items, has_keys)
    if not pairs:
        if default is NO_DEFAULT:
            raise Stop(
                f"It takes the `{'min' if sign == '<' else 'max'}` of an empty list, with no `default`."
            )
        return default
    try:
        return (min if sign == "<" else max)(pairs, key=itemgetter(0))[1]
    except TypeError:
        best_key, best = pairs[0]
    for key, item in run.within_budget(pairs[1:]):
        is_better = compare(run, sign, key, best_key)
        best_key = run.choose(is_better, key, best_key)
        best = run.choose(is_better, item, best) if has_keys else best_key
    return best


def _sorted(run: Run, items: Any, has_keys: bool, reverse: Any) -> Any:
    if type(items) is Term or type(reverse) is Term:
        return run.opaque("sorted", (items, has_keys, reverse), _LIST)
    pairs = _pairs(run, items, has_keys)
    try:
        return tuple(item for _, item in sorted(pairs, key=itemgetter(0), reverse=bool(reverse)))
    except TypeError:
        if not run.facts_of(items):
            raise Stop("It sorts values that cannot be compared.") from None
    if len(pairs) > _MOST_UNKNOWNS_TO_SORT:
        are_numbers = all(is_number(item) for _, item in pairs)
        return run.opaque(
            "sorted", (items, has_keys, reverse), Type("list", item=FLOAT if are_numbers else None)
        )
    # An insertion sort swaps only neighbours, so items with equal keys keep their order, as in Python.
    for end in range(1, len(pairs)):
        for place in range(end, 0, -1):
            first, second = pairs[place - 1 : place + 1]
            swap = compare(run, ">" if reverse else "<", second[0], first[0])
            if type(swap) is Stop:
                raise swap
            pairs[place - 1] = (run.choose(swap, second[0], first[0]), run.choose(swap, second[1], first[1]))
            pairs[place] = (run.choose(swap, first[0], second[0]), run.choose(swap, first[1], second[1]))
    # A comparison that fails in some branches must fail the whole list there.
    return tuple(run.settle(item, 0) for _, item in pairs)


def _undecided(run: Run, reason: Any) -> Any:
    raise Stop(reason if type(reason) is str else "The document does not say.", kind="undecided")


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": _abs,
    "ceil": partial(_whole, math.ceil),
    "date": _date,
    "days_between": partial(_between, days_between),
    "enumerate": _enumerate,
    "floor": partial(_whole, math.floor),
    "len": _len,
    "max": partial(_extreme, ">"),
    "min": partial(_extreme, "<"),
    "months_between": partial(_between, months_between),
    "round": _round,
    "sorted": _sorted,
    "undecided": _undecided,
    "years_between": partial(_between, years_between),
    "zip": _zip,
}
