"""Turn each row of a table into a problem, by finding which of its columns is which of ours."""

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
from ..tables.rows import ColumnChoices, Row, as_text, cell_text, chosen_titles, column_key, is_blank, quoted
from ..tables.sources import TableSource, read_whole
from ..tables.text import MAX_CELL_CHARACTERS, check_limit, tidy_text
from .task import Problem, history_line

if TYPE_CHECKING:
    import polars as pl

_COLUMNS = ("document", "scenario", "question", "answer", "history", "rationale", "id", "split")
_FOR_ALL_ROWS = {
    "document": ", or give one policy for all rows with --document FILE",
    "question": ", or give one question for all rows with --question TEXT",
}
# Columns that judge a case. In a scenario they could give the answer away.
_JUDGEMENT = re.compile(
    r"answer|label|gold|decision|verdict|outcome|disputed|explanation|rationale|reasoning|justification"
    r"|(?:predicted|gold) .*"
)
_LONGEST_PATH = 255
_Stated = tuple[DecimalMark | None, DateOrder | None]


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
    from ..tables.frames import as_frame

    reader = RowReader(source, columns, for_all_rows(document, question), (decimal_mark, date_order))
    problems: list[Problem | InputError] = []
    for index, row in enumerate(reader.rows):
        try:
            problems.append(reader.problem(row, str(index)))
        except InputError as error:
            problems.append(error.with_traceback(None))
    return Table(as_frame(reader.table, reader.rows), problems, tuple(reader.warnings))


def for_all_rows(document: str | Path | None, question: str | None) -> dict[str, str]:
    """The texts that take the place of columns. What could be a mistyped path is not taken for the rules."""
    text = document.strip() if isinstance(document, str) else ""
    is_prose = "\n" in text or len(text) > _LONGEST_PATH or re.fullmatch(r"\S+ .+ .+[.!?。]", text)
    if is_prose and not os.path.isfile(text):  # noqa: PTH113 (Path raises on a long name)
        rules = _checked(tidy_text(text), "The document")
    else:
        rules = "" if document is None else read_document(document)
    return {"document": rules, "question": cell_text(question)}


class RowReader:
    """A table's cells by our column names, with errors that name the file, row and column."""

    def __init__(
        self, source: TableSource, columns: ColumnChoices | None, given: dict[str, str], notation: _Stated
    ) -> None:
        """`given` has each column that is needed, with the text that takes its place if there is one."""
        chosen: dict[str, list[str]] = {}
        for ours, title in dict.fromkeys((column_key(ours), title) for ours, title in chosen_titles(columns)):
            if ours not in (*_COLUMNS, "ignore"):
                raise InputError(f"--column {ours}=: that must be one of {', '.join(_COLUMNS)}, ignore.")
            if ours in chosen and ours not in ("scenario", "ignore"):
                raise InputError(f"--column {ours}= is given 2 times. Give it once.")
            chosen.setdefault(ours, []).append(title)
        # A column that was given a meaning does not also keep that of its name.
        claimed = {*chosen, *map(column_key, chain(*chosen.values()))}
        own = [ours for ours in _COLUMNS if ours not in claimed]
        self.table, self.rows = read_whole(source, chain(own, *chosen.values()))
        self.notation, self._given = notation_of(self.table, *notation), given
        self.warnings: list[str] = []

        self._columns = {ours: name for ours in own if (name := self.table.find(ours))}
        for ours, (title, *more) in chosen.items():
            if ours != "ignore" and title != "*" and not more:
                self._columns[ours] = self.table.chosen(ours, title)
        for ours, text in given.items():
            if not text and ours not in self._columns:
                raise InputError(f"{self.table.lack_of(ours, ours)}{_FOR_ALL_ROWS.get(ours, '')}.")
        ignored = [self.table.chosen("ignore", title) for title in chosen.get("ignore", ())]
        self._facts = [] if "scenario" in self._columns else self._choose(chosen.get("scenario", []), ignored)
        for ours in filter(given.get, self._columns):
            self.warn(f"--{ours} takes the place of the {ours} column.")

    def warn(self, message: str) -> None:
        self.warnings.append(f"{self.table.name}: {message}")

    def _choose(self, asked: list[str], ignored: list[str]) -> list[str]:
        """The columns that together make the scenario. "*" asks for all that have no other meaning."""
        named = [self.table.chosen("scenario", title) for title in asked if title != "*"]
        if asked and "*" not in asked:
            return named
        titled = [name for name, title in self.table.titles.items() if title] or self.table.titles
        rest = [name for name in titled if name not in (*self._columns.values(), *ignored, *named)]
        if not (asked or self._given["question"]):
            if rest:
                advice = "Until then, questions are asked without facts; 'scenario=*' takes all the rest."
                self.warnings.append(f"{self.table.lack_of('scenario', 'scenario')}. {advice}")
            return []
        left_out = [] if asked else self._likely_outcomes(rest)
        if facts := named + [name for name in rest if name not in left_out]:
            advice = "If one of these is an outcome and not a fact, leave it out with --column ignore=NAME."
            note = f" Left out as likely outcomes: {quoted(left_out)}. To keep them, give 'scenario=*'."
            self.warn(f"the scenario is made of {quoted(facts)}. {advice}{note if left_out else ''}")
        rows_differ = facts or "document" in self._columns or "history" in self._columns
        if self._given["question"] and len(self.rows) > 1 and not rows_differ:
            raise InputError(f"{self.table.name} has no column of facts. Give --column scenario=NAME.")
        return facts

    def _likely_outcomes(self, rest: list[str]) -> list[str]:
        """Tables of decided cases mostly put the facts first, and then the outcomes and remarks on them."""
        order, answer = list(self.table.titles), self._columns.get("answer")
        after = set(rest).intersection(order[order.index(answer) :] if answer else ())
        # The order says nothing if it is alphabetical, or if the answer comes early.
        after = after if order != sorted(order) and 2 * len(after) < len(rest) else ()
        return [name for name in rest if name in after or _JUDGEMENT.fullmatch(column_key(name))]

    def problem(self, row: Row, default_id: str) -> Problem:
        """The row's inputs and id."""
        if row.fault:
            raise InputError(f"{self.place(row)}: {row.fault}")
        inputs = {ours: self._given[ours] or self.text(row, ours) for ours in _FOR_ALL_ROWS}
        if ours := next((ours for ours, text in inputs.items() if not text), None):
            raise InputError(f"{self.place(row, ours)}: the cell is empty. Fill it in{_FOR_ALL_ROWS[ours]}.")
        facts = {name: row.cells[name] for name in self._facts if name in row.cells}
        facts = facts if self._facts else self.value(row, "scenario")
        is_record = isinstance(facts, Mapping)
        return Problem(
            **inputs,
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
        return f"{self.table.name}, {self.table.place(row)}{within}"

    def _describe(self, row: Row, facts: Mapping[str, Any]) -> str:
        """A list with one fact to an item. Each has its full name, since it is translated as one sentence."""
        try:
            items = [f"- {name}: {_checked(text, self.place(row, name))}" for name, text in _named(facts)]
        except RecursionError:
            raise InputError(f"{self.place(row)}: its records are nested too deeply. Flatten them.") from None
        return _checked(as_text("\n".join(items)), self.place(row))


def _checked(text: str, place: str) -> str:
    check_limit(place, len(text), MAX_CELL_CHARACTERS, "characters")
    if is_failed_formula(text):
        raise InputError(f"{place}: the cell {FORMULA_ADVICE}")
    return text


def _exchange(turn: Any) -> Any:
    """Write a pair, or a record with a question and an answer, as one line."""
    if isinstance(turn, Mapping):
        by_role = {str(key).lower().rpartition("_")[2][:1]: value for key, value in turn.items()}
        turn = [by_role["q"], by_role["a"]] if by_role.keys() == {"q", "a"} else turn
    return history_line(*map(cell_text, turn)) if isinstance(turn, list | tuple) and len(turn) == 2 else turn


def _named(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """An empty cell says nothing, so it is left out. A null is a known absence, and is written as "none"."""
    for key, value in record.items():
        name = prefix + " ".join(str(key).split())
        if isinstance(value, Mapping) and value:
            yield from _named(value, f"{name}.")
        elif isinstance(value, list | tuple) and any(isinstance(item, Mapping) for item in value):
            yield from ((f"{name} {at} of {len(value)}", _inline(item)) for at, item in enumerate(value, 1))
        elif value is None or not is_blank(value):
            yield name, _inline(value)


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return "; ".join(f"{name} = {text}" for name, text in _named(value)) or "(no details)"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    text = "none" if value is None else cell_text(value).replace("\n", "\n  ")
    # Each format spells its booleans in its own way.
    return text.lower() if text.lower() in ("true", "false") else text
