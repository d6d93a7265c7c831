"""A run's results for the terminal: plain text, within 80 columns."""

from collections.abc import Iterator, Sequence
from typing import Any

from ._terminal import WIDTH, plain, wrap


def summary_lines(results: dict[str, Any]) -> Iterator[str]:
    yield wrap(" with ".join(filter(None, (results["task"], results.get("model")))))
    yield from ("", wrap(results["verdict"]))
    programs = results.get("programs", {})
    if programs:
        yield from (
            "",
            *table(
                ["program", "score", "95% interval", "no answer", "tokens in", "out"],
                map(_score_row, programs.items()),
            ),
        )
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
    if results.get("model"):
        yield wrap(usage_sentence(results["usage"]))


def usage_sentence(usage: dict[str, Any]) -> str:
    if not usage["calls"]:
        return "Sent no calls."
    money = "price unknown" if usage["usd"] is None else f"${usage['usd']:.2f}"
    return (
        f"Sent {usage['calls']:,} calls: {usage['prompt_tokens']:,} tokens in ({usage['cached_share']:.0f}% from "
        f"the server's prefix cache), {usage['completion_tokens']:,} out, {money}."
    )


def table(header: Sequence[str], rows: Any) -> list[str]:
    """A first cell that is too long for its column gets a line of its own, so that nothing is cut."""
    cells = [[_cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    widths[0] = max(min(widths[0], WIDTH - sum(widths[1:]) - 2 * len(widths[1:])), 0)
    lines = []
    for first, *rest in cells:
        if len(first) > widths[0]:
            lines.append(wrap(first))
            first = ""
        lines.append("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip())
    return lines


def _cell(value: Any) -> str:
    return "-" if value is None else f"{value:.1f}" if isinstance(value, float) else plain(str(value))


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
            f"{name}: the check confirmed {check['confirmed']}, changed {check['changed']} ({check['put_right']} to "
            f"right, {check['put_wrong']} to wrong) and could not judge {check['undecided']}."
        )
    elif name == "code" and (made := entry.get("translation")):
        yield wrap(
            f"{name} translations: {made['sentences_kept']:.0f}% of sentences kept, "
            f"{made['sentences_without_code']:.0f}% with no code, {made.get('gaps', 0)} lines missing or garbled."
        )
