import json
from pathlib import Path
from statistics import fmean, stdev

import polars as pl
import pytest
from scripted import is_translation

from code_prompting.experiments import Settings, reproduce
from code_prompting.models import Model
from code_prompting.tasks import load_task

pytestmark = pytest.mark.usefixtures("unreported")


def test_the_better_seed_on_dev_is_the_one_that_is_tested(server, tmp_path):
    settings = Settings(dev_size=9, test_size=4, out=tmp_path / "run")
    run = reproduce(load_task("example"), Model("vllm/scripted", base_url=server.url), settings)
    found = run.results["tasks"]["example"]
    answering = [body["messages"] for body in server.requests if not is_translation(body)]
    assert len(answering) == 2 * (2 * 9 + 4) and {len(messages) for messages in answering} == {2 + 2 * 3}
    assert all("Copy every" in b["messages"][0]["content"] for b in server.requests if is_translation(b))
    for place, (name, entry) in enumerate(found["dev"]["programs"].items()):
        scores, best = entry["scores"], found["best_seed"][name]
        assert (entry["score"], entry["deviation"], scores[best]) == (
            fmean(scores),
            stdev(scores),
            max(scores),
        )
        prompts = [answering[18 * place + 9 * seed][:-1] for seed in (0, 1)]
        assert prompts[0] != prompts[1] and answering[36 + 4 * place][:-1] == prompts[best]
    assert (found["final"]["split"], run.results["rows"], found["published"]) == ("test", 4, [])
    assert (run.folder / "code.json").exists()


def test_several_benchmarks_stand_beside_the_published_figures(cli, server, reference_data, unreported):
    job = (
        "reproduce",
        "bgqa3",
        "sharc",
        "conditionalqa",
        "bgqa1",
        "bgqa2",
        "--data-dir",
        reference_data / "benchmarks",
    )
    job += (*server.flags, "--dev-size", 2, "--out", "run")
    printed = cli(*job).stdout
    results = json.loads(Path("run/results.json").read_text())
    assert [found["metric"] for found in results["tasks"].values()] == [
        "macro_f1",
        "weighted_f1",
        "f1",
        "macro_f1",
        "macro_f1",
    ]
    assert results["tables"][0]["rows"][3] == ["paper: GPT-3.5 code", None, None, 47.57, 2.68, 50.29]
    assert results["tasks"]["conditionalqa"]["final"]["split"] == "dev"
    sharc = set(pl.read_parquet("run/predictions.parquet").filter(program="sharc-text")["question"])
    for body in server.requests:
        if not is_translation(body):
            is_sharc = any(question in body["messages"][-1]["content"] for question in sharc)
            assert ("Reply only" in body["messages"][0]["content"]) == is_sharc

    # The paper prints each model's mean gain on test, which checks the figures copied here.
    rows = [row for found in results["tasks"].values() for row in found["published"]]
    for split, gains in {"test": (8.42, 4.22, 2.74), "dev": (9.84, 2.51, 5.10)}.items():
        for model, gain in zip(("GPT-3.5", "Mixtral", "Mistral"), gains, strict=True):
            signed = [
                row[split] * (1 if row["program"] == "code" else -1) for row in rows if row["model"] == model
            ]
            assert sum(signed) / 5 == pytest.approx(gain, abs=0.011)
    assert max(map(len, printed.splitlines())) <= 80


def test_a_task_named_twice_is_refused(cli, server):
    assert "only once" in cli("reproduce", "example", "example", *server.flags, code=2).stderr
