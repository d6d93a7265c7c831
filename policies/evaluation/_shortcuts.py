"""Single closures for the commonest patterns, such as `c.age >= 18`, which halve the time of a case.

Each gives way to the general closure when it meets anything but known values. Evaluating has no effects, so
starting again is safe.
"""

import ast
from datetime import date
from fractions import Fraction
from typing import Any

from ._comparisons import COMPARISONS
from ._expressions import SIGNS, Evaluate, Names, literal_value
from ._run import Run
from ._statements import Compiler
from ._values import Unknown

_SIMPLE = frozenset({bool, int, Fraction, str, date})
_NOT_FIXED = object()


class QuickCompiler(Compiler):
    def _Attribute(self, node: ast.Attribute) -> Evaluate:
        general = super()._Attribute(node)
        if not isinstance(node.value, ast.Name):
            return general
        owner, field = node.value.id, node.attr

        def read(names: Names, run: Run) -> Any:
            try:
                return names[owner][field]
            except (KeyError, TypeError):
                return general(names, run)

        return read

    def _Compare(self, node: ast.Compare) -> Evaluate:
        general = super()._Compare(node)
        signs = [SIGNS[type(sign)] for sign in node.ops]
        if len(signs) == 2 and {"<", "<=", ">", ">="}.issuperset(signs) and _is_field(node.comparators[0]):
            low, high = self._fixed(node.left), self._fixed(node.comparators[1])
            if _NOT_FIXED not in (low, high):
                return _between(low, signs[0], self.expression(node.comparators[0]), signs[1], high, general)
        limit = self._fixed(node.comparators[0])
        if len(signs) > 1 or limit is _NOT_FIXED:
            return general
        left = node.left
        if _is_field(left):
            return _field_against(left, signs[0], limit, general)
        is_ratio = isinstance(left, ast.BinOp) and isinstance(left.op, ast.Div) and type(limit) is Fraction
        if is_ratio and isinstance(left, ast.BinOp) and _is_field(left.left) and _is_field(left.right):
            return _ratio_against(
                self.expression(left.left), self.expression(left.right), signs[0], limit, general
            )
        return general

    def _fixed(self, node: ast.expr) -> Any:
        """The value of a constant, or of a short list of them."""
        value = _NOT_FIXED
        if isinstance(node, ast.Constant):
            value = literal_value(node)
        elif isinstance(node, ast.Name) and node.id not in self.local_names:
            value = self.constants.get(node.id, _NOT_FIXED)
        elif isinstance(node, ast.Tuple | ast.List):
            value = tuple(map(self._fixed, node.elts))
        if type(value) is str and len(value) > 100:
            return _NOT_FIXED
        is_short_list = type(value) is tuple and len(value) < 30 and _SIMPLE.issuperset(map(type, value))
        return value if value is None or type(value) in _SIMPLE or is_short_list else _NOT_FIXED


def _is_field(node: ast.expr) -> bool:
    """Whether the code is a name, or a field of one."""
    return isinstance(node.value if isinstance(node, ast.Attribute) else node, ast.Name)


def _field_against(node: Any, sign: str, limit: Any, general: Evaluate) -> Evaluate:
    name: Any = node.value if isinstance(node, ast.Attribute) else node
    owner, field = name.id, getattr(node, "attr", None)
    test, is_same = COMPARISONS.get(sign), sign == "is"

    def compare(names: Names, run: Run) -> Any:
        try:
            value = names[owner][field] if field else names[owner]
            if test:
                return test(value, limit)
            if not isinstance(value, Unknown):
                return (value is limit) is is_same
        except (KeyError, TypeError):
            pass
        return general(names, run)

    return compare


def _between(low: Any, first: str, read: Evaluate, second: str, high: Any, general: Evaluate) -> Evaluate:
    above, below = COMPARISONS[first], COMPARISONS[second]

    def compare(names: Names, run: Run) -> Any:
        value = read(names, run)
        try:
            return above(low, value) and below(value, high)
        except TypeError:
            return general(names, run)

    return compare


def _ratio_against(
    top: Evaluate, bottom: Evaluate, sign: str, limit: Fraction, general: Evaluate
) -> Evaluate:
    """Multiplying out is exact too, and far quicker than making a fraction."""
    test, numerator, denominator = COMPARISONS.get(sign), limit.numerator, limit.denominator

    def compare(names: Names, run: Run) -> Any:
        dividend, divisor = top(names, run), bottom(names, run)
        if type(dividend) is int and type(divisor) is int and divisor > 0 and test and "in" not in sign:
            return test(dividend * denominator, numerator * divisor)
        return general(names, run)

    return compare
