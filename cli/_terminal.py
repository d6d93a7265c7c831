"""Messages and progress, on standard error so that standard output holds only results."""

import re
import sys
import textwrap
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click
from rich.cells import cell_len

from ..support import watching_progress

WIDTH = 80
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


@contextmanager
def showing_progress() -> Iterator[None]:
    """A bar on a terminal, and otherwise a line now and then."""
    if not sys.stderr.isatty():
        with watching_progress(_Lines()):
            yield
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(20),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    bars = progress.Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=2,
        speed_estimate_period=900,
    )
    bar = bars.add_task("Starting", total=None)

    def show(activity: str, done: int, total: int) -> None:
        (bars.update if done else bars.reset)(bar, description=activity, completed=done, total=total)

    with bars, watching_progress(show):
        yield


class _Lines:
    def __init__(self) -> None:
        self._started = self._printed = time.monotonic()

    def __call__(self, activity: str, done: int, total: int) -> None:
        now = time.monotonic()
        if not done:
            self._started = now
        elif now - self._printed >= _SECONDS_BETWEEN_LINES:
            self._printed = now
            minutes, seconds = divmod(round((now - self._started) / done * (total - done)), 60)
            click.echo(f"{activity} {done}/{total}, {minutes}:{seconds:02} left", err=True)
