"""Compile programs on the same data with the same effort, and compare the winners on held-out problems."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import combinations

import dspy

from ..models import BudgetExceeded, Model
from ..optimize import evaluate
from ..programs import CheckedProgram
from ..results import Run
from ..support import InputError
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
from .folder import RunFolder, own_code
from .settings import Settings
from .summary import summarize


def compare(
    data: TaskData,
    model: Model,
    settings: Settings | None = None,
    *,
    translator: Model | None = None,
    programs: ProgramChoices = ("text", "code", "checked"),
    metric: MetricChoice = None,
    optimizer: OptimizerChoice = None,
) -> Run:
    """Compile each program on the dev problems, then score the winners once on held-out problems.

    Args:
        data: What `load_task` gives.
        model: Every predictor of every program is set to use it, so that one budget and cache serve all.
        settings: The sizes, the seed and the run folder.
        translator: Another model, to write the code.
        programs: A list, or a dict by name. Each is the name of one of ours, a DSPy module, a class or
            function that makes one, or "file.py:Name". Beside `code`, `checked` takes that program's
            compiled prompts, and costs no call.
        metric: In place of the task's own: a name, a function `metric(example, prediction)`, or
            "file.py:name".
        optimizer: In place of `DemoSearch`: a DSPy optimizer, a class or function that makes one, or
            "file.py:Name". A class or function is given those that it names of `metric`, `model`, `task`,
            `seed`, `trials`, `race`, `storage` and `study_name`.

    Example:
        >>> mine = dspy.ChainOfThought("document, scenario, question -> answer")
        >>> compare(load_task("example"), model, programs=["code", mine]).results["verdict"]
    """
    settings = (settings or Settings()).completed_for(model)
    return _run("compare", with_metric(data, metric), settings, model, translator, programs, optimizer)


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

    Example:
        >>> compile_program(load_task("example"), model, program="checked").programs["checked"]
    """
    settings = settings or Settings()
    settings = replace(settings, test_size=settings.test_size or 0).completed_for(model)
    return _run("compile", with_metric(data, metric), settings, model, translator, [program], optimizer)


def _run(
    command: str,
    data: TaskData,
    settings: Settings,
    model: Model,
    translator: Model | None,
    programs: ProgramChoices,
    optimizer: OptimizerChoice,
) -> Run:
    splits = settings.split(data)
    if command == "compare" and not splits.test:
        remedy = "Give more rows" if settings.test_size else "Raise --test-size"
        raise InputError(f"No problems are held out, so there is nothing to compare on. {remedy}.")
    students = students_for(programs, data, model, translator, settings)
    compiler = Compiler(optimizer, data.task, settings, model, translator)
    own = {name: student for name, student in students.items() if name not in _built_in(programs)}
    choices = own_code(own, metric=data.task.metric, optimizer=compiler.optimizer)
    problems, models = [*splits.train, *splits.dev, *splits.test], [model, translator]
    with (
        RunFolder(command, data, problems, settings, models, programs=list(students), **choices) as folder,
        dspy.context(lm=model),
    ):
        try:
            compiled = compiler.compile_all(students, splits, folder)
            evaluations = {
                name: evaluate(program, splits.test or splits.dev, task=data.task, activity=f"{name} final")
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
