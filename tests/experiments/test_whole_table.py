"""Several tasks, models and seeds in one comparison."""

import json
import shlex
from pathlib import Path
from statistics import fmean, stdev

import polars as pl
import pytest
from policy_scripts import playing
from reporting import read_csv, read_page, words_in_chart
from scripted import ScriptedServer
from scripted_batches import as_file, output_line

from code_prompting import Model, Settings, compare, load_task
from code_prompting.results import read_run

SMALL = ("--train-size", 6, "--dev-size", 3, "--test-size", 9, "--trials", 1, "--programs", "text,code")


@pytest.fixture
def pets(tmp_path):
    rows = [
        {
            "document": f"Room {n} admits cats.",
            "question": f"May I enter {n}?",
            "answer": ("yes", "no")[n % 2],
        }
        for n in range(40)
    ]
    pl.DataFrame(rows).write_csv(tmp_path / "pets.csv")
    return "pets.csv"


def test_tasks_models_and_seeds_make_one_table_and_a_stopped_one_resumes(cli, server, pets, unreported):
    job = (
        "compare",
        "example",
        pets,
        *server.flags,
        "--model",
        "vllm/other",
        "--seeds",
        2,
        *SMALL,
        "--out",
        "run",
    )
    cli(*job, "--budget-tokens", 60_000, code=3)
    assert 0 < len(list(Path("run").glob("*/results.json"))) < 8
    before = len(server.requests)
    results = cli(*job, "--json").json
    assert results["usage"]["calls"] == len(server.requests) - before
    assert len(set(map(json.dumps, server.requests))) == len(server.requests)

    parts = read_run("run").parts()
    assert sum(part.results.usage.calls for part in parts) == results["usage"]["calls"]
    assert len(results["comparisons"]) == 4 and len(parts) == 8
    for found in results["comparisons"]:
        seeds = [p for p in parts if (p.results.task, p.results.model) == (found["task"], found["model"])]
        scores = [seed.results.programs["code"].score for seed in seeds]
        code = found["programs"]["code"]
        assert (code["score"], code["deviation"]) == pytest.approx((fmean(scores), stdev(scores)))
        assert found["differences"][0]["delta"] == pytest.approx(
            fmean(scores) - found["programs"]["text"]["score"]
        )
    # Two tasks of 9 held-out problems, whatever the model and the seed.
    assert read_run("run").predictions().select("document", "scenario", "question").n_unique() == 18
    assert [(d["rows"], "other" in d["program"]) for d in results["differences"]] == [(9, True)] * 4
    (table,) = results["tables"]
    assert len(table["rows"]) == 8 and {"score", "deviation", "gain", "tokens in"} <= set(table["columns"])
    assert [chart["title"] for chart in results["charts"]] == [
        f"Score against cost on {t}" for t in ("example", "pets")
    ]

    printed = cli(*job).stdout
    assert "Sent no calls." in printed and max(map(len, printed.splitlines())) <= 80


@pytest.mark.charts
def test_the_page_of_seeds_holds_their_means_and_leads_to_each(cli, server):
    results = cli(
        "compare", *server.flags, "--seeds", 2, "--price", "1,2", *SMALL, "--out", "run", "--json"
    ).json
    code, row = results["programs"]["code"], read_csv("run/report_tables/scores.csv")[1]
    assert (float(row["score"]), float(row["deviation"])) == (code["score"], code["deviation"])
    assert "US dollars for 1,000 questions" in words_in_chart("run/report_charts/score-by-cost.svg")
    page = read_page("run/report.html")
    assert "as means over seeds" in page.h1.text
    assert [Path("run", link["href"]).is_file() for link in page.select(".own-report")] == [True, True]

    # Named one by one, the seeds give the same means, and are never set against each other.
    again = cli("report", *(f"run/{name}" for name in results["folders"]), "--json").json
    assert (again["programs"], again["differences"]) == (results["programs"], results["differences"])


def test_each_model_can_have_its_own_server(cli, server, unreported):
    with ScriptedServer() as other:
        models = ("--model", "vllm/one,vllm/two", "--base-url", server.url, "--base-url", other.url)
        cli("compare", *models, *SMALL)
        assert {body["model"] for body in other.requests} == {"two"}
    assert {body["model"] for body in server.requests} == {"one"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["example", "example"], "only once"),
        (["example", "nowhere.csv"], "nowhere.csv"),
        (["--model", "openai/gpt-4o-mini"], "one --base-url for each"),
        (["--model", "vllm/b,vllm/c", "--price", "1,1", "--price", "2,2"], "--price once"),
    ],
)
def test_a_fault_is_found_before_any_call(cli, server, flags, message):
    assert message in cli("compare", *server.flags, *flags, *SMALL, code=2).stderr
    assert not server.requests


def test_a_smaller_table_replaces_a_larger_only_when_told_to(cli, server, unreported):
    job = ("compare", *server.flags, *SMALL, "--out", "run")
    cli(*job, "--seeds", 3)
    assert "--overwrite" in cli(*job, "--seeds", 2, code=2).stderr
    folders = cli(*job, "--seeds", 2, "--overwrite", "--json").json["folders"]
    assert sorted(path.name for path in Path("run").iterdir() if path.is_dir()) == folders


def test_the_dry_run_covers_every_run(cli, server, unreported):
    job = ("compare", *server.flags, "--model", "vllm/other", "--seeds", 2, *SMALL, "--json")
    foreseen = cli(*job, "--dry-run").json["estimate"]
    assert not server.requests
    calls = cli(*job).json["usage"]["calls"]
    assert calls <= foreseen["at_most"]["calls"] and foreseen["expected"]["calls"] == pytest.approx(
        calls, rel=0.25
    )


def test_python_takes_lists(server, tmp_path):
    models = [Model(f"vllm/{name}", base_url=server.url) for name in "ab"]
    settings = Settings(train_size=6, dev_size=3, test_size=6, trials=1, out=tmp_path / "run")
    run = compare([load_task("example")], models, settings, programs=["text"])
    assert [found.model for found in run.record.comparisons] == ["vllm/a", "vllm/b"]
    assert list(run.programs) == ["example_a_seed0/text", "example_b_seed0/text"]
    assert run.record.usage.calls == len(server.requests)


def test_a_policy_that_decided_nothing_says_so_in_every_table(cli, server, pets):
    server.script = playing()  # Its policy is about vans, whatever the document.
    settings = Settings(train_size=6, dev_size=3, test_size=6, trials=1, out="run")
    model = Model("vllm/scripted", base_url=server.url)
    run = compare(load_task(pets), model, settings, seeds=2, programs=["text", "policy"])
    assert [score.decided_by_policy for score in run.record.programs.values()] == [None, 0]
    assert "the policy decided 0%" in run.record.verdict
    assert any("decided only 0%" in warning for warning in run.record.warnings)
    for folder in ("run", f"run/{run.record.folders[0]}"):
        assert "decided by policy" in cli("report", folder).stdout
        assert float(read_csv(f"{folder}/report_tables/scores.csv")[1]["decided by policy (%)"]) == 0
    assert read_csv("run/report_tables/models-by-tasks.csv")[-1]["program"] == "policy: decided by policy (%)"


def test_every_run_writes_its_batch_before_the_table_waits(cli, server, unreported):
    job = (
        "compare",
        *server.flags,
        "--model",
        "vllm/other",
        *SMALL,
        "--programs",
        "text",
        "--batch-dir",
        "files",
    )
    printed = cli(*job, code=3).stderr
    commands = [shlex.split(line) for line in printed.splitlines() if "run-batch -i" in line]
    assert [command[-1] for command in commands] == ["scripted", "other"]
    for _, _, _, source, _, target, _, _ in commands:
        lines = map(json.loads, Path(source).read_text().splitlines())
        Path(target).write_bytes(as_file([output_line(server, line) for line in lines]))
    assert len(cli(*job, "--json").json["comparisons"]) == 2


def test_private_data_makes_a_private_run_and_report(cli, server, pets):
    Path(pets).chmod(0o600)
    cli("compile", pets, "--program", "text", *server.flags, "--dev-size", 3, "--trials", 1, "--out", "run")
    cli("report", "run", "--out", "page.html")
    assert [Path(name).stat().st_mode & 0o077 for name in ("run", "page.html")] == [0, 0]
