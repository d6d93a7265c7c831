"""Table 1 of the paper: its own protocol, with no search, beside its published figures."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..models import Model
from ..optimize.pool import Pool
from ..optimize.space import Setting, build_program
from ..results import Comparison, Quantity, Results, Run, Table
from ..results.figures import chart, difference_table, table
from ..results.runs import Reproduction
from ..tasks import TaskData
from .folder import RunFolder
from .paper import TEXT_AND_CODE, paper_task, published_scores, require_dev
from .planning import Plan, Settings, plan_for, taken_together
from .summary import no_verdict, summarize, summarize_draws, warnings_about

_SEEDS = (0, 1)
# The authors draw from 9 prepared problems on BoardgameQA depths 1 and 2, and from 11 on ShARC.
_POOL_PER_CLASS = 3
_CAVEAT = (
    "The paper's figures are for whole splits and other models, with the authors' prompts and parsers. Its "
    "BoardgameQA text scores count a reply without one set phrase as unknown, which lowers them."
)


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
    plans = [_plan(data, model, settings, translator) for data in tasks]
    described = [plan.data.task.describe() for plan in plans]
    with RunFolder("reproduce", taken_together(plans), tasks=described).locked() as folder:
        found = {}
        for number, plan in enumerate(plans, 1):
            # The prefix becomes part of a file's name, which a table's name may not be fit for.
            prefix = f"{paper_task(plan.data) or f'task{number}'}-" if len(plans) > 1 else ""
            found[plan.data.task.name] = _run(plan, prefix, folder)
        folder.notes += [_CAVEAT] if any(task.published for task in found.values()) else []
        return folder.finish(_results(found).replace(failed_calls=folder.failed_calls))


def _plan(data: TaskData, model: Model, settings: Settings, translator: Model | None) -> Plan:
    is_sharc = paper_task(data) == "sharc"
    # The paper says macro F1, but its figures for ShARC are weighted.
    data = replace(data, task=replace(data.task, metric="weighted_f1" if is_sharc else data.task.metric))
    # The paper scores the whole of a dev split, so none of it is divided off as a test.
    lacks_test = "dev" in data.parts and "test" not in data.parts
    splits = replace(settings, test_size=0 if lacks_test else settings.test_size).split(data)
    require_dev(data, splits)
    return plan_for(TEXT_AND_CODE, data, (model, translator), settings, splits, reasoning=not is_sharc)


def _run(plan: Plan, prefix: str, folder: RunFolder) -> Reproduction:
    """One task. `prefix` tells its programs from those of the run's other tasks."""
    task, splits, seed, notes = plan.data.task, plan.splits, plan.settings.seed, list(plan.splits.notes)
    translations = 5 if paper_task(plan.data) == "sharc" else 4
    draws = [Setting(seed=s, translator_count=translations, translator_seed=s) for s in _SEEDS]
    programs, on_dev, warnings = {}, {}, []
    for kind, student in plan.students.items():
        name, pool = prefix + kind, Pool(student, splits.train, _POOL_PER_CLASS)
        programs[name] = [build_program(student, pool, draw) for draw in draws]
        on_dev[name] = [
            folder.evaluate(f"{name}, dev, seed {s}", programs[name][s], splits.dev) for s in _SEEDS
        ]
        notes += pool.notes
        warnings += [f"On dev: {warning}" for warning in warnings_about(name, on_dev[name])]
    dev = summarize_draws(on_dev, seed).replace(rows=len(splits.dev))
    best = {name: score.scores.index(max(score.scores)) for name, score in dev.programs.items()}
    for name, draw in best.items():
        folder.programs[name], folder.evaluations[name] = programs[name][draw], on_dev[name][draw]
        if splits.test:
            folder.evaluate(name, programs[name][draw], splits.test)
    final = summarize({name: folder.evaluations[name] for name in best}, seed=seed)
    if splits.test:
        warnings += [f"On test: {warning}" for warning in final.warnings]
    else:
        notes.append("With no test, the scores are those of the better seed on dev, and flatter it.")
    opening = f"{task.name}: " if prefix else ""
    folder.notes += [opening + note for note in notes]
    folder.warnings += [opening + warning for warning in warnings]
    return Reproduction(
        metric=task.metric_name,
        dev=dev,
        best_seed=best,
        final=Comparison(**final.given(), split="test" if splits.test else "dev"),
        published=published_scores(plan.data),
    )


def _results(tasks: Mapping[str, Reproduction]) -> Results:
    metrics, finals = {found.metric for found in tasks.values()}, [found.final for found in tasks.values()]
    verdicts, refusals, tables, means, gains = [], [], [], [], []
    for number, (task, found) in enumerate(tasks.items(), 1):
        # The better seed on dev is flattered, so without a test it is the mean that is judged.
        judged = found.final if found.final.split == "test" else found.dev
        finding = judged.differences[0].replace(program="code", baseline="text").finding()
        refusals.append(no_verdict(judged.programs))
        verdicts.append(refusals[-1] or f"On {task} {found.final.split}, in {judged.measure}, {finding}.")
        tables.append(_score_table(f"scores_{number}", found))
        gains += [d.replace(program=f"{task}: code", baseline="text") for d in found.dev.differences]
        for kind, score in zip(TEXT_AND_CODE, found.dev.programs.values(), strict=True):
            means.append({"task": task, "program": kind, "score": Quantity.of(score)})
    title = "Code minus text on dev, as the mean of the seeds"
    return Results(
        metric=metrics.pop() if len(metrics) == 1 else "score",
        rows=sum(final.rows or 0 for final in finals),
        verdict=" ".join(verdicts),
        inconclusive=any(refusals),
        programs={name: score for final in finals for name, score in final.programs.items()},
        differences=[entry for final in finals for entry in final.differences],
        tasks=dict(tasks),
        tables=[*tables, difference_table(Comparison(differences=gains), "dev_differences", title)],
        charts=[chart("reproduction", "Mean score on dev", "bar", means, "task", "score")],
    )


def _score_table(name: str, found: Reproduction) -> Table:
    dev, final, is_tested = found.dev, found.final, found.final.split == "test"
    rows = []
    for kind, (program, mean) in zip(TEXT_AND_CODE, dev.programs.items(), strict=True):
        row = {"program": kind} | {f"seed {seed}": mean.scores[seed] for seed in _SEEDS}
        test = final.programs[program].score if is_tested else None
        rows.append(row | {"dev mean": mean.score, "deviation": mean.deviation, "test": test})
    for paper in found.published:
        row = {"program": f"paper: {paper.model} {paper.program}"}
        rows.append(row | {"dev mean": paper.dev, "deviation": paper.deviation, "test": paper.test})
    sizes = f"{dev.rows:,} dev" + (f" and {final.rows:,} test" if is_tested else "")
    return table(name, f"{dev.task}: {dev.measure} on {sizes} problems", rows)
