"""DSPy's GEPA and MIPROv2, sized by a run's number of trials, and kept from printing."""

import io
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from contextvars import copy_context
from itertools import count
from typing import Any

import dspy

from ..programs.modules import name_of
from ..support import InputError, report_progress
from .evaluation import slots_for

# GEPA reflects on so many problems at a time, with the old instruction and then with the new.
_REFLECTION_PROBLEMS = 3
# A proposed instruction can run to pages, and one that is cut off is lost.
_PROPOSAL_TOKENS = 4096


class _Named:
    """`model` proposes the instructions. A trial is one candidate, scored on all the dev problems."""

    name: str

    def __init__(self, metric: Callable[..., Any], model: Any, seed: int, trials: int) -> None:
        self._metric, self._seed, self._trials = metric, seed, trials
        self._model = model.copy(max_tokens=_PROPOSAL_TOKENS)

    def compile(self, student: dspy.Module, *, trainset: list[Any], valset: list[Any]) -> dspy.Module:
        if not (trainset and valset):
            raise InputError(
                f"{self.name} needs training and dev problems. Raise --train-size and --dev-size."
            )
        activity, scored = f"{name_of(student)} with {self.name}", count(1)
        total = (self._trials + 1) * len(valset) + self._trials * 2 * _REFLECTION_PROBLEMS
        with _quiet() as report:

            def metric(
                example: Any, made: Any, trace: Any = None, name: Any = None, steps: Any = None
            ) -> Any:
                report(activity, min(next(scored), total), total)
                return self._metric(example, made, trace, name, steps)

            report(activity, 0, total)
            return self._run(student, metric, total, trainset=trainset, valset=valset)

    def _run(self, student: dspy.Module, metric: Any, scorings: int, **sets: Any) -> dspy.Module:
        raise NotImplementedError


class Gepa(_Named):
    """Rewrites instructions from the metric's feedback. It adds no demonstration."""

    name = "gepa"

    def _run(self, student: dspy.Module, metric: Any, scorings: int, **sets: Any) -> dspy.Module:
        optimizer = dspy.GEPA(
            metric,
            max_metric_calls=scorings,
            reflection_minibatch_size=_REFLECTION_PROBLEMS,
            reflection_lm=self._model,
            num_threads=slots_for(student),
            seed=self._seed,
        )
        return optimizer.compile(student, **sets)


class Mipro(_Named):
    """Searches instructions and bootstrapped demonstrations together."""

    name = "mipro"

    def _run(self, student: dspy.Module, metric: Any, scorings: int, **sets: Any) -> dspy.Module:
        optimizer = dspy.MIPROv2(
            metric,
            prompt_model=self._model,
            task_model=self._model,
            auto=None,
            num_candidates=max(3, min(self._trials, 6)),
            num_threads=slots_for(student),
            seed=self._seed,
        )
        return optimizer.compile(student, num_trials=self._trials, minibatch=False, **sets)


OPTIMIZERS = {kind.name: kind for kind in (Gepa, Mipro)}


@contextmanager
def _quiet() -> Iterator[Callable[[str, int, int], None]]:
    """Discard what the optimizers print and log. Gives a `report_progress` that their threads can use."""
    context, loggers = copy_context(), [logging.getLogger(name) for name in ("dspy", "optuna")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield lambda *progress: context.copy().run(report_progress, *progress)
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
