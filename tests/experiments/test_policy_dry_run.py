import csv
from pathlib import Path

import pytest
from policy_scripts import DOCUMENT, POLICY, QUESTION, is_writing, playing
from test_dry_run import assert_bounded, foresee

CASES = [
    ("I am a member of two years, with no conviction.", "yes"),
    ("I am not a member.", "no"),
    ("I am a member.", "unknown"),
]
SIZES = ("--trials", 2, "--dev-size", 9)
COMPILE = ("compile", "cases.csv", "--program", "policy", "--document", "van.txt", *SIZES)
JOBS = {
    "compile": COMPILE,
    "pinned": (*COMPILE, "--policy", "van.policy"),
    "translate": ("translate", "van.txt", "--question", QUESTION, "--out", "new.policy"),
    "predict": ("predict", "van.policy", "cases.csv", "--out", "decided.csv"),
}


@pytest.fixture(autouse=True)
def files(cli, unreported):
    Path("van.txt").write_text(DOCUMENT)
    Path("van.policy").write_text(POLICY)
    rows = [(f"I live at number {n}. {said}", QUESTION, gold) for n in range(6) for said, gold in CASES]
    with Path("cases.csv").open("w", newline="") as table:
        csv.writer(table).writerows([("scenario", "question", "answer"), *rows])


@pytest.mark.parametrize("name", JOBS)
def test_the_estimate_is_near_the_truth(cli, server, name):
    server.script = playing()
    job, before = (*JOBS[name], "--price", "1,3"), set(Path().iterdir())
    foreseen = foresee(cli, server, *job)
    assert set(Path().iterdir()) == before
    used = cli(*job, *server.flags, "--json").json["usage"]
    assert_bounded(used, foreseen)
    assert foreseen["expected"]["calls"] == pytest.approx(used["calls"], rel=0.3)
    assert foreseen["expected"]["usd"] == pytest.approx(used["usd"], rel=0.3)


def test_the_bound_allows_for_every_repair_and_then_for_answers_by_the_model(cli, server):
    server.script = playing(*(POLICY.replace("c.member", f"c.absent_{n}") for n in range(9)))
    foreseen = foresee(cli, server, *COMPILE, "--price", "1,3")
    assert_bounded(cli(*COMPILE, "--price", "1,3", *server.flags, "--json").json["usage"], foreseen)
    assert sum(map(is_writing, server.requests)) == 4
