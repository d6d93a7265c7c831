"""A table as its source holds it, before any column has a meaning."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ...support import InputError
from .._documents import tidy_text
from .._limits import MAX_COLUMNS, MAX_ROWS, MAX_UNPACKED_BYTES, check_limit

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Row:
    """Cells by column position. `place` is where the user finds the row; `fault` is why it is unreadable."""

    place: str
    cells: Mapping[int, Any]
    fault: str = ""

    def is_empty(self) -> bool:
        return not self.fault and all(is_blank(value) for value in self.cells.values())


@dataclass(frozen=True)
class Grid:
    """A header and the rows that are not empty. `typed` is the same as a frame, if the source was one."""

    name: str
    header: list[str]
    rows: list[Row]
    typed: "pl.DataFrame | None" = None

    def __post_init__(self) -> None:
        check_shape(self.name, len(self.rows), len(self.header))
        if not self.rows:
            raise InputError(f"{self.name} has no rows. Add one row for each question.")

    def to_frame(self) -> "pl.DataFrame":
        import polars as pl

        if self.typed is not None:
            return self.typed
        columns = {}
        for position, title in enumerate(self.header):
            values = [row.cells.get(position) for row in self.rows]
            if title.strip() or not all(map(is_blank, values)):
                name = title if title.strip() else f"column_{position + 1}"
                while name in columns:
                    name += f"_{position + 1}"
                columns[name] = _series(values)
        return pl.DataFrame(columns)


def check_shape(name: object, rows: int, columns: int = 0) -> None:
    check_limit(name, rows, MAX_ROWS, "rows")
    check_limit(name, columns, MAX_COLUMNS, "columns")


def is_blank(value: Any) -> bool:
    """Whether a cell is empty. pandas writes NaN for that, which alone is unequal to itself."""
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
    return tidy_text(_encodable(str(value)))


def _encodable(text: str) -> str:
    """JSON can spell half a surrogate pair, which no file or request can carry."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def grid_from_frame(name: str, frame: "pl.DataFrame") -> Grid:
    import polars as pl

    check_shape(name, *frame.shape)
    # A frame stores a repeated document once, but its rows do not.
    texts = frame.select(pl.col(pl.String, pl.Categorical))
    size = sum(int(text.cast(pl.String).str.len_bytes().cast(pl.Int64).sum()) for text in texts)
    check_limit(name, size, MAX_UNPACKED_BYTES, "bytes of text")
    rows = [Row(f"row {number}", dict(enumerate(cells))) for number, cells in enumerate(frame.iter_rows(), 1)]
    filled = [index for index, row in enumerate(rows) if not row.is_empty()]
    return Grid(name, frame.columns, [rows[index] for index in filled], frame[filled])


def grid_from_records(name: str, records: Sequence[tuple[str, Any]]) -> Grid:
    """`records` pairs each place with a mapping, or with the error that stopped it from being read."""
    check_shape(name, len(records))
    positions: dict[str, int] = {}
    rows = []
    for place, record in records:
        if isinstance(record, Mapping):
            keys = [positions.setdefault(_encodable(str(key)), len(positions)) for key in record]
            rows.append(Row(place, dict(zip(keys, record.values(), strict=True))))
        elif isinstance(record, Exception):
            rows.append(Row(place, {}, str(record)))
        elif record is not None:
            rows.append(Row(place, {}, 'it is not a record. Write it as {"question": ..., "answer": ...}.'))
    if rows and not positions:
        raise InputError(f"{name}, {rows[0].place}: {rows[0].fault or 'it is empty. Add a question.'}")
    return Grid(name, list(positions), [row for row in rows if not row.is_empty()])


def _series(values: list[Any]) -> "pl.Series":
    """A column in its own type, or as text where its values have no type in common."""
    import polars as pl

    if all(value is None or isinstance(value, str) for value in values):
        return pl.Series([value and _encodable(value) for value in values], dtype=pl.String)

    import pyarrow as pa

    try:
        return pl.Series(pa.array(values))
    except (pa.ArrowException, ValueError, TypeError, OverflowError):
        return pl.Series([None if value is None else cell_text(value) for value in values], dtype=pl.String)
