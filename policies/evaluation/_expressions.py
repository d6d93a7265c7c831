"""Turns expressions into closures. Each tries plain Python first, and reasons only if that fails."""

import ast
import operator
from collections.abc import Callable, Iterable
from datetime import date
from fractions import Fraction
from functools import partial
from typing import Any

from ._arithmetic import TOO_LARGE, calculate, exact
from ._comparisons import COMPARISONS, attribute, compare, look_up
from ._functions import make_table, take_slice, without_repeats
from ._lists import collect, items_of
from ._run import FAILED, Run
from ._values import NUMBERS, Choice, Stop, Unknown

Names = dict[Any, Any]
Evaluate = Callable[[Names, Run], Any]

SIGNS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"},
    **{ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
    **{ast.In: "in", ast.NotIn: "not in", ast.Is: "is", ast.IsNot: "is not"},
}
_NEVER_FAILING = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_WRITTEN = (bool, int, float, Fraction, str, date, type(None))
_HEAVY = frozenset({tuple, dict})  # Comparing these takes time that grows with their size.


def literal_value(node: ast.Constant) -> Any:
    """The value as it is written, so that `0.1` is exactly a tenth."""
    return exact(Fraction(repr(node.value))) if type(node.value) is float else node.value


def unsupported(node: ast.AST) -> Stop:
    return Stop(f"`{ast.unparse(node)[:60]}` is not in the policy language.", getattr(node, "lineno", None))


class Expressions:
    """A method `_Name` compiles the syntax node `Name`."""

    def __init__(self, constants: Names) -> None:
        self.constants = constants
        self.local_names: set[str] = set()

    def expression(self, node: ast.expr) -> Evaluate:
        method = getattr(self, f"_{type(node).__name__}", None)
        if method is None:
            raise unsupported(node)
        return method(node)

    def operation(self, node: ast.expr, function: Callable[..., Any], *operands: Evaluate) -> Evaluate:
        """`function(run, *values)`, for each of the values that the operands may turn out to have."""
        line = node.lineno

        def operate(names: Names, run: Run) -> Any:
            values = [each(names, run) for each in operands]
            try:
                is_split = Choice in map(type, values)
                result = run.apply(partial(function, run), *values) if is_split else function(run, *values)
            except Stop as stop:
                result = stop
            return result if type(result) is int else run.settle(result, line)

        return operate

    def _Constant(self, node: ast.Constant) -> Evaluate:
        if type(node.value) not in _WRITTEN or node.value == float("inf"):
            raise unsupported(node)
        value = literal_value(node)
        return lambda names, run: value

    def _Name(self, node: ast.Name) -> Evaluate:
        name, constants = node.id, self.constants
        if name in constants and name not in self.local_names:
            value = constants[name]
            return lambda names, run: value

        def read(names: Names, run: Run) -> Any:
            try:
                return names[name]
            except KeyError:
                stop = Stop(f"`{name}` is used before it has a value.", node.lineno, "unset")
            if (name,) in names:  # It was named in only one arm of an `if` whose test is unknown.
                is_named, value = names[name,]
                run.stop_if(run.negate(is_named), stop)
                return value
            if name in constants:
                return constants[name]
            raise stop

        return read

    def _Attribute(self, node: ast.Attribute) -> Evaluate:
        owner, name, line = self.expression(node.value), node.attr, node.lineno

        def read(names: Names, run: Run) -> Any:
            value = owner(names, run)
            try:
                return value[name]
            except (TypeError, KeyError):
                return run.settle(run.apply(partial(attribute, run), value, name), line)

        return read

    def _Subscript(self, node: ast.Subscript) -> Evaluate:
        container, line = self.expression(node.value), node.lineno
        if isinstance(node.slice, ast.Slice):
            limits = (node.slice.lower, node.slice.upper, node.slice.step)
            return self.operation(node, take_slice, container, *(self.optional(limit) for limit in limits))
        index = self.expression(node.slice)

        def read(names: Names, run: Run) -> Any:
            items, key = container(names, run), index(names, run)
            if type(key) is tuple:
                run.weigh(key)
            try:
                return items[key]
            except (TypeError, LookupError):
                return run.settle(run.apply(partial(look_up, run), items, key), line)

        return read

    def optional(self, node: ast.expr | None, default: Any = None) -> Evaluate:
        return self.expression(node) if node else lambda names, run: default

    def _BinOp(self, node: ast.BinOp) -> Evaluate:
        if type(node.op) not in SIGNS:
            raise unsupported(node)
        return _arithmetic(
            SIGNS[type(node.op)], self.expression(node.left), self.expression(node.right), node
        )

    def _UnaryOp(self, node: ast.UnaryOp) -> Evaluate:
        operand = self.expression(node.operand)
        if isinstance(node.op, ast.Invert):
            raise unsupported(node)
        if not isinstance(node.op, ast.Not):
            return _arithmetic(
                "-" if isinstance(node.op, ast.USub) else "+", self.optional(None, 0), operand, node
            )

        def negate(names: Names, run: Run) -> Any:
            value = operand(names, run)
            return not value if type(value) is bool else run.negate(value)

        return negate

    def _BoolOp(self, node: ast.BoolOp) -> Evaluate:
        first, *rest = map(self.expression, node.values)
        goes_on, ends = isinstance(node.op, ast.And), isinstance(node.op, ast.Or)

        def connect(names: Names, run: Run) -> Any:
            value = first(names, run)
            for operand in rest:
                if value is goes_on:
                    value = operand(names, run)
                    continue
                condition = value is not ends and (run.truth(value) if goes_on else run.negate(value))
                if condition is False:
                    break
                following = run.assuming(condition, operand, names, run)
                value = value if following is FAILED else run.choose(condition, following, value)
            return value

        return connect

    def _IfExp(self, node: ast.IfExp) -> Evaluate:
        test, body, otherwise = map(self.expression, (node.test, node.body, node.orelse))

        def choose(names: Names, run: Run) -> Any:
            condition = test(names, run)
            if type(condition) is not bool:
                condition = run.truth(condition)
            if type(condition) is bool:
                return body(names, run) if condition else otherwise(names, run)
            yes = run.assuming(condition, body, names, run)
            no = run.assuming(run.negate(condition), otherwise, names, run)
            if yes is FAILED and no is FAILED:
                raise Stop("Neither side of the `if` has a value.", node.lineno, "noted")
            return no if yes is FAILED else yes if no is FAILED else run.choose(condition, yes, no)

        return choose

    def _Compare(self, node: ast.Compare) -> Evaluate:
        first, second, *others = map(self.expression, (node.left, *node.comparators))
        test, *tests = (_comparison(SIGNS[type(sign)], node.lineno) for sign in node.ops)
        if not others:
            return lambda names, run: test(run, first(names, run), second(names, run))

        def chain(names: Names, run: Run) -> Any:
            result = test(run, first(names, run), left := second(names, run))
            for next_test, operand in zip(tests, others, strict=True):
                if result is False or (right := run.assuming(result, operand, names, run)) is FAILED:
                    break
                holds = run.assuming(result, next_test, run, left, right)
                result, left = holds if result is True else run.both(result, holds is FAILED or holds), right
            return result

        return chain

    def _List(self, node: ast.List | ast.Tuple | ast.Set) -> Evaluate:
        if all(isinstance(item, ast.Constant) for item in node.elts):
            values = tuple(
                self._Constant(item)({}, Run()) for item in node.elts if isinstance(item, ast.Constant)
            )
            return lambda names, run: values
        if not any(isinstance(item, ast.Starred) for item in node.elts):
            items = [self.expression(item) for item in node.elts]
            return lambda names, run: tuple([item(names, run) for item in items])
        parts = [
            (True, self.expression(item.value))
            if isinstance(item, ast.Starred)
            else (False, self.expression(item))
            for item in node.elts
        ]

        def spread(names: Names, run: Run) -> Iterable[Any]:
            for is_starred, part in parts:
                for item in (
                    items_of(run, part(names, run), node.lineno) if is_starred else [part(names, run)]
                ):
                    run.spend(1)
                    yield item

        return lambda names, run: run.settle(collect(run, spread(names, run)), node.lineno)

    _Tuple = _List

    def _Set(self, node: ast.Set) -> Evaluate:
        return self.operation(node, without_repeats, self._List(node))

    def _Dict(self, node: ast.Dict) -> Evaluate:
        if None in node.keys:
            raise unsupported(node)
        entries = [
            (self.optional(key), self.expression(value))
            for key, value in zip(node.keys, node.values, strict=True)
        ]

        def pairs(names: Names, run: Run) -> Any:
            return tuple([(key(names, run), value(names, run)) for key, value in entries])

        return self.operation(node, make_table, pairs)


def _arithmetic(sign: str, left: Evaluate, right: Evaluate, node: ast.expr) -> Evaluate:
    quick, line = _NEVER_FAILING.get(sign), node.lineno

    def evaluate(names: Names, run: Run) -> Any:
        first, second = left(names, run), right(names, run)
        if type(first) is int and type(second) is int:
            if quick:
                if abs(result := quick(first, second)) < TOO_LARGE:
                    return result
            elif sign == "/" and second:
                return Fraction(first, second) if first % second else first // second
        elif quick and type(first) in NUMBERS and type(second) in NUMBERS:
            result = quick(first, second)
            if abs(result.numerator) < TOO_LARGE > result.denominator:
                return result.numerator if result.denominator == 1 else result
        return run.settle(run.apply(partial(calculate, run, sign), first, second), line)

    return evaluate


def _comparison(sign: str, line: int) -> Callable[[Run, Any, Any], Any]:
    def identity(run: Run, left: Any, right: Any) -> Any:
        if isinstance(left, Unknown) or isinstance(right, Unknown):
            return compare(run, sign, left, right)
        return (left is right) is (sign == "is")

    def test(run: Run, left: Any, right: Any) -> Any:
        if searches and type(right) in (tuple, str):
            run.spend(len(right) // 4)
        if type(left) in _HEAVY:
            run.weigh(right if type(right) is tuple else left)
        try:
            return quick(left, right)
        except TypeError:
            return run.settle(compare(run, sign, left, right), line)

    if sign not in COMPARISONS:
        return identity
    quick, searches = COMPARISONS[sign], sign.endswith("in")
    return test
