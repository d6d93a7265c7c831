"""Batches through the Batch API of OpenAI or Azure."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import openai
from filelock import FileLock

from ..support import report_progress
from .batches import Batch, Batcher, input_line, output_lines
from .cache import cache_key
from .calls import Call, ModelError, Unanswered, estimate_tokens
from .client import open_client
from .responses import explain, read_fault
from .wire import Request

_MOST_REQUESTS, _MOST_BYTES = 50_000, 190_000_000
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.1, 60.0
_TRANSFER_SECONDS = 600
_LONGEST_QUEUE_PAUSE = 600.0
# Files are deleted once they are read. Those of a run that never comes back expire as late as is allowed.
_EXPIRY = {"anchor": "created_at", "seconds": 30 * 24 * 3600}
_QUEUE_FULL = "token_limit_exceeded"
_QUEUE_LIMIT = re.compile(r"limit(?::| is| of) (\d[\d,]*)", re.I)
# How often to wait for a queue in which no other batch shows, before taking it to be too small.
_MOST_BLIND_WAITS = 5
_ENDED = ("completed", "failed", "expired", "cancelled")
_RESUME = "Run the same command again: it picks up any batch that was submitted."


class _QueueFull(Exception):
    """The account may have only so many tokens waiting. The arguments are the batch and the reason."""


class BatchService(Batcher):
    """Submits one batch at a time, and waits for it.

    A batch's record is saved before the batch is created, and deleted once its replies are in the cache.
    So a run that is stopped at any point finds its batch again, and does not pay for a second.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self._most_requests, self._queue_tokens = _MOST_REQUESTS, 0
        self._blind_waits, self._queue_pauses = 0, _pauses(_LONGEST_QUEUE_PAUSE)

    def _advance(self, calls: dict[str, Call]) -> None:
        with self._explaining():
            try:
                self._run_batch(calls)
            except _QueueFull as full:
                self._make_way(*full.args)

    def _run_batch(self, calls: dict[str, Call]) -> None:
        with ExitStack() as reserved:
            # The lock keeps two processes from submitting the same calls.
            with FileLock(self.folder / "submitting.lock", mode=0o600):
                batch = self._earlier_batch(calls)
                if batch is None:
                    batch, lines = self._new_batch(calls)
                    if not lines:
                        return
                    reserved.enter_context(self._reserving(batch))
                    batch.file_id = self._upload(lines)
                    batch.save(self._record(batch))
                elif not batch.batch_id:
                    batch.batch_id = self._find_by_file(batch.file_id)
                    if not batch.batch_id:
                        self._discard(batch)
                        return
                batch.batch_id = batch.batch_id or self._create(batch)
                batch.save(self._record(batch))
            self._collect(batch, self._wait_for(batch))

    @cached_property
    def _client(self) -> Any:
        return open_client(self.endpoint, _TRANSFER_SECONDS)

    def _record(self, batch: Batch) -> Path:
        return self.folder / f"{cache_key(batch.file_id)[:16]}.json"

    def _url(self, request: Request) -> str:
        return request.path if self.endpoint.provider == "azure" else f"/v1{request.path}"

    def _earlier_batch(self, calls: dict[str, Call]) -> Batch | None:
        batches = map(Batch.load, sorted(self.folder.glob("*.json")))
        return next((batch for batch in batches if batch.requests.keys() & calls.keys()), None)

    def _new_batch(self, calls: dict[str, Call]) -> tuple[Batch, bytearray]:
        """As many of the calls as one file can hold, and that file."""
        # On Azure, a deployment takes either batches or single calls.
        deployment = self.endpoint.provider == "azure" and os.environ.get("AZURE_OPENAI_BATCH_DEPLOYMENT")
        batch, lines, tokens = Batch(requests={}), bytearray(), 0
        for key, request in self._requests(calls).items():
            body = request.body | {"model": deployment or self.endpoint.name}
            line = input_line(key, self._url(request), body)
            tokens += estimate_tokens(*request.call.texts)
            is_full = len(batch.requests) == self._most_requests or len(lines) + len(line) > _MOST_BYTES
            if lines and (is_full or 0 < self._queue_tokens < tokens):
                break
            batch.requests[key] = request
            lines += line
        return batch, lines

    def _upload(self, lines: bytearray) -> str:
        content = ("code-prompting.jsonl", bytes(lines))
        file = _with_expiry(self._client.files.create, "expires_after", file=content, purpose="batch")
        pauses = _pauses(_LONGEST_POLL_SECONDS)
        # Azure imports a file before a batch can use it.
        while str(file.status).lower() in ("pending", "running"):
            time.sleep(next(pauses))
            file = self._client.files.retrieve(file.id)
        return file.id

    def _create(self, batch: Batch) -> str:
        url = self._url(next(iter(batch.requests.values())))
        try:
            # A retry could create a second batch, if only the response to the first was lost.
            batches = self._client.with_options(max_retries=0).batches
            job = {"input_file_id": batch.file_id, "endpoint": url, "completion_window": "24h"}
            return _with_expiry(batches.create, "output_expires_after", **job).id
        except (openai.APIConnectionError, openai.InternalServerError):
            if found := self._find_by_file(batch.file_id):
                return found
            raise
        except openai.APIStatusError as error:
            self._discard(batch)
            fault = read_fault(error.status_code, error.response.content)
            # Some of Azure's regions say so here. Elsewhere the batch is created, and then fails.
            if _QUEUE_FULL in fault.words:
                raise _QueueFull(batch, fault.message) from None
            raise

    def _make_way(self, batch: Batch, reason: str) -> None:
        """Wait for a queue that is only busy, and send less to one that is too small."""
        total, stated = len(batch.requests), _QUEUE_LIMIT.search(reason)
        self._queue_tokens = int(stated[1].replace(",", "")) if stated else 0
        tokens = sum(estimate_tokens(*request.call.texts) for request in batch.requests.values())
        if total > 1 and 0 < self._queue_tokens < tokens:
            return
        others = self._client.batches.list(limit=100).data
        is_busy = any(other.status.lower() not in _ENDED for other in others)
        # The limit also covers the batches of the account's other projects, which this key cannot see.
        self._blind_waits += not is_busy
        if is_busy or self._blind_waits <= _MOST_BLIND_WAITS:
            report_progress("Waiting for room in the account's batch queue", 0, 1)
            time.sleep(next(self._queue_pauses))
        elif total > 1:
            self._most_requests = total // 2
        else:
            raise ModelError(
                f"The batch queue at {self.endpoint.address} has no room for one call: "
                f"{self.endpoint.hide_key(reason)} Run the same command later, or drop --batch."
            )

    def _discard(self, batch: Batch, *outputs: str) -> None:
        """Delete the batch's record, and its files at the service, which hold people's cases."""
        self._record(batch).unlink(missing_ok=True)
        for file_id in (batch.file_id, *outputs):
            with suppress(openai.APIError):  # It will expire.
                self._client.with_options(max_retries=0).files.delete(file_id)

    def _find_by_file(self, file_id: str) -> str:
        listed = self._client.batches.list(limit=100)
        return next((found.id for found in listed if found.input_file_id == file_id), "")

    def _wait_for(self, batch: Batch) -> Any:
        pauses = _pauses(_LONGEST_POLL_SECONDS)
        while True:
            with self._explaining(batch):
                state = self._client.batches.retrieve(batch.batch_id)
            if state.status.lower() in _ENDED:
                return state
            counts = state.request_counts
            done = (counts.completed or 0) + (counts.failed or 0) if counts else 0
            report_progress(f"Waiting for {batch.batch_id}", done, len(batch.requests))
            time.sleep(next(pauses))

    def _collect(self, batch: Batch, state: Any) -> None:
        status, total = state.status.lower(), len(batch.requests)
        file_ids = list(filter(None, (state.output_file_id, state.error_file_id)))
        try:
            with self._explaining(batch):
                files = [self._client.files.content(file_id).content for file_id in file_ids]
        except ModelError:
            if self._record(batch).exists():
                raise
            return  # Another process has put the replies in the cache, and deleted the files.
        lines = [line for file in files for line in output_lines(file)]
        stop = self._keep_replies(batch, lines)
        self._discard(batch, *file_ids)
        report_progress(f"Waiting for {batch.batch_id}", total, total)

        errors = (state.errors and state.errors.data) or []
        if full := next((error for error in errors if error.code == _QUEUE_FULL), None):
            raise _QueueFull(batch, str(full.message))
        # The queue may only have been busy, so a size that was lowered grows back.
        self._most_requests = min(4 * self._most_requests, _MOST_REQUESTS)
        if stop:
            raise stop
        if status in ("failed", "cancelled"):
            ending = "failed" if status == "failed" else "was cancelled"
            reasons = "".join(f" {error.code}: {str(error.message).rstrip('.')}." for error in errors[:3])
            raise ModelError(
                f"The batch {batch.batch_id} {ending}.{self.endpoint.hide_key(reasons)} "
                "Any replies that it had are cached, and the same command submits the rest."
            )
        no_reply = f"the batch {batch.batch_id} ended with no reply to this call"
        for key in batch.requests.keys() - {line.key for line in lines}:
            self._note_failure(key, Unanswered(no_reply))

    @contextmanager
    def _explaining(self, batch: Batch | None = None) -> Iterator[None]:
        address = self.endpoint.address
        try:
            yield
        except openai.NotFoundError:
            if batch is None:
                raise ModelError(f"{address} has no Batch API. Run the command without --batch.") from None
            raise ModelError(
                f"{address} does not have the batch {batch.batch_id} or its output. Use the key that "
                f"submitted it, or delete {self._record(batch)} to pay for those calls again."
            ) from None
        except openai.APIStatusError as error:
            failure = explain(read_fault(error.status_code, error.response.content), self.endpoint, {})
            raise ModelError(f"{str(failure).rstrip('.')}. {_RESUME}") from None
        except openai.APIError:
            raise ModelError(f"{address} cannot be reached. {_RESUME}") from None


def _with_expiry(create: Callable[..., Any], field: str, **arguments: Any) -> Any:
    """Azure's older versions refuse the field that sets an expiry."""
    try:
        return create(**arguments, **{field: _EXPIRY})
    except openai.BadRequestError as error:
        if "expires_after" not in error.response.text:
            raise
        return create(**arguments)


def _pauses(longest: float) -> Iterator[float]:
    seconds = _FIRST_POLL_SECONDS
    while True:
        yield seconds
        seconds = min(2 * seconds, longest)
