"""Follow definitions from the entry points, give each a unique name, and write them in a working order."""

import ast
import builtins
import copy
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import chain, count
from types import ModuleType
from typing import Any, NamedTuple

from . import _without_dspy
from ._source import DEFINITIONS, Module, Statement, Symbol, Use, read_module

_AVAILABLE = {*sys.stdlib_module_names, "openai"}
_ANY = Symbol("typing", "Any")
_LEFT_OUT = """\n\ndef {name}(*args, **kwargs):
    raise NotImplementedError("Left out of this file, because its program has no use for it.")\n"""


class _Reference(NamedTuple):
    """`node` is the part of a use that names the symbol: `a.b` in `a.b.c`, if `a` is one of our modules."""

    symbol: Symbol
    node: ast.expr
    use: Use


def bundle(
    *entries: Callable[..., Any], reserved: Collection[str] = (), unused: Collection[str] = ()
) -> tuple[str, str]:
    """The import lines and the definitions of a file that holds `entries`, under their own names.

    Args:
        entries: Top-level functions and classes. Whatever they use of their package is copied too.
        reserved: Names that the rest of the file defines.
        unused: Functions and classes that are mentioned, but that this program never calls. Each is given by
            its name, after as much of its module's as sets it apart.

    Raises:
        RuntimeError: If the copied code needs a package other than `openai`.
    """
    gathered = _Bundle([Symbol(entry.__module__, entry.__name__) for entry in entries], unused)
    names = gathered.unique_names(reserved)
    return gathered.import_lines(names), "\n\n\n".join(gathered.sections(names))


class _Bundle:
    def __init__(self, entries: list[Symbol], unused: Collection[str]) -> None:
        self._packages = ("dspy", *sorted({symbol.module.partition(".")[0] for symbol in entries}))
        self._unused_endings = tuple(f".{name}" for name in unused)
        self._symbols = dict.fromkeys(entries)
        self._kept: dict[Statement, list[_Reference]] = {}
        self._loose_annotations: set[ast.expr | None] = set()
        waiting = list(entries)
        while waiting:
            for statement in self._statements_of(waiting.pop(0)):
                found = [symbol for symbol in self._keep(statement) if symbol not in self._symbols]
                self._symbols |= dict.fromkeys(found)
                waiting += found
        self._drop_annotations_of_absent_types()

    def _read(self, module: str) -> Module:
        return read_module(module, self._packages)

    def _is_ours(self, symbol: Symbol) -> bool:
        return symbol.module.partition(".")[0] in (*self._packages, __name__.partition(".")[0])

    def _is_unused(self, symbol: Symbol) -> bool:
        return ".".join(symbol).endswith(self._unused_endings)

    def _statements_of(self, symbol: Symbol) -> list[Statement]:
        """Those that define the symbol, and those that may change it."""
        if not self._is_ours(symbol) or self._is_unused(symbol):
            return []
        module = self._read(symbol.module)
        new = [statement for statement in module.statements if statement not in self._kept]
        return [s for s in new if symbol.name in s.binds or _may_change(s, symbol.name, module)]

    def _keep(self, statement: Statement) -> Iterator[Symbol]:
        """Yields what the statement needs. A type that is only named in an annotation is not needed."""
        self._kept[statement] = list(filter(None, (self._refer(statement, use) for use in statement.uses)))
        yield from (Symbol(statement.module, name) for name in sorted(statement.binds))
        for symbol, _, use in self._kept[statement]:
            if self._is_ours(symbol):
                defining = self._read(symbol.module).binding(symbol.name)
                is_alias = defining and not isinstance(defining[0].node, DEFINITIONS)
                if defining and (is_alias or not use.annotation):
                    yield symbol
                    continue
            elif symbol.module.partition(".")[0] in _AVAILABLE:
                if not use.annotation:
                    yield symbol
                continue
            if not use.annotation:
                name = ".".join(filter(None, symbol))
                raise RuntimeError(f"{statement.module} uses {name}, which a file on its own cannot hold.")

    def _drop_annotations_of_absent_types(self) -> None:
        for statement, references in self._kept.items():
            postponed = self._read(statement.module).postpones_annotations
            self._loose_annotations |= {
                use.annotation
                for symbol, _, use in references
                if use.annotation
                and symbol.module.partition(".")[0] not in _AVAILABLE
                and (postponed or symbol not in self._symbols or self._is_unused(symbol))
            }
            loose = {
                use.annotation: use for _, _, use in references if use.annotation in self._loose_annotations
            }
            references[:] = [r for r in references if r.use.annotation not in loose]
            references += [_Reference(_ANY, hint, use) for hint, use in loose.items() if hint]
            self._symbols |= dict.fromkeys(reference.symbol for reference in references)

    def _refer(self, statement: Statement, use: Use) -> _Reference | None:
        """None for a builtin."""
        module = self._read(statement.module)
        lazy = [
            imported[use.name]
            for node, imported in module.lazy.items()
            if use.name in imported and statement.first_line < node.lineno <= use.chain[0].lineno
        ]
        if not (lazy or use.name in module.imports or module.binding(use.name)):
            return None
        symbol = self._origin(lazy[-1] if lazy else Symbol(statement.module, use.name))
        node, *attributes = use.chain
        while self._is_ours(symbol) and not symbol.name and attributes:
            node = attributes.pop(0)
            symbol = self._origin(Symbol(symbol.module, node.attr))  # type: ignore[attr-defined]
        return _Reference(symbol, node, use)

    def _origin(self, symbol: Symbol) -> Symbol:
        """Where a name is defined, after every alias and re-export."""
        if symbol.module.partition(".")[0] == "dspy":
            return Symbol(_without_dspy.__name__, symbol.name)
        if not symbol.name or not self._is_ours(symbol):
            return symbol
        module = self._read(symbol.module)
        if module.binding(symbol.name):
            return symbol
        if module.imports.get(symbol.name, symbol) != symbol:
            return self._origin(module.imports[symbol.name])
        # What is left is a submodule, or a name that came through `import *` or a module's `__getattr__`.
        value: Any = getattr(__import__(symbol.module, fromlist=[symbol.name]), symbol.name, None)
        if isinstance(value, ModuleType):
            return Symbol(value.__name__)
        name = getattr(value, "__qualname__", None)
        return Symbol(value.__module__, name) if name else symbol

    def unique_names(self, reserved: Collection[str]) -> dict[Symbol, str]:
        """Each symbol keeps its name if that is free, and otherwise gains a number."""
        hidden_by: dict[Symbol, set[str]] = defaultdict(set)
        taken = set(reserved)
        for statement, references in self._kept.items():
            for symbol, _, use in references:
                hidden_by[symbol] |= use.locals
            used = {use.name for use in statement.uses} - {reference.use.name for reference in references}
            taken |= used & vars(builtins).keys()
        names: dict[Symbol, str] = {}
        for symbol in self._symbols:
            own = symbol.name or symbol.module.rpartition(".")[2]
            candidates = chain([own], (f"{own}_{number}" for number in count(2)))
            names[symbol] = next(n for n in candidates if n not in taken and n not in hidden_by[symbol])
            taken.add(names[symbol])
        return names

    def import_lines(self, names: Mapping[Symbol, str]) -> str:
        whole, parts = set[str](), defaultdict[str, list[str]](list)
        submodules = {name for s in self._kept for name in self._read(s.module).submodule_imports}
        for symbol, name in sorted(names.items()):
            if self._is_ours(symbol):
                continue
            original = symbol.name or symbol.module
            spelt = original if name == original else f"{original} as {name}"
            if symbol.name:
                parts[symbol.module].append(spelt)
            else:
                whole |= {spelt, *(each for each in submodules if each.startswith(f"{original}."))}
        froms = [f"from {module} import {', '.join(spelt)}" for module, spelt in parts.items()]
        return "\n".join([*(f"import {spelt}" for spelt in sorted(whole)), *froms])

    def sections(self, names: Mapping[Symbol, str]) -> Iterator[str]:
        """One for each module, after those whose names it imports at its top."""
        needs: dict[str, list[str]] = {symbol.module: [] for symbol in names if self._is_ours(symbol)}
        for statement, references in self._kept.items():
            imported = self._read(statement.module).imports
            needs[statement.module] += [
                symbol.module for symbol, _, use in references if use.name in imported
            ]

        def visit(name: str) -> Iterator[str]:
            for needed in needs.pop(name):
                if needed in needs:
                    yield from visit(needed)
            module = self._read(name)
            body = [
                self._source(statement, names) for statement in module.statements if statement in self._kept
            ]
            body += [
                _LEFT_OUT.format(name=n) for s, n in names.items() if s.module == name and self._is_unused(s)
            ]
            yield f"# ==== {name} ====\n# {module.summary}\n\n\n{''.join(body).strip()}"

        while needs:
            yield from visit(next(reversed(needs)))

    def _source(self, statement: Statement, names: Mapping[Symbol, str]) -> str:
        module, node = self._read(statement.module), statement.node
        edits: dict[ast.AST, str] = {
            part: names[symbol]
            for symbol, part, _ in self._kept[statement]
            if getattr(part, "id", None) != names[symbol]
        }
        # A module that is copied into the file is no longer there to be imported.
        edits |= {part: "pass" for part in ast.walk(node) if part in module.lazy}
        renamed = {name: names[Symbol(statement.module, name)] for name in statement.binds}
        renamed |= {
            use.name: names[symbol]
            for symbol, part, use in self._kept[statement]
            if part is use.chain[0] and part not in self._loose_annotations
        }
        return _edited(module.lines, statement, edits, renamed)


def _may_change(statement: Statement, name: str, module: Module) -> bool:
    """`TABLE.update(...)` changes `TABLE`, and one of the module's own decorators may change anything."""
    if not statement.binds:
        return any(use.name == name for use in statement.uses)
    decorators = {part for each in getattr(statement.node, "decorator_list", ()) for part in ast.walk(each)}
    return any(use.chain[0] in decorators and module.binding(use.name) for use in statement.uses)


def _edited(
    lines: list[str], statement: Statement, edits: Mapping[Any, str], renamed: Mapping[str, str]
) -> str:
    """The statement's source, with the nodes in `edits` replaced, and its own name as in `renamed`."""
    node, first = statement.node, statement.first_line
    own = [line.encode() for line in lines[first : node.end_lineno]]
    own_name = getattr(node, "name", "")
    if not edits and renamed.get(own_name, "") == own_name:
        return b"\n".join(own).decode() + "\n"
    for part in sorted(edits, key=lambda part: (part.lineno, part.col_offset), reverse=True):
        top, bottom = part.lineno - 1 - first, part.end_lineno - 1 - first
        line = own[top][: part.col_offset] + edits[part].encode() + own[bottom][part.end_col_offset :]
        own[top : bottom + 1] = [line]
    source = b"\n".join(own).decode(errors="replace")

    # The same edits on the syntax tree show whether those on the text hit their marks. They can miss,
    # because Python 3.11 gives wrong positions inside some f-strings.
    made = {part: ast.parse(text).body[0] for part, text in edits.items()}
    tree = copy.deepcopy(node, {id(part): getattr(new, "value", new) for part, new in made.items()})
    if isinstance(tree, DEFINITIONS):
        tree.name = renamed[own_name]
        source = re.sub(rf"(?m)^(async def|def|class) {own_name}\b", rf"\1 {tree.name}", source, count=1)
    for part in ast.walk(tree):
        if isinstance(part, ast.Global):
            part.names = [renamed.get(name, name) for name in part.names]
    try:
        hit = ast.unparse(ast.parse(source)) == ast.unparse(tree)
    except SyntaxError:
        hit = False
    return f"{source}\n" if hit else f"\n\n{ast.unparse(tree)}\n"
