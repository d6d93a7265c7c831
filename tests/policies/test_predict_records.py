"""`predict` with a policy file and a table of records."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from code_prompting.tasks import open_rows, write_rows

EXAMPLE = Path(__file__).parents[2] / "examples" / "relocation"
POLICY = EXAMPLE / "relocation.policy"


def rows_of(path):
    return [cells for _, cells, _ in open_rows(path)]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl", ".parquet"])
def test_each_format_gets_a_column_for_each_outcome(cli, suffix):
    cases = rows_of(EXAMPLE / "cases.csv")
    write_rows(f"in{suffix}", [{k.upper(): v for k, v in list(case.items())[:-2]} for case in cases])
    summary = cli("predict", POLICY, f"in{suffix}", "--out", "out.jsonl", "--json").json
    assert summary["status"] == {"decided": 19, "undecided": 1}
    assert [(row["eligible"], row["allowance"]) for row in rows_of("out.jsonl")] == [
        (case["eligible"] == "yes", json.loads(case["allowance"] or "null")) for case in cases
    ]


def test_a_bad_cell_costs_only_its_row_and_is_named(cli):
    Path("in.csv").write_text("Contract,km,eligible\nagency,,?\npermanent,far,?\npermanent,90,?\n")
    result = cli("predict", POLICY, "in.csv", "--out", "out.csv", "--column", "distance_km=km", "--explain")
    assert "row 3: distance_km: 'far' cannot be read" in result.stderr
    assert "no column for moved_on" in result.stderr
    with Path("out.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(row["eligible"], row["predicted_eligible"], row["status"]) for row in rows] == [
        *[("?", "False", "decided"), ("?", "", "invalid"), ("?", "", "missing")]
    ]
    assert rows[0]["sources"] == "Agency staff cannot claim."
    assert rows[2]["note"].startswith("Needs moved_on, claimed_on")


def test_a_broken_line_costs_only_its_row(cli):
    Path("in.jsonl").write_text('{}\n{"contract": \n{"contract": "agency", "status": "mine"}\n')
    cli("predict", POLICY, "in.jsonl", "--out", "out.jsonl")
    rows = rows_of("out.jsonl")
    assert [row["status"] for row in rows] == ["missing", "invalid", "decided"]
    assert rows[2]["given_status"] == "mine"


@pytest.mark.parametrize(
    ("table", "advice"),
    [("name,town\nAl,Ely\n", "--column FACT=COLUMN"), ("children,children\n1,2\n", "2 columns named")],
)
def test_a_table_that_does_not_suit_the_policy_is_refused(cli, table, advice):
    Path("in.csv").write_text(table)
    assert advice in " ".join(cli("predict", POLICY, "in.csv", "--out", "out.csv", code=2).stderr.split())
    assert not Path("out.csv").exists()


def test_records_are_decided_without_importing_dspy(tmp_path):
    command = ["-X", "importtime", "-m", "code_prompting.cli", "predict", POLICY, EXAMPLE / "cases.csv"]
    done = subprocess.run(
        [sys.executable, *command, "--out", tmp_path / "out.csv"], capture_output=True, text=True
    )
    assert done.returncode == 0 and "code_prompting.policies" in done.stderr
    assert " dspy" not in done.stderr
