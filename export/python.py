"""One Python file that runs a program, or decides by a policy.

The file holds this package's own modules, whole and unchanged, and imports them from itself. So it runs the
very steps that the package does, and no program is written twice.
"""

import ast
import hashlib
import re
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .. import __version__
from ..policies import Policy
from ..support import InputError
from .description import Description, Exported, StagePrompt
from .running import OUTPUT_READERS

_ROOT = Path(__file__).parent.parent
_AVAILABLE = {*sys.stdlib_module_names, "openai", "httpx2"}
_STAND_IN = "export.without_dspy"
_WIDTH = 100


def program_file(program: Description) -> Exported:
    module = program.kind.__module__.partition(".")[2]
    saved = {
        "task": program.task.describe(),
        "options": program.options,
        "stages": {stage.name: _saved_stage(stage) for stage in program.stages},
    }
    values = {"kind": program.kind.name, "module": module, "steps": program.kind.__name__}
    text = _filled("program", ["export.running", module], saved=_literal(saved), **values)
    return Exported({"program.py": text}, _notes(program))


def policy_file(policy: Policy) -> Exported:
    values = {"source": _text_literal(policy.source), "digest": policy.digest}
    return Exported({"program.py": _filled("policy", ["export.deciding"], **values)})


def _notes(program: Description) -> list[str]:
    models = [stage.model for stage in program.stages]
    if not all(models):
        return ["The program names no model. Give the file one with --model, or as Program(model)."]
    if any(model and model["name"].startswith("local/") for model in models):
        return [
            "A local/ model runs only inside code-prompting. Serve it, as with llama-server or vLLM, and "
            "give the file its address with --base-url, or name another model with --model."
        ]
    return []


def _filled(template: str, entries: list[str], **values: str) -> str:
    sources = _Sources(entries).by_module()
    listed = "".join(f"SOURCES[{name!r}] = {_text_literal(text)}\n\n" for name, text in sources.items())
    # Two exports can share a process, even if they come from different releases.
    values |= {"package": f"_code_prompting_{hashlib.sha256(listed.encode()).hexdigest()[:12]}"}
    values |= {"version": __version__, "sources": listed.rstrip()}
    text = _template(template).replace("$modules", _template("modules").rstrip())
    return re.sub(r"\$(\w+)", lambda name: values[name[1]], text)


def _template(name: str) -> str:
    return (Path(__file__).parent / "templates" / f"{name}.py.txt").read_text("utf-8")


class _Sources:
    """The modules that `entries` import at their tops, and those that these import in turn.

    A module that needs another package is left out. A package's `__init__` keeps only the names in use.
    """

    def __init__(self, entries: list[str]) -> None:
        self._texts: dict[str, str] = {}
        self._offered: dict[str, set[str]] = {}
        for entry in entries:
            self._add(entry)

    def by_module(self) -> dict[str, str]:
        packages = {name.rsplit(".", up)[0] for name in self._texts for up in range(1, name.count(".") + 1)}
        offers = {name: "".join(sorted(self._offered.get(name, ()))) for name in {*packages, *self._offered}}
        return dict(sorted((offers | self._texts).items()))

    def _add(self, module: str) -> None:
        if module in self._texts:
            return None
        path = _path_of(module)
        text = self._texts[module] = path.read_text("utf-8")
        body, stand_in = ast.parse(text).body, "." * len(path.relative_to(_ROOT).parts) + _STAND_IN
        if _other_packages(body) - _AVAILABLE:
            self._texts[module] = (
                f"from {stand_in} import __getattr__  # Left out: it needs other packages.\n"
            )
            return self._add(_STAND_IN)
        if re.search(r"(?m)^import dspy$", text):
            package, _, name = stand_in.rpartition(".")
            self._texts[module] = re.sub(r"(?m)^import dspy$", f"from {package} import {name} as dspy", text)
            self._add(_STAND_IN)
        for origin, name, _ in _own_imports(path, body):
            self._need(origin, name)
        return None

    def _need(self, module: str, name: str) -> None:
        """Add whatever `from module import name` takes."""
        path = _path_of(module)
        if path.name == "__init__.py":
            if _path_of(inner := f"{module}.{name}".lstrip(".")).exists():
                return self._add(inner)
            for origin, original, offered in _own_imports(path, ast.parse(path.read_bytes()).body):
                if offered == name:
                    line = f"from {'.' * (module.count('.') + 2)}{origin} import {original} as {name}\n"
                    self._offered.setdefault(module, set()).add(line)
                    return self._need(origin, original)
        return self._add(module)


def _path_of(module: str) -> Path:
    path = _ROOT.joinpath(*module.split("."))
    return path / "__init__.py" if (path / "__init__.py").exists() else path.with_suffix(".py")


def _other_packages(body: list[ast.stmt]) -> set[str]:
    """A bare `import dspy` does not count, since the file has a stand-in for that."""
    names = [alias.name for line in body if isinstance(line, ast.Import) for alias in line.names]
    parts = [line.module or "" for line in body if isinstance(line, ast.ImportFrom) and not line.level]
    return {name.partition(".")[0] for name in (*(set(names) - {"dspy"}), *parts)}


def _own_imports(path: Path, body: list[ast.stmt]) -> list[tuple[str, str, str]]:
    """For each name that is imported relatively: its module, its name there, and its name here."""
    folders = path.relative_to(_ROOT).parts[:-1]
    return [
        (
            ".".join(filter(None, (*folders[: len(folders) - line.level + 1], line.module))),
            alias.name,
            alias.asname or alias.name,
        )
        for line in body
        if isinstance(line, ast.ImportFrom) and line.level
        for alias in line.names
    ]


def _saved_stage(stage: StagePrompt) -> dict[str, Any]:
    for name, kind in stage.outputs.items():
        if kind not in OUTPUT_READERS:
            raise InputError(
                f"The python export cannot read the output `{name}`, whose type is {kind}. Make it one of "
                f"{', '.join(OUTPUT_READERS)}, or export as messages."
            )
    return asdict(stage) | {"model": stage.model and stage.model | {"listed": stage.listed()}}


def _text_literal(text: str) -> str:
    """The text as it reads, unless a raw string could not hold it exactly."""
    is_plain = "'''" not in text and text.endswith("\n") and text.replace("\n", "").isprintable()
    return f"r'''{text}'''" if is_plain else _literal(text)


def _literal(value: Any, indent: str = "") -> str:
    """Like `pprint`, but with a line of source for each line of text, and without its hanging indents."""
    inner = indent + "    "
    if isinstance(value, str) and "\n" in value:
        return (
            "(\n" + "".join(f"{inner}{line!r}\n" for line in value.splitlines(keepends=True)) + indent + ")"
        )
    if len(indent + repr(value)) <= _WIDTH or not isinstance(value, dict | list | tuple):
        return repr(value)
    if isinstance(value, dict):
        items, brackets = [f"{key!r}: {_literal(item, inner)}" for key, item in value.items()], "{}"
    else:
        items, brackets = [_literal(item, inner) for item in value], "[]"
    return brackets[0] + "\n" + "".join(f"{inner}{item},\n" for item in items) + indent + brackets[1]
