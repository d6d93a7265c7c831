"""An exported policy decides as the package does, with nothing installed."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest
from exporting import import_file
from policy_scripts import POLICY

from code_prompting.policies import load_policy
from code_prompting.programs import export_program

RELOCATION = Path(__file__).parents[2] / "examples" / "relocation"
FACTS = """# policy 2
class Case:
    income: float = fact(unit="USD/year", min=0)
    '''What do you earn?'''
"""
GRANT = """# policy 2
LIMIT = 30000
def grant(c: Case) -> float:
    return round(0.15 * min(c.income, LIMIT), 2)
"""
BUS = """# policy 2
from grant import LIMIT
def bus(c: Case) -> bool:
    # Up to £1 \\ day, or $sources.
    return c.income < LIMIT"""


def alone(*arguments, text=""):
    """Python with no installed package in reach."""
    command = [sys.executable, "-I", "-S", *map(str, arguments)]
    return subprocess.run(command, input=text, capture_output=True, text=True)


def test_each_case_gets_the_packages_decision(cli):
    cli("export", RELOCATION / "relocation.policy", "--out", "out")
    rows = list(csv.DictReader((RELOCATION / "cases.csv").read_text("utf-8").splitlines()))
    ran = alone("out/program.py", "--cases", "-", text="\n".join(map(json.dumps, [*rows, {}])))
    policy = load_policy(RELOCATION / "relocation.policy")
    wanted = [json.loads(json.dumps(policy.decide(row).to_json())) for row in (*rows, {})]
    assert (list(map(json.loads, ran.stdout.splitlines())), ran.returncode) == (wanted, 0), ran.stderr


def test_a_book_keeps_its_hash_and_its_units(cli, tmp_path):
    Path("book").mkdir()
    for name, text in {"facts": FACTS, "grant": GRANT, "bus": BUS}.items():
        Path("book", f"{name}.policy").write_text(text, "utf-8")
    assert cli("export", "book", "--format", "python", "--out", "out", "--json").json["files"] == [
        "out/program.py"
    ]
    decision = json.loads(alone("out/program.py", "--fact", "income=$1,000 a month").stdout)
    assert (decision["outcomes"], decision["policy"]) == (
        {"bus": True, "grant": 1800},
        load_policy("book").digest,
    )

    exported = import_file(tmp_path / "out/program.py")
    assert exported.decide({"income": 10.30})["outcomes"]["grant"] == 1.55
    with pytest.raises(exported.FactError):
        exported.decide({"income": -1})


def test_a_bad_case_gets_an_error_and_loses_no_other(tmp_path):
    (tmp_path / "van.policy").write_text(POLICY)
    export_program(tmp_path / "van.policy", "python", tmp_path)
    lines = '{"member": "perhaps"}\n\n[1]\n{"member": "no"}\n'
    ran = alone(tmp_path / "program.py", "--cases", "-", text=lines)
    printed = list(map(json.loads, ran.stdout.splitlines()))
    assert (["error" in line for line in printed], ran.returncode) == ([True, True, False], 2)
    for flags, message in (
        (("--fact", "age=3"), "no fact called age"),
        (("--fact", "member=yes", "--fact", "member=no"), "given twice"),
        (("--facts", "none"), "No such file"),
    ):
        ran = alone(tmp_path / "program.py", *flags)
        assert (ran.returncode, message in ran.stderr, "Traceback" in ran.stderr) == (2, True, False)


def test_a_policy_has_no_other_format_and_a_faulty_one_is_not_written(cli):
    Path("van.policy").write_text(POLICY)
    assert (
        "--format python"
        in cli("export", "van.policy", "--format", "messages", "--out", "out", code=2).stderr
    )
    Path("van.policy").write_text(POLICY.replace("c.member", "c.absent"))
    assert "absent" in cli("export", "van.policy", "--out", "out", code=2).stderr
    assert not Path("out").exists()
