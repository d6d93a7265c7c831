"""Match a table's columns to a policy's facts and outcomes, for every command that reads cases."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ..support import InputError
from ..tables.notation import DateOrder, DecimalMark, Notation, how_to_settle, notation_of
from ..tables.rows import (
    NOT_A_RECORD,
    ColumnChoices,
    Row,
    Rows,
    cell_text,
    chosen_titles,
    short_list,
)
from ..tables.sources import TableSource, open_rows
from .cells import BLANK, UNKNOWN, FactError, name_key
from .facts import fact_path, fact_paths, flat_facts
from .policy import Policy

if TYPE_CHECKING:
    pass


_MOST_LAYOUTS = 1_000


class CaseRow(NamedTuple):
    """A row of a table of cases.

    Attributes:
        number: The row or line where a person finds it.
        cells: Its cells as they were given.
        facts: Those that hold facts, by the policy's names, for `Policy.decide`.
        decided: Those that hold outcomes, by the outcomes' names.
        fault: Why the row cannot be read, if it cannot.
    """

    number: int
    cells: dict[str, Any]
    facts: dict[str, Any]
    decided: dict[str, Any]
    fault: str = ""


class _Layout(NamedTuple):
    """For one set of columns: the column of each fact, of each outcome and of the scenario."""

    facts: dict[str, str]
    outcomes: dict[str, str]
    scenario: str
    fault: str


class CaseTable:
    """A table of cases, read for a policy one row at a time. A server's log is such a table too.

    Args:
        source: A table file, a polars frame, or a list of dicts.
        policy: The policy, or several versions of it.
        columns: The table's title or column number for a fact or an outcome, where its name is not the
            title. A column that is named here has no other meaning, and "ignore" gives it none.
        decimal_mark: "point" or "comma", which settles a number such as `1.250`.
        date_order: "day-first" or "month-first", which settles a date such as `01/02/2024`.

    Attributes:
        name: What messages call the table.
        facts: The paths of the facts that have a column.
        outcomes: The names of the outcomes that have one.

    Example:
        >>> from code_prompting.policies import Policy
        >>> policy = Policy("class Case:\\n  age: int\\ndef adult(c: Case) -> bool:\\n  return c.age >= 18")
        >>> table = CaseTable([{"Name": "Ada", "Years": "36"}], policy, columns={"age": "years"})
        >>> [policy.decide(row.facts).outcomes for row in table]
        [{'adult': True}]
    """

    def __init__(
        self,
        source: TableSource | Rows,
        policy: Policy | Sequence[Policy],
        *,
        columns: ColumnChoices | None = None,
        decimal_mark: DecimalMark | None = None,
        date_order: DateOrder | None = None,
    ) -> None:
        self.policies = tuple(policy) if isinstance(policy, Sequence) else (policy,)
        self._outcomes = {name_key(outcome.name): outcome.name for outcome in self.policies[0].outcomes}
        chosen = list(chosen_titles(columns))
        expected = [path for version in self.policies for path in fact_paths(version.case)]
        expected += [*self._outcomes.values(), "scenario", *(title for _, title in chosen)]
        self.rows = source if isinstance(source, Rows) else open_rows(source, expected)
        self.name, self.place = self.rows.name, self.rows.place
        notation = notation_of(self.rows, decimal_mark, date_order)
        self._spelled = None if notation == Notation() else notation.read

        first = next((row.cells for row in self.rows.sample if row.cells), {})
        self._is_log = "policy" in first and isinstance(first.get("facts"), dict) and not self._fact("facts")
        self._chosen = [(ours, self._column(ours, title)) for ours, title in chosen]
        self._layouts: dict[tuple[str, ...], _Layout] = {}
        logged = {key: None for row in self.rows.sample for key in _record(row.cells, "facts")}
        layout = self._lay_out(tuple(logged if self._is_log else self.rows.titles))
        if layout.fault and self.rows.fixed:
            raise InputError(f"{self.name}: {layout.fault}")
        self.facts, self.outcomes = tuple(layout.facts), tuple(layout.outcomes)
        self.has_scenarios = bool(layout.scenario)

    def __iter__(self) -> Iterator[CaseRow]:
        return filter(None, map(self.case_in, self.rows))

    def case_in(self, row: Row) -> CaseRow | None:
        """What a row holds, or None for a line of a log that is no decision."""
        number, cells, fault = row
        if self._is_log and (fault == NOT_A_RECORD or (not fault and "facts" not in cells)):
            return None
        record = _record(cells, "facts") if self._is_log else cells
        layout = self._layouts.get(columns := tuple(record)) or self._lay_out(columns)
        facts = {path: record[column] for path, column in layout.facts.items()}
        decided = {name: record[column] for name, column in layout.outcomes.items()}
        if self._is_log:
            given, skipped = _record(cells, "outcomes"), cells.get("skipped")
            decided = {name: given[name] for name in self._outcomes.values() if given.get(name) is not None}
            if skipped and isinstance(skipped, list):  # The facts that the person did not know.
                told = {path: cell for path, cell in flat_facts(facts).items() if cell != BLANK}
                facts = dict.fromkeys(map(str, skipped), UNKNOWN) | told
        elif self._spelled:
            facts = {path: self._spelled(cell) for path, cell in facts.items()}
            decided = {name: self._spelled(cell) for name, cell in decided.items()}
        return CaseRow(number, cells, facts, decided, fault or layout.fault)

    def scenario(self, row: CaseRow) -> str:
        """The row's case in prose, which is empty if it has none or cannot be read."""
        layout = self._layouts.get(columns := tuple(row.cells)) or self._lay_out(columns)
        return "" if row.fault else cell_text(row.cells.get(layout.scenario))

    def describe(self, row: CaseRow, error: FactError) -> str:
        """The message for a cell that was refused, with the option that would settle it if there is one."""
        return f"{error} {how_to_settle((row.decided | row.facts).get(error.fact))}".strip()

    def check_columns(self) -> list[str]:
        """Refuse a table that has none of the policy's facts, and give a warning if it lacks some."""
        names = [fact.name for fact in self.policies[0].facts]
        if self._is_log or not self.rows.titles:
            return []
        if names and not self.facts:
            raise InputError(
                f"No column of {self.name} is a fact of the policy. Name the columns "
                f"{short_list(names, most=20)}, or use --column FACT=COLUMN. Without a row of headings, "
                f"give numbers, as in --column {names[0]}=1."
            )
        found = {name_key(path.partition(".")[0]) for path in self.facts}
        absent = ", ".join(name for name in names if name_key(name) not in found)
        remedy = " Give --model to read them from its scenarios." * self.has_scenarios
        return [f"{self.name} has no column for {absent}, so no row says that.{remedy}"] if absent else []

    def _fact(self, name: str) -> str:
        return next(filter(None, (fact_path(version.case, name) for version in self.policies)), "")

    def _column(self, ours: str, title: str) -> str:
        if not self._fact(ours) and name_key(ours) not in (*self._outcomes, "id", "scenario", "ignore"):
            names = [part.name for part in (*self.policies[0].facts, *self.policies[0].outcomes)]
            raise InputError(f"The policy has no fact or outcome {ours!r}. Use one of {', '.join(names)}.")
        return title if self._is_log else self.rows.chosen(ours, title)

    def _lay_out(self, columns: tuple[str, ...]) -> _Layout:
        taken = {column for _, column in self._chosen}
        replaced = {self._fact(ours) or name_key(ours) for ours, _ in self._chosen}
        titled = ((self.rows.titles.get(column, column), column) for column in columns if column not in taken)
        named = [pair for pair in titled if (self._fact(pair[0]) or name_key(pair[0])) not in replaced]
        named += [(ours, column) for ours, column in self._chosen if column in columns]
        facts, outcomes, scenario, fault = {}, {}, "", ""
        for name, column in named:
            path, key = self._fact(name), name_key(name)
            for found, role in ((facts, path), (outcomes, self._outcomes.get(key))):
                if role and found.setdefault(role, column) != column:
                    fault = f"there are 2 columns named {role!r}. Keep one."
            scenario = column if key == "scenario" and not path else scenario
        if len(self._layouts) >= _MOST_LAYOUTS:
            self._layouts.clear()
        return self._layouts.setdefault(columns, _Layout(facts, outcomes, scenario, fault))


def _record(cells: dict[str, Any], key: str) -> Mapping[str, Any]:
    return cells[key] if isinstance(cells.get(key), Mapping) else {}
