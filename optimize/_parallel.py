"""Run a function over many items at once, keeping their order and DSPy's settings."""

import contextvars
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TypeVar

import dspy

from ..models import CallFailed
from ..support import report_progress

Item = TypeVar("Item")
Result = TypeVar("Result")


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
        wait(workers, return_when=FIRST_EXCEPTION)
    finally:
        stop.set()
        pool.shutdown(wait=False)
    # Calls in flight are paid for, so they finish and reach the cache. Ctrl-C does not wait for them.
    wait(workers)
    for worker in workers:
        worker.result()
    return [results[index] for index in range(len(items))]
