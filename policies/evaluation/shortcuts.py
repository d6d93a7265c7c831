"""Closures that decide known facts many times as fast as the interpreter.

They only ever speed things up. A node with no shortcut here goes to the interpreter. A closure that meets an
unknown value, or fails in any other way, raises, and the interpreter then starts the outcome again.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

from .. import nodes
from .functions import BUILTINS
from .interpreter import Interpreter, Names, call_key
from .operators import ARITHMETIC, COMPARISONS
from .values import Choice, Stop, Unknown

Closure = Callable[[Names], Any]
GIVES_UP = (TypeError, AttributeError, LookupError, ValueError, ArithmeticError, RuntimeError, Stop)
_RUN = "the run"  # The names hold the interpreter under this key.
_SIMPLE = ("number", "date", "text")
_WHOLE = frozenset({int})
_LARGE = 10**60
_SHORT = 100  # Looking through a list or a text of up to this length is not worth counting.
_PLAIN = {
    "not": operator.not_,
    "len": len,
    "list": lambda *items: items,
    "is": lambda value, other: _known(value) is other,
    "is not": lambda value, other: _known(value) is not other,
}


class Shortcuts(dict[nodes.Function, Callable[..., Any]]):
    """Each function as one that takes the interpreter and the arguments, and may raise one of `GIVES_UP`."""

    def __missing__(self, function: nodes.Function) -> Callable[..., Any]:
        body = self._block(function.body, (lambda names: None) if function.may_end else _give_up)
        parameters = [*function.parameters]

        def call(run: Interpreter, *values: Any) -> Any:
            if (key := call_key(function, values)) not in run.quick_results:
                run.spend(function.size)
                names = {_RUN: run, **dict(zip(parameters, values, strict=True))}
                run.quick_results[key] = (body(names), values)
            return run.quick_results[key][0]

        def call_on_case(run: Interpreter, case: Any) -> Any:
            if function in (results := run.quick_results):  # There is only one case.
                return results[function]
            result = results[function] = body({parameters[0]: case, _RUN: run})
            return result

        self[function] = call_on_case if [*map(str, function.parameters.values())] == ["Case"] else call
        return self[function]

    def _block(self, statements: Sequence[nodes.Statement], rest: Closure) -> Closure:
        """Each statement's closure goes on to that of the next, so none need ask whether it returned."""
        for node in reversed(statements):
            match node:
                case nodes.Return():
                    rest = self._expression(node.value)
                case nodes.If():
                    yes = self._block(node.body, rest)
                    no = self._block(node.otherwise, rest)
                    rest = self._choose(node.test, yes, no)
                case nodes.Assign():
                    rest = _assign(node.targets, self._expression(node.value), rest)
        return rest

    def _choose(self, test: nodes.Expression, yes: Closure, no: Closure) -> Closure:
        """`not`, `and` and `or` in a test become jumps, and so need no closures of their own."""
        match test:
            case nodes.Operation(name="not", operands=[denied]):
                return self._choose(denied, no, yes)
            case nodes.Logic(word=word, operands=[first, *others]):
                for operand in reversed(others):
                    rest = self._choose(operand, yes, no)
                    yes, no = (rest, no) if word == "and" else (yes, rest)
                return self._choose(first, yes, no)
            case _ if field := _field(test):
                owner, name = field
                return lambda names: yes(names) if names[owner][name] else no(names)
        holds = self._expression(test)
        return lambda names: yes(names) if holds(names) else no(names)

    def _expression(self, node: nodes.Expression) -> Closure:
        match node:
            case _ if (value := _fixed(node)) is not None or isinstance(node, nodes.Constant):
                return lambda names: value
            case nodes.Name(name=name):
                return lambda names: names[name]
            case _ if field := _field(node):
                owner, name = field
                return lambda names: names[owner][name]
            case nodes.Attribute(name=name) if node.owner.type.fields:
                record = self._expression(node.owner)
                return lambda names: record(names)[name]
            case nodes.Either():
                return self._expression(node.chosen)
            case nodes.Choose():
                return self._choose(node.test, self._expression(node.yes), self._expression(node.no))
            case nodes.Logic():
                return self._connect(node.word, node.operands)
            case nodes.Call():
                call = self[node.function]
                arguments = [*map(self._expression, node.arguments)]
                if len(arguments) == 1:
                    return lambda names: call(names[_RUN], arguments[0](names))
                return lambda names: call(names[_RUN], *[argument(names) for argument in arguments])
            case nodes.Comprehension(clauses=[_]):
                return self._loop(node, "list")
            case nodes.Operation():
                return self._operation(node)
        return lambda names: names[_RUN].evaluate(node, names)

    def _connect(self, word: str, operands: Sequence[nodes.Expression]) -> Closure:
        if len(operands) == 1:
            return self._expression(operands[0])
        first, rest = self._expression(operands[0]), self._connect(word, operands[1:])
        if word == "and":
            return lambda names: first(names) and rest(names)
        return lambda names: first(names) or rest(names)

    def _operation(self, node: nodes.Operation) -> Closure:
        match node.name, node.operands:
            case "any" | "all", [nodes.Comprehension(clauses=[_], is_lazy=True) as loop]:
                return self._loop(loop, node.name)
        if node.name in ("<", "<=", ">", ">=") and any(map(_has_fractions, node.operands)):
            test = COMPARISONS[node.name]
            difference = self._ratio(replace(node, name="-"))
            return lambda names: test(difference(names)[0], 0)
        if _has_fractions(node):
            ratio = self._ratio(node)
            return lambda names: _quotient(*ratio(names))
        operands, plain = [*map(self._expression, node.operands)], _plain(node)
        if plain is None:
            return (_arithmetic if node.name in ("+", "-", "*") else _computed)(node.name, *operands)
        match operands, node.operands:
            case [only], _:
                return lambda names: plain(only(names))
            case [left, _], [first, last] if (limit := _fixed(last)) is not None:
                if field := _field(first):
                    owner, name = field
                    return lambda names: plain(names[owner][name], limit)
                return lambda names: plain(left(names), limit)
            case [_, right], [first, _] if (limit := _fixed(first)) is not None:
                return lambda names: plain(limit, right(names))
            case [left, right], _:
                return lambda names: plain(left(names), right(names))
        return lambda names: plain(*[operand(names) for operand in operands])

    def _ratio(self, node: nodes.Expression) -> Closure:
        """Gives a numerator and a positive denominator. Making a `Fraction` at each step is far slower."""
        if type(fixed := _fixed(node)) is Fraction:
            pair = fixed.as_integer_ratio()
            return lambda names: pair
        if not isinstance(node, nodes.Operation) or not _has_fractions(node):
            number = self._expression(node)
            return lambda names: number(names).as_integer_ratio()
        sign, (left, right) = node.name, map(self._ratio, node.operands)

        def ratio(names: Names) -> tuple[int, int]:
            (a, b), (c, d) = left(names), right(names)
            if sign == "*":
                above, below = a * c, b * d
            elif sign == "/":
                above, below = (a * d, b * c) if c > 0 else (-a * d, -b * c)
            else:
                above, below = a * d + c * b if sign == "+" else a * d - c * b, b * d
            if 0 < below < _LARGE and -_LARGE < above < _LARGE:
                return above, below
            raise OverflowError

        return ratio

    def _loop(self, node: nodes.Comprehension, purpose: str) -> Closure:
        """The `list` that a comprehension with one clause makes, or `any` or `all` of it."""
        (clause,), steps, is_list, is_any = node.clauses, node.size, purpose == "list", purpose == "any"
        items, element, target = self._expression(clause.items), self._expression(node.element), clause.target
        test = self._connect("and", clause.tests) if clause.tests else None

        def loop(names: Names) -> Any:
            values, inner, made = items(names), names.copy(), []
            names[_RUN].spend(steps * len(values))
            for item in values:
                if type(target) is str:
                    inner[target] = item
                else:
                    names[_RUN].bind(target, item, inner, 0)
                if test is None or test(inner):
                    if is_list:
                        made.append(element(inner))
                    elif (not element(inner)) is not is_any:
                        return is_any
            return tuple(made) if is_list else not is_any

        return loop


def _give_up(names: Names) -> Any:
    raise LookupError


def _known(value: Any) -> Any:
    if isinstance(value, Unknown | Stop):  # A comparison that fails gives its `Stop` as a value.
        raise TypeError
    return value


def _quotient(above: int, below: int) -> int | Fraction:
    return Fraction(above, below) if above % below else above // below


def _field(node: nodes.Expression) -> tuple[str, str] | None:
    """The two names in code such as `c.age`."""
    if isinstance(node, nodes.Attribute) and isinstance(node.owner, nodes.Name) and node.owner.type.fields:
        return node.owner.name, node.name
    return None


def _fixed(node: nodes.Expression) -> Any:
    """The value, if it is the same for every case. Or else None."""
    if isinstance(node, nodes.Operation) and node.name == "list":
        items = tuple(map(_fixed, node.operands))
        return None if None in items else items
    return node.definition.value if isinstance(node, nodes.Global) else getattr(node, "value", None)


def _has_fractions(node: nodes.Expression) -> bool:
    """Whether this is arithmetic that divides, or that has a decimal written in it."""
    if isinstance(node, nodes.Operation) and node.name in ("+", "-", "*", "/"):
        return node.name == "/" or any(map(_has_fractions, node.operands))
    return type(_fixed(node)) is Fraction


def _plain(node: nodes.Operation) -> Callable[..., Any] | None:
    """Python's own form of the operation, if that raises on an unknown value and is always quick."""
    match node.name, node.operands:
        case "in" | "not in", [_, items] if len(_fixed(items) or range(_SHORT)) >= _SHORT:
            return None
        case name, [value, _] if name in COMPARISONS and value.type.family in _SIMPLE:
            return COMPARISONS[name]
        case "index", [_, key] if key.type.family in _SIMPLE:
            return operator.getitem
    return _PLAIN.get(node.name) or BUILTINS[node.name].plain


def _assign(targets: Sequence[nodes.Target], value: Closure, rest: Closure) -> Closure:
    def assign(names: Names) -> Any:
        result = value(names)
        for target in targets:
            if type(target) is str:
                names[target] = result
            else:
                names[_RUN].bind(target, result, names, 0)
        return rest(names)

    return assign


def _computed(name: str, *operands: Closure) -> Closure:
    compute, folds = BUILTINS[name].compute, BUILTINS[name].folds
    own = {"sum": sum, "min": min, "max": max}.get(name) if len(operands) == 1 else None

    def computed(names: Names) -> Any:
        values = [operand(names) for operand in operands]
        if own and _WHOLE.issuperset(map(type, values[0])):
            return own(values[0])
        if Choice in map(type, values) or (folds and type(values[0]) is not tuple):
            raise TypeError
        return _known(compute(names[_RUN], *values))

    return computed


def _arithmetic(sign: str, left: Closure, right: Closure) -> Closure:
    quick = ARITHMETIC[sign]

    def evaluate(names: Names) -> Any:
        first, second = left(names), right(names)
        if type(first) is int and type(second) is int and -_LARGE < (result := quick(first, second)) < _LARGE:
            return result
        return names[_RUN].calculate(_known(first), sign, _known(second))

    return evaluate
