"""A client for many threads, which holds every attempt to the budget."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ...support import report_progress
from .._catalogue import Price
from .._errors import RESUME, ReplyLost
from .._ledger import Ledger
from .._reply import Call, Reply
from ..servers import Client, Endpoint, Request, Response
from ._connections import Connections
from ._health import Health
from ._slots import Slots

_LONGEST_UNSHOWN_WAIT = 10


class Sender(Client):
    """Sends up to `concurrency` calls at once. The rest wait, and are dropped if the run stops."""

    _NEXT_STEP = RESUME

    def __init__(
        self,
        endpoint: Endpoint,
        listed: dict[str, Any],
        *,
        base_model: bool,
        timeout: float,
        context: Callable[[], int | None],
        ledger: Ledger,
        price: Price | None,
        health: Health,
        concurrency: int,
    ) -> None:
        super().__init__(endpoint, listed, base_model=base_model, timeout=timeout, context=context)
        self._ledger, self._price, self._health = ledger, price, health
        self._connections = Connections(endpoint, timeout, concurrency)
        self._slots = Slots(concurrency)
        self._thread = threading.local()

    @contextmanager
    def turn(self, call: Call, raise_if_stopped: Callable[[], None]) -> Iterator[None]:
        """Wait for a free slot, in which this thread may `send` the call."""
        self._thread.raise_if_stopped = raise_if_stopped
        with self._slots.holding(call), self._health.watching():
            yield

    def _attempt(self, request: Request) -> Reply | None:
        self._thread.raise_if_stopped()
        with self._ledger.reserving(request.most_prompt_tokens, request.cap, self._price) as forfeit:
            self._thread.raise_if_stopped()
            try:
                return super()._attempt(request)
            except ReplyLost:
                forfeit()
                raise

    def _post(self, request: Request) -> Response:
        return self._connections.post(request)

    def _note_payment(self, reply: Reply) -> None:
        self._ledger.record(reply, self._price)

    def _pause(self, seconds: float) -> None:
        steps = math.ceil(seconds)
        for step in range(steps):
            time.sleep(seconds / steps)
            self._thread.raise_if_stopped()
            if seconds > _LONGEST_UNSHOWN_WAIT:
                report_progress("Waiting as the server asks, seconds", step + 1, steps)
