"""Run any function's calls in batches, by running the function again after each batch.

In a pass, a call that the cache cannot answer is noted, and the function is abandoned there. The noted calls
go out as one batch, whose replies fill the cache, so that the next pass gets one call further.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import dspy

from .._cache import cache_key
from .._errors import ModelError
from .._reply import Call, Reply
from ._batcher import Batcher

Item = TypeVar("Item")
_UNFINISHED = object()


class _Deferred(BaseException):
    """Not an `Exception`, so that a module's own fallback cannot catch it and make other, needless calls."""


@dataclass
class _Pass:
    asked: set[str] = field(default_factory=set)
    missing: defaultdict[Batcher, dict[str, Call]] = field(default_factory=lambda: defaultdict(dict))


class ItemInPass:
    """One item's run within a pass."""

    def __init__(self, index: int, within: _Pass) -> None:
        self._index, self._pass = index, within
        self._samples: Counter[str] = Counter()
        self.is_deferred = False

    def sample_key(self, key: str) -> str:
        """A key for a call that wants a fresh sample, under which the next pass finds the same one."""
        self._samples[key] += 1
        return cache_key(key, self._index, self._samples[key])

    def reply(self, batcher: Batcher, key: str, call: Call) -> Reply:
        self._pass.asked.add(key)
        if reply := batcher.outcome(key):
            return reply
        self._pass.missing[batcher][key] = call
        self.is_deferred = True
        raise _Deferred

    def run(self, function: Callable[[Item], Any], item: Item) -> Any:
        try:
            # DSPy hands its settings on to the threads that a module starts.
            with dspy.context(code_prompting_batch_item=self):
                result = function(item)
        except _Deferred:
            return _UNFINISHED
        return _UNFINISHED if self.is_deferred else result


def current_item() -> ItemInPass | None:
    return dspy.settings.get("code_prompting_batch_item")


def in_passes(
    function: Callable[[Item], Any],
    items: Sequence[Item],
    run_all: Callable[[Callable[[int], Any], Sequence[int]], list[Any]],
) -> list[Any]:
    """The result for each item, with the calls of every `Model` that has `batch` set sent in batches.

    Args:
        function: Makes the calls for one item.
        items: What to call it on.
        run_all: Runs one pass. It works like `map`, and may use threads.
    """
    results: list[Any] = [_UNFINISHED] * len(items)
    waiting, sent = list(range(len(items))), set[str]()
    used: set[Batcher] = set()
    while waiting:
        now = _Pass()
        outcomes = run_all(lambda index, now=now: ItemInPass(index, now).run(function, items[index]), waiting)
        for index, outcome in zip(waiting, outcomes, strict=True):
            results[index] = outcome
        waiting = [index for index in waiting if results[index] is _UNFINISHED]
        if waiting and sent and sent.isdisjoint(now.asked):
            raise ModelError(
                "The program writes different prompts each time that it is run on the same problem, so it "
                "cannot use a batch's replies. Take the time or random values out of them, or drop --batch."
            )
        sent = {key for calls in now.missing.values() for key in calls}
        for batcher, calls in now.missing.items():
            used.add(batcher)
            # Calls that begin alike go side by side, so that the server's prefix cache hits.
            batcher.advance(dict(sorted(calls.items(), key=lambda keyed: keyed[1].texts)))
    for batcher in used:
        batcher.forget_failures()
    return results
