"""The relocation example, as the review's tests copy and spoil it."""

import shutil
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[1] / "examples" / "relocation"
POLICY = (EXAMPLE / "relocation.policy").read_text(encoding="utf-8")
DOCUMENT = (EXAMPLE / "relocation.md").read_text(encoding="utf-8")
BOTH = ("--document", "rules.md", "--cases", "cases.csv")


def changed(text, old, new):
    assert text.count(old) == 1, old
    return text.replace(old, new)


def line_of(words, text=POLICY):
    return text[: text.index(words)].count("\n") + 1


def spoil(path, old, new):
    Path(path).write_text(changed(Path(path).read_text(encoding="utf-8"), old, new), encoding="utf-8")


@pytest.fixture
def review(cli):
    """Runs `review` on new.policy, in a folder that also has old.policy, rules.md and cases.csv."""
    for name in ("new.policy", "old.policy"):
        shutil.copy(EXAMPLE / "relocation.policy", name)
    shutil.copy(EXAMPLE / "relocation.md", "rules.md")
    shutil.copy(EXAMPLE / "cases.csv", "cases.csv")
    return lambda *flags, code=0: cli("review", "new.policy", *flags, code=code)
