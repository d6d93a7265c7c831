"""Decides a table of records from a policy file, one row at a time."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import TYPE_CHECKING, Any

import click

from ..support import InputError
from ._inputs import Flags
from ._running import INCOMPLETE, print_json
from ._scenarios import ReadScenario, estimate_scenarios, read_scenarios
from ._summary import usage_sentence
from ._terminal import plain, warn

if TYPE_CHECKING:
    from ..policies import Decision, Policy
    from ..tasks import Row, Rows

_FAULTS_SHOWN = 10
_FAULTS_KEPT = 1000


class RecordTable:
    """A table opened for a policy.

    Attributes:
        has_facts: Whether some column holds a fact of the policy.
        has_scenarios: Whether there is a `scenario` column, which only a model can read.
        needs_model: Whether that column is to be read.
    """

    def __init__(self, policy: Policy, source: str, flags: Flags) -> None:
        from ..tasks import column_key, open_rows

        self.policy = policy
        given = flags["columns"] or {}
        self.renamed: dict[str, str] = {
            ours: theirs[-1] for ours, theirs in given.items() if policy.has_fact(ours)
        }
        expected = [*(fact.name for fact in policy.facts), *self.renamed.values(), "scenario"]
        self.rows: Rows = open_rows(source, expected=expected)
        by_key = {column_key(column): column for column in self.rows.columns}
        for ours, theirs in self.renamed.items():
            if column_key(theirs) not in by_key and self.rows.fixed:
                raise InputError(f"{source} has no column {theirs!r}. Correct --column {ours}={theirs}.")
            self.renamed[ours] = by_key.get(column_key(theirs), theirs)
        self.fact_columns = [*filter(policy.has_fact, self.rows.titles.values()), *self.renamed]
        self.has_facts = bool(self.fact_columns)
        self._scenario = by_key.get(column_key(given.get("scenario", ["scenario"])[-1]))
        self.has_scenarios = self._scenario is not None and not policy.has_fact("scenario")
        # Beside columns of facts, a scenario is read only if a model is named for it.
        self.needs_model = self.has_scenarios and (not self.has_facts or bool(flags["model"]))
        if unknown := [ours for ours in given if ours not in self.renamed and not self.has_scenarios]:
            policy.field(unknown[0])  # Raises the error that lists the policy's facts.

    def __iter__(self) -> Iterator[tuple[Row, dict[str, Any]]]:
        """Each row, and its cells as the policy should read them."""
        from ..tasks import with_plain_values

        ours = {theirs: ours for ours, theirs in self.renamed.items()}
        rows = with_plain_values(self.rows, lambda column: self.policy.holds_values(ours.get(column, column)))
        for row, cells in rows:
            renamed = {fact: cells.get(theirs, "") for fact, theirs in self.renamed.items()}
            yield row, cells | renamed if renamed else cells

    def scenario_of(self, cells: dict[str, Any]) -> str:
        return str(cells.get(self._scenario or "") or "")

    def check_columns(self) -> list[str]:
        """Refuse a table that cannot be meant for the policy, and warn of facts that have no column."""
        from ..tasks import column_key

        name, facts = self.rows.name, [fact.name for fact in self.policy.facts]
        if not self.rows.fixed or self.needs_model:
            return []
        if facts and not self.has_facts:
            raise InputError(
                f"No column of {name} is a fact of the policy. Name the columns {', '.join(facts[:20])}, or "
                "use --column FACT=COLUMN."
            )
        for title, count in Counter(filter(self.policy.has_fact, self.rows.titles.values())).items():
            if count > 1:
                raise InputError(f"{name} has {count} columns named {title!r}. Keep one.")
        found = {column_key(part) for title in self.fact_columns for part in (title, _first_name(title))}
        absent = [fact for fact in facts if column_key(fact) not in found]
        remedy = " Give --model to read them from its scenarios." * self.has_scenarios
        return (
            [f"{name} has no column for {', '.join(absent)}, so no row says that.{remedy}"] if absent else []
        )


def decide_table(table: RecordTable, out: str, explain: bool, flags: Flags) -> None:
    """Write the table with a column for each outcome, and print what came of it."""
    from ..tasks import check_table_path, write_rows

    check_table_path(out)
    faults = table.check_columns()
    status: Counter[str] = Counter()
    added = [outcome.name for outcome in table.policy.outcomes]
    added += ["status", "note", *(["reasoning", "sources"] if explain else [])]
    added += ["facts"] * (explain and table.needs_model)
    titles = _free_titles(added, table.rows.columns)
    given: Iterable[tuple[Row, dict[str, Any]]] = table
    read: Iterable[ReadScenario | None] = repeat(None)
    if table.needs_model:
        given = list(given)
        scenarios = ["" if fault else table.scenario_of(cells) for (_, cells, fault), _ in given]
        if flags["dry_run"]:
            estimate_scenarios(table.policy, scenarios, flags)
            return
        read = read_scenarios(table.policy, scenarios, flags)
    rows = _decided_rows(table, zip(given, read, strict=False), titles, explain, status, faults)
    if flags["dry_run"]:
        for _ in rows:
            pass
    else:
        write_rows(out, rows, [*table.rows.columns, *titles] if table.rows.fixed else None)
    for fault in faults[:_FAULTS_SHOWN]:
        warn(fault)
    if len(faults) > _FAULTS_SHOWN:
        note = titles[added.index("note")]
        warn(f"In all, {status['invalid']:,} rows cannot be read. Their `{note}` says why.")
    spent = flags["ledger"].usage() if table.needs_model else None
    if flags["as_json"]:
        summary = {"out": out, "rows": status.total(), "status": status, "warnings": faults}
        summary |= {"usage": spent} if spent else {}
        print_json(
            {**summary, "columns": dict(zip(added, titles, strict=True)), "policy": table.policy.digest}
        )
    else:
        counts = ", ".join(f"{count:,} {name}" for name, count in status.items()) or "no rows"
        cost = usage_sentence(spent) if spent else "No model is needed."
        click.echo(plain(f"{'Would write' if flags['dry_run'] else 'Wrote'} {out}: {counts}. {cost}"))
        for name, title in zip(added, titles, strict=True):
            if name != title:
                click.echo(plain(f"The table already has a column {name}, so the new one is {title}."))
    if status.keys() & {"failed", "stopped"}:
        warn("Some scenarios were not read. The same command with --overwrite reads only those.")
        sys.exit(INCOMPLETE)


def _decided_rows(
    table: RecordTable,
    given: Iterable[tuple[tuple[Row, dict[str, Any]], ReadScenario | None]],
    titles: list[str],
    explain: bool,
    status: Counter[str],
    faults: list[str],
) -> Iterator[dict[str, Any]]:
    from ..policies import FactError, flat_facts

    policy, rows = table.policy, table.rows
    reserved, nothing = set(titles), [None] * len(policy.outcomes)
    for ((number, cells, fault), facts), read in given:
        added: list[Any] = []
        try:
            if read and read.status != "ok":
                added = [*nothing, read.status, read.note, None, None, None]
            elif not fault:
                if read:
                    # A column outranks what the model read.
                    facts = read.facts | flat_facts(policy.read_facts(facts))
                decision = policy.decide(facts, explain=explain)
                added = [
                    *decision.outcomes.values(),
                    *(_why_open(decision) if decision.open else ("decided", None)),
                ]
                added += (*_reasons(decision), read and read.note) if explain else ()
        except FactError as error:
            fault = str(error)
        if fault:
            added = [*nothing, "invalid", fault, None, None, None]
            if len(faults) < _FAULTS_KEPT:
                faults.append(f"{rows.name}, {rows.place(number)}: {fault}")
        status[added[len(nothing)]] += 1
        if not rows.fixed and not reserved.isdisjoint(cells):  # A key that the first record lacks.
            cells = {f"given_{key}" if key in reserved else key: cell for key, cell in cells.items()}
        cells.update(zip(titles, added, strict=False))
        yield cells


def _why_open(decision: Decision) -> tuple[str, str]:
    """The row's status, and a note on it."""
    kinds = {why.kind for why in decision.open.values()}
    notes = [f"Line {why.line}: {why.reason}" for why in decision.open.values() if why.kind != "missing"]
    if decision.missing:
        notes.append(f"Needs {', '.join(question.fact for question in decision.missing)}.")
    status = next(kind for kind in ("error", "missing", "undecided") if kind in kinds)
    return status, " ".join(dict.fromkeys(notes))


def _reasons(decision: Decision) -> tuple[str, str]:
    conditions = (
        c.sentence for explanation in decision.explanations.values() for c in explanation.conditions
    )
    sources = (c.text if c.kind == "quote" else f"({c.kind}: {c.text})" for c in decision.sources)
    return "; ".join(dict.fromkeys(conditions)), " ".join(sources)


def _free_titles(names: list[str], columns: list[str]) -> list[str]:
    """A title for each new column that leaves the table's own columns as they are."""
    taken, titles = {column.strip().casefold() for column in columns}, []
    for name in names:
        while name.casefold() in taken:
            name = f"predicted_{name}"
        taken.add(name.casefold())
        titles.append(name)
    return titles


def _first_name(path: str) -> str:
    return path.partition(".")[0].partition("[")[0]
