"""The expressions of a policy, reduced to a few operators."""

import ast
import keyword
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .._listing import CODE_TOKEN, is_code_name, outside_brackets

MAX_TERM_TOKENS = 1_000

_LOOSE_SIGNS = {"&&": "and", "&": "and", "||": "or", "|": "or", "!": "not", "~": "not", "=": "=="}
_LOOSE_SIGNS |= {"≥": ">=", "≤": "<=", "≠": "!=", "$": "", "£": "", "€": ""}
_TRUTH_TEXTS = {"yes": True, "true": True, "no": False, "false": False, "unknown": None}
_ARITHMETIC_SIGNS = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
}


class PolicyTerm(NamedTuple):
    """An operator and its operands. `value` holds a constant, or a name as it was spelled.

    A "doubt" is code that could not be read; its operands are the names that it mentions.
    """

    operator: str
    operands: tuple["PolicyTerm", ...] = ()
    value: Any = None

    @property
    def is_quantity(self) -> bool:
        """Whether this is plainly a number or a text, and so no truth value."""
        if self.operator == "if":
            return any(branch.is_quantity for branch in self.operands[1:])
        if self.operator == "constant":
            return isinstance(self.value, str | float)
        return self.operator in (*_ARITHMETIC_SIGNS.values(), "min", "max", "len")

    def walk(self) -> Iterator["PolicyTerm"]:
        waiting: list[PolicyTerm] = [self]
        while waiting:
            yield (term := waiting.pop())
            waiting.extend(reversed(term.operands))

    def names(self) -> list[str]:
        return [term.value for term in self.walk() if term.operator == "name"]


def constant_term(value: Any) -> PolicyTerm:
    return PolicyTerm("constant", value=value)


def doubtful_term(tokens: Sequence[str] = ()) -> PolicyTerm:
    return PolicyTerm("doubt", tuple(PolicyTerm("name", value=word) for word in tokens if is_code_name(word)))


def read_policy_term(tokens: Sequence[str]) -> PolicyTerm:
    if len(tokens) == 1 and is_code_name(tokens[0]):
        return PolicyTerm("name", value=tokens[0])
    if len(tokens) > MAX_TERM_TOKENS:
        return doubtful_term(tokens)
    try:
        source = " ".join(_python_token(token) for token in _without_thousands_commas(tokens))
        return _term_of_node(ast.parse(source.strip(), mode="eval").body)
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
        return doubtful_term(tokens)


def _without_thousands_commas(tokens: Sequence[str]) -> list[str]:
    commas = {index for index, token in outside_brackets(tokens) if token == ","}
    joined: list[str] = []
    for index, token in enumerate(tokens):
        if (
            index > 1
            and index - 1 in commas
            and joined[-2].isdigit()
            and re.fullmatch(r"\d{3}(\.\d+)?", token)
        ):
            joined[-2:] = [joined[-2] + token]
        else:
            joined.append(token)
    return joined


def _python_token(token: str) -> str:
    """Strings are quoted afresh and tokens kept apart, so that Python's parser has nothing to warn about."""
    match = CODE_TOKEN.match(token)
    kind = match and match.lastgroup
    if kind in ("string", "date"):
        return repr(token.strip("\"'").replace("\\", ""))
    if kind == "word" and not keyword.iskeyword(token):
        return "_" + re.sub(r"\W", "", token)  # The prefix makes a valid name of `18_or_over`.
    if token in ("'", '"'):
        raise ValueError("unclosed string")
    return _LOOSE_SIGNS.get(token, token)


def _term_of_node(node: ast.expr) -> PolicyTerm:
    def apply(operator: str, *nodes: ast.expr) -> PolicyTerm:
        return PolicyTerm(operator, tuple(map(_term_of_node, nodes)))

    match node:
        case ast.Constant(value=str(text)):
            return constant_term(_value_of_text(text))
        case ast.Constant(value=bool() | None):
            return constant_term(node.value)
        case ast.Constant(value=int(number) | float(number)):
            return constant_term(float(number))
        case ast.BoolOp(op, values):
            return apply("and" if isinstance(op, ast.And) else "or", *values)
        case ast.UnaryOp(ast.Not(), operand):
            return apply("not", operand)
        case ast.UnaryOp(ast.USub(), operand):
            return apply("-", ast.Constant(0), operand)
        case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC_SIGNS:
            return apply(_ARITHMETIC_SIGNS[type(op)], left, right)
        case ast.IfExp(test, body, orelse):
            return apply("if", test, body, orelse)
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return apply("list", *items)
        case ast.Compare(left, ops, others):
            sides = [_term_of_node(side) for side in (left, *others)]
            return PolicyTerm("and", tuple(map(_comparison_term, ops, sides, sides[1:])))
        case ast.Call(ast.Name("_any" | "_all" as name), [ast.List(items) | ast.Tuple(items)], []):
            return apply("or" if name == "_any" else "and", *items)
        case ast.Call(ast.Name("_min" | "_max" as name), [left, right], []):
            return apply(name[1:], left, right)
        case ast.Call(ast.Name("_len"), [items], []):
            return apply("len", items)
        case ast.Call(ast.Attribute(text, "_lower" | "_upper" | "_strip"), [], []):
            return _term_of_node(text)
    return PolicyTerm("name", value=_dotted_name(node))


def _dotted_name(node: ast.expr) -> str:
    match node:
        case ast.Name(name):
            return name[1:]
        case ast.Attribute(owner, name):
            return f"{_dotted_name(owner)}.{name[1:]}"
        case ast.Subscript(owner, ast.Constant(str(key))):
            return f"{_dotted_name(owner)}.{key}"
        case ast.Call(function, [], []):
            return _dotted_name(function)
    raise ValueError("not part of the policy language")


def _value_of_text(text: str) -> Any:
    if re.fullmatch(r"[$£€]?\d+(,\d{3})*(\.\d+)?", text):
        return float(text.lstrip("$£€").replace(",", ""))
    text = " ".join(text.casefold().replace("_", " ").split())
    return _TRUTH_TEXTS.get(text, text)


def _comparison_term(op: ast.cmpop, left: PolicyTerm, right: PolicyTerm) -> PolicyTerm:
    """Only `<`, `==` and `in` remain, so that `age >= 18` is known to be the opposite of `age < 18`."""
    negated = isinstance(op, ast.GtE | ast.LtE | ast.NotEq | ast.IsNot | ast.NotIn)
    if isinstance(op, ast.Lt | ast.GtE):
        term = PolicyTerm("<", (left, right))
    elif isinstance(op, ast.Gt | ast.LtE):
        term = PolicyTerm("<", (right, left))
    elif isinstance(op, ast.In | ast.NotIn):
        term = PolicyTerm("in", (left, right))
    elif right.operator == "constant" and isinstance(right.value, bool):
        term, negated = left, negated == right.value
    elif right == constant_term(None):
        term = PolicyTerm("absent", (left,))
    else:
        term = PolicyTerm("==", (left, right))
    return PolicyTerm("not", (term,)) if negated else term
