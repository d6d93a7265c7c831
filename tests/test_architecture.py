import ast
import importlib
import json
from graphlib import TopologicalSorter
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


def test_no_modules_import_each_other_in_a_circle():
    files = {
        path.relative_to(ROOT).with_suffix("").parts
        for folder in FOLDERS
        for path in (ROOT / folder).rglob("*.py")
    }
    imported = {}
    for file in files:
        tree = ast.parse(ROOT.joinpath(*file).with_suffix(".py").read_text(encoding="utf-8"))
        imported[file] = set()
        for node in (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.level):
            module = (*file[: -node.level], *filter(None, (node.module or "").split(".")))
            for alias in node.names:
                found = [(*module, alias.name), module, (*module, "__init__")]
                imported[file].update([name for name in found if name in files][:1])
    assert len(list(TopologicalSorter(imported).static_order())) == len(files)


def test_the_released_public_names_can_still_be_imported():
    released = json.loads((ROOT / "tests/data/released/public_names.json").read_text(encoding="utf-8"))
    modules = {module: importlib.import_module(module) for module in released}
    assert [
        (m, name) for m, names in released.items() for name in names if not hasattr(modules[m], name)
    ] == []
