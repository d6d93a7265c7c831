"""The baselines and the optimizers that a run takes by name."""

import json
from collections import Counter
from itertools import count
from pathlib import Path

import dspy
import pytest
from scripted import guess, instruction, is_translation

from code_prompting.models import Model
from code_prompting.optimize import evaluate
from code_prompting.programs import TextProgram, Vote, load_program
from code_prompting.support import InputError
from code_prompting.tasks import Problem

pytestmark = pytest.mark.usefixtures("unreported")

SIZES = ("--train-size", 6, "--dev-size", 3, "--test-size", 3, "--trials", 1)
CASE = {"document": "Over-60s swim free.", "scenario": "I am 64.", "question": "Do I swim free?"}


def sampling():
    """Each sample is a new reply, as from a real server."""
    turns = count()

    def script(body):
        if "<plan>" in instruction(body):
            return "<plan>\nWeigh it.\n</plan>\n<answer>\nYes.\n</answer>"
        if not body.get("temperature"):
            return guess(body)
        turn = next(turns)
        return f"Sample {turn}.\nAnswer: {('yes', 'no', 'no', 'unknown')[turn % 4]}"

    return script


def test_zero_shot_has_no_demonstrations_and_no_search(cli, server):
    results = cli("compare", "--programs", "zero-shot", *SIZES, *server.flags, "--out", "run", "--json").json
    assert [len(body["messages"]) for body in server.requests] == [2] * 3
    assert (list(results["programs"]), results.get("trials") or {}) == (["zero-shot"], {})
    assert load_program("run/zero-shot.json", base_url=server.url)(**CASE).status == "ok"


def test_cot_is_dspys_own_prompt_told_the_labels(cli, server):
    server.script = sampling()
    job = ("compare", "--programs", "cot", *SIZES, *server.flags, "--out", "run", "--json")
    foreseen = cli(*job, "--dry-run").json["estimate"]
    results = cli(*job).json
    assert results["usage"]["calls"] <= foreseen["at_most"]["calls"]
    assert results["programs"]["cot"]["status"] == {"ok": 3}
    last = server.requests[-1]
    assert '"yes" or "no" or "unknown"' in instruction(last) and len(last["messages"]) > 2
    assert "Leave out cot" in cli("probe", "--program", "run/cot.json", *server.flags, code=2).stderr
    made = load_program("run/cot.json", base_url=server.url)(**CASE)
    assert (made.answer, made.cot) == ("yes", "Weigh it.")
    assert len(server.requests[-1]["messages"]) == len(last["messages"])


def test_a_vote_shares_its_programs_search_costs_each_sample_and_resumes(cli, server):
    server.script = sampling()
    job = ("compare", "--programs", "text,code,vote,code-vote3", *SIZES, *server.flags, "--json")
    first = cli(*job, "--out", "run").json
    calls = {name: entry["cost"]["calls"] for name, entry in first["programs"].items()}
    assert (calls["text"], calls["vote"], calls["code-vote3"]) == (1, 5, pytest.approx(calls["code"] + 2))
    sampled = [body for body in server.requests if body["temperature"]]
    assert len(sampled) == 3 * (5 + 3) and not any(map(is_translation, sampled))
    assert set(first["trials"]) == {"text", "code"}

    server.requests.clear()
    again = cli(*job, "--out", "again").json
    assert (again["programs"], server.requests) == (first["programs"], [])

    assert json.loads(Path("run/vote.json").read_bytes())["answer"]["demos"]
    made = load_program("run/vote.json", base_url=server.url)(**CASE)
    assert (len(made.votes), made.answer) == (5, Counter(made.votes).most_common(1)[0][0])
    assert "steps of its own" in cli("export", "run/vote.json", "--out", "out", code=2).stderr


def test_a_vote_takes_any_module_and_ignores_samples_with_no_answer():
    replies = [{"answer": answer} for answer in ("a teapot", "No.", "a teapot", "yes", "no")]
    with dspy.context(lm=dspy.utils.DummyLM(replies)):
        assert Vote(TextProgram())(**CASE).answer == "no"
    with dspy.context(lm=dspy.utils.DummyLM(replies[1:])):
        vote = Vote(dspy.Predict("question -> answer"), 4)
        assert evaluate(vote, [Problem(**CASE, answer="no")]).predictions[0].answer == "no"
    with pytest.raises(InputError, match="from 1 to 100"):
        Vote(TextProgram(), 0)


@pytest.mark.parametrize("at_once", [False, True])
def test_a_users_own_sampling_is_costed_in_full_and_resumes(server, at_once):
    class Sampler(dspy.Module):
        def __init__(self):
            self.program = TextProgram()
            self.program.answer.update_config(temperature=0.7, n=5 if at_once else 1)

        def forward(self, **problem):
            made = [self.program(**problem) for _ in range(1 if at_once else 5)]
            return dspy.Prediction(answer="no", votes=[reply for m in made for reply in m.completions.reply])

    def run():
        with dspy.context(lm=Model("vllm/scripted", base_url=server.url)):
            return evaluate(Sampler(), [Problem(**CASE, answer="no")]).predictions[0]

    server.script = sampling()
    first, again = run(), run()
    assert (len(set(first.charges)), len(set(first.votes)), len(server.requests)) == (5, 5, 5)
    assert again.votes == first.votes


def proposing(body):
    """Answers as a model does, and writes instructions when DSPy asks for them."""
    if "new_instruction" in instruction(body):
        return '{"new_instruction": "Weigh each rule."}'
    if "Your output fields are" in instruction(body):
        names = [line[1:-1] for line in instruction(body).splitlines() if line[:1] == "<" and "/" not in line]
        return "".join(f"<{name}>\nWeigh each rule.\n</{name}>\n" for name in names if " " not in name)
    return guess(body)


@pytest.mark.parametrize("name", ["gepa", "mipro"])
def test_dspys_optimizers_run_by_name_quietly_and_resume(cli, server, capfd, name):
    server.script = proposing
    job = ("compile", "--program", "text", "--optimizer", name, *SIZES[:4], "--trials", 2, *server.flags)
    assert cli(*job, "--dry-run", "--json").json["estimate"]["expected"]["calls"] > 3
    ran = cli(*job, "--json", "--out", "run")
    assert ran.json["programs"]["text"]["status"] == {"ok": 3}
    assert any(instruction(body).startswith("Weigh each rule.") for body in server.requests)
    assert len((ran.stderr + "".join(capfd.readouterr())).splitlines()) < 5
    assert cli(*job, "--json", "--out", "again").json["usage"]["calls"] == 0


def test_an_unknown_name_lists_the_known_ones(cli, server):
    assert "gepa or mipro" in cli("compile", "--optimizer", "copro", *server.flags, code=2).stderr
    assert "zero-shot, cot" in cli("compile", "--program", "oracle-vote3", *server.flags, code=2).stderr
