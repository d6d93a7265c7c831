"""The metric that a user gives in place of a task's own."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import dspy

from ...support import InputError, load_object
from ...tasks import TaskData

# A metric's name, a function, or "file.py:name".
MetricChoice = str | Callable[..., Any] | None


def with_metric(data: TaskData, metric: MetricChoice) -> TaskData:
    """A metric that cannot score this task is refused here, before any call is paid for."""
    if isinstance(metric, str) and ":" in metric:
        reference, metric = metric, load_object(metric)
        if not callable(metric):
            raise InputError(f"{reference} is not a function. A metric takes (example, prediction).")
    task = replace(data.task, metric=metric) if metric else data.task
    if callable(task.metric):
        try:
            inspect.signature(task.metric).bind(None, None)
        except TypeError:
            raise InputError(f"Make the metric {task.metric_name} take (example, prediction).") from None
    labelled = (problem for part in data.parts.values() for problem in part if problem.answer is not None)
    if problem := next(labelled, None):
        task.tallies([problem], [dspy.Prediction(answer=None)])
    return replace(data, task=task)
