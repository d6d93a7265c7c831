"""Parse an expression of either dialect. Only its brackets must be right: the rest may be loose."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from .listing import LOOSE_KEYWORDS
from .verdict import CannotJudge

MAX_NESTING = 20
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in", "not in")

_SUMS, _PRODUCTS = ("+", "-"), ("*", "/", "//", "%")
# From the operators that bind least to those that bind most.
_LEVELS = ((",",), ("if", "else"), ("or",), ("and",), ("not",), COMPARISONS, _SUMS, _PRODUCTS)
_SPELLINGS = {
    **dict.fromkeys(("&", "&&", "∧"), "and"),
    **dict.fromkeys(("|", "||", "∨"), "or"),
    **dict.fromkeys(("!", "~", "¬"), "not"),
    **{"=": "==", "is": "==", "≠": "!=", "≥": ">=", "≤": "<=", "$": "", "£": "", "€": ""},
}
_QUOTED_TRUTHS = {"yes": "True", "true": "True", "no": "False", "false": "False", "unknown": "None"}
_TWO_WORD_SIGNS = {("==", "not"): "!=", ("not", "in"): "not in"}


class CodeTerm(NamedTuple):
    """An operator and its operands. A "name", a "literal" and a "call" also have a text.

    The operator "unread" stands for operands that no operator joins, as in `8 metres`. Its text is any sign
    that was left over, as in `40%`.
    """

    operator: str
    operands: tuple["CodeTerm", ...] = ()
    text: str = ""

    def walk(self) -> Iterator["CodeTerm"]:
        waiting: list[CodeTerm] = [self]
        while waiting:
            yield (term := waiting.pop())
            waiting.extend(reversed(term.operands))

    def texts(self, *operators: str) -> list[str]:
        return [term.text for term in self.walk() if term.operator in operators]

    def __str__(self) -> str:
        if self.operator in ("call", "list"):
            return f"{self.text}({', '.join(map(str, self.operands))})"
        joint = " " if self.operator == "unread" else f" {self.operator} "
        return "not " * (self.operator == "not") + joint.join(map(str, self.operands)) or self.text


TRUE, FALSE, NONE = (CodeTerm("literal", text=text) for text in ("True", "False", "None"))
UNREAD = CodeTerm("unread")

# The signs and operands between one pair of brackets, before the signs are applied.
_Items = list[str | CodeTerm]


def read_term(tokens: Sequence[str]) -> CodeTerm:
    """`UNREAD` if the brackets do not match."""
    groups: list[_Items] = [[]]
    for token in tokens:
        if token in ("(", "[", "{"):
            groups.append([])
        elif token not in (")", "]", "}"):
            _add_token(groups[-1], token)
        elif len(groups) > 1:
            inner = groups.pop()
            _add_group(groups[-1], inner, token)
        else:
            return UNREAD
        if len(groups) > MAX_NESTING + 1:
            raise CannotJudge(f"The code is nested more than {MAX_NESTING} deep.")
    return _term(groups[0]) if len(groups) == 1 else UNREAD


def _add_token(items: _Items, token: str) -> None:
    token = _SPELLINGS.get(token, token)
    if token[:1] in ("'", '"'):
        token = _QUOTED_TRUTHS.get(token[1:-1].lower(), token)
    is_word = token[:1].isalnum() or token[:1] == "_"
    is_quantity = token[:1].isdigit() and not any(map(str.isalpha, token.partition("_")[2]))
    if token in ("True", "False", "None") or is_quantity or (token[1:] and token[0] in "'\""):
        items.append(CodeTerm("literal", text=token))
    elif is_word and token not in LOOSE_KEYWORDS:
        match items[-2:]:
            case [CodeTerm("name", _, owner), "."]:  # Texts are compared in any case and without padding.
                token = owner if token in ("lower", "upper", "strip") else f"{owner}.{token}"
                del items[-2:]
        items.append(CodeTerm("name", text=token))
    elif items and (items[-1], token) in _TWO_WORD_SIGNS:
        items[-1] = _TWO_WORD_SIGNS[str(items[-1]), token]
    elif token:
        items.append(token)


def _add_group(items: _Items, inner: _Items, bracket: str) -> None:
    term = _term(inner)
    parts = term.operands if "," in inner or not inner else (term,)
    match items[-2:]:
        case [*_, CodeTerm("name", _, name)] if bracket == ")":
            items[-1] = CodeTerm("call" if parts else "name", parts, name)
        case ["==" | "in"] | [str(), "==" | "in"]:  # A predicate, as in `is(cat, hungry)`.
            items[-1] = CodeTerm("call", parts, "is")
        case _:
            items.append(term if bracket == ")" else CodeTerm("list", parts))


def _term(items: _Items) -> CodeTerm:
    if len(items) == 1 and isinstance(items[0], CodeTerm):
        return items[0]
    present = {item for item in items if isinstance(item, str)} - ({"not"} - {*items[:1]})
    level = next((level for level in _LEVELS if not present.isdisjoint(level)), ())
    if level == ("not",):
        return CodeTerm("not", (_term(items[1:]),))
    places = [place for place, item in enumerate(items) if item in level]
    signs = [str(items[place]) for place in places]
    parts = [items[start + 1 : end] for start, end in pairwise([-1, *places, len(items)])]
    if signs[:1] == [","]:
        return CodeTerm("list", tuple(_term(part) for part in parts if part))
    if signs[:1] == ["-"] and not parts[0]:
        parts[0] = [CodeTerm("literal", text="0")]
    if not signs or not all(parts):
        operands = tuple(item for item in items if isinstance(item, CodeTerm))
        return CodeTerm("unread", operands, " ".join(item for item in items if isinstance(item, str)))
    return _joined(signs, tuple(map(_term, parts)))


def _joined(signs: list[str], operands: tuple[CodeTerm, ...]) -> CodeTerm:
    if signs[0] in ("and", "or"):
        return CodeTerm(signs[0], operands)
    if signs[0] in ("if", "else"):
        return CodeTerm("if" if signs == ["if", "else"] else "unread", operands)
    if signs[0] in COMPARISONS:
        pairs = tuple(map(_comparison, signs, operands, operands[1:]))
        return CodeTerm("and", pairs) if pairs[1:] else pairs[0]
    term = operands[0]
    for sign, operand in zip(signs, operands[1:], strict=True):
        term = CodeTerm(sign, (term, operand))
    return term


def _comparison(sign: str, left: CodeTerm, right: CodeTerm) -> CodeTerm:
    """`x == True` is `x`, and `x != y` is `not x == y`."""
    if sign in ("!=", "not in"):
        return CodeTerm("not", (_comparison("==" if sign == "!=" else "in", left, right),))
    if sign == "==" and right in (TRUE, FALSE):
        return left if right == TRUE else CodeTerm("not", (left,))
    return CodeTerm(sign, (left, right))
