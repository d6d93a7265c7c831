"""What the report's tables and charts say, on the page and away from it."""

import json
import re
import shutil

import pytest
from reporting import CODE, exported, read_csv, read_page, run_of, words_in_chart

from code_prompting.report import write_report
from code_prompting.tasks import Problem, Task

# The module's own `checked` run is made first, and so has its charts.

PROBLEMS = [Problem(document=f"Cats may enter room {n}.", question="May I?", answer="yes") for n in range(40)]
PETS = Task(name="pets", metric="accuracy")


def replies(right, **fields):
    return [{"output": f"Answer: {'yes' if n < right else 'no'}", **fields} for n in range(40)]


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    """The code replies get 10 of 40 right, and the check puts the others right."""
    files = {"pets.dev.tiny-1.5.text": replies(20), "pets.dev.tiny-1.5.code": replies(10, code=CODE)}
    return write_report(run_of(tmp_path_factory.mktemp("checked"), PROBLEMS, files, PETS, check=True))


def test_a_checked_score_is_named_so_with_the_unchecked_one_beside_it(checked, tmp_path):
    header = read_page(checked).header
    assert "code (checked) is better" in header.h1.text
    assert "Without the check, code scores 25.0" in header.text and "pets.dev" not in header.text
    assert header.h1.text.startswith("code (checked) scores highest: 100.0 (95% interval 89.1 to 100.0).")
    row = read_csv(checked.parent / "report_tables/scores.csv")[1]
    assert (row["program"], float(row["accuracy"]), float(row["unchecked"])) == ("code (checked)", 100, 25)
    assert "code (checked) vs text" in words_in_chart(checked.parent / "report_charts/differences.svg")

    write_report(checked.parent, shutil.copytree(checked.parent, tmp_path / "again"), out=tmp_path)
    grid = exported(tmp_path / "report_tables/models-by-tasks.md").read_text(encoding="utf-8")
    assert "| tiny-1.5 | code (checked) | **100.0†** (25.0 unchecked) |" in grid


def test_a_run_that_stored_no_unchecked_score_is_named_as_checked_too(checked, tmp_path):
    path = shutil.copytree(checked.parent, tmp_path / "old") / "results.json"
    results = json.loads(path.read_text().replace(" (checked)", ""))
    results["programs"]["pets.dev.tiny-1.5.code"].pop("unchecked", None)
    path.write_text(json.dumps(results))
    header = read_page(write_report(path.parent)).header
    assert "code (checked) is better" in header.h1.text and "scores 25.0" in header.text


def test_every_exported_file_says_what_it_measures(checked):
    files = list(checked.parent.glob("report_*/*"))
    assert {file.suffix for file in files} == {".csv", ".md", ".tex", ".svg", ".pdf", ".png"}
    for file in files:
        assert file.stem.endswith("_pets_tiny-1.5_accuracy_n40")
        assert file.read_bytes().startswith({".pdf": b"%PDF", ".png": b"\x89PNG"}.get(file.suffix, b""))
        if file.suffix in (".md", ".tex"):
            text = file.read_text(encoding="utf-8")
            assert "Task: pets. Model: tiny-1.5. Metric: accuracy. Sample: 40 problems." in text
            assert (rf"\label{{tab:{file.stem}}}" in text) == (file.suffix == ".tex")


def test_the_measures_of_translations_run_down_the_page(checked):
    rows = read_csv(checked.parent / "report_tables/details.csv")
    assert list(rows[0]) == ["about", "measure", "text", "code (checked)"]
    assert "lines of code" in [row["measure"] for row in rows]


def test_two_runs_are_paired_on_the_problems_that_they_share(cli, tmp_path):
    run_of(tmp_path / "a", PROBLEMS, {"pets.small.code": replies(10)}, PETS)
    run_of(tmp_path / "b", PROBLEMS[29::-1], {"pets.big.code": replies(40)[:30]}, PETS)
    printed = cli("report", "a/run", "b/run", "--out", "paper").stdout
    sentence = "code with big is better than code with small by 66.7"
    assert sentence in " ".join(printed.split())
    assert sentence in read_page("paper/report.html").h1.text
    (row,) = read_csv("paper/report_tables/between-runs.csv")
    assert (row["pair"], row["problems"]) == ("code with big vs code with small", "30")
    assert 0 < float(row["points low"]) < 200 / 3 < float(row["points high"])


def test_runs_that_share_a_problem_by_chance_are_not_paired(cli, tmp_path):
    run_of(tmp_path / "a", PROBLEMS[:20], {"pets.small.code": replies(0)[:20]}, PETS)
    run_of(tmp_path / "b", PROBLEMS[19:39], {"pets.big.code": replies(40)[:20]}, PETS)
    results = cli("report", "a/run", "b/run", "--json").json
    assert not results["differences"] and "are not paired" in results["warnings"][0]


def test_runs_of_several_seeds_are_compared_by_their_means(cli, tmp_path):
    for model, rights in (("small", (20, 4, 30, 10)), ("big", (40, 20, 40, 30))):
        names = (f"pets.{model}.{program}.seed{seed}" for program in ("text", "code") for seed in (0, 1))
        run_of(tmp_path / model, PROBLEMS, dict(zip(names, map(replies, rights), strict=True)), PETS)
    results = cli("report", "small/run", "big/run", "--out", "paper", "--json").json
    found = [(d["program"], d["delta"], d["rows"]) for d in results["differences"]]
    assert found == [("text with big", pytest.approx(45), 40), ("code with big", pytest.approx(37.5), 40)]
    rows = read_csv("paper/report_tables/scores.csv")
    assert [(row["program"], float(row["score"])) for row in rows[:2]] == [("text", 30), ("code", 50)]
    write_report("small/run")
    assert not any("seed1 vs" in file.read_text() for file in tmp_path.glob("**/report_tables/*.md"))


def test_files_of_two_seeds_that_were_scored_apart_are_averaged(cli, tmp_path):
    for seed, right in ((0, 30), (1, 10)):
        run_of(tmp_path / f"seed{seed}", PROBLEMS, {f"pets.small.code.seed{seed}": replies(right)}, PETS)
    results = cli("report", "seed0/run", "seed1/run", "--json").json
    assert (results["programs"]["code"]["scores"], results["differences"]) == ([75, 25], [])


@pytest.mark.parametrize(("order", "delta"), [(("plain", "checked"), 75), (("checked", "plain"), -75)])
def test_a_program_with_no_namesake_is_still_compared(cli, tmp_path, order, delta):
    files = {"text": replies(20), "code": replies(10, code=CODE)}
    for name in order:
        run_of(tmp_path / name, PROBLEMS, files, PETS, check=name == "checked")
    results = cli("report", *(f"{name}/run" for name in order), "--json").json
    assert [d["delta"] for d in results["differences"]] == [0, delta]
    assert re.search(f"{'better' if delta > 0 else 'worse'} than [^;]* by 75.0", results["verdict"])


@pytest.mark.parametrize(
    ("answers", "gold", "right", "wrong"),
    [("number", "1250", "$1,250", "125"), ("date", "2031-03-04", "4 March 2031", "2031-04-03")],
)
def test_amounts_and_dates_are_cases_and_not_a_matrix(visit, tmp_path, answers, gold, right, wrong):
    problem = Problem(document="Rules.", question="Which?", answer=gold)
    files = {"a": [{"output": f"Answer: {right}"}], "b": [{"output": f"Answer: {wrong}"}]}
    page = visit(write_report(run_of(tmp_path, [problem], files, Task(answers=answers, tolerance=2))))
    assert "accuracy within 2" in page.inner_text(".headline thead")
    assert page.locator(".confusion").count() == 0 and page.locator("[name=gold]").is_hidden()
    assert page.locator(".chips .chip").all_text_contents() == [
        f"expected {gold}",
        f"a ✓ {gold}",
        f"b ✗ {wrong}",
    ]


def test_a_users_module_is_reported_with_its_prompts_and_never_imported_again(cli, server, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from code_prompting import TextProgram\n"
        "class Mine(TextProgram):\n"
        "    def forward(self, **problem):\n"
        "        return super().forward(**problem).copy(mood='calm')\n"
    )
    sizes = ("--train-size", 6, "--dev-size", 3, "--test-size", 3, "--trials", 1)
    cli("compare", "--programs", "mine.py:Mine", *server.flags, *sizes, "--out", "run")
    (tmp_path / "mine.py").unlink()
    prompts = read_page(write_report("run")).select_one("#prompts").text
    saved = json.loads((tmp_path / "run" / "Mine.json").read_text())["answer"]
    assert "Mine: answer" in prompts and saved["signature"]["instructions"] in prompts
    assert saved["demos"][0]["nl"] in prompts
