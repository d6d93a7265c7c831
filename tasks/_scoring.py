"""Every metric that suits a task, from its problems and a program's predictions."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from ..metrics import Tally, check_rows, follow_up_tallies, mean_tally, metric_names, tally
from ..support import InputError
from ._problem import Problem
from ._task import Task


def task_tallies(task: Task, problems: Sequence[Problem], predictions: Sequence[Any]) -> dict[str, Tally]:
    gold: list[Any] = [problem.answer for problem in problems]
    answers = [prediction.answer for prediction in predictions]
    if task.has_values:
        tallies = _value_tallies(task, gold, answers)
    else:
        tallies = {name: tally(gold, answers, task.labels, name) for name in metric_names(task.labels)}
    if any(problem.follow_up for problem in problems):
        tallies |= follow_up_tallies(
            [_as_conversation(task, problem) or "" for problem in problems],
            [_as_conversation(task, prediction) for prediction in predictions],
        )
    if callable(task.metric):
        scores = [_function_score(task, *row) for row in zip(problems, predictions, strict=True)]
        tallies[task.metric_name] = mean_tally(dict(enumerate(scores)))
    if task.metric_name not in tallies:
        raise InputError(
            f"This task has no metric {task.metric_name!r}. Use one of: {', '.join(tallies)}. "
            "If it is a function of yours, give it again as Task(metric=...): files hold only its name."
        )
    return tallies


def _value_tallies(task: Task, gold: Sequence[Any], answers: Sequence[Any]) -> dict[str, Tally]:
    check_rows(gold, answers)
    for wanted in gold:
        if task.normalise(wanted) is None:
            raise InputError(
                f"The gold answer {wanted!r} is not a {task.answers}. Correct it or leave it out."
            )
    judges = {"accuracy": task} | ({"em": replace(task, tolerance=0)} if task.tolerance else {})
    return {
        name: mean_tally(dict(enumerate(map(judge.is_correct, gold, answers))))
        for name, judge in judges.items()
    }


def _as_conversation(task: Task, row: Any) -> str | None:
    """A problem's or a prediction's answer as ShARC writes it: yes, no, or else its `follow_up`."""
    if row.answer is None:
        return None
    decisions = {task.truth.get("true"): "yes", task.truth.get("false"): "no"}
    return decisions.get(row.answer) or getattr(row, "follow_up", None) or ""


def _function_score(task: Task, problem: Problem, prediction: Any) -> float:
    """An unreadable reply scores 0 without a call, so the user's function never meets None."""
    import dspy  # Slow to import, and only a metric that is a function needs it.

    if prediction.answer is None or not callable(task.metric):
        return 0.0
    parts = {each.name: getattr(problem, each.name) for each in fields(Problem)}
    further = dict(getattr(problem, "further", {}))  # The other fields of a user's own example.
    result = task.metric(dspy.Example(parts | further).with_inputs(*problem.inputs()), prediction)
    given = getattr(result, "score", result)
    try:
        if 0 <= (score := float(given)) <= 1:
            return score
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"The metric {task.metric_name} gave {given!r}. Make it give a bool or a score from 0 to 1."
    )
