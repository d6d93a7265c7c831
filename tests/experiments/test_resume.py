"""Runs that are cut short, in real processes."""

import itertools
import json
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from scripted import guess

from code_prompting.experiments import Settings, compare
from code_prompting.models import Model
from code_prompting.tasks import load_task

pytestmark = pytest.mark.usefixtures("unreported")

resource = pytest.importorskip("resource", reason="signals and file-size limits need POSIX")

CONCURRENCY = 3
JOB = ("compare", "--train-size", 6, "--dev-size", 4, "--test-size", 6, "--trials", 2, "--json")
JOB += ("--concurrency", CONCURRENCY)
ASK_MANY = """
import sys
from concurrent.futures import ThreadPoolExecutor
from code_prompting.models import Model

model = Model("vllm/scripted", base_url=sys.argv[1])
print([model("First"), *ThreadPoolExecutor(4).map(model, map(str, range(40)))])
"""


def start_python(*arguments):
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background would pass on its deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def run_job(server, out, cache_dir=None):
    """`JOB` from Python, which writes no report and so is quicker."""
    model = Model("vllm/scripted", base_url=server.url, cache_dir=cache_dir, concurrency=CONCURRENCY)
    settings = Settings(train_size=6, dev_size=4, test_size=6, trials=2, out=out)
    return compare(load_task("example"), model, settings).results


def outcome(results):
    return {name: results[name] for name in ("verdict", "programs", "differences", "trials", "notes")}


@contextmanager
def disk_full_at(size):
    """No file may grow past `size` bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture
def unbroken(cli, server):
    results = run_job(server, "unbroken", "other")
    server.requests.clear()
    return results


def test_after_ctrl_c_and_kill_9_only_the_calls_in_flight_are_repeated(cli, server, unbroken):
    calls = unbroken["usage"]["calls"]
    for stop, after in ((signal.SIGINT, calls // 3), (signal.SIGKILL, 2 * calls // 3)):
        reached, ended = threading.Event(), threading.Event()

        def hangs(body, after=after, reached=reached, ended=ended):
            if len(server.requests) > after:
                reached.set()
                ended.wait()
            return guess(body)

        server.script = hangs
        with start_python("-m", "code_prompting.cli", *JOB, *server.flags, "--out", "run") as process:
            try:
                assert reached.wait(120)
                time.sleep(0.5)  # By now the process is doing nothing but wait.
                process.send_signal(stop)
                printed = process.communicate(timeout=60)[1]
            finally:
                ended.set()
                process.kill()
        if stop == signal.SIGINT:
            assert (process.returncode, "Traceback" in printed) == (130, False)
            assert "Run the same command again" in printed

    assert outcome(run_job(server, "run")) == outcome(unbroken)
    assert len(server.requests) <= calls + 2 * CONCURRENCY
    assert Path("run/code.json").read_bytes() == Path("unbroken/code.json").read_bytes()


def test_a_disk_that_fills_under_the_cache_loses_only_the_calls_in_flight(cli, server, unbroken):
    with disk_full_at(150_000):
        assert "free some space" in cli(*JOB, *server.flags, "--out", "run", code=1).stderr
    assert len(server.requests) > 2 * CONCURRENCY
    assert outcome(run_job(server, "run")) == outcome(unbroken)
    assert len(server.requests) <= unbroken["usage"]["calls"] + CONCURRENCY


def test_a_disk_that_fills_under_the_run_folder_leaves_no_file_half_written(cli, server, unbroken):
    job = (*JOB, *server.flags, "--cache-dir", "other", "--out", "unbroken")
    before = {file: file.read_bytes() for file in map(Path, ("unbroken/code.json", "unbroken/study.db"))}
    for size in (2_000, 40_000):
        with disk_full_at(size):
            assert "free some space" in cli(*job, code=1).stderr.lower()
        assert {file: file.read_bytes() for file in before} == before
        assert not list(Path("unbroken").rglob(".*"))
    assert outcome(run_job(server, "unbroken", "other")) == outcome(unbroken)
    assert not server.requests


def test_two_processes_share_a_cache_and_agree_though_the_model_wavers(server):
    both_started, arrivals = threading.Barrier(2, timeout=120), itertools.count()

    def wavers(body):
        if (number := next(arrivals)) < 2:
            both_started.wait()
        return f"Sample {number}"

    server.script = wavers
    processes = [start_python("-c", ASK_MANY, server.url) for _ in range(2)]
    printed = [process.communicate(timeout=240) for process in processes]
    model = Model("vllm/scripted", base_url=server.url)
    stored = [model(str(prompt)) for prompt in ("First", *range(40))]
    assert printed == [(f"{stored}\n", "")] * 2
    assert model.ledger.usage()["calls"] == 0


def test_identical_requests_in_flight_are_sent_once(server):
    server.script, server.delay = lambda body: "Hello", 0.1
    model = Model("vllm/scripted", base_url=server.url)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(model, ["Hello?"] * 8))
    assert len(server.requests) == 1


def test_a_folder_that_holds_another_run_is_left_alone(cli, server, unbroken):
    job = (*JOB, *server.flags, "--seed", 1, "--programs", "text", "--out", "unbroken")
    assert "--overwrite" in cli(*job, code=2).stderr
    assert not server.requests
    assert json.loads(Path("unbroken/results.json").read_text()) == unbroken


def test_a_damaged_cache_is_explained(cli, server):
    Path("damaged").mkdir()
    Path("damaged/replies-v1.sqlite").write_text("Not a database. " * 100)
    assert "--cache-dir" in cli(*JOB, *server.flags, "--cache-dir", "damaged", code=1).stderr
