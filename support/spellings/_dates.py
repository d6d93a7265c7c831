"""Calendar dates, read from a whole cell or found in running text."""

import re
from contextlib import suppress
from datetime import date, datetime
from typing import NamedTuple

from ._cells import LONGEST_SPELLING, bare_value

_MONTH_PREFIXES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH_NAME = (
    r"(?a:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY_OF_MONTH = r"\d\d?(?:st|nd|rd|th)?"
_DATE_SPELLING = re.compile(
    rf"""(?<![\w/.])(?:
        (?P<year_first>\d{{4}}(?P<mark>[-/.])\d\d?(?P=mark)\d\d?)
      | (?P<year_last>\d\d?(?P<mark2>[-/.])\d\d?(?P=mark2)\d{{4}})
      | (?P<short_year>\d\d?/\d\d?/\d\d|\d\d?-{MONTH_NAME}-\d\d)
      | {_DAY_OF_MONTH}(?:\sof\s|\.?\s|[-/])?{MONTH_NAME}\.?,?[-/\s]?\d{{4}}
      | {MONTH_NAME}\.?[-\s](?:the\s)?{_DAY_OF_MONTH}(?:,\s?|[-\s])\d{{4}}
    )(?![\d/]|\.\d)""",
    re.I | re.VERBOSE,
)
_BEFORE_DATE = re.compile(r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? )?(?:the )?", re.I)
_TIME_OF_DAY = re.compile(
    r"(?:(?:T|,? | at )\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m|Z|UTC|[-+][\d:]+)?)?", re.I
)


class WrittenDate(NamedTuple):
    """A date in a text, at `text[start:end]`. `value` is None where it is ambiguous or does not exist."""

    value: date | None
    start: int
    end: int


def read_date(value: object, *, day_first: bool | None = None) -> date | None:
    """The date that a whole cell or a Python value holds, or None. A weekday or a time of day is dropped.

    `01/02/2024` is read only if `day_first` says which of its two meanings is wanted. A year of two
    digits is never read, because its century would be a guess.

    >>> read_date("March 5th, 2024"), read_date("01/02/2024")
    (datetime.date(2024, 3, 5), None)
    """
    if isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    text = " ".join(bare_value(str(value)).split())
    match = _DATE_SPELLING.search(text) if len(text) <= LONGEST_SPELLING else None
    if match and _BEFORE_DATE.fullmatch(text, 0, match.start()) and _TIME_OF_DAY.fullmatch(text, match.end()):
        return _spelled_date(match, day_first)
    return None


def find_dates(text: str, *, day_first: bool | None = None) -> list[WrittenDate]:
    """Every date in `text` that has a day, a month and a year."""
    return [
        WrittenDate(_spelled_date(match, day_first), *match.span()) for match in _DATE_SPELLING.finditer(text)
    ]


def _spelled_date(match: re.Match[str], day_first: bool | None) -> date | None:
    if match["short_year"]:
        return None
    parts = [int(part) for part in re.findall(r"\d+", match[0])]
    if match["year_first"]:
        year, month, day = parts
    elif match["year_last"]:
        first, second, year = parts
        if day_first is None and first != second and max(first, second) <= 12:
            return None
        day, month = (first, second) if (first > 12 if day_first is None else day_first) else (second, first)
    else:
        day, year = parts
        month = _MONTH_PREFIXES.index(re.findall(MONTH_NAME, match[0].lower())[0][:3]) + 1
    with suppress(ValueError):
        return date(year, month, day) if year >= 1000 else None  # A date box sends year 26 as 0026.
    return None
