"""DSPy's GEPA and MIPROv2, sized by a run's number of trials, and kept from printing."""

import io
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import dspy

from ..programs.modules import name_of
from ..support import InputError, report_progress
from .parallel import slots_for

# GEPA reflects on so many problems at a time, with the old instruction and then with the new.
_REFLECTION_PROBLEMS = 3
# A proposed instruction can run to pages, and one that is cut off is lost.
_PROPOSAL_TOKENS = 4096


@dataclass
class NamedOptimizer:
    """`model` proposes instructions. Each of the `trials` scores one candidate on the dev problems."""

    name: str
    metric: Callable[..., Any]
    model: Any
    seed: int
    trials: int

    def compile(self, student: dspy.Module, *, trainset: list[Any], valset: list[Any]) -> dspy.Module:
        if not (trainset and valset):
            raise InputError(
                f"{self.name} needs training and dev problems. Raise --train-size and --dev-size."
            )
        total = (self.trials + 1) * len(valset) + self.trials * 2 * _REFLECTION_PROBLEMS
        activity, scored, context = f"{name_of(student)} with {self.name}", count(1), copy_context()

        def metric(example: Any, made: Any, trace: Any = None, name: Any = None, steps: Any = None) -> Any:
            # The optimizers' threads do not inherit the listener.
            context.copy().run(report_progress, activity, min(next(scored), total), total)
            return self.metric(example, made, trace, name, steps)

        proposer = self.model.copy(max_tokens=_PROPOSAL_TOKENS)
        common: dict[str, Any] = {"metric": metric, "num_threads": slots_for(student), "seed": self.seed}
        report_progress(activity, 0, total)
        with _quiet():
            if self.name == "gepa":
                gepa = dspy.GEPA(**common, max_metric_calls=total, reflection_lm=proposer)
                return gepa.compile(student, trainset=trainset, valset=valset)
            candidates = max(3, min(self.trials, 6))
            mipro = dspy.MIPROv2(
                **common, prompt_model=proposer, task_model=proposer, auto=None, num_candidates=candidates
            )
            return mipro.compile(
                student, trainset=trainset, valset=valset, num_trials=self.trials, minibatch=False
            )


OPTIMIZERS = {name: partial(NamedOptimizer, name=name) for name in ("gepa", "mipro")}


@contextmanager
def _quiet() -> Iterator[None]:
    """Discard what the optimizers print and log."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)
