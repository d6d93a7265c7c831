"""Turns a policy's functions into closures."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._signatures import bind_helper, defaults_of
from ._calls import Calls, size_of
from ._expressions import Evaluate, Names
from ._run import FAILED, Run
from ._values import Stop

GOES_ON = object()  # What a statement gives if it does not return.


@dataclass(eq=False, slots=True)
class MayReturn:
    """What a statement gives if it returns `value` only where `condition` holds."""

    condition: Any
    value: Any


class Compiler(Calls):
    """Compiles each function once, when it is first needed."""

    def __init__(self, functions: Mapping[str, ast.FunctionDef], constants: Names) -> None:
        super().__init__(constants)
        self.functions = functions
        self._compiled: dict[str, Evaluate] = {}

    def function(self, name: str) -> Evaluate:
        """The function as a closure, which takes its arguments as the names."""
        if name not in self._compiled:
            node, outer_names = self.functions[name], self.local_names
            self.local_names = stored_names(node)
            self._compiled[name] = self.body(node)
            self.local_names = outer_names
        return self._compiled[name]

    def body(self, node: ast.FunctionDef) -> Evaluate:
        block, steps = self.block(node.body), size_of(node)
        may_give_none = node.returns is not None and any(map(_names_none, ast.walk(node.returns)))
        no_return = (f"`{node.name}` can reach its end without a `return`.", node.end_lineno, "unset")

        def call(names: Names, run: Run) -> Any:
            run.spend(steps)
            result = block(names, run)
            if result is not GOES_ON and type(result) is not MayReturn:
                return result
            if may_give_none:
                return None if result is GOES_ON else run.choose(result.condition, result.value, None)
            if result is GOES_ON:
                raise Stop(*no_return)
            run.stop_if(run.negate(result.condition), Stop(*no_return))
            return result.value

        return call

    def _Call(self, node: ast.Call) -> Evaluate:
        name = node.func.id if isinstance(node.func, ast.Name) else ""
        if name not in self.functions:
            return super()._Call(node)
        given = {**defaults_of(self.functions[name]), **(bind_helper(self.functions[name], node) or {})}
        body = self.function(name)
        arguments = [(parameter, self.expression(value)) for parameter, value in given.items()]

        def call(names: Names, run: Run) -> Any:
            inner = {}
            for parameter, argument in arguments:
                inner[parameter] = argument(names, run)
            return body(inner, run)

        return call

    def block(self, nodes: Sequence[ast.stmt]) -> Evaluate:
        statements = [self.statement(node) for node in nodes if not _does_nothing(node)]
        if len(statements) == 1:
            return statements[0]

        def run_block(names: Names, run: Run) -> Any:
            remaining = iter(statements)
            for statement in remaining:
                result = statement(names, run)
                if result is not GOES_ON:
                    break
            else:
                return GOES_ON
            while type(result) is MayReturn and (statement := next(remaining, None)):
                later = run.assuming(run.negate(result.condition), statement, names, run)
                if later is FAILED:
                    return result.value
                if later is not GOES_ON:
                    result = _merged_results(run, result.condition, result.value, later)
            return result

        return run_block

    def statement(self, node: ast.stmt) -> Evaluate:
        if isinstance(node, ast.Return):
            return self.optional(node.value)
        if isinstance(node, ast.If):
            return _branch(self.test(node), self.block(node.body), self.block(node.orelse), node)
        assert isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr)
        value, binders = self.optional(node.value), [self.binder(target) for target in targets_of(node)]

        def assign(names: Names, run: Run) -> Any:
            result = value(names, run)
            for bind in binders:
                bind(names, run, result)
            return GOES_ON

        return assign

    def test(self, node: ast.If) -> Evaluate:
        return self.expression(node.test)


def targets_of(node: ast.stmt) -> list[ast.expr]:
    if isinstance(node, ast.Assign):
        return node.targets
    return [node.target] if isinstance(node, ast.AnnAssign) else []


def stored_names(node: ast.AST) -> set[str]:
    """The parameters, and the names that are given a value, anywhere in `node`."""
    stored = {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return stored | {n.arg for n in ast.walk(node) if isinstance(n, ast.arg)}


def _names_none(node: ast.AST) -> bool:
    return getattr(node, "id", "") == "Optional" or (isinstance(node, ast.Constant) and node.value is None)


def _does_nothing(node: ast.stmt) -> bool:
    if isinstance(node, ast.AnnAssign):
        return node.value is None
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _branch(test: Evaluate, body: Evaluate, otherwise: Evaluate, node: ast.If) -> Evaluate:
    has_else, line = bool(node.orelse), node.lineno

    def branch(names: Names, run: Run) -> Any:
        condition = test(names, run)
        if condition is False or (condition is not True and (condition := run.truth(condition)) is False):
            return otherwise(names, run) if has_else else GOES_ON
        if condition is True:
            return body(names, run)
        run.spend(len(names))
        yes_names, no_names = dict(names), dict(names)
        yes = run.assuming(condition, body, yes_names, run)
        no = run.assuming(run.negate(condition), otherwise, no_names, run)
        if yes is FAILED and no is FAILED:
            raise Stop("Neither arm of the `if` has a value.", line, "noted")
        names.clear()
        if not _may_go_on(yes) or not _may_go_on(no):
            names.update(yes_names if _may_go_on(yes) else no_names)
        else:
            names.update(_merged_names(run, condition, yes_names, no_names))
        return no if yes is FAILED else yes if no is FAILED else _merged_results(run, condition, yes, no)

    return branch


def _may_go_on(result: Any) -> bool:
    return result is GOES_ON or type(result) is MayReturn


def _merged_results(run: Run, condition: Any, yes: Any, no: Any) -> Any:
    first, second = (
        MayReturn(False, None) if r is GOES_ON else r if type(r) is MayReturn else MayReturn(True, r)
        for r in (yes, no)
    )
    returns, value = _merged(run, condition, (first.condition, first.value), (second.condition, second.value))
    return value if returns is True else GOES_ON if returns is False else MayReturn(returns, value)


def _merged_names(run: Run, condition: Any, yes: Names, no: Names) -> Names:
    """The names after an `if`. One that may have no value is kept, with when it has one, under `(name,)`."""
    merged = {}
    for name in dict.fromkeys(key[0] if type(key) is tuple else key for key in (*yes, *no)):
        sides = [
            (True, side[name]) if name in side else side.get((name,), (False, None)) for side in (yes, no)
        ]
        is_named, value = _merged(run, condition, *sides)
        if is_named is True:
            merged[name] = value
        elif is_named is not False:
            merged[name,] = (is_named, value)
    return merged


def _merged(run: Run, condition: Any, yes: tuple[Any, Any], no: tuple[Any, Any]) -> tuple[Any, Any]:
    """Merge two pairs, each of the condition under which there is a value, and that value."""
    exists = run.truth(run.choose(condition, yes[0], no[0]))
    if yes[0] is False or no[0] is False or yes[1] is no[1]:
        return exists, no[1] if yes[0] is False else yes[1]
    return exists, run.choose(condition, yes[1], no[1])
