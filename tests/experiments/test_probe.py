import random
import re
from itertools import groupby
from pathlib import Path

import polars as pl
import pytest
from scripted import Raw, completion, guess, is_translation

from code_prompting.experiments import Settings, probe
from code_prompting.metrics import rate_difference, rate_interval
from code_prompting.models import Model
from code_prompting.programs import CheckedProgram, CodeProgram, KeyFacts, MemoryProbe, TextProgram
from code_prompting.tasks import load_task

pytestmark = pytest.mark.usefixtures("unreported")

NAMES = [
    "birch",
    "cedar",
    "egret",
    "finch",
    "gorse",
    "heron",
    "ivory",
    "larch",
    "maple",
    "otter",
    "pike",
    "rook",
    "swan",
    "teal",
    "wren",
    "yew",
]
CASES = [
    {
        "document": f"Owners of a {name} may enter.",
        "scenario": f"I own a {name}{part}. I do not rent a {name}{part}.",
        "question": "May I enter?",
        "answer": answer,
        "rationale": "Owners may enter.",
    }
    for name in NAMES
    for part, answer in (("boat", "yes"), ("cart", "no"), ("tent", "unknown"))
]
SMALL = ("--dev-size", 4, "--facts", 2, "--steps", 2)


def statement(body):
    found = re.search(r"Is it true that (.*)\?$", body["messages"][-1]["content"])
    return found and found[1]


def as_code(sentence):
    found = re.match(r"I (do not )?(own|rent) a (\w+)", sentence)
    return f"{found[2]}_{found[3]} = {not found[1]}" if found else "pass"


def remembers(body):
    """Reasons in three steps to "yes", and answers each probe from the problem that it is shown."""
    last = body["messages"][-1]["content"]
    if is_translation(body):
        return "\n".join(
            f"{n}. {as_code(sentence)}" for n, sentence in re.findall(r"(?m)^(\d+)\. (.*)", last)
        )
    if body["messages"][0]["content"].startswith("Split"):
        return f"Here they are:\n- {last}"
    if not (asked := statement(body)):
        return "First.\nSecond.\n\nThird.\nAnswer: yes"
    if (
        re.search(r"(\w+?)(boat|cart|tent)", asked.replace("_", " "))[0]
        not in body["messages"][-3]["content"]
    ):
        return "Unknown."
    return "Yes" if ("own" in asked) != ("not" in asked) else "no"


def probed_with(reply):
    return lambda body: reply(body) if statement(body) else remembers(body)


@pytest.fixture
def table(tmp_path, server):
    server.script = remembers
    pl.DataFrame(CASES).write_csv(tmp_path / "cases.csv")
    return tmp_path / "cases.csv"


def rates(entry):
    return [entry[kind]["rate"] for kind in ("stated", "negated", "unstated", "balanced")]


def test_a_perfect_memory_makes_no_error_of_any_kind(cli, server, table):
    results = cli("probe", table, *server.flags, *SMALL, "--out", "run", "--json").json
    for entry in results["memory"]["programs"].values():
        assert rates(entry) == [0, 0, 0, 0]
        assert (entry["probes"], entry["unreadable"]) == (4 * 2 * 2 * 3, 0)
    probes = pl.read_parquet("run/probes.parquet")
    assert probes.height == sum(map(bool, map(statement, server.requests)))
    asked = set(probes.select("kind", pl.col("statement").str.replace(r"[a-z]+(boat|cart|tent)", "X")).rows())
    assert {(kind, said) for kind, said in asked if kind != "unstated"} == {
        *(("stated", said) for said in ("I own a X", "I do not rent a X", "`own_X`", "`not rent_X`")),
        *(("negated", said) for said in ("I do rent a X", "`not own_X`", "`rent_X`")),
        ("negated", "it is not the case that I own a X"),
    }


def test_a_model_that_always_says_yes_is_exposed(cli, server, table):
    server.script = probed_with(lambda _: "yes")
    results = cli("probe", table, *server.flags, *SMALL, "--json").json
    for entry in results["memory"]["programs"].values():
        assert rates(entry) == pytest.approx([0, 100, 100, 50])
    assert sum("said yes to 100%" in warning for warning in results["warnings"]) == 2
    printed = cli("probe", table, *server.flags, *SMALL).stdout
    assert "50.0% balanced" in printed and max(map(len, printed.splitlines())) <= 80


def test_errors_are_split_by_step_and_by_the_answer_and_compared(server, table):
    def text_forgets_after_the_first_step(body):
        late = "Second." in body["messages"][-2]["content"]
        return "unknown" if late and "`" not in statement(body) else remembers(body)

    server.script = probed_with(text_forgets_after_the_first_step)
    model = Model("vllm/scripted", base_url=server.url)
    settings = Settings(dev_size=18, out=table.parent / "run")
    memory = probe(load_task(table), model, settings, facts=1, steps=None, controls=False).results["memory"]
    text = memory["programs"]["text"]
    assert [(step["step"], step["stated"]["rate"]) for step in text["by_step"]] == [
        (1, 0),
        (2, 100),
        (3, 100),
    ]
    assert (text["right_answers"]["probes"], text["wrong_answers"]["probes"]) == (6 * 3, 12 * 3)
    assert text["negated"] is text["balanced"] is None
    (difference,) = memory["differences"]
    assert (difference["delta"], difference["verdict"]) == (pytest.approx(-200 / 3), "fewer errors")


def test_unreadable_replies_are_counted_apart(cli, server, table):
    server.script = probed_with(lambda body: "Hmm." if "`" in statement(body) else remembers(body))
    results = cli("probe", table, *server.flags, *SMALL, "--json", code=3).json
    code = results["memory"]["programs"]["code"]
    assert (code["stated"], code["unreadable"]) == (None, code["probes"])
    assert results["memory"]["differences"] == []


def test_probes_are_constrained_and_those_with_one_prefix_go_together(cli, server, table):
    cli("probe", table, *server.flags, *SMALL, "--concurrency", 1)
    probes = [body for body in server.requests if statement(body)]
    assert all({"yes", "no", "unknown"} <= set(body["structured_outputs"]["choice"]) for body in probes)
    for end in (-1, -2):
        prefixes = [prefix for prefix, _ in groupby(str(body["messages"][:end]) for body in probes)]
        assert len(prefixes) == len(set(prefixes))
    answering = [body["messages"] for body in server.requests]
    assert all(body["messages"][:-2] in answering for body in probes)


def test_compiled_programs_are_probed_with_their_own_prompts(cli, server, table):
    for program in (TextProgram(), CheckedProgram()):
        program.answer.demos = [
            {program.answer.places.main_input: "A searched case.", "cot": "So.", "answer": "no"}
        ]
        program.set_models(Model("vllm/scripted", base_url=server.url))
        program.save(f"{program.name}.json")
    files = ("--program", "text.json", "--program", "checked.json")
    results = cli("probe", table, *files, *SMALL, "--base-url", server.url, "--json").json
    assert list(results["memory"]["programs"]) == ["text", "checked"]
    assert results["usage"]["calls"] == len(server.requests)
    assert {b["messages"][1]["content"] for b in server.requests if statement(b)} == {"A searched case."}
    assert "keeps its own prompts" in cli("probe", table, *files, "--max-tokens", 9, code=2).stderr


def test_a_larger_run_repeats_a_smaller_ones_probes(cli, server, table):
    cli("probe", table, *server.flags, *SMALL)
    smaller = ("--dev-size", 3, "--facts", 1, "--steps", 1)
    assert cli("probe", table, *server.flags, *smaller, "--json").json["usage"]["calls"] == 0


def test_a_failed_probe_is_no_memory_error_and_is_tried_again(cli, server, table, unpaused):
    failure = Raw(500, {"error": {"message": "busy"}}, {"x-should-retry": "false"})
    server.script = probed_with(lambda body: failure if "`not own" in statement(body) else remembers(body))
    job = ("probe", table, *server.flags, *SMALL, "--out", "run", "--json")
    code = cli(*job, code=3).json["memory"]["programs"]["code"]
    assert (code["status"]["failed"], code["unreadable"], rates(code)) == (8, 0, [0, 0, 0, 0])
    server.script = remembers
    assert cli(*job).json["usage"]["calls"] == 8
    assert Path("run/results.json").exists()


def test_problems_without_facts_are_reported(cli, server, tmp_path):
    pl.DataFrame(CASES).with_columns(question="scenario").drop("scenario").write_csv(tmp_path / "bare.csv")
    printed = cli("probe", "bare.csv", *server.flags, *SMALL).stdout
    assert "no memory-error rate" in printed and "probed on 0 of 4" in printed


@pytest.mark.parametrize("task", ["bgqa1", "conditionalqa"])
def test_benchmarks_show_the_papers_rates(cli, server, reference_data, task):
    server.script = lambda body: "no" if statement(body) else guess(body)
    results = cli(
        "probe", task, "--data-dir", reference_data / "benchmarks", *server.flags, *SMALL, "--json"
    ).json
    published = {"bgqa1": [8.84, 22.12], "conditionalqa": [4.39, 11.39]}[task]
    assert results["tables"][0]["rows"][-1][:3] == ["paper: GPT-3.5 code", *published]
    assert results["memory"]["programs"]["text"]["stated"]["rate"] == 100
    assert results["memory"]["programs"]["text"]["balanced"]["rate"] == 50
    is_split = any(body["messages"][0]["content"].startswith("Split") for body in server.requests)
    assert is_split == (task == "conditionalqa")


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("Answer: no", "no"),
        ("True", "yes"),
        ("**Unknown**", "unknown"),
        ("", None),
        (completion("The", "length"), None),
    ],
)
def test_the_probe_module_reads_replies_that_no_server_constrained(server, reply, value):
    server.script = lambda _: reply
    program = TextProgram()
    program.set_models(Model("vllm/scripted", base_url=server.url))
    assert MemoryProbe(program)(shown="I am 64.", steps=["So."], statement="I am 64").value == value


@pytest.mark.parametrize(
    ("split", "facts"),
    [
        ("I own 2 dogs.\nI do not rent.\nI own a cat.\nI own 3 dogs.", ["I own 2 dogs", "I do not rent"]),
        ("The stoat has six marbles.", ["I own 2 dogs and don't rent"]),
        ("I own 2 dogs.\nI rent.", ["I own 2 dogs and don't rent"]),
    ],
    ids=["partly made up", "all made up", "a denial lost"],
)
def test_a_statement_that_the_model_made_up_is_not_a_fact(server, split, facts):
    server.script = lambda _: split
    program = TextProgram()
    program.set_models(Model("vllm/scripted", base_url=server.url))
    assert [fact.stated for fact in KeyFacts(program)(scenario="I own 2 dogs and don't rent.").facts] == facts


def test_a_variable_that_the_model_made_up_is_not_a_fact():
    code = 'dogs = 2; age = 40; owns_dog = True; is_veteran = True; town = "Eastwick"; county = "Wessex"'
    facts = KeyFacts(CodeProgram())(scenario="I own two dogs in Eastwick.", code=code).facts
    assert [fact.stated for fact in facts] == ["`dogs == 2`", "`owns_dog`", '`town == "Eastwick"`']


def test_a_variable_that_is_not_boolean_is_compared_with_its_value():
    facts = KeyFacts(CodeProgram())(scenario="", code='age = 64; town = "Eastwick"').facts
    assert facts == [("`age == 64`", "`age != 64`"), ('`town == "Eastwick"`', '`town != "Eastwick"`')]


def test_intervals_allow_for_probes_that_fail_together():
    generator, covered = random.Random(0), [0, 0]
    for _ in range(100):
        ours, theirs = ([[(15 * (generator.random() < p), 15)] for _ in range(30)] for p in (0.2, 0.5))
        alone, paired = rate_interval(ours), rate_difference(ours, theirs)
        covered = [
            covered[0] + (alone.low <= 20 <= alone.high),
            covered[1] + (paired.low <= -30 <= paired.high),
        ]
    assert min(covered) >= 92
