"""The manual's examples run as written, in the order of their page. Every model is the scripted server."""

import doctest
import importlib
import json
import pkgutil
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest
from policy_scripts import playing

from code_prompting.models import Model
from code_prompting.programs import CheckedProgram

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BENCHMARKS = {"bgqa1", "bgqa2", "bgqa3", "sharc", "conditionalqa"}


def text_of(page):
    return page.read_text(encoding="utf-8")


def examples(page):
    return re.findall(r"(?ms)^```(sh|python|text(?=\n\$ ))\n(.*?)^```", text_of(page))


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


def run_command(line, cli, server, request, ports):
    """`ports` maps a port that a page names to the free one on which its server listens."""
    program, *words = shlex.split(line, comments=True)
    if program == "python":
        subprocess.run([sys.executable, *words], check=True, capture_output=True)
    elif program == "curl":
        address = re.sub(r"(?<=:)\d+", lambda port: ports[port[0]], words[0])
        assert httpx2.post(address, json=json.loads(words[words.index("--json") + 1])).json()["outcomes"]
    elif words[0] == "serve":
        ports[words[-1]] = start_serving([*words[:-1], "0"], request)
    else:
        assert program == "code-prompting"
        if BENCHMARKS.intersection(words):
            words += ["--data-dir", request.getfixturevalue("reference_data") / "benchmarks"]
        if words[0] in ("compare", "compile") and "--model" not in words:
            words += server.flags
        stated = re.search(r"# exits with (\d)", line)
        assert (printed := cli(*words, code=int(stated[1]) if stated else 0).stdout)
        return printed
    return ""


def assert_shown(shown, printed):
    """What a page shows must be printed, in that order. Three dots stand for anything."""
    pattern = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("..."))
    assert re.search(pattern, " ".join(printed.split())), printed


def start_serving(words, request):
    command = [sys.executable, "-m", "code_prompting.cli", *words]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    request.addfinalizer(lambda: (process.terminate(), process.communicate()))
    return next(found[1] for line in process.stdout if (found := re.search(r"127\.0\.0\.1:(\d+)", line)))


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, cli, server, request, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "scripted")
    monkeypatch.syspath_prepend(tmp_path)
    # One example sets DSPy's model for the whole process.
    monkeypatch.setitem(importlib.import_module("dspy.dsp.utils.settings").main_thread_config, "lm", None)
    server.script = playing(text_of(ROOT / "examples/relocation/relocation.policy"))
    provide_files(page, cli, server)
    ports = {}
    for language, source in examples(page):
        if language == "python":
            # A block that opens with a file's name, as "# mine.py", is there for the blocks after it.
            name = named[1] if (named := re.match(r"# (\w+\.py)\n", source)) else "example.py"
            Path(name).write_text(source, encoding="utf-8")
            importlib.invalidate_caches()
            runpy.run_path(name)
            printed = capsys.readouterr().out
            for shown in re.findall(r"(?m)^print\(.*\)  # (.*)", source):
                assert_shown(shown, printed)
        elif language == "text":
            command, _, shown = source.replace("\\\n", "").partition("\n")
            assert_shown(shown, run_command(command.removeprefix("$ "), cli, server, request, ports))
        else:
            for line in source.replace("\\\n", "").splitlines():
                run_command(line, cli, server, request, ports)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", text_of(path))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], target


def test_the_examples_in_docstrings_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    folders = [f"code_prompting.{path.parent.name}" for path in ROOT.glob("*/__init__.py")]
    inner = (pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}.") for name in folders)
    names = [module.name for modules in inner for module in modules if not module.name.endswith("__main__")]
    results = [doctest.testmod(importlib.import_module(name), optionflags=doctest.ELLIPSIS) for name in names]
    assert sum(result.attempted for result in results) > 20
    assert [name for name, result in zip(names, results, strict=True) if result.failed] == []


def test_the_generated_references_are_current():
    for path, text in runpy.run_path(ROOT / "docs/write_reference.py")["pages"]().items():
        assert text_of(path) == text, "Run python docs/write_reference.py"
