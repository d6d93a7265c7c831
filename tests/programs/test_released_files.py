"""What an earlier release wrote must open whole. Each release made its files with the scripted server.

`data/released/` holds the first formats. `data/released/second/` holds saved program 2, policy 1 and the
record of a batch, with the run folder and cache that go with them.
"""

import json
import shutil
from pathlib import Path

import optuna
import polars as pl
import pytest
from policy_scripts import DOCUMENT, QUESTION, playing
from released_requests import PROGRAMS, requests_of
from scripted import ScriptedServer
from scripted_batches import BatchApi, as_file, output_line

from code_prompting.models import Model
from code_prompting.optimize import evaluate
from code_prompting.policies import load_policy
from code_prompting.programs import TextProgram, load_program
from code_prompting.tasks import Problem
from code_prompting.translator.reading import read_case_code

RELEASED = Path(__file__).parent.parent / "data" / "released"
# A cache key holds the server's address, so the server must be where it was.
PORT, SECOND_PORT = 18431, 18432


@pytest.fixture
def released(tmp_path):
    return Path(shutil.copytree(RELEASED, tmp_path / "released"))


@pytest.mark.parametrize("run", ["compare", "probe", "curve", "ablate", "reproduce", "second/compare"])
def test_a_run_folder_is_reported_with_every_result(cli, released, run):
    stored = json.loads((released / run / "results.json").read_text())
    printed = cli("report", released / run, "--json").json
    assert {key: printed[key] for key in stored} == stored
    assert stored["verdict"].split(",")[0] in (released / run / "report.html").read_text()


def answers_from_the_cache(folder, server):
    cases = pl.read_parquet(folder / "compare" / "predictions.parquet")
    for name in ("text", "code", "checked"):
        rows = cases.filter(program=name)
        inputs = rows.select("document", "question", "scenario", "history").iter_rows(named=True)
        program = load_program(folder / "compare" / f"{name}.json", cache_dir=folder)
        made = evaluate(program, [Problem(**given) for given in inputs]).predictions
        assert [(one.answer, one.reply) for one in made] == rows.select("answer", "reply").rows()
    assert server.requests == []


def test_saved_programs_give_the_same_answers_from_the_cache(released):
    with ScriptedServer(port=PORT) as server:
        answers_from_the_cache(released, server)


def test_the_second_cache_answers_and_batches_that_were_out_are_collected(released):
    """One test, since all three need the same port."""
    folder = released / "second"
    (line,) = map(json.loads, next(folder.glob("files/*/1.requests.jsonl")).read_text().splitlines())
    problem = Problem(document=DOCUMENT, question=QUESTION, scenario="I hold a provisional licence.")

    def collected(name, batch):
        program = TextProgram()
        program.set_models(Model(name, base_url=server.url, cache_dir=folder, batch=batch))
        return evaluate(program, [problem]).predictions[0].reply

    with ScriptedServer(lambda _: "Answer: no", port=SECOND_PORT) as server:
        answers_from_the_cache(folder, server)

        (next(folder.glob("files/*")) / "1.replies.jsonl").write_bytes(as_file([output_line(server, line)]))
        assert collected("vllm/scripted", folder / "files") == "Answer: no"

        api, record = BatchApi(server), json.loads(next(folder.glob("batches/*/*.json")).read_text())
        lines = [{"custom_id": key, "body": sent["body"]} for key, sent in record["requests"].items()]
        api.batches[record["batch_id"]] = {"id": record["batch_id"], "status": "in_progress"}, lines
        assert collected("openai/scripted", True) == "Answer: no"
        assert (api.submitted, server.requests) == ([], [])


@pytest.mark.parametrize("file", ["compare/policy.json", "pinned.json"])
def test_a_saved_policy_program_decides(server, file):
    server.script = playing()
    program = load_program(RELEASED / "second" / file, base_url=server.url)
    made = program(document=DOCUMENT, scenario="I am not a member.", question=QUESTION)
    assert (made.answer, made.decided_by) == ("no", "policy")
    assert len(server.requests) == (1 if file == "pinned.json" else 2)


def test_a_saved_policy_program_keeps_its_notes_and_demonstrations(server):
    server.script = playing()
    program = load_program(RELEASED / "second" / "compare" / "policy.json", base_url=server.url)
    program(document=DOCUMENT, scenario="I am not a member.", question=QUESTION)
    translation, extraction = map(json.dumps, server.requests)
    assert "I live in Cork. I am a member." in translation
    assert "I live in Ayr. I am a member for two years" in extraction


def test_a_policy_that_a_run_stored_decides():
    policy = load_policy(next((RELEASED / "second" / "compare" / "policies").iterdir()))
    decision = policy.decide({"member": True, "licence_months": 24, "convicted": False})
    assert decision.outcomes == {"may_hire": True}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_text_and_code_programs_send_what_they_sent(server, tmp_path, name):
    sent = json.loads((RELEASED / "second" / "requests.json").read_bytes())[name]
    assert sorted(map(json.dumps, requests_of(name, server, tmp_path))) == list(map(json.dumps, sent))


@pytest.mark.parametrize("run", ["compare", "second/compare"])
def test_the_search_opens_in_optuna(released, run):
    study = optuna.load_study(study_name="code", storage=f"sqlite:///{released / run / 'study.db'}")
    assert len(study.trials) == 2


def test_a_saved_demonstration_that_was_a_form_teaches_the_same_facts_as_code():
    booking, *_, member, _ = load_program(RELEASED / "second" / "compare" / "policy.json").extract.demos
    assert '# "90 minutes"\nlength_hours = 90 / 60' in booking["facts"]
    read = read_case_code(
        load_policy(RELEASED / "second" / "vans.policy"), member["scenario"], member["facts"]
    )
    assert read.facts == {"member": True, "licence_months": 24, "convicted": False}
