"""Turn each row of a table into a problem."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..documents import read_document
from ..support import InputError
from ..support.spellings import FORMULA_ADVICE, is_failed_formula
from ..tables.notation import DateOrder, DecimalMark, notation_of
from ..tables.rows import ColumnChoices, Row, cell_text, encodable, is_blank
from ..tables.sources import TableSource, as_frame, read_whole
from ..tables.text import MAX_CELL_CHARACTERS, check_limit, tidy_text
from .columns import SHORTCUTS, choose_facts, locate, own_names, titles_for
from .task import Problem, history_line

if TYPE_CHECKING:
    import polars as pl

_SENTENCE = re.compile(r"\S+ .+ .+[.!?。]")
_LONGEST_PATH = 255


@dataclass(frozen=True)
class Table:
    """The rows as they were given, and for each its problem or what is wrong with it."""

    frame: "pl.DataFrame"
    problems: list[Problem | InputError]
    warnings: tuple[str, ...] = ()


def read_table(
    source: TableSource,
    *,
    columns: ColumnChoices | None = None,
    document: str | Path | None = None,
    question: str | None = None,
    decimal_mark: DecimalMark | None = None,
    date_order: DateOrder | None = None,
) -> Table:
    """Read questions to be answered. A bad row becomes an error value, and loses no others.

    Empty rows and any title above the header are dropped. An answer column stays in the frame, unread.

    Args:
        source: A table file, "hf:ID", a polars frame, a Hugging Face dataset, or a list of dicts.
        columns: The table's names for our columns, as in `load_task`.
        document: The rules for every row: a file, or their text.
        question: The question for every row.
        decimal_mark, date_order: How numbers and dates are written, as in `load_task`.
    """
    reader = RowReader(source, columns, rules_in(document), question, decimal_mark, date_order)
    problems: list[Problem | InputError] = []
    for index, row in enumerate(reader.rows):
        try:
            problems.append(reader.problem(row, str(index)))
        except InputError as error:
            problems.append(error.with_traceback(None))
    return Table(as_frame(reader.table, reader.rows), problems, tuple(reader.warnings))


def rules_in(document: str | Path | None) -> str | None:
    """The text of the rules. What could be a mistyped path is never taken for it."""
    if isinstance(document, str) and not os.path.isfile(document):  # noqa: PTH113 (Path raises on a long name)
        text = document.strip()
        if "\n" in text or len(text) > _LONGEST_PATH or _SENTENCE.fullmatch(text):
            return _checked(tidy_text(text), "The document")
    return None if document is None else read_document(document)


class RowReader:
    """A table's cells by our column names, with errors that name the file, row and column."""

    def __init__(
        self,
        source: TableSource,
        columns: ColumnChoices | None,
        document: str | None,
        question: str | None,
        decimal_mark: DecimalMark | None,
        date_order: DateOrder | None,
        needs_answers: bool = False,
    ) -> None:
        if question is not None and not question.strip():
            raise InputError("The question is empty. Give one in --question.")
        chosen = titles_for(columns)
        self.table, self.rows = read_whole(source, chain(own_names(chosen), *chosen.values()))
        self.notation = notation_of(self.table, decimal_mark, date_order)
        self._given = {"document": document or "", "question": cell_text(question)}
        required = [name for name, text in self._given.items() if not text] + ["answer"] * needs_answers
        self._columns = locate(self.table, chosen, required)
        self._facts, note = choose_facts(self.table, chosen, self._columns, take_rest=question is not None)
        self.warnings = [note] if note else []
        for name, given in self._given.items():
            if given and name in self._columns:
                self.warnings.append(f"{self.table.name}: --{name} takes the place of the {name} column.")

    def problem(self, row: Row, default_id: str) -> Problem:
        """The row's inputs and id."""
        if row.fault:
            raise InputError(f"{self.place(row)}: {row.fault}")
        facts = {name: row.cells[name] for name in self._facts if name in row.cells}
        facts = facts if self._facts else self.value(row, "scenario")
        is_record = isinstance(facts, Mapping)
        return Problem(
            document=self._filled(row, "document"),
            question=self._filled(row, "question"),
            scenario=self._describe(row, facts) if is_record else self.text(row, "scenario"),
            facts={name: self.notation.read(cell) for name, cell in facts.items()} if is_record else None,
            history=self.text(row, "history"),
            id=self.text(row, "id") or default_id,
        )

    def value(self, row: Row, column: str) -> Any:
        return row.cells.get(self._columns[column]) if column in self._columns else None

    def text(self, row: Row, column: str) -> str:
        value = self.value(row, column)
        if column == "history" and isinstance(value, list | tuple):
            value = [_exchange(turn) for turn in value]
        return "" if value is None else _checked(cell_text(value), self.place(row, column))

    def place(self, row: Row, column: str = "") -> str:
        within = f", column {self._columns.get(column, column)!r}" if column else ""
        return f"{self.table.name}, {self.table.place(row.number)}{within}"

    def _filled(self, row: Row, column: str) -> str:
        if text := self._given[column] or self.text(row, column):
            return text
        raise InputError(f"{self.place(row, column)}: the cell is empty. Fill it in{SHORTCUTS[column]}.")

    def _describe(self, row: Row, facts: Mapping[str, Any]) -> str:
        """A list with one fact to an item. Each has its full name, since it is translated as one sentence."""
        try:
            named = list(_named_facts(facts, ""))
        except RecursionError:
            raise InputError(f"{self.place(row)}: its records are nested too deeply. Flatten them.") from None
        items = (f"- {name}: {_checked(text, self.place(row, name))}" for name, text in named)
        return _checked(encodable("\n".join(items)), self.place(row))


def _checked(text: str, place: str) -> str:
    check_limit(place, len(text), MAX_CELL_CHARACTERS, "characters")
    if is_failed_formula(text):
        raise InputError(f"{place}: the cell {FORMULA_ADVICE}")
    return text


def _exchange(turn: Any) -> Any:
    """Write a pair, or a record with a question and an answer, as one line."""
    if isinstance(turn, Mapping):
        by_role = {str(key).lower().rpartition("_")[2][:1]: value for key, value in turn.items()}
        if by_role.keys() == {"q", "a"}:
            turn = [by_role["q"], by_role["a"]]
    if isinstance(turn, list | tuple) and len(turn) == 2:
        return history_line(*map(cell_text, turn))
    return turn


def _named_facts(record: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    """An empty cell says nothing, so it is left out. A null is a known absence, and is written as "none"."""
    for key, value in record.items():
        name = prefix + " ".join(str(key).split())
        if isinstance(value, Mapping) and value:
            yield from _named_facts(value, f"{name}.")
        elif isinstance(value, list | tuple) and any(isinstance(item, Mapping) for item in value):
            for number, item in enumerate(value, 1):
                yield f"{name} {number} of {len(value)}", _inline(item)
        elif value is None or not is_blank(value):
            yield name, _inline(value)


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return "; ".join(f"{name} = {text}" for name, text in _named_facts(value, "")) or "(no details)"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    if value is None:
        return "none"
    text = cell_text(value).replace("\n", "\n  ")
    # Each format spells its booleans in its own way.
    return text.lower() if text.lower() in ("true", "false") else text
