"""Checks a function and the statements in it."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from ...support.units import currency_symbol
from ..nodes import Assign, Constant, Expression, Function, If, Return, Statement
from ..types import ANY, NEVER, NONE, STR, Type, join
from .declarations import Declarations
from .expressions import Scope
from .syntax import Mistake, text_of

CheckResult = Callable[[ast.expr, Scope], Expression]  # Holds what is returned to the declared type.


class Statements(Declarations):
    def function(self, node: ast.FunctionDef) -> Function:
        arguments, defaults = node.args, {}
        parameters = {parameter.arg: self.annotation(parameter.annotation) for parameter in arguments.args}
        if node.decorator_list:
            raise Mistake("Decorators are not allowed. Delete this line.", node.decorator_list[0])
        extras = arguments.vararg or arguments.kwarg or arguments.kwonlyargs or arguments.posonlyargs
        if extras or len(parameters) < len(arguments.args):
            raise Mistake("List plain parameters, each once, as in `def fee(bag: Bag, place: int)`.", node)
        declared, kinds = self.annotation(node.returns), {part.__class__ for part in ast.walk(node)}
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
                return self.assignment(node, value, scope)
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
        yes, no = self._block(node.body, yes_scope, result), self._block(node.orelse, no_scope, result)
        going_on = [inner for arm, inner in ((yes, yes_scope), (no, no_scope)) if _goes_on(arm)]
        for name in {name for inner in going_on for name in inner}:
            self.shared.has_gaps |= any(name not in inner for inner in going_on)
            scope[name] = join(inner[name] for inner in going_on if name in inner)
        return If(self.span(node), test, yes, no)

    def assignment(self, node: ast.Assign | ast.AnnAssign, written: ast.expr, scope: Scope) -> Assign:
        wanted = self.annotation(getattr(node, "annotation", None))
        value = self.fitted(written, scope, wanted, "this is declared as")
        type = _with_declared_unit(value.type, wanted)
        targets = tuple(self.target(target, type, scope) for target in targets_of(node))
        return Assign(self.span(node), targets, value)


def targets_of(node: ast.Assign | ast.AnnAssign) -> list[ast.expr]:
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
