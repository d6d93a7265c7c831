import re

import polars as pl
import pytest
from scripted import Raw, guess, is_translation

from code_prompting.experiments import Settings, ablate
from code_prompting.experiments.ablations import ABLATIONS, Ablation
from code_prompting.logic import remove_comments, split_blocks
from code_prompting.models import Model
from code_prompting.tasks import load_task

pytestmark = pytest.mark.usefixtures("unreported")

CASES = load_task("example").parts["all"]
SMALL = ("--train-size", 12, "--dev-size", 6)


def instruction(body):
    return body["messages"][0]["content"].split()[0]


def needs_comments(body):
    """Its code is named after its sentence. It is right whenever it sees the problem's own words."""
    shown = body["messages"][-1]["content"]
    if is_translation(body):
        lines = [(n, "_".join(re.findall("[a-z]+", s))) for n, s in re.findall(r"(?m)^(\d+)\. (.*)", shown)]
        return "\n".join(
            f'{n}. if x_{name}: tag = "#1"' if n == "1" else f"{n}. x_{name} = True" for n, name in lines
        )
    if instruction(body) != "Answer":
        return {"Split": "1. It is simple.\n2. It is simple.", "Say": "In plain words."}[instruction(body)]
    words = " ".join(line.removeprefix("# ") for line in shown.splitlines() if not re.match("x_|if x_", line))
    return f"Answer: {next((case.answer for case in CASES if case.scenario in words), 'yes')}"


def answering_prompts(cli, server, name):
    """What the code program and one ablation were shown, each as its demonstrations and then its problems."""
    server.script = needs_comments
    cli("ablate", *server.flags, *SMALL, "--ablations", name, "--out", "run")
    cases = pl.read_parquet("run/predictions.parquet")
    sent = {body["messages"][-1]["content"]: body["messages"] for body in server.requests}
    shown = [list(cases.filter(program=program)["code"]) for program in ("code", name)]
    before, after = ([m["content"] for m in sent[texts[0]][1:-1:2]] + texts for texts in shown)
    assert len(before) == len(after) == 3 + 6
    return list(zip(before, after, strict=True))


def sentences(code):
    return [block.sentence for block in split_blocks(code)]


def test_anonymous_code_keeps_comments_keywords_and_strings(cli, server):
    for before, after in answering_prompts(cli, server, "anonymous"):
        assert sentences(after) == sentences(before)
        assert 'if var_1: var_2 = "#1"' in after and "x_" not in after


def test_no_comments_keeps_a_hash_in_a_string(cli, server):
    for before, after in answering_prompts(cli, server, "nocomments"):
        assert after.splitlines() == [line for line in before.splitlines() if not line.startswith("#")]
        assert '"#1"' in after


def test_random_code_comes_from_other_problems(cli, server):
    pairs = answering_prompts(cli, server, "random")
    everyones = {line for before, _ in pairs for line in before.splitlines()}
    for before, after in pairs:
        assert sentences(after) == sentences(before)
        assert set(remove_comments(after).splitlines()) <= everyones - set(before.splitlines())


def test_atomic_statements_follow_every_sentence_but_the_question(cli, server):
    for before, after in answering_prompts(cli, server, "atomic"):
        *others, question = sentences(before)
        expected = [line for s in others for line in ([s] if s.endswith(":") else [s, "It is simple."])]
        assert after.splitlines() == [*expected, question]


def test_backtranslated_code_has_no_code_left(cli, server):
    for before, after in answering_prompts(cli, server, "backtranslated"):
        added = [line for line in after.splitlines() if line not in sentences(before)]
        assert len(added) == len(remove_comments(before).splitlines())
        assert all(re.fullmatch(r"In plain words\.|Key entity: x [a-z ]+ \(true\)", line) for line in added)


def test_a_loss_is_detected(cli, server):
    server.script = needs_comments
    sizes = ("--train-size", 12, "--dev-size", 36)
    job = ("ablate", *server.flags, *sizes, "--ablations", "nocomments")
    results = cli(*job, "--json").json
    verdicts = {d["program"]: (d["baseline"], d["verdict"]) for d in results["differences"]}
    assert verdicts == {"text": ("code", "no detectable difference"), "nocomments": ("code", "worse")}
    assert [name for name, entry in results["programs"].items() if "translation" in entry] == ["code"]
    assert max(map(len, cli(*job).stdout.splitlines())) <= 80


def test_no_comments_asks_only_what_needs_no_span(cli, server, reference_data):
    job = ("conditionalqa", "--data-dir", reference_data / "benchmarks", "--dev-size", 8, "--out", "run")
    results = cli("ablate", *job, *server.flags, "--ablations", "nocomments", "--json").json
    asked = pl.read_parquet("run/predictions.parquet").filter(program="nocomments")
    assert 0 < asked.height == results["differences"][-1]["rows"] < 8
    assert all(gold.startswith(("yes", "no")) for gold in asked["gold"])
    demonstrated = [m["content"].rpartition("Answer: ")[2] for m in server.requests[-1]["messages"][2::2]]
    assert sorted(demonstrated) == ["no", "yes"]


def test_an_ablation_of_your_own_needs_no_registering(server, tmp_path):
    shouted = Ablation(name="shouted", change=lambda case: case.code.upper())
    model, settings = Model("vllm/scripted", base_url=server.url), Settings(dev_size=3, out=tmp_path / "run")
    run = ablate(load_task("example"), model, settings, ablations=[shouted])
    assert list(run.results["programs"]) == ["code", "text", "shouted"]
    assert all(message["content"].isupper() for message in server.requests[-1]["messages"][1::2])


def test_a_failed_translation_is_left_out_for_every_ablation(cli, server, unpaused):
    lost = Settings(train_size=12, dev_size=6).split(load_task("example")).dev[-1].scenario.split(".")[0]
    failure = Raw(500, {"error": {"message": "busy"}}, {"x-should-retry": "false"})
    server.script = lambda b: (
        failure if is_translation(b) and lost in b["messages"][-1]["content"] else guess(b)
    )
    results = cli("ablate", *server.flags, *SMALL, "--json", code=3).json
    assert (results["rows"], list(results["programs"])) == (5, ["code", "text", *ABLATIONS])


@pytest.mark.parametrize("names", ["shuffled", ""])
def test_an_unknown_ablation_is_refused_before_any_call(cli, server, names):
    assert "Choose from atomic" in cli("ablate", *server.flags, "--ablations", names, code=2).stderr
    assert not server.requests
