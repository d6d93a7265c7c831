"""The language model that users hand to DSPy."""

import asyncio
import json
import re
import uuid
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import ContextVar, copy_context
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import dspy
from dspy import lm15
from dspy.clients.base_lm import LM_CLASS_STATE_KEY

from ..support import CodePromptingError, InputError, cache_directory
from .batches import BatchFiles, BatchService
from .cache import cache_key
from .calls import CallFailed, ModelCall, ModelError, Reply
from .endpoints import DEFAULT_MODEL, Endpoint, Price, can_batch, known_price
from .ledger import Ledger
from .sender import Sender

_MOST_SECONDS, _MOST_CONCURRENCY = 1_000_000, 1000
_DEFAULT_MAX_TOKENS, _LONGEST_SCHEMA_NAME = 1024, 64
# An option of a call, for which a reply that is cut off while thinking is a failure, and not a short reply.
_MUST_FINISH_THINKING = "must_finish_thinking"
# What DSPy's request does not carry of a call: whether it may be cached, its rollout id, and a count for `n`.
_sampling: ContextVar[tuple[bool, Any, "count[int]"]] = ContextVar("sampling")
# asyncio's own pool has a thread or so for each core, which is too few for calls that only wait.
_WAITING_THREADS = ThreadPoolExecutor(_MOST_CONCURRENCY)


async def in_thread(function: Callable[..., Any], /, *given: Any, **named: Any) -> Any:
    """Await a function that calls models, so that sync and async calls share the cache, slots and ledger."""
    return await asyncio.wrap_future(_WAITING_THREADS.submit(copy_context().run, function, *given, **named))


def answering_with(stand_in: Callable[[Any, ModelCall, Reply | None], Reply]) -> AbstractContextManager[None]:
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


class Model(dspy.BaseLM):
    """A DSPy language model with a disk cache, a budget and, for `local/` names, a server of its own.

    Args:
        name: `KIND/NAME`, where the kind is `local`, `openai`, `azure`, `anthropic`, `gemini`, `openrouter`,
            `vllm` or `ollama`. A local name is a hub id or a path, and an Azure one is a deployment.
        base_url: The server's address. Keys come from the environment.
        cache_dir: Where replies are kept. The default is `CODE_PROMPTING_CACHE_DIR`, or the user's cache.
        ledger: Counts the calls and holds the budget. Models may share one.
        concurrency: Calls in flight at once. The default suits the kind of server.
        price: Overrides the listed price, or gives one where none is known.
        context_tokens: The size of the context, where the server does not report it.
        base_model: Send a plain transcript to a model that has no chat template.
        timeout: Seconds to wait for a reply.
        trust_address: If false, `base_url` gets no key unless the environment names that address too.
        batch: Have `evaluate` and `predict` send their calls in batches. For `openai/` and `azure/` these go
            to the Batch API, at half price. For `vllm/` they are files for `vllm run-batch`, in the folder
            given here or else in `batches/`. Other calls, such as an optimizer's, are sent as usual.

    Example:
        >>> model = Model("openai/gpt-3.5-turbo", ledger=Ledger(budget_usd=2))
        >>> model.price
        Price(prompt=0.5, completion=1.5)
    """

    def __init__(
        self,
        name: str = DEFAULT_MODEL,
        *,
        base_url: str | None = None,
        cache_dir: str | Path | None = None,
        ledger: Ledger | None = None,
        concurrency: int | None = None,
        price: Price | None = None,
        context_tokens: int | None = None,
        base_model: bool = False,
        timeout: float = 600,
        trust_address: bool = True,
        batch: bool | str | Path = False,
    ) -> None:
        if concurrency is not None and not 1 <= concurrency <= _MOST_CONCURRENCY:
            raise InputError(f"Concurrency must be from 1 to {_MOST_CONCURRENCY}, not {concurrency}.")
        if not 0 < timeout <= _MOST_SECONDS:
            raise InputError(f"--timeout must be above 0 and at most {_MOST_SECONDS:,}, not {timeout}.")
        about: dict[str, Any] = {"base_model": base_model, "context_tokens": context_tokens}
        endpoint = Endpoint(name, base_url, trusted=trust_address, **about)
        named = {"name": f"{endpoint.provider}/{endpoint.name}", "base_url": endpoint.address or None}
        self._description = named | about
        self.concurrency = endpoint.concurrency = concurrency or endpoint.concurrency
        self.ledger, self.batch = ledger or Ledger(), bool(batch)
        price = price or known_price(name)
        self.price = self.batch_price = price
        if batch and not can_batch(name):
            raise InputError(f"{name} takes no batches. Drop --batch, or use openai/, azure/ or vllm/.")
        if self.ledger.budget_usd is not None and price is None:
            raise InputError(
                f"The price of {name} is unknown, so --budget-usd cannot be kept. Give it in dollars per "
                "million tokens with --price PROMPT,COMPLETION, or use --budget-tokens."
            )
        self._sender = sender = Sender(endpoint, timeout, cache_directory(cache_dir), self.ledger, price)
        if endpoint.provider in ("openai", "azure"):
            self.batch_price = price and Price(price.prompt / 2, price.completion / 2)
            self._batcher = BatchService(sender, self.batch_price, sender.cache.folder / "batches")
        else:
            self._batcher = BatchFiles(sender, price, Path("batches" if batch is True else str(batch)))
        # DSPy calls its engine's `complete`, and its JSON adapter reads the other two.
        takes_schemas = {"supports_response_schema": True, "supported_params": {"response_format"}}
        engine: Any = SimpleNamespace(complete=self._complete, **takes_schemas)
        # The sender caches and retries, with a key and a policy that DSPy's own lack.
        super().__init__(name, engine=engine, temperature=0.0, cache=False, num_retries=0)

    def __call__(self, prompt: Any = None, **options: Any) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        rollout_id = options.get("rollout_id")
        rollout_id = self.kwargs.get("rollout_id") if rollout_id is None else rollout_id
        token = _sampling.set((options.get("cache") is not False, rollout_id, count()))
        try:
            return super().__call__(prompt, **options)
        except dspy.LMUnexpectedError as error:
            # DSPy wraps any error that is not its own kind, which would show the user a traceback.
            if isinstance(error.__cause__, CodePromptingError):
                raise error.__cause__ from None
            raise
        finally:
            _sampling.reset(token)

    async def acall(self, prompt: Any = None, **options: Any) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        return await in_thread(self, prompt, **options)

    def dump_state(self) -> dict[str, Any]:
        """What DSPy saves of a predictor's model. It holds no secret."""
        own_class = f"{__package__}.Model"
        return {LM_CLASS_STATE_KEY: own_class, **self.describe(), "kwargs": dict(self.kwargs)}

    @classmethod
    def load_state(cls, state: dict[str, Any], *, allow_custom_lm_class: bool = False) -> dspy.BaseLM:
        """The model that `dump_state` saved. An address that only the file names is sent no key."""
        given = {name: value for name, value in state.items() if name not in (LM_CLASS_STATE_KEY, "kwargs")}
        return cls(**given, trust_address=False).copy(**state["kwargs"])

    def __deepcopy__(self, _: Any) -> dspy.BaseLM:
        """DSPy's optimizers copy programs freely, and all the copies must share one ledger and server."""
        return self.copy()

    def context_tokens(self) -> int | None:
        """How many tokens a prompt and its reply may hold together, if that is known."""
        has_stand_in = dspy.settings.get("code_prompting_stand_in")
        return self._sender.context_tokens(self._sender.known_context if has_stand_in else None)

    def max_output_tokens(self) -> int | None:
        """The model's own limit on a reply, if that is listed. No request asks for more."""
        return self._sender.endpoint.listed.get("max_output_tokens")

    def most_reply_tokens(self, max_tokens: int) -> int:
        """The most tokens that a reply with this cap can be charged for, with the model's thinking."""
        return self._sender.wire.most_reply_tokens(max_tokens)

    def describe(self) -> dict[str, Any]:
        """The arguments that say which model this is. They hold no secret."""
        return dict(self._description)

    def is_batching(self) -> bool:
        """Whether a call made here and now would go into a batch."""
        return self.batch and bool(dspy.settings.get("code_prompting_batch_reply"))

    def _complete(self, request: lm15.Request) -> lm15.Response:
        call, cache = _as_call(request), self._sender.cache
        key = self._key(call)
        if stand_in := dspy.settings.get("code_prompting_stand_in"):
            reply = stand_in(self, call, cache.get(key, Reply) if key and cache.path.exists() else None)
        elif key and self.is_batching():
            reply = dspy.settings.code_prompting_batch_reply(self._batcher, key, call)
        else:
            keeps_nothing = dspy.settings.get("code_prompting_keeps_nothing")
            reply = self._sender.reply(call, None if keeps_nothing else key)
        if reply.was_cut_while_thinking and (request.config.extensions or {}).get(_MUST_FINISH_THINKING):
            raise CallFailed(
                f"{self.model} spent most of {reply.completion_tokens:,} tokens on thinking, and was cut "
                "off. It can be given no more room, so use another model, or a larger context."
            )
        response = lm15.Response(
            id=key or uuid.uuid4().hex,  # Responses with one id were paid for once.
            model=request.model,
            message=lm15.Message.assistant(lm15.TextPart(reply.text)),
            finish_reason=reply.finish,
            usage=lm15.Usage(input_tokens=reply.prompt_tokens, output_tokens=reply.completion_tokens),
        )
        if listener := dspy.settings.get("on_model_call"):
            listener(self, request, response)
        return response

    def _key(self, call: ModelCall) -> str | None:
        """The call's key in the cache, or None if it wants a sample that no rerun could ask for again."""
        parts: list[Any] = [self._sender.identity, call.messages, call.max_tokens, call.options, call.choices]
        if call.response_format:
            # As text, because the order of a schema's fields changes the reply, and keys are sorted.
            parts.append(json.dumps(call.response_format))
        key = cache_key(*parts)
        uses_cache, rollout_id, numbers = _sampling.get()
        if not call.options.get("temperature") or "seed" in call.options:
            return key
        if uses_cache and rollout_id is not None:
            return cache_key(*parts, [repr(rollout_id), next(numbers)])
        samples: Any = dspy.settings.get("code_prompting_samples")
        if self.is_batching():  # A batch's replies can reach the program only through the cache.
            return cache_key(key, dspy.settings.code_prompting_batch_item, next(samples[key]) + 1)
        return cache_key(key, next(samples[key])) if uses_cache and samples is not None else None


def _as_call(request: lm15.Request) -> ModelCall:
    messages = [{"role": "system", "content": str(request.system)}] if request.system else []
    for message in request.messages:
        texts = [part.text for part in message.parts if isinstance(part, lm15.TextPart)]
        if len(texts) < len(message.parts):
            raise ModelError("This model is sent text alone. For images or tools, use dspy.LM.")
        messages.append({"role": message.role, "content": "".join(texts)})
    config = request.config
    chosen = {"temperature": config.temperature, "top_p": config.top_p, "seed": config.seed}
    options: dict[str, Any] = {name: value for name, value in chosen.items() if value is not None}
    options |= config.extensions or {}
    options.pop(_MUST_FINISH_THINKING, None)
    choices = tuple(options.pop("choices", ()))
    if config.stop:
        options["stop"] = list(config.stop)
    if config.reasoning:
        options["reasoning_effort"] = "none" if config.reasoning.is_off else config.reasoning.effort
    wanted: Any = config.response_format or None
    if wanted and "schema" in wanted:
        name = re.sub(r"[^A-Za-z0-9_-]", "_", wanted.get("name", "reply"))[:_LONGEST_SCHEMA_NAME]
        described = {"name": name, "strict": wanted.get("strict", True), "schema": wanted["schema"]}
        wanted = {"type": "json_schema", "json_schema": described}
    return ModelCall(messages, config.max_tokens or _DEFAULT_MAX_TOKENS, options, choices, wanted)
