"""Find an amount in a quotation, and convert it to the unit that its fact is kept in."""

import re
from fractions import Fraction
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
_SAID_WITHOUT_A_NUMBER = {
    Fraction(0): re.compile(r"\b(?:no|not|none|nothing|never|without|today)\b|n['’]t\b", re.IGNORECASE),
    Fraction(1): re.compile(r"\b(?:yesterday|tomorrow|last|next|once|single|alone|an?)\b", re.IGNORECASE),
}


def stated_amount(given: str, quote: str, name: str, question: str) -> Range | None:
    """The amount that a model has `given` for a fact such as `licence_months`, as `quote` states it.

    The quotation's unit counts, not the model's: for "two years", both "2 months" and "24 months" give 24.
    None if the quotation does not hold the amount, or if that measures something else than the fact does.
    """
    claims = _amounts(given)
    if len(claims) != 1:
        return None
    (claim,), stated = claims, _amounts(quote)
    wanted = _wanted(name.replace("_", " ").casefold(), question.casefold())
    claimed = _converted(claim, wanted)
    same_number = [
        _converted(
            amount._replace(unit=amount.unit or claim.unit, period=amount.period or claim.period), wanted
        )
        for amount in stated
        if amount.number == claim.number
    ]
    if readings := list(filter(None, same_number)):
        return claimed if claimed in readings else readings[0]
    for reading in filter(None, (_converted(amount, wanted) for amount in stated if amount.unit)):
        if claimed and reading.low <= claimed.high and claimed.low <= reading.high:
            return reading
    wording = _SAID_WITHOUT_A_NUMBER.get(claim.number)
    return claimed if wording and not same_number and wording.search(quote) else None


def _amounts(text: str) -> list[_Amount]:
    # "20x11" is two numbers.
    text = re.sub(r"(?<=\d)[x×](?=\d)", " x ", text)
    numbers = find_numbers(text)
    ends = [*(number.start for number in numbers[1:]), len(text)]
    amounts = [
        _Amount(number.value, _unit(number.unit), _period(_CLAUSE_END.split(text[number.end : end])[0]))
        for number, end in zip(numbers, ends, strict=False)
        if number.value is not None
    ]
    # After a number, "a month" is a rate. Otherwise it is one month.
    single = [
        _unit(word.casefold()) for word in _ONE_OF.findall(text[: numbers[0].start] if numbers else text)
    ]
    return amounts + [_Amount(Fraction(1), unit, None) for unit in single if unit]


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
