"""What an earlier release wrote must open whole. It made `data/released/` with the scripted server."""

import json
import shutil
from pathlib import Path

import optuna
import polars as pl
import pytest
from scripted import ScriptedServer

from code_prompting.experiments import Settings
from code_prompting.models import Model
from code_prompting.optimize import evaluate
from code_prompting.programs import load_program
from code_prompting.tasks import Problem, load_task

RELEASED = Path(__file__).parent / "data" / "released"
# A cache key holds the server's address, so the server must be where it was.
PORT = 18431


@pytest.fixture
def released(tmp_path):
    return Path(shutil.copytree(RELEASED, tmp_path / "released"))


@pytest.mark.parametrize("command", ["compare", "probe", "curve", "ablate", "reproduce"])
def test_a_run_folder_is_reported_with_every_result(cli, released, command):
    stored = json.loads((released / command / "results.json").read_text())
    printed = cli("report", released / command, "--json").json
    assert {key: printed[key] for key in stored} == stored
    assert stored["verdict"].split(",")[0] in (released / command / "report.html").read_text()


def test_saved_programs_give_the_same_answers_from_the_cache(released):
    cases = pl.read_parquet(released / "compare" / "predictions.parquet")
    with ScriptedServer(port=PORT) as server:
        for name in ("text", "code", "checked"):
            rows = cases.filter(program=name)
            inputs = rows.select("document", "question", "scenario", "history").iter_rows(named=True)
            program = load_program(released / "compare" / f"{name}.json", cache_dir=released)
            made = evaluate(program, [Problem(**given) for given in inputs]).predictions
            assert [(one.answer, one.reply) for one in made] == rows.select("answer", "reply").rows()
        assert server.requests == []


def test_the_search_opens_in_optuna(released):
    study = optuna.load_study(study_name="code", storage=f"sqlite:///{released / 'compare' / 'study.db'}")
    assert len(study.trials) == 2


def test_settings_still_build_a_program(server):
    data, model = load_task("example"), Model("vllm/scripted", base_url=server.url)
    program = Settings(max_tokens=99).program("code", data, model, None, by_document=False)
    assert program(**data.parts["all"][0].inputs()).status == "ok"
    assert (program.options["max_tokens"], program.options["by_document"]) == (99, False)
