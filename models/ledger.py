"""What has been sent and spent, and the caps on it."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import reduce
from itertools import accumulate
from typing import Any, NamedTuple

from .calls import BudgetExceeded, Reply
from .endpoints import Price


class _Cost(NamedTuple):
    tokens: int = 0
    usd: float = 0.0

    @classmethod
    def of(cls, prompt_tokens: int, reply_tokens: int, price: Price | None) -> "_Cost":
        return cls(prompt_tokens + reply_tokens, price.of(prompt_tokens, reply_tokens) if price else 0.0)

    def plus(self, other: "_Cost") -> "_Cost":
        return _Cost(self.tokens + other.tokens, self.usd + other.usd)


class Ledger:
    """Counts the calls of the models that share it, and holds them to a budget.

    A call is sent only if its largest possible cost fits beside what is spent and what is in flight.
    A call whose reply was lost counts against the budget at that cost. Replies from the cache cost nothing.

    Args:
        budget_tokens: The most prompt and reply tokens to send.
        budget_usd: The most dollars to spend.

    Example:
        >>> Ledger(budget_usd=2).usage()["calls"]
        0
    """

    def __init__(self, *, budget_tokens: int | None = None, budget_usd: float | None = None) -> None:
        self.budget_tokens = budget_tokens
        self.budget_usd = budget_usd
        self._counts = dict.fromkeys(("calls", "prompt_tokens", "completion_tokens", "cached_tokens"), 0)
        self._spent = self._lost = _Cost()
        self._in_flight: list[_Cost] = []
        self._all_priced = True
        self._changed = threading.Condition()

    @property
    def has_budget(self) -> bool:
        return self.budget_tokens is not None or self.budget_usd is not None

    def usage(self) -> dict[str, Any]:
        """`cached_tokens` are prompt tokens that servers' prefix caches held. `usd` is None if unknown."""
        with self._changed:
            sent = self._counts["prompt_tokens"]
            share = 100 * self._counts["cached_tokens"] / sent if sent else 0.0
            return {
                **self._counts,
                "cached_share": share,
                "usd": self._spent.usd if self._all_priced else None,
            }

    @contextmanager
    def reserving(
        self, prompt_tokens: int, completion_tokens: int, price: Price | None
    ) -> Iterator[Callable[[], None]]:
        """Hold room in the budget for one call. Yields a function to call if its reply is lost."""
        claim = _Cost.of(prompt_tokens, completion_tokens, price)

        def forfeit() -> None:
            with self._changed:
                self._lost = self._lost.plus(claim)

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
        claims = accumulate((_Cost.of(*size, price) for size in sizes), _Cost.plus)
        with self._changed:
            return sum(not self._cap_passed_by(claim) for claim in claims)

    def record(self, reply: Reply, price: Price | None) -> None:
        with self._changed:
            self._counts["calls"] += 1
            for name in ("prompt_tokens", "completion_tokens", "cached_tokens"):
                self._counts[name] += getattr(reply, name)
            self._spent = self._spent.plus(_Cost.of(reply.prompt_tokens, reply.completion_tokens, price))
            self._all_priced &= price is not None

    def _cap_passed_by(self, claim: _Cost) -> str | None:
        if not self.has_budget:
            return None
        total = reduce(_Cost.plus, [self._spent, self._lost, claim, *self._in_flight])
        if self.budget_tokens is not None and total.tokens > self.budget_tokens:
            return "--budget-tokens"
        return "--budget-usd" if self.budget_usd is not None and total.usd > self.budget_usd else None
