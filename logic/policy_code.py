"""Read loose policy code as the facts and rules of each name, with the conditions that they stand under.

Whatever could be read in two ways becomes a "doubt", and is never guessed.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from .english import identifier_words
from .listing import QUESTION_NAME, CodeLine, Listing, is_code_name, outside_brackets
from .terms import FALSE, NONE, TRUE, CodeTerm, read_term
from .verdict import CannotJudge

MAX_TERM_TOKENS = 1_000
MAX_GUARDS = 100
TOO_COMPLEX = "The code is too long or too deeply nested to judge."
DOUBT = CodeTerm("doubt")

_FUNCTIONS = ("abs", "all", "any", "date", "len", "max", "min", "round", "sum")
_FILLER_WORDS = ("is", "are", "am", "be", "a", "an", "the", "of", "to", "for")


def name_key(name: str) -> str:
    """One key for the spellings `is_member`, `isMember` and `IS_MEMBER`."""
    return re.sub(r"[\W_]", "", name).casefold()


def is_quantity(term: CodeTerm) -> bool:
    """Whether this is plainly a number or a text, and so no truth value."""
    if term.operator == "if":
        return any(map(is_quantity, term.operands[::2]))
    is_computed = term.operator in ("literal", "call", "+", "-", "*", "/", "//", "%")
    return is_computed and term.text not in ("True", "False", "None", "all", "any")


def _is_ambiguous(term: CodeTerm) -> bool:
    match term.operator, [operand.operator for operand in term.operands]:
        case ("unread", _) | ("%", ["literal", _]):  # `5% - fee` has a percentage.
            return True
        case "-", ["literal", "literal"]:  # `18 - 65` may be a range.
            return term.operands[0].text != "0"
        case "and" | "or", _:  # `tier == 1 or 2` is always true in Python, which nobody means.
            return any(map(is_quantity, term.operands))
        case "call" | "list", _:  # Here `100,200` may be one number or two. `5,000` can only be one.
            is_split = any(re.match(r"\d.*,[1-9]", text) for text in term.texts("literal"))
            return is_split or term.text not in ("", *_FUNCTIONS)
    return False


@dataclass(frozen=True)
class Assignment:
    """`name` gets `value` when all `guards` hold. An "else" guard holds if its operand is false.

    The assignments of one top-level statement share their `rule`. `blocks` index the source sentences.
    """

    name: str
    value: CodeTerm
    guards: tuple[CodeTerm, ...]
    rule: int
    blocks: frozenset[int]

    @cached_property
    def reads(self) -> frozenset[str]:
        return frozenset(name_key(name) for term in (*self.guards, self.value) for name in term.texts("name"))

    @property
    def is_constant(self) -> bool:
        return not self.guards and self.value.operator == "literal"


class _Branch(NamedTuple):
    """An `if`, `elif` or `else` being read. A body that is not indented (`flat`) ends with its sentence."""

    header: CodeLine
    failed: tuple[CodeTerm, ...]
    condition: tuple[CodeTerm, ...]
    flat: bool

    def holds(self, line: CodeLine) -> bool:
        level = self.flat and line.block == self.header.block and not line.opens_body
        return line.indent > self.header.indent or (level and line.indent == self.header.indent)


class PolicyCode:
    """All names are keys (see `name_key`), and `spellings` gives each as it was first written."""

    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self.question = ""
        self.spellings: dict[str, str] = {}
        self.read: set[str] = set()
        self.declared: set[str] = set()  # Set to None.
        self.garbled: set[str] = set()  # Named in a statement that could not be read.
        self.unfinished: list[Assignment] = []  # Branches with no body or a `return`, which may set anything.
        assignments = list(self._assignments())
        if not self.question:
            raise CannotJudge("The code has no question variable.")
        self._aliases = self._other_spellings({assignment.name for assignment in assignments})
        self.read = set(map(self.resolve, self.read))
        bindings = [each for each in assignments if each.name == QUESTION_NAME]
        if bindings and not bindings[-1].guards:  # Small models bind the question under other sentences too.
            assignments = [each for each in assignments if each.name != QUESTION_NAME] + bindings[-1:]
        bound = bindings[-1].value if bindings and not bindings[-1].guards else DOUBT
        self.asks_opposite = bound.operator == "not"
        bound = bound.operands[0] if self.asks_opposite else bound
        self.subject = self.resolve(bound.text if bound.operator == "name" else self.question)
        self.asked = {self.question, self.subject}
        self.facts: dict[str, list[Assignment]] = {}
        self.rules: dict[str, list[Assignment]] = {}
        for each in assignments:
            is_stated = not each.guards and (each.value.operator == "doubt" or not each.reads)
            if not (is_stated and listing.states_facts(min(each.blocks))):
                self.rules.setdefault(each.name, []).append(each)
            elif each.name not in self.asked:  # Such a "fact" is only the translator's own answer.
                self.facts.setdefault(each.name, []).append(each)

    def resolve(self, name: str) -> str:
        return self._aliases.get(name_key(name), name_key(name))

    def _assignments(self) -> Iterator[Assignment]:
        lines, rule = self.listing.lines, 0
        branches: list[_Branch] = []
        for index, line in enumerate(lines):
            sibling = None
            while branches and not branches[-1].holds(line):
                closed = branches.pop()
                sibling = closed if sibling is None or closed.header.indent == line.indent else sibling
            if not branches and line.tokens[0] not in ("elif", "else"):
                rule = index
            if line.opens_body:
                branches.append(self._branch(line, sibling, self.listing.lacks_body(index)))
            guards = tuple(guard for branch in branches for guard in (*branch.failed, *branch.condition))
            if len(guards) > MAX_GUARDS:
                raise CannotJudge(TOO_COMPLEX)
            blocks = frozenset([line.block, *(branch.header.block for branch in branches)])
            place = Assignment("", DOUBT, guards, rule, blocks)
            if not line.opens_body and line.tokens[0] != "return":
                yield from self._statement(line, place)
            elif not (line.opens_body and any(map(branches[-1].holds, lines[index + 1 : index + 2]))):
                self.unfinished.append(place)

    def _branch(self, line: CodeLine, sibling: _Branch | None, flat: bool) -> _Branch:
        word, *tokens = ("elif", *line.tokens[2:]) if line.tokens[:2] == ("else", "if") else line.tokens
        failed: tuple[CodeTerm, ...] = ()
        if word in ("elif", "else"):
            follows = sibling and sibling.condition and (*sibling.failed, CodeTerm("else", sibling.condition))
            failed = follows or (DOUBT,)
        if word == "else":  # With no colon, the header has run into its body.
            self.garbled.update(self._noted(self._term(tokens)))
        condition = self._term(tokens if word in ("if", "elif") else [*line.tokens, ":"])
        self.read.update(self._noted(condition))
        return _Branch(line, failed, () if line.tokens == ("else",) else (condition,), flat)

    def _statement(self, line: CodeLine, place: Assignment) -> Iterator[Assignment]:
        tokens = line.tokens
        signs = [at for at, token in outside_brackets(tokens) if token in ("=", "+=", "-=", "*=", "/=")]
        *targets, value = (self._term(tokens[a + 1 : b]) for a, b in pairwise([-1, *signs, len(tokens)]))
        if not signs:  # A bare `name` or `not name` states that it is true or false.
            targets, value = (value.operands, FALSE) if value.operator == "not" else ([value], TRUE)
        elif tokens[signs[-1]] != "=":
            value = CodeTerm(tokens[signs[-1]][0], (targets[-1], value))
        if any(target.operator != "name" for target in targets) or (not signs and "==" in tokens):
            self.garbled.update(name for term in (*targets, value) for name in self._noted(term))
            return
        self.read.update(self._noted(value))
        declares = value == NONE and not place.guards
        asks = line.marks_answer or (declares and self.listing.parts[line.block] == "question")
        for name in (self._noted(target)[0] for target in targets):
            if (name == QUESTION_NAME and not declares) or (asks and not self.question):
                self.question = name
            if declares:
                self.declared.add(name)
            else:
                yield replace(place, name=name, value=value)

    def _term(self, tokens: Sequence[str]) -> CodeTerm:
        """The expression, or else a doubt whose operands are the names in it."""
        if len(tokens) <= MAX_TERM_TOKENS and not any(map(_is_ambiguous, (term := read_term(tokens)).walk())):
            return term
        names = (word for word in tokens if is_code_name(word) and word not in _FUNCTIONS)
        return CodeTerm("doubt", tuple(CodeTerm("name", text=name) for name in names))

    def _noted(self, term: CodeTerm) -> list[str]:
        """The keys of a term's names, whose spellings are kept."""
        for name in term.texts("name"):
            self.spellings.setdefault(name_key(name), name)
        return list(map(name_key, term.texts("name")))

    def _other_spellings(self, assigned: set[str]) -> dict[str, str]:
        """Pair a name that is never set with the one set name that differs only in filler words."""
        alike: dict[str, set[str]] = defaultdict(set)
        for name, spelling in self.spellings.items():
            words = ("may" if word == "can" else word for word in identifier_words(spelling))
            alike[" ".join(word.removesuffix("s") for word in words if word not in _FILLER_WORDS)].add(name)
        groups = (names for words, names in alike.items() if words and len(names & assigned) == 1)
        return {name: min(names & assigned) for names in groups for name in names}
