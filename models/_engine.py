"""The DSPy engine: answer from the cache, or send the call once, within the budget."""

import contextlib
import threading
from concurrent.futures import Future
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import dspy
from dspy import lm15

from ._cache import Cache, cache_key
from ._catalogue import Price, catalogue_entry, listed_price
from ._endpoints import Endpoint, ask_context, open_client
from ._errors import CallFailed, ModelError
from ._ledger import Ledger
from ._reply import TOKENS_AROUND_PROMPT, Call, Reply, estimate_tokens
from ._weights import find_weights, identify_weights
from ._wire import Wire, most_reasoning_tokens

_DEFAULT_MAX_TOKENS = 1024
_OLLAMA_DEFAULT_CONTEXT = 4096
# More failures than this in a row, beyond those that were in flight together, mean that the server is down.
_FAILURES_BEFORE_STOPPING = 3


class Engine:
    """Connects, or starts the embedded server, only when the cache cannot answer."""

    def __init__(
        self,
        endpoint: Endpoint,
        *,
        cache_dir: Path,
        ledger: Ledger,
        concurrency: int,
        price: Price | None,
        context_tokens: int | None,
        base_model: bool,
        timeout: float,
    ) -> None:
        self.endpoint = endpoint
        self._listed = catalogue_entry(endpoint.provider, endpoint.name)
        self.price = price or (Price(0, 0) if endpoint.provider == "local" else listed_price(self._listed))
        self.most_reasoning_tokens = most_reasoning_tokens(endpoint, self._listed)
        self._cache_dir = cache_dir
        self._cache = Cache(cache_dir)
        self._ledger = ledger
        self._concurrency = concurrency
        self._context = context_tokens
        self._context_settled = context_tokens is not None
        self._base_model = base_model
        self._timeout = timeout
        name = identify_weights(endpoint.name) if endpoint.provider == "local" else endpoint.name
        self._identity = (endpoint.provider, endpoint.address, name, base_model)
        self._slots = threading.Semaphore(concurrency)
        self._lock = threading.Lock()
        self._connecting = threading.RLock()
        self._in_flight: dict[str, Future[Reply]] = {}
        self._connection: tuple[Endpoint, Any, Wire] | None = None
        self._failures = 0

    def complete(self, request: lm15.Request) -> lm15.Response:
        reply = self._reply(_to_call(request))
        return lm15.Response(
            id=None,
            model=request.model,
            message=lm15.Message.assistant(lm15.TextPart(reply.text)),
            finish_reason=reply.finish,
            usage=lm15.Usage(input_tokens=reply.prompt_tokens, output_tokens=reply.completion_tokens),
        )

    def context_tokens(self) -> int | None:
        """Remembered on disk, so that a run that the cache answers decides alike without its server."""
        with self._connecting:
            if not self._context_settled:
                key = cache_key("context", self._identity)
                known = self._cache.get(key)
                if not self.endpoint.hosted and not (known and self.endpoint.provider == "local"):
                    endpoint, client, _ = self._connect()
                    if known := ask_context(endpoint, client) or known:
                        self._cache.put(key, known)
                usual = _OLLAMA_DEFAULT_CONTEXT if self.endpoint.provider == "ollama" else None
                self._context = known or self._listed.get("max_input_tokens") or usual
                self._context_settled = True
            return self._context

    def _reply(self, call: Call) -> Reply:
        if call.options.get("temperature") and "seed" not in call.options:
            return self._send(call)  # A fresh sample is what was asked for.
        key = cache_key(self._identity, call.messages, call.max_tokens, call.options, call.choices)
        mine: Future[Reply] = Future()
        with self._lock:
            shared = self._in_flight.setdefault(key, mine)
        if shared is not mine:
            return shared.result()
        try:
            if stored := self._cache.get(key):
                reply = Reply(**stored)
            else:
                reply = self._send(call)
                self._cache.put(key, asdict(reply))
            mine.set_result(reply)
            return reply
        except BaseException as error:
            mine.set_exception(error)
            raise
        finally:
            with self._lock:
                del self._in_flight[key]

    def _send(self, call: Call) -> Reply:
        texts = [message["content"] for message in call.messages]
        # Ollama never refuses a long prompt: it drops the demonstrations, and says nothing.
        if self.endpoint.provider == "ollama" and estimate_tokens(*texts) + call.max_tokens > (
            self.context_tokens() or 0
        ):
            raise dspy.ContextWindowExceededError(message="The prompt does not fit OLLAMA_CONTEXT_LENGTH.")
        _, _, wire = self._connect()
        most_prompt_tokens = estimate_tokens(*texts, bytes_per_token=1) + TOKENS_AROUND_PROMPT
        reply = None
        with self._slots, self._counting_failures():
            while reply is None:
                cap = wire.reply_cap(call)
                with self._ledger._reserving(most_prompt_tokens, cap, self.price):
                    if reply := wire.send(call, cap):
                        self._ledger._record(reply, self.price)
        return reply

    @contextlib.contextmanager
    def _counting_failures(self) -> Any:
        try:
            yield
        except CallFailed as error:
            self._failures += 1
            if self._failures >= self._concurrency + _FAILURES_BEFORE_STOPPING:
                raise ModelError(
                    f"Call after call has failed: {error}. Check the server and --base-url, then run the same "
                    "command again: every reply so far is cached."
                ) from None
            raise
        self._failures = 0

    def _connect(self) -> tuple[Endpoint, Any, Wire]:
        with self._connecting:
            if self._connection is None:
                endpoint, base_model = self.endpoint, self._base_model
                if endpoint.provider == "local":
                    from ._local import LocalServer

                    self._server = LocalServer(
                        find_weights(endpoint.name, self._cache_dir), self._concurrency, self._context
                    )
                    endpoint = replace(endpoint, address=self._server.address, key=self._server.key)
                    base_model = base_model or not self._server.has_chat_template
                client = open_client(endpoint, self._timeout)
                self._connection = (
                    endpoint,
                    client,
                    Wire(endpoint, client, self._listed, base_model=base_model),
                )
            return self._connection


def _to_call(request: lm15.Request) -> Call:
    messages = [{"role": "system", "content": str(request.system)}] if request.system else []
    for message in request.messages:
        texts = [part.text for part in message.parts if isinstance(part, lm15.TextPart)]
        if len(texts) < len(message.parts):
            raise ModelError("This engine sends text alone. For images or tools, use dspy.LM.")
        messages.append({"role": message.role, "content": "".join(texts)})
    config = request.config
    extensions: dict[str, Any] = dict(config.extensions or {})
    choices = tuple(extensions.pop("choices", ()))
    chosen = {"temperature": config.temperature, "top_p": config.top_p, "seed": config.seed}
    options = {name: value for name, value in chosen.items() if value is not None} | extensions
    if config.stop:
        options["stop"] = list(config.stop)
    return Call(messages, config.max_tokens or _DEFAULT_MAX_TOKENS, options, choices)
