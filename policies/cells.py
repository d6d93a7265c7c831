"""Reads one value by its type, from JSON or from text as people type it, and writes values out again."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import lru_cache
from typing import Any

from ..support import InputError, spellings, units
from ..support.spellings import Spelled, write_number
from .types import Type


class FactError(InputError):
    """A fact that cannot be read as its type.

    Attributes:
        fact: The dotted path of the fact, such as `applicant.age`.
        problem: What is wrong with its value, and what to give instead.
    """

    def __init__(self, fact: str, problem: str) -> None:
        self.fact, self.problem = fact, problem
        super().__init__(f"{fact}: {problem}" if fact else problem)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.fact, self.problem)


# A reader adds None to this list for each fact that is unsaid, UNKNOWN or a Between, and a FactError for each
# that is bad, which it reads as UNKNOWN.
Notes = list[FactError | None]

_LARGEST_NUMBER = 10**100
_SCALARS = (str, float, Decimal, date)
_PLAIN_NUMBER = re.compile(r"-?\d{1,20}\.(?:\d\d?|\d{4,20})")
_BOUNDS = re.compile(r"(?=.{9,99}$)(?:(at least|more than) (.+?)(?: and |$))?(?:(at most|less than) (.+))?")
# Much of the world writes 1.250 for 1250. Three decimals seldom end in 0, or belong to money.
_TWO_READINGS = re.compile(
    r"[^\d.,]*[1-9]\d{0,2}\.\d\d0\D*|(?=.*(?:[$£€]|EUR))[^\d.,]*[1-9]\d{0,2}\.\d{3}\D*"
)
_MISPLACED_COMMA = re.compile(r"[$£] ?\d+,\d\d?(?![\d,])|(?<![\d.])[1-9]\d{0,2},\d{4}")
_SCALE_LETTER = re.compile(r"\d(?: ?[kK]|MM?|B)\W*$")
_IN_THOUSANDS = re.compile(r"(?i)(?:thousand|[mb]illion)s|_k\b")
_PERCENT_OR_SHARE = "a plain number, since the policy may expect 35% as either 35 or 0.35"


class _Unknown(Enum):
    UNKNOWN = "n/a"

    def __repr__(self) -> str:
        return "UNKNOWN"

    def __str__(self) -> str:
        return "unknown"


BLANK = ""  # Nothing was said, so a presumption applies.
UNKNOWN = _Unknown.UNKNOWN  # It is not known, so nothing is presumed.
_NO_VALUE = {"": BLANK, "n/a": UNKNOWN, "n.a.": UNKNOWN, "none": None, "null": None}


@dataclass(frozen=True)
class Between:
    """A number or a date of which only bounds are known. None is no bound, and an open one is left out.

    >>> print(Between(18, 65, high_open=True))
    at least 18 and less than 65
    """

    low: Any = None
    high: Any = None
    low_open: bool = False
    high_open: bool = False

    @property
    def is_empty(self) -> bool:
        """Whether no value lies within the bounds."""
        if self.low is None or self.high is None:
            return False
        return self.low >= self.high if self.low_open or self.high_open else self.low > self.high

    def __str__(self) -> str:
        ends = {"more than" if self.low_open else "at least": self.low}
        ends["less than" if self.high_open else "at most"] = self.high
        ends = {words: write_number(end) if isinstance(end, Fraction) else end for words, end in ends.items()}
        return " and ".join(f"{words} {end}" for words, end in ends.items() if end is not None) or "n/a"


def name_key(name: object) -> str:
    """What the spellings of a name share, such as `Credit Score` and `credit_score`."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()


def absence(cell: Any) -> Any:
    """BLANK, UNKNOWN or None for a cell that says one of those. Any other cell is given back."""
    if isinstance(cell, str):
        return _NO_VALUE.get(cell.strip().lower(), cell)
    return BLANK if isinstance(cell, float) and cell != cell else cell


def refusal(cell: Any, wanted: str, path: str = "") -> FactError:
    if isinstance(cell, dict | list | tuple):
        written = "A record" if isinstance(cell, dict) else "A list"
    elif isinstance(cell, int | Fraction) and abs(cell) >= _LARGEST_NUMBER:
        written = "So large a number"
    else:
        written = repr(cell[:60]) if isinstance(cell, str) else str(cell)[:60]
    return FactError(path, f"{written} cannot be read. Give {wanted}.")


def refused(error: FactError, notes: Notes) -> Any:
    notes.append(error)
    return UNKNOWN


class CellReader:
    """Reads a value that is not a record or a list. The fact's `name` and `question` may give its unit."""

    def __init__(self, type: Type, name: str, question: str) -> None:
        self._type, self._wording = type, f"{name} {question}".strip()
        self._unit = type.unit or units.unit_in_name(name, question)
        # A function that gives a cell's value or else None, and the words for what it accepts.
        self._parse, self._wanted = {
            "int": (self._amount, "a whole number"),
            "float": (self._amount, "a number"),
            "date": (self._date, "a date, such as 2024-01-31"),
            "literal": (self._option, f"one of {', '.join(map(repr, type.options))}"),
            "bool": (spellings.read_boolean, "yes or no"),
            "str": (self._text, "text"),
        }.get(type.kind, (self._anything, "a value"))

    def read(self, cell: Any, path: str, notes: Notes) -> Any:
        try:
            value = self._value(cell)
        except FactError as error:
            return refused(FactError(path, error.problem), notes)
        if value is BLANK or value is UNKNOWN or value.__class__ is Between:
            notes.append(None)
        return value

    def _value(self, cell: Any) -> Any:
        type = self._type
        is_exact = cell.__class__ is not float and isinstance(cell, (int, Fraction))
        is_scalar = abs(cell) < _LARGEST_NUMBER if is_exact else isinstance(cell, _SCALARS)
        value = self._parse(cell) if is_scalar else None
        if value is not None and (type.kind != "int" or isinstance(value, int)):
            return value if type.min is None and type.max is None else self._within_limits(value)
        if (said := absence(cell)) is None or said is BLANK or said is UNKNOWN:
            return BLANK if said is None and not type.optional else said
        if isinstance(cell, str) and spellings.is_failed_formula(cell):
            raise FactError("", f"{cell.strip()!r} {spellings.FORMULA_ADVICE}")
        said = _BOUNDS.fullmatch(cell) if isinstance(cell, str) else None
        bounds = Between(said[2], said[4], said[1] == "more than", said[3] == "less than") if said else cell
        if isinstance(bounds, Between) and type.kind in ("int", "float", "date"):
            given = {"low": bounds.low, "high": bounds.high}
            ends = {side: self._parse(end) for side, end in given.items() if end is not None}
            if None not in ends.values():
                return self._within_limits(replace(bounds, **ends))
        raise refusal(cell, self._wanted)

    def _within_limits(self, value: Any) -> Any:
        type, bounds = self._type, value if isinstance(value, Between) else Between(value, value)
        if bounds.is_empty:
            raise FactError("", f"Nothing is {value}. Correct one of the two.")
        too_low = Between(type.min, bounds.high, high_open=bounds.high_open).is_empty
        if too_low or Between(bounds.low, type.max, bounds.low_open).is_empty:
            limits = f"{Between(type.min, type.max)} {type.unit}".strip()
            raise FactError("", f"{write_value(value)} is out of range. Give a value that is {limits}.")
        return value

    def _anything(self, cell: Any) -> Any:
        values = (read(cell) for read in (self._amount, spellings.read_boolean, self._text))
        return next((value for value in values if value is not None), None)

    def _amount(self, cell: Any) -> int | Fraction | None:
        if isinstance(cell, str) and len(cell) < 20 and cell.isdecimal():
            return int(cell)
        has_words = isinstance(cell, str) and not _PLAIN_NUMBER.fullmatch(cell)
        number = self._converted(cell) if has_words else spellings.read_number(cell)
        if number is None or abs(number.numerator) >= _LARGEST_NUMBER * number.denominator:
            return None
        return number.numerator if number.denominator == 1 else number

    def _converted(self, cell: str) -> Fraction | None:
        if isinstance(cell, Spelled) and cell.doubt:
            raise FactError("", cell.doubt)
        text, unit = spellings.meaning_of(cell), self._unit
        if not (amount := spellings.split_amount(text)):
            return None
        number, words = amount
        if _TWO_READINGS.fullmatch(text.strip()):
            readings = f"{write_number(number * 1000)} or {write_number(number)}"
            raise refusal(cell, f"{readings}, since the point may mark thousands or decimals")
        # 5K may be five kilometres, and 45k is 45 if the policy counts in thousands.
        is_measure = _SCALE_LETTER.search(text) and units.is_known(unit) and not units.currency_symbol(unit)
        if is_measure or (_SCALE_LETTER.search(text) and _IN_THOUSANDS.search(self._wording)):
            raise refusal(cell, "the number without its letter, which may be a scale or a unit")
        if _MISPLACED_COMMA.search(text):
            raise refusal(cell, "the number without its comma, which may be misplaced")
        # A whole number cannot be a share such as 0.35, and a number in a workbook is its value.
        is_value = self._type.kind == "int" if words == "%" else getattr(cell, "is_formatted", False)
        try:
            return number if is_value and not unit else units.convert(number, words, unit, self._wording)
        except InputError as error:
            raise refusal(cell, _PERCENT_OR_SHARE if words == "%" and not unit else str(error)) from None

    def _date(self, cell: Any) -> date | None:
        text = spellings.meaning_of(cell)
        if (day := spellings.read_date(text)) is None and spellings.read_date(text, day_first=True):
            raise refusal(cell, f"{self._wanted}, which shows which number is the month")
        return day

    def _option(self, cell: Any) -> Any:
        # From the strictest spelling to the loosest. One that two options share names neither.
        for key in (str, lambda text: str(text).strip().casefold(), _loose_key):
            if (keys := list(map(key, self._type.options))).count(key(cell)) == 1:
                return self._type.options[keys.index(key(cell))]
        number = spellings.read_number(cell) if re.fullmatch(r"-?[\d.,]+", str(cell).strip()) else None
        return next((option for option in self._type.options if option == number), None)

    def _text(self, cell: Any) -> Any:
        """Any text is allowed, but one that is nearly a word of the policy's must not pass as another."""
        text, said = str(cell).strip(), absence(cell)
        is_absent = self._type.optional if said is None else said is BLANK or said is UNKNOWN
        if is_absent or isinstance(cell, bool) or spellings.is_failed_formula(text):
            return None
        if self._type.options and (word := self._option(text) or self._option(spellings.bare_value(text))):
            return word
        for option in self._type.options:
            if _is_a_slip(_loose_key(text), _loose_key(option)):
                raise refusal(cell, f"{option!r} if that is meant, or else list both in a Literal")
        return text


def _is_a_slip(one: str, other: str) -> bool:
    """Whether the two are the same, but for one letter of a long word that is lost, added or changed."""
    if one == other or abs(len(one) - len(other)) > 1 or len(other) < 5 or not other.isalpha():
        return one == other
    ones, others = ({word[:at] + word[at + 1 :] for at in range(len(word))} for word in (one, other))
    # Short words that differ in a letter are often both meant, as Iceland and Ireland are.
    may_differ = len(other) > 7 or sorted(one) == sorted(other)
    return one in others or other in ones or (may_differ and bool(ones & others))


@lru_cache(maxsize=2000, typed=True)
def _loose_key(text: Any) -> str:
    """`Full time` is `full-time` and `Café` is `cafe`, but `-1` is not `1`, nor is `A-` the same as `A`."""
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", str(text)))
    return re.sub(r"(?<=[^\W\d_])[\s_-]+(?=[^\W_])", "", text.strip().casefold())


def plain_value(value: Any, other: Callable[[Any], Any] = lambda value: value) -> Any:
    """An exact value with floats for its fractions, and lists for its tuples. `other` converts the rest."""
    if type(value) is bool or type(value) is int:
        return value
    if isinstance(value, Fraction):
        return value.numerator if value.denominator == 1 else float(value)
    if isinstance(value, tuple | list):
        return [plain_value(item, other) for item in value]
    if isinstance(value, dict):
        return {write_value(key): plain_value(item, other) for key, item in value.items()}
    return other(value)


def json_value(value: Any) -> Any:
    """As `plain_value`, with dates, bounds and `UNKNOWN` as text that reads back as them."""
    return plain_value(value, _as_json)


def _as_json(value: Any) -> Any:
    return UNKNOWN.value if value is UNKNOWN else str(value) if isinstance(value, date | Between) else value


def write_value(value: Any) -> str:
    """A value as a sentence gives it: `yes`, `1250`, `0.4167`, `2024-01-31` or `none`."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Fraction | float):
        written = write_number(Fraction(str(value)))
        is_short = "/" not in written and len(written) < 16
        return written if is_short else write_number(round(Fraction(value), 4))
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(write_value, value))}]"
    if isinstance(value, dict):
        return f"({', '.join(f'{write_value(key)}: {write_value(item)}' for key, item in value.items())})"
    return "none" if value is None else str(value)
