"""Score against the number of demonstrations per class (section 5.4 of the paper)."""

from collections.abc import Sequence
from typing import Any

from ...models import Model
from ...optimize import (
    SHORTEST,
    Evaluation,
    Pool,
    Setting,
    build_program,
    evaluate,
    fits_context,
)
from ...programs import Program
from ...support import InputError
from ...tasks import Splits, TaskData
from .._compare import students_for
from .._run import Run, RunFolder
from .._seeds import over_seeds, pooled_warnings
from .._settings import Settings
from .._verdict import METRIC_NAMES, scope, summarize
from ._shared import (
    TEXT_AND_CODE,
    chart,
    count_failed,
    dev_splits,
    difference_cells,
    interval_text,
    point,
    table,
)

_TOO_LONG, _TOO_FEW = "does not fit", "too few to draw"
# For each seed, the program and what it answered.
_Draws = list[tuple[Program, Evaluation]]


def curve(
    data: TaskData,
    model: Model,
    settings: Settings | None = None,
    *,
    translator: Model | None = None,
    per_class: Sequence[int] = (1, 2, 3),
    seeds: int = 3,
) -> Run:
    """Score text and code on dev with each number of demonstrations `per_class`, drawn `seeds` times.

    The first draw takes the shortest problems, as the first candidate of `compare` does.
    """
    counts, draws = curve_plan(per_class, seeds)
    splits, settings = dev_splits(data, model, settings)
    problems = [*splits.train, *splits.dev]
    folder = RunFolder("curve", data, problems, settings, [model, translator], per_class=counts, seeds=seeds)
    notes = list(splits.notes)
    measured = {
        name: _measure(student, splits, counts, draws, notes)
        for name, student in students_for(TEXT_AND_CODE, data, model, translator, settings).items()
    }
    scored = {
        (name, count): found
        for name, by_count in measured.items()
        for count, found in by_count.items()
        if not isinstance(found, str)
    }
    points, differences = [], []
    for count in counts:
        present = {name: scored[name, count] for name in measured if (name, count) in scored}
        mean = _mean_of_draws(present, settings.seed) if present else {"programs": {}, "differences": []}
        differences += [entry | {"per_class": count} for entry in mean["differences"]]
        points += [
            {"program": name, "per_class": count, "state": "scored", **mean["programs"][name]}
            if name in present
            else {"program": name, "per_class": count, "state": measured[name][count], "score": None}
            for name in measured
        ]
    evaluations, runs = {}, {}
    for (name, count), found in scored.items():
        for seed, (_, evaluation) in zip(draws, found, strict=True):
            evaluations[f"{name}, {count} per class, seed {seed}"] = evaluation
            runs.setdefault(name, []).append(evaluation)
    metric = METRIC_NAMES.get(data.task.metric, data.task.metric)
    results = {
        "metric": data.task.metric,
        "rows": len(splits.dev),
        "verdict": _verdict(points, differences, scope(data.task.metric, len(splits.dev))),
        "curve": {"seeds": draws, "points": points, "differences": differences},
        **_figures(points, differences, metric, seeds),
        "failed_calls": count_failed(evaluations),
        "notes": list(dict.fromkeys(notes)),
        "warnings": pooled_warnings(runs),
    }
    return folder.finish(results, evaluations)


def curve_plan(per_class: Sequence[int], seeds: int) -> tuple[list[int], list[int]]:
    """The counts in order, and the seeds that draw the demonstrations."""
    if not per_class or min(per_class) < 0 or seeds < 1:
        raise InputError("A curve needs at least 1 seed, and counts per class of 0 or more, such as 1,2,3.")
    return sorted(set(per_class)), [SHORTEST, *range(seeds - 1)]


def curve_pool_size(counts: Sequence[int]) -> int:
    """Twice the largest draw, so that seeds differ even there."""
    return max(2 * max(counts), 1)


def _measure(
    student: Program, splits: Splits, counts: Sequence[int], seeds: Sequence[int], notes: list[str]
) -> dict[int, _Draws | str]:
    """For each count, its draws, or why it has no score."""
    pool = Pool(student, splits.train, curve_pool_size(counts))
    notes += pool.notes
    measured: dict[int, _Draws | str] = dict.fromkeys(counts, _TOO_FEW)
    for count in (count for count in counts if count <= pool.most_per_class):
        measured[count] = _TOO_LONG
        programs = [build_program(student, pool, Setting(per_class=count, seed=seed)) for seed in seeds]
        if not all(fits_context(program, splits.dev) for program in programs):
            continue
        activity = f"{student.name}, {count} per class"
        runs = [evaluate(program, splits.dev, activity=activity) for program in programs]
        # A server that does not say how large its context is shows it only by refusing.
        if not any("overflow" in run.status for run in runs):
            measured[count] = list(zip(programs, runs, strict=True))
        if len(pool.choose(count, SHORTEST)) < count * len(pool.choose(1, SHORTEST)):
            notes.append(f"Some classes have fewer than {count} {student.name} demonstrations to draw.")
    return measured


def _mean_of_draws(present: dict[str, _Draws], seed: int) -> dict[str, Any]:
    summaries = []
    for draw in zip(*present.values(), strict=True):
        programs, runs = (dict(zip(present, side, strict=True)) for side in zip(*draw, strict=True))
        summaries.append(summarize(runs, programs, seed=seed))
    return over_seeds(summaries)


def _verdict(points: list[dict[str, Any]], differences: list[dict[str, Any]], opening: str) -> str:
    if all(entry["score"] is None for entry in points):
        return "No point could be scored. Lower --per-class or --max-tokens, or use a larger context."
    if not differences:
        return f"{opening}, text and code could not both be scored at any point."
    clear = [
        f"{entry['verdict']} than text by {abs(entry['delta']):.1f} with {entry['per_class']} per class"
        for entry in differences
        if entry["verdict"] in ("better", "worse")
    ]
    if not clear:
        return f"{opening}, there is no detectable difference between code and text at any point."
    rest = "; elsewhere there is no detectable difference" if len(clear) < len(differences) else ""
    return f"{opening}, code is {', and '.join(clear)}{rest}."


def _figures(
    points: list[dict[str, Any]], differences: list[dict[str, Any]], metric: str, seeds: int
) -> dict[str, Any]:
    def cells(entry: dict[str, Any]) -> list[Any]:
        if entry["score"] is None:
            return [None, None, entry["state"], None, None]
        tokens = [round(entry["cost"][kind]) for kind in ("prompt_tokens", "completion_tokens")]
        return [entry["score"], entry["deviation"], interval_text(entry), *tokens]

    lines = {name: [entry for entry in points if entry["program"] == name] for name in TEXT_AND_CODE}
    scored = {name: [entry for entry in line if entry["score"] is not None] for name, line in lines.items()}
    tables = [
        table(
            "curve",
            f"Mean {metric} over {seeds} {'seeds' if seeds > 1 else 'seed'}, and tokens for each question",
            ["program", "per class", "score", "deviation", "95% interval", "tokens in", "out"],
            ([name, entry["per_class"], *cells(entry)] for name, line in lines.items() for entry in line),
        ),
        table(
            "curve_differences",
            "Code minus text",
            ["per class", "points", "95% interval", "verdict"],
            ([entry["per_class"], *difference_cells(entry)] for entry in differences),
        ),
    ]
    by_count = {name: [point(e["per_class"], e) for e in line] for name, line in scored.items()}
    by_tokens = {name: [point(e["cost"]["prompt_tokens"], e) for e in line] for name, line in scored.items()}
    charts = [
        chart("curve", "Score by demonstrations", "line", ("demonstrations per class", metric), by_count),
        chart(
            "curve_tokens", "Score by cost", "line", ("prompt tokens for each question", metric), by_tokens
        ),
    ]
    return {
        "tables": [made for made in tables if made["rows"]],
        "charts": charts if any(scored.values()) else [],
    }
