"""Run a function over many items at once, keeping their order and DSPy's settings."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

import dspy

from ..models import CallFailed, Model, ModelError
from ..models.batches import Batcher
from ..models.calls import ModelCall, Reply
from ..models.model import numbering_samples
from ..programs.modules import models_of
from ..support import report_progress

Item = TypeVar("Item")
Result = TypeVar("Result")

# Once polars is imported, Ctrl-C cannot interrupt a wait with no time limit.
_SECONDS_A_WAIT = 0.2
# With this many problems under way, a `Model` can send one stage's calls in a row even to a single slot.
_FEWEST_UNDER_WAY = 32


def slots_for(module: dspy.Module) -> int:
    """How many calls the module's models take at once."""
    models = models_of(module)
    return max((getattr(model, "concurrency", dspy.settings.num_threads) for model in models), default=1)


def workers_for(module: dspy.Module) -> int:
    """How many problems to have under way at once."""
    models, slots = models_of(module), slots_for(module)
    # Only a `Model` queues the calls beyond its slots. A budget should leave few problems half done.
    can_wait = all(isinstance(model, Model) and not model.ledger.has_budget for model in models)
    return max(_FEWEST_UNDER_WAY, 2 * slots) if can_wait else slots


def map_calls(
    function: Callable[[Item], Result], items: Sequence[Item], *, concurrency: int, activity: str
) -> list[Result | CallFailed]:
    """A call that failed takes its item's place. Any other error stops the rest, and is raised.

    Items start in the order given, so the caller decides which requests reach a server together.
    """
    if not items:
        return []
    results: dict[int, Result | CallFailed] = {}
    waiting, reporting, stop = enumerate(items), threading.Lock(), threading.Event()

    # History and traces would keep every prompt in memory.
    @dspy.context(disable_history=True, max_trace_size=0)
    def work() -> None:
        for index, item in waiting:
            if stop.is_set():
                return
            try:
                results[index] = function(item)
            except CallFailed as failure:
                results[index] = failure
            except BaseException:
                stop.set()
                raise
            with reporting:
                report_progress(activity, len(results), len(items))

    report_progress(activity, 0, len(items))
    pool = ThreadPoolExecutor(concurrency)
    try:
        workers = [pool.submit(copy_context().run, work) for _ in range(min(concurrency, len(items)))]
        # Calls in flight are paid for, so they finish and reach the cache. Only Ctrl-C does not wait.
        while wait(workers, _SECONDS_A_WAIT).not_done:
            pass
    finally:
        stop.set()
        pool.shutdown(wait=False)
    for worker in workers:
        worker.result()
    return [results[index] for index in range(len(items))]


class _Deferred(BaseException):
    """Not an `Exception`, so that a module's own fallback cannot catch it and make other, needless calls."""


def map_in_batches(
    function: Callable[[Item], Result], items: Sequence[Item], *, concurrency: int, activity: str
) -> list[Result | CallFailed]:
    """As `map_calls`, but a `Model` that has `batch` set sends its calls in batches.

    In a pass, a call that the cache cannot answer is noted, and its item is abandoned there. The noted calls
    go out as one batch, whose replies fill the cache, so that the next pass gets one call further.
    """
    results: dict[int, Any] = {}
    missing: dict[Batcher, dict[str, ModelCall]] = defaultdict(dict)
    unfinished = set(range(len(items)))
    asked, sent = set[str](), set[str]()

    def reply(index: int, batcher: Batcher, key: str, call: ModelCall) -> Reply:
        asked.add(key)
        if isinstance(outcome := batcher.outcome(key), Reply):
            return outcome
        if outcome is None:
            missing[batcher][key] = call
            unfinished.add(index)
        raise outcome or _Deferred

    def run(index: int) -> Any:
        unfinished.remove(index)
        # DSPy hands its settings on to the threads that a module starts.
        in_pass = dspy.context(
            code_prompting_batch_reply=partial(reply, index), code_prompting_batch_item=index
        )
        with suppress(_Deferred), in_pass, numbering_samples():
            return function(items[index])

    while waiting := sorted(unfinished):
        asked.clear()
        made = map_calls(run, waiting, concurrency=concurrency, activity=activity)
        results.update(zip(waiting, made, strict=True))
        if unfinished and sent and sent.isdisjoint(asked):
            raise ModelError(
                "The program writes different prompts each time that it is run on the same problem, so it "
                "cannot use a batch's replies. Take the time or random values out of them, or drop --batch."
            )
        sent = {key for calls in missing.values() for key in calls}
        for batcher, calls in missing.items():
            if calls:
                batcher.advance(calls)
                calls.clear()
    for batcher in missing:
        batcher.failures.clear()  # Another run may try them again.
    return list(results.values())
