"""People's facts on disk: who may read them, and what a failed write leaves behind."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from code_prompting.support import replacing, write_text

EXAMPLE = Path(__file__).parents[2] / "examples" / "relocation"
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it has neither these modes nor signals")


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def test_a_replaced_file_keeps_its_mode_and_its_link(cli):
    Path("kept.csv").touch(0o640)
    Path("link.csv").symlink_to("kept.csv")
    cli("predict", EXAMPLE / "relocation.policy", EXAMPLE / "cases.csv", "--out", "link.csv", "--overwrite")
    assert Path("link.csv").is_symlink() and mode("kept.csv") == 0o640
    assert "decided" in Path("kept.csv").read_text()


def test_the_output_of_a_private_table_is_private(cli):
    for name, private in (("open", False), ("shut", True)):
        write_text(f"{name}.csv", "contract\nagency\n", private=private)
        cli("predict", EXAMPLE / "relocation.policy", f"{name}.csv", "--out", f"{name}.xlsx")
    assert (mode("open.xlsx"), mode("shut.xlsx")) == (0o644, 0o600)


def test_nobody_else_can_read_a_file_while_it_is_written(tmp_path):
    with replacing(tmp_path / "out") as scratch:
        assert mode(scratch) == 0o600


def test_being_asked_to_end_leaves_nothing(tmp_path):
    script = """
import os, signal
from code_prompting.tables.writing import write_rows
def rows():
    yield from [{"name": "Ada"}] * 100
    os.kill(os.getpid(), signal.SIGTERM)
    yield {"name": "Bo"}
write_rows("out.xlsx", rows(), ["name"])
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 143
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx", "parquet"])
def test_a_full_disk_is_named_and_the_old_file_is_kept(cli, suffix):
    import resource

    Path(f"out.{suffix}").write_text("old")
    command = ("predict", EXAMPLE / "relocation.policy", EXAMPLE / "cases.csv", "--overwrite", "--out")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        failed = cli(*command, f"out.{suffix}", code=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "Free some space" in failed.stderr
    assert [file.read_text() for file in Path().iterdir()] == ["old"]
