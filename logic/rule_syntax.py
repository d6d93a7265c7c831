"""Parse one line of rule code. Only brackets and connectives must be right; the rest may be loose."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from typing import TypeAlias

from .english import NEGATING_WORDS, STATE_VERBS, identifier_words, party_name
from .finding import PastLimit

MAX_NESTING = 20
MAX_ALTERNATIVES = 64

# A token, or the tokens inside a pair of brackets.
Token: TypeAlias = "str | list[Token]"

_TOKEN = re.compile(
    r""""[^"]*"|(?<!\w)'[^']*'|\#.*|\d{1,3}(?:,\d{3}){1,5}\b|\d+\.\d+|\w+|=>|->|[<>=!]=|&&|\|\||\S"""
)
_ARROWS = frozenset({"=>", "->", "→", "⇒", "implies"})
_CONJUNCTIONS = frozenset({"&", "&&", "∧", "and", "AND"})
_DISJUNCTIONS = frozenset({"|", "||", "∨", "or", "OR"})
_NEGATIONS = frozenset({"not", "NOT", "~", "!", "¬"})
_EQUALITIES = frozenset({"=", "==", "is"})
_COMPARATORS = _EQUALITIES | {"!=", "<", "<=", ">", ">="}
_TRUTH_OF_TOKEN = {"True": True, "true": True, "False": False, "false": False}


class BrokenLine(Exception):
    """A line cannot be parsed. The rest of the code is still read."""


@dataclass(frozen=True)
class Atom:
    """A claim without connectives: `left` alone, or `left comparator right`."""

    positive: bool
    left: list[Token]
    comparator: str
    right: list[Token]
    functions: tuple[str, ...]
    arguments: tuple[str, ...]
    """Ordered by depth of brackets: the first argument of `know(plans_of(pig), cat)` is `cat`."""

    @property
    def describes(self) -> bool:
        """Whether it says what something is or has, rather than what it does."""
        verb = identifier_words(self.functions[0])[:1] if self.functions else ()
        return bool(self.comparator or STATE_VERBS.intersection(verb))

    def __str__(self) -> str:
        claim = _spell_tokens([*self.left, self.comparator, *self.right] if self.comparator else self.left)
        return claim if self.positive else f"not {claim}"


@dataclass(frozen=True)
class RuleLine:
    """A rule when it has `alternatives` (any one of which suffices), else facts or the question."""

    claims: list[Atom]
    name: str = ""
    parameters: tuple[str, ...] = ()
    alternatives: tuple[list[Atom], ...] = ()

    @cached_property
    def atoms(self) -> list[Atom]:
        return [atom for atoms in (*self.alternatives, self.claims) for atom in atoms]

    @cached_property
    def argument_names(self) -> set[str]:
        return {party_name(name) for atom in self.atoms for name in atom.arguments}


def parse_rule_line(line: str) -> list[RuleLine]:
    """Parse each of the statements that `;` joins."""
    return [_parse_statement(part) for part in split_tokens(_nest_tokens(line), {";"}) if part]


def token_names(tokens: list[Token], depth: int = 0) -> Iterator[tuple[str, bool, int]]:
    """Each name, number or string, whether it is called, and how deep in brackets it stands."""
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        if isinstance(token, list):
            yield from token_names(token, depth + 1)
        elif token[0].isalnum() or token[0] in "_\"'":
            yield token, isinstance(following, list), depth


def _nest_tokens(line: str) -> list[Token]:
    open_groups: list[list[Token]] = [[]]
    for token in _TOKEN.findall(line):
        if token in "([{":
            if len(open_groups) > MAX_NESTING:
                raise PastLimit(f"The code is nested more than {MAX_NESTING} deep.")
            open_groups.append([])
            open_groups[-2].append(open_groups[-1])
        elif token in ")]}":
            open_groups.pop()
            if not open_groups:
                raise BrokenLine
        elif token[0] != "#":
            open_groups[-1].append(token)
    if len(open_groups) > 1:
        raise BrokenLine
    return open_groups[0]


def split_tokens(tokens: list[Token], separators: Collection[str]) -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if isinstance(token, str) and token in separators:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def _parse_statement(tokens: list[Token]) -> RuleLine:
    *conditions, claims = split_tokens(tokens, _ARROWS)
    label = split_tokens(tokens, {"=", ":"})[0]
    name = label[0].lower() if label and isinstance(label[0], str) else ""
    if not conditions:
        if name == "question":
            return RuleLine(_parse_conjunction(tokens[len(label) + 1 :]), name)
        if re.fullmatch(r"rule_?\d*", name):
            raise BrokenLine
        return RuleLine(_parse_conjunction(tokens))
    # `a => b => c` means `a & b => c`.
    body = [token for part in conditions for token in ("&", part)][1:]
    if len(label) > 2 or len(label) >= len(conditions[0]) or _is_truth(conditions[0][len(label) + 1 :][:1]):
        return RuleLine(_parse_conjunction(claims), alternatives=tuple(_parse_alternatives(body)))
    body[0] = conditions[0][len(label) + 1 :]
    parameters = tuple(parameter for parameter, _, _ in token_names(label[1:]))
    return RuleLine(_parse_conjunction(claims), name, parameters, tuple(_parse_alternatives(body)))


def _is_truth(tokens: list[Token]) -> bool:
    return len(tokens) == 1 and isinstance(tokens[0], str) and tokens[0] in _TRUTH_OF_TOKEN


def _parse_conjunction(tokens: list[Token]) -> list[Atom]:
    first, *others = _parse_alternatives(tokens)
    if others:
        raise BrokenLine
    return first


def _parse_alternatives(tokens: list[Token], positive: bool = True) -> list[list[Atom]]:
    """Disjunctive normal form, with negations moved onto the atoms."""
    for connectives, any_suffices in ((_DISJUNCTIONS, positive), (_CONJUNCTIONS, not positive)):
        parts = split_tokens(tokens, connectives)
        if len(parts) > 1:
            return _combine([_parse_alternatives(part, positive) for part in parts], any_suffices)
    start = 0
    while start < len(tokens) and isinstance(token := tokens[start], str) and token in _NEGATIONS:
        start, positive = start + 1, not positive
    tokens = tokens[start:]
    if len(tokens) > 2 and _is_truth(tokens[-1:]) and tokens[-2] in (*_EQUALITIES, "!="):
        positive = positive == (_TRUTH_OF_TOKEN[str(tokens[-1])] != (tokens[-2] == "!="))
        tokens = tokens[:-2]
    if len(tokens) == 1 and isinstance(tokens[0], list):
        return _parse_alternatives(tokens[0], positive)
    return [[_parse_atom(tokens, positive)]]


def _combine(parts: list[list[list[Atom]]], any_suffices: bool) -> list[list[Atom]]:
    combined = (
        (atoms for part in parts for atoms in part)
        if any_suffices
        else ([atom for atoms in choice for atom in atoms] for choice in product(*parts))
    )
    found = list(islice(combined, MAX_ALTERNATIVES + 1))
    if len(found) > MAX_ALTERNATIVES:
        raise PastLimit(f"A rule has more than {MAX_ALTERNATIVES} alternatives.")
    return found


def _parse_atom(tokens: list[Token], positive: bool) -> Atom:
    left = tokens if tokens[:1] == ["is"] else split_tokens(tokens, _COMPARATORS)[0]
    comparator, right = "".join(map(str, tokens[len(left) : len(left) + 1])), tokens[len(left) + 1 :]
    names = list(token_names(tokens))
    functions = tuple(name for name, called, _ in names if called)
    is_prose = not functions and len(left) > 1
    is_bare_number = len(tokens) == 1 and str(tokens[0])[0].isdigit()  # as in `tier(x) == 1 or 2`
    lacks_value = (comparator and not right) or right in (["None"], ["unknown"])
    if not (names and left) or is_prose or is_bare_number or lacks_value:
        raise BrokenLine
    if comparator == "!=":
        positive = not positive
    if NEGATING_WORDS.intersection(identifier_words((functions or names[0])[0])):
        positive = not positive
    comparator = "==" if comparator in (*_EQUALITIES, "!=") else comparator
    names.sort(key=lambda found: found[2] or MAX_NESTING + 1)
    arguments = tuple(name for name, called, _ in names if not called)
    return Atom(positive, left, comparator, right, functions, arguments)


def _spell_tokens(tokens: list[Token]) -> str:
    spelled = (
        f"({_spell_tokens(token)})" if isinstance(token, list) else token if token == "," else f" {token}"
        for token in tokens
    )
    return "".join(spelled).strip()
