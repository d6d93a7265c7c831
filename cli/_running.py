"""Run an experiment with progress, write its report, and print its results."""

from __future__ import annotations

import json
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ._inputs import Flags
from ._summary import summary_lines, usage_sentence
from ._terminal import plain, showing_progress, wrap

if TYPE_CHECKING:
    from ..results import Results, Run

# Exit codes. Work is incomplete if a budget stopped it, some rows got no reply, or most replies were lost.
FAILED, BAD_INPUT, INCOMPLETE, DISAGREES, INTERRUPTED = 1, 2, 3, 4, 130


def print_json(value: dict[str, Any]) -> None:
    click.echo(json.dumps(value, indent=2))


def print_results(results: Results, flags: Flags) -> None:
    if flags["as_json"]:
        print_json(results.to_json())
    else:
        click.echo("\n".join(summary_lines(results)))


def print_report_path(page: Path, flags: Flags) -> None:
    """A path is never wrapped, so that it can be clicked or copied."""
    click.echo(plain(f"Report: {page}"), err=flags["as_json"])


@contextmanager
def calling_models(flags: Flags) -> Iterator[None]:
    """Show progress, and end cleanly at a budget's cap or when a batch file is waiting to be run."""
    from ..models import BatchPending, BudgetExceeded

    # DSPy warns of each truncated reply, in its own terms. The results count them.
    logging.getLogger("dspy.clients.lm").setLevel(logging.ERROR)
    # Optuna announces each study, in the middle of the progress bar.
    announcements = logging.getLogger("optuna.storages._rdb.storage")
    announcements.disabled = True
    try:
        with showing_progress():
            yield
    except (BudgetExceeded, BatchPending) as stop:
        click.echo(str(stop), err=True)
        if flags["as_json"]:
            print_json({"stopped": str(stop), "usage": flags["ledger"].usage()})
        sys.exit(INCOMPLETE)
    finally:
        announcements.disabled = False


def run_experiment(experiment: Callable[[], Run], flags: Flags) -> None:
    # DSPy's optimizers and users' modules print as they go, and standard output is for the results.
    with calling_models(flags), redirect_stdout(sys.stderr):
        run = experiment()
    results = run.record
    print_results(results, flags)
    if results.model and results.usage and not flags["as_json"]:
        click.echo(wrap(usage_sentence(results.usage.given())))
    if run.folder:
        from ..report import write_report

        if not flags["as_json"]:
            click.echo(plain(f"Saved in {run.folder}"))
        print_report_path(write_report(run), flags)
    if results.inconclusive and flags["as_json"]:
        click.echo(wrap(results.verdict), err=True)
    if results.has_failed_calls:
        click.echo(
            wrap("Some calls failed after their retries. Run the same command again to finish."), err=True
        )
    if results.inconclusive or results.has_failed_calls:
        sys.exit(INCOMPLETE)
