"""A user's metric, and the fingerprints that tell one version of a user's code from another."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import dspy

from ...programs import program_state
from ...support import InputError, load_object
from ...tasks import TaskData
from ..folder import digest

MetricChoice = str | Callable[..., Any] | None
_OUR_PACKAGE = __name__.partition(".")[0]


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


def own_code(things: Mapping[str, Any], **more: Any) -> dict[str, dict[str, str]]:
    """For a run's identity: if a user's code changes, the run is another, and must not replace the last."""
    found = {
        name: _fingerprint(thing)
        for name, thing in {**things, **more}.items()
        if thing is not None and not isinstance(thing, str)
    }
    return {"own_code": found} if found else {}


def _fingerprint(thing: Any) -> str:
    definition = thing if inspect.isclass(thing) or inspect.isfunction(thing) else type(thing)
    parts: list[Any] = [definition.__qualname__]
    if not definition.__module__.startswith((_OUR_PACKAGE, "dspy")):
        with suppress(OSError, TypeError):  # Code that was typed at a prompt has no source.
            parts.append(inspect.getsource(definition))
    if isinstance(thing, dspy.Module):
        parts.append(program_state(thing))
    elif definition is not thing:
        settings = getattr(thing, "keywords", None) or getattr(thing, "__dict__", {})
        parts.append({key: value for key, value in settings.items() if isinstance(value, int | float | str)})
    return f"{definition.__name__} {digest(parts)[:12]}"
