"""Users' own modules, metrics and optimizers go through the same commands as ours."""

import json
import re
from functools import partial
from pathlib import Path

import dspy
import optuna
import pytest
from scripted import guess, instruction

from code_prompting import DemoSearch, Model, Settings, compare, load_task
from code_prompting.experiments import evaluate_program
from code_prompting.models import BudgetExceeded, Ledger
from code_prompting.results import paired_runs, read_run

pytestmark = pytest.mark.usefixtures("unreported")

DATA = load_task("example")
SMALL = ("--train-size", 3, "--dev-size", 3, "--test-size", 3, "--trials", 1)
NEW_INSTRUCTION = "Go through the conditions one by one."
MINE = """
import dspy

class Lookup(dspy.Module):
    def __init__(self, task):
        super().__init__()
        self.first = task.labels[0]

    def forward(self, question):
        print("Looking it up")
        return dspy.Prediction(answer=self.first, words=len(question.split()), row="mine", sources="Rule 1")

def half(example, prediction):
    return 0.5

def one_argument(example):
    return 1

number = 3
"""


def small(**changes):
    return Settings(**{"train_size": 3, "dev_size": 3, "test_size": 3, "trials": 1, "out": "run"} | changes)


def serves_optimizers(body):
    """Answers our programs, and DSPy's own signatures with the outputs that they list."""
    outputs = re.findall(r"(?m)^\d+\. `(\w+)`", instruction(body).partition("Your output fields are")[2])
    values = {name: "yes" if name == "answer" else NEW_INSTRUCTION for name in outputs}
    if "response_format" in body:
        return json.dumps(values)
    return "\n".join(f"<{name}>\n{value}\n</{name}>" for name, value in values.items()) or guess(body)


@pytest.fixture
def model(cli, server, unreported):
    server.script = serves_optimizers
    Path("mine.py").write_text(MINE)
    return Model("vllm/scripted", base_url=server.url)


def gepa(metric, model):
    return dspy.GEPA(metric, max_metric_calls=12, reflection_lm=model, num_threads=1)


def mipro(metric, seed):
    class Short(dspy.MIPROv2):
        def compile(self, student, *, trainset, valset):
            options = {"num_trials": 2, "minibatch": False, "program_aware_proposer": False}
            return super().compile(student, trainset=trainset, valset=valset, **options)

    return Short(metric, auto=None, num_candidates=2, seed=seed, num_threads=1)


@pytest.mark.parametrize("optimizer", [gepa, mipro])
def test_dspys_optimizers_run_within_our_budget_and_cache(model, server, optimizer):
    def run(**budget):
        fresh = Model("vllm/scripted", base_url=server.url, ledger=Ledger(**budget))
        return compare(DATA, fresh, small(), programs=["checked"], optimizer=optimizer).record

    with pytest.raises(BudgetExceeded, match="best programs so far"):
        run(budget_tokens=6_000)
    stopped_after = len(server.requests)
    first = run()
    assert stopped_after > 0 and first.usage.calls == len(server.requests) - stopped_after
    assert first.programs["checked"].status == {"ok": 3}
    assert any(NEW_INSTRUCTION in instruction(body) for body in server.requests)
    assert ("The check of the code" in json.dumps(server.requests)) == (optimizer is gepa)
    again = run()
    assert (again.usage.calls, again.programs) == (0, first.programs)


def test_an_optimizer_that_changes_nothing_is_noted(model):
    run = compare(DATA, model, small(), programs=["text"], optimizer=dspy.LabeledFewShot(k=0))
    assert "The optimizer left the prompts of text as they were." in run.record.notes


def test_a_plain_dspy_module_is_compiled_saved_and_left_unchanged(model):
    mine = dspy.ChainOfThought("document, scenario, question -> answer")
    run = compare(DATA, model, small(), programs=[mine, "text"])
    assert list(run.record.programs) == ["text", "ChainOfThought"]
    assert run.record.programs["ChainOfThought"].cost.calls == 1
    assert run.programs["ChainOfThought"].predict.demos and Path("run/ChainOfThought.json").exists()
    assert (mine.predict.demos, mine.predict.lm) == ([], None)


def test_a_modules_further_outputs_are_kept_and_its_metric_pairs_runs(cli, server, model):
    job = ("evaluate", "mine.py:Lookup", *server.flags, "--test-size", 4, "--metric", "mine.py:half")
    results = cli(*job, "--out", "run", "--json").json
    assert (results["metric"], results["programs"]["Lookup"]["score"]) == ("half", 50)
    run = read_run("run")
    case = next(run.cases())
    assert (case.row, case.sources, case.output_row) == (0, ["Rule 1"], "mine")
    assert case.words == str(len(case.question.split()))
    assert [(found.delta, found.rows) for found in paired_runs(run, run)] == [(0, 4)]


def test_a_saved_module_needs_its_class_and_its_metric(cli, server, model):
    own = ("--metric", "mine.py:half")
    cli("compile", "--program", "mine.py:Lookup", *own, *server.flags, *SMALL, "--out", "run")
    job = ("evaluate", "run/Lookup.json", "example", "--test-size", 3)
    assert "--class FILE.py:Lookup" in cli(*job, code=2).stderr
    assert "half" in cli(*job, "--class", "mine.py:Lookup", code=2).stderr
    assert cli(*job, "--class", "mine.py:Lookup", *own, "--json").json["programs"]["Lookup"]["score"] == 50


def test_a_saved_module_answers_a_table(cli, server, model):
    cli("evaluate", "mine.py:Lookup", *server.flags, "--test-size", 3, "--out", "run")
    Path("cases.csv").write_text("document,question\nCats may enter.,May I enter?\n")
    cli("predict", "run/Lookup.json", "cases.csv", "--class", "mine.py:Lookup", "--out", "answers.csv")
    assert Path("answers.csv").read_text().splitlines()[1].endswith(',"yes","ok"')


def test_changed_code_does_not_replace_its_earlier_run(cli, server, model):
    job = ("evaluate", "mine.py:Lookup", *server.flags, "--test-size", 3, "--out", "run")
    cli(*job)
    cli(*job)
    Path("mine.py").write_text(MINE.replace("labels[0]", "labels[-1]"))
    assert "a different run" in cli(*job, code=2).stderr


@pytest.mark.parametrize("search", [partial(DemoSearch, trials=2), DemoSearch(trials=2)])
def test_a_users_own_search_is_stored_in_the_run_folder(model, search):
    compare(DATA, model, small(train_size=6), programs=["text"], optimizer=search)
    assert len(optuna.load_study(study_name="text", storage="sqlite:///run/study.db").trials) == 2


def test_a_plain_dspy_lm_is_evaluated_with_no_usage_claimed(model, server, monkeypatch):
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # Or else DSPy downloads a list of models.
    module = dspy.Predict("document, question -> answer")
    module.set_lm(dspy.LM("hosted_vllm/scripted", api_base=server.url, api_key="none", cache=False))
    results = evaluate_program(module, DATA, small()).record
    assert (results.programs["Predict"].status, results.usage) == ({"ok": 3}, None)


@pytest.mark.parametrize(
    ("flag", "value", "message"),
    [
        ("--programs", "absent.py:Lookup", "no file absent.py"),
        ("--programs", "mine.py:Lokup", "It defines: Lookup"),
        ("--programs", "mine.py:number", "not a DSPy module"),
        ("--programs", "broken.py:Lookup", "SyntaxError"),
        ("--programs", "mine.py:Lookup,mine.py:Lookup", "is taken"),
        ("--metric", "acuracy", "accuracy"),
        ("--metric", "mine.py:one_argument", "(example, prediction)"),
        ("--optimizer", "mine.py:number", "not an optimizer"),
        ("--optimizer", "mine.py:half", "Cannot build half"),
        ("--optimizer", "copro", "FILE.py:Name"),
    ],
)
def test_a_wrong_name_is_explained_before_any_call(cli, server, model, flag, value, message):
    Path("broken.py").write_text("def (")
    assert message in cli("compare", flag, value, *server.flags, *SMALL, code=2).stderr
    assert not server.requests
