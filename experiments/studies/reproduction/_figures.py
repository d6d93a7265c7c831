"""The results of a reproduction, over all of its tasks."""

from collections.abc import Iterator, Mapping

from ....results import Cell, Reproduction, Results, metric_name
from ...summary import no_verdict
from .._figures import chart, difference_cells, point, table
from .._shared import TEXT_AND_CODE


def reproduction_results(tasks: Mapping[str, Reproduction]) -> Results:
    metrics, finals = {found.metric for found in tasks.values()}, [found.final for found in tasks.values()]
    tables = [
        table(
            f"scores_{number}",
            f"{task}: {metric_name(found.metric)} on {found.dev.rows:,} dev"
            + (f" and {found.final.rows:,} test problems" if _tested(found) else " problems"),
            ["program", "seed 0", "seed 1", "dev mean", "deviation", "test"],
            _score_rows(found),
        )
        for number, (task, found) in enumerate(tasks.items(), 1)
    ]
    differences = table(
        "dev_differences",
        "Code minus text on dev, as the mean of the seeds",
        ["task", "points", "95% interval", "verdict"],
        ([task, *difference_cells(found.dev.differences[0])] for task, found in tasks.items()),
    )
    series = {kind: [] for kind in TEXT_AND_CODE}
    for task, found in tasks.items():
        for kind, score in zip(TEXT_AND_CODE, found.dev.programs.values(), strict=True):
            series[kind].append(point(task, score.score, score))
    return Results(
        metric=metrics.pop() if len(metrics) == 1 else "score",
        rows=sum(final.rows or 0 for final in finals),
        verdict=" ".join(_verdict(task, found) for task, found in tasks.items()),
        inconclusive=any(map(_refusal, tasks.values())),
        programs={name: score for final in finals for name, score in final.programs.items()},
        differences=[entry for final in finals for entry in final.differences],
        tasks=dict(tasks),
        tables=[*tables, differences],
        charts=[chart("reproduction", "Mean score on dev", "bar", ("task", "score"), series)],
    )


def _score_rows(found: Reproduction) -> Iterator[list[Cell]]:
    for kind, (name, score) in zip(TEXT_AND_CODE, found.dev.programs.items(), strict=True):
        test = found.final.programs[name].score if _tested(found) else None
        yield [kind, *score.scores, score.score, score.deviation, test]
    for row in found.published:
        yield [f"paper: {row.model} {row.program}", None, None, row.dev, row.deviation, row.test]


def _verdict(task: str, found: Reproduction) -> str:
    (difference,) = (found.final if _tested(found) else found.dev).differences
    outcome = (
        f"code is {difference.verdict} than text by {abs(difference.delta):.1f}"
        if difference.is_clear
        else "there is no detectable difference between code and text"
    )
    return _refusal(found) or f"On {task} {found.final.split}, in {metric_name(found.metric)}, {outcome}."


def _refusal(found: Reproduction) -> str | None:
    return no_verdict((found.final if _tested(found) else found.dev).programs)


def _tested(found: Reproduction) -> bool:
    return found.final.split == "test"
