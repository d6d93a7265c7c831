"""Gather definitions of this package, and all that they use, into the source of one file."""

import ast
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.util import resolve_name
from typing import Any

from . import _without_dspy

_ALLOWED_IMPORTS = {*sys.stdlib_module_names, "openai"}


@dataclass(frozen=True)
class _Statement:
    """A top-level statement with the comments above it, and the names that it binds and reads."""

    source: str
    binds: frozenset[str]
    reads: tuple[str, ...]
    reads_from_dspy: tuple[str, ...]


@dataclass
class _Module:
    """`imports` gives, for each imported name, its module and its name there; None for a whole module."""

    summary: str
    statements: list[_Statement] = field(default_factory=list)
    imports: dict[str, tuple[str, str | None]] = field(default_factory=dict)


def assemble(*roots: Callable[..., Any]) -> tuple[str, str]:
    """The import lines, and the definitions that `roots` need, each module after those that it uses.

    Raises:
        RuntimeError: If two modules use one name for different things, or the code needs a package other
            than `openai`. Either is a fault in this package, which the export's tests catch.
    """
    gathered = _Gathered()
    for root in roots:
        gathered.add(root.__module__, root.__name__)
    return gathered.import_lines(), "\n\n\n".join(
        gathered.sections([root.__module__ for root in roots], set())
    )


class _Gathered:
    def __init__(self) -> None:
        self._origins: dict[str, str] = {}
        self._imports: dict[str, set[str | None]] = {}
        self._kept: dict[str, set[_Statement]] = {}
        self._uses: dict[str, dict[str, None]] = {}

    def add(self, module_name: str, name: str) -> None:
        module = _parse(module_name)
        if name in module.imports:
            self._follow(module_name, name, *module.imports[name])
        elif binding := [statement for statement in module.statements if name in statement.binds]:
            # A statement that binds nothing is there for its effect on the others.
            for statement in [*binding, *(other for other in module.statements if not other.binds)]:
                self._keep(module_name, statement)

    def import_lines(self) -> str:
        ordered = sorted(self._imports.items())
        whole = [f"import {module}" for module, names in ordered if None in names]
        parts = [(module, sorted(filter(None, names))) for module, names in ordered]
        return "\n".join(
            [*whole, *(f"from {module} import {', '.join(names)}" for module, names in parts if names)]
        )

    def sections(self, module_names: Iterable[str], seen: set[str]) -> Iterator[str]:
        for module_name in module_names:
            if module_name in seen:
                continue
            seen.add(module_name)
            yield from self.sections(self._uses.get(module_name, ()), seen)
            module, kept = _parse(module_name), self._kept.get(module_name, ())
            if body := "".join(statement.source for statement in module.statements if statement in kept):
                yield f"# ==== {module_name} ====\n# {module.summary}\n\n\n{body.strip()}"

    def _follow(self, module_name: str, name: str, source: str, original: str | None) -> None:
        package = source.partition(".")[0]
        if name == original and package == __name__.partition(".")[0]:
            self._uses.setdefault(module_name, {})[source] = None
            self.add(source, name)
        elif name == (original or package) and package in _ALLOWED_IMPORTS:
            self._claim(name, f"{source}.{original}" if original else package)
            self._imports.setdefault(source, set()).add(original)
        elif name != "dspy":
            raise RuntimeError(f"{module_name} imports {name} from {source}, which one file cannot hold.")

    def _keep(self, module_name: str, statement: _Statement) -> None:
        kept = self._kept.setdefault(module_name, set())
        if statement in kept:
            return
        kept.add(statement)
        for name in statement.binds:
            self._claim(name, module_name)
        for name in statement.reads_from_dspy:
            if not hasattr(_without_dspy, name):
                raise RuntimeError(f"{module_name} uses dspy.{name}, which {_without_dspy.__name__} lacks.")
            self._follow(module_name, name, _without_dspy.__name__, name)
        for name in statement.reads:
            self.add(module_name, name)

    def _claim(self, name: str, origin: str) -> None:
        if self._origins.setdefault(name, origin) != origin:
            raise RuntimeError(f"{name} comes from both {self._origins[name]} and {origin}. Rename one.")


@cache
def _parse(module_name: str) -> _Module:
    loaded = import_module(module_name)
    source = inspect.getsource(loaded)
    lines, tree = source.split("\n"), ast.parse(source)
    module = _Module((ast.get_docstring(tree) or "").partition("\n")[0])
    start = 0
    for node in tree.body:
        if isinstance(node, ast.Import):
            for alias in node.names:
                module.imports[alias.asname or alias.name.partition(".")[0]] = (alias.name, None)
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), loaded.__package__)
            module.imports |= {alias.asname or alias.name: (origin, alias.name) for alias in node.names}
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            module.statements.append(_statement(node, "\n".join(lines[start : node.end_lineno]) + "\n"))
        start = node.end_lineno
    return module


def _statement(node: ast.stmt, source: str) -> _Statement:
    inside = list(ast.walk(node))
    names = [part for part in inside if isinstance(part, ast.Name)]
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        binds = {node.name}
    else:
        looped = {
            id(name) for part in inside if isinstance(part, ast.comprehension) for name in ast.walk(part)
        }
        binds = {name.id for name in names if isinstance(name.ctx, ast.Store) and id(name) not in looped}
    from_dspy = [
        part.attr
        for part in inside
        if isinstance(part, ast.Attribute) and isinstance(part.value, ast.Name) and part.value.id == "dspy"
    ]
    for name in from_dspy:
        source = source.replace(f"dspy.{name}", name)
    return _Statement(source, frozenset(binds), tuple(name.id for name in names), tuple(from_dspy))
