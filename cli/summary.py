"""A run's results, and a dry run's estimate, for the terminal: plain text, within 80 columns."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .terminal import dollars, plain, print_json, table, wrap

if TYPE_CHECKING:
    from ..experiments import Estimate
    from ..models import Ledger
    from ..results import Results, Score, Table

_FOLLOW_UP_METRICS = ("micro_accuracy", "macro_accuracy", "bleu_1", "bleu_4")


def print_results(results: Results, as_json: bool) -> None:
    if as_json:
        print_json(results.to_json())
    else:
        click.echo("\n".join(_summary_lines(results)))


def print_report_path(page: Path, as_json: bool) -> None:
    """A path is never wrapped, so that it can be clicked or copied."""
    click.echo(plain(f"Report: {page}"), err=as_json)


def _summary_lines(results: Results) -> Iterator[str]:
    yield from (wrap(results.title), "", wrap(results.headline))
    if results.tolerance:
        yield wrap(f"An answer counts as right within {results.tolerance}.")
    for shown in (shown for shown in _tables(results) if shown.cells):
        yield from ("", *filter(None, [wrap(shown.title)]), *table(shown.columns, shown.cells, shown.groups))
        if shown.groups and shown.note:
            yield wrap(shown.note)
    yield ""
    for name, score in results.programs.items():
        yield from _remarks(results.label(name), score)
    yield from (wrap(note, "Note: ") for note in results.notes)
    yield from (wrap(warning, "Warning: ") for warning in results.warnings)


def _tables(results: Results) -> list[Table]:
    from ..results import Quantity, figures

    if results.comparisons:
        # Runs side by side bring a table of every score. Their pairs have names too long for a third column.
        between = [] if results.means else results.differences
        pairs = [
            {"pair": f"{d.program} vs {d.baseline}", "points": Quantity.of(d, marked=True)} for d in between
        ]
        return [*results.tables, figures.table("pairs", "Between runs", pairs)]
    title = "Means over seeds" if results.means else ""
    return [
        figures.table("scores", title, figures.score_rows(results.overall)),
        figures.table("differences", "", figures.difference_rows(results.overall)),
        figures.table("files", "Each file", figures.score_rows(results) if results.means else []),
        *results.tables,
    ]


def _remarks(name: str, score: Score) -> Iterator[str]:
    if others := [f"{count} {status}" for status, count in score.status.items() if status != "ok"]:
        yield wrap(f"{name} replies: {', '.join(others)}.")
    if "micro_accuracy" in score.metrics:
        from ..results.scores import metric_name

        keys = [key for key in _FOLLOW_UP_METRICS if key in score.metrics]
        figures = (f"{metric_name(key)} {score.metrics[key]:.1f}" for key in keys)
        yield wrap(f"{name}, with follow-up questions: {', '.join(figures)}.")
    if check := score.check:
        yield wrap(
            f"{name}: the check confirmed {check.confirmed}, changed {check.changed} "
            f"({check.put_right} to right, {check.put_wrong} to wrong) and could not judge {check.undecided}."
        )
    elif (made := score.translation) and "gaps" in made:
        yield wrap(
            f"{name} translations: {made['sentences_kept']:.0f}% of sentences kept, "
            f"{made['sentences_without_code']:.0f}% with no code, {made['gaps']} lines missing or garbled."
        )


def print_estimate(estimate: Estimate, ledger: Ledger, as_json: bool) -> None:
    figures = estimate.describe()
    notes = list(_estimate_notes(figures["expected"], ledger))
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


def _estimate_notes(expected: dict[str, Any], ledger: Ledger) -> Iterator[str]:
    yield "Cached replies are free, and are left out. The upper bound has every reply run to its cap."
    if expected["usd"] is None:
        yield "The price is unknown. Give it in dollars per million tokens with --price PROMPT,COMPLETION."
    totals = {"tokens": expected["prompt_tokens"] + expected["completion_tokens"], "usd": expected["usd"]}
    for unit, total in totals.items():
        if (cap := getattr(ledger, f"budget_{unit}")) is not None and total > cap:
            yield f"The run is likely to stop at --budget-{unit} before it is done."
