"""Score against the number of demonstrations per class (section 5.4 of the paper)."""

from collections.abc import Mapping, Sequence

from ..models import Model
from ..optimize import Evaluation
from ..optimize.pool import SHORTEST, Pool
from ..optimize.space import Setting, build_program, fits_context
from ..results import Comparison, Results, Run
from ..results.figures import chart, difference_table, score_cells, table
from ..results.runs import Curve, CurvePoint
from ..results.scores import findings, mean_score
from ..support import InputError
from ..tasks import TaskData
from .folder import RunFolder
from .paper import TEXT_AND_CODE, plan_on_dev
from .planning import Plan, Settings
from .summary import no_verdict, summarize_draws, warnings_about

# For each count per class, an evaluation for each draw of demonstrations, or why there is none.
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
    plan = plan_on_dev(data, model, settings, translator)
    with RunFolder("curve", plan, per_class=counts, seeds=seeds).locked() as folder:
        measured = {name: _measure(folder, name, counts, draws) for name in TEXT_AND_CODE}
        return folder.finish(_summarize(measured, draws, plan).replace(failed_calls=folder.failed_calls))


def _measure(folder: RunFolder, name: str, counts: Sequence[int], draws: Sequence[int]) -> _Measured:
    student, dev, measured = folder.plan.students[name], folder.plan.splits.dev, {}
    # The pool is twice the largest draw, so that seeds differ even there.
    pool = Pool(student, folder.plan.splits.train, max(2 * max(counts), 1))
    folder.notes += pool.notes
    for count in (count for count in counts if count <= pool.most_per_class):
        programs = {
            f"{name}, {count} per class, seed {seed}": build_program(student, pool, Setting(count, seed))
            for seed in draws
        }
        fits = all(fits_context(program, dev) for program in programs.values())
        measured[count] = [folder.evaluate(*labelled, dev) for labelled in programs.items() if fits]
        # A server that does not say how large its context is shows it only by refusing.
        if not fits or any("overflow" in run.status for run in measured[count]):
            measured[count] = "does not fit"
            folder.evaluations = {key: run for key, run in folder.evaluations.items() if key not in programs}
        elif len(pool.choose(count, SHORTEST)) < count * len(pool.choose(1, SHORTEST)):
            folder.notes.append(f"Some classes have fewer than {count} {name} demonstrations to draw.")
    if runs := [run for label, run in folder.evaluations.items() if label.startswith(name)]:
        folder.warnings += warnings_about(name, runs)
    return dict.fromkeys(counts, "too few to draw") | measured


def _summarize(measured: Mapping[str, _Measured], draws: list[int], plan: Plan) -> Results:
    results = Results(metric=plan.data.task.metric_name, rows=len(plan.splits.dev))
    metric, points, rows, differences, lines = results.measure, [], [], [], {}
    for count in sorted(measured["text"]):
        here = {name: by_count[count] for name, by_count in measured.items()}
        scored = {name: runs for name, runs in here.items() if not isinstance(runs, str)}
        mean = summarize_draws(scored, plan.settings.seed) if scored else Comparison()
        differences += [found.replace(per_class=count) for found in mean.differences]
        for name, runs in here.items():
            if isinstance(runs, str):
                fields, cells = {"state": runs, "score": None}, {"state": runs}
            else:
                lines.setdefault(name, []).append(score := mean.programs[name])
                fields, cells = {"state": "scored", **score.given()}, score_cells(score, metric)
            points.append(CurvePoint(program=name, per_class=count, **fields))
            rows.append({"program": name, "per class": count, **cells})
    gains = Comparison(differences=differences)
    tables = [
        table("curve", f"Mean {metric} over seeds, and tokens for each question", rows),
        difference_table(gains, "curve_differences", "Code minus text"),
    ]
    charts = [
        chart("curve", "Score by demonstrations", "line", rows, "per class", metric),
        chart("curve_tokens", "Score by cost", "line", rows, "tokens in", metric),
    ]
    verdict = "No point could be scored for both programs. Lower --per-class, or use a larger context."
    if differences:
        verdict = f"{results.scope}, {findings(gains)}."
    refusal = no_verdict({name: mean_score(line) for name, line in lines.items()})
    results = results.replace(curve=Curve(seeds=draws, points=points, differences=differences))
    return results.showing(tables, charts).concluding(verdict, refusal)
