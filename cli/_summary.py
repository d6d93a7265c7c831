"""A run's results for the terminal: plain text, within 80 columns."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from rich.cells import cell_len

from ._terminal import WIDTH, plain, wrap

# Two such columns fit side by side, so every part of a wide table has room for its rows' names.
_WIDEST_COLUMN = 38


def summary_lines(results: dict[str, Any]) -> Iterator[str]:
    yield wrap(" with ".join(filter(None, (results["task"], results.get("model")))))
    yield from ("", wrap(results["verdict"]))
    programs = results.get("programs", {})
    if programs:
        priced = any("cost" in entry for entry in programs.values())
        header = ["program", "score", "95% interval", "no answer", *["tokens in", "out"] * priced]
        yield from ("", *table(header, (_score_row(item)[: len(header)] for item in programs.items())))
    if differences := results.get("differences"):
        rows = (
            [f"{d['program']} - {d['baseline']}", f"{d['delta']:+.1f}", _interval(d, "+"), d["verdict"]]
            for d in differences
        )
        yield from ("", *table(["difference", "points", "95% interval", "verdict"], rows))
    for extra in results.get("tables", ()):
        yield from ("", wrap(extra["title"]), *table(extra["columns"], extra["rows"]))
    yield ""
    for name, entry in programs.items():
        yield from _remarks(name, entry)
    yield from (wrap(note, "Note: ") for note in results["notes"])
    yield from (wrap(warning, "Warning: ") for warning in results["warnings"])


def dollars(amount: float) -> str:
    return f"${amount:,.{4 if 0 < amount < 0.1 else 2}f}"


def usage_sentence(usage: dict[str, Any]) -> str:
    if not usage["calls"]:
        return "Sent no calls."
    money = "price unknown" if usage["usd"] is None else dollars(usage["usd"])
    return (
        f"Sent {usage['calls']:,} calls: {usage['prompt_tokens']:,} tokens in "
        f"({usage['cached_share']:.0f}% from the server's prefix cache), "
        f"{usage['completion_tokens']:,} out, {money}."
    )


def table(header: Sequence[str], rows: Any) -> list[str]:
    """Nothing is cut. Columns that do not fit go into a further table, under the same names for the rows."""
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


def _interval(entry: dict[str, Any], sign: str = "") -> str:
    return f"{entry['low']:{sign}.1f} to {entry['high']:{sign}.1f}"


def _score_row(item: tuple[str, dict[str, Any]]) -> list[Any]:
    name, entry = item
    cost = entry.get("cost")
    tokens = [f"{cost[kind]:,.0f}" if cost else None for kind in ("prompt_tokens", "completion_tokens")]
    return [name, entry["score"], _interval(entry), entry["unanswered"], *tokens]


def _remarks(name: str, entry: dict[str, Any]) -> Iterator[str]:
    if others := [f"{count} {status}" for status, count in entry["status"].items() if status != "ok"]:
        yield wrap(f"{name} replies: {', '.join(others)}.")
    if check := entry.get("check"):
        yield wrap(
            f"{name}: the check confirmed {check['confirmed']}, changed {check['changed']} "
            f"({check['put_right']} to right, {check['put_wrong']} to wrong) "
            f"and could not judge {check['undecided']}."
        )
    elif name == "code" and (made := entry.get("translation")):
        yield wrap(
            f"{name} translations: {made['sentences_kept']:.0f}% of sentences kept, "
            f"{made['sentences_without_code']:.0f}% with no code, "
            f"{made.get('gaps', 0)} lines missing or garbled."
        )
