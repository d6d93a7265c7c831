"""Score against the number of demonstrations per class (section 5.4 of the paper)."""

from collections.abc import Mapping, Sequence

from ...models import Model
from ...optimize import Evaluation, evaluate
from ...optimize.pool import SHORTEST, Pool
from ...optimize.space import Setting, build_program, fits_context
from ...programs import Program
from ...results import Chart, Quantity, Results, Run, Table
from ...results.figures import Cell, chart, difference_cells, point, table
from ...results.records import Curve, ScoredPoint, UnscoredPoint
from ...results.scores import mean_score, metric_name, over_seeds, scope
from ...support import InputError
from ...tasks import Splits, TaskData
from ..compiling import students_for
from ..folder import RunFolder
from ..settings import Settings
from ..summary import no_verdict, pooled_warnings, summarize
from .shared import TEXT_AND_CODE, count_failed, dev_splits

_TOO_LONG, _TOO_FEW = "does not fit", "too few to draw"
# For each number of demonstrations, an evaluation for each seed, or why there is none.
_Measured = dict[int, list[Evaluation] | str]


def curve(
    data: TaskData,
    model: Model,
    settings: Settings | None = None,
    *,
    translator: Model | None = None,
    per_class: Sequence[int] = (1, 2, 3),
    seeds: int = 3,
) -> Run:
    """Score text and code on the dev problems, with more and more demonstrations.

    Args:
        data, model, settings, translator: As for `compare`.
        per_class: The numbers of demonstrations for each class of answer.
        seeds: How often they are drawn. The first draw takes the shortest problems, as `compare` does.
    """
    if not per_class or min(per_class) < 0 or seeds < 1:
        raise InputError("A curve needs at least 1 seed, and counts per class of 0 or more, such as 1,2,3.")
    counts, draws = sorted(set(per_class)), [SHORTEST, *range(seeds - 1)]
    splits, settings = dev_splits(data, model, settings)
    students = students_for(TEXT_AND_CODE, data, model, translator, settings)
    problems, notes, models = [*splits.train, *splits.dev], list(splits.notes), [model, translator]
    with RunFolder("curve", data, problems, settings, models, per_class=counts, seeds=seeds) as folder:
        measured = {name: _measure(one, splits, counts, draws, notes) for name, one in students.items()}
        evaluations: dict[str, Evaluation] = {}
        runs: dict[str, list[Evaluation]] = {}
        for name, by_count in measured.items():
            for count, made in by_count.items():
                if not isinstance(made, str):
                    labels = (f"{name}, {count} per class, seed {seed}" for seed in draws)
                    evaluations.update(zip(labels, made, strict=True))
                    runs.setdefault(name, []).extend(made)
        found, metric = _curve(measured, counts, draws, settings.seed), data.task.metric_name
        lines = {name: _scored_points(found, name) for name in runs}
        refusal = no_verdict({name: mean_score(line) for name, line in lines.items()})
        results = Results(
            metric=metric,
            rows=len(splits.dev),
            verdict=refusal or _verdict(found, scope(metric, len(splits.dev))),
            inconclusive=bool(refusal),
            curve=found,
            tables=_tables(found, metric_name(metric)),
            charts=_charts(lines, metric_name(metric)) if lines else [],
            failed_calls=count_failed(evaluations),
            notes=notes,
            warnings=pooled_warnings(runs),
        )
        return folder.finish(results, evaluations)


def _measure(
    student: Program, splits: Splits, counts: Sequence[int], seeds: Sequence[int], notes: list[str]
) -> _Measured:
    # The pool is twice the largest draw, so that seeds differ even there.
    pool = Pool(student, splits.train, max(2 * max(counts), 1))
    notes += pool.notes
    measured: _Measured = dict.fromkeys(counts, _TOO_FEW)
    for count in (count for count in counts if count <= pool.most_per_class):
        measured[count] = _TOO_LONG
        programs = [build_program(student, pool, Setting(per_class=count, seed=seed)) for seed in seeds]
        if not all(fits_context(program, splits.dev) for program in programs):
            continue
        activity = f"{student.name}, {count} per class"
        runs = [evaluate(program, splits.dev, activity=activity) for program in programs]
        # A server that does not say how large its context is shows it only by refusing.
        if not any("overflow" in run.status for run in runs):
            measured[count] = runs
        if len(pool.choose(count, SHORTEST)) < count * len(pool.choose(1, SHORTEST)):
            notes.append(f"Some classes have fewer than {count} {student.name} demonstrations to draw.")
    return measured


def _curve(measured: Mapping[str, _Measured], counts: Sequence[int], draws: list[int], seed: int) -> Curve:
    points: list[ScoredPoint | UnscoredPoint] = []
    differences = []
    for count in counts:
        here = {name: by_count[count] for name, by_count in measured.items()}
        scored = {name: runs for name, runs in here.items() if not isinstance(runs, str)}
        by_draw = (dict(zip(scored, runs, strict=True)) for runs in zip(*scored.values(), strict=True))
        mean = over_seeds([summarize(runs, seed=seed) for runs in by_draw]) if scored else Results()
        differences += [found.replace(per_class=count) for found in mean.differences]
        points += [
            UnscoredPoint(program=name, per_class=count, state=runs, score=None)
            if isinstance(runs, str)
            else ScoredPoint(program=name, per_class=count, state="scored", **mean.programs[name].given())
            for name, runs in here.items()
        ]
    return Curve(seeds=draws, points=points, differences=differences)


def _scored_points(found: Curve, program: str) -> list[ScoredPoint]:
    return [entry for entry in found.points if isinstance(entry, ScoredPoint) and entry.program == program]


def _verdict(found: Curve, opening: str) -> str:
    if all(entry.score is None for entry in found.points):
        return "No point could be scored. Lower --per-class or --max-tokens, or use a larger context."
    if not found.differences:
        return f"{opening}, text and code could not both be scored at any point."
    clear = [
        f"{entry.verdict} than text by {abs(entry.delta):.1f} with {entry.per_class} per class"
        for entry in found.differences
        if entry.is_clear
    ]
    if not clear:
        return f"{opening}, there is no detectable difference between code and text at any point."
    rest = "; elsewhere there is no detectable difference" if len(clear) < len(found.differences) else ""
    return f"{opening}, code is {', and '.join(clear)}{rest}."


def _tables(found: Curve, metric: str) -> list[Table]:
    def cells(entry: ScoredPoint | UnscoredPoint) -> list[Cell]:
        if isinstance(entry, UnscoredPoint) or not entry.cost:
            return [None, None, entry.state, None, None]
        tokens = round(entry.cost.prompt_tokens), round(entry.cost.completion_tokens)
        return [entry.score, entry.deviation, Quantity.interval(entry), *tokens]

    seeds, points = len(found.seeds), sorted(found.points, key=lambda e: TEXT_AND_CODE.index(e.program))
    tables = [
        table(
            "curve",
            f"Mean {metric} over {seeds} {'seeds' if seeds > 1 else 'seed'}, and tokens for each question",
            ["program", "per class", "score", "deviation", "95% interval", "tokens in", "out"],
            ([entry.program, entry.per_class, *cells(entry)] for entry in points),
        ),
        table(
            "curve_differences",
            "Code minus text",
            ["per class", "points", "95% interval", "verdict"],
            ([entry.per_class, *difference_cells(entry)] for entry in found.differences),
        ),
    ]
    return [made for made in tables if made.cells]


def _charts(lines: Mapping[str, Sequence[ScoredPoint]], metric: str) -> list[Chart]:
    by_count = {name: [point(e.per_class, e.score, e) for e in line] for name, line in lines.items()}
    by_tokens = {
        name: [point(e.cost.prompt_tokens, e.score, e) for e in line if e.cost]
        for name, line in lines.items()
    }
    return [
        chart("curve", "Score by demonstrations", "line", ("demonstrations per class", metric), by_count),
        chart(
            "curve_tokens", "Score by cost", "line", ("prompt tokens for each question", metric), by_tokens
        ),
    ]
