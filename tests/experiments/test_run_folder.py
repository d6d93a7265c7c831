"""One run at a time writes to a folder, and its search can be watched there."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import optuna
import pytest
from scripted import Raw, guess

from code_prompting import Model, Settings, TextProgram, compare, load_task

pytestmark = pytest.mark.usefixtures("unreported")

JOB = ("compare", "--programs", "text", "--train-size", 3, "--dev-size", 3, "--test-size", 3, "--trials", 1)


def test_a_run_in_progress_shows_its_study_and_refuses_a_second(cli, server):
    searching, released = threading.Event(), threading.Event()

    def waits_in_the_search(body):
        if len(body["messages"]) > 2:
            searching.set()
            released.wait(60)
        return guess(body)

    server.script = waits_in_the_search
    settings = Settings(train_size=3, dev_size=3, test_size=3, trials=1, out="run")
    model = Model("vllm/scripted", base_url=server.url)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(compare, load_task("example"), model, settings, programs=["text"])
        try:
            assert searching.wait(60)
            (trial,) = optuna.load_study(study_name="text", storage="sqlite:///run/study.db").trials
            refusal = cli(*JOB, *server.flags, "--seed", 1, "--out", "run", "--overwrite", code=2).stderr
        finally:
            released.set()
    assert trial.state == optuna.trial.TrialState.RUNNING
    assert "Another run is writing" in refusal
    assert first.result().record.rows == 3
    assert not list(Path("run").glob(".*"))


def test_a_run_that_never_got_a_reply_neither_claims_a_folder_nor_empties_one(cli, server, unreported):
    def fail(*flags):
        server.script = lambda body: Raw(401, {"error": {"message": "wrong key"}})
        cli(*JOB, "--base-url", server.url, "--model", "vllm/other", "--out", "run", *flags, code=1)
        server.script = guess

    fail()
    cli(*JOB, *server.flags, "--out", "run")
    before = {file: file.read_bytes() for file in Path("run").iterdir()}
    fail("--overwrite")
    assert {file: file.read_bytes() for file in Path("run").iterdir()} == before


@pytest.mark.parametrize(
    "command",
    [
        *([name] for name in ("compare", "compile", "ablate", "curve", "probe", "reproduce")),
        ["evaluate", "text.json", "example"],
        ["score", "example", "replies.jsonl"],
        ["export", "text.json"],
        ["report", Path(__file__).parents[1] / "data" / "released" / "compare"],
    ],
    ids=lambda command: command[0],
)
def test_an_out_under_a_file_is_explained(cli, server, command):
    TextProgram().save("text.json")
    Path("replies.jsonl").write_text('{"index": 0, "output": "no"}')
    flags = [] if command[0] in ("score", "export", "report") else server.flags
    assert "text.json is a file" in cli(*command, *flags, "--out", "text.json/run", code=2).stderr
    assert not server.requests
