"""Run a function over many items at once, keeping their order and DSPy's settings."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import partial
from typing import TypeVar

import dspy

from ..models import CallFailed
from ..models.batches import in_passes
from ..support import report_progress

Item = TypeVar("Item")
Result = TypeVar("Result")

# Once polars is imported, Ctrl-C cannot interrupt a wait with no time limit.
_SECONDS_A_WAIT = 0.2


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


def map_in_batches(
    function: Callable[[Item], Result], items: Sequence[Item], *, concurrency: int, activity: str
) -> list[Result | CallFailed]:
    """As `map_calls`, but a `Model` that has `batch` set sends its calls in batches."""
    return in_passes(function, items, partial(map_calls, concurrency=concurrency, activity=activity))
