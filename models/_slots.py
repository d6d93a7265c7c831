"""Limit the calls in flight, and order the waiting ones so that a server's prefix cache stays warm."""

import threading
from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count

# A steady stream of calls with one prefix may pass an older call only so many times for each slot.
_MOST_PASSES_A_SLOT = 64


@dataclass
class _Waiter:
    arrival: int
    admitted: threading.Event = field(default_factory=threading.Event)


class Slots:
    """A free slot goes to a call with the prefix that was sent last, or else to the oldest call."""

    def __init__(self, size: int) -> None:
        self._free = size
        self._most_passes = size * _MOST_PASSES_A_SLOT
        self._passes = 0
        self._last_prefix: Hashable = None
        self._waiting: dict[Hashable, deque[_Waiter]] = {}
        self._arrivals = count()
        self._lock = threading.Lock()

    @contextmanager
    def holding(self, prefix: Hashable) -> Iterator[None]:
        with self._lock:
            waiter = _Waiter(next(self._arrivals))
            self._waiting.setdefault(prefix, deque()).append(waiter)
            self._admit()
        try:
            waiter.admitted.wait()
            yield
        finally:
            with self._lock:
                if waiter.admitted.is_set():
                    self._free += 1
                    self._admit()
                else:  # Ctrl-C came during the wait.
                    self._remove(prefix, waiter)

    def _admit(self) -> None:
        if not (self._free and self._waiting):
            return
        oldest = min(self._waiting, key=lambda prefix: self._waiting[prefix][0].arrival)
        if self._last_prefix not in self._waiting or self._passes >= self._most_passes:
            self._last_prefix = oldest
        self._passes = 0 if self._last_prefix == oldest else self._passes + 1
        waiter = self._waiting[self._last_prefix][0]
        self._remove(self._last_prefix, waiter)
        self._free -= 1
        waiter.admitted.set()

    def _remove(self, prefix: Hashable, waiter: _Waiter) -> None:
        self._waiting[prefix].remove(waiter)
        if not self._waiting[prefix]:
            del self._waiting[prefix]
