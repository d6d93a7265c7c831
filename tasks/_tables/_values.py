"""Read an answer column as numbers or dates. The whole column settles what one cell leaves open."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Literal, NamedTuple

from ...support import InputError
from ...support.spellings import find_dates, read_date, read_quantity, units_differ, write_number

ValueKind = Literal["number", "date"]

_DECIMAL_COMMA = re.compile(r"\d,(?:\d\d?|\d{4,})(?![\d,.])|\d\.\d{3}[,.]\d|(?<!\d)0,\d")
_DECIMAL_POINT = re.compile(r"\d\.(?:\d\d?|\d{4,})(?![\d,.])|\d,\d{3}[,.]\d|(?<!\d)0\.\d")
_EITHER_MARK = re.compile(r"(?<![\d.,])[1-9]\d{0,2}[.,]\d{3}(?![\d.,])")
_DAY_AND_MONTH = re.compile(r"(?<![\d/.-])(\d\d?)[-/.](\d\d?)[-/.]\d{4}")
# Codes such as 007 and 1a name a category, and are no amounts.
_CODE = re.compile(r"0\d+|\d+[a-jA-J]")


class Values(NamedTuple):
    """The one spelling of each answer as written, and the unit that the answers share."""

    spellings: dict[str, str]
    unit: str = ""


def kind_of_value(text: str) -> ValueKind | None:
    if any(not text[: found.start].strip() for found in find_dates(text[:40])) or read_date(text):
        return "date" if read_date(text, day_first=True) or len(text) <= 10 else None
    return "number" if read_quantity(text) and not _CODE.fullmatch(text) else None


def have_one_unit(texts: list[str]) -> bool:
    units = {number.unit for text in texts if (number := read_quantity(text)) and number.unit}
    first = min(units, default="")
    return not any(units_differ(first, unit) for unit in units) and len({u.rstrip("s") for u in units}) <= 3


def read_values(kind: ValueKind, places: Mapping[str, str]) -> Values:
    """`places` says where each answer as written first stands, for the message if it cannot be read."""
    return _read_numbers(places) if kind == "number" else _read_dates(places)


def _read_numbers(places: Mapping[str, str]) -> Values:
    has_commas, has_points = (any(map(mark.search, places)) for mark in (_DECIMAL_COMMA, _DECIMAL_POINT))
    spellings, units = {}, Counter[str]()
    for text, place in places.items():
        number = read_quantity(text, decimal_comma=has_commas and not has_points)
        if number is None or number.value is None or number.unit == "o":  # "5O" is a slip for 50.
            raise InputError(f"{place}: {text[:40]!r} is not a number. Correct it, or pass --answers spans.")
        if has_commas and has_points and _EITHER_MARK.search(text):
            raise InputError(
                f"{place}: {text!r} has two readings, since the column has both decimal commas and decimal "
                "points. Use one of them throughout."
            )
        if other := next((unit for unit in units if units_differ(unit, number.unit)), None):
            raise InputError(
                f"{place}: {text!r} is not in {other}, as earlier answers are. Use one unit throughout, "
                "or pass --answers spans."
            )
        spellings[text] = write_number(number.value)
        units.update([number.unit] if number.unit else [])
    # The unit reaches the prompt, so it must not depend on the order of the rows.
    return Values(spellings, min(units, key=lambda unit: (-units[unit], -len(unit), unit), default=""))


def _read_dates(places: Mapping[str, str]) -> Values:
    pairs = [(int(found[1]), int(found[2])) for found in map(_DAY_AND_MONTH.search, places) if found]
    orders = {first > 12 for first, second in pairs if max(first, second) > 12}
    day_first = orders.pop() if len(orders) == 1 else None
    spellings = {}
    for text, place in places.items():
        if (day := read_date(text, day_first=day_first)) is None:
            fault = "has two readings" if read_date(text, day_first=True) else "is not a whole, real date"
            raise InputError(
                f"{place}: {text[:40]!r} {fault}. Write it as YYYY-MM-DD, or pass --answers spans."
            )
        spellings[text] = day.isoformat()
    return Values(spellings)
