"""Reads one value by its type, from JSON or from text as people type it, and writes values out again."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from typing import Any

from ..support import InputError
from ..support.spellings import (
    FORMULA_ADVICE,
    Spelled,
    bare_value,
    is_failed_formula,
    read_boolean,
    read_date,
    read_number,
    split_amount,
    write_number,
)
from ..support.units import convert, currency_symbol, is_known, unit_in_name
from .errors import FactError
from .types import Type

LARGEST_NUMBER = 10**100
_CONTAINERS = (dict, list, tuple)
_NOT_IN_A_NAME = re.compile(r"[\W_]+")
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
        ends = {
            "more than" if self.low_open else "at least": self.low,
            "less than" if self.high_open else "at most": self.high,
        }
        written = {
            words: write_number(end) if isinstance(end, Fraction) else end for words, end in ends.items()
        }
        return " and ".join(f"{words} {end}" for words, end in written.items() if end is not None) or "n/a"


def name_key(name: object) -> str:
    """What the spellings of a name share, such as `Credit Score` and `credit_score`."""
    return _NOT_IN_A_NAME.sub("", str(name)).casefold()


def is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else isinstance(cell, float) and cell != cell


def says_none(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and cell.strip().lower() in ("null", "none"))


def says_unknown(cell: Any) -> bool:
    return cell is UNKNOWN or (isinstance(cell, str) and cell.strip().lower() in ("n/a", "n.a."))


def refusal(cell: Any, wanted: str, path: str = "") -> FactError:
    if isinstance(cell, dict | list | tuple):
        written = "A record" if isinstance(cell, dict) else "A list"
    elif isinstance(cell, int | Fraction) and abs(cell) >= LARGEST_NUMBER:
        written = "So large a number"
    else:
        written = repr(cell[:60]) if isinstance(cell, str) else str(cell)[:60]
    return FactError(path, f"{written} cannot be read. Give {wanted}.")


def cell_reader(type: Type, name: str = "", question: str = "") -> Callable[[Any], Any]:
    """A function that reads one value, not a record or a list. It raises a `FactError` with no path."""
    parse, wanted = _parser(type, name, question)
    is_ordered = type.kind in ("int", "float", "date")

    read_plain = {"int": _plain_whole, "float": _plain_number, "date": _plain_date}.get(type.kind)
    least, most = type.min, type.max

    def read(cell: Any) -> Any:
        if read_plain and (value := read_plain(cell)) is not None:
            is_within = (least is None or least <= value) and (most is None or value <= most)
            return value if is_within else _within_limits(value, type)
        if isinstance(cell, _CONTAINERS) or (isinstance(cell, int) and abs(cell) >= LARGEST_NUMBER):
            raise refusal(cell, wanted)
        if is_blank(cell):
            return BLANK
        if is_ordered and (bounds := _as_bounds(cell, parse)):
            return _within_limits(bounds, type)
        if says_unknown(cell) and not (type.kind == "literal" and parse(cell) is not None):
            return UNKNOWN
        if isinstance(cell, str) and is_failed_formula(cell):
            raise FactError("", f"{cell.strip()!r} {FORMULA_ADVICE}")
        if is_ordered and isinstance(cell, Spelled) and cell.doubt:
            raise FactError("", cell.doubt)
        value = None if cell is None else parse(cell)
        if says_none(cell) and (value is None or (type.kind == "str" and type.optional)):
            return None if type.optional else BLANK
        if value is None:
            raise refusal(cell, wanted)
        return _within_limits(value, type) if is_ordered else value

    return read


def _plain_whole(cell: Any) -> int | None:
    return int(cell) if cell.__class__ is str and len(cell) < 20 and cell.isdecimal() else None


def _plain_number(cell: Any) -> int | Fraction | None:
    """Most numbers are written as a program writes them, and are far quicker to read than the others."""
    text = repr(cell) if cell.__class__ is float else cell
    if text.__class__ is not str or len(text) > 20:
        return None
    whole, _, decimals = text.partition(".")
    if not (whole.removeprefix("-") + decimals).isdecimal() or (len(decimals) == 3 and text is cell):
        return None
    digits, scale = int(whole + decimals), 10 ** len(decimals)
    return Fraction(digits, scale) if digits % scale else digits // scale


def _plain_date(cell: Any) -> date | None:
    try:
        is_plain = cell.__class__ is str and len(cell) == 10 and cell[7] == "-" and cell[0] != "0"
        return date.fromisoformat(cell) if is_plain else None
    except ValueError:
        return None


def _parser(type: Type, name: str, question: str) -> tuple[Callable[[Any], Any], str]:
    """A function that gives a cell's value or else None, and the words for what it accepts."""
    if type.kind in ("int", "float"):
        return _amount_reader(type, name, question), "a whole number" if type.kind == "int" else "a number"
    if type.kind == "literal":
        return _option_reader(type), f"one of {', '.join(map(repr, type.options))}"
    if type.kind == "str":
        return _word_reader(type) if type.options else _text, "text"
    if type.kind == "date":
        return _date, "a date, such as 2024-01-31"
    return (read_boolean, "yes or no") if type.kind == "bool" else (_anything, "a value")


def _as_bounds(cell: Any, parse: Callable[[Any], Any]) -> Between | None:
    """A `Between`, or one as `str` writes it."""
    if isinstance(cell, Between):
        written, is_open = (cell.low, cell.high), (cell.low_open, cell.high_open)
    elif isinstance(cell, str) and (found := _BOUNDS.fullmatch(cell)):
        written, is_open = (found[2], found[4]), (found[1] == "more than", found[3] == "less than")
    else:
        return None
    # The bound of a whole number need not be whole.
    low, high = (end if end is None else _number(end) or parse(end) for end in written)
    return Between(low, high, *is_open) if (low, high).count(None) == written.count(None) else None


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
    unit = type.unit or unit_in_name(name, question)
    wording = f"{name} {question}".strip()
    # 5K may be five kilometres, and 45k is 45 if the policy counts in thousands.
    is_measure = is_known(unit) and not currency_symbol(unit)
    may_scale = not (is_measure or re.search(r"(?i)(?:thousand|[mb]illion)s|_k\b", wording))

    def converted(cell: str) -> Fraction | None:
        text = cell.meaning if isinstance(cell, Spelled) else cell
        if not (amount := split_amount(text)):
            return None
        number, words = amount
        if _TWO_READINGS.fullmatch(text.strip()):
            readings = f"{write_number(number * 1000)} or {write_number(number)}"
            raise refusal(cell, f"{readings}, since the point may mark thousands or decimals")
        if not may_scale and _SCALE_LETTER.search(text):
            raise refusal(cell, "the number without its letter, which may be a scale or a unit")
        if _MISPLACED_COMMA.search(text):
            raise refusal(cell, "the number without its comma, which may be misplaced")
        if words == "%" and not unit and type.kind == "int":
            return number  # A whole number cannot be a share such as 0.35.
        try:
            return convert(number, words, unit, wording) if words else number
        except InputError as error:
            if words == "%" and not unit:
                raise refusal(cell, _PERCENT_OR_SHARE) from None
            if not unit and isinstance(cell, Spelled) and cell.is_formatted:
                return number
            raise refusal(cell, str(error)) from None

    def read(cell: Any) -> Any:
        number = _number(converted(cell) if isinstance(cell, str) and not cell.isdecimal() else cell)
        return number if type.kind == "float" or isinstance(number, int) else None

    return read


def _number(cell: Any) -> int | Fraction | None:
    """The number that a cell holds with no word beside it."""
    if isinstance(cell, str) and len(cell) < 20 and cell.isdecimal():
        return int(cell)
    if isinstance(cell, float | Decimal):
        written = Decimal(str(cell))
        is_usable = written.is_finite() and abs(written.adjusted()) < 400
        number = Fraction(*written.as_integer_ratio()) if is_usable else None
    elif isinstance(cell, str):
        number = amount[0] if (amount := split_amount(cell)) and not amount[1] else None
    else:
        number = read_number(cell)
    if number is None or abs(number.numerator) >= LARGEST_NUMBER * number.denominator:
        return None
    return number.numerator if number.denominator == 1 else number


def _anything(cell: Any) -> Any:
    return next(value for value in (_number(cell), read_boolean(cell), cell) if value is not None)


def _text(cell: Any) -> str | None:
    if isinstance(cell, str):
        return cell.strip()
    return str(cell) if isinstance(cell, int | float | date) and not isinstance(cell, bool) else None


def _date(cell: Any) -> date | None:
    cell = cell.meaning if isinstance(cell, Spelled) else cell
    if (day := read_date(cell)) is None and read_date(cell, day_first=True):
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
        number = _number(cell.meaning if isinstance(cell, Spelled) else cell)
        return number if number in type.options else None

    return read


def _word_reader(type: Type) -> Callable[[Any], Any]:
    """Any text is allowed, but one that is nearly a word of the policy's must not pass as another word."""
    read_option = _option_reader(type)
    long_words = {word: key for word in type.options if len(key := _loose_key(word)) > 4 and key.isalpha()}

    def read(cell: Any) -> Any:
        if (text := _text(cell)) is None:
            return None
        if (word := read_option(text) or read_option(bare_value(text))) is not None:
            return word
        key = _loose_key(text)
        for word in type.options:
            if key == _loose_key(word) or (word in long_words and _is_a_slip(key, long_words[word])):
                raise refusal(
                    cell, f"{word!r} if that is meant. If not, list both in a Literal in the policy"
                )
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
        return (
            written if "/" not in written and len(written) < 16 else write_number(round(Fraction(value), 4))
        )
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(write_value, value))}]"
    if isinstance(value, dict):
        return f"({', '.join(f'{write_value(key)}: {write_value(item)}' for key, item in value.items())})"
    return "none" if value is None else str(value)
