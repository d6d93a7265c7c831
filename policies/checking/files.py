"""Checks one file: its imports, its constants, its functions and the calls between them."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ...support.units import currency_symbol
from .. import nodes
from ..evaluation.interpreter import Interpreter
from ..evaluation.values import Stop
from ..limits import MAX_CALL_DEPTH
from ..nodes import Constant, Definition, Expression, Function
from ..source import FACTS_FILE
from ..types import ANY, NEVER, NONE, STR, Type, join
from .calls import bind
from .declarations import Declarations, check_size, constant_value, is_type_alias
from .expressions import Meaning, Scope, subject, tested_for_none
from .syntax import NO_MODULES, Mistake, suggestion, text_of

_MOST_MISTAKES = 10
_TOO_DEEP = f"This is nested more than {MAX_CALL_DEPTH} deep. Merge some of the helpers or classes."


@dataclass
class Signature:
    """What callers need to know of a function. It has no `parameters` if it has a mistake."""

    parameters: Scope | None = None
    defaults: dict[str, Expression] = field(default_factory=dict)
    depth: int = 1
    returned: list[Type] = field(default_factory=list)


@dataclass
class Shared:
    """What the files of one policy share while they are checked."""

    lines: Sequence[str]
    files: dict[str, "File"] = field(default_factory=dict)
    mistakes: list[Mistake] = field(default_factory=list)
    signatures: dict[Function, Signature] = field(default_factory=dict)
    checking: list[ast.AST] = field(default_factory=list)
    field_names: set[str] = field(default_factory=set)
    tested: set[str | None] = field(default_factory=set)
    run: Interpreter = field(default_factory=Interpreter)
    # Whether an `if` has an arm that neither returns nor names a value, where another arm does. Only
    # running the policy on unknown facts shows whether that arm can be reached.
    has_gaps: bool = False


class File(Declarations):
    """Each name at the top level is checked when it is first needed."""

    def __init__(self, name: str, tree: ast.Module, version: int, shared: Shared) -> None:
        self.file, self.tree, self.version, self.shared = name, tree, version, shared
        self.lines, self.run = shared.lines, shared.run
        self.field_names, self.tested = shared.field_names, shared.tested
        self.written, self.meanings = {}, dict[str, Meaning]()
        self._within: list[tuple[ast.FunctionDef, Type, Signature]] = []
        self.tested.update(map(subject, tested_for_none(tree)))
        for node in tree.body:
            for defined in _names_defined_by(node):
                if defined in self.written:
                    raise Mistake(f"`{defined}` is defined twice. Rename one, or delete it.", node)
                self.written[defined] = node
            if isinstance(node, ast.ClassDef):
                self.field_names.update(
                    ast.unparse(f.target) for f in node.body if isinstance(f, ast.AnnAssign)
                )

    def meaning(self, name: str, place: ast.AST) -> Meaning | None:
        if name in self.meanings:
            return self.meanings[name]
        node, checking = self.written.get(name), self.shared.checking
        if node is None:  # Every file of a book sees the types of its facts.
            facts = self.shared.files.get(FACTS_FILE)
            node = facts and facts.written.get(name)
            is_type = facts and node and (isinstance(node, ast.ClassDef) or is_type_alias(node))
            return facts.meaning(name, place) if facts and is_type else None
        if node in checking:
            if isinstance(node, ast.FunctionDef):
                raise Mistake(
                    f"`{name}` would call itself. Recursion is not allowed: use a generator.", place
                )
            raise Mistake(f"`{name}` contains itself. Give the inner one a name of its own.", place)
        if len(checking) >= MAX_CALL_DEPTH:
            raise Mistake(_TOO_DEEP, place)
        checking.append(node)
        try:
            self.meanings |= self._define(name, node)
        finally:
            checking.pop()
        return self.meanings[name]

    def _define(self, name: str, node: ast.stmt) -> dict[str, Meaning]:
        if isinstance(node, ast.FunctionDef):
            return {name: self._function(node)}
        if isinstance(node, ast.ImportFrom):
            return {name: self._imported(name, node)}
        if isinstance(node, ast.ClassDef):
            type = self.record(node)
        elif isinstance(node, ast.Assign) and is_type_alias(node):
            type = self.annotation(node.value, of_fact=True)
        else:
            return dict(self._constants(node))
        check_size(type, name, node)
        return {name: type}

    def imported_file(self, node: ast.ImportFrom) -> "File":
        other = self.shared.files.get(f"{node.module}.policy")
        if other is None or node.level:
            raise Mistake(f"There is no file {node.module or ''}.policy here. {NO_MODULES}", node)
        return other

    def _imported(self, name: str, node: ast.ImportFrom) -> Meaning:
        other = self.imported_file(node)
        alias = next(alias for alias in node.names if (alias.asname or alias.name) == name)
        if alias.name not in other.written or (found := other.meaning(alias.name, alias)) is None:
            advice = suggestion(alias.name, other.written, "List each name that you take from it.")
            raise Mistake(f"{other.file} does not define `{alias.name}`. {advice}", alias)
        return found

    def _constants(self, node: ast.stmt) -> dict[str, Definition]:
        scope, values = Scope(), dict[str, object]()
        if not isinstance(node, ast.Assign | ast.AnnAssign) or not node.value:
            raise Mistake("A constant needs a value. If this is a fact, move it into `Case`.", node)
        assignment = self._assignment(node, node.value, scope)
        # After a mistake, a function that the constant calls may have no body.
        value = None if self.shared.mistakes else constant_value(assignment.value, self.run, node)
        try:
            for target in () if self.shared.mistakes else assignment.targets:
                self.run.bind(target, value, values, node.lineno)
        except Stop as stop:
            raise Mistake(f"{stop.reason} Write one name for each of its parts.", node) from None
        is_whole = all(isinstance(target, str) for target in assignment.targets)
        return {
            name: Definition(
                assignment.span,
                name,
                replace(assignment.value, type=type)
                if is_whole
                else Constant(assignment.span, type, values.get(name)),
                values.get(name),
            )
            for name, type in scope.items()
        }

    def _function(self, node: ast.FunctionDef) -> Function:
        signature = Signature()
        try:
            function = self._checked_function(node, signature)
        except Mistake as mistake:
            if len(self.shared.mistakes) < _MOST_MISTAKES:
                self.shared.mistakes.append(mistake)
            function, signature = Function(self.span(node), node.name, (), (), ANY, ANY), Signature()
        self.shared.signatures[function] = signature
        return function

    def _checked_function(self, node: ast.FunctionDef, signature: Signature) -> Function:
        arguments = node.args
        scope = {parameter.arg: self.annotation(parameter.annotation) for parameter in arguments.args}
        if node.decorator_list:
            raise Mistake("Decorators are not allowed. Delete this line.", node.decorator_list[0])
        extras = arguments.vararg or arguments.kwarg or arguments.kwonlyargs or arguments.posonlyargs
        if extras or len(scope) < len(arguments.args):
            raise Mistake("List plain parameters, each once, as in `def fee(bag: Bag, place: int)`.", node)
        signature.parameters, declared = dict(scope), self.annotation(node.returns)
        for name, default in zip(reversed(scope), reversed(arguments.defaults), strict=False):
            signature.defaults[name] = self.fitted(default, {}, scope[name], f"`{name}` is")
        if node.returns is None and not any(isinstance(part, ast.Return) for part in ast.walk(node)):
            declared = NONE if any(isinstance(part, ast.Assert) for part in ast.walk(node)) else ANY
        self._within.append((node, declared, signature))
        try:
            body, goes_on = self._block(node.body, scope)
        finally:
            self._within.pop()
        if goes_on and not signature.returned:
            raise Mistake(f"`{node.name}` returns nothing. End it with `return` and a value.", node)
        type = _result_type(declared, join(signature.returned), self.version)
        held_to = declared if self.version > 1 else _with_any_numbers(declared)
        function = Function(self.span(node), node.name, tuple(signature.parameters), body, type, held_to)
        self.shared.has_gaps |= goes_on and not function.may_end
        return function

    def _block(self, written: Sequence[ast.stmt], scope: Scope) -> tuple[tuple[nodes.Statement, ...], bool]:
        """The statements, and whether they may end without returning."""
        checked = [self._statement(node, scope) for node in written]
        return tuple(made for made, _ in checked if made), all(goes_on for _, goes_on in checked)

    def _statement(self, node: ast.stmt, scope: Scope) -> tuple[nodes.Statement | None, bool]:
        (function, declared, signature), span = self._within[-1], self.span(node)
        match node:
            case ast.Return(value):
                written = value or ast.copy_location(ast.Constant(None), node)
                result = self.fitted(written, scope, declared, f"`{function.name}` returns")
                signature.returned.append(result.type)
                return nodes.Return(span, result), False
            case ast.If(written):
                test, yes_scope, no_scope = self.expression(written, scope), dict(scope), dict(scope)
                (body, yes_goes_on), (otherwise, no_goes_on) = (
                    self._block(node.body, yes_scope),
                    self._block(node.orelse, no_scope),
                )
                going_on = [yes_scope] * yes_goes_on + [no_scope] * no_goes_on
                for name in {name for inner in going_on for name in inner}:
                    self.shared.has_gaps |= any(name not in inner for inner in going_on)
                    scope[name] = join(inner[name] for inner in going_on if name in inner)
                return nodes.If(span, test, body, otherwise), bool(going_on)
            case ast.Assert(written, ast.Constant(str(message))):
                signature.returned.append(NEVER)
                invalid = nodes.Return(
                    span, self.operation(node, NEVER, "invalid", Constant(span, STR, message))
                )
                return nodes.If(span, self.expression(written, scope), (), (invalid,)), True
            case ast.Assert():
                raise Mistake(
                    'Say what is wrong, as in `assert c.end >= c.start, "It ends too soon."`.', node
                )
            case ast.Assign(value=value) | ast.AnnAssign(value=value) if value:
                return self._assignment(node, value, scope), True
            case ast.Expr(value) if text_of(node) is None:
                if (stop := self.expression(value, scope)).type != NEVER:
                    raise Mistake(
                        "This value is never used. Put `return` before it, or give it a name.", node
                    )
                signature.returned.append(NEVER)
                return nodes.Return(span, stop), False
            case ast.FunctionDef() | ast.ClassDef() | ast.ImportFrom():
                raise Mistake("Move this to the top level. A function can be passed what it needs.", node)
        return None, True

    def _assignment(self, node: ast.Assign | ast.AnnAssign, written: ast.expr, scope: Scope) -> nodes.Assign:
        wanted = self.annotation(getattr(node, "annotation", None))
        value = self.fitted(written, scope, wanted, "this is declared as")
        type = _with_declared_unit(value.type, wanted)
        return nodes.Assign(
            self.span(node), tuple(self.target(t, type, scope) for t in _targets(node)), value
        )

    def _Call(self, node: ast.Call, scope: Scope) -> Expression:
        name = getattr(node.func, "id", "")
        is_defined = isinstance(self.written.get(name), ast.FunctionDef | ast.ImportFrom)
        if not is_defined or not isinstance(function := self.meaning(name, node), Function):
            return super()._Call(node, scope)
        called, arguments = self.shared.signatures[function], {}
        if called.parameters is None:  # Its callers are not blamed too.
            return nodes.Call(self.span(node), ANY, function, ())
        required = len(called.parameters) - len(called.defaults)
        for parameter, written in bind(node, function.parameters, required).items():
            arguments[parameter] = self.fitted(
                written, scope, called.parameters[parameter], f"`{name}` takes"
            )
            if called.parameters[parameter].optional:  # The helper may be the test for None.
                self.tested.add(subject(written))
        for *_, caller in self._within[-1:]:
            caller.depth = max(caller.depth, called.depth + 1)
            if caller.depth > MAX_CALL_DEPTH:
                raise Mistake(_TOO_DEEP, node)
        given = called.defaults | arguments
        return nodes.Call(
            self.span(node), function.type, function, tuple(map(given.__getitem__, function.parameters))
        )


def _result_type(declared: Type, found: Type, version: int) -> Type:
    if declared == ANY:
        return found if found.kind not in ("never", "none") else ANY
    type = _with_any_numbers(declared) if version == 1 and found.kind == "float" else declared
    return replace(type, unit=found.unit) if not type.unit and currency_symbol(found.unit) else type


def _with_any_numbers(type: Type) -> Type:
    """In version 1, a function that declares `int` may give any number."""
    kind = "float" if type.kind == "int" else type.kind
    return replace(type, kind=kind, item=type.item and _with_any_numbers(type.item))


def _with_declared_unit(found: Type, declared: Type) -> Type:
    if found.item and declared.item:
        return replace(found, item=_with_declared_unit(found.item, declared.item))
    return replace(found, unit=declared.unit) if declared.unit else found


def _targets(node: ast.Assign | ast.AnnAssign) -> list[ast.expr]:
    return node.targets if isinstance(node, ast.Assign) else [node.target]


def _names_defined_by(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.ClassDef | ast.FunctionDef):
        return [node.name]
    if isinstance(node, ast.ImportFrom):
        return [alias.asname or alias.name for alias in node.names]
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return [
            part.id for target in _targets(node) for part in ast.walk(target) if isinstance(part, ast.Name)
        ]
    if text_of(node) is None:
        advice = "Move this into a function."
        raise Mistake(f"The top level holds only classes, constants and functions. {advice}", node)
    return []
