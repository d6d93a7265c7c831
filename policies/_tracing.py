"""Closures that also record what they do, for explaining a decision."""

import ast
from dataclasses import dataclass, field
from typing import Any

from .evaluation import GOES_ON, Compiler, Evaluate, MayReturn, Names, Run, Unknown, targets_of


@dataclass
class Test:
    """A comparison, or a fact that is true or false, as it came out."""

    node: ast.expr
    holds: bool
    operands: list[tuple[ast.expr, Any, str | None]]  # Each with its value, and its path if it is a fact.
    facts: list[tuple[str, Any]]


@dataclass
class _Call:
    # The tests of each `if` that did not return, with the constant that it would have returned.
    passed: list[tuple[Any, list[Test]]] = field(default_factory=list)
    named: dict[str, list[Test]] = field(default_factory=dict)


@dataclass
class Trace:
    """What happened while one outcome was evaluated."""

    paths: dict[int, str]  # The dotted path of each record of the facts, by its id.
    reached: set[int] | None = None  # Gathered only on request, because it takes reasoning at every line.
    lines: list[int] = field(default_factory=list)
    values: list[tuple[ast.expr, Any]] = field(default_factory=list)
    tests: list[Test] = field(default_factory=list)  # Those that the value being computed rests on.
    facts: list[tuple[str, Any]] = field(default_factory=list)
    returned_at: int | None = None
    calls: list[_Call] = field(default_factory=lambda: [_Call()])
    # For each expression: its latest value, its path if it is a fact, and how many tests came before it.
    latest: dict[ast.AST, tuple[Any, str | None, int]] = field(default_factory=dict)

    def take_tests(self, start: int) -> list[Test]:
        taken = self.tests[start:]
        del self.tests[start:]
        return taken


class TracingCompiler(Compiler):
    """Wraps each of the compiler's closures in one that writes to `run.trace`."""

    def __init__(self, tree: ast.Module, constants: Names) -> None:
        super().__init__(
            {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}, constants
        )
        self.definitions = {ast.unparse(target): node for node in tree.body for target in targets_of(node)}

    def body(self, node: ast.FunctionDef) -> Evaluate:
        evaluate = super().body(node)

        def traced(names: Names, run: Run) -> Any:
            trace: Trace = run.trace
            start = len(trace.tests)
            trace.lines.append(node.lineno)
            trace.calls.append(_Call())
            try:
                result = evaluate(names, run)
            finally:
                passed = trace.calls.pop().passed
            # A rule that was passed matters if it would have given the opposite, or if nothing else does.
            has_reasons = len(trace.tests) > start
            trace.tests[start:start] = [
                test
                for other, tests in passed
                if (other is not result if type(other) is type(result) is bool else not has_reasons)
                for test in tests
            ]
            return result

        return traced

    def statement(self, node: ast.stmt) -> Evaluate:
        evaluate = super().statement(node)
        value = getattr(node, "value", None)
        hands_on = isinstance(value, ast.Call) and getattr(value.func, "id", "") in self.functions

        def traced(names: Names, run: Run) -> Any:
            trace: Trace = run.trace
            lines, values, tests = len(trace.lines), len(trace.values), len(trace.tests)
            trace.lines.append(node.lineno)
            if trace.reached is not None and node.lineno not in trace.reached and run.assumed() is not False:
                trace.reached.add(node.lineno)
            result = evaluate(names, run)
            if isinstance(node, ast.Return):
                trace.returned_at = trace.returned_at if hands_on else node.lineno
            elif isinstance(node, ast.If):
                if type(result) is MayReturn and isinstance(trace.latest[node.test][0], Unknown):
                    # Nothing rests on a rule that is left open.
                    del trace.lines[lines:], trace.values[values:]
                if result is GOES_ON or type(result) is MayReturn:
                    taken = trace.take_tests(tests)
                    trace.calls[-1].passed.append((None, taken if result is GOES_ON else []))
            else:
                reasons = trace.take_tests(tests)
                for target in (part for whole in targets_of(node) for part in ast.walk(whole)):
                    if isinstance(target, ast.Name):
                        trace.values.append((target, names[target.id]))
                        trace.calls[-1].named[target.id] = reasons
            return result

        return traced

    def test(self, node: ast.If) -> Evaluate:
        evaluate = super().test(node)
        last = node.body[-1]
        other = getattr(last.value, "value", None) if isinstance(last, ast.Return) else None
        has_else = bool(node.orelse) and not isinstance(node.orelse[0], ast.If)

        def traced(names: Names, run: Run) -> Any:
            start = len(run.trace.tests)
            value = evaluate(names, run)
            if isinstance(value, Unknown):
                run.trace.take_tests(start)
            elif not value and not has_else:
                run.trace.calls[-1].passed.append((other, run.trace.take_tests(start)))
            return value

        return traced

    def expression(self, node: ast.expr) -> Evaluate:
        evaluate = super().expression(node)
        if isinstance(node, ast.Constant):
            return evaluate
        lines = [node.lineno]
        if isinstance(node, ast.Name) and node.id in self.definitions and node.id not in self.local_names:
            lines.append(self.definitions[node.id].lineno)
        operands = (
            [node.left, *node.comparators] if isinstance(node, ast.Compare) else getattr(node, "values", [])
        )

        def traced(names: Names, run: Run) -> Any:
            trace: Trace = run.trace
            start, facts = len(trace.tests), len(trace.facts)
            trace.lines += lines
            for operand in operands:
                trace.latest.pop(operand, None)
            value = evaluate(names, run)
            path = _path_of(node, trace)
            trace.latest[node] = (value, path, start)
            if path and type(value) is not dict:
                trace.facts.append((path, value))
            self._note(node, value, trace, start, facts)
            run.spend(min(len(trace.tests) - start, 1000) // 10)
            return value

        return traced

    def _note(self, node: ast.expr, value: Any, trace: Trace, start: int, facts: int) -> None:
        """Leave in `trace.tests`, from `start` on, the tests that `value` rests on."""
        if isinstance(node, ast.Compare) or (isinstance(node, ast.Attribute) and type(value) is bool):
            trace.take_tests(start)
            if type(value) is bool:
                nodes = [node.left, *node.comparators] if isinstance(node, ast.Compare) else [node]
                operands = [
                    (part, part.value, None)
                    if isinstance(part, ast.Constant)
                    else (part, *trace.latest[part][:2])
                    for part in nodes
                    if isinstance(part, ast.Constant) or part in trace.latest
                ]
                trace.tests.append(Test(node, value, operands, trace.facts[facts : facts + 8]))
        elif isinstance(node, ast.Name):
            trace.tests += trace.calls[-1].named.get(node.id, [])[:50]
        elif isinstance(node, ast.BoolOp) and value is isinstance(node.op, ast.Or):
            _keep_last(trace, start, node.values)
        elif isinstance(node, ast.Call):
            name = getattr(node.func, "id", "")
            if name in self.functions:
                trace.values.append((node, value))
            elif name in ("any", "all") and value is (name == "any") and node.args:
                _keep_last(trace, start, [getattr(node.args[0], "elt", node)])


def _keep_last(trace: Trace, start: int, parts: list[ast.expr]) -> None:
    """Drop the tests before the last part that was evaluated, since that part alone decided."""
    del trace.tests[
        start : max((trace.latest[part][2] for part in parts if part in trace.latest), default=start)
    ]


def _path_of(node: ast.expr, trace: Trace) -> str | None:
    if not isinstance(node, ast.Attribute) or node.value not in trace.latest:
        return None
    owner = trace.paths.get(id(trace.latest[node.value][0]))
    return None if owner is None else f"{owner}{node.attr}"
