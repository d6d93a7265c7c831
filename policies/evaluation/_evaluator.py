"""The evaluator for code that declares no types."""

import ast
from collections.abc import Mapping
from typing import Any

from .._types import ANY, Type
from ._calls import Calls
from ._comparisons import compare
from ._run import Run
from ._values import Stop, leaves


class Evaluator(Run):
    """Evaluates single expressions of the policy language over known and unknown values."""

    def unknown(self, name: str, type: Type = ANY) -> Any:
        """A value of which only the type is known."""
        return self.unknown_of(type, self.fact, name)

    def evaluate(self, node: ast.expr, names: Mapping[str, Any]) -> Any:
        """The value of an expression.

        Raises:
            Stop: If it is outside the language, or if it fails for some values of the unknowns.
        """
        value = self.conclude(lambda: Calls({}).expression(node)(dict(names), self))
        for leaf in leaves(value):
            if type(leaf) is Stop:
                raise Stop(leaf.reason, leaf.line, "undecided" if leaf.kind == "undecided" else "error")
        return value

    def compare(self, sign: str, left: Any, right: Any) -> Any:
        return self.settle(compare(self, sign, left, right), 0)

    def possible(self, value: Any) -> list[Any]:
        return list(leaves(value))
