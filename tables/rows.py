"""A table's rows as its source holds them, before any column has a meaning."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NamedTuple

from ..support import InputError
from .text import tidy_text

if TYPE_CHECKING:
    import polars as pl

_RECORDS_SEARCHED = 1_000


class Row(NamedTuple):
    """`number` is the row or line where the user finds it. `fault` says why it is unreadable, if it is."""

    number: int
    cells: dict[str, Any]
    fault: str = ""


@dataclass(frozen=True)
class Rows:
    """The rows of a table that are not empty. They are read as they are needed, and only once.

    Attributes:
        name: What messages call the table.
        titles: The title in the source for each column's name. They differ if it is empty or repeated.
        fixed: Whether the columns are all known. If not, as in JSON, they are those of the first record.
        unit: What `Row.number` counts.
        schema: The columns' types, if the source has them.
    """

    name: str
    titles: dict[str, str]
    remaining: Iterator[Row]
    fixed: bool = True
    unit: str = "row"
    schema: "pl.Schema | None" = None

    def __iter__(self) -> Iterator[Row]:
        return self.remaining

    @property
    def columns(self) -> list[str]:
        return list(self.titles)

    def place(self, number: int) -> str:
        return f"{self.unit} {number}"


def column_key(title: str) -> str:
    """Equal for all spellings of a column's title."""
    return " ".join(title.replace("_", " ").casefold().split()).strip("\ufeff\"':* ")


def short_list(items: list[str], separator: str = ", ", most: int = 5) -> str:
    """The first few places or titles for a message, and how many more there are."""
    hidden = len(items) - most
    return separator.join(items[:most]) + (f" and {hidden:,} more" if hidden > 0 else "")


def rows_of_records(name: str, records: Iterable[tuple[int, Any]], unit: str = "row") -> Rows:
    """`records` pairs each number with a dict, or with the error that stopped it from being read."""
    rows = _record_rows(records)
    first: list[Row] = []
    for row in islice(rows, _RECORDS_SEARCHED):
        first.append(row)
        if not row.fault:
            return Rows(name, {key: key for key in row.cells}, chain(first, rows), fixed=False, unit=unit)
    if first:
        raise InputError(f"{name}, {unit} {first[0].number}: {first[0].fault}")
    raise InputError(f"{name} has no rows. Add one row for each case.")


def _record_rows(records: Iterable[tuple[int, Any]]) -> Iterator[Row]:
    for number, record in records:
        if isinstance(record, dict):
            # `{}` is a record of which nothing is known. One with only empty cells is an empty row.
            if not record or not all(map(is_blank, record.values())):
                yield Row(number, record)
        elif isinstance(record, Exception):
            yield Row(number, {}, str(record))
        elif record is not None:
            yield Row(number, {}, 'it is not a record. Write it as {"question": ..., "answer": ...}.')


def rows_of_typed(name: str, schema: "pl.Schema", records: Iterable[dict[str, Any]]) -> Rows:
    return Rows(name, {key: key for key in schema}, _record_rows(enumerate(records, 1)), schema=schema)


def is_blank(value: Any) -> bool:
    """Whether a cell is empty. pandas marks that with NaN, the only value that is unequal to itself."""
    return not value.strip() if isinstance(value, str) else value is None or value != value


def cell_text(value: Any) -> str:
    """A cell of any type, as the text that a spreadsheet would show. A list has an item to a line."""
    if isinstance(value, list | tuple):
        return "\n".join(filter(None, map(cell_text, value)))
    if is_blank(value):
        return ""
    if isinstance(value, Mapping):
        value = json.dumps(value, ensure_ascii=False, default=str)
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    elif isinstance(value, bytes):
        value = value.decode(errors="replace")
    return tidy_text(encodable(str(value)))


def encodable(text: str) -> str:
    """JSON can spell half a surrogate pair, which no file or request can carry. It becomes "?"."""
    return text if text.isascii() else text.encode(errors="replace").decode()
