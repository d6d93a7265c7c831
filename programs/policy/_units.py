"""Find an amount in a quotation, and convert it to the unit that its fact is kept in."""

import re
from fractions import Fraction
from itertools import chain
from typing import NamedTuple

from ...support.spellings import find_numbers


class Range(NamedTuple):
    """A converted amount. The ends differ when the conversion is inexact, as from months to days."""

    low: Fraction
    high: Fraction


class _Unit(NamedTuple):
    kind: str
    size: Fraction


class _Amount(NamedTuple):
    """`period` is that of a rate, such as a month in "$900 a month"."""

    number: Fraction
    unit: _Unit | None
    period: _Unit | None


# For each kind of measure, the spellings of each unit and its size in the first one.
_SIZES = {
    "time": {"day": "1", "second sec": "1/86400", "minute min": "1/1440", "hour hr h": "1/24", "week wk": "7",
             "fortnight": "14"},
    "months": {"month mo": "1", "quarter": "3", "year yr annum age": "12", "decade": "120"},
    "mass": {"kilogram kilo kg": "1", "gram g": "0.001", "tonne": "1000", "pound lb": "0.45359237",
             "ounce oz": "0.028349523125", "stone": "6.35029318"},
    "length": {"metre meter m": "1", "millimetre millimeter mm": "0.001", "centimetre centimeter cm": "0.01",
               "kilometre kilometer km": "1000", "inch inche": "0.0254", "foot feet ft": "0.3048",
               "yard yd": "0.9144", "mile": "1609.344"},
    "volume": {"litre liter l": "1", "millilitre milliliter ml": "0.001"},
}  # fmt: skip
_UNITS = {
    spelling: _Unit(kind, Fraction(size))
    for kind, sizes in _SIZES.items()
    for spellings, size in sizes.items()
    for spelling in spellings.split()
}
_DAYS_IN_A_MONTH = Range(Fraction(28), Fraction(31))
_DAYS_IN_A_MONTH_OF_A_YEAR = Range(Fraction(365, 12), Fraction(366, 12))
_PERIOD = re.compile(
    r"(?:\bper|\ban?|\beach|\bevery|/) ?(hour|day|week|month|year|annum)\b(?! ago)"
    r"|\b(hour|dai|week|month|year)ly\b|\b(annual)"
)
_UNIT_IN_A_QUESTION = re.compile(r"\b(?:how many|in) (\w+)")
_ONE_OF = re.compile(r"(?<!half )\ban? (\w+)", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[,.;]| and | but ")
_NONE = re.compile(r"\b(?:no|not|none|nothing|never|without|today)\b|n['’]t\b", re.IGNORECASE)
_A_DAY_AWAY = re.compile(r"\b(?:yesterday|tomorrow)\b", re.IGNORECASE)
_TIMES_SIGN = re.compile(r"(?<=\d) ?[x×] ?(?=\d)")
_JOINS_NUMBERS = re.compile(r" (?:x|by) ")


def stated_amount(number: Fraction, quote: str, name: str, question: str) -> Range | None:
    """The amount that `quote` states for a fact such as `licence_months`, where a model has read `number`.

    The unit is the quotation's, so for "two years" both 2 and 24 give 24. None if the quotation does not hold
    the number, or if that measures something else than the fact does.
    """
    wanted, stated = _wanted(name.replace("_", " ").casefold(), question.casefold()), _amounts(quote)
    readings = [(amount, reading) for amount in stated if (reading := _converted(amount, wanted))]
    in_our_unit = (reading for _, reading in readings if reading.low <= number <= reading.high)
    as_written = (reading for amount, reading in readings if amount.number == number)
    none_at_all = Range(number, number) if number == 0 and _NONE.search(quote) else None
    return next(chain(in_our_unit, as_written), none_at_all)


def _amounts(text: str) -> list[_Amount]:
    text = _TIMES_SIGN.sub(" x ", _A_DAY_AWAY.sub("1 day", text))
    amounts: list[_Amount] = []
    end = len(text)
    for found in reversed(find_numbers(text)):
        after, end = text[found.end : end], found.start
        # In "20 x 11 inches", the unit is that of both.
        unit = amounts[0].unit if amounts and _JOINS_NUMBERS.fullmatch(after) else _unit(found.unit)
        if found.value is not None:
            amounts.insert(0, _Amount(found.value, unit, _period(_CLAUSE_END.split(after)[0])))
    # After a number, "a month" is a rate. Before any, it is one month.
    single = [_unit(word.casefold()) for word in _ONE_OF.findall(text[:end])]
    return amounts + [_Amount(Fraction(1), unit, None) for unit in single if unit or not amounts]


def _wanted(name: str, question: str) -> _Amount:
    """One of the fact's unit, which its name gives, or else its question."""
    words = [*reversed(_PERIOD.sub("", name).split()), *_UNIT_IN_A_QUESTION.findall(question)]
    return _Amount(
        Fraction(1), next(filter(None, map(_unit, words)), None), _period(name) or _period(question)
    )


def _converted(amount: _Amount, wanted: _Amount) -> Range | None:
    by_unit, by_period = _ratio(amount.unit, wanted.unit), _ratio(wanted.period, amount.period)
    if by_unit is None or by_period is None:
        return None
    return Range(amount.number * by_unit.low * by_period.low, amount.number * by_unit.high * by_period.high)


def _unit(word: str) -> _Unit | None:
    return _UNITS.get(word) or _UNITS.get(word.removesuffix("s"))


def _period(text: str) -> _Unit | None:
    found = _PERIOD.search(text.casefold())
    word = found[found.lastindex or 0] if found else ""
    return _unit({"dai": "day", "annual": "year"}.get(word, word))


def _ratio(given: _Unit | None, wanted: _Unit | None) -> Range | None:
    """How many of `wanted` make one of `given`. Where either is not named, they are taken to agree."""
    if given is None or wanted is None:
        return Range(Fraction(1), Fraction(1))
    ratio = given.size / wanted.size
    if given.kind == wanted.kind:
        return Range(ratio, ratio)
    if {given.kind, wanted.kind} != {"time", "months"}:
        return None
    months = given if given.kind == "months" else wanted
    days = _DAYS_IN_A_MONTH if months.size < 12 else _DAYS_IN_A_MONTH_OF_A_YEAR
    if given is months:
        return Range(ratio * days.low, ratio * days.high)
    return Range(ratio / days.high, ratio / days.low)
