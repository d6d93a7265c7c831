"""Send many calls at once, within a budget, and stop when the server is down."""

import json
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2
import urllib3
from urllib3 import exceptions, util

from ..support import report_progress
from .calls import Call, Reply
from .catalogue import Price
from .client import Client, Response
from .endpoints import SECONDS_TO_CONNECT, Endpoint
from .errors import RESUME, BudgetExceeded, CallFailed, ModelError, ReplyLost, Unanswered, Unreachable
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


class Health:
    """Stops a run when no call can succeed.

    A failure counts only if no other call was answered in the meantime, so a few bad rows stop no run.
    """

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._replies = self._failures = 0
        self._stop: ModelError | BudgetExceeded | None = None

    def note_reply(self) -> None:
        self._replies += 1
        self._failures = 0

    def stop_check(self) -> Callable[[], None]:
        """A function that raises if, from now on, another call finds that the run must stop."""
        earlier_stop = self._stop

        def check() -> None:
            if self._stop and self._stop is not earlier_stop:
                raise type(self._stop)(str(self._stop))

        return check

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Note how one call ends. The failure that is one too many becomes a `ModelError`."""
        replies = self._replies
        try:
            yield
        except (ModelError, BudgetExceeded) as error:
            self._stop = error
            raise
        except CallFailed as error:
            self._failures += self._replies == replies
            is_down = isinstance(error, Unanswered)
            most = _UNANSWERED_CALLS if is_down else self._concurrency + _REFUSED_CALLS
            if self._failures < most:
                raise
            remedy = "Check the server and --base-url" if is_down else "Mend what the server objects to"
            self._stop = ModelError(f"Call after call has failed: {error}. {remedy}, {RESUME}")
            raise self._stop from None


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
        self._connections = _Connections(endpoint, timeout, concurrency)
        self._slots = _Slots(concurrency)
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


class _Connections:
    """Keeps up to `size` connections to one endpoint open. It makes no retry, and follows no redirect.

    urllib3 takes a fraction of the `openai` client's processor time for each request.
    """

    def __init__(self, endpoint: Endpoint, timeout: float, size: int) -> None:
        self._endpoint = endpoint
        usual = {"content-type": "application/json", "user-agent": "code-prompting"}
        options: dict[str, Any] = {
            "maxsize": size,
            "headers": usual | endpoint.headers(),
            "timeout": urllib3.Timeout(connect=SECONDS_TO_CONNECT, read=timeout),
        }
        if endpoint.address.startswith("https:"):
            # This trusts the same certificates as the `openai` client does.
            options["ssl_context"] = httpx2.create_ssl_context()
        proxy = _proxy_for(endpoint)
        self._pools = _through(proxy, options) if proxy else urllib3.PoolManager(**options)

    def post(self, request: Request) -> Response:
        address, url = self._endpoint.address, self._endpoint.url(request.path)
        body = json.dumps(request.body).encode()
        try:
            response = self._pools.urlopen("POST", url, body=body, redirect=False, retries=False)
        except (exceptions.ConnectTimeoutError, exceptions.ProxyError, exceptions.SSLError) as error:
            raise Unreachable(f"{address} cannot be reached ({error.__cause__ or error})") from None
        except exceptions.TimeoutError:
            raise ReplyLost(f"{address} timed out (see --timeout)") from None
        except exceptions.HTTPError:
            raise ReplyLost(f"{address} dropped the connection") from None
        return Response(response.status, response.data, response.headers)


def _proxy_for(endpoint: Endpoint) -> str | None:
    """The proxy that the usual environment variables name for this address."""
    address, proxies = urlsplit(endpoint.address), getproxies()
    if endpoint.provider == "local" or proxy_bypass(address.netloc):
        return None
    return proxies.get(address.scheme) or proxies.get("all")


def _through(proxy: str, options: dict[str, Any]) -> urllib3.ProxyManager:
    try:
        url = util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
        login = urllib3.make_headers(proxy_basic_auth=url.auth and unquote(url.auth))
        return urllib3.ProxyManager(url._replace(auth=None).url, proxy_headers=login, **options)
    except exceptions.LocationValueError:
        raise ModelError(
            "The proxy must be an http:// or https:// address. Check HTTPS_PROXY, HTTP_PROXY and ALL_PROXY."
        ) from None
