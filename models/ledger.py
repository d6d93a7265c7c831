"""What has been sent and spent, and the caps on it."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

from .calls import BudgetExceeded, Reply, ReplyLost
from .endpoints import Price
from .wire import Request

_TOKENS = ("prompt_tokens", "completion_tokens", "cached_tokens")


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
        self.budget_tokens, self.budget_usd = budget_tokens, budget_usd
        self._paid, self._lost = Counter[str](), Counter[str]()
        self._in_flight: list[Counter[str]] = []
        self._changed = threading.Condition()

    @property
    def has_budget(self) -> bool:
        return self.budget_tokens is not None or self.budget_usd is not None

    def usage(self) -> dict[str, Any]:
        """`cached_tokens` are prompt tokens that servers' prefix caches held. `usd` is None if unknown."""
        with self._changed:
            usage: dict[str, Any] = {name: self._paid[name] for name in ("calls", *_TOKENS)}
            usage["cached_share"] = 100 * usage["cached_tokens"] / (usage["prompt_tokens"] or 1)
            return usage | {"usd": None if self._paid["unpriced"] else float(self._paid["usd"])}

    def record(self, reply: Reply, price: Price | None) -> None:
        with self._changed:
            self._paid.update(_cost(reply.prompt_tokens, reply.completion_tokens, price))
            self._paid.update({name: getattr(reply, name) for name in _TOKENS})
            self._paid.update(calls=1, unpriced=price is None)

    @contextmanager
    def reserving(self, requests: Iterable[Request], price: Price | None) -> Iterator[None]:
        """Hold room in the budget for the most that the requests could cost."""
        claim = sum((_cost(each.most_prompt_tokens, each.cap, price) for each in requests), Counter[str]())
        with self._changed:
            while unit := self._cap_passed_by(claim):
                if not self._in_flight:
                    raise BudgetExceeded(
                        f"Stopped at the --budget-{unit} cap. Every reply so far is cached: run the same "
                        f"command again, with a higher --budget-{unit} or none, and it goes on from here."
                    )
                self._changed.wait()
            self._in_flight.append(claim)
        try:
            yield
        except ReplyLost:
            with self._changed:
                self._lost += claim
            raise
        finally:
            with self._changed:
                self._in_flight.remove(claim)
                self._changed.notify_all()

    def count_fitting(self, requests: Iterable[Request], price: Price | None) -> int:
        """How many of the first requests the budget can hold at once."""
        claims = accumulate(_cost(each.most_prompt_tokens, each.cap, price) for each in requests)
        with self._changed:
            return sum(not self._cap_passed_by(claim) for claim in claims)

    def _cap_passed_by(self, claim: Counter[str]) -> str | None:
        for unit, cap in (("tokens", self.budget_tokens), ("usd", self.budget_usd)):
            costs = (self._paid, self._lost, claim, *self._in_flight)
            if cap is not None and sum(cost[unit] for cost in costs) > cap:
                return unit
        return None


def _cost(prompt_tokens: int, reply_tokens: int, price: Price | None) -> Counter[str]:
    usd: Any = price.of(prompt_tokens, reply_tokens) if price else 0
    return Counter(tokens=prompt_tokens + reply_tokens, usd=usd)
