"""Compile programs on the same data with the same effort, and compare the winners on held-out problems."""

import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import combinations, product
from typing import Any

import dspy

from ..models import BatchPending, BudgetExceeded, Model
from ..programs import CheckedProgram
from ..results import Run, read_run
from ..results.side_by_side import SideBySide
from ..support import InputError
from ..support.work import prefixing_progress
from ..tasks import TaskData
from . import planning
from .compiling import Compiler, OptimizerChoice, optimizer_named
from .folder import RunFolder, digest, own_code
from .planning import MetricChoice, Plan, ProgramChoice, ProgramChoices, Settings, plan_for, with_metric
from .summary import summarize


def compare(
    data: TaskData | Sequence[TaskData],
    model: Model | Sequence[Model],
    settings: Settings | None = None,
    *,
    seeds: int = 1,
    translator: Model | None = None,
    programs: ProgramChoices = ("text", "code", "checked"),
    metric: MetricChoice = None,
    optimizer: OptimizerChoice = None,
) -> Run:
    """Compile each program on the dev problems, then score the winners once on held-out problems.

    With several tasks, models or seeds, each combination is a run in a folder of its own, inside the run
    folder. The results then hold the means in `comparisons`, one table of them, and a chart for each task.

    Args:
        data: What `load_task` gives, or a list of such.
        model: Every predictor of every program is set to use it, so that one budget and cache serve all. Or a
            list of models, which answer the same problems.
        settings: The sizes, the seed and the run folder.
        seeds: How many seeds to compile with, from `settings.seed` upwards. They share the held-out problems.
        translator: Another model, to write the code.
        programs: A list, or a dict by name. Each is the name of one of ours, a DSPy module, a class or
            function that makes one, or "file.py:Name". Beside `code`, `checked` takes that program's
            compiled prompts, and costs no call.
        metric: In place of the task's own: a name, a function `metric(example, prediction)`, or
            "file.py:name".
        optimizer: In place of `DemoSearch`: a DSPy optimizer, a class or function that makes one, or
            "file.py:Name". A class or function is given those that it names of `metric`, `model`, `task`,
            `seed`, `trials`, `race`, `storage` and `study_name`.
    """
    tasks = [with_metric(task, metric) for task in (data if isinstance(data, Sequence) else [data])]
    models = model if isinstance(model, Sequence) else [model]
    if not models or seeds < 1:
        raise InputError("Compare on at least 1 model and 1 seed.")
    settings, optimizer = (settings or Settings()).completed_for(*models), optimizer_named(optimizer)
    # All are planned first, so that a fault in the last task is found before a call is paid for.
    seeded = [replace(settings, seed=settings.seed + n) for n in range(seeds)]
    plans = [
        plan_for(programs, task, (one, translator), own, own.split(task))
        for one, task, own in product(models, tasks, seeded)
    ]
    if not all(plan.splits.test for plan in plans):
        remedy = "Give more rows" if settings.test_size else "Raise --test-size"
        raise InputError(f"No problems are held out, so there is nothing to compare on. {remedy}.")
    if len(plans) == 1:
        return _run("compare", plans[0], programs, optimizer)
    runs = digest((plan.data.task.describe(), _choices(plan, programs, optimizer)) for plan in plans)
    with RunFolder("compare", planning.taken_together(plans), seeds=seeds, runs=runs).locked() as folder:
        return _run_all(plans, folder, programs, optimizer)


def compile_program(
    data: TaskData,
    model: Model,
    settings: Settings | None = None,
    *,
    program: ProgramChoice,
    translator: Model | None = None,
    metric: MetricChoice = None,
    optimizer: OptimizerChoice = None,
) -> Run:
    """Compile one program. The arguments are those of `compare`.

    Its score is on the dev problems, and none are held out unless `settings.test_size` asks for some.
    """
    settings = settings or Settings()
    settings = replace(settings, test_size=settings.test_size or 0).completed_for(model)
    plan = plan_for([program], with_metric(data, metric), (model, translator), settings, settings.split(data))
    return _run("compile", plan, [program], optimizer_named(optimizer))


def _choices(plan: Plan, programs: ProgramChoices, optimizer: Any) -> dict[str, Any]:
    """What tells this run from another. A program given by its plain name holds none of the user's code."""
    plain = [] if isinstance(programs, Mapping) else programs
    own = {name: student for name, student in plan.students.items() if name not in plain}
    fingerprints = own_code(own, metric=plan.data.task.metric, optimizer=optimizer)
    return {"programs": list(plan.students), **fingerprints}


def _run(command: str, plan: Plan, programs: ProgramChoices, optimizer: Any) -> Run:
    """One task, model and seed."""
    task, splits = plan.data.task, plan.splits
    with RunFolder(command, plan, **_choices(plan, programs, optimizer)).locked() as folder:
        try:
            with folder.study() if plan.settings.keep_study else nullcontext() as storage:
                compiler = Compiler(optimizer, folder, storage)
                compiler.compile_all()
            with dspy.context(lm=plan.models[0]):
                for name, program in folder.programs.items():
                    folder.evaluate(name, program, splits.test or splits.dev, task)
        except BudgetExceeded as stop:
            raise BudgetExceeded(f"{stop} The best programs so far are in {folder.path}.") from None
        if not splits.test:
            folder.notes.append("The score is on the dev problems that chose the program, and flatters it.")
        if not task.truth and any(isinstance(each, CheckedProgram) for each in folder.programs.values()):
            folder.warnings.append(
                "The check judged nothing, because it needs labels that mean true and false. If the answers "
                "are labels, give --truth."
            )
        pairs = [(later, earlier) for earlier, later in combinations(folder.programs, 2)]
        results = summarize(folder.evaluations, pairs=pairs, seed=plan.settings.seed).replace(
            sizes={side: len(getattr(splits, side)) for side in ("train", "dev", "test")},
            trials=compiler.trials,
            failed_calls=compiler.failed_calls,
        )
        return folder.finish(results)


def _run_all(plans: Sequence[Plan], folder: RunFolder, programs: ProgramChoices, optimizer: Any) -> Run:
    """Each plan has a folder of its own, inside `folder`."""
    names, waiting = [], []
    for number, plan in enumerate(plans, 1):
        parts = (plan.data.task.name, plan.models[0].model.rpartition("/")[2], f"seed{plan.settings.seed}")
        name = "_".join(re.sub(r"[^\w.]+", "-", part)[:40].strip("-.") for part in parts)
        names.append(f"{name}_{number}" if name.casefold() in map(str.casefold, names) else name)
        folder.list_files(names[-1])
        inside = replace(plan, settings=replace(plan.settings, out=folder.path / names[-1]))
        try:
            with prefixing_progress(f"run {number} of {len(plans)}: "):
                run = _run("compare", inside, programs, optimizer)
            folder.programs |= {f"{names[-1]}/{key}": program for key, program in run.programs.items()}
        except BatchPending as pending:
            # The other runs can write their requests meanwhile.
            waiting.append(str(pending))
    if waiting:
        raise BatchPending("\n".join(dict.fromkeys(waiting)))
    side = SideBySide([read_run(folder.path / name) for name in names])
    found, has_tasks = [run.results for run in side.runs], len(side.subject.tasks) > 1
    results = side.results().replace(
        model=", ".join(side.subject.models),
        tables=[side.scores()],
        folders=names,
        failed_calls=sum(part.lost_calls for part in found),
        notes=[f"{part.task}: {note}" if has_tasks else note for part in found for note in part.notes],
    )
    return folder.write_results(results)
