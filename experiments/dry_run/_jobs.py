"""The dry run of any job, and of each of ours by name."""

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any, ParamSpec

import dspy

from ...optimize import evaluate
from ...tasks import Problem
from .._compare import compare, compile_program
from .._settings import Settings
from ..studies import ablate, curve, probe, reproduce
from ._cost import Cost, Estimate
from ._rehearsal import rehearse, with_our_models

Arguments = ParamSpec("Arguments")

_MOST_PROBLEMS_REHEARSED = 500


def estimate(job: Callable[Arguments, Any], *given: Arguments.args, **named: Arguments.kwargs) -> Estimate:
    """Find what `job(*given, **named)` would cost, without calling a model.

    The job really runs, twice, while a stand-in writes the replies that the cache lacks. If it takes
    `settings`, its run folder is a temporary one.

    Args:
        job: `compare`, `evaluate_program` or any other function that calls models.
        given: The job's arguments.
        named: The job's keyword arguments.

    Example:
        >>> estimate(compare, load_task("example"), Model("openai/gpt-4o-mini")).expected.usd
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

    Example:
        >>> estimate_answers(load_program("run/code.json"), problems).at_most.calls
    """
    step = math.ceil(len(problems) / _MOST_PROBLEMS_REHEARSED)
    if step <= 1:
        return estimate(evaluate, program, problems)
    by_length = sorted(problems, key=lambda problem: -sum(map(len, problem.inputs().values())))

    def scaled(sample: Sequence[Problem], **mode: bool) -> Cost:
        cost = rehearse(lambda: evaluate(with_our_models(program), sample), **mode)
        return cost * (len(problems) / len(sample))

    # For the bound, the longest of each `step` problems stands for them all, and none is taken to be cached.
    return Estimate(
        scaled(by_length[step // 2 :: step]), scaled(by_length[::step], worst=True, uses_cache=False)
    )


def _run_in_scratch_folder(job: Callable[..., Any], given: tuple[Any, ...], named: dict[str, Any]) -> None:
    signature = inspect.signature(job)
    call = signature.bind(*with_our_models(given), **with_our_models(named))
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        if "settings" in signature.parameters:
            call.arguments["settings"] = replace(call.arguments.get("settings") or Settings(), out=scratch)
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
