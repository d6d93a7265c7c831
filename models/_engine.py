"""The DSPy engine: answer from the cache, or send the call once, within the budget."""

import asyncio
import contextvars
import json
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from dspy import lm15

from ._cache import Cache, cache_key
from ._callers import Caller, current_caller
from ._catalogue import REASONING_ROOM, Price, always_reasons, catalogue_entry
from ._ledger import Ledger
from ._modes import current_stand_in, keeps_nothing
from ._reply import Call, Reply
from ._requests import to_call, to_response
from .batches import Batcher, BatchFiles, BatchService, current_item
from .embedded import LocalServer, find_weights, identify_weights
from .sending import Health, Sender
from .servers import Endpoint, Wire, always_thinks, ollama_context

_FEWEST_ASYNC_THREADS = 32


class Engine:
    """Connects, or starts the embedded server, only when the cache cannot answer."""

    # DSPy's JSON adapter reads these two.
    supports_response_schema = True
    supported_params = frozenset({"response_format"})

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
        batch: bool | str | Path,
    ) -> None:
        self.endpoint = endpoint
        self._listed = catalogue_entry(endpoint.provider, endpoint.name)
        # Any hosted model that is not listed may turn out to reason.
        may_reason = (
            always_reasons(self._listed)
            or always_thinks(endpoint.name)
            or (endpoint.hosted and not self._listed)
        )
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
        is_halved = endpoint.provider in ("openai", "azure")
        self.batch_price = Price(price.prompt / 2, price.completion / 2) if price and is_halved else price
        self._batcher = self._open_batcher(batch) if batch else None

    def complete(self, request: lm15.Request) -> lm15.Response:
        call, caller = to_call(request), current_caller()
        key, is_fresh = self._key(call, caller)
        if stand_in := current_stand_in():
            cached = self._cache.reply(key) if self._cache.exists and not is_fresh else None
            return to_response(request, stand_in(caller.model, call, cached))
        if self._batcher and (item := current_item()):
            return to_response(
                request, item.reply(self._batcher, item.sample_key(key) if is_fresh else key, call)
            )
        reply = self._send(call) if is_fresh or keeps_nothing() else self._reply(call, key)
        self._health.note_reply()
        return to_response(request, reply)

    def context_tokens(self) -> int | None:
        """The context's size. It is cached, so that a rerun makes the same choices without the server."""
        if self._context_settled:
            return self._context
        key = cache_key("context", self._identity)
        if current_stand_in():
            return self._context_given(self._cache.get(key, int) if self._cache.exists else None)
        with self._connecting:
            if not self._context_settled:
                known = self._cache.get(key, int)
                settled = self.endpoint.hosted or (known and self.endpoint.provider == "local")
                if not settled and (said := self._connect().reported_context):
                    known = said
                    self._cache.put(key, said)
                self._context = self._context_given(known)
                self._context_settled = True
            return self._context

    def _context_given(self, reported: int | None) -> int | None:
        if self.endpoint.provider == "ollama":
            return ollama_context(self._context, reported)
        return reported or self._listed.get("max_input_tokens")

    def _key(self, call: Call, caller: Caller) -> tuple[str, bool]:
        """The call's key in the cache, and whether it wants a fresh sample and so must not use that key."""
        parts: list[Any] = [self._identity, call.messages, call.max_tokens, call.options, call.choices]
        if call.response_format:
            # As text, because the order of a schema's fields changes the reply, and keys are sorted.
            parts.append(json.dumps(call.response_format))
        if call.options.get("temperature") and "seed" not in call.options:
            if caller.rollout_id is None:
                return cache_key(*parts), True
            parts.append([repr(caller.rollout_id), next(caller.samples)])
        return cache_key(*parts), False

    def _reply(self, call: Call, key: str) -> Reply:
        """Identical calls that are under way at once share one request."""
        mine: Future[Reply] = Future()
        with self._lock:
            shared = self._in_flight.setdefault(key, mine)
        if shared is not mine:
            return shared.result()
        try:
            reply = self._cache.reply(key) or self._send(call, key)
            mine.set_result(reply)
            return reply
        except BaseException as error:
            mine.set_exception(error)
            raise
        finally:
            with self._lock:
                del self._in_flight[key]

    def _send(self, call: Call, key: str | None = None) -> Reply:
        raise_if_stopped = self._health.stop_check()
        sender = self._sender or self._connect()
        # The reply is stored before the next call starts, so that a crash loses only the calls in flight.
        with sender.turn(call, raise_if_stopped):
            self._cache.save_unsaved()  # Nothing more is paid for while the disk is full.
            reply = sender.send(call)
            return self._cache.keep_reply(key, reply) if key else reply

    def _open_batcher(self, batch: bool | str | Path) -> Batcher:
        wire = Wire(self.endpoint, self._listed, base_model=self._base_model, context=self.context_tokens)
        kind, folder = BatchService, self._cache_dir / "batches"
        if self.endpoint.provider == "vllm":
            kind, folder = BatchFiles, Path("batches" if batch is True else str(batch)).expanduser()
        own_folder = folder / cache_key(self._identity)[:8]
        return kind(self.endpoint, wire, self._cache, self._ledger, self.batch_price, own_folder)

    def _connect(self) -> Sender:
        with self._connecting:
            if self._sender is None:
                endpoint, base_model = self.endpoint, self._base_model
                if endpoint.provider == "local":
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
                    context=self.context_tokens,
                )
            return self._sender


class AsyncEngine:
    """Runs the engine in threads, so that sync and async calls share its cache, slots and ledger."""

    def __init__(self, engine: Engine, concurrency: int) -> None:
        self._engine = engine
        # The event loop's own pool has too few threads to fill a server's slots.
        self._threads = ThreadPoolExecutor(max(_FEWEST_ASYNC_THREADS, 2 * concurrency))

    async def complete(self, request: lm15.Request) -> lm15.Response:
        run = contextvars.copy_context().run
        return await asyncio.wrap_future(self._threads.submit(run, self._engine.complete, request))
