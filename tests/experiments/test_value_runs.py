"""Every command takes a table whose answers are numbers or dates."""

import re

import polars as pl
import pytest
from scripted import guess, is_translation

SIZES = ("--train-size", 3, "--dev-size", 3)
# How the table writes the answer to case N, and how the model does.
SPELLINGS = {"number": ("{}.50", "${}.5"), "date": ("2024-03-{}", "March {}, 2024")}


@pytest.fixture
def table(request, tmp_path, server, unreported):
    gold, said = SPELLINGS[request.param]

    def answers(body):
        if "grammar" in body:  # A probe asks about the case, and takes only yes, no or unknown.
            return "yes"
        case = re.search(r"I am case (\d+)", body["messages"][-1]["content"])
        return guess(body) if is_translation(body) else f"Answer: {said.format(case[1]) if case else 'yes'}"

    server.script = answers
    rows = [
        {"id": n, "document": f"Rule {n} applies.", "scenario": f"I am case {n}.", "question": "What is due?"}
        | {"answer": gold.format(n), "output": said.format(n), "prediction": said.format(n)}
        for n in range(10, 28)
    ]
    pl.DataFrame(rows).drop("output", "prediction").write_csv(tmp_path / "cases.csv")
    pl.DataFrame(rows).write_ndjson(tmp_path / "replies.jsonl")
    return "cases.csv"


@pytest.mark.parametrize("table", SPELLINGS, indirect=True)
def test_values_are_compared_evaluated_and_scored(cli, server, table):
    jobs = [
        ("compare", table, *server.flags, *SIZES, "--test-size", 3, "--trials", 1, "--out", "run"),
        ("evaluate", "run/code.json", table, *server.flags, "--test-size", 3),
        ("score", table, "replies.jsonl"),
        ("score", table, "replies.jsonl", "--stored"),
    ]
    for job in jobs:
        results = cli(*job, "--json").json
        assert (results["metric"], {found["score"] for found in results["programs"].values()}) == (
            "accuracy",
            {100},
        )


@pytest.mark.parametrize("table", ["number"], indirect=True)
def test_the_studies_take_numbers(cli, server, table):
    def run(command, *flags):
        return cli(command, table, *server.flags, *SIZES, *flags, "--json").json

    assert run("ablate", "--ablations", "anonymous")["programs"]["anonymous"]["score"] == 100
    assert run("curve", "--per-class", 1, "--seeds", 1)["curve"]["points"][0]["score"] == 100
    assert run("reproduce", "--test-size", 3)["programs"]["code"]["score"] == 100
    assert run("probe", "--facts", 1, "--steps", 1)["memory"]["programs"]["code"]["right_answers"]
