import json
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from reporting import exported, read_csv, read_page, words_in_chart
from rich.cells import cell_len

from code_prompting.experiments import Settings, score_replies
from code_prompting.report import write_report
from code_prompting.support import InputError
from code_prompting.tasks import load_task

SMALL = ("--train-size", 9, "--dev-size", 6)
COMPARE = ("compare", *SMALL, "--test-size", 9, "--trials", 2)
EXAMPLE = load_task("example")
MARKED_UP = r"=1+1 $\bad{$ <b>&_%#|*[x]~^ 表"


def files_in(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


@pytest.fixture
def scored(tmp_path):
    """Writes a run in which `text` always says yes and `code` is always right, with any results replaced."""

    def write(name="run", **replaced):
        files = [tmp_path / "text.jsonl", tmp_path / "code.jsonl"]
        for file in files:
            rows = (
                {"id": c.id, "output": c.answer if file.stem == "code" else "yes"}
                for c in EXAMPLE.parts["all"]
            )
            file.write_text("".join(json.dumps(row) + "\n" for row in rows))
        run = score_replies(EXAMPLE, files, Settings(out=tmp_path / name))
        (run.folder / "results.json").write_text(json.dumps(run.results | replaced))
        return run

    return write


@pytest.mark.charts
def test_a_run_writes_its_report_in_order_and_rebuilds_it_without_a_model(cli, server):
    printed = cli(*COMPARE, *server.flags, "--price", "1,2", "--out", "run").stdout
    assert printed.splitlines()[-1] == f"Report: {Path('run/report.html')}"
    results, page = json.loads(Path("run/results.json").read_text()), read_page("run/report.html")
    assert page.h1.text == results["verdict"]
    wanted = ["Scores", "Differences", "Cost per question", "Warnings", "Confusion matrices"]
    wanted += ["Score against tokens", "Cases", "Prompts", "Repeat this run"]
    assert [h.text for h in page.select("h2, h3") if h.text in wanted] == wanted
    assert all(link["href"].startswith(("#", "data:")) for link in page.select("[href]"))
    assert not page.select("[src]")
    prompts = page.select_one("#prompts").text
    assert all(message["content"] in prompts for message in server.requests[-1]["messages"][:-1])
    assert "code, checked: answer" in prompts
    assert "dspy 3." in page.select_one("#repeat").text

    code = results["programs"]["code"]
    row = read_csv("run/report_tables/scores.csv")[1]
    assert [float(row[f"macro F1{part}"]) for part in ("", " low", " high")] == [
        code["score"],
        code["low"],
        code["high"],
    ]
    assert float(read_csv("run/report_tables/cost.csv")[1]["US dollars"]) == code["cost"]["usd"]
    assert list(read_csv("run/report_tables/confusion-code.csv")[0])[-1] == "(unreadable)"
    assert {"prompt tokens", "dev macro F1 (%)"} <= set(words_in_chart("run/report_charts/trials.svg"))

    before, sent = files_in("run"), len(server.requests)
    Path("run").rename("moved")
    Path("moved/report.html").unlink()
    assert cli("report", "moved", "--json").json == results | {"report": str(Path("moved/report.html"))}
    assert files_in("moved") == before
    assert len(server.requests) == sent


@pytest.mark.charts
@pytest.mark.parametrize(
    "job",
    [
        ["probe"],
        ["ablate", "--ablations", "nocomments"],
        ["curve", "--per-class", "1,2", "--seeds", 1],
        ["reproduce", "example", "--test-size", 3],
    ],
    ids=lambda job: job[0],
)
def test_each_experiment_shows_its_own_figures(cli, server, job):
    results = cli(*job, *server.flags, *SMALL, "--out", "run", "--json").json
    titles = {heading.text for heading in read_page("run/report.html").select("h3")}
    assert results["charts"]
    assert {figure["title"] for figure in results["charts"] + results["tables"]} <= titles
    for chart in results["charts"]:
        words = " ".join(words_in_chart(f"run/report_charts/{chart['name']}.svg"))
        assert chart["x_label"] in words and chart["y_label"] in words
    for table in results["tables"]:
        rows = read_csv(f"run/report_tables/{table['name']}.csv")
        assert len(rows) == len(table["rows"])
        assert not any(cell.startswith("'") for row in rows for cell in row.values())


@pytest.mark.charts
def test_text_stays_text_in_every_format(scored):
    points = [
        {"x": MARKED_UP, "y": 1, "low": 0, "high": 2},
        {"x": "a\x00b", "y": 0, "low": 0, "high": 0},
    ]
    series = [{"name": "_first", "points": points}, {"name": "$x$", "points": []}]
    chart = {"title": MARKED_UP, "x_label": "$5 or $6", "y_label": "<y>", "series": series}
    table = {
        "name": "../up",
        "title": MARKED_UP,
        "columns": [MARKED_UP, "n"],
        "rows": [[MARKED_UP, -1.5], ["a\nb", None]],
    }
    charts = [chart | {"name": kind, "kind": kind} for kind in ("bar", "line")]
    folder = scored(tables=[table], charts=charts, verdict=MARKED_UP, programs={}, differences=[]).folder
    (folder / "predictions.parquet").unlink()
    page = read_page(write_report(folder))
    assert page.h1.text == MARKED_UP
    assert not page.select("h1 b, h3 b, td b, th b, svg b, y")
    for name in ("bar", "line"):
        assert {"_first", "$x$", "$5 or $6", "<y>"} <= set(
            words_in_chart(folder / f"report_charts/{name}.svg")
        )
    assert read_csv(folder / "report_tables/up.csv")[0] == {f"'{MARKED_UP}": f"'{MARKED_UP}", "n": "-1.5"}
    markdown, latex = (
        exported(folder / f"report_tables/up.{s}").read_text(encoding="utf-8") for s in ("md", "tex")
    )
    assert r"| =1+1 \$\\bad{\$ \<b\>\&\_%#\|\*\[x\]\~^ 表 | -1.5 |" + "\n| a b | - |" in markdown
    assert (
        r"=1+1 \$\textbackslash{}bad\{\$ \textless{}b\textgreater{}\&\_\%\#\textbar{}{*}{[}x{]}"
        r"\textasciitilde{}\textasciicircum{} 表 & $-$1.5 \\"
    ) in latex


@pytest.mark.charts
def test_an_overwritten_run_leaves_no_stale_table_or_chart(cli, server, scored):
    write_report(scored())
    assert exported("run/report_charts/differences.svg").exists()
    job = (
        "compile",
        "--program",
        "text",
        *server.flags,
        *SMALL,
        "--trials",
        1,
        "--out",
        "run",
        "--overwrite",
    )
    cli(*job, "--budget-tokens", 0, code=3)
    assert not list(Path("run").glob("report*"))
    cli(*job)
    Path("run/report_tables/old.csv").touch()
    cli("report", "run")
    assert not [name for name in files_in("run") if re.search("differences|confusion-code|old", name)]


def test_several_runs_make_a_table_of_models_by_tasks(cli, scored):
    for name, model, task in (
        ("a", "big", "one"),
        ("b", "big", "two"),
        ("c", "small", "one"),
        ("d", "big", "one"),
    ):
        results = scored(name, model=model, task=task).results
    printed = cli("report", "a", "b", "c", "d", "./a", "--out", "paper/table.html", "--json").json
    low, gain = results["programs"]["text"]["score"], results["differences"][0]["delta"]
    (table,) = printed["tables"]
    assert table["columns"] == ["model", "program", "one", "two", "mean gain"]
    assert table["rows"] == [
        ["big", "text", low, low, None],
        ["big", "code", 100, 100, gain],
        ["small", "text", low, None, None],
        ["small", "code", 100, None, gain],
        ["big (2)", "text", low, None, None],
        ["big (2)", "code", 100, None, gain],
    ]
    assert "a gain over text shows in 4 of 4 comparisons" in read_page(printed["report"]).h1.text
    assert (
        r"small & code & \textbf{100.0$^\dagger$} & - &"
        in exported("paper/table_tables/models-by-tasks.tex").read_text()
    )
    assert not list(Path().glob("?/report*"))


def test_runs_on_other_problems_are_warned_about(cli, scored):
    scored("a"), scored("b", rows=20, model="other")
    printed = cli("report", "a", "b").stdout
    assert "may not have used the same problems" in printed
    assert Path(printed.splitlines()[-1].removeprefix("Report: ")).parent.parent == Path("runs")


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("manifest.json", None, "Name the folder that a run wrote"),
        ("manifest.json", '{"version": 99, "id": "", "files": []}', "newer"),
        ("results.json", None, "unfinished"),
        ("results.json", "{", "damaged"),
        ("results.json", '{"task": "t", "verdict": "v", "programs": {"a": {}}}', "damaged"),
        ("predictions.parquet", "PAR1", "damaged"),
    ],
)
def test_a_broken_run_gets_one_clear_error_and_keeps_its_report(cli, scored, file, content, message):
    folder = scored().folder
    (folder / "report.html").write_text("the old report")
    (folder / file).unlink() if content is None else (folder / file).write_text(content)
    result = cli("report", folder, code=2)
    assert message in result.stderr
    assert not result.stdout
    assert (folder / "report.html").read_text() == "the old report"


@pytest.mark.parametrize("out", ["b", "mine.html", "paper.html", "notes.txt"])
def test_out_never_replaces_what_is_not_its_own(cli, scored, out):
    scored("a"), scored("b")
    Path("paper_tables").mkdir()
    for name in ("mine.html", "paper_tables/mine.tex", "notes.txt"):
        Path(name).write_text("mine")
    before = files_in(".")
    assert "--out" in cli("report", "a", "--out", out, code=2).stderr
    assert files_in(".") == before


def test_a_report_needs_a_run_with_a_folder(scored, tmp_path):
    scored()
    with pytest.raises(InputError, match="at least one"):
        write_report()
    with pytest.raises(InputError, match="wrote no folder"):
        write_report(score_replies(EXAMPLE, [tmp_path / "text.jsonl"]))


def test_the_summary_fits_80_columns_is_plain_and_cuts_nothing(cli, scored):
    rng = random.Random(0)

    def words():
        return " ".join(
            rng.choice(["表", "x", "é"]) * rng.choice([1, 4, 9, 50]) for _ in range(rng.randint(1, 3))
        )

    tables, numbers = [], iter(range(1000, 9999))
    for count in range(1, 14):
        rows = [[words(), words(), *(next(numbers) for _ in range(count))] for _ in range(3)]
        tables.append({"name": "t", "title": words(), "columns": [words() for _ in rows[0]], "rows": rows})
    scored(tables=tables, verdict="\x1b[31m" + "表" * 90, warnings=["\x1b]0;title\x07" + "表 " * 90])
    printed = cli("report", "run").stdout
    assert max(map(cell_len, printed.splitlines())) <= 80
    assert all(line.isprintable() for line in printed.split("\n"))
    assert sorted(map(int, re.findall(r"\d{4}", printed))) == list(range(1000, next(numbers)))


@pytest.mark.charts
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on the path")
def test_the_latex_tables_compile(scored, tmp_path):
    name = MARKED_UP.removesuffix("表")
    write_report(scored("a", model=f"[{name}", task=name), scored("b", model=f"*{name}"), out=tmp_path)
    inputs = "".join(rf"\input{{report_tables/{file.name}}}" for file in tmp_path.glob("report_tables/*.tex"))
    inputs += "".join(
        rf"\includegraphics{{report_charts/{f.name}}}\par" for f in tmp_path.glob("report_charts/*.pdf")
    )
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\parindent0pt\begin{{document}}{inputs}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, text=True
    )
    assert inputs
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout and "multiply" not in done.stdout
