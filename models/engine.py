"""The DSPy engine: answer from the cache, or send the call once, within the budget."""

import asyncio
import contextvars
import json
import re
import threading
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

import dspy
from dspy import lm15

from ..support import CodePromptingError
from .batches import Batcher, BatchFiles, current_item
from .cache import Cache, cache_key
from .calls import Call, CallFailed, ModelError, Reply
from .client import ollama_context
from .embedded import LocalServer, find_weights, identify_weights
from .endpoints import Endpoint, Price, catalogue_entry
from .ledger import Ledger
from .sender import Sender
from .wire import Wire

StandIn = Callable[[Any, Call, Reply | None], Reply]
_FEWEST_ASYNC_THREADS = 32
_DEFAULT_MAX_TOKENS = 1024
_LONGEST_SCHEMA_NAME = 64
# An option of a call, for which a reply that is cut off while thinking is a failure, and not a short reply.
_MUST_FINISH_THINKING = "must_finish_thinking"


def answering_with(stand_in: StandIn) -> AbstractContextManager[None]:
    """A context in which `stand_in(model, call, cached)` answers every `Model`'s calls, as a dry run needs.

    `cached` is the cache's reply to the call, or None. Nothing is sent, stored or counted.
    """
    # DSPy hands its settings on to its optimizers' threads, which a context variable would not reach.
    return dspy.context(code_prompting_stand_in=stand_in)


def keeping_nothing() -> AbstractContextManager[None]:
    """A context in which no reply is cached or kept in DSPy's history, as a server needs."""
    return dspy.context(code_prompting_keeps_nothing=True, disable_history=True, trace=None)


def numbering_samples() -> AbstractContextManager[None]:
    """A context for one problem, in which a request that is sampled again is cached as its next sample."""
    return dspy.context(code_prompting_samples=defaultdict(count))


@dataclass(frozen=True)
class _Caller:
    """What the engine must know of a call, but DSPy's request does not carry."""

    model: dspy.BaseLM
    rollout_id: Any
    uses_cache: bool
    # Numbers the replies of a call with `n`.
    samples: Iterator[int] = field(default_factory=count)


_caller: ContextVar[_Caller] = ContextVar("caller")


@contextmanager
def calling(model: dspy.BaseLM, options: dict[str, Any]) -> Iterator[None]:
    rollout_id = options.get("rollout_id")
    if rollout_id is None:
        rollout_id = model.kwargs.get("rollout_id")
    token = _caller.set(_Caller(model, rollout_id, options.get("cache") is not False))
    try:
        yield
    except dspy.LMUnexpectedError as error:
        # DSPy wraps any error that is not its own kind, which would show the user a traceback.
        if isinstance(error.__cause__, CodePromptingError):
            raise error.__cause__ from None
        raise
    finally:
        _caller.reset(token)


@dataclass(eq=False)
class Engine:
    """Connects, or starts the embedded server, only if the cache cannot answer. Its fields are `Model`'s."""

    endpoint: Endpoint
    cache_dir: Path
    ledger: Ledger
    concurrency: int
    price: Price | None
    context: int | None
    base_model: bool
    timeout: float
    batch: bool | str | Path

    # DSPy's JSON adapter reads these two.
    supports_response_schema = True
    supported_params = frozenset({"response_format"})

    def __post_init__(self) -> None:
        provider, name, price = self.endpoint.provider, self.endpoint.name, self.price
        self.listed = catalogue_entry(provider, name)
        # Knows only what is listed, unless it writes batches. The sender has a wire of its own.
        self.wire = Wire(self.endpoint, self.listed, self.base_model, self.context_tokens)
        is_halved = provider in ("openai", "azure")
        self.batch_price = Price(price.prompt / 2, price.completion / 2) if price and is_halved else price
        # Ollama would drop demonstrations in silence if the user's figure were too high.
        self._context_settled = self.context is not None and provider != "ollama"
        weights = identify_weights(name) if provider == "local" else name
        self._identity = (provider, self.endpoint.address, weights, self.base_model)
        self._cache = Cache(self.cache_dir)
        self._lock, self._connecting = threading.Lock(), threading.RLock()
        self._in_flight: dict[str, Future[Reply]] = {}
        self._sender: Sender | None = None
        self._batcher = self._open_batcher() if self.batch else None

    def complete(self, request: lm15.Request) -> lm15.Response:
        call, caller = _to_call(request), _caller.get()
        key = self._key(call, caller)
        reply = self._answer(call, key, caller)
        if reply.was_cut_while_thinking and (request.config.extensions or {}).get(_MUST_FINISH_THINKING):
            raise CallFailed(
                f"{caller.model.model} spent most of {reply.completion_tokens:,} tokens on thinking, and was "
                "cut off. It can be given no more room, so use another model, or a larger context."
            )
        response = lm15.Response(
            id=key or uuid.uuid4().hex,  # Responses with one id were paid for once.
            model=request.model,
            message=lm15.Message.assistant(lm15.TextPart(reply.text)),
            finish_reason=reply.finish,
            usage=lm15.Usage(input_tokens=reply.prompt_tokens, output_tokens=reply.completion_tokens),
        )
        # A DSPy callback would do the same, but slows every module's call by inspecting its arguments.
        if listener := dspy.settings.get("on_model_call"):
            listener(caller.model, request, response)
        return response

    def _answer(self, call: Call, key: str | None, caller: _Caller) -> Reply:
        if stand_in := dspy.settings.get("code_prompting_stand_in"):
            cached = self._cache.reply(key) if key and self._cache.exists else None
            return stand_in(caller.model, call, cached)
        if key and self._batcher and (item := current_item()):
            return item.reply(self._batcher, key, call)
        keeps_nothing = dspy.settings.get("code_prompting_keeps_nothing")
        reply = self._reply(call, key) if key and not keeps_nothing else self._send(call)
        if self._sender:
            self._sender.note_reply()
        return reply

    def context_tokens(self) -> int | None:
        """The context's size. It is cached, so that a rerun makes the same choices without the server."""
        if self._context_settled:
            return self.context
        key = cache_key("context", self._identity)
        if dspy.settings.get("code_prompting_stand_in"):
            return self._context_given(self._cache.get(key, int) if self._cache.exists else None)
        with self._connecting:
            if not self._context_settled:
                known = self._cache.get(key, int)
                settled = self.endpoint.hosted or (known and self.endpoint.provider == "local")
                if not settled and (said := self._connect().reported_context):
                    known = said
                    self._cache.put(key, said)
                self.context = self._context_given(known)
                self._context_settled = True
            return self.context

    def _context_given(self, reported: int | None) -> int | None:
        if self.endpoint.provider == "ollama":
            return ollama_context(self.context, reported)
        return reported or self.listed.get("max_input_tokens")

    def _key(self, call: Call, caller: _Caller) -> str | None:
        """The call's key in the cache, or None if it wants a sample that no rerun could ask for again."""
        parts: list[Any] = [self._identity, call.messages, call.max_tokens, call.options, call.choices]
        if call.response_format:
            # As text, because the order of a schema's fields changes the reply, and keys are sorted.
            parts.append(json.dumps(call.response_format))
        if not call.options.get("temperature") or "seed" in call.options:
            return cache_key(*parts)
        if caller.uses_cache and caller.rollout_id is not None:
            return cache_key(*parts, [repr(caller.rollout_id), next(caller.samples)])
        key = cache_key(*parts)
        if self._batcher and (item := current_item()):
            return item.sample_key(key)
        samples = dspy.settings.get("code_prompting_samples")
        return cache_key(key, next(samples[key])) if caller.uses_cache and samples is not None else None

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
        sender = self._sender or self._connect()
        # The reply is stored before the next call starts, so that a crash loses only the calls in flight.
        with sender.turn(call):
            self._cache.save_unsaved()  # Nothing more is paid for while the disk is full.
            reply = sender.send(call)
            return self._cache.keep_reply(key, reply) if key else reply

    def _open_batcher(self) -> Batcher:
        from .batch_api import BatchService  # It needs `openai`, which is slow to import.

        kind, folder = BatchService, self.cache_dir / "batches"
        if self.endpoint.provider == "vllm":
            kind, folder = BatchFiles, Path("batches" if self.batch is True else str(self.batch)).expanduser()
        own_folder = folder / cache_key(self._identity)[:8]
        return kind(self.endpoint, self.wire, self._cache, self.ledger, self.batch_price, own_folder)

    def _connect(self) -> Sender:
        with self._connecting:
            if self._sender is None:
                endpoint, base_model = self.endpoint, self.base_model
                if endpoint.provider == "local":
                    weights = find_weights(endpoint.name, self.cache_dir)
                    self._server = LocalServer(weights, self.concurrency, self.context)
                    endpoint = replace(endpoint, address=self._server.address, key=self._server.key)
                    base_model = base_model or not self._server.has_chat_template
                client = (endpoint, self.listed, base_model, self.timeout, self.context_tokens)
                self._sender = Sender(*client, self.ledger, self.price, self.concurrency)
            return self._sender


class AsyncEngine:
    """Runs the engine in threads, so that sync and async calls share its cache, slots and ledger."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        # The event loop's own pool has too few threads to fill a server's slots.
        self._threads = ThreadPoolExecutor(max(_FEWEST_ASYNC_THREADS, 2 * engine.concurrency))

    async def complete(self, request: lm15.Request) -> lm15.Response:
        run = contextvars.copy_context().run
        return await asyncio.wrap_future(self._threads.submit(run, self._engine.complete, request))


def _to_call(request: lm15.Request) -> Call:
    messages = [{"role": "system", "content": str(request.system)}] if request.system else []
    for message in request.messages:
        texts = [part.text for part in message.parts if isinstance(part, lm15.TextPart)]
        if len(texts) < len(message.parts):
            raise ModelError("This engine sends text alone. For images or tools, use dspy.LM.")
        messages.append({"role": message.role, "content": "".join(texts)})
    config = request.config
    extensions: dict[str, Any] = dict(config.extensions or {})
    extensions.pop(_MUST_FINISH_THINKING, None)
    choices = tuple(extensions.pop("choices", ()))
    chosen = {"temperature": config.temperature, "top_p": config.top_p, "seed": config.seed}
    options = {name: value for name, value in chosen.items() if value is not None} | extensions
    if config.stop:
        options["stop"] = list(config.stop)
    if config.reasoning:
        options["reasoning_effort"] = "none" if config.reasoning.is_off else config.reasoning.effort
    response_format = _in_openai_form(config.response_format) if config.response_format else None
    return Call(messages, config.max_tokens or _DEFAULT_MAX_TOKENS, options, choices, response_format)


def _in_openai_form(wanted: dict[str, Any]) -> dict[str, Any]:
    if "schema" not in wanted:
        return dict(wanted)
    name = re.sub(r"[^A-Za-z0-9_-]", "_", wanted.get("name", "reply"))[:_LONGEST_SCHEMA_NAME]
    described = {"name": name, "strict": wanted.get("strict", True), "schema": wanted["schema"]}
    return {"type": "json_schema", "json_schema": described}
