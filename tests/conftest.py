import os
from pathlib import Path

import pytest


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
