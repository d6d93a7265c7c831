"""The tables and charts of a probe."""

from typing import Any

from .._published import MEMORY_ERRORS
from .._shared import chart, difference_cells, interval_text, point, table

# Few reasonings are longer, so later steps are counted with this one.
LAST_STEP = 8
MEASURES = ("stated", "negated", "unstated", "balanced")


def _rate(found: dict[str, Any] | None) -> float | None:
    return found["rate"] if found else None


def memory_tables(
    entries: dict[str, Any], differences: list[dict[str, Any]], paper_task: str
) -> list[dict[str, Any]]:
    stated = [
        [
            name,
            *(_rate(entry[part]) for part in ("right_answers", "wrong_answers", "stated")),
            interval_text(entry["stated"]),
        ]
        for name, entry in entries.items()
        if entry["stated"]
    ]
    stated += [
        [f"paper: GPT-3.5 {kind}", *rates, None, None]
        for kind, rates in MEMORY_ERRORS.get(paper_task, {}).items()
    ]
    return [
        table(
            "memory_errors",
            "Memory errors on stated facts (%), by whether the problem was answered right",
            ["program", "right", "wrong", "all", "95% interval"],
            stated,
        ),
        table(
            "memory_controls",
            "Errors beside the controls (%); balanced is half stated, half controls",
            ["program", *MEASURES, "said yes", "probes", "unreadable"],
            (
                [
                    name,
                    *(_rate(entry[m]) for m in MEASURES),
                    entry["said_yes"],
                    entry["probes"],
                    entry["unreadable"],
                ]
                for name, entry in entries.items()
            ),
        ),
        table(
            "memory_differences",
            "Differences in memory errors",
            ["difference", "rate", "points", "95% interval", "verdict"],
            ([f"{d['program']} - {d['baseline']}", d["measure"], *difference_cells(d)] for d in differences),
        ),
        table(
            "memory_by_step",
            f"Memory errors by step (%); step {LAST_STEP} includes those after it",
            ["program", "step", "stated", "balanced"],
            (
                [name, step["step"], _rate(step["stated"]), _rate(step["balanced"])]
                for name, entry in entries.items()
                for step in entry["by_step"]
            ),
        ),
    ]


def memory_charts(entries: dict[str, Any]) -> list[dict[str, Any]]:
    by_kind = {
        name: [point(m, entry[m], "rate") for m in MEASURES if entry[m]] for name, entry in entries.items()
    }
    by_step = {
        name: [point(step["step"], step["stated"], "rate") for step in entry["by_step"] if step["stated"]]
        for name, entry in entries.items()
    }
    return [
        chart("memory_controls", "Memory errors by kind of probe", "bar", ("probe", "errors (%)"), by_kind),
        chart("memory_by_step", "Memory errors on stated facts", "line", ("step", "errors (%)"), by_step),
    ]
