"""Reads one value by its type, from JSON or from text as people type it, and writes values out again."""

import re
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import Any

from ..support.spellings import read_boolean, read_date, read_number, read_quantity, write_number
from ._errors import FactError
from ._types import Type

BLANK = ""  # What is read from a cell that says nothing.
_LARGEST_NUMBER = 10**100
_CONTAINERS = (dict, list, tuple)
_UNITS = (
    ("minute", "hour", "day", "week", "month", "year|yr"),
    ("kilogram|kilo|kg", "pound|lb"),
    ("kilometre|kilometer|km", "mile", "centimetre|centimeter|cm", "inche|inch"),
)
_NOT_IN_A_NAME = re.compile(r"[\W_]+")


def name_key(name: object) -> str:
    """What the spellings of a name share, such as `Credit Score` and `credit_score`."""
    return _NOT_IN_A_NAME.sub("", str(name)).casefold()


def is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else isinstance(cell, float) and cell != cell


def says_none(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and cell.strip().lower() in ("null", "none"))


def refusal(cell: Any, wanted: str, path: str = "") -> FactError:
    if isinstance(cell, dict | list | tuple):
        written = "A record" if isinstance(cell, dict) else "A list"
    elif isinstance(cell, int | Fraction) and abs(cell) >= _LARGEST_NUMBER:
        written = "So large a number"
    else:
        written = repr(cell[:60]) if isinstance(cell, str) else str(cell)[:60]
    return FactError(path, f"{written} cannot be read. Give {wanted}.")


def cell_reader(type: Type, wording: str) -> Callable[[Any], Any]:
    """A function that reads one value, not a record or a list. It raises a `FactError` with no path."""
    if type.kind == "literal":
        parse, wanted = _option_reader(type), f"one of {', '.join(map(repr, type.options))}"
    else:
        parse, wanted = _READERS[type.kind]

    def read(cell: Any) -> Any:
        if isinstance(cell, _CONTAINERS) or (isinstance(cell, int) and abs(cell) >= _LARGEST_NUMBER):
            raise refusal(cell, wanted)
        if is_blank(cell):
            return BLANK
        value = None if cell is None else parse(cell)
        if says_none(cell) and (value is None or (type.kind == "str" and type.optional)):
            return None if type.optional else BLANK
        if value is None:
            is_ambiguous = type.kind == "date" and read_date(cell, day_first=True)
            raise refusal(
                cell, f"{wanted}, which shows which number is the month" if is_ambiguous else wanted
            )
        if type.kind in ("int", "float") and isinstance(cell, str) and not cell[-1].isdigit():
            _check_unit(cell, type, wording.lower())
        return value

    return read


def _check_unit(cell: str, type: Type, wording: str) -> None:
    """Refuse `2 years` for a number of months, and `35%` where the policy may expect 0.35."""
    unit = getattr(read_quantity(cell), "unit", "").lower().removesuffix("s")
    if unit in ("%", "percent") and type.kind == "float" and not re.search("%|per ?cent|pct", wording):
        raise refusal(cell, "a plain number, since the policy may expect 35% as either 35 or 0.35")
    for units in _UNITS:
        named = [other for other in units if re.search(rf"(?<![a-z])(?:{other})s?(?![a-z])", wording)]
        if named and re.fullmatch("|".join(units), unit) and not re.fullmatch("|".join(named), unit):
            raise refusal(cell, f"the number in {named[0].partition('|')[0]}s")


def _number(cell: Any) -> int | Fraction | None:
    if isinstance(cell, str) and len(cell) < 20 and cell.isdecimal():
        return int(cell)
    if isinstance(cell, float | Decimal):
        written = Decimal(str(cell))
        is_usable = written.is_finite() and abs(written.adjusted()) < 400
        number = Fraction(*written.as_integer_ratio()) if is_usable else None
    else:
        number = read_number(cell)
    if number is None or abs(number.numerator) >= _LARGEST_NUMBER * number.denominator:
        return None
    return number.numerator if number.denominator == 1 else number


def _whole_number(cell: Any) -> int | None:
    return number if isinstance(number := _number(cell), int) else None


def _text(cell: Any) -> str | None:
    if isinstance(cell, str):
        return cell.strip()
    return str(cell) if isinstance(cell, int | float | date) and not isinstance(cell, bool) else None


def _date(cell: Any) -> date | None:
    try:
        return date.fromisoformat(cell) if len(cell) == 10 and cell[7] == "-" else read_date(cell)
    except (TypeError, ValueError):
        return read_date(cell)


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
        number = _whole_number(cell)
        return number if number in type.options else None

    return read


def _loose_key(text: Any) -> str:
    """`Full time` is `full-time`, but `-1` is not `1`, nor is `A-` the same as `A`."""
    return re.sub(r"(?<=[^\W\d_])[\s_-]+(?=[^\W_])", "", str(text).strip().casefold())


_READERS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "bool": (read_boolean, "yes or no"),
    "int": (_whole_number, "a whole number"),
    "float": (_number, "a number"),
    "str": (_text, "text"),
    "date": (_date, "a date, such as 2024-01-31"),
    "any": (
        lambda cell: next(v for v in (_number(cell), read_boolean(cell), cell) if v is not None),
        "a value",
    ),
}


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
    """As `plain_value`, with dates as ISO text."""
    value = plain_value(value)
    if isinstance(value, list):
        return [json_value(item) for item in value]
    if isinstance(value, dict):
        return {key: json_value(item) for key, item in value.items()}
    return value.isoformat() if isinstance(value, date) else value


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
