"""Decide every row of a table, a frame or a stream of batches."""

from __future__ import annotations

import json
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..support import InputError
from ..support.work import batched, map_in_processes
from ..tables.rows import (
    Row,
    Rows,
    unused_title,
)
from ..tables.writing import json_records, write_rows
from .case_table import CaseRow, CaseTable
from .cells import FactError, json_value
from .facts import flat_facts
from .language import ENGLISH
from .policy import Policy
from .reasons import verdicts_of
from .types import Type

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa

# Some rows, ready to be written, with the count of each status and why any are invalid.
_Decided = tuple[list[Any], Counter[str], list[str]]
_BATCH_ROWS = 500
_FAULTS_KEPT = 1_000
_ARROW_TYPES = {"bool": "bool", "int": "int64", "float": "float64", "date": "date32"}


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
