"""Read logic code as its sentences, each with the rules, facts and preferences that are coded under it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, islice, pairwise, product

from ..tasks.listing import PART_HEADINGS
from .english import NEGATING_WORDS, STATE_VERBS, identifier_words, party_name, sentence_phrases
from .listing import BRANCH_WORDS, QUESTION_NAME, CodeLine, Listing, outside_brackets
from .terms import COMPARISONS, FALSE, NONE, TRUE, CodeTerm, read_term
from .verdict import CannotJudge

MAX_ALTERNATIVES = 64
MAX_ATOMS = 1_000
MAX_LINE_CHARACTERS = 2_000
ARROWS = frozenset({"=>", "->", "→", "⇒", "implies"})

_RULE_NAME = re.compile(r"rule[ _]?(\d+)", re.I)
_STATES_PREFERENCE = re.compile(r"rule ?\d+ (?:is preferred|overrides|takes precedence|has priority)", re.I)


class _BrokenLine(Exception):
    """A line cannot be read. The rest of the code still is."""


@dataclass(frozen=True)
class Atom:
    """A claim without connectives: a predicate or a comparison, and whether it is affirmed."""

    term: CodeTerm
    positive: bool

    @cached_property
    def functions(self) -> list[str]:
        return self.term.texts("call")

    @cached_property
    def arguments(self) -> list[str]:
        """Ordered by depth of brackets: the first argument of `know(plans_of(pig), cat)` is `cat`."""
        found = sorted(_leaves(self.term, 0), key=lambda leaf: (not leaf[1], leaf[1]))
        return [text for text, _ in found]

    @property
    def comparator(self) -> str:
        return self.term.operator if self.term.operator in COMPARISONS else ""

    @property
    def describes(self) -> bool:
        """Whether it says what something is or has, rather than what it does."""
        verb = identifier_words(self.functions[0])[:1] if self.functions else ()
        return bool(self.comparator or STATE_VERBS.intersection(verb))

    def __str__(self) -> str:
        return str(self.term) if self.positive else f"not {self.term}"


@dataclass(frozen=True)
class RuleLine:
    """A rule when it has `alternatives` (any one of which suffices), else facts or the question."""

    claims: list[Atom]
    name: str = ""
    parameters: Sequence[str] = ()
    alternatives: Sequence[list[Atom]] = ()

    @cached_property
    def atoms(self) -> list[Atom]:
        return [atom for atoms in (*self.alternatives, self.claims) for atom in atoms]

    @cached_property
    def argument_names(self) -> set[str]:
        return {party_name(name) for atom in self.atoms for name in atom.arguments}


@dataclass
class Passage:
    """A sentence, and the lines of code under it that could and could not be read."""

    sentence: str
    phrases: list[list[str]] = field(default_factory=list)
    lines: list[RuleLine] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)
    preferences: dict[tuple[str, str], str] = field(default_factory=dict)
    """The source for each pair of a stronger and a weaker rule."""


def read_passages(listing: Listing) -> list[Passage]:
    if max(map(len, [*listing.sentences, *(line.text for line in listing.lines), ""])) > MAX_LINE_CHARACTERS:
        raise CannotJudge(f"A line is longer than {MAX_LINE_CHARACTERS:,} characters.")
    coded: list[list[CodeLine]] = [[] for _ in listing.sentences]
    for line in listing.lines:
        coded[line.block].append(line)
    passages: list[Passage] = []
    for sentence, lines in zip(listing.sentences, coded, strict=True):
        passages.append(_passage("" if sentence in PART_HEADINGS.values() else sentence, lines))
        asks = any(line.name == QUESTION_NAME for line in passages[-1].lines)
        # Models run on after the question, with their own reasoning or another problem.
        if asks and any(passage.lines for passage in passages[:-1]):
            break
    if sum(len(line.atoms) for passage in passages for line in passage.lines) > MAX_ATOMS:
        raise CannotJudge(f"The code has more than {MAX_ATOMS:,} conditions and facts.")
    return passages


def rule_names(text: str) -> list[str]:
    return list(dict.fromkeys(f"rule{number}" for number in _RULE_NAME.findall(text)))


def _passage(sentence: str, lines: list[CodeLine]) -> Passage:
    if _STATES_PREFERENCE.match(sentence):
        stronger, *weaker = rule_names(sentence)
        passage = Passage(sentence, preferences={(stronger, name): sentence for name in weaker})
    else:
        passage = Passage(sentence, sentence_phrases(sentence))
    has_branches = any(line.tokens[0] in (*BRANCH_WORDS, "for", "def") for line in lines)
    for line in lines:
        ranked = rule_names(line.text) if ARROWS.isdisjoint(line.tokens) else []
        if ranked and not passage.phrases and sentence:
            continue  # The sentence has given the preference.
        if ranked[1:]:
            pairs = combinations(ranked[::-1] if "<" in line.tokens else ranked, 2)
            passage.preferences.update(dict.fromkeys(pairs, sentence or line.text))
            continue
        try:
            if has_branches:  # An assignment under an `if` is not a fact.
                raise _BrokenLine
            passage.lines.append(_rule_line(line.tokens))
        except _BrokenLine:
            passage.broken.append(line.text)
    return passage


def _rule_line(tokens: Sequence[str]) -> RuleLine:
    signs = dict(outside_brackets(tokens))
    arrows = [at for at, sign in signs.items() if sign in ARROWS]
    equals = next((at for at, sign in signs.items() if sign in ("=", ":")), 0)
    name = tokens[0].lower()
    if not arrows:
        if rule_names(name):
            raise _BrokenLine
        asks = name == QUESTION_NAME
        return RuleLine(_claims(tokens[equals + 1 :] if asks else tokens), name if asks else "")
    label = read_term(tokens[:equals])
    # `late(x) = True => ...` opens with a condition, and not with the rule's name.
    is_named = label.operator in ("name", "call") and equals < arrows[0]
    is_named = is_named and read_term(tokens[equals + 1 : equals + 2]) not in (TRUE, FALSE)
    # `a => b => c` means `a & b => c`.
    body = tuple(read_term(tokens[a + 1 : b]) for a, b in pairwise([equals if is_named else -1, *arrows]))
    claims, conditions = _claims(tokens[arrows[-1] + 1 :]), _alternatives(CodeTerm("and", body))
    return RuleLine(claims, name * is_named, label.texts("name") * is_named, conditions)


def _claims(tokens: Sequence[str]) -> list[Atom]:
    first, *others = _alternatives(read_term(tokens))
    if others:
        raise _BrokenLine
    return first


def _alternatives(term: CodeTerm, positive: bool = True) -> list[list[Atom]]:
    """Disjunctive normal form, with negations moved onto the atoms."""
    if term.operator == "not":
        return _alternatives(term.operands[0], not positive)
    if term.operator not in ("and", "or"):
        return [[_atom(term, positive)]]
    parts = [_alternatives(operand, positive) for operand in term.operands]
    if (term.operator == "or") == positive:
        combined = (atoms for part in parts for atoms in part)
    else:
        combined = ([atom for atoms in choice for atom in atoms] for choice in product(*parts))
    if len(found := list(islice(combined, MAX_ALTERNATIVES + 1))) > MAX_ALTERNATIVES:
        raise CannotJudge(f"A rule has more than {MAX_ALTERNATIVES} alternatives.")
    return found


def _atom(term: CodeTerm, positive: bool) -> Atom:
    subject = term.operands[0] if term.operator in COMPARISONS else term
    names = term.texts("call") or subject.texts("name") * (subject.operator == "name")
    # Without a name this is prose, or a bare value as in `tier(x) == 1 or 2`.
    if not names or (term is not subject and term.operands[1] == NONE):
        raise _BrokenLine
    return Atom(term, positive == NEGATING_WORDS.isdisjoint(identifier_words(names[0])))


def _leaves(term: CodeTerm, depth: int) -> Iterator[tuple[str, int]]:
    if term.operator in ("name", "literal"):
        yield term.text, depth
    for operand in term.operands:
        yield from _leaves(operand, depth + (term.operator in ("call", "list")))
