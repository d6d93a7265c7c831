"""What has been sent and spent, and the caps on it."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from .calls import Reply
from .catalogue import Price
from .errors import BudgetExceeded


class _Claim(NamedTuple):
    """The most that a call can cost."""

    tokens: int
    usd: float


class Ledger:
    """Counts the calls of the models that share it, and holds them to a budget.

    A call is sent only if its largest possible cost fits beside what is spent and what is in flight.
    A call whose reply was lost counts against the budget at that cost. Replies from the cache cost nothing.

    Args:
        budget_tokens: The most prompt and reply tokens to send.
        budget_usd: The most dollars to spend.

    Example:
        >>> ledger = Ledger(budget_usd=2)
        >>> model = Model("openai/gpt-6-luna", ledger=ledger)
        >>> ledger.usage()["calls"]
        0
    """

    def __init__(self, *, budget_tokens: int | None = None, budget_usd: float | None = None) -> None:
        self.budget_tokens = budget_tokens
        self.budget_usd = budget_usd
        self._counts = dict.fromkeys(("calls", "prompt_tokens", "completion_tokens", "cached_tokens"), 0)
        self._usd = 0.0
        self._all_priced = True
        self._in_flight: list[_Claim] = []
        self._lost = _Claim(0, 0.0)
        self._changed = threading.Condition()

    @property
    def has_budget(self) -> bool:
        return self.budget_tokens is not None or self.budget_usd is not None

    def usage(self) -> dict[str, Any]:
        """`cached_tokens` are prompt tokens that servers' prefix caches held. `usd` is None if unknown."""
        with self._changed:
            sent = self._counts["prompt_tokens"]
            share = 100 * self._counts["cached_tokens"] / sent if sent else 0.0
            return {**self._counts, "cached_share": share, "usd": self._usd if self._all_priced else None}

    @contextmanager
    def reserving(
        self, prompt_tokens: int, completion_tokens: int, price: Price | None
    ) -> Iterator[Callable[[], None]]:
        """Hold room in the budget for one call. Yields a function to call if its reply is lost."""
        claim = _Claim(
            prompt_tokens + completion_tokens,
            price.of(prompt_tokens, completion_tokens) if price else 0.0,
        )

        def forfeit() -> None:
            with self._changed:
                self._lost = _Claim(self._lost.tokens + claim.tokens, self._lost.usd + claim.usd)

        with self._changed:
            while flag := self._cap_passed_by(claim):
                if not self._in_flight:
                    raise BudgetExceeded(
                        f"Stopped at the {flag} cap. Every reply so far is cached: run the same command "
                        f"again, with a higher {flag} or none, and it goes on from here."
                    )
                self._changed.wait()
            self._in_flight.append(claim)
        try:
            yield forfeit
        finally:
            with self._changed:
                self._in_flight.remove(claim)
                self._changed.notify_all()

    def calls_that_fit(self, sizes: Iterable[tuple[int, int]], price: Price | None) -> int:
        """How many of the first calls the budget can hold at once, given their prompt and reply tokens."""
        calls, tokens, usd = 0, 0, 0.0
        with self._changed:
            for size in sizes:
                tokens, usd = tokens + sum(size), usd + (price.of(*size) if price else 0.0)
                if self._cap_passed_by(_Claim(tokens, usd)):
                    break
                calls += 1
        return calls

    def record(self, reply: Reply, price: Price | None) -> None:
        with self._changed:
            self._counts["calls"] += 1
            for name in ("prompt_tokens", "completion_tokens", "cached_tokens"):
                self._counts[name] += getattr(reply, name)
            self._usd += price.of(reply.prompt_tokens, reply.completion_tokens) if price else 0.0
            self._all_priced &= price is not None

    def _cap_passed_by(self, claim: _Claim) -> str | None:
        if not self.has_budget:
            return None
        claims = [claim, self._lost, *self._in_flight]
        spent = self._counts["prompt_tokens"] + self._counts["completion_tokens"]
        if (
            self.budget_tokens is not None
            and spent + sum(tokens for tokens, _ in claims) > self.budget_tokens
        ):
            return "--budget-tokens"
        if self.budget_usd is not None and self._usd + sum(usd for _, usd in claims) > self.budget_usd:
            return "--budget-usd"
        return None
