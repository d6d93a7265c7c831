"""Score a program as it is, on new data or with another model."""

from dataclasses import replace

import dspy

from ..models import Model
from ..programs.modules import models_of, name_of, task_of
from ..programs.policy import expect_problems
from ..programs.saving import program_state
from ..results import Run
from ..support import InputError
from ..tasks import Problem, Splits, TaskData, sample_problems
from .folder import RunFolder, own_code
from .planning import MetricChoice, Plan, Settings, in_terms_of, students_for, with_metric
from .summary import summarize


def evaluate_program(
    program: dspy.Module,
    data: TaskData,
    settings: Settings | None = None,
    *,
    split: str | None = None,
    metric: MetricChoice = None,
) -> Run:
    """Score a program without compiling it, and write a run folder.

    Args:
        program: Any DSPy module that gives an `answer`, with its model set.
        data: What `load_task` gives.
        settings: `test_size` takes a sample, which is the same for every seed, and `out` is the run folder.
        split: By default the source's test split, or else its dev split, or else every row. Where the source
            has no test split, "test" means the problems that `compare` holds out.
        metric: As for `compare`. By default it is the program's own, or else the data's.
    """
    settings, name, own = settings or Settings(), name_of(program), task_of(program)
    problems = problems_to_evaluate(program, data, settings, split)
    expect_problems(program, problems)
    task = replace(own or data.task, tolerance=data.task.tolerance or (own or data.task).tolerance)
    metric = metric or (data.task.metric if callable(data.task.metric) else None)
    task = with_metric(TaskData(task=task, parts={"all": problems}), metric).task
    models = models_of(program)
    if not models and program.predictors():
        raise InputError(f"{name} has no model. Set one with its `set_lm`, or with dspy.configure(lm=...).")
    choices = {"program": program_state(program), "metric": task.metric_name}
    choices |= own_code({name: type(program)}, metric=task.metric)
    named = replace(data, task=replace(task, name=data.task.name))
    with RunFolder("evaluate", Plan(named, settings, Splits([], [], problems), models), **choices) as folder:
        folder.programs[name] = program
        folder.evaluate(name, program, problems, task)
        if own and own.name == data.task.name and (split not in (None, "test") or "test" not in data.parts):
            folder.warnings.append(
                "The program was compiled on a task of this name, and may have seen these problems. --split "
                "test takes those that compare holds out, which are unseen if its run held out as many."
            )
        return folder.finish(summarize(folder.evaluations, seed=settings.seed))


def uncompiled_program(
    reference: str, data: TaskData, model: Model, translator: Model | None, settings: Settings
) -> dspy.Module:
    """A user's module, as "file.py:Name", or else the program that follows the policy at this path."""
    if not is_python_reference(reference):
        reference, settings = "policy", replace(settings, policy=reference)
    ((name, program),) = students_for([reference], data, model, translator, settings).items()
    program.name = name
    return program


def is_python_reference(reference: str) -> bool:
    return reference.rpartition(":")[0].endswith(".py")


def problems_to_evaluate(
    program: dspy.Module, data: TaskData, settings: Settings, split: str | None
) -> list[Problem]:
    if split == "test" and split not in data.parts:
        problems = replace(settings, train_size=0, dev_size=1).split(data).test
    else:
        split = split or next((name for name in ("test", "dev") if name in data.parts), None)
        problems = sample_problems(problems_of(data, split), settings.test_size, task=data.task)
    if not problems:
        raise InputError("There are no problems to score. Raise --test-size, or choose another --split.")
    return [in_terms_of(task_of(program) or data.task, problem, data) for problem in problems]


def problems_of(data: TaskData, split: str | None) -> list[Problem]:
    """A split as the source gives it. None, or "all", takes every row."""
    if split in (None, "all"):
        return [problem for part in data.parts.values() for problem in part]
    if split not in data.parts:
        raise InputError(
            f"{data.task.name} has no {split} split. Give --split one of: {', '.join(data.parts)}."
        )
    return data.parts[split]
