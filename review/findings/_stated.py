"""The numbers and dates that a sentence states, with the ways in which code may write each."""

import re
from dataclasses import dataclass
from fractions import Fraction

from ...support.spellings import WrittenNumber, find_dates, find_numbers
from .._rules import Figure

# The factors by which code may turn an amount in one unit into another.
_CONVERSIONS = {
    "year": (12, 52, 365), "month": (30, Fraction(1, 12)), "week": (7, 5), "day": (24, Fraction(1, 7)),
    "hour": (60, Fraction(1, 24)), "minute": (60, Fraction(1, 60)), "p": (Fraction(1, 100),),
    "pence": (Fraction(1, 100),), "cent": (Fraction(1, 100),), "kg": (1000,), "km": (1000,),
    "g": (Fraction(1, 1000),), "cm": (Fraction(1, 100),), "metre": (100,), "meter": (100,),
}  # fmt: skip
_MONTHS = (
    "January", "February", "March", "April", "May", "June", "July", "August", "September", "October",
    "November", "December",
)  # fmt: skip
# Words that may explain a number in the code, though the code need not have a number for them.
_IMPLIED: dict[str, tuple[Fraction | int, ...]] = {
    "half": (2, Fraction(1, 2), Fraction(3, 2)), "halved": (2, Fraction(1, 2)),
    "quarter": (4, 3, Fraction(1, 4)), "twice": (2,), "double": (2,), "doubled": (2,), "both": (2,),
    "triple": (3,), "second": (2,), "third": (3,),
    "fourth": (4,), "fifth": (5,), "sixth": (6,), "tenth": (10,), "fortnight": (14, 2), "a week": (7,),
    "a year": (12, 365), "a month": (30,), "a day": (24,), "an hour": (60,), "noon": (12,),
    **{name: (number,) for number, name in enumerate(_MONTHS, 1)},
}  # fmt: skip
_IMPLYING = re.compile(rf"\b(?:{'|'.join(_IMPLIED)})\b", re.IGNORECASE)
_NOT_AN_AMOUNT = re.compile(
    r"https?://\S+|\S{1,64}@\S+|^\W{0,3}\d{1,3}(?:\.\d{1,3})+\W{0,3}(?= [A-Z])"
    r"|\b\d{3,5}[- ]\d{3,4}[- ]\d{3,4}\b"
    r"|(?i:\b(?:section|rule|article|clause|paragraph|part|chapter|schedule|appendix|page|form|version|step)s?"
    r"|§) ?\d[\w.()-]*"
)
# What stands between an amount and the same amount in another unit, as in "50 lbs / 23 kg".
_OTHER_UNIT = re.compile(r" ?[^\W\d]{1,12}\.? ?[/(] ?")


@dataclass(frozen=True)
class StatedFigure:
    """A number or date at `text[start:end]`.

    Attributes:
        written: As the document has it.
        values: What code may write for it: for 40%, these include 40 and 0.4.
        is_needed: Whether code that carries out the sentence should have it.
    """

    written: str
    start: int
    end: int
    values: frozenset[Figure]
    is_needed: bool


def stated_figures(text: str) -> list[StatedFigure]:
    text = _NOT_AN_AMOUNT.sub(lambda match: " " * len(match[0]), text)
    figures = []
    for first, second in zip(
        find_dates(text, day_first=True), find_dates(text, day_first=False), strict=True
    ):
        days = frozenset(day for day in (first.value, second.value) if day)
        figures.append(StatedFigure(text[first.start : first.end], first.start, first.end, days, bool(days)))
    numbers = [number for number in find_numbers(text) if number.value is not None]
    values = [_ways_to_write(number, text[number.start : number.end]) for number in numbers]
    repeats = set()
    for place in range(1, len(numbers)):
        if _OTHER_UNIT.fullmatch(text, numbers[place - 1].end, numbers[place].start):
            values[place] = values[place - 1] = values[place] | values[place - 1]
            repeats.add(place)
        elif place - 1 in repeats and text[numbers[place - 1].end : numbers[place].start].strip() in (
            "x",
            "×",
        ):
            repeats.add(place)
    for place, number in enumerate(numbers):
        # Code often has no 0 or 1 where a sentence does, as for "one of these" or "the 1st bag".
        is_needed = place not in repeats and (number.value not in (0, 1) or number.unit == "%")
        figures.append(
            StatedFigure(text[number.start : number.end], number.start, number.end, values[place], is_needed)
        )
    for word in _IMPLYING.finditer(text):
        implied = _IMPLIED.get(word[0]) or _IMPLIED.get(word[0].lower(), ())
        figures.append(StatedFigure(word[0], *word.span(), frozenset(map(Fraction, implied)), False))
    return sorted(figures, key=lambda figure: figure.start)


def _ways_to_write(number: WrittenNumber, written: str) -> frozenset[Figure]:
    value = abs(number.value or Fraction(0))
    if number.unit == "%":
        return frozenset({value, value / 100, 1 + value / 100, abs(1 - value / 100), abs(100 - value)})
    ways = {value, *(value * factor for factor in _CONVERSIONS.get(number.unit.removesuffix("s"), ()))}
    if number.unit == "pm":
        ways.add(value + 12)
    if re.fullmatch(r"\d+\.\d{3}", written):  # Much of Europe writes 1.250 for 1,250.
        ways.add(value * 1000)
    if value.denominator in (3, 6, 7, 9, 12):  # Code can only write such a fraction as a division.
        ways |= {Fraction(value.numerator), Fraction(value.denominator)}
    return frozenset(ways)
