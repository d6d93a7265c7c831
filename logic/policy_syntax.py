"""Read loose policy code as a flat list of assignments, each with the conditions that it stands under.

Whatever could be read in two ways becomes a "doubt", and is never guessed.
"""

import ast
import keyword
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from ..support.python_code import parse_python
from ..support.spellings import read_date, read_number
from .finding import PastLimit
from .listing import (
    CODE_TOKEN,
    QUESTION_NAME,
    CodeLine,
    Listing,
    is_code_name,
    outside_brackets,
    read_listing,
)

MAX_TERM_TOKENS = 1_000
MAX_GUARDS = 100
TOO_COMPLEX = "The code is too long or too deeply nested to judge."

_LOOSE_SIGNS = {"&&": "and", "&": "and", "||": "or", "|": "or", "!": "not", "~": "not", "=": "=="}
_LOOSE_SIGNS |= {"≥": ">=", "≤": "<=", "≠": "!=", "$": "", "£": "", "€": ""}
_TRUTH_TEXTS = {"yes": True, "true": True, "no": False, "false": False, "unknown": None}
_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"}
_FUNCTIONS = ("abs", "date", "len", "max", "min", "round", "sum")
# "30.000" may be thirty or thirty thousand, and "30days" has a unit that the other side may not share.
_AMOUNT = re.compile(r"[$£€]?(?![1-9]\d{0,2}\.\d\d0\b)-?\d[\d,_]*(\.\d+)?([kKM]|bn|e\d)?")


class CodeTerm(NamedTuple):
    """An operator or function and its operands. `value` holds a constant, or a name as it was spelled.

    The operator "doubt" stands for code that could not be read. Its operands are the names in that code.
    """

    operator: str
    operands: tuple["CodeTerm", ...] = ()
    value: Any = None

    @property
    def is_quantity(self) -> bool:
        """Whether this is plainly a number or a text, and so no truth value."""
        if self.operator == "if":
            return any(branch.is_quantity for branch in self.operands[1:])
        if self.operator == "constant":
            return not isinstance(self.value, bool | None)
        return self.operator in (*_ARITHMETIC.values(), *_FUNCTIONS)

    def walk(self) -> Iterator["CodeTerm"]:
        waiting: list[CodeTerm] = [self]
        while waiting:
            yield (term := waiting.pop())
            waiting.extend(reversed(term.operands))

    def names(self) -> list[str]:
        return [term.value for term in self.walk() if term.operator == "name"]


def constant(value: Any) -> CodeTerm:
    return CodeTerm("constant", value=value)


def doubtful(tokens: Sequence[str] = ()) -> CodeTerm:
    names = (word for word in tokens if is_code_name(word) and word not in _FUNCTIONS)
    return CodeTerm("doubt", tuple(CodeTerm("name", value=name) for name in names))


def read_term(tokens: Sequence[str]) -> CodeTerm:
    if len(tokens) == 1 and is_code_name(tokens[0]):
        return CodeTerm("name", value=tokens[0])
    if len(tokens) > MAX_TERM_TOKENS:
        return doubtful(tokens)
    try:
        source = " ".join(_python_token(token) for token in _with_clear_commas(tokens))
        return _term_of_node(parse_python(source.strip(), mode="eval").body)
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
        return doubtful(tokens)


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


def _term_of_node(node: ast.expr) -> CodeTerm:
    def apply(operator: str, *nodes: ast.expr) -> CodeTerm:
        return CodeTerm(operator, tuple(map(_term_of_node, nodes)))

    match node:
        case ast.Constant(value=str(text)):
            return constant(_literal(text))
        case ast.Constant(value=bool() | None):
            return constant(node.value)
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
            return CodeTerm("and", pairs) if pairs[1:] else pairs[0]
        case ast.Call(ast.Name("_any" | "_all" as name), [ast.List(items) | ast.Tuple(items)], []):
            return apply("or" if name == "_any" else "and", *items)
        case ast.Call(ast.Name(name), [_, *_] as arguments, []) if name[1:] in _FUNCTIONS:
            return apply(name[1:], *arguments)
        case ast.Call(ast.Attribute(text, "_lower" | "_upper" | "_strip"), [], []):
            return _term_of_node(text)
    return CodeTerm("name", value=_dotted_name(node))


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


def _comparison_term(op: ast.cmpop, left: CodeTerm, right: CodeTerm) -> CodeTerm:
    """Write any comparison with `<`, `==` or `in`. `x == True` is `x`, and `x is None` is "absent"."""
    negated = isinstance(op, ast.GtE | ast.LtE | ast.NotEq | ast.IsNot | ast.NotIn)
    if isinstance(op, ast.Lt | ast.GtE):
        term = CodeTerm("<", (left, right))
    elif isinstance(op, ast.Gt | ast.LtE):
        term = CodeTerm("<", (right, left))
    elif isinstance(op, ast.In | ast.NotIn):
        term = CodeTerm("in", (left, right))
    elif right.operator == "constant" and isinstance(right.value, bool):
        term, negated = left, negated == right.value
    elif right == constant(None):
        term = CodeTerm("absent", (left,))
    else:
        term = CodeTerm("==", (left, right))
    return CodeTerm("not", (term,)) if negated else term


def name_key(name: str) -> str:
    """One key for the spellings `is_member`, `isMember` and `IS_MEMBER`."""
    return re.sub(r"[\W_]", "", name).casefold()


@dataclass(frozen=True)
class Assignment:
    """`name` gets `value` when all `guards` hold. An "else" guard holds if its operand is false.

    The clauses of one top-level statement share their `rule`. `blocks` index the source sentences.
    """

    name: str
    value: CodeTerm
    guards: tuple[CodeTerm, ...]
    rule: int
    blocks: frozenset[int]
    is_fact: bool = False

    @cached_property
    def reads(self) -> frozenset[str]:
        return frozenset(name_key(name) for term in (*self.guards, self.value) for name in term.names())

    @property
    def is_constant(self) -> bool:
        return not self.guards and self.value.operator == "constant"


@dataclass
class PolicyCode:
    """All names are keys (see `name_key`), and `spellings` gives each as it was first written.

    `declared` names were set to None, and `garbled` ones are set by lines that could not be read.
    `unfinished` holds the branches that have no body or end in `return`: they may set anything.
    """

    listing: Listing
    question: str = ""
    clauses: list[Assignment] = field(default_factory=list)
    unfinished: list[Assignment] = field(default_factory=list)
    declared: set[str] = field(default_factory=set)
    garbled: set[str] = field(default_factory=set)
    read: set[str] = field(default_factory=set)
    spellings: dict[str, str] = field(default_factory=dict)

    def note_names(self, term: CodeTerm) -> list[str]:
        keys = [(name_key(name), name) for name in term.names()]
        for key, name in keys:
            self.spellings.setdefault(key, name)
        return [key for key, _ in keys]


@dataclass
class _Branch:
    """An `if`, `elif` or `else` being read. A body that is not indented (`flat`) ends with its sentence."""

    header: CodeLine
    failed: tuple[CodeTerm, ...]
    condition: tuple[CodeTerm, ...]
    flat: bool

    def holds(self, line: CodeLine) -> bool:
        level = self.flat and line.block == self.header.block and not line.opens_body
        return line.indent > self.header.indent or (level and line.indent == self.header.indent)


def read_policy_code(code: str) -> PolicyCode:
    policy = PolicyCode(read_listing(code))
    lines = policy.listing.lines
    branches: list[_Branch] = []
    rule = 0
    for index, line in enumerate(lines):
        sibling = None
        while branches and not branches[-1].holds(line):
            closed = branches.pop()
            sibling = closed if sibling is None or closed.header.indent == line.indent else sibling
        if not branches and line.tokens[0] not in ("elif", "else"):
            rule = index
        if line.opens_body:
            branches.append(_open_branch(policy, line, sibling, policy.listing.lacks_body(index)))
        guards = tuple(guard for branch in branches for guard in (*branch.failed, *branch.condition))
        if len(guards) > MAX_GUARDS:
            raise PastLimit(TOO_COMPLEX)
        blocks = frozenset([line.block, *(branch.header.block for branch in branches)])
        place = Assignment("", doubtful(), guards, rule, blocks)
        has_body = line.opens_body and index + 1 < len(lines) and branches[-1].holds(lines[index + 1])
        if line.tokens[0] == "return" or (line.opens_body and not has_body):
            policy.unfinished.append(place)
        elif not line.opens_body:
            _add_statement(policy, line, place)
    return policy


def _open_branch(policy: PolicyCode, line: CodeLine, sibling: _Branch | None, flat: bool) -> _Branch:
    word, *tokens = line.tokens
    failed: tuple[CodeTerm, ...] = ()
    if word in ("elif", "else"):
        follows = sibling and sibling.condition and (*sibling.failed, CodeTerm("else", sibling.condition))
        failed = follows or (doubtful(),)
    if word == "else" and not tokens:
        return _Branch(line, failed, (), flat)
    if word == "else" and tokens[0] == "if":
        word, *tokens = tokens
    condition = read_term(tokens) if word in ("if", "elif") else doubtful(line.tokens)
    policy.read.update(policy.note_names(condition))
    if word == "else":  # With no colon, the header has run into its body.
        policy.garbled.update(policy.note_names(condition))
    return _Branch(line, failed, (condition,), flat)


def _add_statement(policy: PolicyCode, line: CodeLine, place: Assignment) -> None:
    targets, value = _targets_and_value(line.tokens)
    policy.read.update(policy.note_names(value))
    for target in targets:
        names = policy.note_names(target)
        if target.operator != "name":
            policy.garbled.update(names)
            continue
        name = names[0]
        declares = value == constant(None) and not place.guards
        asks = line.marks_answer or (declares and policy.listing.parts[line.block] == "question")
        if (name == QUESTION_NAME and not declares) or (asks and not policy.question):
            policy.question = name
        if declares:
            policy.declared.add(name)
        else:
            is_stated = not place.guards and (value.operator == "doubt" or not value.names())
            is_fact = is_stated and policy.listing.states_facts(line.block)
            policy.clauses.append(replace(place, name=name, value=value, is_fact=is_fact))


def _targets_and_value(tokens: tuple[str, ...]) -> tuple[list[CodeTerm], CodeTerm]:
    """The targets and the value. A bare `name` or `not name` states that it is true or false."""
    signs = [index for index, token in outside_brackets(tokens) if token in ("=", "+=", "-=", "*=", "/=")]
    if not signs:
        negated = tokens[0] == "not"
        return [read_term(tokens[negated:])], constant(not negated)
    *targets, value = (
        read_term(tokens[start + 1 : end])
        for start, end in zip([-1, *signs], [*signs, len(tokens)], strict=True)
    )
    if any(target.operator != "name" for target in targets):
        return [doubtful(tokens)], doubtful()
    sign = tokens[signs[-1]]
    return targets, value if sign == "=" else CodeTerm(sign[0], (targets[-1], value))
