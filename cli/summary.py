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
    from ..results import Bounded, Comparison, Results, Score

_FOLLOW_UP_METRICS = ("micro_accuracy", "macro_accuracy", "bleu_1", "bleu_4")


def print_results(results: Results, as_json: bool) -> None:
    if as_json:
        print_json(results.to_json())
    else:
        click.echo("\n".join(summary_lines(results)))


def print_report_path(page: Path, as_json: bool) -> None:
    """A path is never wrapped, so that it can be clicked or copied."""
    click.echo(plain(f"Report: {page}"), err=as_json)


def summary_lines(results: Results) -> Iterator[str]:
    yield from (wrap(results.title), "", wrap(results.verdict))
    if results.tolerance:
        yield wrap(f"An answer counts as right within {results.tolerance}.")
    if results.means:
        yield from ("", "Means over seeds", *_comparison(results.means), "", "Each file")
    yield from _comparison(results)
    for extra in results.tables:
        yield from ("", wrap(extra.title), *table(extra.columns, extra.cells))
    yield ""
    for name, score in results.programs.items():
        yield from _remarks(results.label(name), score)
    yield from (wrap(note, "Note: ") for note in results.notes)
    yield from (wrap(warning, "Warning: ") for warning in results.warnings)


def _comparison(found: Comparison) -> Iterator[str]:
    """A column that no program has a figure for is left out."""
    rows = [{"program": found.label(name), **_figures(score)} for name, score in found.programs.items()]
    if rows:
        header = [key for key in rows[0] if any(row[key] is not None for row in rows)]
        yield from ("", *table(header, ([row[key] for key in header] for row in rows)))
    if found.differences:
        cells = (
            [
                f"{found.label(d.program)} - {found.label(d.baseline)}",
                f"{d.delta:+.1f}",
                _interval(d, "+"),
                d.verdict,
            ]
            for d in found.differences
        )
        yield from ("", *table(["difference", "points", "95% interval", "verdict"], cells))


def _interval(found: Bounded, sign: str = "") -> str:
    return f"{found.low:{sign}.1f} to {found.high:{sign}.1f}"


def _figures(score: Score) -> dict[str, object]:
    return {
        "score": score.score,
        "95% interval": _interval(score),
        "unchecked": score.unchecked and score.unchecked.score,
        "deviation": score.deviation,
        "no answer": score.unanswered,
        "tokens in": score.cost and f"{score.cost.prompt_tokens:,.0f}",
        "out": score.cost and f"{score.cost.completion_tokens:,.0f}",
    }


def _remarks(name: str, score: Score) -> Iterator[str]:
    if others := [f"{count} {status}" for status, count in score.status.items() if status != "ok"]:
        yield wrap(f"{name} replies: {', '.join(others)}.")
    if "micro_accuracy" in score.metrics:
        from ..results import metric_name

        figures = (
            f"{metric_name(key)} {score.metrics[key]:.1f}"
            for key in _FOLLOW_UP_METRICS
            if key in score.metrics
        )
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
