"""The command that answers a table."""

import sys
from pathlib import Path
from typing import Any

import click

from ..support import InputError
from . import _options as option
from ._deciding import RecordTable, decide_table
from ._estimating import print_estimate
from ._inputs import Flags, is_policy_file, program_from, require_not_an_input
from ._running import INCOMPLETE, calling_models, print_json
from ._summary import usage_sentence
from ._terminal import warn, wrap

_BAD_ROWS_SHOWN = 10


@click.command()
@click.argument("program_file", metavar="PROGRAM.json|POLICY")
@click.argument("source", metavar="TABLE")
@click.option("--out", metavar="FILE", required=True, help="The table to write; its suffix gives the format.")
@click.option("--explain", is_flag=True, help="Add the reasoning, the check's outcome and the missing facts.")
@option.group(option.saved_class, option.policy, option.batch)
@option.group(option.model, option.table, option.cache_dir, option.dry_run, option.overwrite, option.as_json)
def predict(program_file: str, source: str, out: str, explain: bool, **flags: Any) -> None:
    """Answer a table of questions, or decide a table of records.

    With a saved program, a model answers each row. With a policy file, each row holds the facts of a case,
    and a column is added for each outcome. That needs no model, unless the facts are to be read from a
    `scenario` column.
    """
    require_not_an_input("--out", out, source, program_file, flags["document"])
    if Path(out).expanduser().is_file() and not (flags["overwrite"] or flags["dry_run"]):
        raise InputError(f"{out} exists. Choose another --out, or add --overwrite.")
    if is_policy_file(program_file):
        from ..policies import load_policy

        records = RecordTable(load_policy(program_file), source, flags)
        decide_table(records, out, explain, flags)
    else:
        _answer_table(program_file, source, out, explain, flags)


def _answer_table(program_file: str, source: str, out: str, explain: bool, flags: Flags) -> None:
    from ..experiments import PartlyAnswered, estimate_answers, predict
    from ..tasks import Problem, check_table_path, read_table, write_table

    program = program_from(program_file, flags)
    rows = read_table(
        source, columns=flags["columns"], document=flags["document"], question=flags["question"]
    )
    check_table_path(out, rows.frame)
    faults = [*rows.warnings, *(str(row) for row in rows.problems if isinstance(row, InputError))]
    for fault in faults[:_BAD_ROWS_SHOWN]:
        warn(fault)
    if len(faults) > _BAD_ROWS_SHOWN:
        warn(f"There are {len(faults) - _BAD_ROWS_SHOWN:,} more faults. --json lists them all.")
    if flags["dry_run"]:
        readable = [row for row in rows.problems if isinstance(row, Problem)]
        print_estimate(estimate_answers(program, readable), flags)
        return
    cause = "Stopped at the budget."
    with calling_models(flags):
        try:
            frame, status = predict(program, rows, explain=explain)
        except PartlyAnswered as stop:
            frame, status, cause = stop.frame, stop.status, str(stop)
    write_table(frame, out)
    usage = flags["ledger"].usage()
    results = {"out": out, "rows": len(frame), "status": status, "warnings": faults, "usage": usage}
    if "stopped" in status:
        results["stopped"] = (
            f"{cause.rstrip('.')}. That leaves {status['stopped']:,} of {len(frame):,} rows unanswered. "
            "The same command with --overwrite goes on from here, and pays for no reply twice."
        )
        warn(results["stopped"])
    if flags["as_json"]:
        print_json(results)
    else:
        counts = ", ".join(f"{count:,} {name}" for name, count in status.items())
        click.echo(f"Wrote {out}: {counts}.\n{wrap(usage_sentence(usage))}")
    if "failed" in status:
        warn("Some calls failed after their retries. The same command with --overwrite answers those rows.")
    if status.keys() & {"failed", "stopped"}:
        sys.exit(INCOMPLETE)


COMMANDS = (predict,)
