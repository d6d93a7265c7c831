import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
TOP_DOWN = "cli report experiments optimize programs signatures models tasks logic metrics support".split()  # noqa: SIM905


def imported_folders(path):
    """Folders import each other relatively, so these are the imports that climb to the top."""
    depth = len(path.relative_to(ROOT).parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level == depth:
            yield from (
                [node.module.partition(".")[0]] if node.module else (alias.name for alias in node.names)
            )
        elif isinstance(node, ast.ImportFrom) and (node.module or "").startswith("code_prompting"):
            yield node.module


@pytest.mark.parametrize("folder", TOP_DOWN)
def test_a_folder_imports_only_from_those_below_it(folder):
    files = list((ROOT / folder).rglob("*.py"))
    allowed = TOP_DOWN[TOP_DOWN.index(folder) + 1 :]
    assert files
    assert [
        (path.name, name) for path in files for name in imported_folders(path) if name not in allowed
    ] == []
