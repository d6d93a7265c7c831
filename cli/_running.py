"""Run an experiment with progress, write its report, and print its results."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from ._inputs import Flags
from ._summary import summary_lines
from ._terminal import showing_progress, wrap

if TYPE_CHECKING:
    from ..experiments import Run

# The exit code when a budget stopped the work, or some rows got no reply.
INCOMPLETE = 3


def print_json(value: dict[str, Any]) -> None:
    click.echo(json.dumps(value, indent=2))


@contextmanager
def calling_models(flags: Flags) -> Iterator[None]:
    """Show progress, and end cleanly at a budget's cap."""
    from ..models import BudgetExceeded

    try:
        with showing_progress():
            yield
    except BudgetExceeded as stop:
        click.echo(str(stop), err=True)
        if flags["as_json"]:
            print_json({"stopped": str(stop), "usage": flags["ledger"].usage()})
        sys.exit(INCOMPLETE)


def run_experiment(experiment: Callable[[], Run], flags: Flags) -> None:
    with calling_models(flags):
        run = experiment()
    if flags["as_json"]:
        print_json(run.results)
    else:
        click.echo("\n".join(summary_lines(run.results)))
        if run.folder:
            click.echo(f"Saved in {run.folder}")
    programs = run.results.get("programs", {}).values()
    if run.results.get("failed_calls") or any("failed" in entry["status"] for entry in programs):
        click.echo(
            wrap("Some calls failed after their retries. Run the same command again to finish."), err=True
        )
        sys.exit(INCOMPLETE)
