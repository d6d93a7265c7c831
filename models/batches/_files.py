"""Batches as files, which the user runs with `vllm run-batch`."""

import shlex
from pathlib import Path

from ...support import write_text
from .._errors import BatchPending
from .._reply import Call
from ._batcher import Batch, Batcher
from ._lines import input_line, output_lines


class BatchFiles(Batcher):
    """Writes `N.requests.jsonl`, and stops the run until `N.replies.jsonl` is beside it.

    Each run is a new process, so it first reads all the replies in the folder. That tells it which calls
    have failed, and what the server has refused.
    """

    def advance(self, calls: dict[str, Call]) -> None:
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
            write_text(self._path(number, "requests.jsonl"), b"".join(lines).decode())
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
