"""Score against the number of demonstrations per class (section 5.4 of the paper)."""

from collections.abc import Iterator, Mapping, Sequence

from ..models import Model
from ..optimize import Evaluation, evaluate
from ..optimize.pool import SHORTEST, Pool
from ..optimize.space import Setting, build_program, fits_context
from ..results import Chart, Results, Run, Table
from ..results.figures import Row, chart, difference_cells, interval_cell, point, table
from ..results.runs import Curve, ScoredPoint, UnscoredPoint
from ..results.scores import mean_score, metric_name, scope
from ..support import InputError
from ..tasks import TaskData
from .folder import RunFolder
from .paper import TEXT_AND_CODE, count_failed, plan_on_dev
from .planning import Settings
from .summary import no_verdict, pooled_warnings, summarize_draws

_TOO_LONG, _TOO_FEW = "does not fit", "too few to draw"
# An evaluation for each draw of demonstrations, or why there is none.
_Measured = list[Evaluation] | str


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
    plan = plan_on_dev(data, model, settings, translator)
    with RunFolder("curve", plan, per_class=counts, seeds=seeds) as folder:
        measured = {name: dict(_measure(folder, name, counts, draws)) for name in TEXT_AND_CODE}
        found, metric = _curve(measured, counts, draws, plan.settings.seed), data.task.metric_name
        scored = [entry for entry in found.points if isinstance(entry, ScoredPoint)]
        lines = {entry.program: [e for e in scored if e.program == entry.program] for entry in scored}
        runs = {
            name: [run for key, run in folder.evaluations.items() if key.startswith(name)] for name in lines
        }
        results = Results(
            metric=metric,
            rows=len(plan.splits.dev),
            curve=found,
            tables=_tables(found, metric_name(metric)),
            charts=_charts(lines, metric_name(metric)) if lines else [],
            failed_calls=count_failed(folder),
            warnings=pooled_warnings(runs),
        )
        refusal = no_verdict({name: mean_score(line) for name, line in lines.items()})
        return folder.finish(results.concluding(_verdict(found, scope(metric, results.rows)), refusal))


def _measure(
    folder: RunFolder, name: str, counts: Sequence[int], draws: Sequence[int]
) -> Iterator[tuple[int, _Measured]]:
    student, splits = folder.plan.students[name], folder.plan.splits
    # The pool is twice the largest draw, so that seeds differ even there.
    pool = Pool(student, splits.train, max(2 * max(counts), 1))
    folder.notes += pool.notes
    for count in counts:
        if count > pool.most_per_class:
            yield count, _TOO_FEW
            continue
        label = f"{name}, {count} per class"
        programs = [build_program(student, pool, Setting(per_class=count, seed=seed)) for seed in draws]
        fits = all(fits_context(program, splits.dev) for program in programs)
        runs = [evaluate(program, splits.dev, activity=label) for program in programs if fits]
        # A server that does not say how large its context is shows it only by refusing.
        if not fits or any("overflow" in run.status for run in runs):
            yield count, _TOO_LONG
            continue
        if len(pool.choose(count, SHORTEST)) < count * len(pool.choose(1, SHORTEST)):
            folder.notes.append(f"Some classes have fewer than {count} {name} demonstrations to draw.")
        folder.evaluations |= {f"{label}, seed {seed}": run for seed, run in zip(draws, runs, strict=True)}
        yield count, runs


def _curve(
    measured: Mapping[str, Mapping[int, _Measured]], counts: Sequence[int], draws: list[int], seed: int
) -> Curve:
    points, differences = [], []
    for count in counts:
        here = {name: by_count[count] for name, by_count in measured.items()}
        scored = {name: runs for name, runs in here.items() if not isinstance(runs, str)}
        mean = summarize_draws(scored, seed) if scored else Results()
        differences += [found.replace(per_class=count) for found in mean.differences]
        points += [
            UnscoredPoint(program=name, per_class=count, state=runs, score=None)
            if isinstance(runs, str)
            else ScoredPoint(program=name, per_class=count, state="scored", **mean.programs[name].given())
            for name, runs in here.items()
        ]
    return Curve(seeds=draws, points=points, differences=differences)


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
    def cells(entry: ScoredPoint | UnscoredPoint) -> Row:
        if isinstance(entry, UnscoredPoint) or not entry.cost:
            return {
                "score": None,
                "deviation": None,
                "95% interval": entry.state,
                "tokens in": None,
                "out": None,
            }
        tokens = {"tokens in": round(entry.cost.prompt_tokens), "out": round(entry.cost.completion_tokens)}
        return {"score": entry.score, "deviation": entry.deviation, **interval_cell(entry), **tokens}

    seeds, points = len(found.seeds), sorted(found.points, key=lambda e: TEXT_AND_CODE.index(e.program))
    title = f"Mean {metric} over {seeds} {'seeds' if seeds > 1 else 'seed'}, and tokens for each question"
    means = table(
        "curve", title, ({"program": e.program, "per class": e.per_class, **cells(e)} for e in points)
    )
    differences = [{"per class": entry.per_class, **difference_cells(entry)} for entry in found.differences]
    return [means, table("curve_differences", "Code minus text", differences)] if differences else [means]


def _charts(lines: Mapping[str, Sequence[ScoredPoint]], metric: str) -> list[Chart]:
    by_count = {name: [point(e.per_class, e.score, e) for e in line] for name, line in lines.items()}
    by_cost = {
        name: [point(e.cost.prompt_tokens, e.score, e) for e in lines[name] if e.cost] for name in lines
    }
    return [
        chart("curve", "Score by demonstrations", "line", ("demonstrations per class", metric), by_count),
        chart("curve_tokens", "Score by cost", "line", ("prompt tokens for each question", metric), by_cost),
    ]
