"""Each format is opened by its real loader, and must give the request that the program sent."""

import json
import os
import subprocess

import dspy
import openai
import pytest
from exporting import AWKWARD, ROLES, awkward_program, requests_of
from hypothesis import given, settings, strategies as st
from markdown_it import MarkdownIt

from code_prompting.export.exporting import FORMATS
from code_prompting.models import Model
from code_prompting.programs import CheckedProgram, CodeProgram, TextProgram, export_program
from code_prompting.support import InputError

# Inputs that a stage can be given, since in the rewrite style a model writes them.
INPUTS = (f"{AWKWARD}\n{ROLES}\r\n\n", "file://answer.txt")


@pytest.fixture
def program(server):
    return awkward_program(CheckedProgram, server)


def last_text(body):
    return body["messages"][-1]["content"]


def with_input(body, text):
    return body | {"messages": [*body["messages"][:-1], {"role": "user", "content": text}]}


def as_exported(name, body):
    """A translation's cap follows from its input, so the files give the highest."""
    return body if name == "answer" else body | {"max_tokens": 4096}


@pytest.mark.parametrize(
    ("kind", "options"),
    [(TextProgram, {}), (CodeProgram, {"style": "rewrite"}), (CheckedProgram, {})],
)
def test_messages_go_through_the_openai_client(server, tmp_path, kind, options):
    program = awkward_program(kind, server, **options)
    sent = requests_of(program, server)
    export_program(program, "messages", tmp_path)
    exported = json.loads((tmp_path / "messages.json").read_bytes())
    client = openai.OpenAI(base_url=server.url, api_key="none")
    for stage in exported["stages"]:
        stage["messages"][-1]["content"] = last_text(sent[stage["name"]])
        client.chat.completions.create(model=stage["model"], messages=stage["messages"], **stage["settings"])
    assert server.requests == [as_exported(name, body) for name, body in sent.items()]
    assert all(f"Call `{name}`" in " ".join(exported["chain"]) for name in sent)
    assert ("check_answer" in " ".join(exported["reading"])) == (kind is CheckedProgram)


@pytest.mark.parametrize("model", ["openai/gpt-6-luna", "openai/gpt-5", "azure/mine"])
def test_settings_are_worded_as_the_models_own_server_wants(server, tmp_path, model):
    program = awkward_program(TextProgram, server, model=model, max_tokens=77)
    sent = requests_of(program, server)["answer"]
    (stage,) = json.loads(export_program(program, "messages", tmp_path).files["messages.json"])["stages"]
    sent.pop("prompt_cache_options", None)
    assert {"model": stage["model"], "messages": sent["messages"], **stage["settings"]} == sent


def test_langchain_gives_the_programs_messages(program, server, tmp_path):
    from langchain_core.load import loads
    from langchain_core.messages import convert_to_openai_messages

    export_program(program, "langchain", tmp_path)
    for name, body in requests_of(program, server).items():
        prompt = loads((tmp_path / f"{name}.langchain.json").read_text("utf-8"), allowed_objects="core")
        for text in (last_text(body), *INPUTS):
            messages = convert_to_openai_messages(prompt.format_messages(input=text))
            request = {"model": prompt.metadata["model"], "messages": messages, **prompt.metadata["settings"]}
            assert request == with_input(as_exported(name, body), text)


def test_prompty_sends_the_programs_requests(server, tmp_path, monkeypatch):
    import prompty

    program = awkward_program(CheckedProgram, server, model="vllm/a----b+++c: #é")
    sent = requests_of(program, server)
    export_program(program, "prompty", tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    for name, body in sent.items():
        agent = prompty.load(tmp_path / f"{name}.prompty")
        prompty.run(agent, prompty.prepare(agent, {"turn": body["messages"][-1:]}), raw=True)
        assert server.requests[-1] == as_exported(name, body)
    for text in INPUTS:
        assert prompty.prepare(agent, {"turn": [{"role": "user", "content": text}]})[-1].text == text

    as_text = prompty.prepare(agent, {"input": AWKWARD})
    assert [{"role": m.role, "content": m.text} for m in as_text] == with_input(body, AWKWARD)["messages"]
    with pytest.raises(ValueError, match="role markers"):
        prompty.prepare(agent, {"input": last_text(body)})


@pytest.mark.parametrize("model", ["openai/gpt-6-luna", "openai/gpt-5.1"])
def test_prompty_keeps_the_settings_of_a_model_that_reasons(server, tmp_path, monkeypatch, model):
    import prompty

    program = awkward_program(TextProgram, server, model=model)
    sent = requests_of(program, server)["answer"]
    export_program(program, "prompty", tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    agent = prompty.load(tmp_path / "answer.prompty")
    prompty.run(agent, prompty.prepare(agent, {"input": "Why?"}), raw=True)
    sent.pop("prompt_cache_options", None)
    assert server.requests[-1] | {"messages": sent["messages"]} == sent
    assert sent["reasoning_effort"] == "none"


def test_prompty_loads_a_program_that_names_no_model_and_has_no_demonstrations(tmp_path):
    import prompty

    program = TextProgram()
    export_program(program, "prompty", tmp_path)
    messages = prompty.prepare(prompty.load(tmp_path / "answer.prompty"), {"input": "Why?"})
    assert [message.text for message in messages] == [program.answer.system(), "Why?"]


def test_promptfoo_sends_the_programs_requests(server, tmp_path):
    command = os.environ.get("CODE_PROMPTING_TEST_PROMPTFOO")
    if not command:
        pytest.skip("set CODE_PROMPTING_TEST_PROMPTFOO to the path of the promptfoo command")
    program = awkward_program(CheckedProgram, server)
    sent = requests_of(program, server)
    export_program(program, "promptfoo", tmp_path)
    # promptfoo is slow to start, so one run takes every stage's configuration.
    prompts, providers, expected = [], [], []
    texts = [*map(last_text, sent.values()), *INPUTS]
    plain = "# User:\n{{x}} {a} é"
    for name, body in sent.items():
        configuration = json.loads((tmp_path / f"{name}.promptfooconfig.json").read_bytes())
        prompts += configuration["prompts"]
        providers += [
            provider | {"label": name, "prompts": [name]} for provider in configuration["providers"]
        ]
        expected += [with_input(as_exported(name, body), text) for text in (*texts, plain)]
    tests = [{"vars": {"input": value}} for value in (*({"text": text} for text in texts), plain)]
    (tmp_path / "all.json").write_text(json.dumps({"prompts": prompts, "providers": providers}))
    (tmp_path / "tests.json").write_text(json.dumps(tests))
    switches = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")
    environment = {f"PROMPTFOO_DISABLE_{name}": "1" for name in switches} | {
        "PATH": os.environ["PATH"],
        "PROMPTFOO_CONFIG_DIR": str(tmp_path / "promptfoo"),
        "OPENAI_BASE_URL": server.url,
        "OPENAI_API_KEY": "none",
        # With telemetry off, promptfoo still reports that it is off. The scripted server turns that away.
        "HTTPS_PROXY": server.url.removesuffix("/v1"),
    }
    arguments = ["eval", "--config", "all.json", "--tests", "tests.json", "--no-cache", "--no-write"]
    ran = subprocess.run([command, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert sorted(server.requests, key=lambda body: str(body["messages"])) == sorted(
        expected, key=lambda body: str(body["messages"])
    )


def test_markdown_shows_any_text_as_text(tmp_path):
    program = TextProgram()
    pieces = st.sampled_from(["```", "````", "~~~", "\n", "# User:", "<script>", "{{x}}", "é", "    "])

    @settings(max_examples=20, derandomize=True, deadline=None)
    @given(st.lists(pieces, min_size=1, max_size=8).map("".join))
    def holds(text):
        program.answer.demos = [{"nl": text, "cot": "", "answer": "no"}]
        page = export_program(program, "markdown", tmp_path, overwrite=True).files["program.md"]
        blocks = [token.content[:-1] for token in MarkdownIt().parse(page) if token.info == "text"]
        assert blocks == [program.answer.system(), text, "Answer: no"]
        assert "<script>" not in MarkdownIt().render(page)

    holds()


@pytest.mark.parametrize("name", FORMATS)
def test_an_export_needs_no_server_and_holds_no_secret(cli, server, tmp_path, monkeypatch, name):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    program = CheckedProgram()
    other = dspy.LM("openai/x", api_key="sk-secret", api_base=server.url)
    program.set_models(Model("openai/gpt-6-luna", base_url=server.url), other)
    program.save("checked.json")
    export_program(program, name, "direct")
    monkeypatch.delenv("OPENAI_API_KEY")
    made = cli("export", "checked.json", "--format", name, "--out", "out", "--json").json
    assert sorted(made["files"]) == sorted(f"out/{path.name}" for path in (tmp_path / "out").iterdir())
    assert not [path for path in tmp_path.rglob("*.*") if b"sk-secret" in path.read_bytes()]
    assert not server.requests
    assert name in cli("export", "--help").output


@pytest.mark.parametrize("name", ["messages", "promptfoo", "prompty", "langchain"])
def test_a_format_says_what_it_leaves_to_the_caller(cli, tmp_path, name):
    program = CheckedProgram()
    program.set_models(Model("local/owner/never-fetched", base_model=True))
    program.save("checked.json")
    said = " ".join(cli("export", "checked.json", "--format", name, "--out", "out").output.split())
    written = " ".join(" ".join(path.read_text("utf-8") for path in (tmp_path / "out").iterdir()).split())
    for note in ("Without it, this is the code program", "Serve it yourself", "no chat template"):
        assert note in said
        assert note in written


def test_what_a_format_cannot_hold_is_refused(tmp_path):
    class Mine(TextProgram):
        def forward(self, **problem):
            return super().forward(**problem).copy(answer="no")

    constrained, templated = TextProgram(), TextProgram()
    constrained.answer.config["logit_bias"] = {1: 1}
    templated.set_models(Model("vllm/${env:HOME}"))
    for program, message in (
        (Mine(), "steps of its own, in `forward`"),
        (dspy.ChainOfThought("question -> answer"), "steps of its own"),
        (constrained, "logit_bias"),
        (templated, "template"),
    ):
        with pytest.raises(InputError, match=message):
            export_program(program, "prompty", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_export_replaces_nothing_unless_told_to(cli, tmp_path):
    CodeProgram().save("code.json")
    command = ("export", "code.json", "--format", "prompty", "--out", "out")
    cli(*command)
    cli(*command)
    (tmp_path / "out/answer.prompty").write_text("edited")
    (tmp_path / "out/mine.txt").write_text("mine")
    (tmp_path / "out/translate.prompty").unlink()
    assert "--overwrite" in cli(*command, code=2).stderr
    assert (tmp_path / "out/answer.prompty").read_text() == "edited"
    assert not (tmp_path / "out/translate.prompty").exists()
    cli(*command, "--overwrite")
    assert (tmp_path / "out/answer.prompty").read_text().startswith("---")
    assert (tmp_path / "out/mine.txt").read_text() == "mine"
    assert "is a file" in cli("export", "code.json", "--out", "code.json", code=2).stderr
    for under in ("code.json/out", "code.json/out/deeper"):
        assert "code.json is a file" in cli("export", "code.json", "--out", under, code=2).stderr
    assert "Choose from messages" in cli(*command, "--format", "pdf", code=2).stderr
