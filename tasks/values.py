"""Read a table's numbers and dates. The other cells settle what one cell leaves open."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

from ..support import InputError
from ..support.spellings import find_dates, read_date, read_quantity, write_number
from ..support.units import units_differ
from ..tables.rows import Row, Rows

ValueKind = Literal["number", "date"]
Cells = dict[str, Any]

_DECIMAL_COMMA = re.compile(r"\d,(?:\d\d?|\d{4,})(?![\d,.])|\d\.\d{3}[,.]\d|(?<!\d)0,\d")
_DECIMAL_POINT = re.compile(r"\d\.(?:\d\d?|\d{4,})(?![\d,.])|\d,\d{3}[,.]\d|(?<!\d)0\.\d")
_EITHER_MARK = re.compile(r"(?<![\d.,])[1-9]\d{0,2}[.,]\d{3}(?![\d.,])")
_DAY_AND_MONTH = re.compile(r"(?<![\d/.-])(\d\d?)[-/.](\d\d?)[-/.]\d{4}")
# Codes such as 007 and 1a name a category, and are no amounts.
_CODE = re.compile(r"0\d+|\d+[a-jA-J]")
_ROWS_CONSULTED = 1_000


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


def with_plain_values(rows: Rows, holds_values: Callable[[str], bool]) -> Iterator[tuple[Row, Cells]]:
    """Each row, and its cells with those such as `1.250` and `01/02/2024` in a spelling that has one meaning.

    Args:
        rows: The table. Only its first rows are consulted, so that the rest can be read as a stream.
        holds_values: Whether the column with this name is meant to hold numbers or dates.
    """
    first = list(islice(rows, _ROWS_CONSULTED))
    respell = respelling(first, set(filter(holds_values, {column for row in first for column in row.cells})))
    return ((row, respell(row.cells)) for row in chain(first, rows))


def respelling(rows: Sequence[Row], columns: Collection[str]) -> Callable[[Cells], Cells]:
    """A function that respells the ambiguous numbers and dates in `columns`, going by the other `rows`."""

    def texts_in(cells: Cells) -> dict[str, str]:
        return {column: cell for column in columns if isinstance(cell := cells.get(column), str)}

    texts = {text for row in rows[:_ROWS_CONSULTED] for text in texts_in(row.cells).values()}
    has_commas, has_points = _decimal_marks([text for text in texts if read_quantity(text)])
    decimal_comma, day_first = has_commas and not has_points, _is_day_first(texts)
    if not decimal_comma and day_first is None:
        return lambda cells: cells

    def plain(text: str) -> str:
        if day_first is not None and (day := read_date(text, day_first=day_first)):
            return day.isoformat()
        if decimal_comma and read_quantity(text, decimal_comma=True):
            return _EITHER_MARK.sub(lambda found: found[0].replace(".", "").replace(",", "."), text)
        return text

    return lambda cells: cells | {column: plain(text) for column, text in texts_in(cells).items()}


def _decimal_marks(texts: Collection[str]) -> tuple[bool, bool]:
    """Whether some text surely has a decimal comma, and whether some text surely has a decimal point."""
    return any(map(_DECIMAL_COMMA.search, texts)), any(map(_DECIMAL_POINT.search, texts))


def _is_day_first(texts: Iterable[str]) -> bool | None:
    """None unless some date shows its order, and no other shows the opposite."""
    pairs = [(int(found[1]), int(found[2])) for found in map(_DAY_AND_MONTH.search, texts) if found]
    orders = {first > 12 for first, second in pairs if max(first, second) > 12}
    return orders.pop() if len(orders) == 1 else None


def _read_numbers(places: Mapping[str, str]) -> Values:
    has_commas, has_points = _decimal_marks(places)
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
    day_first = _is_day_first(places)
    spellings = {}
    for text, place in places.items():
        if (day := read_date(text, day_first=day_first)) is None:
            fault = "has two readings" if read_date(text, day_first=True) else "is not a whole, real date"
            raise InputError(
                f"{place}: {text[:40]!r} {fault}. Write it as YYYY-MM-DD, or pass --answers spans."
            )
        spellings[text] = day.isoformat()
    return Values(spellings)
