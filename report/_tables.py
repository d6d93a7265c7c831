"""A table of the report, and its forms for papers: CSV, Markdown and LaTeX."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from ..tasks import write_table

_MARKDOWN_MARKS = re.compile(r"[\\`*_\[\]<>|&~$]")
_LATEX_MARKS = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    # At the start of a row, these would be read as arguments of the line break before it.
    | {mark: f"{{{mark}}}" for mark in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


@dataclass(frozen=True)
class Number:
    """A figure, an interval or both, with their format. A CSV file gets the bare numbers."""

    value: float | None
    form: str = ",.1f"
    bounds: tuple[float, float] | None = None
    bold: bool = False
    mark: str = ""

    @property
    def digits(self) -> str:
        return "" if self.value is None else f"{self.value:{self.form}}"

    @property
    def interval(self) -> str:
        return " to ".join(f"{bound:{self.form}}" for bound in self.bounds or ())


Cell = Number | str | None


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    note: str = ""

    @property
    def cells(self) -> list[list[Cell]]:
        return [[_as_cell(value) for value in row] for row in self.rows]

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it is set to the right."""
        cells = self.cells
        return [not any(isinstance(row[n], str) for row in cells) for n in range(len(self.columns))]

    def files(self) -> dict[str, str]:
        """The table's text, by suffix."""
        return {"csv": _csv(self), "md": _markdown(self), "tex": _latex(self)}


def _as_cell(value: Any) -> Cell:
    if value is None or isinstance(value, Number):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        return Number(value, ",d") if isinstance(value, int) else Number(value)
    return str(value)


def _csv(table: Table) -> str:
    columns: dict[str, pl.Series] = {}
    for title, values in _bare_columns(table):
        while title in columns:  # A user's label may repeat one of our headings.
            title += " "
        columns[title] = pl.Series(values, dtype=pl.Object)
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "table.csv")
        write_table(pl.DataFrame(columns), path)
        return path.read_bytes().decode()


def _bare_columns(table: Table) -> Iterator[tuple[str, list[Any]]]:
    rows = table.cells
    for position, title in enumerate(table.columns):
        cells = [row[position] for row in rows]
        values = [cell.value if isinstance(cell, Number) else cell for cell in cells]
        bounds = [cell.bounds if isinstance(cell, Number) else None for cell in cells]
        if not any(bounds) or any(value is not None for value in values):
            yield title, values
        if any(bounds):
            for side, name in enumerate(("low", "high")):
                yield f"{title} {name}", [pair and pair[side] for pair in bounds]


def _written(
    table: Table, words: Callable[[str], str], digits: Callable[[str], str], bold: str
) -> list[list[str]]:
    def write(cell: Cell) -> str:
        if not isinstance(cell, Number):
            return "-" if cell is None else words(cell)
        if cell.value is None:
            return digits(cell.interval)
        value = (bold if cell.bold else "%s") % digits(cell.digits + cell.mark)
        return f"{value} ({digits(cell.interval)})" if cell.bounds else value

    return [[write(cell) for cell in row] for row in (table.columns, *table.cells)]


def one_line(text: str) -> str:
    return " ".join("".join(mark if mark.isprintable() else " " for mark in text).split())


def _markdown(table: Table) -> str:
    def words(text: str) -> str:
        return _MARKDOWN_MARKS.sub(r"\\\g<0>", one_line(text))

    header, *rows = _written(table, words, str, "**%s**")
    rule = ["---:" if numeric else "---" for numeric in table.numeric]
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
    return "\n".join([*lines, "", words(f"Table: {table.title}. {table.note}"), ""])


def _latex(table: Table) -> str:
    def words(text: str) -> str:
        return one_line(text).translate(_LATEX_MARKS)

    def digits(text: str) -> str:
        return text.replace("-", "$-$").replace("†", r"$^\dagger$")

    header, *rows = (" & ".join(row) + r" \\" for row in _written(table, words, digits, r"\textbf{%s}"))
    sides = "".join("r" if numeric else "l" for numeric in table.numeric)
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}",
        r"\centering",
        rf"\begin{{tabular}}{{{sides}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
        rf"\caption{{{words(f'{table.title}. {table.note}')}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
