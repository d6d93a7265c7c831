"""The dry run of any job, and of each of ours by name."""

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any, ParamSpec, TypeVar

import dspy

from ...optimize import evaluate
from ...programs.policy import expect_problems
from ...results import Cost
from ...tasks import Problem
from ..ablating import ablate
from ..comparing import compare, compile_program
from ..curves import curve
from ..planning import Settings
from ..probing import probe
from ..reproducing import reproduce
from .rehearsal import rehearse, with_our_models

Arguments = ParamSpec("Arguments")
Item = TypeVar("Item")

_MOST_ITEMS_REHEARSED = 500
_COUNTS = ("calls", "prompt_tokens", "completion_tokens")


@dataclass(frozen=True)
class Estimate:
    """What a job will cost beyond the replies that are cached. Estimates can be added and multiplied.

    Attributes:
        expected: The cost if replies are of the usual length.
        at_most: The cost if every reply runs to its cap, and the search tries its longest prompts.
    """

    expected: Cost = field(default_factory=Cost)
    at_most: Cost = field(default_factory=Cost)

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.expected + other.expected, self.at_most + other.at_most)

    def __mul__(self, times: float) -> "Estimate":
        return Estimate(self.expected * times, self.at_most * times)

    def describe(self) -> dict[str, dict[str, float | None]]:
        """Both figures as plain values, with whole calls and tokens."""
        return {
            figure: {name: math.ceil(getattr(cost, name)) for name in _COUNTS} | {"usd": cost.usd}
            for figure, cost in vars(self).items()
        }


def estimate(job: Callable[Arguments, Any], *given: Arguments.args, **named: Arguments.kwargs) -> Estimate:
    """Find what `job(*given, **named)` would cost, without calling a model.

    The job really runs, twice, while a stand-in writes the replies that the cache lacks. Of many problems
    about one long document, two are put to each program. If it takes `settings`, its run folder is temporary.

    Args:
        job: `compare`, `evaluate_program` or any other function that calls models.
        given: The job's arguments.
        named: The job's keyword arguments.
    """
    expected = rehearse(partial(_run_in_scratch_folder, job, given, named))
    if not expected.calls:
        return Estimate()
    return Estimate(expected, rehearse(partial(_run_in_scratch_folder, job, given, named), worst=True))


def estimate_answers(program: dspy.Module, problems: Sequence[Problem]) -> Estimate:
    """Find what it would cost for a program, as it stands, to answer some problems.

    Args:
        program: Any DSPy module that `evaluate` takes.
        problems: They need no answers. Of more than 500, a sample is rehearsed and its cost scaled up.
    """
    program = with_our_models(program)
    expect_problems(program, problems)
    return estimate_by_sample(
        partial(evaluate, program),
        problems,
        size=lambda problem: sum(map(len, problem.inputs().values())),
    )


def estimate_by_sample(
    work: Callable[[Sequence[Item]], object], items: Sequence[Item], size: Callable[[Item], int]
) -> Estimate:
    """What `work(items)` would cost. Of many items, a sample that spans their `size` is rehearsed."""
    step = math.ceil(len(items) / _MOST_ITEMS_REHEARSED)
    if step <= 1:
        return estimate(lambda: work(items))
    by_size = sorted(items, key=size, reverse=True)

    def scaled(sample: Sequence[Item], **mode: bool) -> Cost:
        return rehearse(lambda: work(sample), **mode) * (len(items) / len(sample))

    # For the bound, the largest of each `step` items stands for them all, and none is taken to be cached.
    return Estimate(scaled(by_size[step // 2 :: step]), scaled(by_size[::step], worst=True, uses_cache=False))


def _run_in_scratch_folder(job: Callable[..., Any], given: tuple[Any, ...], named: dict[str, Any]) -> None:
    signature = inspect.signature(job)
    call = signature.bind(*with_our_models(given), **with_our_models(named))
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        if "settings" in signature.parameters:
            settings = call.arguments.get("settings") or Settings()
            call.arguments["settings"] = replace(settings, out=scratch, keep_study=False)
        job(*call.args, **call.kwargs)


def _dry_run_of(job: Callable[Arguments, Any]) -> Callable[Arguments, Estimate]:
    def dry_run(*given: Arguments.args, **named: Arguments.kwargs) -> Estimate:
        return estimate(job, *given, **named)

    dry_run.__doc__ = f"Find what `{job.__name__}` would cost with the same arguments. See `estimate`."
    vars(dry_run)["__signature__"] = inspect.signature(job).replace(return_annotation=Estimate)
    return dry_run


estimate_compare = _dry_run_of(compare)
estimate_compile = _dry_run_of(compile_program)
estimate_ablate = _dry_run_of(ablate)
estimate_curve = _dry_run_of(curve)
estimate_probe = _dry_run_of(probe)
estimate_reproduce = _dry_run_of(reproduce)
