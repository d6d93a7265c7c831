"""A table's rows as its source holds them, before any column has a meaning."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NamedTuple

from ..support import InputError
from .text import tidy_text

if TYPE_CHECKING:
    import polars as pl

# For each of our names, the user's title or column number, or several.
ColumnChoices = Mapping[str, str | int | Sequence[str | int]]

_ROWS_SAMPLED = 1_000


class Row(NamedTuple):
    """`number` is the row or line where the user finds it. `fault` says why it is unreadable, if it is."""

    number: int
    cells: dict[str, Any]
    fault: str = ""


@dataclass
class Rows:
    """The rows of a table that are not empty. They are read as they are needed, and only once.

    Attributes:
        name: What messages call the table.
        titles: The title in the source for each column's name. They differ if it is empty or repeated.
        pieces: What is left to read, such as lines of text. Other processes can be given these to `parse`.
        parse: Makes rows of some pieces.
        fixed: Whether the columns are all known. If not, as in JSON, they are those of the first records.
        unit: What `Row.number` counts.
        schema: The columns' types, if the source has them.
        separator: What stands between the cells of a text file.
    """

    name: str
    titles: dict[str, str]
    pieces: Iterator[Any]
    parse: Callable[[Iterable[Any]], Iterator[Row]] = iter
    fixed: bool = True
    unit: str = "row"
    schema: "pl.Schema | None" = None
    separator: str = ""

    def __iter__(self) -> Iterator[Row]:
        return self.parse(self.pieces)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"pieces": iter(()), "schema": None, "sample": []}

    @cached_property
    def sample(self) -> list[Row]:
        """The first rows, which are not used up."""
        first = list(islice(self.pieces, _ROWS_SAMPLED))
        self.pieces = chain(first, self.pieces)
        return list(self.parse(first))

    def place(self, number: int) -> str:
        return f"{self.unit} {number}"

    def find(self, wanted: str) -> str | None:
        """The column that has this title, or else this number, counted from 1."""
        key, numbered = column_key(wanted), dict(enumerate(self.titles, 1))
        found = [at for at, name in numbered.items() if column_key(self.titles[name] or name) == key]
        if len(found) > 1:
            raise InputError(
                f"{self.name}: columns {found[0]} and {found[1]} are both called {numbered[found[0]]!r}. "
                "Rename or remove one."
            )
        if not found and key.isdecimal() and self.fixed:
            return numbered.get(int(key[:9]))
        return numbered[found[0]] if found else None


def chosen_titles(choices: ColumnChoices | None) -> list[tuple[str, str]]:
    """Each of our names with each title that is given for it."""
    return [
        (ours, str(title))
        for ours, theirs in (choices or {}).items()
        for title in ([theirs] if isinstance(theirs, str | int) else theirs)
    ]


def column_key(title: str) -> str:
    """Equal for all spellings of a column's title."""
    return " ".join(re.sub("[-_]", " ", title).casefold().split()).strip("\ufeff\"':* ")


def short_list(items: list[str], separator: str = ", ", most: int = 5) -> str:
    """The first few places or titles for a message, and how many more there are."""
    hidden = len(items) - most
    return separator.join(items[:most]) + (f" and {hidden:,} more" if hidden > 0 else "")


def rows_of_records(
    name: str,
    pieces: Iterable[Any],
    unit: str = "row",
    parse: Callable[[Iterable[Any]], Iterator[Row]] | None = None,
) -> Rows:
    """Unless there is a `parse` for them, the pieces are as `record_rows` takes them."""
    rows = Rows(name, {}, iter(pieces), parse or record_rows, fixed=False, unit=unit)
    if not rows.sample:
        raise InputError(f"{name} has no rows. Add one row for each case.")
    if all(row.fault for row in rows.sample):
        raise InputError(f"{name}, {unit} {rows.sample[0].number}: {rows.sample[0].fault}")
    rows.titles = {key: key for row in rows.sample for key in row.cells}
    return rows


def record_rows(records: Iterable[tuple[int, Any]]) -> Iterator[Row]:
    """`records` pairs each number with a dict, or with the error that stopped it from being read."""
    for number, record in records:
        if isinstance(record, dict):
            # `{}` is a record of which nothing is known. One with only empty cells is an empty row.
            if not (record and all(map(is_blank, record.values()))):
                yield Row(number, record)
        elif isinstance(record, Exception):
            yield Row(number, {}, str(record))
        elif record is not None:
            yield Row(number, {}, 'it is not a record. Write it as {"question": ..., "answer": ...}.')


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
