import json

import pytest

from code_prompting.experiments import score_replies
from code_prompting.tasks import load_task

CASES = load_task("example").parts["all"]


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_stored_predictions_of_all_recorded_runs_match_their_recomputed_scores(reference_data):
    expected = json.loads((reference_data / "recorded" / "expected.json").read_text())["files"]
    assert len(expected) == 41
    tasks = {
        name: load_task(name, data_dir=reference_data / "benchmarks")
        for name in {f.split(".")[0] for f in expected}
    }
    for name, figures in expected.items():
        run = score_replies(tasks[name.split(".")[0]], [reference_data / "recorded" / name], stored=True)
        (entry,) = run.results["programs"].values()
        assert entry["status"] == {"ok": figures["rows"]}
        keys = entry["metrics"].keys() - {"micro_accuracy", "macro_accuracy", "bleu_1", "bleu_4"}
        assert {key: entry["metrics"][key] for key in keys} == pytest.approx(
            {key: figures["recomputed"][key] for key in keys}, abs=0.01
        )


def test_the_check_beats_the_paper_on_its_own_translations(cli, reference_data):
    """test_check_rules.py holds the scores at the other depths."""
    files = sorted((reference_data / "recorded").glob("bgqa1.dev.gpt-3.5.code.seed*"))
    results = cli(
        "score", "bgqa1", *files, "--data-dir", reference_data / "benchmarks", "--check", "--json"
    ).json
    assert list(results["programs"]) == [file.stem for file in files]
    assert sum(entry["score"] for entry in results["programs"].values()) / 2 >= 80


def test_files_are_joined_by_id_or_index_and_paired_against_the_first(cli, tmp_path):
    write_rows(tmp_path / "sure.jsonl", [{"index": n, "output": "Yes."} for n in range(len(CASES))])
    write_rows(tmp_path / "right.jsonl", [{"id": c.id, "output": f"**{c.answer}**"} for c in reversed(CASES)])
    results = cli("score", "example", "sure.jsonl", "right.jsonl", "--json").json
    assert results["programs"]["right"]["score"] == 100
    (difference,) = results["differences"]
    assert (difference["program"], difference["baseline"]) == ("right", "sure")
    assert difference["delta"] == pytest.approx(100 - 50 / 3)
    assert results["usage"]["calls"] == 0


def test_missing_repeated_and_unknown_ids_are_reported(cli, tmp_path):
    rows = [{"id": case.id, "output": case.answer} for case in CASES[2:]]
    write_rows(
        tmp_path / "run.jsonl", [*rows, rows[0] | {"output": "Bananas"}, {"id": "stranger", "output": "no"}]
    )
    results = cli("score", "example", "run.jsonl", "--json").json
    entry = results["programs"]["run"]
    assert entry["ids"] == {
        "missing": [CASES[0].id, CASES[1].id],
        "repeated": [CASES[2].id],
        "unknown": ["stranger"],
    }
    assert (entry["score"], entry["status"]) == (100, {"missing": 2, "ok": 178})
    printed = cli("score", "example", "run.jsonl").stdout
    assert all(name in printed for name in (CASES[0].id, CASES[2].id, "stranger"))


def test_files_with_one_stem_are_both_scored(cli, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        write_rows(tmp_path / folder / "run.jsonl", [{"index": 0, "output": "no"}])
    assert list(cli("score", "example", "a/run.jsonl", "b/run.jsonl", "--json").json["programs"]) == [
        "run",
        "run (2)",
    ]


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ('{"index": 0, "output": "no"}\n{"index": 1', [], "line 2"),
        ('{"output": "no"}', [], "neither an id nor an index"),
        ('{"index": 0, "prediction": "no"}', [], "--stored"),
        ('{"index": 0, "output": 7}', [], "not text"),
        ('{"index": 0, "prediction": "perhaps"}', ["--stored"], "perhaps"),
        ('{"index": 0, "output": "no"}', ["--check"], "`code`"),
        ("", [], "has no rows"),
    ],
)
def test_a_bad_file_is_explained(cli, tmp_path, content, flags, message):
    (tmp_path / "run.jsonl").write_text(content)
    assert message in cli("score", "example", "run.jsonl", *flags, code=2).stderr


@pytest.mark.usefixtures("unreported")
def test_changed_replies_do_not_replace_a_run_unasked(cli, tmp_path):
    for output, code in (("no", 0), ("no", 0), ("yes", 2)):
        write_rows(tmp_path / "run.jsonl", [{"index": 0, "output": output}])
        result = cli("score", "example", "run.jsonl", "--out", "scored", code=code)
    assert "a different run" in result.stderr


def test_files_with_no_problem_in_common_are_bad_input(cli, tmp_path):
    for index in (0, 1):
        (tmp_path / f"{index}.jsonl").write_text(f'{{"index": {index}, "output": "Answer: yes"}}')
    assert "Score each by itself" in cli("score", "example", "0.jsonl", "1.jsonl", code=2).stderr


def test_a_programs_seeds_are_averaged(cli, tmp_path):
    for name, right in {"text.seed0": 60, "text.seed1": 90, "code.seed0": 150, "code.seed7": 180}.items():
        wrong = {"yes": "no", "no": "unknown", "unknown": "yes"}
        rows = [
            {"id": c.id, "output": c.answer if n < right else wrong[c.answer]} for n, c in enumerate(CASES)
        ]
        write_rows(tmp_path / f"{name}.jsonl", rows)
    job = ("score", "example", *sorted(tmp_path.glob("*.jsonl"), reverse=True), "--metric", "accuracy")
    results = cli(*job, "--json").json
    means = results["means"]
    assert {name: mean["score"] for name, mean in means["programs"].items()} == pytest.approx(
        {"text": 100 * 75 / 180, "code": 100 * 165 / 180}
    )
    assert (len(results["programs"]), means["differences"][0]["delta"]) == (4, pytest.approx(50))
    assert "as means over seeds, code is better than text by 50.0" in results["verdict"]
    assert "Means over seeds" in cli(*job).stdout


def test_a_checked_score_is_named_so_and_has_the_unchecked_one_beside_it(cli, tmp_path):
    code = "# Rules:\n# Members enter.\nif is_member:\n    enters = True\n# Facts:\n# I am a member.\n"
    code += "is_member = True\n# Question:\n# Do I enter?\nquestion = enters"
    rows = [{"id": case.id, "output": "no", "code": code} for case in CASES if case.answer == "yes"]
    write_rows(tmp_path / "code.jsonl", rows)
    results = cli("score", "example", "code.jsonl", "--check", "--json").json
    assert (results["programs"]["code"]["score"], results["programs"]["code"]["unchecked"]["score"]) == (
        100,
        0,
    )
    assert "code (checked) scores 100.0" in results["verdict"]
    assert "Without the check, code scores 0.0" in results["verdict"]
    printed = " ".join(cli("score", "example", "code.jsonl", "--check").stdout.split())
    assert f"changed {len(rows)} ({len(rows)} to right, 0 to wrong)" in printed
