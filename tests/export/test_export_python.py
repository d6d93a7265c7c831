"""The exported file is run as a user would run it, beside the program that it came from."""

import json
import subprocess
import sys

import pytest
from exporting import PROBLEM, awkward_program, import_file
from scripted import Raw, ScriptedServer, completion, is_translation

from code_prompting.models import Model
from code_prompting.programs import CheckedProgram, CodeProgram, PolicyProgram, TextProgram, export_program
from code_prompting.tasks import Task, translation_demonstrations

LONG = "\n".join(
    f"# Part {n}\n" + "\n".join(f"- Rule {n}-{k} costs £1,250.50, e.g. here." for k in range(9))
    for n in range(3)
)
PROBLEMS = [PROBLEM, PROBLEM | {"scenario": "", "history": ""}, PROBLEM | {"document": LONG}]
DISCOUNT = {
    "document": "Members over 60 get a discount.",
    "scenario": "I am a member.",
    "question": "Do I get a discount?",
}


@pytest.fixture
def exported(tmp_path):
    """Exports a program, and gives the file's `Program`."""

    def load(program):
        export_program(program, "python", tmp_path, overwrite=True)
        return import_file(tmp_path / "program.py").Program

    return load


def assert_alike(program, standalone, server, problems):
    """Gives the results, once they and the requests have been found equal."""
    wanted = [{k: v for k, v in program(**problem).items() if k != "charges"} for problem in problems]
    sent = list(zip(server.paths, server.requests, strict=True))
    assert sent
    assert [standalone(**problem) for problem in problems] == wanted
    again = list(zip(server.paths, server.requests, strict=True))[len(sent) :]
    # A document's sections are translated side by side, so their order varies.
    assert sorted(again, key=str) == sorted(sent, key=str)
    return wanted


def discount_script(body):
    if not is_translation(body):
        return "They are a member.\nAnswer: yes"
    if body["messages"][-1]["content"].startswith("Rules:"):
        return "1. if is_member and age > 60:\n    discount = True\nelse:\n    discount = False"
    return "1. is_member = True\n2. question = discount"


@pytest.mark.parametrize(
    ("kind", "task", "options"),
    [
        (TextProgram, {}, {"reasoning": False}),
        (TextProgram, {"labels": ("grant {it}", "refusé")}, {"model": "openai/gpt-6-luna"}),
        (CodeProgram, {}, {"max_tokens": 300}),
        (CodeProgram, {}, {"by_document": False, "model": "azure/mine"}),
        (CodeProgram, {"dialect": "logic"}, {"model": "openai/gpt-5"}),
        (CheckedProgram, {}, {"style": "rewrite"}),
        (CheckedProgram, {"labels": ()}, {}),
    ],
)
def test_the_file_gives_the_programs_requests_and_answers(server, exported, kind, task, options):
    program = awkward_program(kind, server, task, **options)
    results = assert_alike(program, exported(program)(), server, PROBLEMS)
    assert {result["status"] for result in results} == {"ok"}


def test_the_file_checks_a_policy(server, exported):
    server.script = discount_script
    program = awkward_program(CheckedProgram, server)
    (made,) = assert_alike(program, exported(program)(), server, [DISCOUNT])
    assert (made["model_answer"], made["answer"], made["missing"]) == ("yes", "unknown", ["age"])


def test_the_file_checks_logic_rules(server, exported):
    listings = translation_demonstrations(Task(dialect="logic"))
    server.script = lambda body: (
        listings[int(body["messages"][-1]["content"][-2])] if is_translation(body) else "Answer: yes"
    )
    program = awkward_program(CheckedProgram, server, {"dialect": "logic"}, style="rewrite")
    problems = [DISCOUNT | {"question": f"Number {n}?"} for n in range(len(listings))]
    results = assert_alike(program, exported(program)(), server, problems)
    assert {"confirmed", "changed"} <= {result["check"] for result in results}


def test_bad_replies_get_the_programs_statuses(server, exported):
    replies = {
        "unreadable": "# Question:\n# Is it unreadable?",
        "truncated": completion("# Question:\n# Is it truncated?", "length"),
        "empty": " ",
        "filtered": Raw(400, {"error": {"code": "content_filter"}}),
        "overflow": Raw(400, {"error": {"code": "context_length_exceeded"}}),
    }
    server.script = lambda body: next(v for k, v in replies.items() if k in body["messages"][-1]["content"])
    program = awkward_program(CheckedProgram, server, style="rewrite")
    results = assert_alike(
        program, exported(program)(), server, [DISCOUNT | {"scenario": s} for s in replies]
    )
    assert [(result["answer"], result["status"]) for result in results] == [(None, s) for s in replies]


def test_the_file_adapts_to_a_server_as_the_program_does(server, exported):
    refusal = Raw(400, {"error": {"message": "Conversation roles must alternate"}})
    server.script = lambda body: refusal if body["messages"][0]["role"] == "system" else "Answer: no"
    program = awkward_program(CodeProgram, server)
    assert assert_alike(program, exported(program)(), server, PROBLEMS)[0]["answer"] == "no"


def test_sampling_settings_are_kept_and_each_sample_is_fresh(server, exported):
    program = awkward_program(TextProgram, server)
    program.answer.config |= {"temperature": 0.7, "top_p": 0.9, "stop": ["END"]}
    assert_alike(program, exported(program)(), server, [PROBLEM, PROBLEM])
    assert [body["temperature"] for body in server.requests] == [0.7] * 4


def test_a_base_model_gets_a_transcript(server, exported):
    server.script = lambda _: "Answer: no"
    program = TextProgram()
    program.set_models(Model("vllm/base", base_url=server.url, base_model=True))
    assert_alike(program, exported(program)(), server, [PROBLEM])
    assert set(server.paths) == {"/v1/completions"}


def test_a_prompt_that_ollama_would_cut_is_not_sent(server, exported):
    program = TextProgram()
    program.set_models(Model("ollama/small", base_url=server.url, context_tokens=800))
    results = assert_alike(program, exported(program)(), server, [DISCOUNT, PROBLEMS[-1]])
    assert [result["status"] for result in results] == ["ok", "overflow"]


def test_the_file_believes_ollama_over_the_user_and_counts_digits(server, exported):
    server.pages["/api/ps"] = {"models": [{"name": "small:latest", "context_length": 2048}]}
    program = TextProgram()
    program.set_models(Model("ollama/small", base_url=server.url, context_tokens=100_000))
    documents = ("Cats may enter.", "Cats may enter. " * 400, "The codes are " + "4096 " * 550)
    problems = [DISCOUNT | {"document": document} for document in documents]
    results = assert_alike(program, exported(program)(), server, problems)
    assert [result["status"] for result in results] == ["ok", "overflow", "overflow"]


def test_a_separate_translator_keeps_its_own_server_and_gets_no_others_key(server, exported, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", "secret")
    with ScriptedServer() as cheaper:
        program = CodeProgram()
        program.set_models(Model("vllm/big", base_url=server.url), Model("vllm/small", base_url=cheaper.url))
        standalone = exported(program)
        assert_alike(program, standalone(base_url=server.url), server, [PROBLEM])
        assert cheaper.requests[2:] == cheaper.requests[:2]
        assert "Bearer secret" in server.headers[-1].values()
        assert "secret" not in str(cheaper.headers[2:])
        standalone(translator_model="vllm/other", translator_base_url=cheaper.url)(**PROBLEM)
        assert cheaper.requests[-1]["model"] == "other"
        assert "Bearer secret" in cheaper.headers[-1].values()
        assert "secret" not in str(server.headers[-1])


@pytest.mark.parametrize("model", ["openai/m", "vllm/m", "azure/m"])
def test_an_address_from_the_file_alone_gets_no_key(server, exported, monkeypatch, model):
    for name in ("OPENAI_API_KEY", "VLLM_API_KEY", "AZURE_OPENAI_API_KEY"):
        monkeypatch.setenv(name, "secret")
    standalone = exported(awkward_program(TextProgram, server, model=model))
    standalone()(**PROBLEM)
    standalone(model)(**PROBLEM)
    assert "secret" not in str(server.headers)
    standalone(base_url=server.url)(**PROBLEM)
    assert "secret" in str(server.headers[-1])


def test_a_local_or_missing_model_must_be_named_or_served(server, exported):
    program = CodeProgram()
    standalone = exported(program)
    with pytest.raises(ValueError, match="names no model"):
        standalone()(**PROBLEM)
    standalone("vllm/other", server.url)(**PROBLEM)
    program.set_models(Model("local/owner/never-fetched"))
    standalone = exported(program)
    with pytest.raises(ValueError, match="Serve it"):
        standalone()(**PROBLEM)
    standalone(base_url=server.url)(**PROBLEM)
    assert [body["model"] for body in server.requests] == ["other"] * 3 + ["owner/never-fetched"] * 3


def test_the_files_errors_promise_no_cache_and_no_local_model(server, exported):
    server.script = lambda _: Raw(429, {"error": {"type": "insufficient_quota"}})
    with pytest.raises(Exception, match="Add credit") as raised:
        exported(TextProgram())("vllm/any", server.url)(**PROBLEM)
    assert not any(words in str(raised.value) for words in ("cached", "local model", "started here"))


def test_a_client_of_ones_own_can_make_the_calls(exported):
    class Mine(exported(CheckedProgram())):
        def complete(self, stage, messages, max_tokens):
            return discount_script({"messages": messages}), "stop"

    assert Mine()(**DISCOUNT)["missing"] == ["age"]


@pytest.mark.parametrize(
    ("kind", "absent"),
    [
        (TextProgram, "def translator_demos"),
        (CodeProgram, "class CheckedProgram"),
        (CheckedProgram, "class Ledger"),
        (PolicyProgram, "class CodeProgram"),
    ],
)
def test_the_file_holds_what_it_needs_and_no_more(tmp_path, kind, absent):
    assert absent not in export_program(kind(), "python", tmp_path).files["program.py"]
    # Undefined, unused and redefined names, on paths that no other test takes too.
    rules = ["--select", "F,TID252,S102,S307", "--ignore", "F402"]
    lint = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", *rules]
    ran = subprocess.run([*lint, tmp_path / "program.py"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout


def test_the_file_runs_as_a_command_without_dspy(cli, server, tmp_path):
    server.script = discount_script
    awkward_program(CheckedProgram, server).save("checked.json")
    cli("export", "checked.json", "--format", "python", "--out", "out")
    for name in ("dspy", "code_prompting", "numpy", "platformdirs", "filelock"):
        (tmp_path / f"out/{name}.py").write_text("raise ImportError('not installed')")
    (tmp_path / "rules.txt").write_text(f"\ufeff{DISCOUNT['document']}\r\n", encoding="utf-8")
    flags = [
        "--document",
        "rules.txt",
        "--scenario",
        DISCOUNT["scenario"],
        "--question",
        DISCOUNT["question"],
    ]
    ran = subprocess.run([sys.executable, "out/program.py", *flags], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    asked = cli("ask", "checked.json", *flags, "--json").json
    assert json.loads(ran.stdout) | {"usage": asked["usage"]} == asked
    assert server.requests[:3] == server.requests[3:]

    ran = subprocess.run(
        [sys.executable, "out/program.py", *flags, "--document", "none"], capture_output=True
    )
    assert (ran.returncode, ran.stderr) == (2, b"Error: none does not exist. Check the path.\n")
