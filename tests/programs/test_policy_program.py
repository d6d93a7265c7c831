"""The policy program, on a scripted server. These test the steps around the calls, not any model."""

import asyncio
import csv
import json
from pathlib import Path

import dspy
import pytest
from policy_scripts import DOCUMENT, POLICY, QUESTION, is_extraction, is_writing, playing, shown
from scripted_batches import BatchApi

from code_prompting.models import Model
from code_prompting.optimize import DemoSearch, evaluate
from code_prompting.policies import Policy
from code_prompting.programs import PolicyProgram, load_program
from code_prompting.support import InputError
from code_prompting.tasks import Problem, Task, load_task

EXAMPLE_POLICIES = Path(__file__).parents[2] / "examples" / "example-task"
CASES = {
    "I am a member, with a licence for two years and no conviction.": "yes",
    "I am a member, with a licence for six months.": "no",
    "I am not a member.": "no",
    "I am a member, with a licence for two years.": "unknown",
}
PROBLEMS = [
    Problem(document=DOCUMENT, question=QUESTION, scenario=f"Case {n}. {scenario}", answer=answer)
    for n, (scenario, answer) in enumerate([*CASES.items()] * 6)
]


@pytest.fixture
def model(server):
    server.script = playing()
    with dspy.context(lm=Model("vllm/scripted", base_url=server.url)):
        yield dspy.settings.lm


def ask(scenario, program=None, question=QUESTION):
    return (program or PolicyProgram())(document=DOCUMENT, question=question, scenario=scenario)


@pytest.mark.parametrize("is_ours", [True, False])
def test_a_document_is_translated_once_and_the_extractor_never_sees_it(model, server, is_ours):
    plain = dspy.LM("hosted_vllm/scripted", api_base=server.url, api_key="none", cache=False)
    with dspy.context(lm=model if is_ours else plain):
        result = evaluate(PolicyProgram(), PROBLEMS)
    assert result.score == 100
    assert {made.decided_by for made in result.predictions} == {"policy"}
    assert sum(map(is_writing, server.requests)) == 1
    extractions = list(filter(is_extraction, server.requests))
    assert len(extractions) == len(server.requests) - 1
    assert not any("$40" in str(body) for body in extractions)
    assert not any("response_format" in body for body in extractions)


def test_an_answer_names_its_facts_its_sources_and_what_is_missing(model):
    made = asyncio.run(PolicyProgram().acall(document=DOCUMENT, question=QUESTION, scenario=list(CASES)[3]))
    assert (made.answer, made.missing, made.follow_up) == (
        "unknown",
        ["convicted"],
        "Do you have a conviction?",
    )
    assert {"fact": "licence_months", "value": "24", "quotation": "two years"} in made.facts
    assert ask("I am not a member.").sources == [DOCUMENT.partition(". ")[0] + "."]


def test_missing_facts_give_no_answer_where_no_label_means_unknown(model):
    made = ask("I am a member.", PolicyProgram(Task(labels=("yes", "no"))))
    assert (made.answer, made.status, made.decided_by) == (None, "open", "policy")


def test_a_case_that_the_rules_leave_open_goes_to_the_model(model, server):
    made = ask("I am a member, with a licence for two years. I was convicted.")
    assert (made.decided_by, made.status) == ("model", "ok")
    assert "The manager decides." in made.reason
    assert "def may_hire" in shown(server.requests[-1])
    assert "\nconvicted = True" in shown(server.requests[-1])


def test_a_document_that_will_not_formalize_goes_to_the_model_as_it_is(model, server):
    server.script = playing("while True: pass\n")
    made = ask("I am a member.")
    assert (made.decided_by, made.status) == ("model", "ok")
    assert f"# {DOCUMENT}" in shown(server.requests[-1])


@pytest.mark.parametrize(("chosen", "decided_by"), [("may_hire", "policy"), (None, "model")])
def test_the_extractor_says_which_outcome_a_reworded_question_asks_for(model, server, chosen, decided_by):
    server.script = playing(reading=f'# "not a member"\nmember = False\nquestion_asked = {chosen!r}')
    assert ask("I am not a member.", question="Is a van mine to rent?").decided_by == decided_by


def test_a_policy_about_something_else_does_not_answer(model):
    assert ask("I am not a member.", question="Can I bring my dog?").decided_by == "model"


def test_an_unreadable_reply_is_not_taken_for_missing_facts(model, server):
    server.script = lambda body: "Sorry." if is_extraction(body) else playing()(body)
    made = ask("I am a member.")
    assert (made.answer, made.status) == (None, "unreadable")


@pytest.mark.parametrize(
    ("labels", "answer", "presumed"), [(("yes", "no"), "yes", ["convicted"]), (Task().labels, "unknown", [])]
)
def test_a_task_with_a_label_for_unknown_presumes_nothing(model, labels, answer, presumed):
    policy = Policy("# policy 2\n" + POLICY.replace("convicted: bool", "convicted: bool = False"))
    made = ask("I am a member of two years.", PolicyProgram(Task(labels=labels), policy=policy))
    assert (made.answer, made.presumed) == (answer, presumed)


def test_a_record_with_the_policys_fields_needs_no_model(model, server):
    program = PolicyProgram(policy=Policy(POLICY))
    facts = {"member": "yes", "licence_months": "20", "convicted": "no"}
    assert program(question=QUESTION, facts=facts).answer == "yes"
    assert not server.requests


def test_compiling_gives_the_extractor_demonstrations_that_are_saved(model, server, tmp_path):
    search = DemoSearch(trials=3)
    compiled = search.compile(
        PolicyProgram(questions=[QUESTION]), trainset=PROBLEMS[:12], valset=PROBLEMS[12:]
    )
    compiled.save(tmp_path / "policy.json")
    loaded = load_program(tmp_path / "policy.json", base_url=server.url)
    assert ask("I am not a member, sadly.", loaded).answer == "no"
    assert len(server.requests[-1]["messages"]) == 2 + 2 * len(compiled.extract.demos) > 2
    assert sum(map(is_writing, server.requests)) == 1


def test_each_document_gets_the_pinned_policy_that_quotes_it():
    data = load_task("example")
    program = PolicyProgram.for_data(data, policy=EXAMPLE_POLICIES)
    for problem in data.parts["all"]:
        source = (EXAMPLE_POLICIES / f"{problem.id.partition('-')[0]}.policy").read_text()
        assert program.draft_for(problem.document).source == source
    with pytest.raises(InputError, match="No pinned policy is for the document"):
        program.draft_for(DOCUMENT)


@pytest.mark.parametrize("is_pinned", [False, True])
def test_the_commands_take_it_like_any_program(cli, server, is_pinned):
    server.script = playing()
    Path("van.policy").write_text(POLICY)
    Path("rules.txt").write_text(DOCUMENT)
    with Path("cases.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("scenario", "answer"), *((p.scenario, p.answer) for p in PROBLEMS)])
    table = ["--document", "rules.txt", "--question", QUESTION, *server.flags]
    pinned = ["--policy", "van.policy"] if is_pinned else []
    job = ["compare", "cases.csv", *table, "--programs", "text,policy", "--trials", 2, *pinned]
    assert cli(*job, "--dry-run", "--json").json["estimate"]["expected"]["calls"]
    assert not server.requests
    assert cli(*job, "--out", "run", "--json").json["programs"]["policy"]["score"] == 100
    assert [path.read_text().count("def may_hire") for path in Path("run").rglob("*.policy")] == [1]

    assert (
        cli("evaluate", "run/policy.json", "cases.csv", *table, "--json").json["programs"]["policy"]["score"]
        == 100
    )
    said = cli("ask", "run/policy.json", *table, "--scenario", list(CASES)[3]).output
    assert "Do you have a conviction?" in said
    assert '"two years"' in said
    cli("predict", "run/policy.json", "cases.csv", *table, "--explain", "--out", "answers.csv")
    with Path("answers.csv").open(encoding="utf-8-sig") as file:
        assert {
            (row["predicted_answer"] == row["answer"], row["decided_by"]) for row in csv.DictReader(file)
        } == {(True, "policy")}
    cli("probe", "cases.csv", *table, "--program", "run/policy.json", "--dev-size", 4, "--facts", 1)
    assert sum(map(is_writing, server.requests)) == (not is_pinned)


def test_predict_has_a_model_read_the_scenarios_for_a_policy_file(cli, server):
    server.script = playing()
    Path("van.policy").write_text(POLICY)
    Path("cases.csv").write_text("Scenario\n" + "\n".join(f'"{scenario}"' for scenario in CASES))
    job = ["predict", "van.policy", "cases.csv", *server.flags, "--explain", "--out", "out.jsonl"]
    assert cli(*job, "--budget-tokens", 0, "--json", code=3).json["status"] == {"stopped": 4}
    cli(*job, "--overwrite")
    rows = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert [row["may_hire"] for row in rows] == [True, False, False, None]
    assert rows[2]["facts"] == 'member is false ("I am not a member")'


def test_scenarios_go_in_a_batch_if_asked(cli, server):
    server.script = playing()
    api = BatchApi(server)
    Path("van.policy").write_text(POLICY)
    Path("cases.csv").write_text("scenario\n" + "\n".join(f'"{scenario}"' for scenario in CASES))
    model = ["--model", "openai/scripted", "--base-url", server.url]
    made = cli("predict", "van.policy", "cases.csv", *model, "--batch", "--out", "out.csv", "--json").json
    assert made["status"] == {"decided": 3, "missing": 1}
    assert (len(api.submitted), server.requests) == (1, [])
