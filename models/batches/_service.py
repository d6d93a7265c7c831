"""Batches through the Batch API of OpenAI or Azure."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from ...support import report_progress
from .._cache import cache_key
from .._errors import ModelError, Unanswered
from .._reply import Call
from ..servers import Request, explain, open_client, read_fault
from ._batcher import Batch, Batcher
from ._lines import input_line, output_lines

_MOST_REQUESTS, _MOST_BYTES = 50_000, 190_000_000
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.1, 60.0
_TRANSFER_SECONDS = 600
_ENDED = ("completed", "failed", "expired", "cancelled")
_RESUME = "Run the same command again: it picks up any batch that was submitted."


class BatchService(Batcher):
    """Submits one batch at a time, and waits for it.

    A batch's record is saved before the batch is created, and deleted once its replies are in the cache.
    So a run that is stopped at any point finds its batch again, and does not pay for a second.
    """

    _most_requests = _MOST_REQUESTS

    def advance(self, calls: dict[str, Call]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._explaining(), ExitStack() as reserved:
            # The lock keeps two processes from submitting the same calls.
            with FileLock(self.folder / "submitting.lock"):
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
                        self._record(batch).unlink()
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
        batch, lines = Batch(requests={}), bytearray()
        for key, request in self._requests(calls).items():
            body = request.body | {"model": deployment or self.endpoint.name}
            line = input_line(key, self._url(request), body)
            if lines and (len(batch.requests) == self._most_requests or len(lines) + len(line) > _MOST_BYTES):
                break
            batch.requests[key] = request
            lines += line
        return batch, lines

    def _upload(self, lines: bytearray) -> str:
        file = self._client.files.create(file=("code-prompting.jsonl", bytes(lines)), purpose="batch")
        pauses = _poll_pauses()
        # Azure imports a file before a batch can use it.
        while str(file.status).lower() in ("pending", "running"):
            time.sleep(next(pauses))
            file = self._client.files.retrieve(file.id)
        return file.id

    def _create(self, batch: Batch) -> str:
        import openai

        url = self._url(next(iter(batch.requests.values())))
        try:
            # A retry could create a second batch, if only the response to the first was lost.
            batches = self._client.with_options(max_retries=0).batches
            return batches.create(input_file_id=batch.file_id, endpoint=url, completion_window="24h").id
        except (openai.APIConnectionError, openai.InternalServerError):
            if found := self._find_by_file(batch.file_id):
                return found
            raise
        except openai.APIStatusError:
            self._record(batch).unlink()
            raise

    def _find_by_file(self, file_id: str) -> str:
        listed = self._client.batches.list(limit=100)
        return next((found.id for found in listed if found.input_file_id == file_id), "")

    def _wait_for(self, batch: Batch) -> Any:
        pauses = _poll_pauses()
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
        with self._explaining(batch):
            file_ids = filter(None, (state.output_file_id, state.error_file_id))
            files = [self._client.files.content(file_id).content for file_id in file_ids]
        lines = [line for file in files for line in output_lines(file)]
        stop = self._keep_replies(batch, lines)
        self._record(batch).unlink(missing_ok=True)
        report_progress(f"Waiting for {batch.batch_id}", total, total)

        errors = (state.errors and state.errors.data) or []
        if any(error.code == "token_limit_exceeded" for error in errors) and total > 1:
            # The account may have only so many tokens waiting in batches.
            self._most_requests = total // 2
            return
        if stop:
            raise stop
        if status in ("failed", "cancelled"):
            ending = "failed" if status == "failed" else "was cancelled"
            reasons = "".join(f" {error.code}: {str(error.message).rstrip('.')}." for error in errors[:3])
            raise ModelError(
                f"The batch {batch.batch_id} {ending}.{self.endpoint.hide_key(reasons)} "
                "Any replies that it had are cached, and the same command submits the rest."
            )
        for key in batch.requests.keys() - {line.key for line in lines}:
            self._note_failure(
                key, Unanswered(f"the batch {batch.batch_id} ended with no reply to this call")
            )

    @contextmanager
    def _explaining(self, batch: Batch | None = None) -> Iterator[None]:
        import openai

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
            failure = explain(read_fault(error.status_code, error.response.content), self.endpoint)
            raise ModelError(f"{str(failure).rstrip('.')}. {_RESUME}") from None
        except openai.APIError:
            raise ModelError(f"{address} cannot be reached. {_RESUME}") from None


def _poll_pauses() -> Iterator[float]:
    seconds = _FIRST_POLL_SECONDS
    while True:
        yield seconds
        seconds = min(1.5 * seconds, _LONGEST_POLL_SECONDS)
