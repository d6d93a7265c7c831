import copy
import json
from functools import reduce
from operator import getitem

import pytest
from exporting import PROBLEM, import_file
from scripted import ScriptedServer

from code_prompting.models import Model
from code_prompting.programs import CheckedProgram, CodeProgram, export_program, load_program
from code_prompting.support import InputError

REMOVED = object()


@pytest.fixture(scope="module")
def state():
    program = CheckedProgram()
    program.answer.demos = [{"code": "x = 1", "cot": "So.", "answer": "no"}]
    state = program.dump_state()
    model = {"name": "vllm/m", "base_url": None, "base_model": False, "context_tokens": None}
    state["code_prompting"] |= {"model": model, "translator": model}
    return json.loads(json.dumps(state))


def changed(state, place, value):
    state = copy.deepcopy(state)
    holder = reduce(getitem, place[:-1], state)
    if value is REMOVED:
        del holder[place[-1]]
    else:
        holder[place[-1]] = value
    return json.dumps(state)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ("code_prompting.version", 4, "newer code-prompting. Upgrade"),
        ("code_prompting.version", "2", "not a saved program"),
        ("code_prompting.program", "probe", "kind of program"),
        ("code_prompting.options.style", REMOVED, "lacks 'style'"),
        ("code_prompting.options.style", "free", "aligned or rewrite"),
        ("code_prompting.task.labels", REMOVED, "lacks 'labels'"),
        ("code_prompting.task.truth", ["yes"], "wrong type"),
        ("code_prompting.model.context_tokens", "many", "context_tokens"),
        ("code_prompting.model.name", "gpt", "Cannot read the model"),
        ("translate", REMOVED, "lacks 'translate'"),
        ("translate_document", REMOVED, "lacks 'translate_document'"),
        ("answer.demos", {}, "not a list"),
        ("answer.signature.instructions", None, "wrong type"),
        ("answer.signature.instructions", "half \ud83d", "damaged"),
    ],
)
def test_a_damaged_or_newer_program_is_named_with_its_fault(cli, tmp_path, state, place, value, message):
    (tmp_path / "bad.json").write_text(changed(state, place.split("."), value))
    said = cli("export", "bad.json", "--out", "out", code=2).stderr
    assert message in said
    assert "bad.json" in said
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "content", [b"", b'{"code_prompting": {"ver', b"\x80\x04pickle", b"[]", b"[" * 10**5]
)
def test_a_file_that_is_no_program_is_refused(tmp_path, content):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(InputError, match="bad.json is damaged, or is not a saved program"):
        load_program(tmp_path / "bad.json")


def test_a_missing_or_huge_file_is_refused(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(50_000_001)
    for name, message in (
        ("huge.json", "over 50,000,000 bytes"),
        ("none.json", "Cannot read"),
        ("", "Cannot read"),
    ):
        with pytest.raises(InputError, match=message):
            load_program(tmp_path / name)


def places(value, before=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value))[:1]:
            yield (*before, key)
            yield from places(value[key], (*before, key))


def test_any_one_wrong_value_is_refused_or_harmless(server, tmp_path, state):
    path, model = tmp_path / "bad.json", Model("vllm/scripted", base_url=server.url)
    for place in places({name: state[name] for name in ("code_prompting", "answer")}):
        for value in (REMOVED, None, 7, [{}]):
            path.write_text(changed(state, place, value))
            try:
                program = load_program(path, model=model, translator=model)
            except InputError as error:
                assert "bad.json" in str(error), place
            else:
                assert program(**PROBLEM).status == "ok", (place, value)


def test_a_loaded_program_keeps_no_cap_of_the_one_it_replaces():
    program = CodeProgram(max_tokens=9999)
    program.load_state(CodeProgram().dump_state())
    assert [stage.config for stage in program.predictors()] == [s.config for s in CodeProgram().predictors()]


def test_a_saved_program_exports_as_the_program_itself_does(tmp_path):
    program = CodeProgram(max_tokens=99)
    program.set_models(Model("openai/gpt-6-luna"), Model("local/owner/never-fetched"))
    program.save(tmp_path / "code.json")
    assert export_program(tmp_path / "code.json", "python", tmp_path) == export_program(
        program, "python", tmp_path
    )


def test_a_translators_key_goes_only_to_the_address_given_for_it(cli, server, tmp_path, monkeypatch):
    (tmp_path / "rules.txt").write_text("Cats may enter.")
    ask = ("ask", "code.json", "--document", "rules.txt", "--base-url", server.url, "--question")
    program = CodeProgram()
    with ScriptedServer() as other:
        monkeypatch.setenv("OPENAI_API_KEY", "secret")
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        program.set_models(Model("vllm/big", base_url=server.url))
        program.save("code.json")
        cli(*ask, "May Tom?", "--translator-model", "openai/small")
        assert len(other.requests) == 2

        monkeypatch.delenv("OPENAI_BASE_URL")
        program.set_models(program.answer.lm, Model("openai/small", base_url=server.url))
        program.save("code.json")
        cli(*ask, "May Rex?")
        export_program(program, "python", ".")
        import_file(tmp_path / "program.py").Program(base_url=server.url)(**PROBLEM)
        assert "secret" not in str(server.headers)

        cli(*ask, "May Sam?", "--translator-base-url", other.url)
        assert len(other.requests) == 3
        assert "Bearer secret" in other.headers[-1].values()


def test_a_path_may_start_at_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    CodeProgram().save("~/code.json")
    export_program("~/code.json", "messages", "~/out")
    assert (tmp_path / "home/out/messages.json").is_file()
