"""Send a call to a server, and send it again for as long as that may help."""

import json
import random
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any, NamedTuple

import dspy

from . import calls
from .calls import Call, ModelError, Reply, Unanswered, estimate_tokens
from .endpoints import SECONDS_TO_CONNECT, Endpoint, account_headers
from .responses import read_fault
from .wire import Request, Wire

# The waits double from the first to the longest. Five take about 14 seconds, which lets a replica restart.
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 8.0
_RETRIES = 5
# Enough to wait out a limit that is counted by the minute.
_RATE_LIMIT_RETRIES = 12
# Where nothing has ever answered, the address is likely to be wrong.
_FIRST_CONTACT_RETRIES = 2
# A server that asks for a longer wait than this is obeyed only if the timeout is as long.
_USUAL_RETRY_AFTER = 120
_OLLAMA_DEFAULT_CONTEXT = 4096


class Response(NamedTuple):
    status: int
    content: bytes
    headers: Mapping[str, str]


@dataclass(eq=False)
class Client:
    """Sends calls to one endpoint, with no cache and no budget.

    Args:
        endpoint: The server and the model.
        listed: The model's entry in the catalogue, if it has one.
        base_model: Whether to send a plain transcript in place of chat messages.
        timeout: Seconds to wait for a reply.
        context: Gives the size of the model's context.
    """

    endpoint: Endpoint
    listed: dict[str, Any]
    base_model: bool
    timeout: float
    context: Callable[[], int | None]
    _NEXT_STEP = "then run again."

    def __post_init__(self) -> None:
        self._reached = False
        self.wire = Wire(self.endpoint, self.listed, self.base_model, self.context)

    def send(self, call: Call) -> Reply:
        if self.endpoint.provider != "ollama":
            return self._send_with_retries(call)
        # Ollama cuts a prompt that is too long, or drops its demonstrations, and answers all the same.
        context = ollama_context(None, self.context())
        self._require_ollama_room(call, context)
        reply = self._send_with_retries(call)
        if reply.prompt_tokens + max(reply.completion_tokens, 1) > context:
            raise _ollama_overflow(reply.prompt_tokens + call.max_tokens, context)
        return reply

    def _require_ollama_room(self, call: Call, context: int) -> None:
        # The reply's room covers a small error in the estimate, but not a table whose every digit is a token.
        digits = sum(text.count(digit) for text in call.texts for digit in "0123456789")
        needed = estimate_tokens(*call.texts) + max(call.max_tokens, digits)
        if needed > context:
            raise _ollama_overflow(needed, context)
        # Beyond ASCII a model may need a token for each byte, and only the server can count them.
        other_bytes = sum(len(text.encode()) - len(text.encode("ascii", "ignore")) for text in call.texts)
        if other_bytes and needed + other_bytes + calls.TOKENS_AROUND_PROMPT > context:
            body = {
                "model": self.endpoint.name,
                "messages": call.messages,
                "stream": False,
                "truncate": False,
            }
            with suppress(Unanswered):
                # This reads the prompt into the server's cache, so the real request does not wait for that.
                response = self._exchange("/api/chat", body | {"options": {"num_predict": 1}})
                if response.status != 200 and read_fault(response.status, response.content).is_overflow:
                    raise _ollama_overflow(context + call.max_tokens, context)

    def _send_with_retries(self, call: Call) -> Reply:
        failures: list[Unanswered] = []
        while True:
            try:
                if reply := self._attempt(self.wire.request(call)):
                    return reply
            except Unanswered as failure:
                failures.append(failure)
                self._pause(self._seconds_before_retry(failures))

    @cached_property
    def reported_context(self) -> int | None:
        """The tokens that one request may hold, if the server says."""
        if self.endpoint.hosted:
            return None
        with suppress(Unanswered, LookupError, TypeError, AttributeError, ValueError, StopIteration):
            if self.endpoint.provider == "ollama":
                return self._ask_ollama_context()
            served = self._json("/models")["data"]
            entry = next((model for model in served if model["id"] == self.endpoint.name), served[0])
            return int(entry.get("max_model_len") or entry["meta"]["n_ctx"])
        return None

    def _ask_ollama_context(self) -> int:
        name = self.endpoint.name
        if name.endswith((":cloud", "-cloud")):
            # A cloud model is never loaded here, and always has its full context.
            about = self._json("/api/show", {"model": name})["model_info"]
            return next(int(size) for field, size in about.items() if field.endswith(".context_length"))
        # Only a loaded model has a context length, and a request with no prompt loads it.
        self._exchange("/api/generate", {"model": name, "stream": False})
        loaded = self._json("/api/ps")["models"]
        return next(int(m["context_length"]) for m in loaded if m["name"] in (name, f"{name}:latest"))

    def _attempt(self, request: Request) -> Reply | None:
        response = self._exchange(request.path, request.body)
        self._reached = True
        try:
            return self.wire.read(request, response.status, response.content, self._note_payment)
        except Unanswered as failure:
            failure.retry_after = _retry_after(response.headers)
            raise

    def _json(self, path: str, body: dict[str, Any] | None = None) -> Any:
        return json.loads(self._exchange(path, body).content)

    def _exchange(self, path: str, body: dict[str, Any] | None) -> Response:
        """Post the body once, or get the page if there is no body."""
        import openai

        client, url = self._openai, self.endpoint.url(path)
        try:
            content = client.post(url, body=body, cast_to=bytes) if body else client.get(url, cast_to=bytes)
        except openai.APIStatusError as error:
            return Response(error.status_code, error.response.content, error.response.headers)
        except openai.APIError as error:
            kind = "timed out" if isinstance(error, openai.APITimeoutError) else "could not be reached"
            raise calls.ReplyLost(f"{self.endpoint.address} {kind}") from None
        return Response(200, content, {})

    @cached_property
    def _openai(self) -> Any:
        return open_client(self.endpoint, self.timeout).with_options(max_retries=0)

    def _note_payment(self, reply: Reply) -> None:
        """Called with each reply that the server charges for."""

    def _pause(self, seconds: float) -> None:
        time.sleep(seconds)

    def _seconds_before_retry(self, failures: list[Unanswered]) -> float:
        """How long to wait before the next attempt. Raises if the call has failed too often."""
        last = failures[-1]
        faults = sum(not isinstance(failure, calls.RateLimited) for failure in failures)
        if isinstance(last, calls.Unreachable) and faults > (
            _RETRIES if self._reached else _FIRST_CONTACT_RETRIES
        ):
            raise ModelError(f"{last}. Start the server or correct --base-url, {self._NEXT_STEP}") from None
        if faults > _RETRIES or len(failures) > _RATE_LIMIT_RETRIES:
            raise last
        if not (last.retry_after and last.retry_after > 0):
            return min(_FIRST_WAIT * 2 ** (len(failures) - 1), _LONGEST_WAIT) * random.uniform(0.75, 1)
        if last.retry_after > max(self.timeout, _USUAL_RETRY_AFTER):
            raise ModelError(
                f"{str(last).rstrip('.')}. It asks for a wait of {last.retry_after:,.0f} seconds, which is "
                f"more than --timeout. Wait that long or raise --timeout, {self._NEXT_STEP}"
            ) from None
        return last.retry_after


def open_client(endpoint: Endpoint, timeout: float) -> Any:
    """An `openai` client that talks to this endpoint and to no other."""
    import openai

    def identify(request: Any) -> None:
        # Left to itself, the client would send OpenAI's account from the environment to any server.
        for name in ("authorization", *account_headers()):
            request.headers.pop(name, None)
        request.headers.update(headers)

    headers = endpoint.headers()
    return openai.OpenAI(
        base_url=endpoint.base_url,
        api_key="none",
        default_query={"api-version": endpoint.api_version} if endpoint.api_version else None,
        max_retries=_RETRIES,
        timeout=openai.Timeout(timeout, connect=SECONDS_TO_CONNECT),
        http_client=openai.DefaultHttpxClient(
            # A redirect would take the problem, and Azure's key, to an address that the user never named.
            follow_redirects=False,
            trust_env=endpoint.provider != "local",
            event_hooks={"request": [identify]},
        ),
    )


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The wait that a server asks for, which it may give in milliseconds, in seconds or as a date."""
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None


def ollama_context(given: int | None, reported: int | None) -> int:
    """The user's figure can lower the server's, but cannot raise it."""
    return min(filter(None, (given, reported)), default=_OLLAMA_DEFAULT_CONTEXT)


def _ollama_overflow(needed: int, context: int) -> Exception:
    return dspy.ContextWindowExceededError(
        message=f"The prompt and its reply need about {needed:,} tokens or more, and Ollama's context holds "
        f"{context:,}. Raise OLLAMA_CONTEXT_LENGTH on the server."
    )
