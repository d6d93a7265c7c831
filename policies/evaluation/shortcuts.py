"""Closures that decide known facts many times as fast as the interpreter.

They only ever speed things up. A node with no shortcut here goes to the interpreter. A closure that meets an
unknown value, or fails in any other way, raises, and the interpreter then starts the outcome again.
"""

import operator
from collections.abc import Callable, Sequence
from datetime import date
from fractions import Fraction
from typing import Any

from .. import nodes
from .arithmetic import calculate
from .comparisons import COMPARISONS
from .functions import BUILTINS
from .interpreter import Interpreter, Names, call_key
from .values import Choice, OutOfSteps, Stop, Unknown

Closure = Callable[[Names, Interpreter], Any]
GIVES_UP = (
    TypeError,
    AttributeError,
    LookupError,
    ValueError,
    ArithmeticError,
    RecursionError,
    Stop,
    OutOfSteps,
)
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_SIMPLE = ("number", "date", "text")
_FOLDS = {"sum": sum, "min": min, "max": max}
_WHOLE, _WHOLE_OR_DATE = frozenset({int}), frozenset({int, date})
_LARGE = 10**60
_SHORT = 100  # Comparing with a list or a text of up to this length is not worth counting.


class Shortcuts(dict[nodes.Function, Closure]):
    """Each function as a closure that takes its arguments as the names. It is compiled when first needed."""

    def __missing__(self, node: nodes.Function) -> Closure:
        self[node] = self._block(node.body, _constant(None) if node.may_end else _give_up)
        return self[node]

    def call(self, function: nodes.Function, case: Any, run: Any) -> Any:
        if function not in (results := run.quick_results):
            results[function] = self[function]({function.parameters[0]: case}, run)
        return results[function]

    def _block(self, statements: Sequence[nodes.Statement], rest: Closure) -> Closure:
        """Each statement's closure goes on to that of the next, so none need ask whether it returned."""
        for node in reversed(statements):
            match node:
                case nodes.Return():
                    rest = self._expression(node.value)
                case nodes.If():
                    rest = self._choose(
                        node.test, self._block(node.body, rest), self._block(node.otherwise, rest)
                    )
                case nodes.Assign():
                    rest = _assign(node.targets, self._expression(node.value), rest)
        return rest

    def _choose(self, test: nodes.Expression, yes: Closure, no: Closure) -> Closure:
        match test:
            case nodes.Operation(name="not", operands=[denied]):
                return self._choose(denied, no, yes)
            case _ if field := _field(test):
                owner, name = field
                return lambda names, run: yes(names, run) if names[owner][name] else no(names, run)
        holds = self._expression(test)
        return lambda names, run: yes(names, run) if holds(names, run) else no(names, run)

    def _expression(self, node: nodes.Expression) -> Closure:
        match node:
            case _ if fixed := _fixed(node):
                return _constant(*fixed)
            case _ if field := _field(node):
                owner, name = field
                return lambda names, run: names[owner][name]
            case nodes.Name(name=name):
                return lambda names, run: names[name]
            case nodes.Attribute(name=name) if node.owner.type.kind == "record":
                record = self._expression(node.owner)
                return lambda names, run: record(names, run)[name]
            case nodes.Either():
                return self._expression(node.chosen)
            case nodes.Choose():
                return self._choose(node.test, self._expression(node.yes), self._expression(node.no))
            case nodes.Logic():
                *first, joined = map(self._expression, node.operands)
                for operand in reversed(first):
                    joined = _connect(node.word, operand, joined)
                return joined
            case nodes.Call():
                return self._call(node)
            case nodes.Comprehension(clauses=[_]):
                return self._loop(node, "list")
            case nodes.Operation():
                return self._operation(node)
        return lambda names, run: run.evaluate(node, names)

    def _call(self, node: nodes.Call) -> Closure:
        function, body, arguments = (
            node.function,
            self[node.function],
            [*map(self._expression, node.arguments)],
        )
        steps, parameters = function.size, function.parameters

        def call(names: Names, run: Interpreter) -> Any:
            values = [argument(names, run) for argument in arguments]
            if (found := run.quick_results.get(key := call_key(function, values))) is None:
                run.spend(steps)
                found = run.quick_results[key] = (
                    body(dict(zip(parameters, values, strict=True)), run),
                    values,
                )
            return found[0]

        match node.arguments:
            case [nodes.Name(name=name) as case] if case.type.name == "Case":

                def call_on_case(names: Names, run: Interpreter) -> Any:
                    if function not in (results := run.quick_results):  # There is only one case.
                        results[function] = body({parameters[0]: names[name]}, run)
                    return results[function]

                return call_on_case
        return call

    def _operation(self, node: nodes.Operation) -> Closure:
        name, builtin = node.name, BUILTINS[node.name]
        match name, node.operands:
            case "any" | "all", [nodes.Comprehension(clauses=[_], is_lazy=True) as loop]:
                return self._loop(loop, name)
            case _ if builtin.folds and not isinstance(node.operands[0], nodes.Comprehension):
                return lambda names, run: run.evaluate(node, names)
            case "<" | "<=" | ">" | ">=", sides if any(map(_has_fractions, sides)):
                return _compared_ratios(COMPARISONS[name], *map(self._ratio, sides))
            case _ if _has_fractions(node):
                return _as_number(self._ratio(node))
        operands = [self._expression(operand) for operand in node.operands]
        if name == "list":
            return lambda names, run: tuple([operand(names, run) for operand in operands])
        first, last, family = operands[0], operands[-1], node.operands[0].type.family
        if name in COMPARISONS and family in _SIMPLE and (closure := _comparison(node, first, last)):
            return closure
        if name in _ARITHMETIC:
            return _arithmetic(name, first, last)
        if name == "index" and node.operands[1].type.family in _SIMPLE:
            return lambda names, run: first(names, run)[last(names, run)]
        if name == "not":
            return lambda names, run: not first(names, run)
        if name == "len" and family == "list":
            return lambda names, run: len(first(names, run))
        if name in ("is", "is not") and isinstance(limit := node.operands[1], nodes.Constant):
            return lambda names, run: (_known(first(names, run)) is limit.value) is (name == "is")

        plain, fold = builtin.plain, _FOLDS.get(name) if len(operands) == 1 else None

        def operate(names: Names, run: Interpreter) -> Any:
            values = [operand(names, run) for operand in operands]
            if plain and _WHOLE_OR_DATE.issuperset(map(type, values)):
                return plain(*values)
            if fold and _WHOLE.issuperset(map(type, values[0])):
                return fold(values[0])
            if Choice in map(type, values) or (builtin.folds and type(values[0]) is not tuple):
                raise TypeError
            return _known(builtin.compute(run, *values))

        return operate

    def _ratio(self, node: nodes.Expression) -> Closure:
        """Gives a numerator and a positive denominator. Making a `Fraction` at each step is far slower."""
        if fixed := _fixed(node):
            return (
                _constant(fixed[0].as_integer_ratio()) if isinstance(fixed[0], int | Fraction) else _give_up
            )
        if not isinstance(node, nodes.Operation) or not _has_fractions(node):
            number = self._expression(node)
            return lambda names, run: number(names, run).as_integer_ratio()
        sign, (left, right) = node.name, map(self._ratio, node.operands)

        def ratio(names: Names, run: Interpreter) -> tuple[int, int]:
            (a, b), (c, d) = left(names, run), right(names, run)
            if sign == "*":
                above, below = a * c, b * d
            elif sign == "/":
                above, below = (a * d, b * c) if c > 0 else (-a * d, -b * c)
            else:
                above, below = a * d + c * b if sign == "+" else a * d - c * b, b * d
            if 0 < below < _LARGE > abs(above):
                return above, below
            raise OverflowError

        return ratio

    def _loop(self, node: nodes.Comprehension, purpose: str) -> Closure:
        """The `list` that a comprehension with one clause makes, or `any` or `all` of it."""
        (clause,) = node.clauses
        items, element, target = self._expression(clause.items), self._expression(node.element), clause.target
        test = (
            self._expression(nodes.Logic(node.span, node.type, "and", clause.tests)) if clause.tests else None
        )
        steps, is_name, is_list, is_any = (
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
                    elif (not element(inner, run)) is not is_any:
                        return is_any
            return tuple(made) if is_list else not is_any

        return loop


def _give_up(names: Names, run: Interpreter) -> Any:
    raise LookupError


def _known(value: Any) -> Any:
    if isinstance(value, Unknown):
        raise TypeError
    return value


def _field(node: nodes.Expression) -> tuple[str, str] | None:
    """The two names in code such as `c.age`."""
    if isinstance(node, nodes.Attribute) and isinstance(node.owner, nodes.Name) and node.owner.type.fields:
        return node.owner.name, node.name
    return None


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


def _has_fractions(node: nodes.Expression) -> bool:
    """Whether this is arithmetic that divides, or that has a decimal written in it."""
    if isinstance(node, nodes.Operation) and node.name in ("+", "-", "*", "/"):
        return node.name == "/" or any(map(_has_fractions, node.operands))
    return type(*_fixed(node) or [None]) is Fraction


def _constant(value: Any) -> Closure:
    return lambda names, run: value


def _connect(word: str, first: Closure, rest: Closure) -> Closure:
    if word == "and":
        return lambda names, run: first(names, run) and rest(names, run)
    return lambda names, run: first(names, run) or rest(names, run)


def _assign(targets: Sequence[nodes.Target], value: Closure, rest: Closure) -> Closure:
    def assign(names: Names, run: Interpreter) -> Any:
        result = value(names, run)
        for target in targets:
            run.bind(target, result, names, 0)
        return rest(names, run)

    return assign


def _comparison(node: nodes.Operation, left: Closure, right: Closure) -> Closure | None:
    test, (limit,) = COMPARISONS[node.name], _fixed(node.operands[1]) or (None,)
    if limit is None and node.name not in ("in", "not in"):
        if (fixed := _fixed(node.operands[0])) and (field := _field(node.operands[1])):
            (least,), (owner, name) = fixed, field
            return lambda names, run: test(least, names[owner][name])
        return lambda names, run: test(left(names, run), right(names, run))
    if limit is None or (isinstance(limit, tuple | str) and len(limit) > _SHORT):
        return None
    if field := _field(node.operands[0]):
        owner, name = field
        return lambda names, run: test(names[owner][name], limit)
    return lambda names, run: test(left(names, run), limit)


def _compared_ratios(test: Callable[[int, int], bool], left: Closure, right: Closure) -> Closure:
    def compare(names: Names, run: Interpreter) -> bool:
        (a, b), (c, d) = left(names, run), right(names, run)
        return test(a * d, c * b)

    return compare


def _as_number(ratio: Closure) -> Closure:
    def number(names: Names, run: Interpreter) -> int | Fraction:
        above, below = ratio(names, run)
        return Fraction(above, below) if above % below else above // below

    return number


def _arithmetic(sign: str, left: Closure, right: Closure) -> Closure:
    quick = _ARITHMETIC[sign]

    def evaluate(names: Names, run: Interpreter) -> Any:
        first, second = left(names, run), right(names, run)
        if type(first) is int and type(second) is int and -_LARGE < (result := quick(first, second)) < _LARGE:
            return result
        return calculate(run, sign, _known(first), _known(second))

    return evaluate
