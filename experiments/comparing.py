"""Compile programs on the same data with the same effort, and compare the winners on held-out problems."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from contextvars import copy_context
from dataclasses import replace
from itertools import combinations, product
from pathlib import Path

import dspy

from ..models import BatchPending, BudgetExceeded, Model
from ..optimize import evaluate
from ..programs import CheckedProgram
from ..results import Run, read_run
from ..results.side_by_side import SideBySide
from ..support import InputError, report_progress, watching_progress
from ..tasks import Task, TaskData
from .compiling import (
    Compiler,
    MetricChoice,
    OptimizerChoice,
    ProgramChoice,
    ProgramChoices,
    students_for,
    with_metric,
)
from .folder import RunFolder, digest, own_code, taken_together
from .settings import Settings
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
    tasks = list(data) if isinstance(data, Sequence) else [data]
    models = list(model) if isinstance(model, Sequence) else [model]
    if not models or seeds < 1:
        raise InputError("Compare on at least 1 model and 1 seed.")
    together, tasks = taken_together(tasks), [with_metric(task, metric) for task in tasks]
    settings = (settings or Settings()).completed_for(*models)
    # All are planned first, so that a fault in the last task is found before a call is paid for.
    plans = [
        _Plan(
            "compare", task, replace(settings, seed=settings.seed + n), one, translator, programs, optimizer
        )
        for one, task, n in product(models, tasks, range(seeds))
    ]
    if len(plans) == 1:
        return plans[0].run(settings.out)
    problems, runs = [p for plan in plans for p in plan.problems], digest(plan.identity() for plan in plans)
    with RunFolder(
        "compare", together, problems, settings, [*models, translator], seeds=seeds, runs=runs
    ) as folder:
        return _run_all(plans, folder)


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
    plan = _Plan("compile", with_metric(data, metric), settings, model, translator, [program], optimizer)
    return plan.run(settings.out)


class _Plan:
    """The programs and problems of one task, model and seed. Making it calls no model."""

    def __init__(
        self,
        command: str,
        data: TaskData,
        settings: Settings,
        model: Model,
        translator: Model | None,
        programs: ProgramChoices,
        optimizer: OptimizerChoice,
    ) -> None:
        self._command, self._data, self._settings, self._models = command, data, settings, [model, translator]
        self._splits = splits = settings.split(data)
        if command == "compare" and not splits.test:
            remedy = "Give more rows" if settings.test_size else "Raise --test-size"
            raise InputError(f"No problems are held out, so there is nothing to compare on. {remedy}.")
        self.problems = [*splits.train, *splits.dev, *splits.test]
        names = (data.task.name, model.model.rpartition("/")[2])
        self.name = "_".join(
            [*(re.sub(r"[^\w.]+", "-", name)[:40].strip("-.") for name in names), f"seed{settings.seed}"]
        )
        self._students = students_for(programs, data, model, translator, settings)
        self._compiler = Compiler(optimizer, data.task, settings, model, translator)
        own = {name: student for name, student in self._students.items() if name not in _built_in(programs)}
        self._choices = {"programs": list(self._students)}
        self._choices |= own_code(own, metric=data.task.metric, optimizer=self._compiler.optimizer)

    def identity(self) -> object:
        return self._data.task.describe(), self._choices

    def run(self, out: str | Path | None) -> Run:
        data, splits, compiler, settings = (
            self._data,
            self._splits,
            self._compiler,
            replace(self._settings, out=out),
        )
        folder = RunFolder(self._command, data, self.problems, settings, self._models, **self._choices)
        with folder, dspy.context(lm=self._models[0]):
            try:
                compiled = compiler.compile_all(self._students, splits, folder)
                evaluations = {
                    name: evaluate(
                        program, splits.test or splits.dev, task=data.task, activity=f"{name} final"
                    )
                    for name, program in compiled.items()
                }
            except BudgetExceeded as stop:
                raise BudgetExceeded(f"{stop} The best programs so far are in {folder.path}.") from None
            pairs = [(later, earlier) for earlier, later in combinations(compiled, 2)]
            results = summarize(evaluations, pairs=pairs, seed=settings.seed)
            notes = [*splits.notes, *compiler.notes]
            if not splits.test:
                notes.append("The score is on the dev problems that chose the program, so it is flattering.")
            results = results.replace(
                sizes={side: len(getattr(splits, side)) for side in ("train", "dev", "test")},
                trials=compiler.trials,
                failed_calls=compiler.failed_calls,
                notes=notes,
                warnings=[*results.warnings, *_check_warnings(data.task, compiled)],
            )
            return folder.finish(results, evaluations, compiled)


def _run_all(plans: Sequence[_Plan], folder: RunFolder) -> Run:
    named: dict[str, _Plan] = {}
    for number, plan in enumerate(plans, 1):
        is_taken = plan.name.casefold() in map(str.casefold, named)
        named[f"{plan.name}_{number}" if is_taken else plan.name] = plan
    folder.add_runs(named)
    runs: dict[str, Run] = {}
    waiting: list[str] = []
    for number, (name, plan) in enumerate(named.items(), 1):
        try:
            with _progress_of(f"run {number} of {len(named)}"):
                runs[name] = plan.run(folder.path / name)
        except BatchPending as pending:
            # The other runs can write their requests meanwhile.
            waiting.append(str(pending))
    if waiting:
        raise BatchPending("\n".join(dict.fromkeys(waiting)))
    side = SideBySide([read_run(folder.path / name) for name in runs])
    found = [run.record for run in runs.values()]
    failed = (r.failed_calls + sum(s.status.get("failed", 0) for s in r.programs.values()) for r in found)
    results = side.results().replace(
        tables=[side.scores()],
        folders=list(runs),
        failed_calls=sum(failed),
        notes=[f"{r.task}: " * (len(side.subject.tasks) > 1) + note for r in found for note in r.notes],
    )
    programs = {
        f"{name}/{key}": program for name, run in runs.items() for key, program in run.programs.items()
    }
    return folder.write_results(results, programs, model=", ".join(side.subject.models))


def _progress_of(run: str) -> AbstractContextManager[None]:
    """Passes progress on to the present listener, with the run's name before it."""
    outer = copy_context()
    return watching_progress(
        lambda doing, *steps: outer.copy().run(report_progress, f"{run}: {doing}", *steps)
    )


def _built_in(programs: ProgramChoices) -> list[str]:
    """The names that were given as plain strings, such as "code". They hold none of the user's code."""
    return [] if isinstance(programs, Mapping) else [p for p in programs if isinstance(p, str)]


def _check_warnings(task: Task, compiled: Mapping[str, dspy.Module]) -> Iterator[str]:
    if task.truth or not any(isinstance(program, CheckedProgram) for program in compiled.values()):
        return
    if task.has_values:
        yield f"The check judged nothing, because it does not judge answers that are {task.answers}s."
    else:
        yield "The check judged nothing, because no label is known to mean true or false. Give --truth."
