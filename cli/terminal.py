"""What commands print, within 80 columns. Messages and progress go to standard error, and results do not."""

from __future__ import annotations

import io
import json
import logging
import re
import sys
import textwrap
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import TYPE_CHECKING, Any

import click
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..support.work import ProgressListener, watching_progress

if TYPE_CHECKING:
    from ..experiments import Estimate
    from ..models import Ledger
    from ..results import Results

# Exit codes. Work is incomplete if a budget stopped it, some rows got no reply, or most replies were lost.
FAILED, BAD_INPUT, INCOMPLETE, DISAGREES, INTERRUPTED = 1, 2, 3, 4, 130
WIDTH = 80
# Two such columns fit side by side, so every part of a wide table has room for its rows' names.
_WIDEST_COLUMN = 38
_SECONDS_BETWEEN_LINES = 20
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: str) -> str:
    """`text` without control characters, so that users' and models' text cannot drive the terminal."""
    return _CONTROL_CHARACTERS.sub("", text)


def wrap(text: str, prefix: str = "", width: int = WIDTH) -> str:
    text, indent = prefix + plain(text), "  " if prefix else ""
    # textwrap counts characters, and some scripts' characters take two columns.
    tries = (
        textwrap.wrap(text, characters, subsequent_indent=indent, break_on_hyphens=False)
        for characters in range(width, 0, -1)
    )
    return "\n".join(next(lines for lines in tries if all(cell_len(line) <= width for line in lines)))


def warn(message: str) -> None:
    click.echo(wrap(message, "Warning: "), err=True)


def print_json(value: dict[str, Any]) -> None:
    click.echo(json.dumps(value, indent=2))


def dollars(amount: float) -> str:
    return f"${amount:,.{4 if 0 < amount < 0.1 else 2}f}"


def usage_sentence(spent: Mapping[str, Any]) -> str:
    """`spent` is what a ledger's `usage` gives."""
    from ..results import Usage

    usage = Usage(**spent)
    if not usage.calls:
        return "Sent no calls."
    money = "price unknown" if usage.usd is None else dollars(usage.usd)
    # Some servers do not say what their prefix cache held.
    cached = f" ({usage.cached_share:.0f}% from the server's prefix cache)" if usage.cached_tokens else ""
    return (
        f"Sent {usage.calls:,} call{'s' if usage.calls > 1 else ''}: {usage.prompt_tokens:,} tokens in"
        f"{cached}, {usage.completion_tokens:,} out, {money}."
    )


def table(header: Sequence[str], rows: Any, groups: int = 0) -> list[str]:
    """The lines of a table. Columns that do not fit go into another table, which repeats the rows' names.

    The first `groups` columns are shown as a heading above each run of rows that agree in them.
    """
    rows = list(rows)
    titles, *cells = [[_cell(value) for value in row] for row in (header, *rows)]
    widths = [min(max(map(cell_len, column)), _WIDEST_COLUMN) for column in zip(titles, *cells, strict=True)]
    is_text = [any(isinstance(row[n], str) for row in rows) for n in range(len(header))]
    parts = [[groups]]
    for column in range(groups + 1, len(header)):
        if sum(widths[n] + 2 for n in (*parts[-1], column)) - 2 > WIDTH:
            parts.append([groups])
        parts[-1].append(column)

    def drawn(part: list[int], shown: Iterable[list[str]]) -> list[str]:
        grid = Table.grid(padding=(0, 2))
        for n in part:
            grid.add_column(width=widths[n], justify="left" if is_text[n] else "right", overflow="fold")
        for row in shown:
            grid.add_row(*(Text(row[n]) for n in part))
        console = Console(width=WIDTH, file=io.StringIO(), color_system=None)
        return ["".join(piece.text for piece in line).rstrip() for line in console.render_lines(grid)]

    lines = []
    for part in parts:
        lines += ["", *drawn(part, [titles])]
        for heading, members in groupby(cells, key=lambda row: row[:groups]):
            if heading:
                lines.append(wrap(", ".join(heading) + ":"))
            lines += drawn(part, members)
    return lines[1:]


def _cell(value: Any) -> str:
    text = "-" if value is None else f"{value:.1f}" if isinstance(value, float) else str(value)
    return re.sub(r"\s", " ", plain(text))


def print_results(results: Results, as_json: bool) -> None:
    if as_json:
        print_json(results.to_json())
        return
    lines = [wrap(results.title), "", wrap(results.verdict)]
    if results.tolerance:
        lines.append(wrap(f"An answer counts as right within {results.tolerance}."))
    for shown in results.summary_tables():
        if shown.cells:
            lines += ["", wrap(shown.title), *table(shown.columns, shown.cells, shown.groups)]
            lines += [wrap(shown.note)] if shown.groups and shown.note else []
    lines.append("")
    for name, score in results.programs.items():
        if others := [f"{count} {status}" for status, count in score.status.items() if status != "ok"]:
            lines.append(wrap(f"{results.label(name)} replies: {', '.join(others)}."))
        if check := score.check:
            changed = f"changed {check.changed} ({check.put_right} to right, {check.put_wrong} to wrong)"
            counts = f"confirmed {check.confirmed}, {changed} and could not judge {check.undecided}"
            lines.append(wrap(f"{results.label(name)}: the check {counts}."))
    notes = [wrap(note, "Note: ") for note in results.notes]
    warnings = [wrap(warning, "Warning: ") for warning in results.warnings]
    click.echo("\n".join([*lines, *notes, *warnings]))


def print_estimate(estimate: Estimate, ledger: Ledger, as_json: bool) -> None:
    figures = estimate.describe()
    notes = ["Cached replies are free, and are left out. The upper bound has every reply run to its cap."]
    if estimate.expected.usd is None:
        notes += ["The price is unknown. Give --price PROMPT,COMPLETION in dollars per million tokens."]
    expected = estimate.expected
    needs = {"tokens": expected.prompt_tokens + expected.completion_tokens, "usd": expected.usd or 0}
    for unit, cap in {"tokens": ledger.budget_tokens, "usd": ledger.budget_usd}.items():
        if cap is not None and needs[unit] > cap:
            notes += [f"The run is likely to stop at --budget-{unit} before it is done."]
    if as_json:
        print_json({"dry_run": True, "estimate": figures, "notes": notes, "usage": ledger.usage()})
        return
    rows = [
        [
            name.replace("_", " "),
            *(f"{cost[kind]:,}" for kind in ("calls", "prompt_tokens", "completion_tokens")),
            "unknown" if cost["usd"] is None else dollars(cost["usd"]),
        ]
        for name, cost in figures.items()
    ]
    lines = table(["", "calls", "tokens in", "tokens out", "price"], rows)
    click.echo("\n".join(["Dry run: no model was called.", "", *lines, "", *map(wrap, notes)]))


@contextmanager
def calling_models(ledger: Ledger, as_json: bool = False) -> Iterator[None]:
    """Show progress, and end cleanly at a budget's cap or when a batch file is waiting to be run."""
    from ..models import BatchPending, BudgetExceeded

    # DSPy warns of each truncated reply, in its own terms. The results count them.
    logging.getLogger("dspy.clients.lm").setLevel(logging.ERROR)
    # Optuna announces each study, in the middle of the progress bar.
    logging.getLogger("optuna.storages").setLevel(logging.WARNING)
    try:
        with _showing_progress():
            yield
    except (BudgetExceeded, BatchPending) as stop:
        click.echo(str(stop), err=True)
        if as_json:
            print_json({"stopped": str(stop), "usage": ledger.usage()})
        sys.exit(INCOMPLETE)


@contextmanager
def _showing_progress() -> Iterator[None]:
    """A bar on a terminal, and otherwise a line now and then."""
    if not sys.stderr.isatty():
        with watching_progress(_line_printer()):
            yield
        return
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(20),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    bars = progress.Progress(
        *columns,
        console=Console(file=sys.stderr),
        transient=True,
        refresh_per_second=2,
        speed_estimate_period=900,
    )
    bar = bars.add_task("Starting", total=None)

    def show(activity: str, done: int, total: int) -> None:
        (bars.update if done else bars.reset)(bar, description=activity, completed=done, total=total)

    with bars, watching_progress(show):
        yield


def _line_printer() -> ProgressListener:
    printed = time.monotonic()
    stream = sys.stderr  # An optimizer's own output is discarded, by replacing `sys.stderr`.

    def show(activity: str, done: int, total: int) -> None:
        nonlocal printed
        if time.monotonic() - printed >= _SECONDS_BETWEEN_LINES:
            printed = time.monotonic()
            click.echo(f"{activity} {done}/{total}", stream)

    return show
