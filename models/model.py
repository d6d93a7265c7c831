"""The language model that users hand to DSPy."""

from pathlib import Path
from typing import Any

import dspy
from dspy.clients.base_lm import LM_CLASS_STATE_KEY

from ..support import InputError, cache_directory
from .endpoints import DEFAULT_MODEL, Price, can_batch, known_price, resolve_endpoint
from .engine import AsyncEngine, Engine, calling
from .ledger import Ledger

_MOST_SECONDS = 1_000_000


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
        if concurrency is not None and not 1 <= concurrency <= 1000:
            raise InputError(f"Concurrency must be from 1 to 1000, not {concurrency}.")
        if not 0 < timeout <= _MOST_SECONDS:
            raise InputError(
                f"--timeout must be above 0 and at most {_MOST_SECONDS:,} seconds, not {timeout}."
            )
        endpoint = resolve_endpoint(name, base_url, trusted=trust_address)
        if batch and not can_batch(name):
            raise InputError(f"{name} takes no batches. Drop --batch, or use openai/, azure/ or vllm/.")
        self.batch = bool(batch)
        self.ledger = ledger or Ledger()
        self.concurrency = concurrency or endpoint.concurrency
        self.price = price or known_price(name)
        self._own_engine = Engine(
            endpoint,
            cache_dir=cache_directory(cache_dir),
            ledger=self.ledger,
            concurrency=self.concurrency,
            price=self.price,
            context=context_tokens,
            base_model=base_model,
            timeout=timeout,
            batch=batch,
        )
        self.batch_price = self._own_engine.batch_price
        if self.ledger.budget_usd is not None and self.price is None:
            raise InputError(
                f"The price of {name} is unknown, so --budget-usd cannot be kept. Give it in dollars per "
                "million tokens with --price PROMPT,COMPLETION, or use --budget-tokens."
            )
        self._given_context = context_tokens
        # The engine caches and retries, with a key and a policy that DSPy's own lack.
        super().__init__(
            name,
            engine=self._own_engine,
            async_engine=AsyncEngine(self._own_engine),
            temperature=0.0,
            cache=False,
            num_retries=0,
        )

    def __call__(self, prompt: Any = None, **options: Any) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        with calling(self, options):
            return super().__call__(prompt, **options)

    async def acall(self, prompt: Any = None, **options: Any) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        with calling(self, options):
            return await super().acall(prompt, **options)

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
        return self._own_engine.context_tokens()

    def max_output_tokens(self) -> int | None:
        """The model's own limit on a reply, if that is listed. No request asks for more."""
        return self._own_engine.listed.get("max_output_tokens")

    def most_reply_tokens(self, max_tokens: int) -> int:
        """The most tokens that a reply with this cap can be charged for, with the model's thinking."""
        return self._own_engine.wire.most_reply_tokens(max_tokens)

    def describe(self) -> dict[str, Any]:
        """The arguments that say which model this is. They hold no secret."""
        engine = self._own_engine
        return {
            "name": f"{engine.endpoint.provider}/{engine.endpoint.name}",
            "base_url": engine.endpoint.address or None,
            "base_model": engine.base_model,
            "context_tokens": self._given_context,
        }
