"""Send a call to a server, and send it again for as long as that may help."""

import json
import random
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from typing import Any, TypeVar

import dspy
import httpx2

from . import calls
from .calls import ModelCall, ModelError, Reply, Unanswered, estimate_tokens
from .endpoints import Endpoint
from .wire import Fault, Request, Wire

Result = TypeVar("Result")

# The waits double from the first to the longest. Five take about 14 seconds, which lets a replica restart.
_FIRST_WAIT, _LONGEST_WAIT, _RETRIES = 0.5, 8.0, 5
# Enough to wait out a limit that is counted by the minute.
_RATE_LIMIT_RETRIES = 12
# Where nothing has ever answered, the address is likely to be wrong.
_FIRST_CONTACT_RETRIES, _SECONDS_TO_CONNECT = 2, 5
# A server that asks for a longer wait than this is obeyed only if the timeout is as long.
_USUAL_RETRY_AFTER = 120
_OLLAMA_DEFAULT_CONTEXT = 4096


class Client:
    """Sends calls to one endpoint, with no cache and no budget. `timeout` is the seconds for a reply."""

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self.endpoint, self.wire = endpoint, Wire(endpoint, self.context_tokens)
        self._timeout, self._reached = timeout, False
        self._reported_context, self._asking = cache(self._ask_context), threading.Lock()

    def send(self, call: ModelCall) -> Reply:
        # Ollama cuts a prompt that is too long, or drops its demonstrations, and answers all the same.
        context = self.context_tokens() if self.endpoint.provider == "ollama" else None
        if context:
            _require_room(self._ollama_needs(call, context), context)
        while not (reply := self.retrying(lambda: self._attempt(self.wire.request(call)))):
            pass  # The wire has learnt from the response, and now writes the request differently.
        if context:
            _require_room(reply.prompt_tokens + max(reply.completion_tokens, 1), context)
        return reply

    def context_tokens(self, reported: Callable[[], int | None] | None = None) -> int | None:
        """The context's size, if that is known. `reported` stands in for asking the server."""
        given, reported = self.endpoint.context_tokens, reported or self._reported_context
        with self._asking:  # The first calls of a run come together, and one question serves them all.
            if self.endpoint.provider == "ollama":  # The user's figure can lower its own, but not raise it.
                return min(filter(None, (given, reported())), default=_OLLAMA_DEFAULT_CONTEXT)
            return given or reported() or self.endpoint.listed.get("max_input_tokens")

    def exchange(self, method: str, path: str, body: Any = None, **form: Any) -> httpx2.Response:
        """One request, with a JSON `body` or the parts of a `form`. No redirect takes the key elsewhere."""
        content = {"content": json.dumps(body), "headers": {"content-type": "application/json"}}
        address = self.endpoint.address
        try:
            response = self._http.request(method, self.endpoint.url(path), **(content if body else form))
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, httpx2.InvalidURL) as error:
            raise calls.Unreachable(f"{address} cannot be reached ({error})") from None
        except httpx2.TimeoutException:
            raise calls.ReplyLost(f"{address} timed out (see --timeout)") from None
        except httpx2.HTTPError:
            raise calls.ReplyLost(f"{address} dropped the connection") from None
        self._reached = True
        return response

    def retrying(self, attempt: Callable[[], Result]) -> Result:
        """Make the attempt until the server answers it, with a wait between tries."""
        failures: list[Unanswered] = []
        while True:
            try:
                return attempt()
            except Unanswered as failure:
                failures.append(failure)
                self._pause(self._seconds_before_retry(failures))

    @cached_property
    def _http(self) -> httpx2.Client:
        try:
            return httpx2.Client(
                headers={"user-agent": "code-prompting", **self.endpoint.headers()},
                timeout=httpx2.Timeout(self._timeout, connect=_SECONDS_TO_CONNECT),
                limits=httpx2.Limits(max_connections=None),
                trust_env=self.endpoint.provider != "local",  # No proxy stands before our own server.
            )
        except (ValueError, ImportError, httpx2.InvalidURL):
            raise ModelError("Check HTTPS_PROXY, HTTP_PROXY and ALL_PROXY, which must be http(s).") from None

    def _attempt(self, request: Request, paid: Callable[[Reply], None] = lambda _: None) -> Reply | None:
        return self.wire.read(request, self.exchange("POST", request.path, request.body), paid)

    def _seconds_before_retry(self, failures: list[Unanswered]) -> float:
        """Raises if the call has failed too often."""
        last = failures[-1]
        faults = sum(not isinstance(each, calls.RateLimited) for each in failures)
        patience = _RETRIES if self._reached else _FIRST_CONTACT_RETRIES
        if isinstance(last, calls.Unreachable) and faults > patience:
            raise ModelError(f"{last}. Start the server or correct --base-url, and run again.") from None
        if faults > _RETRIES or len(failures) > _RATE_LIMIT_RETRIES:
            raise last
        if not (last.retry_after and last.retry_after > 0):
            return min(_FIRST_WAIT * 2 ** (len(failures) - 1), _LONGEST_WAIT) * random.uniform(0.75, 1)
        if last.retry_after > max(self._timeout, _USUAL_RETRY_AFTER):
            raise ModelError(
                f"{str(last).rstrip('.')}. It asks for a wait of {last.retry_after:,.0f} seconds, which is "
                "more than --timeout. Wait that long or raise --timeout, and run again."
            ) from None
        return last.retry_after

    def _pause(self, seconds: float) -> None:
        time.sleep(seconds)

    def _ask_context(self) -> int | None:
        """The tokens that one request may hold, if the server says."""
        name = self.endpoint.name
        with suppress(Unanswered, LookupError, TypeError, AttributeError, ValueError, StopIteration):
            if self.endpoint.hosted:
                return None
            if self.endpoint.provider != "ollama":
                served = self.exchange("GET", "/models").json()["data"]
                entry = next((model for model in served if model["id"] == name), served[0])
                return int(entry.get("max_model_len") or entry["meta"]["n_ctx"])
            if name.endswith((":cloud", "-cloud")):
                # A cloud model is never loaded here, and always has its full context.
                about = self.exchange("POST", "/api/show", {"model": name}).json()["model_info"]
                return next(int(size) for field, size in about.items() if field.endswith(".context_length"))
            # Only a loaded model has a context length, and a request with no prompt loads it.
            self.exchange("POST", "/api/generate", {"model": name, "stream": False})
            loaded = self.exchange("GET", "/api/ps").json()["models"]
            return next(int(m["context_length"]) for m in loaded if m["name"] in (name, f"{name}:latest"))
        return None

    def _ollama_needs(self, call: ModelCall, context: int) -> int:
        """About how many tokens the prompt and its reply need."""
        # The reply's room covers a small error in the estimate, but not a table whose every digit is a token.
        digits = sum(text.count(digit) for text in call.texts for digit in "0123456789")
        needed = estimate_tokens(*call.texts) + max(call.max_tokens, digits)
        # Beyond ASCII a model may need a token for each byte, and only the server can count them.
        other_bytes = sum(len(text.encode()) - len(text.encode("ascii", "ignore")) for text in call.texts)
        if other_bytes and needed <= context < needed + other_bytes + calls.TOKENS_AROUND_PROMPT:
            # This reads the prompt into the server's cache, so the real request does not wait for that.
            trial = {"model": self.endpoint.name, "messages": call.messages, "options": {"num_predict": 1}}
            with suppress(Unanswered):
                response = self.exchange("POST", "/api/chat", trial | {"stream": False, "truncate": False})
                if response.is_error and Fault(response).is_overflow:
                    return context + call.max_tokens
        return needed


def _require_room(needed: int, context: int) -> None:
    if needed > context:
        raise dspy.ContextWindowExceededError(
            message=f"The prompt and its reply need about {needed:,} tokens or more, and Ollama's context "
            f"holds {context:,}. Raise OLLAMA_CONTEXT_LENGTH on the server."
        )
