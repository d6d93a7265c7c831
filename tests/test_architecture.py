import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
TOP_DOWN = """
    cli serving review report experiments results optimize export programs translator signatures replies
    models solver logic policies tasks documents tables metrics pages support
""".split()  # noqa: SIM905
FOLDERS = sorted(path.parent.name for path in ROOT.glob("*/__init__.py"))


def imports(folder):
    """For each relative import: the path of the name that it imports."""
    for path in (ROOT / folder).rglob("*.py"):
        package = path.relative_to(ROOT).parts[:-1]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                assert not (node.module or "").startswith("code_prompting"), f"{path}: import relatively"
            if isinstance(node, ast.ImportFrom) and node.level:
                start = package[: len(package) - node.level + 1]
                module = (*start, *filter(None, (node.module or "").split(".")))
                for alias in node.names:
                    yield (*module, alias.name)


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_imports_only_from_those_below_it(folder):
    allowed = TOP_DOWN[TOP_DOWN.index(folder) :]
    assert [name for name in imports(folder) if name[0] not in (*allowed, "__version__")] == []
