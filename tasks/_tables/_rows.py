"""Give a grid's columns their meaning, and turn each row into a problem."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...support import InputError
from .._documents import read_document
from .._limits import MAX_CELL_CHARACTERS, check_limit
from .._problem import Problem, history_line
from ._columns import ColumnNames, spare_titles
from ._grid import Row, cell_text
from ._sources import TableSource, read_grid

if TYPE_CHECKING:
    import polars as pl

_FORMULA_ERROR = re.compile(r"#(?:N/A|NAME\?|(?:REF|VALUE|DIV/0|NUM|NULL|SPILL|ERROR)!)")


@dataclass(frozen=True)
class Table:
    """The rows as they were given, and for each its problem or what is wrong with it."""

    frame: "pl.DataFrame"
    problems: list[Problem | InputError]
    warnings: tuple[str, ...] = ()


def read_table(
    source: TableSource, *, columns: Mapping[str, str] | None = None, document: str | Path | None = None
) -> Table:
    """Read questions to be answered. A bad row becomes an error value, and loses no others.

    Empty rows and any title above the header are dropped. An answer column stays in the frame, unread.
    """
    reader = RowReader(source, columns, document)
    problems: list[Problem | InputError] = []
    for index, row in enumerate(reader.grid.rows):
        try:
            problems.append(reader.problem(row, index))
        except InputError as error:
            problems.append(error.with_traceback(None))
    return Table(reader.grid.to_frame(), problems, tuple(reader.warnings))


class RowReader:
    """A table's cells by our column names, with errors that name the file, row and column."""

    def __init__(
        self,
        source: TableSource,
        columns: Mapping[str, str] | None,
        document: str | Path | None,
        *,
        needs_answers: bool = False,
    ) -> None:
        names = ColumnNames(columns)
        self._document = "" if document is None else read_document(document)
        self.grid = read_grid(source, names)
        required = {"question": True, "document": document is None, "answer": needs_answers}
        self._positions = names.locate(self.grid, [name for name, needed in required.items() if needed])

        self.warnings: list[str] = []
        if self._document and "document" in self._positions:
            self.warnings.append(f"{self.grid.name}: --document takes the place of the document column.")
        if "scenario" not in self._positions and spare_titles(self.grid, self._positions):
            missing = names.describe_missing("scenario", self.grid, self._positions)
            self.warnings.append(f"{missing} Until then, questions are asked without facts.")

    def problem(self, row: Row, index: int) -> Problem:
        """The row's inputs and id. Without an id column, rows are counted from 0."""
        if row.fault:
            raise InputError(f"{self.grid.name}, {row.place}: {row.fault}")
        return Problem(
            document=self._document or self._filled(row, "document"),
            question=self._filled(row, "question"),
            scenario=self.text(row, "scenario"),
            history=self.text(row, "history"),
            id=self.text(row, "id") or str(index),
        )

    def value(self, row: Row, column: str) -> Any:
        return row.cells.get(self._positions[column]) if column in self._positions else None

    def text(self, row: Row, column: str) -> str:
        value = self.value(row, column)
        if column == "history" and isinstance(value, list | tuple):
            value = [_exchange(turn) for turn in value]
        text = cell_text(value)
        if text:
            check_limit(self.place(row, column), len(text), MAX_CELL_CHARACTERS, "characters")
        if _FORMULA_ERROR.fullmatch(text):
            raise InputError(f"{self.place(row, column)}: the cell is a failed formula. Type in its text.")
        return text

    def place(self, row: Row, column: str) -> str:
        return f"{self.grid.name}, {row.place}, column {self.grid.header[self._positions[column]]!r}"

    def _filled(self, row: Row, column: str) -> str:
        if text := self.text(row, column):
            return text
        shortcut = ", or give one policy for all rows with --document FILE" if column == "document" else ""
        raise InputError(f"{self.place(row, column)}: the cell is empty. Fill it in{shortcut}.")


def _exchange(turn: Any) -> Any:
    """Write a pair, or a record with a question and an answer, as one line."""
    if isinstance(turn, Mapping):
        by_role = {str(key).lower().rpartition("_")[2][:1]: value for key, value in turn.items()}
        if by_role.keys() == {"q", "a"}:
            turn = [by_role["q"], by_role["a"]]
    if isinstance(turn, list | tuple) and len(turn) == 2:
        return history_line(*map(cell_text, turn))
    return turn
