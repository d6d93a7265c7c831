"""The tables and charts of one run. Each function gives nothing where the run has nothing to show."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from ..optimize import SHORTEST
from ._charts import NEUTRAL, Chart, colours_for
from ._runs import SavedRun, metric_name
from ._tables import Number, Table

# Experiments write their tables' differences and intervals as text, for the terminal.
_DIFFERENCE = re.compile(r"[+-]\d+\.\d")
_INTERVAL = re.compile(r"([+-]?\d+\.\d) to (([+-]?)\d+\.\d)")
_TRANSLATION_NOTE = "Unset names and lines of code are means, translations and gaps counts, the rest percent."
_CHART_KEYS = ("name", "title", "kind", "x_label", "y_label", "series")


def estimate(entry: dict[str, Any], key: str = "score") -> Number:
    """A program's `score`, or a difference's `delta`, with its interval."""
    return Number(entry[key], "+.1f" if key == "delta" else ".1f", (entry["low"], entry["high"]))


def point(name: str, entry: dict[str, Any], key: str = "score") -> dict[str, Any]:
    return {"x": name, "y": entry[key], "low": entry["low"], "high": entry["high"]}


def pair_name(difference: dict[str, Any], name_of: Callable[[str], str]) -> str:
    return f"{name_of(difference['program'])} vs {name_of(difference['baseline'])}"


def colours_of(run: SavedRun) -> dict[str, str]:
    return dict(zip(run.programs, colours_for(run.short_names.values()).values(), strict=True))


def scores(run: SavedRun) -> list[Table | Chart]:
    if not run.programs:
        return []
    rows = [[name, estimate(entry), entry.get("unanswered")] for name, entry in run.programs.items()]
    colours, short = colours_of(run), run.short_names
    points = [point(short[name], entry) | {"colour": colours[name]} for name, entry in run.programs.items()]
    note = "With 95% intervals. A reply with no answer counts as wrong."
    return [
        Table("scores", "Scores", ["program", run.metric, "no answer"], rows, note),
        Chart("scores", "Scores", "score", "program", f"{run.metric} (%)", [{"name": "", "points": points}]),
    ]


def differences(run: SavedRun) -> list[Table | Chart]:
    if not run.differences:
        return []
    pairs = [(pair_name(d, run.short_names.__getitem__), d) for d in run.differences]
    rows = [[name, estimate(d, "delta"), d["verdict"]] for name, d in pairs]
    points = [point(name, d, "delta") | {"colour": NEUTRAL} for name, d in pairs]
    note = "Paired by problem. A 95% interval that spans 0 decides nothing."
    across = f"difference in {run.metric} (points)"
    return [
        Table("differences", "Differences", ["pair", "points", "verdict"], rows, note),
        Chart("differences", "Differences", "difference", "pair", across, [{"name": "", "points": points}]),
    ]


def costs(run: SavedRun) -> list[Table]:
    rows = [
        [
            name,
            Number(cost["calls"], ".2f"),
            *(Number(cost[kind], ",.0f") for kind in ("prompt_tokens", "completion_tokens")),
            None if cost["usd"] is None else Number(cost["usd"], ".6f" if cost["usd"] else ".0f"),
        ]
        for name, entry in run.programs.items()
        if (cost := entry.get("cost"))
    ]
    note = "Without the cache. A shared translation is counted once."
    if any(row[-1] is None for row in rows):
        note += " The price is unknown."
    columns = ["program", "calls", "tokens in", "tokens out", "US dollars"]
    return [Table("cost", "Cost per question", columns, rows, note)] if rows else []


def confusions(run: SavedRun) -> dict[str, Table]:
    """By program. The last column holds the replies that gave no answer."""
    return {
        name: Table(
            f"confusion-{name}",
            f"Answers of {name}",
            ["expected", *next(iter(counts.values()))],
            [[expected, *given.values()] for expected, given in counts.items()],
            "Rows are the expected answers, and columns those given.",
        )
        for name, entry in run.programs.items()
        if (counts := entry.get("confusion"))
    }


def checks(run: SavedRun) -> list[Table]:
    table = _by_program(run, "check", "What the check did", "Answers, out of those scored.")
    return [table] if table.rows else []


def details(run: SavedRun) -> list[Table]:
    """Every metric, how the replies ended, and how good the translations are."""
    tables = (
        _by_program(run, "metrics", "Every metric", "In percent."),
        _by_program(run, "status", "Replies by status", missing=0),
        _by_program(run, "translation", "Translations", _TRANSLATION_NOTE),
    )
    return [table for table in tables if table.rows]


def _by_program(run: SavedRun, key: str, title: str, note: str = "", missing: Any = None) -> Table:
    found = {name: entry[key] for name, entry in run.programs.items() if entry.get(key)}
    keys = list(dict.fromkeys(key for figures in found.values() for key in figures))
    rows = [[name, *(figures.get(key, missing) for key in keys)] for name, figures in found.items()]
    return Table(key, title, ["program", *(metric_name(key).replace("_", " ") for key in keys)], rows, note)


def trials(run: SavedRun) -> list[Table | Chart]:
    """The chart, the table of the chosen trials, and the table of all of them."""
    searches: dict[str, Sequence[dict[str, Any]]] = run.results.get("trials") or {}
    every = [(name, trial) for name, tried in searches.items() for trial in tried]
    if not every:
        return []
    series = [
        {"name": name, "points": [_trial_point(trial) for trial in tried if trial["score"] is not None]}
        for name, tried in searches.items()
    ]
    score = f"dev {run.metric}"
    columns = ["program", "setting", score, "tokens in", "trial", "problems", "outcome"]
    chosen = [_trial_row(name, trial)[:4] for name, trial in every if trial["chosen"]]
    note = "Each mark is a trial. Hollow ones were dropped early, on fewer problems."
    return [
        Chart("trials", "Score against tokens", "scatter", "prompt tokens", f"{score} (%)", series, note),
        Table("chosen", "Chosen trials", columns[:4], chosen, "Dev scores chose them, and so flatter them."),
        Table("trials", "Every trial", columns, [_trial_row(name, trial) for name, trial in every]),
    ]


def _trial_row(program: str, trial: dict[str, Any]) -> list[Any]:
    setting = ", ".join(
        f"{name.replace('_', ' ')} {'shortest' if value == SHORTEST else value}"
        for name, value in trial["params"].items()
    )
    tokens = None if trial["prompt_tokens"] is None else Number(trial["prompt_tokens"], ",.0f")
    outcome = "chosen" if trial["chosen"] else trial["state"]
    return [program, setting, trial["score"], tokens, trial["number"] + 1, trial["rows"], outcome]


def _trial_point(trial: dict[str, Any]) -> dict[str, Any]:
    return {
        "x": trial["prompt_tokens"],
        "y": trial["score"],
        "hollow": trial["state"] != "complete",
        "label": "chosen" if trial["chosen"] else "",
    }


def findings(run: SavedRun) -> list[Table | Chart]:
    """The figures that a probe, ablation, curve or reproduction brings with it."""
    charts, tables = (run.results.get(kind) or () for kind in ("charts", "tables"))
    return [
        *(Chart(*(chart[key] for key in _CHART_KEYS)) for chart in charts),
        *(
            Table(t["name"], t["title"], t["columns"], [list(map(_as_number, row)) for row in t["rows"]])
            for t in tables
        ),
    ]


def _as_number(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    if found := _INTERVAL.fullmatch(cell):
        return Number(None, "+.1f" if found[3] else ".1f", (float(found[1]), float(found[2])))
    return Number(float(cell), "+.1f") if _DIFFERENCE.fullmatch(cell) else cell
