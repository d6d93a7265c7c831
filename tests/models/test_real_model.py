"""The whole job on a real model, behind llama.cpp's real server. It is far too small to reason."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from code_prompting.programs import TextProgram

MODEL = "local/HuggingFaceTB/SmolLM2-135M-Instruct"
# Each row costs a translation, which this model runs to its cap, so the rows are few and short.
CASES = """\
split,document,scenario,question,answer,rationale
train,Only cats may enter.,Tom is a cat.,May Tom enter?,yes,Tom is a cat.
train,Only cats may enter.,Rex is a dog.,May Rex enter?,no,Rex is not a cat.
dev,Only cats may enter.,Kit is a cat.,May Kit enter?,yes,Kit is a cat.
test,Only cats may enter.,Mia is a cat.,May Mia enter?,yes,Mia is a cat.
test,Only cats may enter.,Bo is a dog.,May Bo enter?,no,Bo is not a cat.
"""
# The bundled demonstrations take longer to read than all the rest of the job.
TRANSLATION = "# Rules:\n# Adults vote.\nvotes = is_adult\n# Question:\n# Do I vote?\nquestion = votes\n"


def answer_with(cli, model, code):
    TextProgram().save("text.json")
    Path("rules.txt").write_text("Only cats may enter.")
    return cli("ask", "text.json", "--document=rules.txt", "--question=May I?", "--model", model, code=code)


def test_compare_runs_end_to_end_and_again_from_the_cache(cli, unreported, monkeypatch, tmp_path_factory):
    # The tests of real servers share this folder, so that the model is converted once.
    monkeypatch.setenv("CODE_PROMPTING_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "real-model"))
    Path("cases.csv").write_text(CASES)
    Path("demos.txt").write_text(TRANSLATION)
    job = ["compare", "cases.csv", f"--model={MODEL}", "--max-tokens=24", "--trials=1", "--out=run", "--json"]
    job.append("--translations=demos.txt")
    # In a process of its own, since llama.cpp and the download write past Python's streams.
    done = subprocess.run([sys.executable, "-m", "code_prompting.cli", *job], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Fetching" not in done.stderr
    first = json.loads(done.stdout)
    assert first["usage"]["completion_tokens"] > 0
    assert first["usage"]["cached_share"] > 0
    assert first["programs"]["code"]["translation"]["sentences_kept"] == 100
    assert all(sum(entry["status"].values()) == 2 for entry in first["programs"].values())
    assert first["programs"]["text"]["status"].get("ok", 0) > 0, "a wrongly converted model writes nonsense"

    again = cli(*job).json
    assert (again["usage"]["calls"], again["programs"]) == (0, first["programs"])
    assert cli("evaluate", "run/code.json", "cases.csv", "--json").json["model"] == MODEL


@pytest.mark.parametrize(
    ("files", "name", "message"),
    [
        ({}, "absent.gguf", "no model at"),
        ({"broken.gguf": "nonsense"}, "broken.gguf", "not a whole GGUF"),
        ({"m/config.json": '{"model_type": "phi"}', "m/model.safetensors": ""}, "m", "only SmolLM2"),
    ],
)
def test_a_local_model_that_cannot_be_used_is_explained(cli, tmp_path, files, name, message):
    (tmp_path / "m").mkdir()
    for path, content in files.items():
        (tmp_path / path).write_text(content)
    result = answer_with(cli, f"local/{name}", code=2 if name == "m" else 1)
    assert message in result.stderr


def test_a_model_that_cannot_be_downloaded_is_explained(cli, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    printed = answer_with(cli, "local/nobody/nothing", code=1).stderr
    assert printed.startswith("Error: Could not download nobody/nothing")


@pytest.mark.parametrize(
    ("tag", "fetched"),
    [
        ("", ["big-Q8_0-00001-of-00002.gguf", "big-Q8_0-00002-of-00002.gguf"]),
        (":q4_k_m", ["big-Q4_K_M.gguf"]),
        (":Q4_K", []),
    ],
)
def test_a_tag_chooses_the_file_and_a_split_model_is_fetched_whole(cli, monkeypatch, tmp_path, tag, fetched):
    files = ["big-Q8_0-00002-of-00002.gguf", "big-Q8_0-00001-of-00002.gguf", "big-Q4_K_M.gguf"]
    files += ["a-mmproj-Q8_0.gguf", "a-mtp-big-Q8_0.gguf", "a-imatrix-Q4_K_M.gguf"]

    def download(repository, name, **_):
        (tmp_path / name).write_text("not a model")
        return tmp_path / name

    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda repository: files)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    printed = answer_with(cli, f"local/owner/big{tag}", code=1).stderr
    assert sorted(file.name for file in tmp_path.glob("*.gguf")) == fetched
    assert (fetched[0] if fetched else "no file for the tag") in printed
