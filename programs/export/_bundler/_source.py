"""Read a module's source: its top-level statements, its imports, and the global names that each one uses."""

import ast
import inspect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.util import resolve_name
from typing import NamedTuple

FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef
DEFINITIONS = FUNCTIONS | ast.ClassDef
IMPORTS = ast.Import | ast.ImportFrom
_COMPREHENSIONS = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_SCOPES = DEFINITIONS | ast.Lambda | _COMPREHENSIONS


class Symbol(NamedTuple):
    """A top-level name in a module. Without a `name`, it is the module itself."""

    module: str
    name: str = ""


class Use(NamedTuple):
    """One use of a global name.

    Attributes:
        chain: The nodes of `a`, `a.b` and `a.b.c`, in that order.
        locals: The names that would hide a global at this place.
        annotation: The annotation that the use is in, if it is a function's or a postponed field's.
    """

    chain: list[ast.expr]
    name: str
    locals: frozenset[str]
    annotation: ast.expr | None


@dataclass(eq=False)
class Statement:
    """`first_line` counts from 0, and includes the comments and empty lines above the statement."""

    module: str
    node: ast.stmt
    first_line: int
    binds: set[str]
    uses: list[Use]


@dataclass
class Module:
    """`lazy` are the imports inside functions, of modules in the same package."""

    summary: str
    lines: list[str]
    statements: list[Statement] = field(default_factory=list)
    imports: dict[str, Symbol] = field(default_factory=dict)
    submodule_imports: set[str] = field(default_factory=set)
    lazy: dict[ast.stmt, dict[str, Symbol]] = field(default_factory=dict)
    postpones_annotations: bool = False

    def binding(self, name: str) -> list[Statement]:
        return [statement for statement in self.statements if name in statement.binds]


@cache
def read_module(name: str, inlined: tuple[str, ...]) -> Module:
    """Imports of the `inlined` packages count as global wherever they stand."""
    loaded = import_module(name)
    source = inspect.getsource(loaded) if inspect.getsourcefile(loaded) else ""
    tree = ast.parse(source)
    module = Module((ast.get_docstring(tree) or "").partition("\n")[0], source.split("\n"))
    top_level = set(_in_scope(tree.body))
    for node in ast.walk(tree):
        if not isinstance(node, IMPORTS):
            continue
        imported = _imported(node, loaded.__package__)
        if node in top_level:
            module.imports |= imported
            if isinstance(node, ast.Import):
                module.submodule_imports |= {alias.name for alias in node.names if not alias.asname}
        elif all(symbol.module.partition(".")[0] in inlined for symbol in imported.values()):
            module.lazy[node] = imported
    module.postpones_annotations = Symbol("__future__", "annotations") in module.imports.values()
    first_line = 0
    for node in tree.body:
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if not is_docstring and not any(isinstance(part, IMPORTS) for part in _in_scope([node])):
            uses = list(_Scopes(module).uses(node, frozenset()))
            module.statements.append(Statement(name, node, first_line, _bound([node], module), uses))
        first_line = node.end_lineno or 0
    return module


def _imported(node: ast.Import | ast.ImportFrom, package: str | None) -> dict[str, Symbol]:
    if isinstance(node, ast.Import):
        names = [
            (alias.asname, alias.name if alias.asname else alias.name.split(".")[0]) for alias in node.names
        ]
        return {alias or name: Symbol(name) for alias, name in names}
    origin = resolve_name("." * node.level + (node.module or ""), package)
    return {alias.asname or alias.name: Symbol(origin, alias.name) for alias in node.names}


def _in_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes and their descendants, without the insides of nested scopes."""
    for node in nodes:
        yield node
        if isinstance(node, _COMPREHENSIONS):
            # `:=` in a comprehension binds its name in the scope around it.
            yield from (part.target for part in ast.walk(node) if isinstance(part, ast.NamedExpr))
        elif not isinstance(node, _SCOPES):
            yield from _in_scope(ast.iter_child_nodes(node))


def _bound(nodes: Iterable[ast.AST], module: Module) -> set[str]:
    names: set[str | None] = set()
    declared_global: set[str] = set()
    for node in _in_scope(nodes):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name) | ast.MatchMapping(rest=name):
                names.add(name)
            case ast.Import() | ast.ImportFrom() if node not in module.lazy:
                names |= {alias.asname or alias.name.partition(".")[0] for alias in node.names}
            case ast.Global():
                declared_global |= set(node.names)
            case _ if isinstance(node, DEFINITIONS | ast.ExceptHandler | ast.MatchAs | ast.MatchStar):
                names.add(node.name)
    return set(filter(None, names)) - declared_global


@dataclass
class _Scopes:
    """Tells global names from local ones, by Python's rules of scope."""

    module: Module

    def uses(
        self,
        node: ast.AST,
        local: frozenset[str],
        in_class: frozenset[str] = frozenset(),
        annotation: ast.expr | None = None,
    ) -> Iterator[Use]:
        """`in_class` are the names that a class's body has bound so far. Its methods do not see them."""
        chain = [node]
        while isinstance(chain[0], ast.Attribute):
            chain.insert(0, chain[0].value)
        if isinstance(chain[0], ast.Name):
            if chain[0].id not in local | in_class:
                yield Use(chain, chain[0].id, local | in_class, annotation)  # type: ignore[arg-type]
            return
        outside = list(ast.iter_child_nodes(node))
        if isinstance(node, FUNCTIONS | ast.Lambda):
            inside = [node.body] if isinstance(node, ast.Lambda) else node.body
            arguments = [part for part in ast.iter_child_nodes(node.args) if isinstance(part, ast.arg)]
            outside = [*getattr(node, "decorator_list", ()), *node.args.defaults, *node.args.kw_defaults]
            for hint in filter(None, [getattr(node, "returns", None), *(a.annotation for a in arguments)]):
                yield from self.uses(hint, local, in_class, hint)
            inner = local | _bound([*arguments, *inside], self.module)
            for part in inside:
                yield from self.uses(part, inner)
        elif isinstance(node, _COMPREHENSIONS):
            first, *others = node.generators
            inner = local | _bound([loop.target for loop in node.generators], self.module)
            for part in [*outside[: -len(node.generators)], first.target, *first.ifs, *others]:
                yield from self.uses(part, inner)
            outside = [first.iter]
        elif isinstance(node, ast.AnnAssign) and self.module.postpones_annotations:
            # A field's type may be defined further down. Only `ClassVar` changes what a class does.
            if "ClassVar" not in ast.unparse(node.annotation):
                yield from self.uses(node.annotation, local, in_class, node.annotation)
                outside = [node.target, node.value]
        elif isinstance(node, ast.ClassDef):
            outside = [*node.decorator_list, *node.bases, *node.keywords]
            members: frozenset[str] = frozenset()
            for member in node.body:
                found = self.uses(member, local, members)
                yield from (use for use in found if not isinstance(use.chain[0].ctx, ast.Store))  # type: ignore[attr-defined]
                if not isinstance(member, ast.AnnAssign) or member.value:
                    members |= _bound([member], self.module)
        for part in filter(None, outside):
            yield from self.uses(part, local, in_class, annotation)
