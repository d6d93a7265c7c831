import json
import subprocess
import sys
from pathlib import Path

import optuna
import polars as pl
import pytest
from policy_scripts import DOCUMENT, QUESTION, playing
from scripted import Raw, ScriptedServer, completion, guess, is_translation

from code_prompting.experiments import Settings, compare
from code_prompting.models import Model
from code_prompting.tasks import load_task

SMALL = ("--train-size", 12, "--dev-size", 6, "--test-size", 18, "--trials", 2)
STUDIES = {
    "ablate": ("--ablations", "anonymous"),
    "curve": ("--per-class", 1, "--seeds", 1),
    "probe": ("--facts", 1, "--steps", 1),
    "reproduce": ("--test-size", 3),
}
CASES = load_task("example").parts["all"]


def knows_code_only(body):
    """Right whenever it is shown code, and always "yes" otherwise."""
    shown = body["messages"][-1]["content"]
    if is_translation(body):
        return guess(body)
    comments = " ".join(line[2:] for line in shown.splitlines() if line.startswith("# "))
    right = next((case.answer for case in CASES if case.scenario in comments), "yes")
    return f"Answer: {right}"


def test_compare_prints_one_object_and_writes_the_run_folder(cli, server):
    results = cli("compare", *server.flags, *SMALL, "--out", "run", "--json").json
    assert results["metric"] == "macro_f1"
    assert list(results["programs"]) == ["text", "code", "checked"]
    assert results["programs"]["code"]["status"] == {"ok": 18}
    assert set(results["programs"]["code"]["metrics"]) == {"macro_f1", "weighted_f1", "accuracy"}
    first = results["differences"][0]
    assert (first["program"], first["baseline"]) == ("code", "text")
    assert first["delta"] == pytest.approx(
        results["programs"]["code"]["score"] - results["programs"]["text"]["score"]
    )
    assert first["low"] < first["delta"] < first["high"]
    assert results["usage"]["calls"] == len(server.requests)
    assert len(results["trials"]["text"]) == len(results["trials"]["code"]) == 2

    run = Path("run")
    assert {"text.json", "code.json", "checked.json", "manifest.json", "report.html"} <= {
        f.name for f in run.iterdir()
    }
    assert pl.read_parquet(run / "predictions.parquet").height == 3 * 18
    assert len(optuna.load_study(study_name="code", storage="sqlite:///run/study.db").trials) == 2
    assert json.loads((run / "manifest.json").read_text())["settings"]["seed"] == 0


def test_a_repeated_run_sends_nothing_and_says_the_same_in_a_summary_that_fits(cli, server, unreported):
    first = cli("compare", *server.flags, *SMALL, "--json").json
    sent = len(server.requests)
    again = cli("compare", *server.flags, *SMALL, "--json").json
    assert (len(server.requests), again["usage"]["calls"]) == (sent, 0)
    assert again | {"usage": None} == first | {"usage": None}

    printed = cli("compare", *server.flags, *SMALL).stdout
    assert "no detectable difference" in printed
    assert "too small" in printed
    assert max(map(len, printed.splitlines())) <= 80
    assert "\x1b" not in printed


def test_checked_costs_no_call(cli, server, unreported):
    job = ("compare", *server.flags, *SMALL, "--dev-size", 3, "--test-size", 3)
    cli(*job, "--programs", "text,code")
    assert cli(*job, "--json").json["usage"]["calls"] == 0


def test_held_out_problems_are_seen_once_and_last(server, tmp_path):
    settings = Settings(train_size=12, dev_size=6, test_size=18, trials=3, out=tmp_path / "run")
    run = compare(
        load_task("example"), Model("vllm/scripted", base_url=server.url), settings, programs=["text"]
    )
    held_out = pl.read_parquet(run.folder / "predictions.parquet")["document"].unique().to_list()
    prompts = [" ".join(" ".join(m["content"] for m in body["messages"]).split()) for body in server.requests]
    touches = [any(document in prompt for document in held_out) for prompt in prompts]
    assert touches == [False] * (len(touches) - 18) + [True] * 18


def test_a_real_gap_is_called_and_one_label_throughout_is_flagged(cli, server, unreported):
    server.script = knows_code_only
    results = cli(
        "compare", *server.flags, *SMALL, "--test-size", 60, "--programs", "text,code", "--json"
    ).json
    assert results["programs"]["code"]["score"] == 100
    assert results["differences"][0]["verdict"] == "better"
    assert "text gave one answer throughout: yes." in results["warnings"]


@pytest.mark.parametrize(
    ("reply", "status", "remedy"),
    [
        ("Bananas", "unreadable", "stronger model"),
        (completion("First, the", "length"), "truncated", "--max-tokens"),
    ],
)
def test_a_run_of_lost_replies_gives_no_verdict(cli, server, unreported, reply, status, remedy):
    server.script = lambda body: guess(body) if is_translation(body) else reply
    results = cli("compare", *server.flags, *SMALL, "--json", code=3).json
    assert all(
        entry["score"] == 0 and entry["status"] == {status: 18} for entry in results["programs"].values()
    )
    assert results["verdict"].startswith("No verdict: 54 of the 54 replies") and remedy in results["verdict"]
    assert {entry["verdict"] for entry in results["differences"]} == {"no verdict"}


@pytest.mark.parametrize("command", ["ablate", "curve", "probe", "reproduce"])
def test_a_study_of_lost_replies_gives_no_verdict(cli, server, unreported, command):
    server.script = lambda body: guess(body) if is_translation(body) else completion("First, the", "length")
    printed = cli(
        command, *server.flags, "--train-size", 3, "--dev-size", 3, *STUDIES[command], code=3
    ).stdout
    assert "No verdict" in printed and "no detectable difference" not in printed


def test_the_translator_model_writes_all_the_code_and_is_saved(cli, server, unreported, tmp_path):
    with ScriptedServer() as cheaper:
        flags = ("--translator-model", "vllm/small", "--translator-base-url", cheaper.url)
        cli("compile", "--program", "code", *server.flags, *SMALL, *flags, "--out", "run")
        (tmp_path / "rules.txt").write_text("Cats may enter.")
        before = len(cheaper.requests)
        cli("ask", "run/code.json", "--document", "rules.txt", "--question", "May I enter?")
        assert len(cheaper.requests) == before + 2
    assert all(map(is_translation, cheaper.requests))
    assert not any(map(is_translation, server.requests))


@pytest.mark.parametrize("task", ["bgqa1", "bgqa3", "sharc", "conditionalqa"])
@pytest.mark.usefixtures("unreported")
def test_every_benchmark_goes_through_the_one_pipeline(cli, server, reference_data, task):
    results = cli(
        "compare", task, "--data-dir", reference_data / "benchmarks", *server.flags, *SMALL, "--json"
    ).json
    assert results["metric"] == ("f1" if task == "conditionalqa" else "macro_f1")
    assert results["programs"]["code"]["translation"]["sentences_kept"] == 100
    assert any("dev" in note for note in results["notes"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "bgqa9"], "no task called"),
        (["compare", "--model", "gpt"], "KIND/NAME"),
        (["compare", "--programs", "text,cod"], "Choose from"),
        (["compare", "--test-size", "0"], "--test-size"),
        (["compare", "--price", "cheap"], "PROMPT,COMPLETION"),
        (["compare", "--translations", "absent.txt"], "absent.txt"),
        (["evaluate", "absent.json", "example"], "absent.json"),
    ],
)
def test_bad_input_gets_one_clear_error(cli, arguments, message):
    result = cli(*arguments, code=2)
    assert message in result.stderr
    assert not result.stdout


def test_help_imports_no_heavy_library(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "code_prompting.cli", "compare", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--trials" in done.stdout
    assert not imported & {"dspy", "numpy", "polars", "openai", "optuna", "matplotlib"}


def test_a_search_that_lost_a_call_is_incomplete(cli, server, unreported):
    refused = []

    def refuses_one_dev_call(body):
        if len(body["messages"]) > 2 and not refused:
            refused.append(body)
            return Raw(400, {"error": {"message": "not now"}})
        return guess(body)

    server.script = refuses_one_dev_call
    job = ("compare", "--programs", "text", *server.flags, *SMALL, "--concurrency", 1, "--json")
    first = cli(*job, code=3)
    assert (first.json["failed_calls"], "failed" in first.json["programs"]["text"]["status"]) == (1, False)
    assert cli(*job).json["failed_calls"] == 0


def test_tokens_in_means_the_same_for_a_trial_and_for_the_cost(cli, server, unreported):
    server.script = playing()
    rows = [{"scenario": f"I am a member, number {n}.", "answer": ("yes", "no")[n % 2]} for n in range(24)]
    pl.DataFrame(rows).write_csv("cases.csv")
    Path("van.txt").write_text(DOCUMENT)
    job = (
        "compile",
        "cases.csv",
        "--document",
        "van.txt",
        "--question",
        QUESTION,
        "--trials",
        1,
        *server.flags,
    )
    for name in ("code", "policy"):
        results = cli(*job, "--program", name, "--train-size", 4, "--dev-size", 6, "--json").json
        (trial,), cost = results["trials"][name], results["programs"][name]["cost"]
        assert (trial["prompt_tokens"], trial["completion_tokens"]) == pytest.approx(
            (cost["prompt_tokens"], cost["completion_tokens"]), abs=1
        )
