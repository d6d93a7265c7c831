"""Parse a loosely written expression. Whatever could be read in two ways becomes a "doubt"."""

import ast
import keyword
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...support.python_code import parse_python
from ...support.spellings import read_date, read_number
from .._listing import CODE_TOKEN, is_code_name

MAX_TERM_TOKENS = 1_000

_LOOSE_SIGNS = {"&&": "and", "&": "and", "||": "or", "|": "or", "!": "not", "~": "not", "=": "=="}
_LOOSE_SIGNS |= {"≥": ">=", "≤": "<=", "≠": "!=", "$": "", "£": "", "€": ""}
_TRUTH_TEXTS = {"yes": True, "true": True, "no": False, "false": False, "unknown": None}
_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"}
_FUNCTIONS = ("abs", "date", "len", "max", "min", "round", "sum")
# "30.000" may be thirty or thirty thousand, and "30days" has a unit that the other side may not share.
_AMOUNT = re.compile(r"[$£€]?(?![1-9]\d{0,2}\.\d\d0\b)-?\d[\d,_]*(\.\d+)?([kKM]|bn|e\d)?")


class PolicyTerm(NamedTuple):
    """An operator or function and its operands. `value` holds a constant, or a name as it was spelled.

    The operator "doubt" stands for code that could not be read. Its operands are the names in that code.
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
            return not isinstance(self.value, bool | None)
        return self.operator in (*_ARITHMETIC.values(), *_FUNCTIONS)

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
    names = (word for word in tokens if is_code_name(word) and word not in _FUNCTIONS)
    return PolicyTerm("doubt", tuple(PolicyTerm("name", value=name) for name in names))


def read_policy_term(tokens: Sequence[str]) -> PolicyTerm:
    if len(tokens) == 1 and is_code_name(tokens[0]):
        return PolicyTerm("name", value=tokens[0])
    if len(tokens) > MAX_TERM_TOKENS:
        return doubtful_term(tokens)
    try:
        source = " ".join(_python_token(token) for token in _with_clear_commas(tokens))
        return _term_of_node(parse_python(source.strip(), mode="eval").body)
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
        return doubtful_term(tokens)


def _with_clear_commas(tokens: Sequence[str]) -> Iterator[str]:
    """In a list or a call, `100,200` may be one number or two. `5,000` can only be one."""
    in_list = [False]
    for before, token in zip(["", *tokens], tokens, strict=False):
        if token in ("(", "[", "{"):
            in_list.append(token != "(" or before == "in" or is_code_name(before))
        elif token in (")", "]", "}") and in_list[1:]:
            in_list.pop()
        elif in_list[-1] and token[0].isdigit() and re.search(",[1-9]", token):
            raise ValueError("one number or several")
        yield token


def _python_token(token: str) -> str:
    """Rewrite a token for Python's parser. Every literal becomes a string, which `_literal` then reads."""
    match = CODE_TOKEN.match(token)
    kind = match and match.lastgroup
    if kind == "string":
        return "(" + repr(token[1:-1].replace("\\", "")) + ")"
    if kind in ("number", "date"):
        if isinstance(_literal(token), str):
            raise ValueError("neither a plain amount nor a whole date")
        return f"({token!r})"  # The brackets keep Python from joining `12 000` into one string.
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
            return constant_term(_literal(text))
        case ast.Constant(value=bool() | None):
            return constant_term(node.value)
        case ast.BoolOp(_, values) if any(isinstance(getattr(v, "value", None), str) for v in values):
            raise ValueError("`tier == 1 or 2` is always true in Python, which nobody means")
        case ast.BinOp(ast.Constant(), ast.Sub(), ast.Constant()) | ast.BinOp(ast.Constant(), ast.Mod()):
            raise ValueError("`18 - 65` may be a range, and `5% - fee` has a percentage")
        case ast.BoolOp(op, values):
            return apply("and" if isinstance(op, ast.And) else "or", *values)
        case ast.UnaryOp(ast.Not(), operand):
            return apply("not", operand)
        case ast.UnaryOp(ast.USub(), operand):
            return apply("-", ast.Constant("0"), operand)
        case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
            return apply(_ARITHMETIC[type(op)], left, right)
        case ast.IfExp(test, body, orelse):
            return apply("if", test, body, orelse)
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return apply("list", *items)
        case ast.Compare(left, ops, others):
            sides = [_term_of_node(side) for side in (left, *others)]
            pairs = tuple(map(_comparison_term, ops, sides, sides[1:]))
            return PolicyTerm("and", pairs) if pairs[1:] else pairs[0]
        case ast.Call(ast.Name("_any" | "_all" as name), [ast.List(items) | ast.Tuple(items)], []):
            return apply("or" if name == "_any" else "and", *items)
        case ast.Call(ast.Name(name), [_, *_] as arguments, []) if name[1:] in _FUNCTIONS:
            return apply(name[1:], *arguments)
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


def _literal(text: str) -> Any:
    """A number, a date, a truth value, None for "unknown", or else the text in a standard form."""
    number = read_number(text.replace("_", "")) if _AMOUNT.fullmatch(text) else None
    if number is not None:
        return int(number) if number.denominator == 1 else number
    if day := read_date(text):
        return day
    text = " ".join(text.casefold().replace("_", " ").split())
    return _TRUTH_TEXTS.get(text, text)


def _comparison_term(op: ast.cmpop, left: PolicyTerm, right: PolicyTerm) -> PolicyTerm:
    """Write any comparison with `<`, `==` or `in`. `x == True` is `x`, and `x is None` is "absent"."""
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
