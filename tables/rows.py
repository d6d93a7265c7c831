"""A table's rows as its source holds them, before any column has a meaning."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

from ..support import InputError
from ..support.spellings import read_quantity
from .text import tidy_text

# For each of our names, the user's title or column number, or several.
ColumnChoices = Mapping[str, str | int | Sequence[str | int]]
NOT_A_RECORD = 'this is not a record. Write it as {"name": value, ...}.'
_ROWS_SAMPLED = 1_000
_TOTAL = re.compile(r"(?i)(?:grand )?totals?:?|sum|average|mean")


class Row(NamedTuple):
    """`number` is the row or line where the user finds it. `fault` says why it is unreadable, if it is."""

    number: int
    cells: dict[str, Any]
    fault: str = ""


def record_rows(records: Iterable[tuple[int, Any]]) -> Iterator[Row]:
    """`records` pairs each number with a dict, or with the error that stopped it from being read."""
    for number, record in records:
        if isinstance(record, dict):
            # `{}` is a record of which nothing is known. One with only empty cells is an empty row.
            if not (record and all(map(is_blank, record.values()))):
                yield Row(number, record)
        elif record is not None:
            yield Row(number, {}, str(record) if isinstance(record, Exception) else NOT_A_RECORD)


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
        schema: The columns' types as polars gives them, if the source has them.
        separator: What stands between the cells of a text file.
    """

    name: str
    titles: dict[str, str]
    pieces: Iterator[Any]
    parse: Callable[[Iterable[Any]], Iterator[Row]] = record_rows
    fixed: bool = True
    unit: str = "row"
    schema: Any = None
    separator: str = ""

    def __post_init__(self) -> None:
        if not self.fixed:
            if not self.sample:
                raise InputError(f"{self.name} has no rows. Add one row for each case.")
            if all(row.fault for row in self.sample):
                raise InputError(f"{self.name}, {self.place(self.sample[0])}: {self.sample[0].fault}")
            self.titles = {key: key for row in self.sample for key in row.cells}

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

    def place(self, row: Any) -> str:
        """Where a person finds a row, such as "row 7"."""
        return f"{self.unit} {row.number}"

    def find(self, wanted: str) -> str | None:
        """The column that has this title, or else this number, counted from 1."""
        key, numbered = column_key(wanted), dict(enumerate(self.titles, 1))
        found = [at for at, name in numbered.items() if column_key(self.titles[name] or name) == key]
        if len(found) > 1:
            raise InputError(f"{self.name}: columns {found[0]} and {found[1]} are both {key!r}. Rename one.")
        if not found and key.isdecimal() and self.fixed:
            return numbered.get(int(key[:9]))
        return numbered[found[0]] if found else None

    def lack_of(self, ours: str, title: str) -> str:
        """The message for a column that is wanted as `ours`, and is not there."""
        by_key = {column_key(name): name for name in self.titles}
        alike = get_close_matches(column_key(title), by_key, n=1)
        advice = f"Name it with --column {ours}={by_key[alike[0]] if alike else 'NAME'}"
        return f"{self.name} has no column {title!r}; its columns are {quoted(self.titles)}. {advice}"

    def chosen(self, ours: str, title: str) -> str:
        """The column that `--column OURS=TITLE` names."""
        if column := self.find(title):
            return column
        raise InputError(f"{self.lack_of(ours, title)}.")


def chosen_titles(choices: ColumnChoices | None) -> Iterator[tuple[str, str]]:
    """Each of our names with each title that is given for it."""
    for ours, theirs in (choices or {}).items():
        for title in [theirs] if isinstance(theirs, str | int) else theirs:
            yield ours, str(title)


def unused_title(name: str, titles: Iterable[str]) -> str:
    """The title for a column that we add. The table's own columns stay as they are."""
    taken = {title.strip().casefold() for title in titles}
    while name.casefold() in taken:
        name = f"predicted_{name}"
    return name


def column_key(title: str) -> str:
    """Equal for all spellings of a column's title."""
    return " ".join(re.sub("[-_]", " ", title).casefold().split()).strip("\ufeff\"':* ")


def short_list(items: list[str], separator: str = ", ", most: int = 5) -> str:
    """The first few places or titles for a message, and how many more there are."""
    hidden = len(items) - most
    return separator.join(items[:most]) + (f" and {hidden:,} more" if hidden > 0 else "")


def quoted(titles: Iterable[str]) -> str:
    return short_list([repr(title[:40]) for title in titles], most=20)


def is_blank(value: Any) -> bool:
    """Whether a cell is empty. pandas marks that with NaN, the only value that is unequal to itself."""
    return not value.strip() if isinstance(value, str) else value is None or value != value


def is_total(cells: Iterable[Any], above: Iterable[Any]) -> bool:
    """Whether a row has a word such as "Total", only numbers after it, and gaps that a case would fill."""
    texts = list(filter(None, map(cell_text, cells)))
    has_gaps = 0 < len(texts) < sum(not is_blank(cell) for cell in above)
    return has_gaps and bool(_TOTAL.fullmatch(texts[0])) and all(map(read_quantity, texts[1:]))


def cell_text(value: Any) -> str:
    """A cell of any type, as the text that a spreadsheet would show. A list has an item to a line."""
    if isinstance(value, list | tuple):
        return "\n".join(filter(None, map(cell_text, value)))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    elif isinstance(value, bytes):
        value = value.decode(errors="replace")
    return "" if is_blank(value) else tidy_text(as_text(value))


def as_text(value: Any) -> str:
    """Records and lists become JSON. Half a surrogate pair, which no file or request can carry, becomes ?."""
    is_nested = isinstance(value, list | tuple | Mapping)
    text = json.dumps(value, ensure_ascii=False, default=str) if is_nested else str(value)
    return text if text.isascii() else text.encode(errors="replace").decode()
