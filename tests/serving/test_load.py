"""Slow cases, stalled connections and stopping, against real servers on the loopback address."""

import contextlib
import json
import os
import queue
import re
import signal
import socket
import subprocess
import sys
import threading
from types import SimpleNamespace

import httpx2
import pytest
import uvicorn
from policy_serving import MOVED, RELOCATION

from code_prompting.policies import Policy, load_policy
from code_prompting.serving import listening, serve, threads

SLOW = {"facts": {"children": 9}}
SLOW_TOOL = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "tools/call",
    "params": {"name": "decide", "arguments": SLOW},
}


class Endless(Policy):
    """Works on a case with nine children until it is told to stop."""

    def __init__(self):
        super().__init__(RELOCATION.read_text(encoding="utf-8"))
        self.started, self.stopped = threading.Semaphore(0), threading.Semaphore(0)

    def decide(self, facts, *, should_stop=None, **options):
        if facts != SLOW["facts"]:
            return super().decide(facts, **options)
        in_thread = threading.current_thread().name != "server"
        if in_thread:
            self.started.release()
        while not should_stop():
            threading.Event().wait(0.01 * in_thread)
        if in_thread:
            self.stopped.release()
        raise TimeoutError


@pytest.fixture
def running(monkeypatch):
    """`serve` in a thread. Its `stop` does what a signal would."""
    servers, addresses, policy, run = queue.Queue(), queue.Queue(), Endless(), uvicorn.Server.run
    monkeypatch.setattr(uvicorn.Server, "run", lambda self, sockets: (servers.put(self), run(self, sockets)))
    monkeypatch.setattr(listening, "_SECONDS_TO_FINISH", 0.1)
    monkeypatch.delenv("CODE_PROMPTING_TOKEN", raising=False)
    options = {"port": 0, "on_listening": addresses.put}
    thread = threading.Thread(target=serve, args=[policy], kwargs=options, name="server", daemon=True)
    thread.start()
    address, server = addresses.get(timeout=20), servers.get(timeout=20)

    def stop():
        server.should_exit = True
        thread.join()

    def send(data):
        connection = closing.enter_context(socket.create_connection(("127.0.0.1", client.base_url.port), 20))
        connection.sendall(data)
        return connection

    with (
        httpx2.Client(base_url=address, trust_env=False, timeout=20) as client,
        contextlib.ExitStack() as closing,
    ):
        yield SimpleNamespace(policy=policy, client=client, send=send, stop=stop)
    stop()


def posted(path, body):
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    head += f"Accept: application/json, text/event-stream\r\nContent-Length: {len(json.dumps(body))}\r\n\r\n"
    return (head + json.dumps(body)).encode()


def all_sent_back(connection):
    with contextlib.suppress(ConnectionResetError):
        return connection.makefile("rb").read()
    return b""


@pytest.mark.parametrize("slow", [posted("/decide", SLOW), posted("/mcp", SLOW_TOOL)], ids=["http", "mcp"])
def test_slow_cases_hold_up_nobody_and_stop_when_their_callers_hang_up(running, slow):
    callers = [running.send(slow) for _ in range(6)]
    assert all(running.policy.started.acquire(timeout=20) for _ in callers)
    assert running.client.get("/health").status_code == 200
    assert running.client.post("/decide", json={"facts": MOVED, "explain": True}).json()["verdicts"]
    assert not running.policy.stopped.acquire(blocking=False)
    for caller in callers:
        caller.close()
    assert all(running.policy.stopped.acquire(timeout=10) for _ in callers)


def test_past_the_queue_or_the_deadline_a_case_is_refused(running, monkeypatch):
    monkeypatch.setattr(threads, "_SLOW_CASES", threads.Queue(1, 0, status=503))
    running.send(posted("/decide", SLOW))
    assert running.policy.started.acquire(timeout=20)
    crowded = running.client.post("/decide", json=SLOW)
    assert (crowded.status_code, "Too many cases" in crowded.json()["error"]) == (503, True)
    monkeypatch.setattr(threads, "_SLOW_CASES", threads.Queue(1, 0, status=503, seconds=0.2))
    late = running.client.post("/decide", json=SLOW)
    assert (late.status_code, "no answer in 0.2 seconds" in late.json()["error"]) == (503, True)
    assert running.policy.stopped.acquire(timeout=10)


@pytest.mark.parametrize(("size", "status"), [(60_000, 200), (66_000, 431), (3_000_000, 431)])
def test_large_headers_are_refused(running, size, status):
    assert running.client.get("/health", headers={"X-Notes": "n" * size}).status_code == status


def test_a_connection_that_stalls_is_closed_and_one_that_is_idle_is_kept(running, monkeypatch):
    monkeypatch.setattr(listening, "_SECONDS_TO_SEND", 0.3)
    whole = posted("/decide", {"facts": MOVED})
    idle = running.send(whole)
    assert idle.recv(12) == b"HTTP/1.1 200"
    for stalled in [running.send(whole[:end]) for end in (0, 30, -5)]:
        assert all_sent_back(stalled) == b""
    idle.sendall(whole.replace(b"Host", b"Connection: close\r\nHost"))
    assert b"HTTP/1.1 200" in all_sent_back(idle)


def test_requests_in_flight_get_a_503_when_the_server_stops(running, capfd):
    callers = [running.send(posted("/decide", SLOW)), running.send(posted("/mcp", SLOW_TOOL))]
    assert all(running.policy.started.acquire(timeout=20) for _ in callers)
    running.stop()
    for caller in callers:
        head, _, body = all_sent_back(caller).partition(b"\r\n\r\n")
        assert (head[:12], json.loads(body)["error"]) == (
            b"HTTP/1.1 503",
            "The server is stopping. Try again.",
        )
    assert "Traceback" not in capfd.readouterr().err


@pytest.mark.skipif(os.name == "nt", reason="sends a signal")
@pytest.mark.parametrize(("sent", "code"), [("SIGINT", 0), ("SIGKILL", -9)])
def test_workers_end_quietly_with_their_parent(sent, code):
    command = [sys.executable, "-m", "code_prompting.cli", "serve", RELOCATION, "--port=0", "--workers=2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            address = re.search(r"http://127.0.0.1:\d+", process.stderr.readline())[0]
            reply = httpx2.post(f"{address}/decide", json={"facts": MOVED}, timeout=60, trust_env=False)
            assert reply.json()["policy"] == load_policy(RELOCATION).digest
            process.send_signal(getattr(signal, sent))
            # The workers share the pipe, so it ends only when they all have.
            _, said = process.communicate(timeout=60)
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert process.returncode == code
    assert "Traceback" not in said, said
