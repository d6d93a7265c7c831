"""What every way of sending a batch shares: a record of what was sent, and the reading of its output."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import dspy
from pydantic import BaseModel, ValidationError

from ...support import write_text
from .._cache import Cache
from .._catalogue import Price
from .._errors import ModelError, Unanswered
from .._ledger import Ledger
from .._reply import Call, Reply
from ..servers import Endpoint, Request, Wire
from ._lines import OutputLine

# A request that expires or meets a temporary fault goes into this many batches before it counts as failed.
_MOST_TRIES = 3


class Batch(BaseModel):
    """A batch's requests by their cache keys, and the ids that a Batch API has given it so far."""

    requests: dict[str, Request]
    file_id: str = ""
    batch_id: str = ""

    def save(self, path: Path) -> None:
        write_text(path, self.model_dump_json())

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

    @abstractmethod
    def advance(self, calls: dict[str, Call]) -> None:
        """Get the outcome of one batch of these calls, which need not be all of them."""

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
        stop = None
        for key, status, content in lines:
            if key not in batch.requests or self.cache.reply(key):
                continue
            try:
                reply = self.wire.read(batch.requests[key], status, content, self._note_payment)
            except ModelError as error:
                stop = error
            except dspy.LMError as error:
                self._note_failure(key, error)
            else:
                if reply:
                    self.cache.keep_reply(key, reply)
        return stop

    def _note_payment(self, reply: Reply) -> None:
        self.ledger.record(reply, self.price)

    def _note_failure(self, key: str, error: Exception) -> None:
        self._tries[key] += 1
        if not isinstance(error, Unanswered) or self._tries[key] >= _MOST_TRIES:
            self._failures[key] = error
