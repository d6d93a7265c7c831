"""Checks one file: its imports, classes, constants and functions, and the statements in those."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from ...support.units import currency_symbol
from ..evaluation.interpreter import Names
from ..nodes import Assign, Call, Constant, Definition, Expression, Function, If, Return, Statement
from ..source import FACTS_FILE
from ..types import ANY, NEVER, NONE, STR, Type, join
from .calls import bind
from .declarations import Declarations, check_size, is_type_alias
from .expressions import Meaning, Scope, Shared, subject, tested_for_none
from .syntax import NO_MODULES, Mistake, suggestion, text_of

CheckResult = Callable[[ast.expr, Scope], Expression]  # Holds what is returned to the declared type.
MAX_CALL_DEPTH, _MOST_MISTAKES = 40, 10
_TOO_DEEP = f"This is nested more than {MAX_CALL_DEPTH} deep. Merge some of the helpers or classes."


class File(Declarations):
    """Each name at the top level is checked when it is first needed."""

    def __init__(self, name: str, tree: ast.Module, version: int, shared: Shared) -> None:
        self.file, self.tree, self.version, self.shared = name, tree, version, shared
        self.written, self.meanings = {}, dict[str, Meaning]()
        shared.tested.update(map(subject, tested_for_none(tree)))
        for node in tree.body:
            for defined in _names_defined_by(node):
                if defined in self.written:
                    raise Mistake(f"`{defined}` is defined twice. Rename one, or delete it.", node)
                self.written[defined] = node
            if isinstance(node, ast.ClassDef):
                fields = (line for line in node.body if isinstance(line, ast.AnnAssign))
                shared.field_names.update(ast.unparse(field.target) for field in fields)

    def meaning(self, name: str, place: ast.AST) -> Meaning | None:
        if name in self.meanings:
            return self.meanings[name]
        node, checking = self.written.get(name), self.shared.checking
        if node is None:  # Every file of a book sees the types of its facts.
            facts = self.shared.files.get(FACTS_FILE)
            node = facts and facts.written.get(name)
            is_type = isinstance(node, ast.ClassDef) or is_type_alias(node)
            return facts.meaning(name, place) if facts and is_type else None
        if node in checking and isinstance(node, ast.FunctionDef):
            raise Mistake(f"`{name}` would call itself. Recursion is not allowed: use a generator.", place)
        if node in checking:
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
        match node:
            case ast.FunctionDef():
                return {name: self._function_or_blank(node)}
            case ast.ImportFrom():
                return {name: self._imported(name, node)}
            case ast.ClassDef():
                return {name: check_size(self.record(node), name, node)}
            case ast.Assign(value=value) if is_type_alias(node):
                return {name: check_size(self.annotation(value, of_fact=True), name, node)}
            case ast.Assign(value=value) | ast.AnnAssign(value=value) if value:
                return self._constants(node, value)
        raise Mistake("A constant needs a value. If this is a fact, move it into `Case`.", node)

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

    def _constants(self, node: ast.Assign | ast.AnnAssign, written: ast.expr) -> dict[str, Meaning]:
        types, values, constants = Scope(), Names(), dict[str, Meaning]()
        assignment = self._assignment(node, written, types)
        if not self.shared.mistakes:  # After a mistake, a function that it calls may have no body.
            self.computed(assignment, values, node)
        for name, type in types.items():
            part = Constant(assignment.span, type, values.get(name))
            expression = replace(assignment.value, type=type) if name in assignment.targets else part
            constants[name] = Definition(assignment.span, name, expression, part.value)
        return constants

    def _function_or_blank(self, node: ast.FunctionDef) -> Function:
        """One with a mistake is left with no body, so that the others can still be checked."""
        try:
            if (function := self._function(node)).depth > MAX_CALL_DEPTH:
                raise Mistake(_TOO_DEEP, node)
        except Mistake as mistake:
            if len(self.shared.mistakes) < _MOST_MISTAKES:
                self.shared.mistakes.append(mistake)
            return Function(self.span(node), node.name, {}, {}, (), ANY, ANY)
        return function

    def _function(self, node: ast.FunctionDef) -> Function:
        arguments, defaults = node.args, {}
        parameters = {parameter.arg: self.annotation(parameter.annotation) for parameter in arguments.args}
        if node.decorator_list:
            raise Mistake("Decorators are not allowed. Delete this line.", node.decorator_list[0])
        extras = arguments.vararg or arguments.kwarg or arguments.kwonlyargs or arguments.posonlyargs
        if extras or len(parameters) < len(arguments.args):
            raise Mistake("List plain parameters, each once, as in `def fee(bag: Bag, place: int)`.", node)
        declared = self.annotation(node.returns)
        kinds = {part.__class__ for part in ast.walk(node)}
        if node.returns is None and ast.Assert in kinds and ast.Return not in kinds:
            declared = NONE
        for name, default in zip(reversed(parameters), reversed(arguments.defaults), strict=False):
            defaults[name] = self.fitted(default, {}, parameters[name], f"`{name}` is")
        result = partial(self.fitted, wanted=declared, what=f"`{node.name}` returns")
        body = self._block(node.body, dict(parameters), result)
        returned = [part.value.type for line in body for part in line.walk() if isinstance(part, Return)]
        if not returned:
            raise Mistake(f"`{node.name}` returns nothing. End it with `return` and a value.", node)
        held_to = declared if self.version > 1 else _with_any_numbers(declared)
        type = _result_type(declared, held_to, join(returned))
        function = Function(self.span(node), node.name, parameters, defaults, body, type, held_to)
        self.shared.has_gaps |= _goes_on(body) and not function.may_end
        return function

    def _block(self, written: Sequence[ast.stmt], scope: Scope, result: CheckResult) -> tuple[Statement, ...]:
        return tuple(filter(None, [self._statement(node, scope, result) for node in written]))

    def _statement(self, node: ast.stmt, scope: Scope, result: CheckResult) -> Statement | None:
        span = self.span(node)
        match node:
            case ast.Return(value):
                return Return(span, result(value or ast.copy_location(ast.Constant(None), node), scope))
            case ast.If():
                return self._if(node, scope, result)
            case ast.Assert(test, ast.Constant(str(message))):
                invalid = self.operation(node, NEVER, "invalid", Constant(span, STR, message))
                return If(span, self.expression(test, scope), (), (Return(span, invalid),))
            case ast.Assert():
                example = '`assert c.end >= c.start, "It ends too soon."`'
                raise Mistake(f"Say what is wrong, as in {example}.", node)
            case ast.Assign(value=value) | ast.AnnAssign(value=value) if value:
                return self._assignment(node, value, scope)
            case ast.Expr(value) if text_of(node) is None:
                if (stop := self.expression(value, scope)).type == NEVER:
                    return Return(span, stop)
                raise Mistake("This value is never used. Put `return` before it, or give it a name.", node)
            case ast.FunctionDef() | ast.ClassDef() | ast.ImportFrom():
                raise Mistake("Move this to the top level. A function can be passed what it needs.", node)
        return None

    def _if(self, node: ast.If, scope: Scope, result: CheckResult) -> If:
        """After it, the scope has the names of each arm that may go on."""
        test, yes_scope, no_scope = self.expression(node.test, scope), dict(scope), dict(scope)
        yes = self._block(node.body, yes_scope, result)
        no = self._block(node.orelse, no_scope, result)
        going_on = [inner for arm, inner in ((yes, yes_scope), (no, no_scope)) if _goes_on(arm)]
        for name in {name for inner in going_on for name in inner}:
            self.shared.has_gaps |= any(name not in inner for inner in going_on)
            scope[name] = join(inner[name] for inner in going_on if name in inner)
        return If(self.span(node), test, yes, no)

    def _assignment(self, node: ast.Assign | ast.AnnAssign, written: ast.expr, scope: Scope) -> Assign:
        wanted = self.annotation(getattr(node, "annotation", None))
        value = self.fitted(written, scope, wanted, "this is declared as")
        type = _with_declared_unit(value.type, wanted)
        targets = tuple(self.target(target, type, scope) for target in _targets_of(node))
        return Assign(self.span(node), targets, value)

    def _Call(self, node: ast.Call, scope: Scope) -> Expression:
        name = getattr(node.func, "id", "")
        is_other = isinstance(self.written.get(name), ast.Assign | ast.AnnAssign | ast.ClassDef)
        if is_other or not isinstance(function := self.meaning(name, node), Function):
            return super()._Call(node, scope)
        if not function.body:  # Its callers are not blamed too.
            return Call(self.span(node), ANY, function, ())
        types, arguments = function.parameters, dict(function.defaults)
        for parameter, written in bind(node, list(types), len(types) - len(function.defaults)).items():
            arguments[parameter] = self.fitted(written, scope, types[parameter], f"`{name}` takes")
            if types[parameter].optional:  # The helper may be the test for None.
                self.shared.tested.add(subject(written))
        return Call(self.span(node), function.type, function, tuple(arguments[each] for each in types))


class Outside(File):
    """Checks an expression from outside the policy. It may use the policy's names, and make records.

    `meanings` has None for a name that several files define.
    """

    def __init__(self, meanings: dict[str, Meaning | None], shared: Shared) -> None:
        super().__init__("", ast.Module([], []), 2, shared)
        self.written = meanings
        types = (type for type in meanings.values() if isinstance(type, Type))
        shared.field_names.update(field.name for type in types for field in type.fields)
        # The writer of one expression knows the values, so one that may be None needs no test.
        shared.tested.update(shared.field_names, meanings)

    def meaning(self, name: str, place: ast.AST) -> Meaning | None:
        if self.written.get(name, ANY) is None:
            raise Mistake(f"Several files define `{name}`. Write its value, or rename one.", place)
        return self.written.get(name)

    def _Call(self, node: ast.Call, scope: Scope) -> Expression:
        record = self.meaning(getattr(node.func, "id", ""), node)
        if not isinstance(record, Type) or record.kind != "record":
            return super()._Call(node, scope)
        given = bind(node, [field.name for field in record.fields], 0)
        table = ast.Dict([ast.copy_location(ast.Constant(name), node) for name in given], [*given.values()])
        return replace(self.expression(ast.copy_location(table, node), scope), type=record)


def _names_defined_by(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.ClassDef | ast.FunctionDef):
        return [node.name]
    if isinstance(node, ast.ImportFrom):
        return [alias.asname or alias.name for alias in node.names]
    if isinstance(node, ast.Assign | ast.AnnAssign):
        parts = (part for target in _targets_of(node) for part in ast.walk(target))
        return [part.id for part in parts if isinstance(part, ast.Name)]
    if text_of(node) is None:
        advice = "Move this into a function."
        raise Mistake(f"The top level holds only classes, constants and functions. {advice}", node)
    return []


def _targets_of(node: ast.Assign | ast.AnnAssign) -> list[ast.expr]:
    return node.targets if isinstance(node, ast.Assign) else [node.target]


def _goes_on(block: Sequence[Statement]) -> bool:
    """Whether the statements may end without returning."""
    if any(isinstance(statement, Return) for statement in block):
        return False
    return all(_goes_on(fork.body) or _goes_on(fork.otherwise) for fork in block if isinstance(fork, If))


def _result_type(declared: Type, held_to: Type, found: Type) -> Type:
    if declared == ANY:
        return found if found.kind not in ("never", "none") else ANY
    type = held_to if found.kind == "float" else declared
    return replace(type, unit=found.unit) if not type.unit and currency_symbol(found.unit) else type


def _with_any_numbers(type: Type) -> Type:
    """In version 1, a function that declares `int` may give any number."""
    kind = "float" if type.kind == "int" else type.kind
    return replace(type, kind=kind, item=type.item and _with_any_numbers(type.item))


def _with_declared_unit(found: Type, declared: Type) -> Type:
    if found.item and declared.item:
        return replace(found, item=_with_declared_unit(found.item, declared.item))
    return replace(found, unit=declared.unit) if declared.unit else found
