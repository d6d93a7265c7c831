"""Several runs as one table of models by tasks, like Table 1 of the paper."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import mean
from typing import Any

from ._charts import Chart
from ._figures import estimate, pair_name, point
from ._runs import SavedRun
from ._tables import Number, Table

_NO_MODEL = "recorded replies"


@dataclass(frozen=True)
class Placed:
    """A run, with the rows and the column that it fills."""

    run: SavedRun
    model: str
    task: str

    def name(self, program: str) -> str:
        """A name that starts with its task, as files of replies often do, could not share a row."""
        return re.sub(rf"^{re.escape(self.run.results['task'])}[._-](?=.)", "", program)


def place_runs(runs: Sequence[SavedRun]) -> list[Placed]:
    """Runs that would fill the same cell are numbered, and never averaged: their settings may differ."""
    taken: set[tuple[str, str, str]] = set()
    placed = []
    parts = [part for run in runs for part in run.by_task() if part.programs]
    for run in parts:
        task, model, number = run.results["task"], run.results.get("model") or _NO_MODEL, 1
        if any(other.results["task"] == task and other.metric != run.metric for other in parts):
            task = f"{task} ({run.metric})"
        entry = Placed(run, model, task)
        while (cells := {(entry.model, task, entry.name(name)) for name in run.programs}) & taken:
            number += 1
            entry = Placed(run, f"{model} ({number})", task)
        taken |= cells
        placed.append(entry)
    return placed


def overview(runs: Sequence[SavedRun]) -> dict[str, Any]:
    """What `report --json` prints for several runs."""
    placed = place_runs(runs)
    grid = models_by_tasks(placed)
    rows = [[cell.value if isinstance(cell, Number) else cell for cell in row] for row in grid.rows]
    return {
        "task": ", ".join(dict.fromkeys(part.results["task"] for run in runs for part in run.by_task())),
        "verdict": _verdict(placed, len(runs)),
        "tables": [{"name": grid.name, "title": grid.title, "columns": grid.columns, "rows": rows}],
        "notes": [],
        "warnings": list(_warnings(placed, runs)),
        "runs": [run.results for run in runs],
    }


def models_by_tasks(placed: Sequence[Placed]) -> Table:
    metrics = {entry.task: entry.run.metric for entry in placed}
    cells: dict[str, dict[str, dict[str, Number]]] = {entry.model: {} for entry in placed}
    gains: dict[tuple[str, str], list[float]] = {}
    for entry in placed:
        programs, against = entry.run.programs, _against_baseline(entry.run)
        best = max(found["score"] for found in programs.values())
        for program, found in programs.items():
            name, difference = entry.name(program), against.get(program)
            cells[entry.model].setdefault(name, {})[entry.task] = Number(
                found["score"],
                bold=len(programs) > 1 and found["score"] == best,
                mark="†" if difference and difference["verdict"] in ("better", "worse") else "",
            )
            if difference:
                gains.setdefault((entry.model, name), []).append(difference["delta"])
    rows = [
        [
            model,
            name,
            *(by_task.get(task) for task in metrics),
            Number(mean(gains[model, name]), "+.1f") if (model, name) in gains else None,
        ]
        for model, programs in cells.items()
        for name, by_task in programs.items()
    ]
    measures = (
        f"{metric} for {', '.join(task for task in metrics if metrics[task] == metric)}"
        for metric in dict.fromkeys(metrics.values())
    )
    note = (
        f"Scores are {'; '.join(measures) or 'absent'}. Bold is a run's highest. † marks a detectable "
        "difference from the baseline, a run's first program. The gain over it is averaged across tasks."
    )
    return Table(
        "models-by-tasks", "Models by tasks", ["model", "program", *metrics, "mean gain"], rows, note
    )


def intervals(placed: Sequence[Placed]) -> list[Table | Chart]:
    """Every score with its interval, and its difference from its run's first program."""
    rows: list[list[Any]] = []
    series: dict[str, list[dict[str, Any]]] = {}
    models = list(dict.fromkeys(entry.model for entry in placed))
    for entry in sorted(placed, key=lambda entry: models.index(entry.model)):
        against = _against_baseline(entry.run)
        for program, found in entry.run.programs.items():
            difference = against.get(program)
            gain = difference and estimate(difference, "delta")
            problems = entry.run.results.get("rows")
            rows.append([entry.model, entry.task, entry.name(program), estimate(found), gain, problems])
            if difference:
                pair = pair_name(difference, entry.name)
                row = f"{entry.task}, {entry.model}" if len(models) > 1 else entry.task
                series.setdefault(pair, []).append(point(row, difference, "delta"))
    columns = ["model", "task", "program", "score", "gain", "problems"]
    table = Table("scores", "Scores and gains", columns, rows, "With 95% intervals.")
    lines = [{"name": pair, "points": points} for pair, points in series.items()]
    title = f"Gain of {next(iter(series))}" if len(series) == 1 else "Gain over the baseline"
    chart = Chart("gains", title, "difference", "run", "difference (points)", lines, "With 95% intervals.")
    return [table, chart] if series else [table] if rows else []


def _against_baseline(run: SavedRun) -> dict[str, dict[str, Any]]:
    first = next(iter(run.programs), None)
    return {d["program"]: d for d in run.differences if d["baseline"] == first}


def _verdict(placed: Sequence[Placed], runs: int) -> str:
    found = [d for entry in placed for d in _against_baseline(entry.run).values()]
    if not found:
        return f"These {runs} runs stand side by side; none sets one program against another."
    outcomes = Counter(d["verdict"] for d in found)
    baselines = {entry.name(d["baseline"]) for entry in placed for d in _against_baseline(entry.run).values()}
    baseline = baselines.pop() if len(baselines) == 1 else "the baseline"
    unclear = len(found) - outcomes["better"] - outcomes["worse"]
    return (
        f"Across {runs} runs, a gain over {baseline} shows in {outcomes['better']} of {len(found)} "
        f"comparisons, a loss in {outcomes['worse']}, and no detectable difference in {unclear}."
    )


def _warnings(placed: Sequence[Placed], runs: Sequence[SavedRun]) -> Iterator[str]:
    samples: dict[str, set[tuple[str, Any]]] = {}
    for entry in placed:
        sample = (entry.run.manifest["data_hash"], entry.run.results.get("rows"))
        samples.setdefault(entry.task, set()).add(sample)
    for task, kinds in samples.items():
        if len(kinds) > 1:
            yield f"The runs on {task} may not have used the same problems. Compare scores only within a run."
    for run in runs:
        yield from (f"{run.title}: {warning}" for warning in run.results["warnings"])
