"""Send many calls at once. Each attempt is held to the budget, and its outcome decides if another follows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import httpx2

from ._catalogue import Price
from ._connections import Connections, Send
from ._endpoints import RETRIES, Endpoint, ask_context, open_client
from ._errors import RESUME, ModelError, Unanswered
from ._health import Health
from ._ledger import Ledger
from ._objections import give_up_if_lasting
from ._reply import TOKENS_AROUND_PROMPT, Call, Reply, estimate_tokens
from ._responses import read_completion
from ._slots import Slots
from ._wire import Wire

# Enough to wait out a limit that is counted by the minute.
_RATE_LIMIT_RETRIES = 12
# Where nothing has ever answered, the address is likely to be wrong.
_FIRST_CONTACT_RETRIES = 2


@dataclass
class _Exchange:
    """`faults` counts the attempts that failed, rate limits aside."""

    call: Call
    cap: int
    check_health: Callable[[], None]
    faults: int = 0


class Sender:
    """The `openai` client backs off and retries. This class sees each attempt, and can end them sooner."""

    def __init__(
        self,
        endpoint: Endpoint,
        listed: dict[str, Any],
        *,
        ledger: Ledger,
        price: Price | None,
        health: Health,
        concurrency: int,
        base_model: bool,
        timeout: float,
    ) -> None:
        self._endpoint, self._ledger, self._price, self._health = endpoint, ledger, price, health
        self._connections = Connections(use_proxies=endpoint.provider != "local")
        client = open_client(endpoint, timeout, self._connections)
        self._client = client.with_options(max_retries=_RATE_LIMIT_RETRIES)
        self._wire = Wire(endpoint, self._client, listed, base_model=base_model)
        self._slots = Slots(concurrency)
        self._reached = False

    def ask_context(self) -> int | None:
        return ask_context(self._endpoint, self._client)

    def send(self, call: Call, check: Callable[[], None]) -> Reply:
        """`check` raises if the run has stopped since this call was made."""
        reply = None
        prefix = tuple(message["content"] for message in call.messages[:-1])
        with self._slots.holding(prefix), self._health.watching():
            check()
            while reply is None:
                exchange = _Exchange(call, self._wire.reply_cap(call), check)
                with self._connections.through(partial(self._attempt, exchange)):
                    reply = self._wire.send(call, exchange.cap)
        return reply

    def _attempt(self, exchange: _Exchange, send: Send) -> httpx2.Response:
        most_prompt_tokens = estimate_tokens(*exchange.call.texts, bytes_per_token=1) + TOKENS_AROUND_PROMPT
        with self._ledger.reserving(most_prompt_tokens, exchange.cap, self._price) as forfeit:
            exchange.check_health()
            try:
                return self._judge(exchange, send())
            except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
                exchange.faults += 1
                if exchange.faults <= (RETRIES if self._reached else _FIRST_CONTACT_RETRIES):
                    raise
                raise ModelError(
                    f"{self._endpoint.address} cannot be reached ({error}). Start the server or correct "
                    f"--base-url, {RESUME}"
                ) from None
            except httpx2.RequestError as error:
                # The server may have done the work, and will charge for it.
                forfeit()
                exchange.faults += 1
                if exchange.faults <= RETRIES:
                    raise
                raise Unanswered(f"{self._endpoint.address} {_describe(error)}") from None

    def _judge(self, exchange: _Exchange, response: httpx2.Response) -> httpx2.Response:
        self._reached = True
        if response.is_success:
            reply = read_completion(response.content, exchange.call)
            if reply is None:
                raise httpx2.DecodingError("The body is not a completion.")
            self._ledger.record(reply, self._price)
            return response
        exchange.faults += response.status_code != httpx2.codes.TOO_MANY_REQUESTS
        if exchange.faults > RETRIES:
            response.headers["x-should-retry"] = "false"
        give_up_if_lasting(response)
        return response


def _describe(error: httpx2.RequestError) -> str:
    if isinstance(error, httpx2.TimeoutException):
        return "timed out (see --timeout)"
    return "sent no whole completion" if isinstance(error, httpx2.DecodingError) else "dropped the connection"
