"""The tables and charts of one run. Each function gives nothing where the run has nothing to show."""

from collections.abc import Sequence
from typing import Any

from ._charts import NEUTRAL, Chart, colours_for
from ._runs import SavedRun, metric_name
from ._tables import Number, Table

_CHART_KEYS = ("name", "title", "kind", "x_label", "y_label", "series")


def estimate(entry: dict[str, Any], key: str = "score") -> Number:
    """A program's `score`, or a difference's `delta`, with its interval."""
    return Number(entry[key], "+.1f" if key == "delta" else ".1f", (entry["low"], entry["high"]))


def point(name: str, entry: dict[str, Any], key: str = "score") -> dict[str, Any]:
    return {"x": name, "y": entry[key], "low": entry["low"], "high": entry["high"]}


def pair_name(difference: dict[str, Any]) -> str:
    return f"{difference['program']} vs {difference['baseline']}"


def scores(run: SavedRun) -> list[Table | Chart]:
    if not run.programs:
        return []
    rows = [[name, estimate(entry), entry.get("unanswered")] for name, entry in run.programs.items()]
    colours = colours_for(run.programs)
    points = [point(name, entry) | {"colour": colours[name]} for name, entry in run.programs.items()]
    note = "With 95% intervals. A reply with no answer counts as wrong."
    return [
        Table("scores", "Scores", ["program", run.metric, "no answer"], rows, note),
        Chart("scores", "Scores", "score", "program", f"{run.metric} (%)", [{"name": "", "points": points}]),
    ]


def differences(run: SavedRun) -> list[Table | Chart]:
    if not run.differences:
        return []
    rows = [[pair_name(d), estimate(d, "delta"), d["verdict"]] for d in run.differences]
    points = [point(pair_name(d), d, "delta") | {"colour": NEUTRAL} for d in run.differences]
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
    note = "As it would be without the cache. A translation that questions share is counted once."
    if any(row[-1] is None for row in rows):
        note += " The model's price is unknown."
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


def details(run: SavedRun) -> list[Table]:
    """Every metric, how the replies ended, what the check did, and how good the translations are."""
    tables = (
        _by_program(run, "metrics", "Every metric", "In percent."),
        _by_program(run, "status", "Replies by status", missing=0),
        _by_program(run, "check", "What the check did", "Answers, out of those scored."),
        _by_program(run, "translation", "Translations", "In percent; gaps are lines missing or garbled."),
    )
    return [table for table in tables if table.rows]


def _by_program(run: SavedRun, key: str, title: str, note: str = "", missing: Any = None) -> Table:
    found = {name: entry[key] for name, entry in run.programs.items() if entry.get(key)}
    keys = list(dict.fromkeys(key for figures in found.values() for key in figures))
    rows = [[name, *(figures.get(key, missing) for key in keys)] for name, figures in found.items()]
    return Table(key, title, ["program", *(metric_name(key).replace("_", " ") for key in keys)], rows, note)


def trials(run: SavedRun) -> list[Table | Chart]:
    searches: dict[str, Sequence[dict[str, Any]]] = run.results.get("trials") or {}
    rows = [
        [
            name,
            trial["number"] + 1,
            ", ".join(f"{key} {value}".replace("_", " ") for key, value in trial["params"].items()),
            trial["score"],
            trial["rows"],
            None if trial["prompt_tokens"] is None else Number(trial["prompt_tokens"], ",.0f"),
            "chosen" if trial["chosen"] else trial["state"],
        ]
        for name, tried in searches.items()
        for trial in tried
    ]
    if not rows:
        return []
    series = [
        {"name": name, "points": [_trial_point(trial) for trial in tried if trial["score"] is not None]}
        for name, tried in searches.items()
    ]
    score, note = (
        f"dev {run.metric}",
        "Each mark is a trial. Hollow ones were dropped early, on fewer problems.",
    )
    columns = ["program", "trial", "setting", score, "problems", "tokens in", "outcome"]
    return [
        Chart("trials", "Score against tokens", "scatter", "prompt tokens", f"{score} (%)", series, note),
        Table("trials", "Trials", columns, rows, "Dev scores chose the prompts, so they are flattering."),
    ]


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
        *(Table(table["name"], table["title"], table["columns"], table["rows"]) for table in tables),
    ]
