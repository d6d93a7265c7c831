"""The results of a reproduction, over all of its tasks."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..._verdict import METRIC_NAMES
from .._shared import TEXT_AND_CODE, chart, difference_cells, point, table

_CAVEAT = (
    "The paper's figures are for whole splits and other models, with the authors' prompts and parsers. Its "
    "BoardgameQA text scores count a reply without one set phrase as unknown, which lowers them."
)


def reproduction_figures(tasks: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    metrics = {found["metric"] for found in tasks.values()}
    finals = [found["final"] for found in tasks.values()]
    tables = [
        table(
            f"scores_{number}",
            f"{task}: {_metric(found)} on {found['dev']['rows']:,} dev"
            + (f" and {found['final']['rows']:,} test problems" if _tested(found) else " problems"),
            ["program", "seed 0", "seed 1", "dev mean", "deviation", "test"],
            _score_rows(found),
        )
        for number, (task, found) in enumerate(tasks.items(), 1)
    ]
    tables.append(
        table(
            "dev_differences",
            "Code minus text on dev, as the mean of the seeds",
            ["task", "points", "95% interval", "verdict"],
            ([task, *difference_cells(found["dev"]["differences"][0])] for task, found in tasks.items()),
        )
    )
    series = {
        kind: [point(task, [*found["dev"]["programs"].values()][place]) for task, found in tasks.items()]
        for place, kind in enumerate(TEXT_AND_CODE)
    }

    def gathered(key: str) -> list[str]:
        return [f"{task}: {line}" if len(tasks) > 1 else line for task in tasks for line in tasks[task][key]]

    return {
        "metric": metrics.pop() if len(metrics) == 1 else "score",
        "rows": sum(final["rows"] for final in finals),
        "verdict": " ".join(_verdict(task, found) for task, found in tasks.items()),
        "programs": {name: entry for final in finals for name, entry in final["programs"].items()},
        "differences": [entry for final in finals for entry in final["differences"]],
        "tasks": {
            task: {key: value for key, value in found.items() if key not in ("notes", "warnings")}
            for task, found in tasks.items()
        },
        "tables": tables,
        "charts": [chart("reproduction", "Mean score on dev", "bar", ("task", "score"), series)],
        "notes": gathered("notes") + [_CAVEAT] * any(found["published"] for found in tasks.values()),
        "warnings": gathered("warnings"),
    }


def _score_rows(found: dict[str, Any]) -> Iterator[list[Any]]:
    for kind, (name, entry) in zip(TEXT_AND_CODE, found["dev"]["programs"].items(), strict=True):
        test = found["final"]["programs"][name]["score"] if _tested(found) else None
        yield [kind, *entry["scores"], entry["score"], entry["deviation"], test]
    for row in found["published"]:
        yield [
            f"paper: {row['model']} {row['program']}",
            None,
            None,
            row["dev"],
            row["deviation"],
            row["test"],
        ]


def _verdict(task: str, found: dict[str, Any]) -> str:
    (difference,) = found["final" if _tested(found) else "dev"]["differences"]
    outcome = (
        f"code is {difference['verdict']} than text by {abs(difference['delta']):.1f}"
        if difference["verdict"] in ("better", "worse")
        else "there is no detectable difference between code and text"
    )
    return f"On {task} {found['final']['split']}, in {_metric(found)}, {outcome}."


def _tested(found: dict[str, Any]) -> bool:
    return found["final"]["split"] == "test"


def _metric(found: dict[str, Any]) -> str:
    return METRIC_NAMES.get(found["metric"]) or found["metric"]
