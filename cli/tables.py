"""The commands on a user's table: answer or decide its rows, and show how it was read."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..support import InputError
from ..support.files import is_private
from . import options
from .inputs import Connection, is_policy_file, load_data, require_not_an_input
from .options import BatchOptions, DataOptions, ModelOptions, TableOptions, flag, switch
from .terminal import (
    INCOMPLETE,
    calling_models,
    plain,
    print_estimate,
    print_json,
    table,
    usage_sentence,
    warn,
    wrap,
)

if TYPE_CHECKING:
    from ..policies import CaseTable
    from ..tasks import Problem, TaskData

_FAULTS_SHOWN = 10
_ROWS_SHOWN = 3
_CHARACTERS_SHOWN = 400


@dataclass(frozen=True)
class OutputOptions:
    """What is written, and what is printed about it."""

    out: str = flag(
        "--out", "The table to write; its suffix gives the format.", metavar="FILE", required=True
    )
    explain: bool = switch("--explain", "Add the reasoning, the check's outcome and the missing facts.")
    dry_run: bool = switch("--dry-run", options.DRY_RUN_HELP)
    overwrite: bool = switch("--overwrite", "Replace what --out holds.")
    as_json: bool = switch("--json", "Print one JSON object and nothing else.")


@click.command()
@click.argument("program_file", metavar="PROGRAM.json|POLICY")
@click.argument("source", metavar="TABLE")
@click.option("--workers", type=options.POSITIVE, default=1, help="Processes that decide records. [1]")
@options.saved_class
@options.policy
@options.groups(output=OutputOptions, layout=TableOptions, models=ModelOptions, batch=BatchOptions)
def predict(
    program_file: str,
    source: str,
    workers: int,
    saved_class: str | None,
    policy: str | None,
    output: OutputOptions,
    layout: TableOptions,
    models: ModelOptions,
    batch: BatchOptions,
) -> None:
    """Answer a table of questions, or decide a table of records.

    With a saved program, a model answers each row. With a policy file or a folder of them, each row holds
    the facts of a case, and a column is added for each outcome. That needs no model, unless the facts are to
    be read from a `scenario` column.
    """
    from ..policies import CaseTable, load_policy

    require_not_an_input("--out", output.out, source, program_file, layout.document)
    if Path(output.out).expanduser().is_file() and not (output.overwrite or output.dry_run):
        raise InputError(f"{output.out} exists. Choose another --out, or add --overwrite.")
    if is_policy_file(program_file):
        notation = {"decimal_mark": layout.decimal_mark, "date_order": layout.date_order}
        cases = CaseTable(source, load_policy(program_file), columns=layout.columns, **notation)
        # Beside columns of facts, a scenario is read only if a model is named for it.
        reads_scenarios = cases.has_scenarios and (models.model or not cases.facts)
        _decide(cases, source, workers, output, Connection(models, batch) if reads_scenarios else None)
    elif workers > 1:
        raise InputError("--workers is for a policy. For more calls to a model at once, give --concurrency.")
    else:
        connection = Connection(models, batch)
        _answer(connection.program(program_file, saved_class, policy), source, output, layout, connection)


def _decide(
    cases: CaseTable, source: str, workers: int, output: OutputOptions, connection: Connection | None
) -> None:
    from ..policies import decide_table
    from ..tables.writing import check_table_path

    check_table_path(output.out)
    (policy,) = cases.policies
    warnings, scenarios = [] if connection else cases.check_columns(), None
    if connection:
        from ..experiments.predicting import estimate_scenarios, read_scenarios

        program, rows = connection.policy_program(policy), list(cases)
        texts = list(map(cases.scenario, rows))
        with calling_models(connection.ledger, output.as_json):
            if output.dry_run:
                print_estimate(estimate_scenarios(program, policy, texts), connection.ledger, output.as_json)
                return
            scenarios = list(zip(rows, read_scenarios(program, policy, texts), strict=True))
    summary = decide_table(
        cases,
        output.out,
        explain=output.explain,
        workers=workers,
        private=is_private(source),
        dry_run=output.dry_run,
        scenarios=scenarios,
    )
    warnings += summary.faults
    _warn_of(warnings)
    _finish(output, summary.status, warnings, connection, columns=summary.columns, policy=policy.digest)


def _answer(
    program: Any, source: str, output: OutputOptions, layout: TableOptions, connection: Connection
) -> None:
    from ..experiments import PartlyAnswered, estimate_answers, predict
    from ..tasks import Problem, check_table_path, read_table, write_table

    rows = read_table(source, **asdict(layout))
    check_table_path(output.out, rows.frame)
    warnings = [*rows.warnings, *(str(row) for row in rows.problems if isinstance(row, InputError))]
    _warn_of(warnings)
    cause = "Stopped at the budget."
    with calling_models(connection.ledger, output.as_json):
        if output.dry_run:
            readable = [row for row in rows.problems if isinstance(row, Problem)]
            print_estimate(estimate_answers(program, readable), connection.ledger, output.as_json)
            return
        try:
            frame, status = predict(program, rows, explain=output.explain)
        except PartlyAnswered as stop:
            frame, status, cause = stop.frame, stop.status, str(stop)
    write_table(frame, output.out, private=is_private(source))
    _finish(output, status, warnings, connection, cause)


def _warn_of(warnings: list[str]) -> None:
    for warning in warnings[:_FAULTS_SHOWN]:
        warn(warning)
    if len(warnings) > _FAULTS_SHOWN:
        warn("More rows cannot be read. --json lists them.")


def _finish(
    output: OutputOptions,
    status: Mapping[str, int],
    warnings: list[str],
    connection: Connection | None,
    cause: str = "Some scenarios were not read.",
    **more: Any,
) -> None:
    """Print what was written, and exit as incomplete if a model left some rows unanswered."""
    results = {"out": output.out, "rows": sum(status.values()), "status": status, "warnings": warnings}
    results |= {"usage": connection.ledger.usage()} if connection else {}
    if "stopped" in status:
        results["stopped"] = (
            f"{cause.rstrip('.')}. That leaves {status['stopped']:,} of {results['rows']:,} rows unanswered. "
            "The same command with --overwrite goes on from here, and pays for no reply twice."
        )
        warn(results["stopped"])
    if output.as_json:
        print_json(results | more)
    else:
        counts = ", ".join(f"{count:,} {name}" for name, count in status.items()) or "no rows"
        cost = f"\n{wrap(usage_sentence(results['usage']))}" if connection else " No model is needed."
        click.echo(plain(f"{'Would write' if output.dry_run else 'Wrote'} {output.out}: {counts}.{cost}"))
        for name, title in more.get("columns", {}).items():
            if name != title:
                click.echo(plain(f"The table already has a column {name}, so the new one is {title}."))
    if "failed" in status:
        warn("Some calls failed after their retries. The same command with --overwrite answers those rows.")
    if status.keys() & {"failed", "stopped"}:
        sys.exit(INCOMPLETE)


@click.command()
@options.task
@options.option("--save-text FILE.md", "Only save the text of --document, to be checked and corrected.")
@options.split
@options.as_json
@options.groups(source=DataOptions)
def data(task: str, save_text: str | None, split: str | None, as_json: bool, source: DataOptions) -> None:
    """Show how a task or table was read, without calling a model.

    TASK is example, a benchmark, a table (CSV, Excel, JSON, JSON Lines or Parquet), a folder with a table for
    each split, or hf:ID.
    """
    if save_text:
        _save_text(source.document, save_text, as_json)
        return

    from ..experiments.evaluating import problems_of

    read = load_data(task, source)
    parts = read.parts if split in (None, "all") else {split: problems_of(read, split)}
    counts = {
        name: Counter(read.task.answer_class(row.answer) for row in rows) for name, rows in parts.items()
    }
    if as_json:
        rows = [vars(row) | {"split": name} for name, rows in parts.items() for row in rows]
        for row in rows:
            del row["facts"]  # The scenario shows them.
        about = {"task": read.task.name, "labels": read.task.labels, "metric": read.task.metric_name}
        about |= {name: getattr(read.task, name) for name in ("answers", "unit", "tolerance", "dialect")}
        about |= {"counts": counts, "skipped": read.skipped, "warnings": read.warnings}
        print_json(about | {"rows": rows})
    else:
        click.echo("\n".join(_data_lines(read, counts, next(iter(parts.values())))))


def _save_text(document: str | None, out: str, as_json: bool) -> None:
    from ..documents import save_document_text

    if not document:
        raise InputError("--save-text saves the text of a document. Name one with --document.")
    gaps = save_document_text(document, out)
    if as_json:
        print_json({"out": out, "not_read": gaps})
    else:
        click.echo("\n".join([wrap(f"Saved {out}."), *(wrap(gap, "Not read: ") for gap in gaps)]))


def _data_lines(read: TaskData, counts: dict[str, Counter[str]], first: list[Problem]) -> Iterator[str]:
    from ..signatures.prompt import write_answer

    task = read.task
    unit = f" (in {task.unit})" if task.unit else ""
    within = f" within {task.tolerance}" if task.tolerance else ""
    yield wrap(f"{task.name}: answers are {task.answers}s{unit}, scored by {task.metric_name}{within}.")
    if task.truth:
        yield wrap(f"In code, {', '.join(f'{label} is {value}' for value, label in task.truth.items())}.")
    classes = task.labels or sorted(set().union(*counts.values()))
    rows = [[name, *(counted[name] for counted in counts.values())] for name in classes]
    yield from ("", *table(["answer", *counts], [*rows, ["(total)", *(c.total() for c in counts.values())]]))
    yield from (wrap(f"{count} rows were skipped: {reason}.") for reason, count in read.skipped.items())
    for problem in first[:_ROWS_SHOWN]:
        yield ""
        parts = {"id": problem.id, **problem.inputs(), "answer": write_answer(problem.answer or ())}
        for name, text in parts.items():
            if text:
                yield wrap(text[:_CHARACTERS_SHOWN] + "..." * (len(text) > _CHARACTERS_SHOWN), f"{name}: ")


COMMANDS = (predict, data)
