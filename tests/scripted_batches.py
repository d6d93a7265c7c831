"""A Batch API for the scripted server, after OpenAI's and Azure's documents. It tests plumbing."""

import json
from email import message_from_bytes
from itertools import count
from urllib.parse import urlsplit

from scripted import Raw, refusal

EXPIRED = {"code": "batch_expired", "message": "The completion window ended first."}


class BatchApi:
    """Runs a batch when it is first polled, and gives the lines in reverse.

    `finish(state, lines)` may change the batch's state, and returns the output lines to keep.
    `submitted` holds each batch's input lines.
    """

    def __init__(self, server):
        self._server, server.batch_api = server, self
        self.files, self.batches, self.submitted, self.paths = {}, {}, [], []
        self._file_numbers, self.upload_fields = count(), []
        self.finish = lambda state, lines: lines
        self.on_create = self.on_poll = lambda: None

    def post(self, path, headers, content):
        self.paths.append(path)
        self.headers = headers
        if urlsplit(path).path.endswith("/files"):
            form = message_from_bytes(f"Content-Type: {headers['Content-Type']}\n\n".encode() + content)
            fields = {
                part.get_param("name", header="content-disposition"): part for part in form.get_payload()
            }
            self.upload_fields.append(fields)
            assert fields["purpose"].get_payload() == "batch"
            assert fields["file"].get_filename().endswith(".jsonl")
            return Raw(200, {"id": self._store(fields["file"].get_payload(decode=True)), "status": "pending"})
        state = json.loads(content) | {"id": f"batch_{len(self.batches)}", "status": "Validating"}
        lines = [json.loads(line) for line in self.files[state["input_file_id"]].splitlines()]
        assert state["completion_window"] == "24h"
        assert {(line["method"], line["url"]) for line in lines} == {("POST", state["endpoint"])}
        assert len({line["custom_id"] for line in lines}) == len(lines)
        self.batches[state["id"]] = state, lines
        self.submitted.append(lines)
        return self.on_create() or Raw(200, state)

    def get(self, path):
        *_, parent, last = urlsplit(path).path.split("/")
        if last == "content":
            return Raw(200, self.files[parent])
        if parent == "files":
            return Raw(200, {"id": last, "status": "processed"})
        if last == "batches":
            return Raw(200, {"data": [state for state, _ in self.batches.values()], "has_more": False})
        if last not in self.batches:
            return refusal(404, "No such batch.")
        state, lines = self.batches[last]
        if fault := self.on_poll():
            return fault
        if state["status"] == "Validating":
            state["status"] = "in_progress"
        elif state["status"] == "in_progress":
            self._run(state, lines)
        return Raw(200, state)

    def delete(self, path):
        del self.files[urlsplit(path).path.rpartition("/")[2]]
        return Raw(200, {"deleted": True})

    def _run(self, state, lines):
        state["status"] = "completed"
        outputs = self.finish(state, [output_line(self._server, line) for line in reversed(lines)])
        good = [line for line in outputs if line["response"] and line["response"]["status_code"] == 200]
        state["output_file_id"] = self._store(as_file(good)) if good else None
        state["error_file_id"] = self._store(as_file(line for line in outputs if line not in good))

    def _store(self, content):
        self.files[name := f"file-{next(self._file_numbers)}"] = content
        return name


def output_line(server, line):
    reply = server.complete(line["body"])
    response = {"status_code": reply.status, "body": reply.body}
    return {"custom_id": line["custom_id"], "response": response, "error": None}


def as_file(lines):
    return "".join(json.dumps(line) + "\n" for line in lines).encode()
