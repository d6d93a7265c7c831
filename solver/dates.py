"""The calendar as formulas over a year, a month and a day. z3 divides whole numbers by rounding down."""

from typing import Any

from .formulas import Day, z3


def unknown_day(name: str) -> Day:
    return Day(*(z3.Int(f"{name}/{part}") for part in ("year", "month", "day")))


def rank(day: Any) -> Any:
    """A number that is in the order of the dates, and far easier to reason about than their ordinals."""
    return day.year * 372 + day.month * 31 + day.day


def _last_day(year: Any, month: Any) -> Any:
    is_leap = z3.And(year % 4 == 0, z3.Or(year % 100 != 0, year % 400 == 0))
    is_short = z3.Or([month == short for short in (4, 6, 9, 11)])
    return z3.If(month == 2, z3.If(is_leap, 29, 28), z3.If(is_short, 30, 31))


def _is_in_calendar(day: Day) -> Any:
    return z3.And(day.month >= 1, day.month <= 12, day.day >= 1, day.day <= _last_day(day.year, day.month))


def exists(day: Day) -> Any:
    return z3.And(day.year >= 1, day.year <= 9999, _is_in_calendar(day))


def _ordinal(day: Day) -> Any:
    # With years that start in March, the leap day comes last.
    year, month = (
        z3.If(day.month < 3, day.year - 1, day.year),
        z3.If(day.month < 3, day.month + 9, day.month - 3),
    )
    return 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day.day


def days_between(start: Day, end: Day) -> Any:
    return _ordinal(end) - _ordinal(start)


def _whole_months(start: Day, end: Day) -> Any:
    return (end.year - start.year) * 12 + end.month - start.month - z3.If(end.day < start.day, 1, 0)


def months_between(start: Day, end: Day) -> Any:
    return z3.If(rank(end) < rank(start), -_whole_months(end, start), _whole_months(start, end))


def years_between(start: Day, end: Day) -> Any:
    return z3.If(rank(end) < rank(start), -(_whole_months(end, start) / 12), _whole_months(start, end) / 12)


def next_day(day: Day) -> Day:
    ends_month = day.day == _last_day(day.year, day.month)
    ends_year = z3.And(ends_month, day.month == 12)
    month = z3.If(ends_year, 1, z3.If(ends_month, day.month + 1, day.month))
    return Day(z3.If(ends_year, day.year + 1, day.year), month, z3.If(ends_month, 1, day.day + 1))


def add_days(start: Day, count: Any) -> tuple[Day, Any]:
    """A new date, and the formula that defines it. Two versions that add the same get the same date."""
    ordinal = _ordinal(start) + count
    made = unknown_day(f"day {ordinal.get_id()}")
    return made, z3.And(_is_in_calendar(made), _ordinal(made) == ordinal)


def add_months(start: Day, count: Any) -> Day:
    months = start.year * 12 + start.month - 1 + count
    year, month = months / 12, months % 12 + 1
    last = _last_day(year, month)
    return Day(year, month, z3.If(start.day > last, last, start.day))


def add_years(start: Day, count: Any) -> Day:
    return add_months(start, 12 * count)
