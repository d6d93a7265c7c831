import json
import random
import re
from functools import partial
from pathlib import Path

import dspy
import optuna
import pytest
from policy_scripts import is_extraction, is_writing
from scripted import guess, is_translation
from simulated import Simulation

from code_prompting.experiments import (
    Settings,
    compare,
    compile_program,
    estimate,
    estimate_answers,
    estimate_compare,
)
from code_prompting.models import Model, Price
from code_prompting.optimize import DemoSearch
from code_prompting.programs import CodeProgram
from code_prompting.support import watching_progress
from code_prompting.tasks import load_task

pytestmark = pytest.mark.usefixtures("unreported")

SIZES = ("--train-size", 9, "--dev-size", 6, "--test-size", 3, "--trials", 2, "--price", "1,3")
SETTINGS = {"train_size": 9, "dev_size": 6, "test_size": 3, "trials": 2}
FIGURES = ("calls", "prompt_tokens", "completion_tokens", "usd")


def rambles(body):
    """Fills every cap, with new names in each line of code, and reasons at length to the answer "yes"."""
    room = 4 * body["max_tokens"] - 4
    shown = body["messages"][-1]["content"]
    if is_writing(body):
        return _ever_longer_policy(shown, room)
    if is_extraction(body):
        return '{"question asked": "another"'.ljust(room - 1) + "}"
    if not is_translation(body):
        return ("It goes on. " * room)[: room - 12] + "\nAnswer: yes"
    generator = random.Random(shown)
    numbers = re.findall(r"(?m)^\d+\.", shown) or ["#"]
    names = [" or ".join(f"x{generator.getrandbits(60):x}" for _ in range(room)[::16]) for _ in numbers]
    lines = (f"{number} y = {line}" for number, line in zip(numbers, names, strict=True))
    return "\n".join(line[: room // len(numbers) - 1] for line in lines)


def _ever_longer_policy(request, room):
    """It is sound, but no repair adds the outcome that is wanted, so a model answers every case from it."""
    opening = f"class Case:\n    due: bool\ndef other_{request.count('def other_')}(c: Case) -> bool:\n"
    return (opening + "    # And so it goes on, and on, and on.\n" * room)[: room - 20] + "\n    return c.due"


def reasons(body):
    return guess(body) if is_translation(body) else "The rules are weighed. " * 15 + guess(body)


def priced(server):
    return Model("vllm/scripted", base_url=server.url, price=Price(1, 3), concurrency=4)


def foresee(cli, server, *job):
    sent = len(server.requests)
    foreseen = cli(*job, *server.flags, "--dry-run", "--json").json["estimate"]
    assert len(server.requests) == sent
    return foreseen


def assert_bounded(used, foreseen):
    assert [name for name in FIGURES if not 0 < used[name] <= foreseen["at_most"][name]] == []


@pytest.mark.parametrize(
    ("program", "flags", "settings"),
    [
        ("text", ["--no-race"], {"race": False}),
        ("code", [], {}),
        ("code", ["--style", "rewrite"], {"style": "rewrite"}),
    ],
)
def test_the_bound_holds_when_every_reply_runs_to_its_cap(cli, server, program, flags, settings):
    server.script = rambles
    foreseen = foresee(cli, server, "compile", "--program", program, *flags, *SIZES)
    run = compile_program(
        load_task("example"), priced(server), Settings(**SETTINGS, **settings), program=program
    )
    assert_bounded(run.results["usage"], foreseen)


@pytest.mark.parametrize(("task", "program"), [("example", "text"), ("conditionalqa", "code")])
def test_the_expected_figure_is_near_the_truth(server, request, tmp_path, task, program):
    folder = None if task == "example" else request.getfixturevalue("reference_data") / "benchmarks"
    data = load_task(task, data_dir=folder)
    server.script = Simulation([problem for part in data.parts.values() for problem in part])
    job = (data, priced(server), Settings(**SETTINGS, out=tmp_path / "run"))
    foreseen = estimate_compare(*job, programs=[program]).describe()
    used = compare(*job, programs=[program]).results["usage"]
    assert_bounded(used, foreseen)
    assert foreseen["expected"]["calls"] == pytest.approx(used["calls"], rel=0.3)
    assert foreseen["expected"]["usd"] == pytest.approx(used["usd"], rel=0.3)


def test_a_saved_program_is_estimated_call_for_call(cli, server):
    server.script = rambles
    CodeProgram().save("code.json")
    job = ("evaluate", "code.json", "--test-size", 4, "--price", "1,3")
    foreseen, used = foresee(cli, server, *job), cli(*job, *server.flags, "--json").json["usage"]
    assert_bounded(used, foreseen)
    assert foreseen["expected"]["calls"] == used["calls"]

    Path("cases.csv").write_text("document,question\nCats may enter.,May Tom?\nCats may enter.,May Rex?\n")
    job = ("predict", "code.json", "cases.csv", "--out", "answers.csv", "--price", "1,3")
    foreseen = foresee(cli, server, *job)
    assert not Path("answers.csv").exists()
    assert_bounded(cli(*job, *server.flags, "--json").json["usage"], foreseen)
    assert foreseen["at_most"]["calls"] == 5


@pytest.mark.parametrize("model", ["local/nobody/not-downloaded", "openai/gpt-4o-mini", "ollama/absent"])
def test_a_dry_run_needs_no_key_server_or_download_and_writes_nothing(cli, tmp_path, monkeypatch, model):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("a connection was opened"))
    printed = cli("compare", "--model", model, "--programs", "text", *SIZES[:-2], "--dry-run").stdout
    assert "at most" in printed
    assert ("unknown" in printed, "$" in printed) == (model == "ollama/absent", model != "ollama/absent")
    assert list(tmp_path.iterdir()) == []


def test_a_budget_that_is_too_small_is_pointed_out(cli, server):
    printed = cli(
        "compile", "--program", "text", *server.flags, *SIZES, "--budget-usd", "0.001", "--dry-run"
    ).stdout
    assert "likely to stop at --budget-usd" in printed


def test_from_python_each_model_has_its_own_price():
    settings = Settings(trials=1, train_size=3, dev_size=3, test_size=3)
    foresee_code = partial(estimate_compare, load_task("example"), settings=settings, programs=["code"])
    dear, cheap = (Model("vllm/any", price=Price(rate, rate)) for rate in (10, 1))
    alone = foresee_code(dear).expected
    assert alone.usd == pytest.approx((alone.prompt_tokens + alone.completion_tokens) * 10 / 1e6)
    assert foresee_code(dear, translator=cheap).expected.usd < alone.usd
    assert foresee_code(dear, translator=Model("vllm/unpriced")).at_most.usd is None


def test_a_plain_language_model_is_stood_in_for_and_never_called(server):
    program = dspy.Predict("document, question -> answer")
    program.set_lm(dspy.LM("hosted_vllm/scripted", api_base=server.url, api_key="none"))
    assert estimate_answers(program, load_task("example").parts["all"][:1]).expected.calls == 1
    assert not server.requests


def test_a_call_with_a_schema_is_given_json_that_fits_it(server):
    schema = {"type": "object", "properties": {"due": {"type": "boolean"}}}
    wanted, replies = {"type": "json_schema", "json_schema": {"name": "fee", "schema": schema}}, []
    estimate(lambda: replies.extend(priced(server)("Is it due?", response_format=wanted)))
    assert list(map(json.loads, replies)) == [{"due": True}] * 2


def long_document_job(server, tmp_path, size=24):
    sections = (f"# Part {part}\n\n" + f"Rule {part} holds for every member. " * 70 for part in range(2))
    (tmp_path / "rules.txt").write_text("\n\n".join(sections))
    rows = "".join(f"I am {n}.{' Truly.' * (n % 5)},May I?,{('yes', 'no')[n % 2]}\n" for n in range(60))
    (tmp_path / "cases.csv").write_text(f"scenario,question,answer\n{rows}")
    CodeProgram().save("code.json")
    return (
        "evaluate",
        "code.json",
        "cases.csv",
        "--document",
        "rules.txt",
        "--test-size",
        size,
        "--price",
        "1,3",
    )


def test_problems_about_a_long_document_are_counted_from_a_sample_unless_some_are_cached(
    cli, server, tmp_path
):
    server.script = rambles
    for size in (6, 12):
        job = long_document_job(server, tmp_path, size)
        foreseen, used = foresee(cli, server, *job), cli(*job, *server.flags, "--json").json["usage"]
        assert_bounded(used, foreseen)
        assert foreseen["expected"]["calls"] == used["calls"]


def test_a_dry_run_reports_progress_and_leaves_the_users_study_alone(server):
    storage, heard = optuna.storages.InMemoryStorage(), set()
    optuna.create_study(storage=storage, study_name="mine").set_user_attr("kept", True)
    search = DemoSearch(trials=2, storage=storage, study_name="mine")
    job = (load_task("example"), priced(server), Settings(**SETTINGS))
    with watching_progress(lambda activity, *_: heard.add(activity.partition(":")[0])):
        estimate_compare(*job, programs=["text"], optimizer=search)
    assert heard == {"Dry run, expected", "Dry run, at most"}
    assert optuna.load_study(storage=search.storage, study_name="mine").user_attrs == {"kept": True}
