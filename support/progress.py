"""A hook through which long work tells whoever is listening how far it has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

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


def report_progress(activity: str, done: int, total: int) -> None:
    """Tell the listener, if there is one, that `done` of the `total` steps of `activity` are finished."""
    if listener := _listener.get():
        listener(activity, done, total)
