"""Score a program as it is, on new data or with another model."""

from dataclasses import replace

import dspy

from ..optimize import evaluate
from ..programs.modules import models_of, name_of, program_state, task_of
from ..programs.policy import expect_problems
from ..results import Run
from ..support import InputError
from ..tasks import Problem, Task, TaskData, match_label, sample_problems
from .compiling import MetricChoice, with_metric
from .folder import RunFolder, own_code
from .settings import Settings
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
    with RunFolder("evaluate", replace(data, task=replace(task, name=data.task.name)), problems, settings,
                   models, **choices) as folder:  # fmt: skip
        evaluations = {name: evaluate(program, problems, task=task)}
        results = summarize(evaluations, seed=settings.seed)
        is_seen = split not in (None, "test") or "test" not in data.parts
        if own and own.name == data.task.name and is_seen:
            results = results.replace(warnings=[*results.warnings, _seen_warning(split)])
        return folder.finish(results, evaluations, {name: program})


def _seen_warning(split: str | None) -> str:
    remedy = (
        "They are unseen only if its run held out as many. By default, compile holds out none."
        if split == "test"
        else "--split test takes only those that compare holds out."
    )
    return f"The program was compiled on a task of this name, and may have seen these problems. {remedy}"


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


def in_terms_of(task: Task, problem: Problem, data: TaskData) -> Problem:
    """The problem with its gold label spelled as a program's `task` spells it."""
    if task.answers != data.task.answers:
        wanted = f"{task.answers}s"
        raise InputError(
            f"The program answers with {wanted}, and this data does not. Try --answers {wanted}."
        )
    if not task.labels:
        return problem
    label = match_label(str(problem.answer), task.labels, data.aliases)
    if label is None:
        raise InputError(
            f"The data has the label {problem.answer!r}, which the program cannot give: it knows "
            f"{', '.join(task.labels)}. Correct the label, or compile on this data."
        )
    return replace(problem, answer=label)
