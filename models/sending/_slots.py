"""Limit the calls in flight, and order the waiting ones so that a server's prefix cache stays warm."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from .._reply import Call

# This many characters at the start of the last message stand for the document that it is about.
_OPENING = 64
# A steady stream of like calls may pass the oldest call only so many times for each slot.
_MOST_PASSES_A_SLOT = 64


@dataclass(eq=False)
class _Waiter:
    """`prefix` is a hash of every message but the last."""

    prefix: int
    opening: str
    admitted: threading.Event = field(default_factory=threading.Event)


class Slots:
    """A free slot goes to the call that begins most like the one sent last, and among those to the oldest."""

    def __init__(self, size: int) -> None:
        self._free = size
        self._most_passes = size * _MOST_PASSES_A_SLOT
        self._passes = 0
        self._last = _Waiter(0, "")
        self._waiting: list[_Waiter] = []
        self._lock = threading.Lock()

    @contextmanager
    def holding(self, call: Call) -> Iterator[None]:
        *earlier, last = (message["content"] for message in call.messages)
        waiter = _Waiter(hash(tuple(earlier)), last[:_OPENING])
        with self._lock:
            self._waiting.append(waiter)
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
                    self._waiting.remove(waiter)

    def _admit(self) -> None:
        if not (self._free and self._waiting):
            return
        chosen = oldest = self._waiting[0]
        if self._passes < self._most_passes:
            alike = [waiter for waiter in self._waiting if waiter.prefix == self._last.prefix] or [oldest]
            chosen = next((waiter for waiter in alike if waiter.opening == self._last.opening), alike[0])
        self._passes = 0 if chosen is oldest else self._passes + 1
        self._last = chosen
        self._waiting.remove(chosen)
        self._free -= 1
        chosen.admitted.set()
