"""The calendar as formulas. z3 divides whole numbers by rounding down.

A date is one whole number, its rank, which counts as if every month had 31 days. Ranks are in the order of
the dates, and z3 finds them far easier than ordinals.
"""

from datetime import date
from importlib import import_module
from typing import Any

# z3 has no type annotations, and the types that a checker infers from its code are wrong.
z3: Any = import_module("z3")
_MONTH, _YEAR = 31, 12 * 31


def rank_of(year: Any, month: Any, day: Any) -> Any:
    return year * _YEAR + (month - 1) * _MONTH + day - 1


def date_at(rank: int) -> date:
    return date(rank // _YEAR, rank % _YEAR // _MONTH + 1, rank % _MONTH + 1)


def parts_of(rank: Any) -> dict[str, Any]:
    return {"year": rank / _YEAR, "month": rank % _YEAR / _MONTH + 1, "day": rank % _MONTH + 1}


def days_left(rank: Any) -> Any:
    """The days that follow in its month. It is negative for a day that the month lacks."""
    year, month, day = parts_of(rank).values()
    is_leap = z3.And(year % 4 == 0, z3.Or(year % 100 != 0, year % 400 == 0))
    is_short = z3.Or([month == short for short in (4, 6, 9, 11)])
    return z3.If(month == 2, z3.If(is_leap, 29, 28), z3.If(is_short, 30, 31)) - day


def exists(rank: Any) -> Any:
    return z3.And(rank >= _YEAR, rank < 10_000 * _YEAR, days_left(rank) >= 0)


def ordinal(rank: Any) -> Any:
    # With years that start in March, the leap day comes last.
    year, month, day = parts_of(rank - 2 * _MONTH).values()
    return 365 * year + year / 4 - year / 100 + year / 400 + (153 * (month - 1) + 2) / 5 + day


def periods_between(months: int, start: Any, end: Any) -> Any:
    """How many whole periods of so many months lie between two dates."""
    period = months * _MONTH
    return z3.If(end < start, -((start - end) / period), (end - start) / period)


def next_day(rank: Any) -> Any:
    return z3.If(days_left(rank) > 0, rank + 1, rank - rank % _MONTH + _MONTH)


def add_months(start: Any, count: Any) -> Any:
    rank = start + count * _MONTH
    return z3.If(days_left(rank) < 0, rank + days_left(rank), rank)
