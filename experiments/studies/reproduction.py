"""Table 1 of the paper: its own protocol, with no search, beside its published figures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...models import Model
from ...optimize import Evaluation, evaluate
from ...optimize.pool import Pool
from ...optimize.space import Setting, build_program
from ...programs import Program
from ...results import Comparison, Results, Run
from ...results.figures import Cell, chart, difference_cells, point, table
from ...results.records import Reproduction
from ...results.scores import metric_name, over_seeds
from ...tasks import Splits, TaskData
from ..compiling import students_for
from ..folder import RunFolder, taken_together
from ..settings import Settings
from ..summary import no_verdict, pooled_warnings, summarize
from .shared import TEXT_AND_CODE, count_failed, paper_task, published_scores, require_dev

_SEEDS = (0, 1)
# The authors draw from 9 prepared problems on BoardgameQA depths 1 and 2, and from 11 on ShARC.
_POOL_PER_CLASS = 3
_CAVEAT = (
    "The paper's figures are for whole splits and other models, with the authors' prompts and parsers. Its "
    "BoardgameQA text scores count a reply without one set phrase as unknown, which lowers them."
)


@dataclass(frozen=True)
class _Plan:
    """How the paper runs one task. `prefix` tells its programs from those of the run's other tasks."""

    data: TaskData
    splits: Splits
    students: dict[str, Program]
    draws: list[Setting]
    prefix: str


@dataclass
class _Gathered:
    """What the run's tasks add up to."""

    evaluations: dict[str, Evaluation] = field(default_factory=dict)
    programs: dict[str, Program] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def reproduce(
    tasks: TaskData | Sequence[TaskData],
    model: Model,
    settings: Settings | None = None,
    *,
    translator: Model | None = None,
) -> Run:
    """Score text and code on dev with seeds 0 and 1, and then each one's better seed on any test split.

    The style is always "rewrite". `settings.seed` decides only which problems are sampled.

    Args:
        tasks: What `load_task` gives, or a list of such.
        model, settings, translator: As for `compare`.
    """
    settings = replace(settings or Settings(), style="rewrite").completed_for(model)
    tasks = [tasks] if isinstance(tasks, TaskData) else tasks
    together = taken_together(tasks)
    plans = _plans(tasks, model, translator, settings)
    together = replace(together, task=replace(plans[0].data.task, name=together.task.name))
    problems = [p for plan in plans for p in (*plan.splits.train, *plan.splits.dev, *plan.splits.test)]
    described = [plan.data.task.describe() for plan in plans]
    with RunFolder("reproduce", together, problems, settings, [model, translator], tasks=described) as folder:
        gathered = _Gathered()
        found = {plan.data.task.name: _run(plan, settings.seed, gathered) for plan in plans}
        results = reproduction_results(found).replace(
            failed_calls=count_failed(gathered.evaluations),
            notes=gathered.notes + [_CAVEAT] * any(task.published for task in found.values()),
            warnings=gathered.warnings,
        )
        return folder.finish(results, gathered.evaluations, gathered.programs)


def _plans(
    tasks: Sequence[TaskData], model: Model, translator: Model | None, settings: Settings
) -> list[_Plan]:
    plans = []
    for number, data in enumerate(tasks, 1):
        is_sharc = paper_task(data) == "sharc"
        if is_sharc:
            # The paper says macro F1, but its figures are weighted.
            data = replace(data, task=replace(data.task, metric="weighted_f1"))
        # The paper scores the whole of a dev split, so none of it is divided off as a test.
        lacks_test = "dev" in data.parts and "test" not in data.parts
        splits = replace(settings, test_size=0 if lacks_test else settings.test_size).split(data)
        require_dev(data, splits)
        students = students_for(TEXT_AND_CODE, data, model, translator, settings, reasoning=not is_sharc)
        draws = [Setting(seed=s, translator_count=5 if is_sharc else 4, translator_seed=s) for s in _SEEDS]
        # The prefix becomes part of a file's name, which a table's name may not be fit for.
        prefix = f"{paper_task(data) or f'task{number}'}-" if len(tasks) > 1 else ""
        plans.append(_Plan(data, splits, students, draws, prefix))
    return plans


def _run(plan: _Plan, seed: int, gathered: _Gathered) -> Reproduction:
    evaluations = gathered.evaluations
    splits, notes = plan.splits, list(plan.splits.notes)
    programs: dict[str, list[Program]] = {}
    on_dev: dict[str, list[Evaluation]] = {}
    for kind, student in plan.students.items():
        name, pool = plan.prefix + kind, Pool(student, splits.train, _POOL_PER_CLASS)
        notes += pool.notes
        programs[name] = [build_program(student, pool, draw) for draw in plan.draws]
        for draw, program in zip(plan.draws, programs[name], strict=True):
            label = f"{name}, dev, seed {draw.seed}"
            evaluations[label] = evaluate(program, splits.dev, activity=label)
            on_dev.setdefault(name, []).append(evaluations[label])
    by_seed = [summarize({name: runs[s] for name, runs in on_dev.items()}, seed=seed) for s in _SEEDS]
    dev = over_seeds(by_seed).replace(rows=len(splits.dev))
    best = {name: score.scores.index(max(score.scores)) for name, score in dev.programs.items()}
    better = {name: programs[name][best[name]] for name in programs}
    final = {
        name: evaluate(program, splits.test, activity=f"{name}, test")
        if splits.test
        else on_dev[name][best[name]]
        for name, program in better.items()
    }
    evaluations |= final
    gathered.programs |= better
    summary = summarize(final, seed=seed)
    if not splits.test:
        notes.append(
            "With no test, the programs' scores are those of the better seed on dev, and flatter it."
        )
    warnings = [f"On dev: {warning}" for warning in pooled_warnings(on_dev)]
    warnings += [f"On test: {warning}" for warning in summary.warnings if splits.test]
    opening = f"{plan.data.task.name}: " if plan.prefix else ""
    gathered.notes += [opening + note for note in notes]
    gathered.warnings += [opening + warning for warning in warnings]
    return Reproduction(
        metric=plan.data.task.metric_name,
        dev=dev,
        best_seed=best,
        final=Comparison(**summary.given(), split="test" if splits.test else "dev"),
        published=published_scores(paper_task(plan.data)),
    )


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
