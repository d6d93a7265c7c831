"""A table held in memory, within the limits for that."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...support import InputError
from .._limits import MAX_COLUMNS, MAX_ROWS, MAX_TABLE_BYTES, MAX_UNPACKED_BYTES, check_file, check_limit
from ._rows import Row, Rows, cell_text, encodable, is_blank
from ._sources import TableSource, open_rows

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Grid:
    """All the rows of `source`, and the title of every column that any of them has."""

    source: Rows
    titles: dict[str, str]
    rows: list[Row]

    @property
    def name(self) -> str:
        return self.source.name

    def place(self, row: Row) -> str:
        return self.source.place(row.number)

    def to_frame(self) -> "pl.DataFrame":
        import polars as pl

        if self.source.schema is not None:
            return pl.DataFrame([row.cells for row in self.rows], schema=self.source.schema)
        columns = {}
        for name, title in self.titles.items():
            values = [row.cells.get(name) for row in self.rows]
            if title or not all(map(is_blank, values)):
                columns[encodable(name)] = _series(
                    [v or None for v in values] if self.source.fixed else values
                )
        return pl.DataFrame(columns)


def read_grid(source: TableSource, expected: Iterable[str]) -> Grid:
    if isinstance(source, str | Path) and not str(source).startswith("hf:"):
        check_file(Path(source).expanduser(), MAX_TABLE_BYTES)
    opened = open_rows(source, expected)
    titles, rows, size = dict(opened.titles), [], 0
    for row in opened:
        if row.cells or row.fault:
            rows.append(row)
        if len(rows) > MAX_ROWS:
            raise InputError(f"{opened.name} has more rows than the limit of {MAX_ROWS:,}. Use a part of it.")
        if not opened.fixed:
            titles.update(zip(row.cells, row.cells, strict=True))
        if opened.schema is not None:
            # A frame or a Parquet file stores a repeated document once, but its rows do not.
            size += sum(len(cell) for cell in row.cells.values() if isinstance(cell, str))
            check_limit(opened.name, size, MAX_UNPACKED_BYTES, "or more characters")
    check_limit(opened.name, len(titles), MAX_COLUMNS, "columns")
    if not rows:
        raise InputError(f"{opened.name} has no rows. Add one row for each case.")
    return Grid(opened, titles, rows)


def _series(values: list[Any]) -> "pl.Series":
    """A column in its own type, or as text where its values have no type in common."""
    import polars as pl

    if all(value is None or isinstance(value, str) for value in values):
        return pl.Series([value and encodable(value) for value in values], dtype=pl.String)

    import pyarrow as pa

    try:
        return pl.Series(pa.array(values))
    except (pa.ArrowException, ValueError, TypeError, OverflowError):
        return pl.Series([None if value is None else cell_text(value) for value in values], dtype=pl.String)
