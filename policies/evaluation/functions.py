"""The operators and built-in functions, each with its types, its meaning and its name in words.

A function of numbers and dates is plain Python under `@scalar`, and needs nothing written elsewhere.
"""

import calendar
import inspect
import math
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import date
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

from ..language import phrase
from ..types import ANY, BOOL, DATE, FLOAT, INT, NEVER, Type, container, item_type, number_type, row_type
from .lists import LIST, Lists
from .operators import COMPARISONS, MAX_DIGITS, exact
from .reasoning import MAX_STEPS
from .values import Dated, Maybe, Number, Stop, Term, as_maybe, describe, family_of, on_scale

_PAST_CALENDAR = "The date is outside the years 1 to 9999."


class Builtin(NamedTuple):
    """An operator or a function.

    Attributes:
        compute: Takes the interpreter, and then the operands. An operand may be a `Term`, but not a `Choice`.
        words: How a reason speaks of the result, with `{0}` for the first operand.
        takes: For a function that is called by name, the families of types that each parameter takes.
        gives: The type of the result, or a function that finds it from the types of the arguments.
        required: How many of those parameters must be given.
        folds: Whether the first operand comes as a stream of items, with a `Maybe` for one that is in doubt.
        plain: Gives the same from known operands, with no interpreter, or else raises.
    """

    compute: Callable[..., Any]
    words: str = ""
    takes: Mapping[str, tuple[str, ...]] = {}
    gives: Type | Callable[..., Type] = ANY
    required: int = 1
    folds: bool = False
    plain: Callable[..., Any] | None = None


BUILTINS: dict[str, Builtin] = {}


def scalar(words: str = "", *, name: str = "", follows: Collection[int] = ()) -> Callable[[Any], Any]:
    """Make a function of `date`s, `int`s and `Number`s a built-in one.

    Args:
        words: See `Builtin`. A `phrase` also goes in `locales/es.po`. With none, reasons say "the amount".
        name: What a policy calls it, if not its own name.
        follows: The places of the parameters with which the result only rises or only falls. A limit on the
            result then becomes a limit on an unknown fact there.
    """

    def register(plain: Callable[..., Any]) -> Callable[..., Any]:
        signature, called = inspect.signature(plain), name or plain.__name__
        classes = [parameter.annotation for parameter in signature.parameters.values()]
        families = ["date" if wanted is date else "number" for wanted in classes]
        result = {date: DATE, int: INT}.get(signature.return_annotation, FLOAT)

        def compute(run: Lists, *values: Any) -> Any:
            places = [at for at, value in enumerate(values) if not isinstance(value, classes[at])]
            if not places:
                return plain(*values)
            for at in (at for at in places if type(values[at]) is not Term):
                needed = "whole number" if classes[at] is int else families[at]
                raise Stop(f"It gives {describe(values[at])} to `{called}`, where a {needed} is needed.")
            if not places[1:] and (at := places[0]) in follows and family_of(values[at]) == families[at]:
                rest = (called, at, *values[:at], *values[at + 1 :])
                return run.monotonic(rest, values[at], partial(_along, plain, values, at), result)
            variable = run.derived(called, values, result, needs=values if follows else ())
            return run.unknown_of(result, lambda *_: variable)

        takes = {key: (family,) for key, family in zip(signature.parameters, families, strict=True)}
        required = len(classes) - len(plain.__defaults__ or ())
        gives = _rounded_type if classes[0] == Number else result
        BUILTINS[called] = Builtin(compute, words, takes, gives, required, plain=plain)
        return plain

    return register


def _along(plain: Callable[..., Any], values: tuple[Any, ...], place: int, point: Any) -> Number:
    """`plain` with the unknown value at one point of its scale."""
    arguments = list(values)
    arguments[place] = date.fromordinal(point) if family_of(values[place]) == "date" else point
    try:
        return on_scale(plain(*arguments))
    except Stop as stop:
        if stop.reason != _PAST_CALENDAR:
            raise
        return on_scale(date.max if arguments[1] > 0 else date.min)


def _rounded_type(number: Type, *digits: Type) -> Type:
    return Type("float" if digits else "int", unit=number.unit)


@scalar(phrase("{0}, rounded down"), follows=[0])
def floor(number: Number) -> int:
    return math.floor(number)


@scalar(phrase("{0}, rounded up"), follows=[0])
def ceil(number: Number) -> int:
    return math.ceil(number)


def _rounded(number: Number, ndigits: int, to_whole: Callable[[Number], int]) -> Number:
    if abs(ndigits) > MAX_DIGITS:
        raise Stop(f"Rounding takes at most {MAX_DIGITS:,} digits.")
    scale = Fraction(10) ** ndigits
    return exact(to_whole(number * scale) / scale)


@scalar(phrase("{0}, rounded"), name="round", follows=[0])
def round_half_away(number: Number, ndigits: int = 0) -> Number:
    return _rounded(number, ndigits, lambda scaled: (2 * abs(scaled) + 1) // 2 * (1 if scaled > 0 else -1))


@scalar(phrase("{0}, rounded"), follows=[0])
def round_half_even(number: Number, ndigits: int = 0) -> Number:
    return _rounded(number, ndigits, round)


@scalar(phrase("day {2} of month {1} of {0}"), name="date")
def make_date(year: int, month: int, day: int) -> date:
    try:
        return date(year, month, day)
    except (ValueError, OverflowError):
        raise Stop(f"There is no date({', '.join(str(part)[:12] for part in (year, month, day))}).") from None


@scalar(phrase("the number of days from {0} to {1}"), follows=[0, 1])
def days_between(start: date, end: date) -> int:
    return (end - start).days


@scalar(phrase("the number of months from {0} to {1}"), follows=[0, 1])
def months_between(start: date, end: date) -> int:
    """Whole months. A month is complete on the same day of a later month, or else on the first after it."""
    if end < start:
        return -months_between(end, start)
    return (end.year - start.year) * 12 + end.month - start.month - (end.day < start.day)


@scalar(phrase("the number of years from {0} to {1}"), follows=[0, 1])
def years_between(start: date, end: date) -> int:
    return months_between(start, end) // 12 if start <= end else -(months_between(end, start) // 12)


@scalar(phrase("{1} days after {0}"), follows=[0, 1])
def add_days(start: date, count: int) -> date:
    if not 1 <= start.toordinal() + count <= date.max.toordinal():
        raise Stop(_PAST_CALENDAR)
    return date.fromordinal(start.toordinal() + count)


@scalar(phrase("{1} months after {0}"), follows=[0])
def add_months(start: date, count: int) -> date:
    """A day that the month lacks becomes its last day."""
    year, month = divmod(start.year * 12 + start.month - 1 + count, 12)
    if not date.min.year <= year <= date.max.year:
        raise Stop(_PAST_CALENDAR)
    return date(year, month + 1, min(start.day, calendar.monthrange(year, month + 1)[1]))


@scalar(phrase("{1} years after {0}"), follows=[0])
def add_years(start: date, count: int) -> date:
    return add_months(start, 12 * count)


def _abs(run: Lists, number: Any) -> Any:
    opposite = run.calculate(0, "-", number)
    return run.choose(run.compare(number, "<", 0), opposite, number)


def _count(run: Lists, items: Iterable[Any]) -> Any:
    return run.add_up(Maybe(item.condition, 1, item.many) for item in map(as_maybe, items))


def _range(run: Lists, *limits: Any) -> Any:
    if Term in map(type, limits):
        return run.opaque("range", limits, Type("list", item=INT))
    try:
        numbers = range(*limits)
    except (TypeError, ValueError):
        raise Stop("`range` takes whole numbers, and a step that is not 0.") from None
    run.spend(len(numbers[: MAX_STEPS + 1]))
    return tuple(numbers)


def _enumerate(run: Lists, items: Any, start: Any = 0) -> Any:
    if type(items) is Term:
        return run.opaque("enumerate", (items, start), LIST)
    run.spend(run.length(items))
    return tuple((run.calculate(start, "+", at), item) for at, item in enumerate(items))


def _zip(run: Lists, strict: Any, *lists: Any) -> Any:
    if Term in map(type, (strict, *lists)):
        return run.opaque("zip", (strict, *lists), LIST)
    lengths = [run.length(items) for items in lists]
    run.spend(sum(lengths))
    if strict and len(set(lengths)) > 1:
        raise Stop("The lists given to `zip` differ in length.")
    return tuple(zip(*lists, strict=False))


def _table(run: Lists, entries: Any) -> Any:
    run.weigh(entries)
    try:
        return dict(entries)
    except TypeError:
        if not run.facts_of(entries):
            raise Stop("A record or a table cannot be the key of a table.") from None
        return run.opaque("table", (entries,))


def _dated(run: Lists, table: Any) -> Any:
    if run.facts_of(table):
        return run.opaque("dated", (table,))
    if type(table) is not dict or set(map(type, table)) != {date}:
        raise Stop("`dated` takes a table with a date for each key, as in `{date(2025, 1, 1): 500}`.")
    return Dated(sorted(table.items()))


def _stop(kind: str, run: Lists, reason: Any) -> Any:
    raise Stop(reason if type(reason) is str else phrase("The document does not say."), kind=kind)


def _infix(method: Callable[..., Any], sign: str, words: str = "") -> None:
    BUILTINS[sign] = Builtin(lambda run, left, right: method(run, left, sign, right), words)


_infix(Lists.calculate, "+", phrase("{0} plus {1}"))
_infix(Lists.calculate, "-", phrase("{0} minus {1}"))
_infix(Lists.calculate, "*", phrase("{0} times {1}"))
_infix(Lists.calculate, "/", phrase("{0} divided by {1}"))
_infix(Lists.calculate, "//", phrase("{0} divided by {1}, rounded down"))
_infix(Lists.calculate, "%", phrase("the remainder of {0} divided by {1}"))
_infix(Lists.calculate, "**", phrase("{0} to the power of {1}"))
for _sign in (*COMPARISONS, "is", "is not"):
    _infix(Lists.compare, _sign)

_NUMBER, _ITEMS = ("number",), {"iterable": ("list", "dict")}
BUILTINS |= {
    "abs": Builtin(_abs, phrase("the size of {0}"), {"number": _NUMBER}, number_type),
    "len": Builtin(Lists.length, phrase("the number of {0}"), {"iterable": ("list", "dict", "text")}, INT),
    "any": Builtin(lambda run, items: run.any_is(True, items), "", _ITEMS, BOOL, folds=True),
    "all": Builtin(lambda run, items: run.negate(run.any_is(False, items)), "", _ITEMS, BOOL, folds=True),
    "sum": Builtin(
        Lists.add_up,
        phrase("the total of {0}"),
        _ITEMS | {"start": _NUMBER},
        lambda items, *start: number_type(item_type(items), *start),
        folds=True,
    ),
    "enumerate": Builtin(
        _enumerate,
        "{0}",
        _ITEMS | {"start": _NUMBER},
        lambda items, *start: container("list", row_type(INT, item_type(items))),
    ),
    "range": Builtin(_range, "", dict.fromkeys(("start", "stop", "step"), _NUMBER), container("list", INT)),
    "dated": Builtin(
        _dated, "", {"table": ("dict",)}, lambda table: container("dated", table.item or ANY, [DATE])
    ),
    "undecided": Builtin(partial(_stop, "undecided"), "", {"reason": ("text",)}, NEVER),
    # These have syntax or keywords of their own, so the checker works out their types.
    "not": Builtin(lambda run, value: run.negate(run.truth(value))),
    "list": Builtin(lambda run, *items: items),
    "set": Builtin(Lists.without_repeats, "{0}"),
    "table": Builtin(_table),
    "index": Builtin(Lists.look_up),
    "slice": Builtin(Lists.take_slice, "{0}"),
    "zip": Builtin(_zip),
    "count": Builtin(_count, phrase("the number of {0}"), folds=True),
    "min": Builtin(partial(Lists.extreme, best=min), phrase("the least of {0}")),
    "max": Builtin(partial(Lists.extreme, best=max), phrase("the greatest of {0}")),
    "sorted": Builtin(Lists.in_order, "{0}"),
    "min_by": Builtin(partial(Lists.extreme, best=min, has_keys=True)),
    "max_by": Builtin(partial(Lists.extreme, best=max, has_keys=True)),
    "sorted_by": Builtin(partial(Lists.in_order, has_keys=True)),
    "invalid": Builtin(partial(_stop, "invalid")),
}
