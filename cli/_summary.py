"""A run's results for the terminal: plain text, within 80 columns."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

from ._terminal import WIDTH, plain, wrap

if TYPE_CHECKING:
    from ..results import Bounded, Comparison, Results, Score

# Two such columns fit side by side, so every part of a wide table has room for its rows' names.
_WIDEST_COLUMN = 38
_FOLLOW_UP_METRICS = ("micro_accuracy", "macro_accuracy", "bleu_1", "bleu_4")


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


def dollars(amount: float) -> str:
    return f"${amount:,.{4 if 0 < amount < 0.1 else 2}f}"


def usage_sentence(spent: Mapping[str, Any]) -> str:
    """`spent` is what a ledger's `usage` gives."""
    from ..results import Usage

    usage = Usage(**spent)
    if not usage.calls:
        return "Sent no calls."
    money = "price unknown" if usage.usd is None else dollars(usage.usd)
    return (
        f"Sent {usage.calls:,} call{'s' if usage.calls > 1 else ''}: {usage.prompt_tokens:,} tokens in "
        f"({usage.cached_share:.0f}% from the server's prefix cache), "
        f"{usage.completion_tokens:,} out, {money}."
    )


def table(header: Sequence[str], rows: Any) -> list[str]:
    """The lines of a table. Columns that do not fit go into another table, which repeats the rows' names."""
    rows = list(rows)
    cells = [[_cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    widths[1:] = [min(width, _WIDEST_COLUMN) for width in widths[1:]]
    # A model's name alone does not say which of its programs a row is.
    names = [0, 1] if len(header) > 2 and all(isinstance(row[1], str) for row in rows) else [0]
    parts = [list(names)]
    for column in range(len(names), len(header)):
        if sum(widths[other] + 2 for other in (*parts[-1][1:], column)) > WIDTH:
            parts.append(list(names))
        parts[-1].append(column)
    lines = []
    for part in parts:
        lines += ["", *_aligned([[row[n] for n in part] for row in cells], [widths[n] for n in part])]
    return lines[1:]


def _aligned(cells: list[list[str]], widths: list[int]) -> Iterator[str]:
    """A first cell that is too long for its column gets a line of its own."""
    lead, *others = widths
    lead = min(lead, WIDTH - sum(others) - 2 * len(others))
    heading = None
    for first, *rest in cells:
        if cell_len(first) > lead:
            if first != heading:
                yield wrap(first)
            heading, first = first, ""
        else:
            heading = None
        folded = [wrap(cell, width=_WIDEST_COLUMN).split("\n") for cell in rest]
        for name, *pieces in zip_longest([first], *folded, fillvalue=""):
            right = (_gap(piece, width) + piece for piece, width in zip(pieces, others, strict=True))
            yield "  ".join([name + _gap(name, lead), *right]).rstrip()


def _gap(text: str, width: int) -> str:
    return " " * (width - cell_len(text))


def _cell(value: Any) -> str:
    text = "-" if value is None else f"{value:.1f}" if isinstance(value, float) else str(value)
    return re.sub(r"\s", " ", plain(text))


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
