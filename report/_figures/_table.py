"""A table of the report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ._subject import Subject


@dataclass(frozen=True)
class Number:
    """A figure, an interval or both, with their format. `unchecked` is the score before the check."""

    value: float | None
    form: str = ",.1f"
    bounds: tuple[float, float] | None = None
    bold: bool = False
    mark: str = ""
    unchecked: float | None = None
    link: str = ""

    @property
    def digits(self) -> str:
        return "" if self.value is None else f"{self.value:{self.form}}"

    @property
    def interval(self) -> str:
        return " to ".join(f"{bound:{self.form}}" for bound in self.bounds or ())

    @property
    def aside(self) -> str:
        """What follows the figure, in brackets or in small type."""
        return self.interval if self.unchecked is None else f"{self.unchecked:{self.form}} unchecked"


@dataclass(frozen=True)
class Name:
    """A program's name, which the page shows with the program's colour."""

    text: str
    colour: str

    def __str__(self) -> str:
        return self.text


Cell = Number | Name | str | None
Value = Cell | int | float


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    subject: Subject
    columns: Sequence[str]
    rows: Sequence[Sequence[Value]]
    note: str = ""

    @property
    def caption(self) -> str:
        return f"{self.title}. {self.subject.sentence} {self.note}".strip()

    def trimmed(self) -> "Table":
        """The table without its empty columns."""
        kept = [n for n in range(len(self.columns)) if any(row[n] is not None for row in self.rows)]
        rows = [[row[n] for n in kept] for row in self.rows]
        return replace(self, columns=[self.columns[n] for n in kept], rows=rows)

    @property
    def cells(self) -> list[list[Cell]]:
        return [[_as_cell(value) for value in row] for row in self.rows]

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it is set to the right."""
        return [
            not any(isinstance(row[n], str | Name) for row in self.rows) for n in range(len(self.columns))
        ]


def _as_cell(value: Value) -> Cell:
    if isinstance(value, int | float):
        return Number(value, ",d") if isinstance(value, int) else Number(value)
    return value


def one_line(text: str) -> str:
    return " ".join("".join(mark if mark.isprintable() else " " for mark in text).split())
