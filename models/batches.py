"""Run any function's calls in batches, by running the function again after each batch.

In a pass, a call that the cache cannot answer is noted, and the function is abandoned there. The noted calls
go out as one batch, whose replies fill the cache, so that the next pass gets one call further.
"""

import json
import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import dspy
from httpx2 import Response
from pydantic import BaseModel, ValidationError

from ..support import write_text
from .cache import cache_key
from .calls import BatchPending, ModelCall, ModelError, Reply, Unanswered
from .endpoints import Price
from .sender import Sender
from .wire import Request

# The status given to a request that was never run, so that it is sent again.
_NOT_RUN = 503
# A request that expires or meets a temporary fault goes into this many batches before it counts as failed.
_MOST_TRIES = 3
_UNFINISHED = object()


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
            raise ModelError(f"{path} is damaged. Delete it to have that batch's calls sent again.") from None


def input_line(key: str, url: str, body: dict[str, Any]) -> str:
    return json.dumps({"custom_id": key, "method": "POST", "url": url, "body": body}) + "\n"


def read_output(content: bytes) -> dict[str, Response]:
    """The responses by their keys. An unreadable line, such as the last after a crash, is passed over."""
    responses = {}
    for text in content.splitlines():
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            line = json.loads(text)
            response, error = line.get("response") or {}, line.get("error")
            body = json.dumps({"error": error} if error else response.get("body"))
            responses[line["custom_id"]] = Response(int(response.get("status_code") or _NOT_RUN), text=body)
    return responses


class Batcher:
    """Gets one model's replies in batches, and puts them in the cache. Its records are kept in `parent`."""

    def __init__(self, sender: Sender, price: Price | None, parent: Path) -> None:
        self._sender, self._price, self._endpoint = sender, price, sender.endpoint
        self.folder = parent.expanduser() / cache_key(sender.identity)[:8]
        self.failures: dict[str, list[Exception]] = {}

    def advance(self, calls: dict[str, ModelCall]) -> None:
        """Get the outcome of one batch of these calls, which need not be all of them."""
        raise NotImplementedError

    def outcome(self, key: str) -> Reply | Exception | None:
        """The call's reply, or its error if it has failed for good, or None if it has yet to be sent."""
        errors = self.failures.get(key)
        is_final = errors and (len(errors) >= _MOST_TRIES or not isinstance(errors[-1], Unanswered))
        return self._sender.cache.get(key, Reply) or (errors[-1] if errors and is_final else None)

    def _requests(self, calls: dict[str, ModelCall]) -> dict[str, Request]:
        """Requests for the calls that are still open, as many as the budget allows, and at least one."""
        wire, ledger = self._sender.wire, self._sender.ledger
        requests = {key: wire.request(call) for key, call in calls.items() if not self.outcome(key)}
        return dict(list(requests.items())[: max(1, ledger.count_fitting(requests.values(), self._price))])

    def _keep_replies(self, batch: Batch, responses: dict[str, Response]) -> ModelError | None:
        """Cache every reply, and note every failure. Returns an error that should stop the run, if any."""
        sender, stop = self._sender, None
        paid = partial(sender.ledger.record, price=self._price)
        for key, response in responses.items():
            if key not in batch.requests or sender.cache.get(key, Reply):
                continue
            try:
                reply = sender.wire.read(batch.requests[key], response, paid)
            except ModelError as error:
                stop = error
            except dspy.LMError as error:
                self.failures.setdefault(key, []).append(error)
            else:
                if reply:
                    sender.cache.keep_reply(key, reply)
        return stop


class BatchFiles(Batcher):
    """Writes `N.requests.jsonl`, and stops the run until `N.replies.jsonl` is beside it.

    Each run is a new process, so it first reads all the replies in the folder. That tells it which calls
    have failed, and what the server has refused.
    """

    def advance(self, calls: dict[str, ModelCall]) -> None:
        self.failures.clear()
        number, stop, pending = 1, None, None
        while (record := self._path(number, "record.json")).exists():
            batch, replies = Batch.load(record), self._path(number, "replies.jsonl")
            if replies.exists():
                stop = self._keep_replies(batch, read_output(replies.read_bytes()))
            elif batch.requests.keys() & calls.keys():
                pending = pending or self._pending(number, batch)
            number += 1
        if any(map(self.outcome, calls)):
            return  # The program can now get further, and its next calls should join the next file.
        if pending:
            raise pending
        batch = Batch(requests=self._requests(calls))
        with self._sender.ledger.reserving(batch.requests.values(), self._price):
            lines = (input_line(key, f"/v1{sent.path}", sent.body) for key, sent in batch.requests.items())
            write_text(self._path(number, "requests.jsonl"), "".join(lines), private=True)
            batch.save(record)
        raise self._pending(number, batch, f"The last batch had an error: {stop}\n" if stop else "")

    def _path(self, number: int, kind: str) -> Path:
        return self.folder / f"{number}.{kind}"

    def _pending(self, number: int, batch: Batch, note: str = "") -> BatchPending:
        source, target = (str(self._path(number, f"{kind}.jsonl")) for kind in ("requests", "replies"))
        command = shlex.join(
            ["vllm", "run-batch", "-i", source, "-o", target, "--model", self._endpoint.name]
        )
        return BatchPending(
            f"{note}A batch is waiting in a file (calls: {len(batch.requests):,}). Run this, and then run "
            f"the same command again:\n{command}"
        )


class _Deferred(BaseException):
    """Not an `Exception`, so that a module's own fallback cannot catch it and make other, needless calls."""


class ItemInPass:
    """One item's run. It adds its calls' keys to `asked`, and the calls that have no reply to `missing`."""

    def __init__(self, index: int, asked: set[str], missing: dict[Batcher, dict[str, ModelCall]]) -> None:
        self._index, self._asked, self._missing = index, asked, missing
        self._samples, self.is_deferred = Counter[str](), False

    def sample_key(self, key: str) -> str:
        """A key for a call that wants a fresh sample, under which the next pass finds the same one."""
        self._samples[key] += 1
        return cache_key(key, self._index, self._samples[key])

    def reply(self, batcher: Batcher, key: str, call: ModelCall) -> Reply:
        self._asked.add(key)
        if isinstance(outcome := batcher.outcome(key), Reply):
            return outcome
        if outcome is None:
            self._missing.setdefault(batcher, {})[key], self.is_deferred = call, True
        raise outcome or _Deferred


def current_item() -> ItemInPass | None:
    return dspy.settings.get("code_prompting_batch_item")


def in_passes(
    function: Callable[[Any], Any], items: Sequence[Any], run_all: Callable[..., list[Any]]
) -> list[Any]:
    """The result of `function` for each item, while every `Model` that has `batch` set sends batches.

    `run_all` runs one pass. It works like `map`, and may use threads.
    """
    results: dict[int, Any] = dict.fromkeys(range(len(items)), _UNFINISHED)
    asked, sent, used = set[str](), set[str](), set[Batcher]()
    missing: dict[Batcher, dict[str, ModelCall]] = {}

    def run(index: int) -> Any:
        item = ItemInPass(index, asked, missing)
        # DSPy hands its settings on to the threads that a module starts.
        with suppress(_Deferred), dspy.context(code_prompting_batch_item=item):
            result = function(items[index])
            return _UNFINISHED if item.is_deferred else result
        return _UNFINISHED

    while waiting := [index for index, result in results.items() if result is _UNFINISHED]:
        asked.clear()
        results |= zip(waiting, run_all(run, waiting), strict=True)
        if missing and sent and sent.isdisjoint(asked):
            raise ModelError(
                "The program writes different prompts each time that it is run on the same problem, so it "
                "cannot use a batch's replies. Take the time or random values out of them, or drop --batch."
            )
        sent = {key for calls in missing.values() for key in calls}
        for batcher in list(missing):
            used.add(batcher)
            batcher.folder.mkdir(parents=True, exist_ok=True)
            with suppress(PermissionError):  # A folder that another user owns is theirs to share.
                batcher.folder.chmod(0o700)
            # Calls that begin alike go side by side, so that the server's prefix cache hits.
            batcher.advance(dict(sorted(missing.pop(batcher).items(), key=lambda keyed: keyed[1].texts)))
    for batcher in used:
        batcher.failures.clear()  # Another run may try them again.
    return list(results.values())
