"""Send many calls at once, within a budget, and stop when the server is down."""

import json
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2
import urllib3
from urllib3 import exceptions, util

from ..support import report_progress
from .calls import BudgetExceeded, Call, CallFailed, ModelError, Reply, ReplyLost, Unanswered, Unreachable
from .client import Client, Response
from .endpoints import SECONDS_TO_CONNECT, Endpoint, Price
from .ledger import Ledger
from .wire import Request

_UNANSWERED_CALLS = 3
# A server may refuse something in one document that many rows share, so refusals get more patience.
_REFUSED_CALLS = 20
_LONGEST_UNSHOWN_WAIT = 10
# This many characters at the start of the last message stand for the document that it is about.
_OPENING = 64
# A steady stream of like calls may pass the oldest call only so many times for each slot.
_MOST_PASSES_A_SLOT = 64


@dataclass(eq=False)
class Sender(Client):
    """Sends up to `concurrency` calls at once. The rest wait, and are dropped if the run stops.

    It sends through urllib3, which takes a fraction of the `openai` client's processor time.
    """

    ledger: Ledger
    price: Price | None
    concurrency: int
    _NEXT_STEP = "then run the same command again: every reply so far is cached."

    def __post_init__(self) -> None:
        super().__post_init__()
        self._connections = _open_connections(self.endpoint, self.timeout, self.concurrency)
        self._slots = _Slots(self.concurrency)
        self._thread = threading.local()
        self._replies = self._failures = 0
        self._stop: ModelError | BudgetExceeded | None = None

    def note_reply(self) -> None:
        self._replies += 1
        self._failures = 0

    @contextmanager
    def turn(self, call: Call) -> Iterator[None]:
        """Wait for a free slot, in which this thread may `send` the call, and note how that ends."""
        self._thread.earlier_stop = self._stop
        with self._slots.holding(call):
            replies = self._replies
            try:
                yield
            except (ModelError, BudgetExceeded) as error:
                self._stop = error
                raise
            except CallFailed as error:
                # It counts only if no other call was answered meanwhile, so a few bad rows stop no run.
                self._failures += self._replies == replies
                is_down = isinstance(error, Unanswered)
                if self._failures < (_UNANSWERED_CALLS if is_down else self.concurrency + _REFUSED_CALLS):
                    raise
                remedy = "Check the server and --base-url" if is_down else "Mend what the server objects to"
                self._stop = ModelError(f"Call after call has failed: {error}. {remedy}, {self._NEXT_STEP}")
                raise self._stop from None

    def _raise_if_stopped(self) -> None:
        """Give up if another call has stopped the run since this one began to wait."""
        if self._stop and self._stop is not self._thread.earlier_stop:
            raise type(self._stop)(str(self._stop))

    def _attempt(self, request: Request) -> Reply | None:
        self._raise_if_stopped()
        with self.ledger.reserving(request.most_prompt_tokens, request.cap, self.price) as forfeit:
            self._raise_if_stopped()
            try:
                return super()._attempt(request)
            except ReplyLost:
                forfeit()
                raise

    def _exchange(self, path: str, body: dict[str, Any] | None) -> Response:
        address, url = self.endpoint.address, self.endpoint.url(path)
        method, content = ("POST", json.dumps(body).encode()) if body else ("GET", None)
        try:
            response = self._connections.urlopen(method, url, body=content, redirect=False, retries=False)
        except (exceptions.ConnectTimeoutError, exceptions.ProxyError, exceptions.SSLError) as error:
            raise Unreachable(f"{address} cannot be reached ({error.__cause__ or error})") from None
        except exceptions.TimeoutError:
            raise ReplyLost(f"{address} timed out (see --timeout)") from None
        except exceptions.HTTPError:
            raise ReplyLost(f"{address} dropped the connection") from None
        return Response(response.status, response.data, response.headers)

    def _note_payment(self, reply: Reply) -> None:
        self.ledger.record(reply, self.price)

    def _pause(self, seconds: float) -> None:
        steps = math.ceil(seconds)
        for step in range(steps):
            time.sleep(seconds / steps)
            self._raise_if_stopped()
            if seconds > _LONGEST_UNSHOWN_WAIT:
                report_progress("Waiting as the server asks, seconds", step + 1, steps)


@dataclass(eq=False)
class _Waiter:
    """`prefix` is a hash of every message but the last."""

    prefix: int
    opening: str
    admitted: threading.Event = field(default_factory=threading.Event)


class _Slots:
    """Limits the calls in flight, and orders the waiting ones so that a server's prefix cache stays warm.

    A free slot goes to the call that begins most like the one sent last, and among those to the oldest.
    """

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


def _open_connections(endpoint: Endpoint, timeout: float, size: int) -> urllib3.PoolManager:
    """Up to `size` connections that stay open, through the proxy that the usual variables name, if any."""
    options: dict[str, Any] = {
        "maxsize": size,
        "headers": {"content-type": "application/json", "user-agent": "code-prompting", **endpoint.headers()},
        "timeout": urllib3.Timeout(connect=SECONDS_TO_CONNECT, read=timeout),
    }
    address, proxies = urlsplit(endpoint.address), getproxies()
    if address.scheme == "https":
        # This trusts the same certificates as the `openai` client does.
        options["ssl_context"] = httpx2.create_ssl_context()
    proxy = proxies.get(address.scheme) or proxies.get("all")
    if not proxy or endpoint.provider == "local" or proxy_bypass(address.netloc):
        return urllib3.PoolManager(**options)
    try:
        url = util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
        login = urllib3.make_headers(proxy_basic_auth=url.auth and unquote(url.auth))
        return urllib3.ProxyManager(url._replace(auth=None).url, proxy_headers=login, **options)
    except exceptions.LocationValueError:
        raise ModelError(
            "The proxy must be an http:// or https:// address. Check HTTPS_PROXY, HTTP_PROXY and ALL_PROXY."
        ) from None
