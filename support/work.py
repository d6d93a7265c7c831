"""Work on many items: dividing them, spreading them over the cores, and telling how far it has come."""

import os
import signal
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from itertools import chain, islice
from typing import Any, TypeVar

from .errors import CodePromptingError

Item = TypeVar("Item")
Result = TypeVar("Result")

_WAITING_FOR_EACH_WORKER = 3
_function: Callable[[Any], Any]  # What this process does with an item, if it is a worker.
# Called with what is being done, the steps finished, and the steps in all.
ProgressListener = Callable[[str, int, int], None]

_listener: ContextVar[ProgressListener | None] = ContextVar("progress_listener", default=None)


@contextmanager
def watching_progress(listener: ProgressListener) -> Iterator[None]:
    """Inside this block, long work calls `listener(activity, done, total)` as it goes."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def prefixing_progress(prefix: str) -> AbstractContextManager[None]:
    """Inside this block, the name of each activity starts with `prefix`."""
    listener = _listener.get() or (lambda *_: None)
    return watching_progress(lambda activity, done, total: listener(prefix + activity, done, total))


def report_progress(activity: str, done: int, total: int) -> None:
    """Tell the listener, if there is one, that `done` of the `total` steps of `activity` are finished."""
    if listener := _listener.get():
        listener(activity, done, total)


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])


def grouped(items: Iterable[Item], key: Callable[[Item], Any]) -> defaultdict[Any, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def map_in_processes(
    function: Callable[[Item], Result], items: Iterator[Item], workers: int
) -> Generator[Result, None, None]:
    """As `map`. The function is pickled once for each worker, and only a few items are read ahead."""
    first = list(islice(items, workers))
    if len(first) < 2:
        yield from map(function, chain(first, items))
        return

    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    # Forking is not safe once a library such as polars has started its threads.
    pool = ProcessPoolExecutor(len(first), get_context("spawn"), _start_worker, (function,))
    waiting = deque()
    try:
        for item in chain(first, items):
            waiting.append(pool.submit(_work_on, item))
            if len(waiting) > _WAITING_FOR_EACH_WORKER * workers:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
    except BrokenProcessPool as error:
        raise CodePromptingError("A worker was ended, perhaps for lack of memory. Use fewer.") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process, and the parent handles it.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _work_on(item: Any) -> Any:
    return _function(item)
