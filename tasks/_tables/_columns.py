"""Which of a table's columns is which of ours."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from ...support import InputError
from ._grid import Grid

COLUMNS = ("document", "scenario", "question", "answer", "history", "rationale", "id", "split")


class ColumnNames:
    """Our column names, and what the user says that the table calls them."""

    def __init__(self, renamed: Mapping[str, str] | None) -> None:
        self._renamed = {_header_key(ours): theirs for ours, theirs in (renamed or {}).items()}
        for ours, theirs in self._renamed.items():
            if ours not in COLUMNS:
                raise InputError(
                    f"--column {ours}={theirs}: the name before '=' must be one of {', '.join(COLUMNS)}."
                )
        self._keys = {ours: _header_key(theirs) for ours, theirs in self._renamed.items()}
        # A column that was given one meaning does not also keep the meaning of its own name.
        claimed = {*self._keys, *self._keys.values()}
        self._keys |= {ours: ours for ours in COLUMNS if ours not in claimed}

    def count_in(self, cells: Iterable[str | None]) -> int:
        """How many of these cells name a column, which is what marks a header row."""
        return len({_header_key(cell) for cell in cells if cell} & set(self._keys.values()))

    def locate(self, grid: Grid, required: Iterable[str]) -> dict[str, int]:
        """The position of each of our columns that the table has."""
        keys = [_header_key(title) for title in grid.header]
        positions = {}
        for ours, key in self._keys.items():
            found = [position for position, other in enumerate(keys) if other == key]
            if len(found) > 1:
                raise InputError(
                    f"{grid.name}: columns {found[0] + 1} and {found[1] + 1} are both called "
                    f"{grid.header[found[0]]!r}. Rename or remove one."
                )
            if found:
                positions[ours] = found[0]
        for ours in (*self._renamed, *required):
            if ours not in positions:
                raise InputError(self.describe_missing(ours, grid, positions))
        return positions

    def describe_missing(self, ours: str, grid: Grid, positions: Mapping[str, int]) -> str:
        wanted = self._renamed.get(ours, ours)
        spare = {_header_key(title): title for title in spare_titles(grid, positions)}
        likely = [spare[key] for key in get_close_matches(_header_key(wanted), spare, n=1)]
        titles = ", ".join(repr(title[:40]) for title in grid.header[:20] if title)
        advice = f"Name it with --column {ours}={likely[0] if likely else 'NAME'}"
        if ours == "document":
            advice += ", or give one policy for all rows with --document FILE"
        return f"{grid.name} has no column {wanted!r}; its columns are {titles}. {advice}."


def spare_titles(grid: Grid, positions: Mapping[str, int]) -> list[str]:
    """The columns that have no meaning to us."""
    return [title for index, title in enumerate(grid.header) if title and index not in positions.values()]


def _header_key(title: str) -> str:
    return " ".join(title.replace("_", " ").casefold().split()).strip("\ufeff\"':* ")
