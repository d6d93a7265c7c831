"""Decides many rows: a file as a stream, on one core or several, a polars frame, or Arrow batches."""

from __future__ import annotations

import json
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..support import InputError
from ..support.work import batched, map_in_processes
from ..tables.rows import Row, Rows
from ..tables.writing import encode_rows, write_encoded
from .case_table import CaseRow, CaseTable
from .cells import json_value
from .decision import Verdict
from .errors import FactError
from .facts import flat_facts
from .policy import verdicts_for
from .types import Type

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa

    from .policy import Policy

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
        self.names = [outcome.name for outcome in self.policy.outcomes] + ["status", "note", "policy"]
        self.names += ["reasoning", "sources", *["facts"] * reads_scenarios] if explain else []
        first = next((row.cells for row in table.rows.sample if not row.fault), table.rows.titles)
        self.titles = _free_titles(self.names, first)
        self.columns = [*table.rows.titles, *self.titles] if table.rows.fixed else None

    def added_to(self, case: CaseRow, read: Any = None) -> list[Any]:
        """`read` is what a model read in the row's scenario, as `read_scenarios` gives it."""
        if case.fault:
            return self._undecided("invalid", case.fault)
        if read and read.status != "ok":
            return self._undecided(read.status, read.note)
        try:
            # A column outranks what the model read.
            facts = read.facts | flat_facts(self.policy.read_facts(case.facts)) if read else case.facts
            decision = self.policy.decide(facts, explain=False)
        except FactError as error:
            return self._undecided("invalid", self.table.describe(case, error))
        status = decision.status
        note = "" if status == "decided" else decision.note
        note = f"{note} {read.refused}".strip() if read else note
        added = [*decision.outcomes.values(), status, note or None, self.policy.digest]
        if self.explain:
            added += [*_reasons(verdicts_for(self.policy, facts)), *([read.note] if read else [])]
        return added

    def _undecided(self, status: str, note: str) -> list[Any]:
        added = [*[None] * len(self.policy.outcomes), status, note, self.policy.digest]
        return added + [None] * (len(self.names) - len(added))

    def decide(
        self, out: str | Path, cases: list[CaseRow], readings: Iterable[Any]
    ) -> tuple[Any, TableSummary]:
        """Rows ready to be written to `out`, and what came of them.

        Each step is done for all the rows before the next, which the processor's caches make much faster.
        """
        added, at = list(map(self.added_to, cases, readings)), len(self.policy.outcomes)
        rows, summary = [], TableSummary({}, Counter(cells[at] for cells in added))
        reserved = frozenset(() if self.table.rows.fixed else self.titles)
        for case, new in zip(cases, added, strict=True):
            if new[at] == "invalid":
                summary.faults.append(f"{self.table.name}, {self.table.place(case)}: {new[at + 1]}")
            cells = case.cells
            if not cells.keys().isdisjoint(reserved):  # A key that the first record lacks.
                cells = {f"given_{key}" if key in reserved else key: cell for key, cell in cells.items()}
            cells.update(zip(self.titles, new, strict=True))
            rows.append(cells)
        return encode_rows(out, rows, self.columns), summary

    def decide_pieces(self, out: str | Path, pieces: list[Any]) -> tuple[Any, TableSummary]:
        rows = list(self.table.rows.parse(pieces))
        cases = [case for row in rows if (case := self.table.case_in(row, with_outcomes=False))]
        return self.decide(out, cases, repeat(None))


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
    summary = TableSummary(dict(zip(decider.names, decider.titles, strict=True)))
    if scenarios is None:
        pieces = batched(table.rows.pieces, _BATCH_ROWS)
        decided = map_in_processes(partial(decider.decide_pieces, out), pieces, workers)
    else:
        decided = (decider.decide(out, [case], [read]) for case, read in scenarios)

    def counted() -> Iterator[Any]:
        for rows, part in decided:
            summary.status += part.status
            summary.faults += part.faults[: _FAULTS_KEPT - len(summary.faults)]
            yield rows

    with closing(decided):
        if dry_run:
            deque(counted(), maxlen=0)
        else:
            write_encoded(out, counted(), decider.columns, private=private)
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
    import pyarrow as pa

    given = frame.to_arrow()
    schema = decided_schema(policy, given.schema, **options)
    decided = pa.Table.from_batches(decide_batches(policy, given.to_batches(), **options), schema)
    return frame.hstack(pl.DataFrame(decided.select(range(frame.width, len(schema)))))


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
    import pyarrow as pa

    for batch in batches:
        decider, schema = _for_arrow(policy, batch.schema, explain, options)
        added: list[list[Any]] = []
        for start in range(0, len(batch), _BATCH_ROWS):
            rows = map(Row, range(start + 1, len(batch) + 1), batch.slice(start, _BATCH_ROWS).to_pylist())
            added += map(decider.added_to, filter(None, map(decider.table.case_in, rows)))
        types = schema.types[batch.num_columns :]
        columns = [_as_array([row[at] for row in added], type) for at, type in enumerate(types)]
        yield pa.record_batch([*batch.columns, *columns], schema=schema)


def decided_schema(policy: Policy, schema: pa.Schema, *, explain: bool = False, **options: Any) -> pa.Schema:
    """The schema of what `decide_batches` gives, with the same options, for batches of this schema."""
    return _for_arrow(policy, schema, explain, options)[1]


def _for_arrow(
    policy: Policy, schema: pa.Schema, explain: bool, options: dict[str, Any]
) -> tuple[_Decider, pa.Schema]:
    import pyarrow as pa

    table = CaseTable(Rows("the frame", {name: name for name in schema.names}, iter(())), policy, **options)
    table.check_columns()
    decider = _Decider(table, explain)
    types = [_arrow_type(outcome.type) for outcome in policy.outcomes]
    types += [pa.string()] * (len(decider.titles) - len(types))
    return decider, pa.schema([*schema, *zip(decider.titles, types, strict=True)])


def _arrow_type(type: Type) -> pa.DataType:
    """It follows the policy and not the values, so that every batch has the same schema."""
    import pyarrow as pa

    if type.kind == "list" and type.item:
        return pa.list_(_arrow_type(type.item))
    kinds = {option.__class__.__name__ for option in type.options} if type.kind == "literal" else {type.kind}
    return pa.type_for_alias(_ARROW_TYPES.get(kinds.pop(), "string") if len(kinds) == 1 else "string")


def _as_array(values: list[Any], type: pa.DataType) -> pa.Array:
    import pyarrow as pa

    if type == pa.string():
        values = [v if v is None or isinstance(v, str) else json.dumps(json_value(v)) for v in values]
    elif type == pa.float64():
        values = [value if value is None else float(value) for value in values]
    try:
        return pa.array(values, type)
    except OverflowError:
        raise InputError("An outcome is too large for a column of integers. Declare it as a float.") from None


def _reasons(verdicts: Sequence[Verdict]) -> tuple[str, str]:
    """What was found, and the sentences of the document that it rests on."""
    reasons = [reason for verdict in verdicts for reason in verdict.reasons]
    found = (sentence for reason in reasons for sentence in reason.found)
    sources = (text for reason in reasons for text in (reason.rule, *reason.notes) if text)
    return " ".join(dict.fromkeys(found)), " ".join(dict.fromkeys(sources))


def _free_titles(names: list[str], columns: Iterable[str]) -> list[str]:
    """A title for each new column that leaves the table's own columns as they are."""
    taken, titles = {column.strip().casefold() for column in columns}, []
    for name in names:
        while name.casefold() in taken:
            name = f"predicted_{name}"
        taken.add(name.casefold())
        titles.append(name)
    return titles
