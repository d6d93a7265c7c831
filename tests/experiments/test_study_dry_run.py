import random
from pathlib import Path

import polars as pl
import pytest
from scripted import is_translation
from test_dry_run import assert_bounded, foresee, rambles, reasons

from code_prompting.tasks import load_task

SIZES = ("--train-size", 9, "--dev-size", 3, "--price", "1,3")
JOBS = [
    ("probe", "--facts", 2, "--steps", 2),
    ("ablate",),
    ("curve", "--per-class", "0,2", "--seeds", 2),
    ("reproduce", "--test-size", 3),
]


def foresee_and_run(cli, server, *job):
    foreseen = foresee(cli, server, *job)
    used = cli(*job, *server.flags, "--json").json["usage"]
    assert_bounded(used, foreseen)
    return foreseen, used


def fills_with_lines(body):
    """Fills every cap with as many facts, steps and statements as it can."""
    room, generator = 4 * body["max_tokens"] - 4, random.Random(str(body["messages"][-1]))
    if is_translation(body):
        return rambles(body).replace(" or ", "=1; ").replace("y = ", "")
    lines = "".join(f"Step {generator.getrandbits(20):x}.\n" for _ in range(room // 10))
    return lines[: room - 12] + "\nAnswer: yes"


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job[0])
def test_the_bound_holds_when_every_reply_runs_to_its_cap(cli, server, job, unreported):
    rows = [{**case.inputs(), "answer": case.answer} for case in load_task("example").parts["all"]]
    pl.DataFrame(rows).write_csv("unexplained.csv")
    server.script = fills_with_lines
    foresee_and_run(cli, server, job[0], "unexplained.csv", *job[1:], *SIZES)


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job[0])
def test_the_expected_calls_are_near_the_truth_and_the_run_is_reported(cli, server, job):
    server.script = reasons
    foreseen, used = foresee_and_run(cli, server, *job, *SIZES, "--out", "run")
    assert Path("run/report.html").exists()
    assert used["calls"] / 3 < foreseen["expected"]["calls"] < used["calls"] * 3
