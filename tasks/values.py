"""Read a column of answers that are numbers or dates."""

import re
from typing import Literal

from ..support import InputError
from ..support.spellings import Spelled, find_dates, read_date, read_quantity, write_number
from ..support.units import units_differ
from ..tables.notation import how_to_settle

ValueKind = Literal["number", "date"]

# Codes such as 007 and 1a name a category, and are no amounts.
_CODE = re.compile(r"0\d+|\d+[a-jA-J]")


def kind_of_value(text: str) -> ValueKind | None:
    if any(not text[: found.start].strip() for found in find_dates(text[:40])) or read_date(text):
        return "date" if read_date(text, day_first=True) or len(text) <= 10 else None
    return "number" if read_quantity(text) and not _CODE.fullmatch(text) else None


def have_one_unit(texts: list[str]) -> bool:
    units = {number.unit for text in texts if (number := read_quantity(text)) and number.unit}
    first = min(units, default="")
    return not any(units_differ(first, unit) for unit in units) and len({u.rstrip("s") for u in units}) <= 3


def read_values(kind: ValueKind, cells: list[str], places: list[str]) -> tuple[list[str | None], str]:
    """Each answer in its one spelling, and the unit that they share. `places` are for messages."""
    values: list[str | None] = []
    units: dict[str, set[str]] = {}
    for cell, place in zip(cells, places, strict=True):
        value, unit = (_read_number if kind == "number" else _read_date)(cell, place) if cell else (None, "")
        if unit not in units and (
            other := next((known for known in units if units_differ(known, unit)), None)
        ):
            raise InputError(
                f"{place}: {cell!r} is not in {other}, as earlier answers are. Use one unit throughout, "
                "or pass --answers spans."
            )
        values.append(value)
        units.setdefault(unit, set()).add(cell)
    # The unit reaches the prompt, so it must not depend on the order of the rows.
    return values, min(
        filter(None, units), key=lambda unit: (-len(units[unit]), -len(unit), unit), default=""
    )


def _read_number(cell: str, place: str) -> tuple[str, str]:
    if isinstance(cell, Spelled) and cell.doubt:
        raise InputError(f"{place}: {cell.doubt} {how_to_settle([cell])}")
    number = read_quantity(cell.meaning if isinstance(cell, Spelled) else cell)
    if number is None or number.value is None or number.unit == "o":  # "5O" is a slip for 50.
        raise InputError(f"{place}: {cell[:40]!r} is not a number. Correct it, or pass --answers spans.")
    return write_number(number.value), number.unit


def _read_date(cell: str, place: str) -> tuple[str, str]:
    if day := read_date(cell.meaning if isinstance(cell, Spelled) else cell):
        return day.isoformat(), ""
    if advice := how_to_settle([cell]):
        raise InputError(f"{place}: {cell[:40]!r} has two readings. {advice}")
    raise InputError(
        f"{place}: {cell[:40]!r} is not a whole, real date. Write it as YYYY-MM-DD, or pass --answers spans."
    )
