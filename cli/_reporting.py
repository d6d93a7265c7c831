"""The command that rebuilds a report."""

from typing import Any

import click

from . import _options as option
from ._running import print_json, print_report_path, print_results


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@click.option("--out", metavar="DIR", help="The report's folder, or a path ending in .html. [the run's own; "
              "for several, under runs/]")  # fmt: skip
@option.as_json
def report(runs: tuple[str, ...], out: str | None, **flags: Any) -> None:
    """Rebuild a run's report, or compare several runs.

    Each further RUN is set against the first one that answered the same problems, with the paired
    difference and its 95% interval. No model is called.
    """
    from ..report import read_results, summarize_runs, write_report

    page = write_report(*runs, out=out)
    if flags["as_json"]:
        print_json(read_results(*runs) | {"report": str(page)})
    else:
        print_results(summarize_runs(*runs), flags)
    print_report_path(page, flags)


COMMANDS = (report,)
