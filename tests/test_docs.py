"""The manual's examples run as written, in the order of their page. Every model is the scripted server."""

import importlib
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from code_prompting.cli import main
from code_prompting.models import Model
from code_prompting.programs import CheckedProgram

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BENCHMARKS = {"bgqa1", "bgqa2", "bgqa3", "sharc", "conditionalqa"}


def text_of(page):
    return page.read_text(encoding="utf-8")


def examples(page):
    return re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", text_of(page))


def provide_files(page, cli, server):
    """What a page's reader is taken to have already."""
    shutil.copytree(ROOT / "examples", "examples")
    for name in ("policy.md", "rules.txt"):
        shutil.copy("examples/policy.md", name)
    rows = Path("examples/cases.csv").read_text().partition("\n")[2]
    Path("cases.csv").write_text(f"Facts,Question,Outcome\n{rows}")
    if page.name == "export.md":
        program = CheckedProgram()
        program.set_models(Model("openai/gpt-6-luna"))
        program.save("checked.json")
    if page.name == "report.md":
        for out in ("first", "second"):
            sizes = ("--dev-size", 3, "--test-size", 3, "--trials", 1)
            cli("compare", *server.flags, *sizes, "--out", f"runs/{out}")


def run_command(line, cli, server, request):
    program, *words = shlex.split(line, comments=True)
    if program == "python":
        subprocess.run([sys.executable, *words], check=True, capture_output=True)
        return
    assert program == "code-prompting"
    if BENCHMARKS.intersection(words):
        words += ["--data-dir", request.getfixturevalue("reference_data") / "benchmarks"]
    if words[0] in ("compare", "compile") and "--model" not in words:
        words += server.flags
    assert cli(*words).stdout


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, cli, server, request, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "scripted")
    monkeypatch.syspath_prepend(tmp_path)
    # One example sets DSPy's model for the whole process.
    monkeypatch.setitem(importlib.import_module("dspy.dsp.utils.settings").main_thread_config, "lm", None)
    provide_files(page, cli, server)
    for language, source in examples(page):
        if language == "python":
            # A block that opens with a file's name, as "# mine.py", is there for the blocks after it.
            name = named[1] if (named := re.match(r"# (\w+\.py)\n", source)) else "example.py"
            Path(name).write_text(source, encoding="utf-8")
            importlib.invalidate_caches()
            runpy.run_path(name)
        else:
            for line in source.replace("\\\n", "").splitlines():
                run_command(line, cli, server, request)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", text_of(path))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], target


def test_the_reference_names_every_command_flag_and_public_name():
    reference = text_of(ROOT / "docs/reference/commands.md")
    for name, command in main.commands.items():
        flags = [flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")]
        assert [word for word in (name, *flags) if f"`{word}" not in reference] == []
    modules = re.findall(r"(?m)^\| `([\w.]+)` \| (.*) \|$", reference.partition("| Module |")[2])
    assert modules
    for module, names in modules:
        assert re.findall(r"\w+", names) == importlib.import_module(f"code_prompting.{module}").__all__
