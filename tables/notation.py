"""What `1.250` and `01/02/2024` mean in a table. The user settles that, and other cells never do."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from ..support import InputError
from ..support.spellings import Spelled, read_date, read_quantity
from .rows import Rows

DecimalMark = Literal["point", "comma"]
DateOrder = Literal["day-first", "month-first"]

_ONE_MARK = re.compile(r"(?<![\d.,])(\d+)([.,])(\d+)(?![.,]?\d)")
# Dollars and pounds are never written with a decimal comma after them.
_EITHER_MARK = re.compile(r"(?<![\d.,])(?:[1-9]\d{0,2}\.|(?<![$£])[1-9]\d{0,2},)\d{3}(?![.,]?\d)")
_DECIMAL_COMMA = re.compile(
    r"(?<![\d.,$£])(?:\d+,\d\d?|0,\d+|\d+(?:\.\d{3})+,\d+|\d+(?:\.\d{3}){2,})(?![\d,.])"
)
_DAY_AND_MONTH = re.compile(r"(?<![\d/.-])\d\d?[-/.]\d\d?[-/.]\d{4}")


@dataclass(frozen=True)
class Notation:
    """How a table writes numbers and dates.

    `doubt` is why it may have decimal commas, though the user has not said so. A number that would then
    have another value is refused.
    """

    decimal_mark: DecimalMark | None = None
    date_order: DateOrder | None = None
    doubt: str = ""

    def read(self, cell: Any) -> Any:
        """The cell, marked with what it means as a number or a date if that depends on the table."""
        if type(cell) is not str or cell.isalnum() or cell.lstrip().startswith(("{", "[")):
            return cell
        if self.doubt and _EITHER_MARK.search(cell):
            return Spelled.of(cell, doubt=f"{cell[:40]!r} has two readings, since {self.doubt}.")
        meaning = _DAY_AND_MONTH.sub(self._as_iso, cell) if self.date_order else cell
        meaning = _ONE_MARK.sub(self._with_point, meaning) if self.decimal_mark else meaning
        return cell if meaning == cell else Spelled.of(cell, meaning)

    def _as_iso(self, found: re.Match[str]) -> str:
        return str(read_date(found[0], day_first=self.date_order == "day-first") or found[0])

    def _with_point(self, found: re.Match[str]) -> str:
        whole, mark, rest = found.groups()
        if mark == ("." if self.decimal_mark == "point" else ","):
            return f"{whole}.{rest:0<4}"  # Four digits cannot be a group of thousands.
        return whole + rest if _EITHER_MARK.fullmatch(found[0]) else found[0]


def notation_of(rows: Rows, decimal_mark: DecimalMark | None, date_order: DateOrder | None) -> Notation:
    """The notation that the user has stated, with any doubt that the table's first rows raise."""
    if decimal_mark not in (None, "point", "comma") or date_order not in (None, "day-first", "month-first"):
        raise InputError("A decimal mark is point or comma, and a date order is day-first or month-first.")
    if decimal_mark:
        return Notation(decimal_mark, date_order)
    if rows.separator == ";":
        return Notation(None, date_order, "files with semicolons often have decimal commas")
    for row in rows.sample:
        for cell in row.cells.values():
            if type(cell) is str and _DECIMAL_COMMA.search(cell) and read_quantity(cell):
                return Notation(None, date_order, f"{rows.place(row)} has {cell[:40]!r}")
    return Notation(None, date_order)


def how_to_settle(cell: Any) -> str:
    """The advice for a cell that was refused, if it has two readings."""
    if isinstance(cell, str) and not read_date(cell) and read_date(cell, day_first=True):
        return "Say which with --date-order day-first or --date-order month-first."
    if isinstance(cell, str) and _EITHER_MARK.search(cell) and ("." in cell or getattr(cell, "doubt", "")):
        return "Say which with --decimal-mark point or --decimal-mark comma."
    return ""
