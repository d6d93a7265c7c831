"""Get a model's replies in batches: through the Batch API of OpenAI or Azure, or in files for vLLM.

The replies go into the cache. `optimize/parallel.py` finds the calls that make up each batch.
"""

import json
import os
import re
import shlex
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from itertools import count, islice
from pathlib import Path
from typing import Any

import dspy
from filelock import FileLock
from httpx2 import Response
from pydantic import BaseModel, ValidationError

from ..support import report_progress, write_text
from .cache import cache_key
from .calls import BatchPending, ModelCall, ModelError, Reply, Unanswered, estimate_tokens
from .client import Client
from .endpoints import Price
from .sender import Sender
from .wire import Fault, Request

# The status given to a request that was never run, so that it is sent again.
_NOT_RUN = 503
# A request that expires or meets a temporary fault goes into this many batches before it counts as failed.
_MOST_TRIES = 3
_MOST_REQUESTS, _MOST_BYTES = 50_000, 190_000_000
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.1, 60
_LONGEST_QUEUE_PAUSE = _TRANSFER_SECONDS = 600
# Files are deleted once they are read. Those of a run that never comes back expire as late as is allowed.
_EXPIRY = {"anchor": "created_at", "seconds": 30 * 24 * 3600}
_QUEUE_FULL = "token_limit_exceeded"
_QUEUE_LIMIT = re.compile(r"limit(?::| is| of) (\d[\d,]*)", re.I)
# How often to wait for a queue in which no other batch shows, before taking it to be too small.
_MOST_BLIND_WAITS = 5
_ENDED = ("completed", "failed", "expired", "cancelled")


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


def _input_line(key: str, url: str, body: dict[str, Any]) -> str:
    return json.dumps({"custom_id": key, "method": "POST", "url": url, "body": body}) + "\n"


def _read_output(content: bytes) -> dict[str, Response]:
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
        self.folder.mkdir(parents=True, exist_ok=True)
        with suppress(PermissionError):  # A folder that another user owns is theirs to share.
            self.folder.chmod(0o700)
        # Calls that begin alike go side by side, so that the server's prefix cache hits.
        self._advance({key: calls[key] for key in sorted(calls, key=lambda key: calls[key].texts)})

    def _advance(self, calls: dict[str, ModelCall]) -> None:
        raise NotImplementedError

    def outcome(self, key: str) -> Reply | Exception | None:
        """The call's reply, or its error if it has failed for good, or None if it has yet to be sent."""
        reply, errors = self._sender.cache.get(key, Reply), self.failures.get(key)
        if reply or not errors:
            return reply
        may_retry = isinstance(errors[-1], Unanswered) and len(errors) < _MOST_TRIES
        return None if may_retry else errors[-1]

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

    def _advance(self, calls: dict[str, ModelCall]) -> None:
        self.failures.clear()
        number, stop, pending = 1, None, None
        while (record := self._path(number, "record.json")).exists():
            batch, replies = Batch.load(record), self._path(number, "replies.jsonl")
            if replies.exists():
                stop = self._keep_replies(batch, _read_output(replies.read_bytes()))
            elif batch.requests.keys() & calls.keys():
                pending = pending or self._pending(number, batch)
            number += 1
        if any(map(self.outcome, calls)):
            return  # The program can now get further, and its next calls should join the next file.
        if pending:
            raise pending
        batch = Batch(requests=self._requests(calls))
        with self._sender.ledger.reserving(batch.requests.values(), self._price):
            lines = (_input_line(key, f"/v1{sent.path}", sent.body) for key, sent in batch.requests.items())
            write_text(self._path(number, "requests.jsonl"), "".join(lines), private=True)
            batch.save(record)
        raise self._pending(number, batch, f"The last batch had an error: {stop}\n" if stop else "")

    def _path(self, number: int, kind: str) -> Path:
        return self.folder / f"{number}.{kind}"

    def _pending(self, number: int, batch: Batch, note: str = "") -> BatchPending:
        source, target = (str(self._path(number, f"{kind}.jsonl")) for kind in ("requests", "replies"))
        command = ["vllm", "run-batch", "-i", source, "-o", target, "--model", self._endpoint.name]
        return BatchPending(
            f"{note}A batch is waiting in a file (calls: {len(batch.requests):,}). Run this, and then run "
            f"the same command again:\n{shlex.join(command)}"
        )


class BatchService(Batcher):
    """Submits one batch at a time, and waits for it.

    A batch's record is saved before the batch is created, and deleted once its replies are in the cache.
    So a run that is stopped at any point finds its batch again, and does not pay for a second.
    """

    # What has been learnt of the account's queue, which holds only so many tokens.
    _most_requests = _MOST_REQUESTS
    _queue_tokens = _waits = _blind_waits = 0

    def _advance(self, calls: dict[str, ModelCall]) -> None:
        try:
            with ExitStack() as reserved:
                # The lock keeps two processes from submitting the same calls.
                with FileLock(self.folder / "submitting.lock", mode=0o600):
                    batch = self._earlier_batch(calls) or self._new_batch(calls, reserved)
                if batch:
                    self._collect(batch)
        except (Fault, Unanswered) as error:
            if isinstance(error, Fault) and error.status == 404:
                raise ModelError(f"{self._endpoint.address} has no Batch API. Drop --batch.") from None
            reason = str(error.explained(self._endpoint) if isinstance(error, Fault) else error).rstrip(".")
            raise ModelError(f"{reason}. The same command picks up any batch that was submitted.") from None

    def _earlier_batch(self, calls: dict[str, ModelCall]) -> Batch | None:
        for batch in map(Batch.load, sorted(self.folder.glob("*.json"))):
            if batch.requests.keys() & calls.keys():
                if batch.batch_id or self._find(batch):
                    return batch
                self._discard(batch)
        return None

    def _new_batch(self, calls: dict[str, ModelCall], reserved: ExitStack) -> Batch | None:
        """Submit as many of the calls as one file can hold, and keep their room in the budget."""
        # On Azure, a deployment takes either batches or single calls.
        deployment = self._endpoint.provider == "azure" and os.environ.get("AZURE_OPENAI_BATCH_DEPLOYMENT")
        batch, lines, tokens = Batch(requests={}), bytearray(), 0
        for key, request in self._requests(calls).items():
            body = request.body | {"model": deployment or self._endpoint.name}
            line = _input_line(key, self._url(request), body).encode()
            tokens += estimate_tokens(*request.call.texts)
            is_full = len(batch.requests) == self._most_requests or len(lines) + len(line) > _MOST_BYTES
            if lines and (is_full or 0 < self._queue_tokens < tokens):
                break
            batch.requests[key] = request
            lines += line
        if not lines:
            return None  # Another process has got their replies.
        reserved.enter_context(self._sender.ledger.reserving(batch.requests.values(), self._price))
        batch.file_id = self._upload(bytes(lines))
        return self._created(batch)

    def _upload(self, content: bytes) -> str:
        expiry = {f"expires_after[{name}]": value for name, value in _EXPIRY.items()}
        files = {"file": ("code-prompting.jsonl", content)}
        post = partial(self._post, "/files", "data", {"purpose": "batch"}, expiry, files=files)
        file, polls = self._client.retrying(post), count()
        # Azure imports a file before a batch can use it.
        while str(file.get("status")).lower() in ("pending", "running"):
            _wait(next(polls), _LONGEST_POLL_SECONDS)
            file = self._get(f"/files/{file['id']}").json()
        return file["id"]

    def _created(self, batch: Batch) -> Batch | None:
        """The batch with its id, or None if the queue has no room for it."""
        url = self._url(next(iter(batch.requests.values())))
        job = {"input_file_id": batch.file_id, "endpoint": url, "completion_window": "24h"}
        batch.save(self._record(batch))
        try:
            batch.batch_id = self._post("/batches", "body", job, {"output_expires_after": _EXPIRY})["id"]
        except Unanswered:
            # A retry could create a second batch, if only the response to the first was lost.
            if not self._find(batch):
                raise
        except Fault as fault:
            self._discard(batch)
            if _QUEUE_FULL not in fault.words:
                raise
            # Some of Azure's regions say so here. Elsewhere the batch is created, and then fails.
            return self._make_way(batch, fault.message)
        batch.save(self._record(batch))
        return batch

    def _collect(self, batch: Batch) -> None:
        """Wait for the batch to end, and cache its replies."""
        try:
            state = self._last_state(batch)
            file_ids = list(filter(None, (state.get("output_file_id"), state.get("error_file_id"))))
            output = b"\n".join(self._get(f"/files/{file_id}/content").content for file_id in file_ids)
        except Fault as fault:
            if not self._record(batch).exists():
                return None  # Another process has put the replies in the cache, and deleted the files.
            if fault.status != 404:
                raise
            raise ModelError(
                f"{self._endpoint.address} does not have the batch {batch.batch_id} or its output. Use the "
                f"key that submitted it, or delete {self._record(batch)} to pay for those calls again."
            ) from None
        bad_end = {"failed": "failed", "cancelled": "was cancelled"}.get(state["status"].lower())
        no_reply = Response(_NOT_RUN, text=f"the batch {batch.batch_id} ended with no reply to this call")
        unanswered = {} if bad_end else dict.fromkeys(batch.requests, no_reply)
        stop = self._keep_replies(batch, unanswered | _read_output(output))
        self._discard(batch, *file_ids)
        errors = (state.get("errors") or {}).get("data") or []
        reasons = "".join(f" {error.get('code')}: {error.get('message')}" for error in errors[:3])
        if _QUEUE_FULL in reasons:
            return self._make_way(batch, reasons.strip())
        # The queue may only have been busy, so a size that was lowered grows back.
        self._most_requests = min(4 * self._most_requests, _MOST_REQUESTS)
        if stop or bad_end:
            raise stop or ModelError(
                f"The batch {batch.batch_id} {bad_end}. Any replies that it had are cached, and the same "
                f"command submits the rest.{self._endpoint.hide_key(reasons)}"
            )
        return None

    def _last_state(self, batch: Batch) -> Any:
        activity, total, polls = f"Waiting for {batch.batch_id}", len(batch.requests), count()
        while (state := self._get(f"/batches/{batch.batch_id}").json())["status"].lower() not in _ENDED:
            counts = state.get("request_counts") or {}
            report_progress(activity, (counts.get("completed") or 0) + (counts.get("failed") or 0), total)
            _wait(next(polls), _LONGEST_POLL_SECONDS)
        report_progress(activity, total, total)
        return state

    def _make_way(self, batch: Batch, refusal: str) -> None:
        """Wait for a queue that is only busy, and send less to one that is too small."""
        stated = _QUEUE_LIMIT.search(refusal)
        self._queue_tokens = int(stated[1].replace(",", "")) if stated else 0
        tokens = sum(estimate_tokens(*request.call.texts) for request in batch.requests.values())
        if len(batch.requests) > 1 and 0 < self._queue_tokens < tokens:
            return  # The next batch is cut to the stated limit.
        is_busy = any(other["status"].lower() not in _ENDED for other in islice(self._listed(), 100))
        # The limit also covers the batches of the account's other projects, which this key cannot see.
        self._blind_waits += not is_busy
        if is_busy or self._blind_waits <= _MOST_BLIND_WAITS:
            report_progress("Waiting for room in the account's batch queue", 0, 1)
            _wait(self._waits, _LONGEST_QUEUE_PAUSE)
            self._waits += 1
        elif len(batch.requests) > 1:
            self._most_requests = len(batch.requests) // 2
        else:
            raise ModelError(
                f"The batch queue at {self._endpoint.address} has no room for one call. Run the same command "
                f"later, or drop --batch. It says: {self._endpoint.hide_key(refusal)}"
            )

    def _discard(self, batch: Batch, *outputs: str) -> None:
        """Delete the batch's record, and its files at the service, which hold people's cases."""
        self._record(batch).unlink(missing_ok=True)
        for file_id in (batch.file_id, *outputs):
            with suppress(Unanswered):  # It will expire.
                self._client.exchange("DELETE", f"/files/{file_id}")

    def _find(self, batch: Batch) -> str:
        """Give the batch the id under which the service has its file, if there is one."""
        ids = (other["id"] for other in self._listed() if other.get("input_file_id") == batch.file_id)
        batch.batch_id = next(ids, "")
        return batch.batch_id

    def _listed(self) -> Iterator[Any]:
        page = self._get("/batches?limit=100").json()
        yield from page["data"]
        while page.get("has_more") and page["data"]:
            page = self._get(f"/batches?limit=100&after={page['data'][-1]['id']}").json()
            yield from page["data"]

    def _record(self, batch: Batch) -> Path:
        return self.folder / f"{cache_key(batch.file_id)[:16]}.json"

    def _url(self, request: Request) -> str:
        return request.path if self._endpoint.provider == "azure" else f"/v1{request.path}"

    @cached_property
    def _client(self) -> Client:
        return Client(self._endpoint, _TRANSFER_SECONDS)

    def _get(self, path: str) -> Response:
        return self._client.retrying(lambda: self._checked(self._client.exchange("GET", path)))

    def _post(self, path: str, form: str, fields: dict[str, Any], expiry: dict[str, Any], **more: Any) -> Any:
        """Post the fields as a JSON "body" or as form "data". Azure's older versions refuse an `expiry`."""
        response = self._client.exchange("POST", path, **{form: fields | expiry}, **more)
        if response.status_code == 400 and "expires_after" in response.text:
            response = self._client.exchange("POST", path, **{form: fields}, **more)
        return self._checked(response).json()

    def _checked(self, response: Response) -> Response:
        if response.is_success:
            return response
        fault = Fault(response)
        may_retry = fault.is_temporary and _QUEUE_FULL not in fault.words
        raise fault.explained(self._endpoint) if may_retry else fault


def _wait(times_before: int, longest: float) -> None:
    time.sleep(min(_FIRST_POLL_SECONDS * 2 ** min(times_before, 20), longest))
