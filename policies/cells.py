"""Reads one value by its type, from JSON or from text as people type it, and writes values out again."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from typing import Any

from ..support import InputError, spellings, units
from ..support.spellings import Spelled, write_number
from .errors import FactError
from .types import Type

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
        low = "more than" if self.low_open else "at least"
        high = "less than" if self.high_open else "at most"
        ends = [(words, end) for words, end in ((low, self.low), (high, self.high)) if end is not None]
        return (
            " and ".join(f"{w} {write_number(end) if isinstance(end, Fraction) else end}" for w, end in ends)
            or "n/a"
        )


def name_key(name: object) -> str:
    """What the spellings of a name share, such as `Credit Score` and `credit_score`."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()


def absence(cell: Any) -> Any:
    """BLANK, UNKNOWN or None for a cell that says one of those. Any other cell is given back."""
    if isinstance(cell, str):
        return _NO_VALUE.get(cell.strip().lower(), cell)
    return BLANK if isinstance(cell, float) and cell != cell else cell


def says_none(cell: Any) -> bool:
    return absence(cell) is None


def refusal(cell: Any, wanted: str, path: str = "") -> FactError:
    if isinstance(cell, dict | list | tuple):
        written = "A record" if isinstance(cell, dict) else "A list"
    elif isinstance(cell, int | Fraction) and abs(cell) >= _LARGEST_NUMBER:
        written = "So large a number"
    else:
        written = repr(cell[:60]) if isinstance(cell, str) else str(cell)[:60]
    return FactError(path, f"{written} cannot be read. Give {wanted}.")


def cell_reader(type: Type, name: str = "", question: str = "") -> Callable[[Any], Any]:
    """A function that reads one value, not a record or a list. It raises a `FactError` with no path."""
    parse, wanted = _parser(type, name, question)
    is_ordered, has_limits = type.kind in ("int", "float", "date"), (type.min, type.max) != (None, None)

    def read(cell: Any) -> Any:
        is_scalar = isinstance(cell, _SCALARS) or (
            isinstance(cell, (int, Fraction)) and abs(cell) < _LARGEST_NUMBER
        )
        value = parse(cell) if is_scalar else None
        if value is not None and (type.kind != "int" or isinstance(value, int)):
            return _within_limits(value, type) if has_limits else value
        if (said := absence(cell)) is None or said is BLANK or said is UNKNOWN:
            return BLANK if said is None and not type.optional else said
        if is_ordered and (bounds := _as_bounds(cell, parse)):
            return _within_limits(bounds, type)
        if isinstance(cell, str) and spellings.is_failed_formula(cell):
            raise FactError("", f"{cell.strip()!r} {spellings.FORMULA_ADVICE}")
        raise refusal(cell, wanted)

    return read


def _parser(type: Type, name: str, question: str) -> tuple[Callable[[Any], Any], str]:
    """A function that gives a cell's value or else None, and the words for what it accepts."""
    match type.kind:
        case "int" | "float":
            return _amount_reader(
                type, name, question
            ), "a whole number" if type.kind == "int" else "a number"
        case "date":
            return _date, "a date, such as 2024-01-31"
        case "literal":
            return _option_reader(type), f"one of {', '.join(map(repr, type.options))}"
        case "bool":
            return spellings.read_boolean, "yes or no"
        case "str":
            return _text_reader(type), "text"
    readers = (_amount_reader(type, name, question), spellings.read_boolean, _text_reader(type))
    return lambda cell: next(
        (value for read in readers if (value := read(cell)) is not None), None
    ), "a value"


def _as_bounds(cell: Any, parse: Callable[[Any], Any]) -> Between | None:
    """A `Between`, or one as `str` writes it."""
    if isinstance(cell, str) and (found := _BOUNDS.fullmatch(cell)):
        cell = Between(found[2], found[4], found[1] == "more than", found[3] == "less than")
    if not isinstance(cell, Between):
        return None
    ends = {side: parse(end) for side in ("low", "high") if (end := getattr(cell, side)) is not None}
    return None if None in ends.values() else replace(cell, **ends)


def _within_limits(value: Any, type: Type) -> Any:
    bounds = value if isinstance(value, Between) else Between(value, value)
    if bounds.is_empty:
        raise FactError("", f"Nothing is {value}. Correct one of the two.")
    too_low = Between(type.min, bounds.high, high_open=bounds.high_open).is_empty
    if too_low or Between(bounds.low, type.max, bounds.low_open).is_empty:
        limits = f"{Between(type.min, type.max)} {type.unit}".strip()
        raise FactError("", f"{write_value(value)} is out of range. Give a value that is {limits}.")
    return value


def _amount_reader(type: Type, name: str, question: str) -> Callable[[Any], Any]:
    unit, wording = type.unit or units.unit_in_name(name, question), f"{name} {question}".strip()
    # 5K may be five kilometres, and 45k is 45 if the policy counts in thousands.
    is_measure = units.is_known(unit) and not units.currency_symbol(unit)
    may_scale = not (is_measure or re.search(r"(?i)(?:thousand|[mb]illion)s|_k\b", wording))

    def converted(cell: str) -> Fraction | None:
        if isinstance(cell, Spelled) and cell.doubt:
            raise FactError("", cell.doubt)
        text = spellings.meaning_of(cell)
        if not (amount := spellings.split_amount(text)):
            return None
        number, words = amount
        if _TWO_READINGS.fullmatch(text.strip()):
            readings = f"{write_number(number * 1000)} or {write_number(number)}"
            raise refusal(cell, f"{readings}, since the point may mark thousands or decimals")
        if not may_scale and _SCALE_LETTER.search(text):
            raise refusal(cell, "the number without its letter, which may be a scale or a unit")
        if _MISPLACED_COMMA.search(text):
            raise refusal(cell, "the number without its comma, which may be misplaced")
        # A whole number cannot be a share such as 0.35, and a number in a workbook is its value.
        is_value = type.kind == "int" if words == "%" else isinstance(cell, Spelled) and cell.is_formatted
        try:
            return number if is_value and not unit else units.convert(number, words, unit, wording)
        except InputError as error:
            raise refusal(cell, _PERCENT_OR_SHARE if words == "%" and not unit else str(error)) from None

    def read(cell: Any) -> int | Fraction | None:
        is_text = isinstance(cell, str)
        if is_text and len(cell) < 20 and cell.isdecimal():
            return int(cell)
        number = (
            converted(cell) if is_text and not _PLAIN_NUMBER.fullmatch(cell) else spellings.read_number(cell)
        )
        if number is None or abs(number.numerator) >= _LARGEST_NUMBER * number.denominator:
            return None
        return number.numerator if number.denominator == 1 else number

    return read


def _date(cell: Any) -> date | None:
    text = spellings.meaning_of(cell)
    if (day := spellings.read_date(text)) is None and spellings.read_date(text, day_first=True):
        raise refusal(cell, "a date, such as 2024-01-31, which shows which number is the month")
    return day


def _option_reader(type: Type) -> Callable[[Any], Any]:
    # From the strictest spelling to the loosest. One that two options share names neither.
    keys: list[Callable[[Any], str]] = [str, lambda text: str(text).strip().casefold(), _loose_key]
    tables: list[dict[str, Any]] = [{} for _ in keys]
    for key, table in zip(keys, tables, strict=True):
        for option in type.options:
            table[key(option)] = None if key(option) in table else option

    def read(cell: Any) -> Any:
        for key, table in zip(keys, tables, strict=True):
            if (option := table.get(key(cell))) is not None:
                return option
        number = spellings.read_number(cell) if re.fullmatch(r"-?[\d.,]+", str(cell).strip()) else None
        return next((option for option in type.options if option == number), None)

    return read


def _text_reader(type: Type) -> Callable[[Any], Any]:
    """Any text is allowed, but one that is nearly a word of the policy's must not pass as another word."""
    read_option = _option_reader(type)
    long_words = {word: key for word in type.options if len(key := _loose_key(word)) > 4 and key.isalpha()}

    def read(cell: Any) -> Any:
        text, said = str(cell).strip(), absence(cell)
        is_absent = type.optional if said is None else said is BLANK or said is UNKNOWN
        if is_absent or isinstance(cell, bool) or spellings.is_failed_formula(text):
            return None
        if not type.options:
            return text
        if (word := read_option(text) or read_option(spellings.bare_value(text))) is not None:
            return word
        key = _loose_key(text)
        for word in type.options:
            if key == _loose_key(word) or (word in long_words and _is_a_slip(key, long_words[word])):
                raise refusal(cell, f"{word!r} if that is meant, or else list both in a Literal")
        return text

    return read


def _is_a_slip(one: str, other: str) -> bool:
    """Whether one letter is left out, added, moved or changed."""
    if abs(len(one) - len(other)) > 1:
        return False
    ones, others = ({word[:at] + word[at + 1 :] for at in range(len(word))} for word in (one, other))
    # Short words that differ in a letter are often both meant, as Iceland and Ireland are.
    may_differ = len(other) > 7 or sorted(one) == sorted(other)
    return one in others or other in ones or (may_differ and bool(ones & others))


def _loose_key(text: Any) -> str:
    """`Full time` is `full-time` and `Café` is `cafe`, but `-1` is not `1`, nor is `A-` the same as `A`."""
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", str(text)))
    return re.sub(r"(?<=[^\W\d_])[\s_-]+(?=[^\W_])", "", text.strip().casefold())


def plain_value(value: Any) -> Any:
    """An exact value with floats for its fractions, and lists for its tuples."""
    if type(value) is bool or type(value) is int:
        return value
    if isinstance(value, Fraction):
        return value.numerator if value.denominator == 1 else float(value)
    if isinstance(value, tuple | list):
        return [plain_value(item) for item in value]
    if isinstance(value, dict):
        return {key if isinstance(key, str) else write_value(key): plain_value(v) for key, v in value.items()}
    return value


def json_value(value: Any) -> Any:
    """As `plain_value`, with dates, bounds and `UNKNOWN` as text that reads back as them."""
    value = plain_value(value)
    if isinstance(value, list):
        return [json_value(item) for item in value]
    if isinstance(value, dict):
        return {key: json_value(item) for key, item in value.items()}
    if value is UNKNOWN:
        return UNKNOWN.value
    return str(value) if isinstance(value, date | Between) else value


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
