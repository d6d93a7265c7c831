"""The HTTP client under the `openai` one."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import httpx2

Send = Callable[[], httpx2.Response]


class Connections(httpx2.Client):
    """Gives each request in flight a pool of its own, and follows no redirect.

    One pool for all would poll every idle socket under a lock at each request, and hold them all up.
    """

    def __init__(self, *, use_proxies: bool) -> None:
        # Loading the certificates is slow, so it is done once.
        options: dict[str, Any] = {"verify": httpx2.create_ssl_context(), "trust_env": use_proxies}
        super().__init__(**options)
        self._open_pool = partial(httpx2.Client, **options)
        self._idle: list[httpx2.Client] = []
        self._thread = threading.local()

    @contextmanager
    def through(self, attempt: Callable[[Send], httpx2.Response]) -> Iterator[None]:
        """Hand each of this thread's requests to `attempt`, which is to send it."""
        self._thread.attempt = attempt
        try:
            yield
        finally:
            del self._thread.attempt

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            pool = self._idle.pop()
        except IndexError:
            pool = self._open_pool()
        try:
            send = partial(pool.send, request, **options)
            return self._thread.attempt(send) if hasattr(self._thread, "attempt") else send()
        finally:
            self._idle.append(pool)
