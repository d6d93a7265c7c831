"""Run a function over many items at once, keeping their order and DSPy's settings."""

import contextvars
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ALL_COMPLETED, FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from functools import partial
from typing import TypeVar

import dspy

from ..models import CallFailed
from ..models.batches import in_passes
from ..support import report_progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_SECONDS_A_WAIT = 0.2


def map_calls(
    function: Callable[[Item], Result], items: Sequence[Item], *, concurrency: int, activity: str
) -> list[Result | CallFailed]:
    """A call that failed takes its item's place. Any other error stops the rest, and is raised.

    Items start in the order given, so the caller decides which requests reach a server together.
    """
    results: dict[int, Result | CallFailed] = {}
    waiting = iter(range(len(items)))
    lock, stop = threading.Lock(), threading.Event()

    def take() -> int | None:
        with lock:
            return None if stop.is_set() else next(waiting, None)

    def work() -> None:
        # History and traces would keep every prompt in memory.
        with dspy.context(disable_history=True, max_trace_size=0):
            while (index := take()) is not None:
                try:
                    result = function(items[index])
                except CallFailed as failure:
                    result = failure
                except BaseException:
                    stop.set()
                    raise
                with lock:
                    results[index] = result
                    report_progress(activity, len(results), len(items))

    if not items:
        return []
    report_progress(activity, 0, len(items))
    pool = ThreadPoolExecutor(concurrency)
    try:
        workers = [
            pool.submit(contextvars.copy_context().run, work) for _ in range(min(concurrency, len(items)))
        ]
        _wait_for(workers, or_error=True)
    finally:
        stop.set()
        pool.shutdown(wait=False)
    # Calls in flight are paid for, so they finish and reach the cache. Ctrl-C does not wait for them.
    _wait_for(workers, or_error=False)
    for worker in workers:
        worker.result()
    return [results[index] for index in range(len(items))]


def map_in_batches(
    function: Callable[[Item], Result], items: Sequence[Item], *, concurrency: int, activity: str
) -> list[Result | CallFailed]:
    """As `map_calls`, but a `Model` that has `batch` set sends its calls in batches."""
    return in_passes(function, items, partial(map_calls, concurrency=concurrency, activity=activity))


def _wait_for(workers: Sequence[Future[None]], *, or_error: bool) -> None:
    """Wait in short spells. Once polars is imported, Ctrl-C cannot interrupt a wait with no time limit."""
    while True:
        done, running = wait(workers, _SECONDS_A_WAIT, FIRST_EXCEPTION if or_error else ALL_COMPLETED)
        if not running or (or_error and any(worker.exception() for worker in done)):
            return
