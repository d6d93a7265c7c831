"""The policy program's exports, and those of programs with further fields or other kinds of answer."""
# ruff: noqa: F811

import json
from pathlib import Path

import dspy
import pytest
from exporting import import_file
from policy_scripts import DOCUMENT, POLICY, QUESTION, playing, shown
from test_export_python import DISCOUNT, assert_alike, exported  # noqa: F401

from code_prompting.export.exporting import FORMATS
from code_prompting.models import Model
from code_prompting.programs import CheckedProgram, CodeProgram, PolicyProgram, TextProgram, export_program
from code_prompting.support import InputError
from code_prompting.tasks import Task

SCENARIOS = [
    "I am a member of two years, with no conviction.",
    "I am a member.",
    "I am a member of two years. I was convicted.",
]
CASES = [{"document": DOCUMENT, "scenario": scenario, "question": QUESTION} for scenario in SCENARIOS]


def on(server, program, **options):
    program.set_models(Model("vllm/scripted", base_url=server.url, **options))
    return program


@pytest.fixture
def pinned(server, tmp_path):
    (tmp_path / "van.policy").write_text(POLICY)
    server.script = playing()
    return on(server, PolicyProgram(policy=tmp_path / "van.policy"))


def test_the_file_translates_repairs_extracts_and_falls_back_as_the_program_does(server, exported):
    broken = POLICY.replace("c.member", "c.absent")
    server.script = lambda body: playing(POLICY if "Mistakes:" in shown(body) else broken)(body)
    program = on(server, PolicyProgram(questions=[QUESTION]), context_tokens=3200)
    results = assert_alike(program, exported(program)(), server, CASES)
    assert [made["decided_by"] for made in results] == ["policy", "policy", "model"]
    assert [made["answer"] for made in results[:2]] == ["yes", "unknown"]


def test_a_pinned_policy_needs_no_document_and_decides_a_record_with_no_call(server, tmp_path, pinned):
    export_program(pinned, "python", tmp_path)
    standalone = import_file(tmp_path / "program.py").Program()
    assert standalone(question=QUESTION, facts={"member": "no"})["answer"] == "no"
    assert server.requests == []
    assert_alike(pinned, standalone, server, [{"question": QUESTION, "scenario": s} for s in SCENARIOS])


def test_the_other_formats_hold_the_policy_and_the_request_for_its_facts(cli, server, pinned):
    pinned(**CASES[0])
    pinned.save("policy.json")
    for name in set(FORMATS) - {"python"}:
        cli("export", "policy.json", "--format", name, "--out", name)
        assert Path(name, "van.policy").read_text() == POLICY
    form = json.loads(Path("messages/van.form.json").read_bytes())
    stage = json.loads(Path("messages/messages.json").read_bytes())["stages"][0]
    stage["messages"][-1]["content"] = f"Form:\n{form['form']}\n\nScenario:\n{SCENARIOS[0]}"
    (sent,) = server.requests
    assert stage["messages"] == sent["messages"]


@pytest.mark.parametrize(
    ("kind", "task", "reply", "answer"),
    [
        (TextProgram, Task(answers="number", unit="$"), "It is due.\nAnswer: **$1,250.50**", "1250.5"),
        (CheckedProgram, Task(answers="number", unit="weeks"), "So you get 4 weeks.", "4"),
        (CodeProgram, Task(answers="date"), "Answer: 5 March 2024", "2024-03-05"),
    ],
)
def test_numbers_and_dates_are_read_as_the_program_reads_them(server, exported, kind, task, reply, answer):
    server.script = lambda body: reply
    program = on(server, kind(task))
    assert assert_alike(program, exported(program)(), server, [DISCOUNT])[0]["answer"] == answer


@pytest.mark.parametrize("name", sorted(set(FORMATS) - {"python"}))
def test_the_other_formats_say_which_kind_of_answer_to_read(tmp_path, name):
    files = export_program(TextProgram(Task(answers="number", unit="weeks")), name, tmp_path).files
    assert all(words in "".join(files.values()) for words in ("a number", '"weeks"'))


class Confident(CodeProgram):
    def __init__(self, kind=float):
        super().__init__()
        signature = self.answer.signature.with_instructions("Decide with care.")
        self.answer.signature = signature.append("confidence", dspy.OutputField(), kind)
        for stage in (self.translate, self.answer):
            stage.signature = stage.signature.append("region", dspy.InputField(), str)


@pytest.mark.parametrize(("line", "value"), [("Confidence: 0.9", 0.9), ("Confidence: high", None)])
def test_a_subclass_may_change_instructions_and_add_fields(server, exported, line, value):
    server.script = lambda body: f"1. member = True\n{line}\nAnswer: yes"
    program = on(server, Confident())
    (made,) = assert_alike(program, exported(program)(), server, [DISCOUNT | {"region": "north"}])
    assert made["confidence"] == value
    assert shown(server.requests[-1]).endswith("\nRegion: north")


def test_an_output_that_the_file_could_not_read_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot read the output `confidence`"):
        export_program(Confident(list[int]), "python", tmp_path)
