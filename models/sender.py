"""Answer from the cache, or send the call once: many at a time, within a budget, until the server is down."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ..support import report_progress
from .cache import Cache, cache_key
from .calls import BudgetExceeded, CallFailed, ModelCall, ModelError, Reply, Unanswered
from .client import Client
from .embedded import find_weights, identify_weights, start_server
from .endpoints import Endpoint, Price
from .ledger import Ledger
from .wire import Request

# A server may refuse something in one document that many rows share, so refusals get more patience.
_MOST_UNANSWERED, _MOST_REFUSED = 3, 20
_LONGEST_UNSHOWN_WAIT = 10
# This many characters at the start of the last message stand for the document that it is about.
_OPENING = 64
# A steady stream of like calls may pass the oldest call only so many times for each slot.
_MOST_PASSES_A_SLOT = 64


class Sender(Client):
    """Connects, or starts the embedded server, only if the cache cannot answer. The arguments are `Model`'s.

    Calls beyond the endpoint's `concurrency` wait, and are dropped if the run stops.
    """

    def __init__(
        self, endpoint: Endpoint, timeout: float, cache_dir: Path, ledger: Ledger, price: Price | None
    ) -> None:
        super().__init__(endpoint, timeout)
        self.cache, self.ledger, self._price = Cache(cache_dir), ledger, price
        weights = identify_weights(endpoint.name) if endpoint.provider == "local" else endpoint.name
        self.identity = (endpoint.provider, endpoint.address, weights, endpoint.base_model)
        self._slots, self._starting = _Slots(endpoint.concurrency), threading.Lock()
        self._in_flight: dict[str, Future[Reply]] = {}
        self._thread, self._replies, self._failures = threading.local(), 0, 0
        self._stop: ModelError | BudgetExceeded | None = None

    def reply(self, call: ModelCall, key: str | None) -> Reply:
        """The reply is cached under `key`, if there is one."""
        reply = self._shared_reply(call, key) if key else self._send_in_turn(call, None)
        self._replies, self._failures = self._replies + 1, 0
        return reply

    def known_context(self) -> int | None:
        """The context that the server last reported. With it, a rerun makes the same choices offline."""
        return self.cache.get(cache_key("context", self.identity), int) if self.cache.path.exists() else None

    def _ask_context(self) -> int | None:
        if (known := self.known_context()) and self.endpoint.provider == "local":
            return known
        self._start_embedded_server()
        if reported := super()._ask_context():
            self.cache.put(cache_key("context", self.identity), reported)
        return reported or known

    def _start_embedded_server(self) -> None:
        with self._starting:
            if not self.endpoint.address:
                weights = find_weights(self.endpoint.name, self.cache.folder)
                self._server = start_server(weights, self.endpoint)

    def _shared_reply(self, call: ModelCall, key: str) -> Reply:
        """Identical calls that are under way at once share one request."""
        mine: Future[Reply] = Future()
        if (shared := self._in_flight.setdefault(key, mine)) is mine:
            try:
                mine.set_result(self.cache.get(key, Reply) or self._send_in_turn(call, key))
            except BaseException as error:
                mine.set_exception(error)
            del self._in_flight[key]
        return shared.result()

    def _send_in_turn(self, call: ModelCall, key: str | None) -> Reply:
        self._thread.earlier_stop = self._stop
        self._start_embedded_server()
        with self._slots.holding(call):
            replies = self._replies
            try:
                self.cache.save_unsaved()  # Nothing more is paid for while the disk is full.
                # The reply is stored before the next call starts, so a crash loses only the calls in flight.
                return self.cache.keep_reply(key, self.send(call)) if key else self.send(call)
            except (ModelError, BudgetExceeded) as error:
                self._stop = error
                raise
            except CallFailed as error:
                # It counts only if no other call was answered meanwhile, so a few bad rows stop no run.
                if self._replies == replies:
                    self._failures += 1
                is_down = isinstance(error, Unanswered)
                if self._failures < (_MOST_UNANSWERED if is_down else self._slots.size + _MOST_REFUSED):
                    raise
                remedy = "Check the server and --base-url" if is_down else "Mend what the server objects to"
                self._stop = ModelError(f"Call after call has failed: {error}. {remedy}, and run again.")
                raise self._stop from None

    def _attempt(self, request: Request, paid: Callable[[Reply], None] | None = None) -> Reply | None:
        with self.ledger.reserving([request], self._price):
            self._raise_if_stopped()
            return super()._attempt(request, partial(self.ledger.record, price=self._price))

    def _pause(self, seconds: float) -> None:
        steps = math.ceil(seconds)
        for step in range(steps):
            time.sleep(seconds / steps)
            self._raise_if_stopped()
            if seconds > _LONGEST_UNSHOWN_WAIT:
                report_progress("Waiting as the server asks, seconds", step + 1, steps)

    def _raise_if_stopped(self) -> None:
        """Give up if another call has stopped the run since this one began to wait."""
        if self._stop and self._stop is not self._thread.earlier_stop:
            raise type(self._stop)(str(self._stop))


class _Slots:
    """Limits the calls in flight, and orders the waiting ones so that a server's prefix cache stays warm.

    A free slot goes to the call that begins most like the one sent last, and among those to the oldest.
    """

    def __init__(self, size: int) -> None:
        self.size = self._free = size
        self._passes, self._lock = 0, threading.Lock()
        # The event that admits each call, and how the call begins: its earlier messages, and its opening.
        self._waiting: dict[threading.Event, tuple[int, str]] = {}
        self._last = (0, "")

    @contextmanager
    def holding(self, call: ModelCall) -> Iterator[None]:
        *earlier, last = call.texts
        admitted = threading.Event()
        with self._lock:
            self._waiting[admitted] = hash(tuple(earlier)), last[:_OPENING]
            self._admit()
        try:
            admitted.wait()
            yield
        finally:
            with self._lock:
                self._waiting.pop(admitted, None)  # It is still waiting if Ctrl-C came first.
                self._free += admitted.is_set()
                self._admit()

    def _admit(self) -> None:
        if not (self._free and self._waiting):
            return
        chosen = oldest = next(iter(self._waiting))
        if self._passes < self.size * _MOST_PASSES_A_SLOT:
            alike = [call for call, start in self._waiting.items() if start[0] == self._last[0]] or [oldest]
            chosen = next((call for call in alike if self._waiting[call] == self._last), alike[0])
        self._passes = 0 if chosen is oldest else self._passes + 1
        self._last = self._waiting.pop(chosen)
        self._free -= 1
        chosen.set()
