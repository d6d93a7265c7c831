"""Closures that decide known facts about ten times as fast as the interpreter.

They only ever speed things up. A node with no shortcut here goes to the interpreter. A closure that meets an
unknown value, or fails in any other way, raises, and the interpreter then starts the outcome again.
"""

import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from .. import nodes
from .arithmetic import calculate
from .comparisons import COMPARISONS
from .functions import BUILTINS
from .interpreter import Interpreter, Names, call_key
from .values import Choice, OutOfSteps, Stop, Unknown

Closure = Callable[[Names, Interpreter], Any]
GIVES_UP = (TypeError, LookupError, ValueError, ArithmeticError, RecursionError, Stop, OutOfSteps)
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_SIMPLE = ("number", "date", "text")
_LARGE = 10**30
_SHORT = 100  # Comparing with a list or a text of up to this length is not worth counting.


class Shortcuts:
    """Compiles each function once, when it is first needed."""

    def __init__(self) -> None:
        self._functions: dict[nodes.Function, Callable[..., Any]] = {}

    def function(self, node: nodes.Function) -> Callable[..., Any]:
        """A closure that takes the `Interpreter`, and then the arguments."""
        if node not in self._functions:
            body = self._block(node.body, _constant(None) if node.may_end else _give_up)
            self._functions[node] = _computed_once(node, body)
        return self._functions[node]

    def _block(self, statements: Sequence[nodes.Statement], rest: Closure) -> Closure:
        """Each statement's closure goes on to that of the next, so none need ask whether it returned."""
        for node in reversed(statements):
            if isinstance(node, nodes.Return):
                rest = self._expression(node.value)
            elif isinstance(node, nodes.If):
                arms = self._block(node.body, rest), self._block(node.otherwise, rest)
                rest = _choose(self._expression(node.test), *arms)
            else:
                rest = _assign(node, self._expression(node.value), rest)
        return rest

    def _expression(self, node: nodes.Expression) -> Closure:
        match node:
            case _ if fixed := _fixed(node):
                return _constant(*fixed)
            case nodes.Name(name=name):
                return lambda names, run: names[name]
            case nodes.Attribute(owner=nodes.Name(name=owner), name=name) if _is_field(node):
                return lambda names, run: names[owner][name]
            case nodes.Attribute(name=name) if node.owner.type.kind == "record":
                record = self._expression(node.owner)
                return lambda names, run: record(names, run)[name]
            case nodes.Either():
                return self._expression(node.chosen)
            case nodes.Choose():
                return _choose(*map(self._expression, (node.test, node.yes, node.no)))
            case nodes.Logic():
                *first, joined = map(self._expression, node.operands)
                for operand in reversed(first):
                    joined = _connect(node.word, operand, joined)
                return joined
            case nodes.Call():
                function, arguments = self.function(node.function), [*map(self._expression, node.arguments)]
                if len(arguments) == 1:
                    return lambda names, run, only=arguments[0]: function(run, only(names, run))
                return lambda names, run: function(run, *[argument(names, run) for argument in arguments])
            case nodes.Comprehension(clauses=[_]) if not node.is_separate:
                return self._loop(node, "list")
            case nodes.Operation():
                return self._operation(node)
        return lambda names, run: run.evaluate(node, names)

    def _operation(self, node: nodes.Operation) -> Closure:
        name, builtin = node.name, BUILTINS[node.name]
        match name, node.operands:
            case "any" | "all", [nodes.Comprehension(clauses=[_], is_lazy=True) as loop]:
                return self._loop(loop, name)
            case _ if builtin.folds and not isinstance(node.operands[0], nodes.Comprehension):
                return lambda names, run: run.evaluate(node, names)
        operands = [self._expression(operand) for operand in node.operands]
        if name == "list":
            return lambda names, run: tuple([operand(names, run) for operand in operands])
        first, last = operands[0], operands[-1]
        if name in COMPARISONS and node.operands[0].type.family in _SIMPLE:
            if closure := _comparison(node, first, last):
                return closure
        elif name in ("+", "-", "*", "/"):
            return _arithmetic(name, first, last)
        elif name == "index" and node.operands[1].type.family in _SIMPLE:
            return lambda names, run: first(names, run)[last(names, run)]
        elif name == "not":
            return lambda names, run: not first(names, run)
        elif name == "len" and node.operands[0].type.family == "list":
            return lambda names, run: len(first(names, run))
        elif name in ("is", "is not") and isinstance(limit := node.operands[1], nodes.Constant):
            return lambda names, run: (_known(first(names, run)) is limit.value) is (name == "is")

        def operate(names: Names, run: Interpreter) -> Any:
            values = [operand(names, run) for operand in operands]
            if Choice in map(type, values) or (builtin.folds and type(values[0]) is not tuple):
                raise TypeError
            return _known(builtin.compute(run, *values))

        return operate

    def _loop(self, node: nodes.Comprehension, purpose: str) -> Closure:
        """The `list` that a comprehension with one clause makes, or `any` or `all` of it."""
        (clause,) = node.clauses
        items, element, target = self._expression(clause.items), self._expression(node.element), clause.target
        tests = nodes.Logic(node.span, node.type, "and", clause.tests)
        test = self._expression(tests) if clause.tests else None
        steps, is_name, is_list, ends_at = (
            node.size,
            isinstance(target, str),
            purpose == "list",
            purpose == "any",
        )

        def loop(names: Names, run: Interpreter) -> Any:
            values, inner, made = items(names, run), names.copy(), []
            run.spend(steps * len(values))
            for item in values:
                if is_name:
                    inner[target] = item
                else:
                    run.bind(target, item, inner, 0)
                if test is None or test(inner, run):
                    if is_list:
                        made.append(element(inner, run))
                    elif bool(element(inner, run)) is ends_at:
                        return ends_at
            return tuple(made) if is_list else not ends_at

        return loop


def _give_up(names: Names, run: Interpreter) -> Any:
    raise LookupError


def _known(value: Any) -> Any:
    if isinstance(value, Unknown):
        raise TypeError
    return value


def _is_field(node: nodes.Expression) -> bool:
    return (
        isinstance(node, nodes.Attribute) and type(node.owner) is nodes.Name and bool(node.owner.type.fields)
    )


def _fixed(node: nodes.Expression) -> tuple[Any] | None:
    """The value in a tuple of its own, if it is the same for every case."""
    match node:
        case nodes.Constant():
            return (node.value,)
        case nodes.Global():
            return (node.definition.value,)
        case nodes.Operation(name="list") if all(isinstance(item, nodes.Constant) for item in node.operands):
            return (tuple(value for item in node.operands for value in _fixed(item) or ()),)
    return None


def _constant(value: Any) -> Closure:
    return lambda names, run: value


def _choose(test: Closure, yes: Closure, no: Closure) -> Closure:
    return lambda names, run: yes(names, run) if test(names, run) else no(names, run)


def _connect(word: str, first: Closure, rest: Closure) -> Closure:
    if word == "and":
        return lambda names, run: first(names, run) and rest(names, run)
    return lambda names, run: first(names, run) or rest(names, run)


def _assign(node: nodes.Assign, value: Closure, rest: Closure) -> Closure:
    def assign(names: Names, run: Interpreter) -> Any:
        result = value(names, run)
        for target in node.targets:
            run.bind(target, result, names, 0)
        return rest(names, run)

    return assign


def _computed_once(function: nodes.Function, body: Closure) -> Callable[..., Any]:
    steps, parameters = function.size, function.parameters

    def call(run: Interpreter, *values: Any) -> Any:
        is_record = len(values) == 1 and type(values[0]) is dict
        key = (function, id(values[0])) if is_record else call_key(function, values)
        if (found := run.quick_results.get(key)) is None:
            run.spend(steps)
            names = {parameters[0]: values[0]} if is_record else dict(zip(parameters, values, strict=True))
            found = run.quick_results[key] = (body(names, run), values)
        return found[0]

    return call


def _comparison(node: nodes.Operation, left: Closure, right: Closure) -> Closure | None:
    test, (limit,) = COMPARISONS[node.name], _fixed(node.operands[1]) or (None,)
    if limit is None and node.name not in ("in", "not in"):
        return lambda names, run: test(left(names, run), right(names, run))
    if limit is None or (isinstance(limit, tuple | str) and len(limit) > _SHORT):
        return None
    match node.operands[0]:
        case nodes.Attribute(owner=nodes.Name(name=owner), name=name) if _is_field(node.operands[0]):
            return lambda names, run: test(names[owner][name], limit)
    return lambda names, run: test(left(names, run), limit)


def _arithmetic(sign: str, left: Closure, right: Closure) -> Closure:
    quick = _ARITHMETIC.get(sign)

    def evaluate(names: Names, run: Interpreter) -> Any:
        first, second = left(names, run), right(names, run)
        if type(first) is int and type(second) is int:
            if not quick:
                return Fraction(first, second) if first % second else first // second
            if -_LARGE < (result := quick(first, second)) < _LARGE:
                return result
        return calculate(run, sign, _known(first), _known(second))

    return evaluate
