"""Turns a trace into an explanation in words."""

import ast
from collections.abc import Mapping, Sequence
from datetime import date
from fractions import Fraction
from functools import lru_cache
from typing import Any

from ._comments import Comment
from ._decision import Condition, Explanation, Value
from ._tracing import Test, Trace
from .cells import plain_value, write_value
from .evaluation import SIGNS, Unknown

_MOST_SHOWN = 200
_OPPOSITES = {"<": ">=", "<=": ">", "==": "!=", "in": "not in", "is": "is not"}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_FOR_DATES = {"<": "before", "<=": "on or before", ">": "after", ">=": "on or after"}
_WORDS = {
    **{"<": "less than", "<=": "at most", ">": "more than", ">=": "at least"},
    **{"!=": "not", "is not": "not", "in": "one of", "not in": "not one of"},
}


def explanation_of(trace: Trace, comments: Mapping[int, Sequence[Comment]], line: int | None) -> Explanation:
    lines = tuple(dict.fromkeys(trace.lines))
    named = (Value(_code(node), plain_value(v), node.lineno) for node, v in trace.values if _can_show(v))
    values = {(value.name, value.line, repr(value.value)): value for value in named}
    conditions = {c.sentence: c for c in map(_condition, trace.tests[-_MOST_SHOWN:]) if c}
    sources = tuple(comment for reached in lines for comment in comments.get(reached, ()))
    return Explanation(
        sources, lines, line, tuple(values.values())[-_MOST_SHOWN:], tuple(conditions.values())
    )


@lru_cache(maxsize=4096)
def _code(node: ast.expr) -> str:
    return ast.unparse(node)


def _can_show(value: Any, depth: int = 0) -> bool:
    if type(value) is tuple:
        return len(value) <= 30 and depth < 2 and all(_can_show(item, depth + 1) for item in value)
    if type(value) in (int, Fraction):
        return abs(value) < 10**100
    return not isinstance(value, Unknown | dict) and (type(value) is not str or len(value) < 500)


def _condition(test: Test) -> Condition | None:
    line = test.node.lineno
    shown = [(path or _code(node), value) for node, value, path in test.operands if not _is_written_out(node)]
    values = {name: value for name, value in (*shown, *test.facts) if _can_show(value)}
    sentence = _sentence(test)
    if sentence is None:
        return None
    behind = [f"{name} is {write_value(value)}" for name, value in values.items() if name not in dict(shown)]
    sentence += f" ({', '.join(behind)})" if behind else ""
    listed = tuple(Value(name, plain_value(value), line) for name, value in values.items())
    return Condition(line, _code(test.node), test.holds, listed, sentence)


@lru_cache(maxsize=4096)
def _is_written_out(node: ast.expr) -> bool:
    """Whether the code is a value itself, such as `-5`, `("a", "b")` or `date(2004, 1, 1)`."""
    return all(part.id == "date" for part in ast.walk(node) if isinstance(part, ast.Name))


def _sentence(test: Test) -> str | None:
    if any(isinstance(value, Unknown) for _, value, _ in test.operands):
        return None
    if not isinstance(test.node, ast.Compare):
        return f"{test.operands[0][2] or _code(test.node)} is {write_value(test.holds)}"
    signs = [SIGNS[type(sign)] for sign in test.node.ops]
    links = list(zip(test.operands, signs, test.operands[1:], strict=False))
    if not test.holds:
        left, sign, right = next((link for link in links if not _is_in_order(*link)), links[-1])
        links = [(left, _OPPOSITES[sign], right)]
    return " and ".join(_link(*link) for link in links)


def _is_in_order(left: tuple[Any, ...], sign: str, right: tuple[Any, ...]) -> bool:
    """Whether a link of a chain such as `5 <= x <= 9` holds, as far as can be told simply."""
    if sign not in _MIRRORED or not _can_show(left[1]) or not _can_show(right[1]):
        return True
    return left[1] == right[1] and "=" in sign or (left[1] < right[1] if "<" in sign else left[1] > right[1])


def _link(left: tuple[Any, ...], sign: str, right: tuple[Any, ...]) -> str:
    is_limit = _is_written_out(left[0]) or _code(left[0]).isupper()
    if is_limit and not sign.endswith("in"):
        left, sign, right = right, _MIRRORED.get(sign, sign), left
    (node, value, path), (limit_node, limit, limit_path) = left, right
    name = path or _code(node)
    if limit is None and sign in ("is not", "!=") and not _can_show(value):
        return f"{name} is given"
    found = f"{name} is {write_value(value)}" if _can_show(value) and not _is_written_out(node) else name
    written = write_value(limit) if _can_show(limit) else _code(limit_node)
    if _can_show(limit) and not _is_written_out(limit_node):
        written = f"{limit_path or _code(limit_node)} ({written})"
    if sign in ("==", "is"):
        return found if _is_written_out(limit_node) and found != name else f"{name} is the same as {written}"
    words = _FOR_DATES.get(sign) if isinstance(value, date) else None
    return f"{found}{', which' if found != name else ''} is {words or _WORDS[sign]} {written}"
