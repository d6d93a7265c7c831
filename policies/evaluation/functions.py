"""The operators and built-in functions, each with its types, its meaning and its name in words.

A function of numbers and dates is plain Python under `@scalar`, and needs nothing written elsewhere.
"""

import calendar
import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from fractions import Fraction
from functools import partial
from typing import Any

from ..language import phrase
from ..limits import MAX_DIGITS, MAX_STEPS
from ..types import ANY, BOOL, DATE, FLOAT, INT, NEVER, Type, container, number_type, row_type
from .arithmetic import calculate, exact, monotonic
from .comparisons import COMPARISONS, compare, look_up, truth
from .lists import LIST, add_up, any_is, extreme, in_order, sequence, take_slice, without_repeats
from .run import Reasoner
from .values import NUMBERS, Dated, Maybe, Number, Stop, Term, describe, on_scale

_ITEMS = ("list", "dict")
_PAST_CALENDAR = "The date is outside the years 1 to 9999."


@dataclass(frozen=True)
class Builtin:
    """An operator or a function.

    Attributes:
        compute: Takes the `Reasoner`, and then the operands. An operand may be a `Term`, but not a `Choice`.
        words: How a reason speaks of the result, with `{0}` for the first operand.
        takes: For a function that is called by name, the families of types that each parameter takes.
        required: How many of those parameters must be given.
        gives: The type of the result, from the types of the arguments.
        folds: Whether the first operand comes as a stream of items, with a `Maybe` for one that is in doubt.
        plain: Gives the same from operands that are all whole numbers or dates.
    """

    compute: Callable[..., Any]
    words: str = ""
    takes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    required: int = 1
    gives: Callable[..., Type] = lambda *_: ANY
    folds: bool = False
    plain: Callable[..., Any] | None = None


BUILTINS: dict[str, Builtin] = {}
_SCALARS: dict[Any, tuple[str, frozenset[type]]] = {
    date: ("date", frozenset({date})),
    int: ("number", frozenset({int, bool})),
    Number: ("number", NUMBERS),
}


def scalar(words: str, *, name: str = "", follows: Iterable[int] = ()) -> Callable[[Any], Any]:
    """Make a function of `date`s, `int`s and `Number`s a built-in one.

    Args:
        words: See `Builtin`.
        name: What a policy calls it, if not its own name.
        follows: The places of the parameters with which the result only rises or only falls. A limit on the
            result then becomes a limit on an unknown fact there.
    """

    def register(plain: Callable[..., Any]) -> Callable[..., Any]:
        signature, called = inspect.signature(plain), name or plain.__name__
        wanted = {key: _SCALARS[parameter.annotation] for key, parameter in signature.parameters.items()}
        result = {date: DATE, int: INT}.get(signature.return_annotation, FLOAT)

        def compute(run: Reasoner, *values: Any) -> Any:
            for value, (family, classes) in zip(values, wanted.values(), strict=False):
                if type(value) not in classes and type(value) is not Term:
                    needed = "whole number" if type(value) is Fraction and family == "number" else family
                    raise Stop(f"It gives {describe(value)} to `{called}`, where a {needed} is needed.")
            places = [at for at, value in enumerate(values) if type(value) is Term]
            if not places:
                return plain(*values)
            (at, *others), families = places, [family for family, _ in wanted.values()]
            if not others and at in follows and values[at].kind == families[at]:
                return monotonic(run, (called, at, *values[:at], *values[at + 1 :]), values[at],
                                 partial(_along, plain, values, at), result)  # fmt: skip
            variable = run.derived(called, values, result)
            variable.needs = values if follows else ()
            return run.unknown_of(result, lambda *_: variable)

        def gives(first: Type, *others: Type) -> Type:
            is_rounding = next(iter(wanted.values()))[1] is NUMBERS
            return Type(result.kind if others else "int", unit=first.unit) if is_rounding else result

        required = sum(parameter.default is parameter.empty for parameter in signature.parameters.values())
        takes = {key: (family,) for key, (family, _) in wanted.items()}
        BUILTINS[called] = Builtin(compute, words, takes, required, gives, plain=plain)
        return plain

    return register


def _along(plain: Callable[..., Any], values: tuple[Any, ...], place: int, point: Any) -> Number:
    """`plain` with the unknown value at one point of its scale."""
    value = date.fromordinal(point) if values[place].kind == "date" else point
    arguments: tuple[Any, ...] = (*values[:place], value, *values[place + 1 :])
    try:
        return on_scale(plain(*arguments))
    except Stop as stop:
        if stop.reason != _PAST_CALENDAR:
            raise
        return on_scale(date.max if arguments[1] > 0 else date.min)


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


def _abs(run: Reasoner, number: Any) -> Any:
    opposite = calculate(run, "-", 0, number)
    return run.choose(compare(run, "<", number, 0), opposite, number)


def _len(run: Reasoner, items: Any) -> Any:
    return run.length(items) if type(items) is Term else len(sequence(run, items))


def _count(run: Reasoner, items: Iterable[Any]) -> Any:
    return add_up(run, (Maybe(item.condition, 1, item.many) if type(item) is Maybe else 1 for item in items))


def _range(run: Reasoner, *limits: Any) -> Any:
    if Term in map(type, limits):
        return run.opaque("range", limits, Type("list", item=INT))
    try:
        numbers = range(*limits)
    except (TypeError, ValueError):
        raise Stop("`range` takes whole numbers, and a step that is not 0.") from None
    run.spend(len(numbers[: MAX_STEPS + 1]))
    return tuple(numbers)


def _enumerate(run: Reasoner, items: Any, start: Any = 0) -> Any:
    if type(items) is Term:
        return run.opaque("enumerate", (items, start), LIST)
    return tuple((calculate(run, "+", start, at), item) for at, item in enumerate(sequence(run, items)))


def _zip(run: Reasoner, strict: Any, *lists: Any) -> Any:
    if Term in map(type, (strict, *lists)):
        return run.opaque("zip", (strict, *lists), LIST)
    try:
        return tuple(zip(*(sequence(run, items) for items in lists), strict=strict))
    except ValueError:
        raise Stop("The lists given to `zip` differ in length.") from None


def _table(run: Reasoner, entries: Any) -> Any:
    run.weigh(entries)
    try:
        return dict(entries)
    except TypeError:
        if not run.facts_of(entries):
            raise Stop("A record or a table cannot be the key of a table.") from None
        return run.opaque("table", (entries,))


def _dated(run: Reasoner, table: Any) -> Any:
    if run.facts_of(table):
        return run.opaque("dated", (table,))
    if type(table) is not dict or set(map(type, table)) != {date}:
        raise Stop("`dated` takes a table with a date for each key, as in `{date(2025, 1, 1): 500}`.")
    return Dated(sorted(table.items()))


def _stop(kind: str, run: Reasoner, reason: Any) -> Any:
    raise Stop(reason if type(reason) is str else phrase("The document does not say."), kind=kind)


def _in_turn(function: Callable[..., Any], sign: str) -> Callable[[Reasoner, Any, Any], Any]:
    return lambda run, left, right: function(run, sign, left, right)


def item_type(items: Type) -> Type:
    return items.parts[0] if items.kind == "dict" else items.item or ANY


_SIGN_WORDS = {
    "+": phrase("{0} plus {1}"),
    "-": phrase("{0} minus {1}"),
    "*": phrase("{0} times {1}"),
    "/": phrase("{0} divided by {1}"),
    "//": phrase("{0} divided by {1}, rounded down"),
    "%": phrase("the remainder of {0} divided by {1}"),
    "**": phrase("{0} to the power of {1}"),
}
_NUMBER, _SERIES = ("number",), {"iterable": _ITEMS}
_LEAST, _GREATEST, _HOW_MANY = (
    phrase("the least of {0}"),
    phrase("the greatest of {0}"),
    phrase("the number of {0}"),
)

BUILTINS |= {sign: Builtin(_in_turn(calculate, sign), words) for sign, words in _SIGN_WORDS.items()}
BUILTINS |= {sign: Builtin(_in_turn(compare, sign)) for sign in (*COMPARISONS, "is", "is not")}
# These have syntax or keywords of their own, so the checker works out their types.
BUILTINS |= {
    "not": Builtin(lambda run, value: run.negate(truth(run, value))),
    "list": Builtin(lambda run, *items: items),
    "set": Builtin(without_repeats, "{0}"),
    "table": Builtin(_table),
    "index": Builtin(look_up),
    "slice": Builtin(take_slice, "{0}"),
    "zip": Builtin(_zip),
    "count": Builtin(_count, _HOW_MANY, folds=True),
    "min": Builtin(partial(extreme, "<", False), _LEAST),
    "max": Builtin(partial(extreme, ">", False), _GREATEST),
    "sorted": Builtin(partial(in_order, False), "{0}"),
    "min_by": Builtin(partial(extreme, "<", True)),
    "max_by": Builtin(partial(extreme, ">", True)),
    "sorted_by": Builtin(partial(in_order, True)),
    "invalid": Builtin(partial(_stop, "invalid")),
}
BUILTINS |= {
    "abs": Builtin(_abs, phrase("the size of {0}"), {"number": _NUMBER}, gives=number_type),
    "len": Builtin(_len, _HOW_MANY, {"iterable": (*_ITEMS, "text")}, gives=lambda _: INT),
    "any": Builtin(
        lambda run, items: any_is(run, True, items), "", _SERIES, gives=lambda _: BOOL, folds=True
    ),
    "all": Builtin(
        lambda run, items: run.negate(any_is(run, False, items)),
        "",
        _SERIES,
        gives=lambda _: BOOL,
        folds=True,
    ),
    "sum": Builtin(
        add_up,
        phrase("the total of {0}"),
        _SERIES | {"start": _NUMBER},
        gives=lambda items, *start: number_type(item_type(items), *start),
        folds=True,
    ),
    "enumerate": Builtin(
        _enumerate,
        "{0}",
        _SERIES | {"start": _NUMBER},
        gives=lambda items, *_: container("list", row_type(INT, item_type(items))),
    ),
    "range": Builtin(
        _range, "", dict.fromkeys(("start", "stop", "step"), _NUMBER), gives=lambda *_: container("list", INT)
    ),
    "dated": Builtin(
        _dated, "", {"table": ("dict",)}, gives=lambda table: container("dated", table.item or ANY, [DATE])
    ),
    "undecided": Builtin(partial(_stop, "undecided"), "", {"reason": ("text",)}, gives=lambda _: NEVER),
}
