"""Run any function's calls in batches, by running the function again after each batch.

In a pass, a call that the cache cannot answer is noted, and the function is abandoned there. The noted calls
go out as one batch, whose replies fill the cache, so that the next pass gets one call further.
"""

import json
import shlex
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import dspy
from pydantic import BaseModel, ValidationError

from ..support import write_text
from .cache import Cache, cache_key
from .calls import BatchPending, Call, ModelError, Reply, Unanswered
from .endpoints import Endpoint, Price
from .ledger import Ledger
from .wire import Request, Wire

# The status given to a request that was never run, so that it is sent again.
_NOT_RUN = 503
# A request that expires or meets a temporary fault goes into this many batches before it counts as failed.
_MOST_TRIES = 3
Item = TypeVar("Item")
_UNFINISHED = object()


class OutputLine(NamedTuple):
    """What the server would have answered to the request whose `custom_id` is `key`."""

    key: str
    status: int
    content: bytes


def input_line(key: str, url: str, body: dict[str, Any]) -> bytes:
    return json.dumps({"custom_id": key, "method": "POST", "url": url, "body": body}).encode() + b"\n"


def output_lines(content: bytes) -> Iterator[OutputLine]:
    """A line that cannot be read, such as the last one after a crash, is passed over."""
    for text in content.splitlines():
        try:
            line = json.loads(text)
            response, error = line.get("response") or {}, line.get("error")
            status = int(response.get("status_code") or _NOT_RUN)
            body = {"error": error} if error else response.get("body")
            yield OutputLine(str(line["custom_id"]), status, json.dumps(body).encode())
        except (ValueError, LookupError, TypeError, AttributeError):
            continue


class Batch(BaseModel):
    """A batch's requests by their cache keys, and the ids that a Batch API has given it so far."""

    requests: dict[str, Request]
    file_id: str = ""
    batch_id: str = ""

    def save(self, path: Path) -> None:
        write_text(path, self.model_dump_json(), private=True)

    @classmethod
    def load(cls, path: Path) -> "Batch":
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError:
            raise ModelError(
                f"{path}, the record of a batch, is damaged. Delete it to have those calls sent again."
            ) from None


@dataclass(eq=False)
class Batcher(ABC):
    """Gets one model's replies in batches, and puts them in the cache. It keeps its records in `folder`."""

    endpoint: Endpoint
    wire: Wire
    cache: Cache
    ledger: Ledger
    price: Price | None
    folder: Path

    def __post_init__(self) -> None:
        self._failures: dict[str, Exception] = {}
        self._tries: Counter[str] = Counter()

    def advance(self, calls: dict[str, Call]) -> None:
        """Get the outcome of one batch of these calls, which need not be all of them."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with suppress(PermissionError):  # A folder that another user owns is theirs to share.
            self.folder.chmod(0o700)
        self._advance(calls)

    @abstractmethod
    def _advance(self, calls: dict[str, Call]) -> None: ...

    def outcome(self, key: str) -> Reply | None:
        """The call's reply, or None if it has yet to be sent. Raises if the call has failed for good."""
        reply = self.cache.reply(key)
        if reply is None and key in self._failures:
            raise self._failures[key]
        return reply

    def forget_failures(self) -> None:
        """Let calls that have failed be tried again."""
        self._failures.clear()
        self._tries.clear()

    def _is_open(self, key: str) -> bool:
        return key not in self._failures and not self.cache.reply(key)

    def _requests(self, calls: dict[str, Call]) -> dict[str, Request]:
        """Requests for the calls that are still open, as many as the budget allows, and at least one."""
        requests = {key: self.wire.request(call) for key, call in calls.items() if self._is_open(key)}
        sizes = [(request.most_prompt_tokens, request.cap) for request in requests.values()]
        return dict(list(requests.items())[: max(1, self.ledger.calls_that_fit(sizes, self.price))])

    def _reserving(self, batch: Batch) -> AbstractContextManager[object]:
        requests = batch.requests.values()
        prompt_tokens = sum(request.most_prompt_tokens for request in requests)
        return self.ledger.reserving(prompt_tokens, sum(request.cap for request in requests), self.price)

    def _keep_replies(self, batch: Batch, lines: Iterable[OutputLine]) -> ModelError | None:
        """Cache every reply, and note every failure. Returns an error that should stop the run, if any."""
        stop, paid = None, partial(self.ledger.record, price=self.price)
        for key, status, content in lines:
            if key not in batch.requests or self.cache.reply(key):
                continue
            try:
                reply = self.wire.read(batch.requests[key], status, content, paid)
            except ModelError as error:
                stop = error
            except dspy.LMError as error:
                self._note_failure(key, error)
            else:
                if reply:
                    self.cache.keep_reply(key, reply)
        return stop

    def _note_failure(self, key: str, error: Exception) -> None:
        self._tries[key] += 1
        if not isinstance(error, Unanswered) or self._tries[key] >= _MOST_TRIES:
            self._failures[key] = error


class BatchFiles(Batcher):
    """Writes `N.requests.jsonl`, and stops the run until `N.replies.jsonl` is beside it.

    Each run is a new process, so it first reads all the replies in the folder. That tells it which calls
    have failed, and what the server has refused.
    """

    def _advance(self, calls: dict[str, Call]) -> None:
        self.forget_failures()
        unanswered: dict[int, Batch] = {}
        number, stop = 1, None
        while (record := self._path(number, "record.json")).exists():
            batch, replies = Batch.load(record), self._path(number, "replies.jsonl")
            if replies.exists():
                stop = self._keep_replies(batch, output_lines(replies.read_bytes()))
            else:
                unanswered[number] = batch
            number += 1
        if not all(map(self._is_open, calls)):
            return  # The program can now get further, and its next calls should join the next file.
        for earlier, batch in unanswered.items():
            if batch.requests.keys() & calls.keys():
                raise self._pending(earlier, batch)
        batch = Batch(requests=self._requests(calls))
        with self._reserving(batch):
            lines = (input_line(key, f"/v1{sent.path}", sent.body) for key, sent in batch.requests.items())
            write_text(self._path(number, "requests.jsonl"), b"".join(lines).decode(), private=True)
            batch.save(record)
        raise self._pending(number, batch, f"The last batch had an error: {stop}\n" if stop else "")

    def _path(self, number: int, kind: str) -> Path:
        return self.folder / f"{number}.{kind}"

    def _pending(self, number: int, batch: Batch, note: str = "") -> BatchPending:
        files = (str(self._path(number, f"{kind}.jsonl")) for kind in ("requests", "replies"))
        command = ["vllm", "run-batch", "-i", next(files), "-o", next(files), "--model", self.endpoint.name]
        return BatchPending(
            f"{note}A batch is waiting in a file (calls: {len(batch.requests):,}). Run this, and then run "
            f"the same command again:\n{shlex.join(command)}"
        )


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
