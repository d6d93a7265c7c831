"""A scripted OpenAI-compatible server on the loopback address. It tests plumbing; its scores mean nothing."""

import json
import re
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from zlib import crc32

import pytest


@dataclass
class Raw:
    """A reply given as it goes on the wire. With no status, the connection is dropped."""

    status: int | None
    body: object = None
    headers: dict = field(default_factory=dict)


def count_tokens(text):
    return len(text) // 4 + 1


def completion(text, finish="stop", prompt_tokens=10):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text},
        "text": text,
        "finish_reason": finish,
    }
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": count_tokens(text or "")}
    return Raw(200, {"choices": [choice], "usage": usage})


def refusal(status, message, **fields):
    return Raw(status, {"error": {"message": message, **fields}})


@pytest.fixture(autouse=True)
def no_backing_off(monkeypatch):
    """In a test file that imports this, retries follow at once."""
    monkeypatch.setattr("code_prompting.models.client._FIRST_WAIT", 0)


def instruction(body):
    content = body["messages"][0]["content"]
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def is_translation(body):
    return instruction(body).startswith("Translate")


def translate(body):
    """Well-formed code that says nothing about the problem."""
    lines = body["messages"][-1]["content"].splitlines()
    if "numbered" not in instruction(body):
        headings = ("Rules:", "Facts:", "History:", "Question:")
        return "\n".join(
            f"# {line}" + ("" if line in headings else f"\nfact_{n} = True") for n, line in enumerate(lines)
        )
    return "\n".join(
        f"{found[1]}. fact_{found[1]} = True" for line in lines if (found := re.match(r"(\d+)\. ", line))
    )


def guess(body):
    """Translates, or picks one of the offered labels by a hash of the whole prompt."""
    if is_translation(body):
        return translate(body)
    labels = re.findall(r'"Answer: ([^"]+)"', instruction(body)) or ["yes"]
    return (
        f"I weighed the rules.\nAnswer: {labels[crc32(json.dumps(body['messages']).encode()) % len(labels)]}"
    )


class ScriptedServer:
    """`script` takes a request's body and gives text or a `Raw`. `pages` answer GET requests, by path."""

    def __init__(self, script=guess, port=0):
        self.script = script
        self.pages = {}
        self.batch_api = None
        self.delay = 0
        self.recording = True
        self.requests, self.paths, self.headers = [], [], []
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.scripted = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        self.flags = ["--model", "vllm/scripted", "--base-url", self.url]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def reply_to(self, path, headers, body):
        if path == "/api/generate" and "prompt" not in body:
            return Raw(200, {"done": True})  # Ollama loads the model, and generates nothing.
        if self.recording:
            with self._lock:
                self.requests.append(body)
                self.paths.append(path)
                self.headers.append(headers)
        time.sleep(self.delay)
        return self.complete(body)

    def complete(self, body):
        reply = self.script(body)
        if isinstance(reply, Raw):
            return reply
        texts = [message["content"] for message in body.get("messages", ())] or [body.get("prompt", "")]
        return completion(reply, prompt_tokens=sum(count_tokens(str(text)) for text in texts))


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # Tests kill clients on purpose.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        if self._is_for_batch_api():
            return self._send(self.server.scripted.batch_api.get(self.path))
        page = self.server.scripted.pages.get(self.path)
        return self._send(Raw(200, page) if page else Raw(404, {"error": {"message": "no such page"}}))

    def do_DELETE(self):
        return self._send(self.server.scripted.batch_api.delete(self.path))

    def do_POST(self):
        content = self.rfile.read(int(self.headers["Content-Length"]))
        if self._is_for_batch_api():
            return self._send(self.server.scripted.batch_api.post(self.path, self.headers, content))
        return self._send(self.server.scripted.reply_to(self.path, dict(self.headers), json.loads(content)))

    def _is_for_batch_api(self):
        return self.server.scripted.batch_api and re.search(r"/(files|batches)\b", self.path)

    def _send(self, reply):
        if reply.status is None:
            self.close_connection = True
            return
        payload = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(payload),
            **reply.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *_):
        pass
