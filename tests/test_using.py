from itertools import count
from pathlib import Path

import polars as pl
import pytest
from scripted import Raw, ScriptedServer, completion, is_translation

from code_prompting.programs import TextProgram
from code_prompting.tasks import Task

POLICY = "Members over 60 get a discount."


def clerk(body):
    """Translates the one policy properly, and always grants the discount."""
    shown = body["messages"][-1]["content"]
    if not is_translation(body):
        return "The rule covers members.\nAnswer: eligible"
    if shown.startswith("Rules:"):
        return "1. discount = is_member and age > 60"
    age = "".join(filter(str.isdigit, shown.split("1. ")[1].split("\n")[0]))
    return f"1. is_member = True{f'; age = {age}' if age else ''}\n2. question = discount"


@pytest.fixture
def compiled(cli, server):
    """A checked program, compiled on a spreadsheet with its own column names and labels."""
    server.script = clerk
    Path("policy.md").write_text(POLICY)
    rows = [
        f"I am a member aged {age};Discount?;{'Eligible' if age > 60 else 'ineligible '}"
        for age in range(51, 71)
    ]
    rows += [f"I am member {letter};Discount?;REFER" for letter in "abcdefghij"]
    Path("cases.csv").write_text("\n".join(["Decided cases", "", "Facts;Question;Decision", *rows]))
    columns = ("--column", "scenario=Facts", "--column", "answer=Decision", "--document", "policy.md")
    results = cli(
        "compile", "cases.csv", *columns, *server.flags, "--trials", 1, "--out", "run", "--json"
    ).json
    assert results["programs"]["checked"]["score"] == 100
    return columns


def test_ask_gives_the_answer_the_rules_used_and_the_missing_facts(cli, compiled):
    question = ("ask", "run/checked.json", "--document", "policy.md", "--question", "Do I get it?")
    printed = cli(*question, "--scenario", "I am a member", "--show-code").stdout
    assert printed.lower().startswith("answer: refer")
    assert all(
        text in printed for text in ("The rule covers", f"- {POLICY}", "Missing facts:\n- age", "question = ")
    )
    made = cli(*question, "--scenario", "I am a member aged 70", "--json").json
    assert (made["answer"].lower(), made["check"], made["missing"]) == ("eligible", "confirmed", [])


def test_predict_keeps_rows_order_and_columns_and_writes_no_formula(cli, compiled):
    Path("new.csv").write_text(
        "Note,Scenario,Question,status\n=1+1,I am 70,Q?,a\n007,I am 20,,b\n@x,I am 20,Q?,c\n"
    )
    result = cli("predict", "run/checked.json", "new.csv", "--document", "policy.md", "--out", "out.csv")
    written = pl.read_csv("out.csv", infer_schema=False)
    assert written.columns == ["Note", "Scenario", "Question", "status", "answer", "predicted_status"]
    assert written["Note"].to_list() == ["'=1+1", "007", "'@x"]
    assert written["answer"].str.to_lowercase().to_list() == ["eligible", "", "ineligible"]
    assert written["predicted_status"].to_list() == ["ok", "invalid", "ok"]
    assert "row 3" in result.stderr


def test_predict_resumes_and_a_failed_row_loses_no_others(cli, server, compiled):
    Path("new.csv").write_text("scenario,question\nI am 71,Q?\nI am 13,Q?\n")
    refusal = Raw(400, {"error": {"message": "not today"}})
    server.script = lambda body: refusal if "13" in body["messages"][-1]["content"] else clerk(body)
    command = (
        "predict",
        "run/checked.json",
        "new.csv",
        "--document",
        "policy.md",
        "--out",
        "out.xlsx",
        "--json",
    )
    assert cli(*command, code=3).json["status"] == {"ok": 1, "failed": 1}
    server.script = clerk
    again = cli(*command, "--explain", "--overwrite").json
    assert (again["status"], again["usage"]["calls"]) == ({"ok": 2}, 2)
    assert pl.read_excel("out.xlsx")["check"].to_list() == ["confirmed", "changed"]


def test_predict_at_its_budget_writes_the_rows_that_it_has_and_goes_on(cli, server, compiled):
    def dear(body):
        return completion(clerk(body), prompt_tokens=10_000)

    server.script = dear
    Path("new.csv").write_text("scenario,question\n" + "".join(f"I am {age},Q?\n" for age in range(80, 88)))
    command = ("predict", "run/checked.json", "new.csv", "--document", "policy.md", "--out", "out.csv")
    command += ("--overwrite",)
    # Seven calls fit, which is too few to translate every row.
    stopped = cli(*command, "--budget-tokens", 70_000, "--concurrency", 1, "--json", code=3).json
    assert "5 of 8 rows" in stopped["stopped"]
    written = pl.read_csv("out.csv")
    assert written["status"].to_list() == ["ok"] * 3 + ["stopped"] * 5
    assert written["answer"].to_list() == ["eligible"] * 3 + [""] * 5

    Path("new.csv").write_text(Path("new.csv").read_text().replace("I am 80", "I am 99"))
    assert cli(*command, "--budget-tokens", 0, "--json", code=3).json["status"] == {"ok": 2, "stopped": 6}
    finished = cli(*command, "--json").json
    assert (finished["status"], finished["usage"]["calls"]) == ({"ok": 8}, 11)


def test_predict_writes_the_rows_that_it_has_when_the_server_dies(cli, server, compiled):
    Path("new.csv").write_text("scenario,question\n" + "".join(f"I am {age},Q?\n" for age in range(80, 88)))
    command = ("predict", "run/checked.json", "new.csv", "--document", "policy.md", "--out", "out.csv")
    gone = Raw(401, {"error": {"message": "the key has expired"}})
    answers = count()
    server.script = lambda body: clerk(body) if is_translation(body) or next(answers) < 3 else gone
    first = cli(*command, "--concurrency", 1, "--json", code=3).json
    assert "5 of 8 rows" in first["stopped"]
    written = Path("out.csv").read_text()
    assert sorted(pl.read_csv("out.csv")["status"]) == ["ok"] * 3 + ["stopped"] * 5

    server.script = clerk
    assert "--overwrite" in cli(*command, code=2).stderr
    assert Path("out.csv").read_text() == written
    assert first["usage"]["calls"] + cli(*command, "--overwrite", "--json").json["usage"]["calls"] == 2 * 8


def test_an_out_under_a_file_is_refused_before_any_call(cli, server, compiled):
    server.requests.clear()
    for command in (
        ("compare", *server.flags, "--out", "policy.md/run"),
        ("export", "run/checked.json", "--out", "policy.md/deep/export"),
        ("predict", "run/checked.json", "cases.csv", "--document", "policy.md", "--out", "policy.md/a.csv"),
    ):
        assert "policy.md is a file" in cli(*command, code=2).stderr
    assert not server.requests


def test_ask_shows_only_the_ends_of_a_huge_reply(cli, server, compiled):
    server.script = lambda body: "1. x = 1" if is_translation(body) else f"Start {'blah ' * 200_000}end"
    printed = cli("ask", "run/checked.json", "--document", "policy.md", "--question", "Q?", code=3).stdout
    assert len(printed) < 5_000
    assert all(word in printed for word in ("Start", "end", "--json"))


def test_predict_never_writes_over_its_input(cli, compiled, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    for out in ("./cases.csv", "~/cases.csv", "run/checked.json"):
        before = Path(out).expanduser().read_text()
        assert "input" in cli("predict", "run/checked.json", "cases.csv", "--out", out, code=2).stderr
        assert Path(out).expanduser().read_text() == before


def test_evaluate_takes_new_data_and_another_model(cli, compiled):
    Path("more.csv").write_text("scenario,question,answer\nI am 90,Q?,ELIGIBLE\nI am 9,Q?,eligible\n")
    with ScriptedServer(clerk) as other:
        command = ("evaluate", "run/checked.json", "more.csv", "--document", "policy.md", "--json")
        results = cli(*command, "--model", "vllm/other", "--base-url", other.url).json
        assert {body["model"] for body in other.requests} == {"other"}
    assert results["programs"]["checked"]["metrics"]["accuracy"] == 50
    Path("more.csv").write_text("scenario,question,answer\nI am 90,Q?,granted\nI am 9,Q?,eligible\n")
    assert "granted" in cli(*command, code=2).stderr


def test_evaluate_warns_about_data_that_the_program_was_compiled_on(cli, compiled):
    results = cli("evaluate", "run/checked.json", "cases.csv", *compiled, "--json").json
    assert results["rows"] == 30
    assert any("may have seen" in warning for warning in results["warnings"])
    # compile chose the program on the problems that compare would have held out.
    results = cli("evaluate", "run/checked.json", "cases.csv", *compiled, "--split", "test", "--json").json
    assert any("may have seen" in warning for warning in results["warnings"])


def test_evaluate_without_a_task_takes_the_programs_own_benchmark(cli, server, reference_data, unreported):
    job = ("evaluate", "text.json", "--data-dir", reference_data / "benchmarks", "--test-size", 2, "--json")
    TextProgram(Task(name="bgqa1", dialect="logic")).save("text.json")
    assert cli(*job, *server.flags).json["task"] == "bgqa1"
    TextProgram(Task(name="cases")).save("text.json")
    assert "scored on example" in cli(*job, *server.flags).stderr


def test_data_shows_counts_and_first_rows(cli):
    assert "unknown   60" in cli("data").stdout
    rows = cli("data", "example", "--json").json["rows"]
    assert len(rows) >= 150
    assert len({row["document"] for row in rows}) >= 12
    assert sum(row["answer"] == "unknown" for row in rows) * 3 == len(rows)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--scenario", "\udca35"), "UTF-8"),
        (("--timeout", "inf"), "--timeout"),
        (("--timeout", "nan"), "--timeout"),
    ],
)
def test_ask_refuses_what_no_request_could_carry(cli, server, flags, message):
    TextProgram().save("text.json")
    Path("policy.md").write_text(POLICY)
    command = ("ask", "text.json", "--document", "policy.md", "--question", "Q?", *server.flags)
    assert message in cli(*command, *flags, code=2).stderr
