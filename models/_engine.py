"""The DSPy engine: answer from the cache, or send the call once, within the budget."""

import threading
from concurrent.futures import Future
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from dspy import lm15

from ._cache import Cache, cache_key
from ._catalogue import REASONING_ROOM, Price, always_reasons, catalogue_entry
from ._endpoints import Endpoint
from ._errors import ModelError
from ._health import Health
from ._ledger import Ledger
from ._ollama import ollama_context, require_room
from ._reply import Call, Reply
from ._sender import Sender
from ._weights import find_weights, identify_weights

_DEFAULT_MAX_TOKENS = 1024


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
        # Any hosted model that is not listed may turn out to reason.
        may_reason = always_reasons(self._listed) or (endpoint.hosted and not self._listed)
        self.most_reasoning_tokens = REASONING_ROOM if may_reason else 0
        self._price = price
        self._cache_dir = cache_dir
        self._cache = Cache(cache_dir)
        self._ledger = ledger
        self._concurrency = concurrency
        self._context = context_tokens
        # Ollama would drop demonstrations in silence if the user's figure were too high.
        self._context_settled = context_tokens is not None and endpoint.provider != "ollama"
        self._base_model = base_model
        self._timeout = timeout
        name = identify_weights(endpoint.name) if endpoint.provider == "local" else endpoint.name
        self._identity = (endpoint.provider, endpoint.address, name, base_model)
        self._health = Health(concurrency)
        self._lock = threading.Lock()
        self._connecting = threading.RLock()
        self._in_flight: dict[str, Future[Reply]] = {}
        self._sender: Sender | None = None

    def complete(self, request: lm15.Request) -> lm15.Response:
        reply = self._reply(_to_call(request))
        self._health.note_reply()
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
                settled = self.endpoint.hosted or (known and self.endpoint.provider == "local")
                if not settled and (said := self._connect().ask_context()):
                    known = said
                    self._cache.put(key, said)
                if self.endpoint.provider == "ollama":
                    self._context = ollama_context(self._context, known)
                else:
                    # The user gave no figure, or it would have settled this.
                    self._context = known or self._listed.get("max_input_tokens")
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
            reply = Reply(**(self._cache.get(key) or self._cache.put_first(key, asdict(self._send(call)))))
            mine.set_result(reply)
            return reply
        except BaseException as error:
            mine.set_exception(error)
            raise
        finally:
            with self._lock:
                del self._in_flight[key]

    def _send(self, call: Call) -> Reply:
        if self.endpoint.provider == "ollama":
            require_room(call, self.context_tokens() or 0)
        return (self._sender or self._connect()).send(call)

    def _connect(self) -> Sender:
        with self._connecting:
            if self._sender is None:
                endpoint, base_model = self.endpoint, self._base_model
                if endpoint.provider == "local":
                    from ._local import LocalServer

                    self._server = LocalServer(
                        find_weights(endpoint.name, self._cache_dir), self._concurrency, self._context
                    )
                    endpoint = replace(endpoint, address=self._server.address, key=self._server.key)
                    base_model = base_model or not self._server.has_chat_template
                self._sender = Sender(
                    endpoint,
                    self._listed,
                    ledger=self._ledger,
                    price=self._price,
                    health=self._health,
                    concurrency=self._concurrency,
                    base_model=base_model,
                    timeout=self._timeout,
                )
            return self._sender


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
