"""Tables of cases: match their columns to a policy's facts and outcomes, and decide their rows."""

from __future__ import annotations

import json
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..support import InputError
from ..support.work import batched, map_in_processes
from ..tables.notation import DateOrder, DecimalMark, Notation, how_to_settle, notation_of
from ..tables.rows import (
    NOT_A_RECORD,
    ColumnChoices,
    Row,
    Rows,
    cell_text,
    chosen_titles,
    short_list,
    unused_title,
)
from ..tables.sources import TableSource, open_rows
from ..tables.writing import json_records, write_rows
from .cells import BLANK, UNKNOWN, FactError, json_value, name_key
from .facts import fact_path, fact_paths, flat_facts
from .language import ENGLISH
from .policy import Policy
from .reasons import verdicts_of
from .types import Type

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa

_MOST_LAYOUTS = 1_000
_BATCH_ROWS = 500
_FAULTS_KEPT = 1_000
# Some rows, ready to be written, with the count of each status and why any are invalid.
_Decided = tuple[list[Any], Counter[str], list[str]]
_ARROW_TYPES = {"bool": "bool", "int": "int64", "float": "float64", "date": "date32"}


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


@dataclass
class TableSummary:
    """What came of deciding a table.

    Attributes:
        columns: The title of each column that was added. It differs from the name if the table had that.
        status: How many rows have each status.
        faults: Why rows are invalid, for the first thousand.
    """

    columns: dict[str, str]
    status: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)


class _Decider:
    """Gives the cells that are added to a row: the outcomes, the status, a note and the policy's hash."""

    def __init__(self, table: CaseTable, explain: bool, reads_scenarios: bool = False) -> None:
        self.table, self.policy, self.explain = table, table.policies[0], explain
        names = [outcome.name for outcome in self.policy.outcomes] + ["status", "note", "policy"]
        names += ["reasoning", "sources", *["facts"] * reads_scenarios] if explain else []
        first = next((row.cells for row in table.rows.sample if not row.fault), table.rows.titles)
        self.titles: dict[str, str] = {}
        for name in names:
            self.titles[unused_title(name, [*first, *self.titles])] = name

    def added_to(self, case: CaseRow, read: Any = None) -> list[Any]:
        """`read` is what a model read in the row's scenario, as `read_scenarios` gives it."""
        if case.fault or (read and read.status != "ok"):
            return self._undecided("invalid" if case.fault else read.status, case.fault or read.note)
        try:
            # A column outranks what the model read.
            facts = read.facts | flat_facts(self.policy.read_facts(case.facts)) if read else case.facts
            traced = self.policy.trace(facts) if self.explain else None
            if traced:
                decision = replace(traced.decision, presumptions=traced.presumptions())
            else:
                decision = self.policy.decide(facts, explain=False)
        except FactError as error:
            return self._undecided("invalid", self.table.describe(case, error))
        note = "" if (status := decision.status) == "decided" else decision.note
        note = f"{note} {read.refused}".strip() if read else note
        added = [*decision.outcomes.values(), status, note or None, self.policy.digest]
        if traced:
            reasons = [reason for verdict in verdicts_of(traced, ENGLISH, {}) for reason in verdict.reasons]
            found = dict.fromkeys(sentence for reason in reasons for sentence in reason.found)
            sources = dict.fromkeys(text for each in reasons for text in (each.rule, *each.notes) if text)
            added += [" ".join(found), " ".join(sources), *([read.note] if read else [])]
        return added

    def _undecided(self, status: str, note: str) -> list[Any]:
        added = [*[None] * len(self.policy.outcomes), status, note, self.policy.digest]
        return added + [None] * (len(self.titles) - len(added))

    def decide_pieces(self, pieces: list[Any], as_lines: bool) -> _Decided:
        """A worker's share. It encodes JSON Lines itself, to spare the one process that writes."""
        cases = map(self.table.case_in, list(self.table.rows.parse(pieces)))
        rows, statuses, faults = self.decide([(case, None) for case in cases if case])
        if as_lines and rows:
            rows = [b"\n".join(json_records(rows))]
        return rows, statuses, faults

    def decide(self, cases: Sequence[tuple[CaseRow, Any]]) -> _Decided:
        """Each step is done for all the rows before the next, which the processor's caches make faster."""
        additions = list(starmap(self.added_to, cases))
        status, note = len(self.policy.outcomes), len(self.policy.outcomes) + 1
        rows, faults, ours = [], [], frozenset(self.titles)
        for (case, _), added in zip(cases, additions, strict=True):
            if added[status] == "invalid":
                faults.append(f"{self.table.name}, {self.table.place(case)}: {added[note]}")
            cells = case.cells
            if not ours.isdisjoint(cells):  # A key that the first record lacks.
                cells = {f"given_{key}" if key in ours else key: cell for key, cell in cells.items()}
            cells.update(zip(self.titles, added, strict=True))
            rows.append(cells)
        return rows, Counter(added[status] for added in additions), faults


def decide_table(
    table: CaseTable,
    out: str | Path,
    *,
    explain: bool = False,
    workers: int = 1,
    private: bool = False,
    dry_run: bool = False,
    scenarios: Sequence[tuple[CaseRow, Any]] | None = None,
) -> TableSummary:
    """Write a table with a column added for each outcome, as `predict` does. Memory does not grow with it.

    Args:
        table: The cases, with their policy.
        out: The file to write. Its suffix gives the format.
        explain: Add the columns `reasoning` and `sources` too.
        workers: How many processes decide rows. With more than one, a script needs the usual guard,
            `if __name__ == "__main__":`.
        private: Whether only its owner may read a new file.
        dry_run: Decide the rows, but write nothing.
        scenarios: The table's rows, each with what a model read in its scenario.
    """
    decider = _Decider(table, explain, scenarios is not None)
    summary = TableSummary({name: title for title, name in decider.titles.items()})
    if scenarios is None:
        work = partial(decider.decide_pieces, as_lines=Path(out).suffix.lower() == ".jsonl")
        decided = map_in_processes(work, batched(table.rows.pieces, _BATCH_ROWS), workers)
    else:
        decided = (decider.decide(batch) for batch in batched(scenarios, _BATCH_ROWS))

    def counted() -> Iterator[Any]:
        for rows, status, faults in decided:
            summary.status += status
            summary.faults += faults[: _FAULTS_KEPT - len(summary.faults)]
            yield from rows

    columns = [*table.rows.titles, *decider.titles] if table.rows.fixed else None
    with closing(decided):
        if dry_run:
            deque(counted(), maxlen=0)
        else:
            write_rows(out, counted(), columns, private=private)
    return summary


def decide_frame(policy: Policy, frame: pl.DataFrame, **options: Any) -> pl.DataFrame:
    """A polars frame with the columns that `predict` adds. The options are those of `decide_batches`.

    Example:
        >>> import polars as pl
        >>> from code_prompting.policies import Policy
        >>> policy = Policy("class Case:\\n  age: int\\ndef adult(c: Case) -> bool:\\n  return c.age >= 18")
        >>> decide_frame(policy, pl.DataFrame({"age": [36, None]})).select("adult", "status").rows()
        [(True, 'decided'), (None, 'missing')]
    """
    import polars as pl

    (decided,) = decide_batches(policy, [frame.to_arrow()], **options)
    return frame.hstack(pl.DataFrame(decided)[:, frame.width :])


def decide_batches(
    policy: Policy, batches: Iterable[pa.RecordBatch], *, explain: bool = False, **options: Any
) -> Iterator[pa.RecordBatch]:
    """Each Arrow batch with the columns that `predict` adds. Spark's `mapInArrow` can call this.

    Args:
        policy: The policy that decides each row.
        batches: The cases. A record is a struct, or columns such as `partner.age`.
        explain: Add the columns `reasoning` and `sources` too.
        options: `columns`, `decimal_mark` and `date_order`, as for `CaseTable`.
    """
    for batch in batches:
        titles = {name: name for name in batch.schema.names}
        table = CaseTable(Rows("the frame", titles, iter(())), policy, **options)
        table.check_columns()
        decider, added = _Decider(table, explain), []
        for start in range(0, len(batch), _BATCH_ROWS):
            rows = map(Row, range(start + 1, len(batch) + 1), batch.slice(start, _BATCH_ROWS).to_pylist())
            added += map(decider.added_to, filter(None, map(table.case_in, rows)))
        for at, title in enumerate(decider.titles):
            type = policy.outcomes[at].type if at < len(policy.outcomes) else Type("str")
            batch = batch.append_column(title, _as_array([row[at] for row in added], type))
        yield batch


def decided_schema(policy: Policy, schema: pa.Schema, *, explain: bool = False, **options: Any) -> pa.Schema:
    """The schema of what `decide_batches` gives, with the same options, for batches of this schema."""
    return next(decide_batches(policy, [schema.empty_table()], explain=explain, **options)).schema


def _as_array(values: list[Any], type: Type) -> pa.Array:
    """Its type follows the policy and not the values, so that every batch has the same schema."""
    import pyarrow as pa

    def arrow_type(type: Type) -> pa.DataType:
        if type.kind == "list" and type.item:
            return pa.list_(arrow_type(type.item))
        kinds = {each.__class__.__name__ for each in type.options} if type.kind == "literal" else {type.kind}
        return pa.type_for_alias(_ARROW_TYPES.get(kinds.pop(), "string") if len(kinds) == 1 else "string")

    if (arrow := arrow_type(type)) == pa.string():
        values = [v if v is None or isinstance(v, str) else json.dumps(json_value(v)) for v in values]
    elif arrow == pa.float64():
        values = [value if value is None else float(value) for value in values]
    try:
        return pa.array(values, arrow)
    except OverflowError:
        raise InputError("An outcome is too large for a column of integers. Declare it as a float.") from None
