import gc
import json
import os
from functools import cache
from pathlib import Path

import httpcore2
import pytest
from alembic.util import pyfiles
from browsing import browser, visit  # noqa: F401
from click.testing import CliRunner
from reviewing import review  # noqa: F401
from scripted import ScriptedServer

from code_prompting.cli import main

# With DSPy and thousands of tests in memory, the usual threshold spends much of the time collecting.
gc.set_threshold(100_000)
# Each time that Optuna opens a study's file, Alembic runs all its migration scripts' modules again.
pyfiles.load_module_py = cache(pyfiles.load_module_py)
# Each new HTTP client would read all the system's certificates again.
httpcore2.default_ssl_context = cache(httpcore2.default_ssl_context)


def pytest_collection_finish():
    """The modules and tests that are loaded by now stay to the end, so the collector need not visit them."""
    gc.freeze()


@pytest.fixture(scope="session")
def reference_data():
    """The folder that holds `benchmarks/` and `recorded/`."""
    folder = os.environ.get("CODE_PROMPTING_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set CODE_PROMPTING_TEST_DATA to a folder with benchmarks/ and recorded/")
    return Path(folder)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CODE_PROMPTING_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def server():
    with ScriptedServer() as running:
        yield running


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the command in a fresh folder, and checks its exit code. With --json, `.json` is the object."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == code, result.output
        result.json = json.loads(result.stdout) if "--json" in arguments and result.stdout else None
        return result

    return run


@pytest.fixture(autouse=True)
def undrawn(request, monkeypatch):
    """Charts take most of a report's time, so only the tests that are marked `charts` draw them."""
    if not request.node.get_closest_marker("charts"):
        monkeypatch.setattr("code_prompting.report.drawing.chart_files", lambda chart, colours: {})


@pytest.fixture
def unreported(monkeypatch):
    """Skips the report altogether."""
    monkeypatch.setattr("code_prompting.report.write_report", lambda run: Path("report.html"))


@pytest.fixture
def unpaused(monkeypatch):
    """Skips the waits before a failed call is tried again."""
    monkeypatch.setattr("code_prompting.models.sender.Sender._pause", lambda self, seconds: None)
