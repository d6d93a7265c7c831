"""Read commented rule code into facts, rules, preferences and a question.

Models write such code loosely, so each piece of it is corrected by the sentence that it translates.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from . import english
from .english import ANY_PARTY, NEGATING_WORDS, SimpleSentence, content_stems, identifier_words, party_name
from .listing import QUESTION_NAME, Listing
from .rule_code import Atom, Passage, RuleLine, read_passages, rule_names

UNNAMED_PARTY = "something"

_DENYING_WORDS = NEGATING_WORDS | {"unless", "except", "false"}


@dataclass(eq=False)
class Statement:
    """A fact, condition or conclusion. `terms` are its parties, subject first; `?x` is a variable."""

    positive: bool
    terms: tuple[str, ...]
    sentence: str
    coded: tuple[str, ...] = ()
    """The word stems of the code's predicates and of those arguments that are not parties."""
    atom: Atom | None = None
    """Its code, or None if only the sentence states it."""
    clause: SimpleSentence | None = None
    doubtful: bool = False
    """Whether the sentence and the code say different things."""
    stems: tuple[str, ...] = field(init=False)
    roots: frozenset[str] = field(init=False)

    def __post_init__(self) -> None:
        self.stems = tuple(self.clause.stems) if self.clause else self.coded
        self.roots = english.roots_of(self.stems)

    @property
    def describes(self) -> bool:
        """Whether it says what its subject is or has, rather than what it does to another party."""
        if len(self.terms) < 2:
            return True
        if self.clause:
            return self.clause.describes
        return self.atom is not None and self.atom.describes

    @property
    def names_a_party(self) -> bool:
        return any(not term.startswith("?") for term in self.terms)

    @property
    def comparator(self) -> str:
        return self.atom.comparator if self.atom else ""

    @property
    def coded_positive(self) -> bool:
        """Whether the code has it without a `not`. `positive` follows the sentence instead."""
        return self.atom.positive if self.atom else self.positive


@dataclass(eq=False)
class LogicRule:
    name: str
    conditions: list[Statement]
    conclusion: Statement
    complete: bool
    """False when its sentence seems to have a condition that its code lacks."""


class RuleProgram:
    """What all the passages state.

    The parties are such as `cat` and `dog` in `give(cat, food, dog)`, where `food` is part of the action.
    The actors are those parties that are the subject of something.
    """

    def __init__(self, listing: Listing) -> None:
        self.listing, passages = listing, read_passages(listing)
        self.actors, self.parties = _find_parties(passages)
        self.preferences = {pair: source for each in passages for pair, source in each.preferences.items()}
        self.facts: list[Statement] = []
        self.rules: list[LogicRule] = []
        self.questions: list[Statement] = []
        self.uncoded: list[Statement] = []  # In a sentence, but missing from its code.
        for passage in passages:
            self._add(passage)
        # A broken line matters only where no sentence shows what it meant.
        broken = (line for passage in passages if not passage.phrases for line in passage.broken)
        self.unreadable = [line for line in broken if re.search("[(=]", line)]

    def _add(self, passage: Passage) -> None:
        sentence = passage.sentence
        clauses = english.sentence_clauses(passage.phrases, self.parties)
        coded = [
            _coded_statement(atom, sentence or str(atom), self.parties, variables)
            for line in passage.lines
            for variables in [_variables(line, passage, self.parties)]
            for atom in line.atoms
        ]
        statements, spare = _aligned(coded, clauses, sentence)
        remaining = iter(statements)
        for line in passage.lines:
            alternatives = [[next(remaining) for _ in atoms] for atoms in line.alternatives]
            claims = [next(remaining) for _ in line.claims]
            if alternatives:
                name = (rule_names(f"{sentence.partition(':')[0]} {line.name}") or [line.name])[0]
                complete = not any(clause.target and clause.topic for clause in spare)
                self.rules += [
                    _link_variables(LogicRule(name, conditions, claim, complete))
                    for conditions in alternatives
                    for claim in claims
                ]
            elif line.name != QUESTION_NAME:
                self.facts += [_with_subject(claim, UNNAMED_PARTY) for claim in claims]
            elif len(claims) == 1:
                self.questions.append(_with_subject(claims[0], UNNAMED_PARTY))
        if passage.broken or not any(line.alternatives or line.name for line in passage.lines):
            for clause in spare:
                terms = (clause.topic or ANY_PARTY, *filter(None, [clause.target]))
                self.uncoded.append(
                    Statement(not clause.negated, terms, sentence, clause=clause, doubtful=True)
                )


def _with_subject(statement: Statement, subject: str) -> Statement:
    """Put `subject` where the sentence has a word such as "someone", or names nobody."""
    statement.terms = tuple(subject if term == ANY_PARTY else term for term in statement.terms)
    return statement


def _link_variables(rule: LogicRule) -> LogicRule:
    """Where the code left out a subject, fill in the rule's own variable."""
    statements = [*rule.conditions, rule.conclusion]
    variable = next((t for s in statements for t in s.terms if t[0] == "?" and t != ANY_PARTY), ANY_PARTY)
    for statement in statements:
        _with_subject(statement, variable)
    return rule


def _find_parties(passages: list[Passage]) -> tuple[set[str], set[str]]:
    """The actors, and all the parties."""
    lines = [line for passage in passages for line in passage.lines]
    given = {name for line in lines if not line.alternatives for name in line.argument_names}
    # "The player" is a party if a fact names it, and otherwise stands for anyone.
    generic = {
        name for line in lines for name in line.argument_names - given if english.is_generic_name(name)
    }
    names = {name for line in lines for name in line.argument_names - generic if name[:1].isalpha()}
    names -= english.INDEFINITE_PRONOUNS
    predicates = {atom.functions[0] for line in lines for atom in line.atoms if atom.functions}
    verbs = {stem for name in predicates for stem in content_stems(identifier_words(name)[:1])}
    actors: set[str] = set()
    targets: set[str] = set()
    for passage in passages:
        actors.update(_named_subjects(passage.phrases, names, verbs))
        targets.update(_named_targets(passage.phrases, names))
        sentence, words = passage.sentence, {word for phrase in passage.phrases for word in phrase}
        for line in passage.lines:
            constants = names.difference(map(party_name, line.parameters))
            for atom in line.atoms:
                first, last = _outer_arguments(atom)
                # With no help from the sentence, the first argument is the subject and the last the object.
                by_place = all(words.isdisjoint(identifier_words(name)) for name in atom.arguments)
                likely = {name for name in (first, last) if by_place or _is_proper_name(name, sentence)}
                actors |= {first} & likely & constants
                if not atom.describes:
                    targets |= {last} & likely & constants
    return actors - {""}, (actors | targets) - {""}


def _variables(line: RuleLine, passage: Passage, parties: set[str]) -> set[str]:
    """A rule's variables: arguments like `x` or `someone`, and parameters that name no real party."""
    if not line.alternatives:
        return set()
    declared = set(map(party_name, line.parameters))
    named = parties.intersection(_named_subjects(passage.phrases, declared, set())) if declared else ()
    return declared.difference(named).union(filter(english.is_generic_name, line.argument_names - parties))


def _is_proper_name(name: str, sentence: str) -> bool:
    return len(name) > 1 and f" {name.title()}" in f" {sentence}"


def _outer_arguments(atom: Atom) -> tuple[str, str]:
    arguments = [party_name(name) for name in atom.arguments if name[0].isalpha()]
    return (arguments[0], arguments[-1]) if arguments and atom.functions else ("", "")


def _named_subjects(phrases: list[list[str]], names: set[str], verbs: set[str]) -> Iterator[str]:
    """The X of each phrase that starts "the X", where X is one of `names` or is followed by a verb."""
    for phrase in phrases:
        start = int(phrase[0] in english.AUXILIARY_VERBS)
        if phrase[start : start + 1] != ["the"]:
            continue
        if name := english.name_at(phrase, start + 1, names):
            yield name
            continue
        following = phrase[start + 1 : start + 4]
        stems = list(map(english.word_stem, following))
        end = next((end for end in (1, 2) if stems[end:] and stems[end] in verbs), 0)
        if all(stems[:end]) and english.GENERIC_NOUNS.isdisjoint(following[:end]):
            yield " ".join(following[:end])


def _named_targets(phrases: list[list[str]], names: set[str]) -> Iterator[str]:
    """The last "the X" before each modal verb and before the end of each phrase, if X is in `names`."""
    for phrase in phrases:
        last = ""
        for position, word in enumerate(phrase):
            if word == "the":
                last = english.name_at(phrase, position + 1, names)
            elif word in english.MODAL_VERBS:
                yield last
        yield last


def _coded_statement(atom: Atom, sentence: str, parties: set[str], variables: set[str]) -> Statement:
    terms: list[str] = []
    words = [word for function in atom.functions for word in identifier_words(function)]
    for argument in atom.arguments:
        name = party_name(argument)
        if name in variables:
            terms.append(f"?{name}")
        elif name in parties:
            terms.append(name)
        else:
            words += identifier_words(argument)
    if len(terms) > 2 and len(atom.functions) > 1:  # as in `exists(x, likes(x, cat))`
        terms = list(dict.fromkeys(terms))
    return Statement(atom.positive, tuple(terms), sentence, content_stems(words), atom)


def _aligned(
    statements: list[Statement], clauses: list[SimpleSentence], sentence: str
) -> tuple[list[Statement], list[SimpleSentence]]:
    """Correct each statement by the clause most like it. Also returns the clauses that have no code."""
    chosen: list[SimpleSentence | None] = []
    spare = dict.fromkeys(clauses)
    for statement in statements:
        ranked = [(_affinity(statement, clause), clause in spare, clause) for clause in clauses]
        affinity, _, clause = max(ranked, key=lambda entry: entry[:2], default=(0, False, None))
        chosen.append(clause if affinity else None)
        if clause and affinity:
            spare.pop(clause, None)
    # Keep the code's `not` if the sentence negates outside these clauses, as in "it is not true that ...".
    negations = sum(word in _DENYING_WORDS for word in english.words_of(re.sub(r"\([^()]*\)", "", sentence)))
    placed = sum(word in NEGATING_WORDS for clause in set(chosen) if clause for word in clause.words)
    mentioned = {party for clause in clauses for party in (clause.subject, clause.target)}
    corrected = [
        _corrected(statement, clause, mentioned, may_affirm=placed >= negations)
        if clause
        else replace(statement, doubtful=any(other.topic in statement.terms[:1] for other in spare))
        for statement, clause in zip(statements, chosen, strict=True)
    ]
    return corrected, list(spare)


def _affinity(statement: Statement, clause: SimpleSentence) -> int:
    shared = len(set(statement.coded).intersection(clause.stems))
    same_target = clause.target in statement.terms
    same_parties = same_target and len(statement.terms) == 2 and clause.topic in (*statement.terms, ANY_PARTY)
    if not shared and not same_parties:
        return 0
    in_order = (clause.topic, clause.target) == statement.terms
    return 2 * min(shared, 2) + 3 * same_target + 2 * (clause.subject in statement.terms) + in_order


def _corrected(
    statement: Statement, clause: SimpleSentence, mentioned: set[str], may_affirm: bool
) -> Statement:
    positive = statement.positive
    if clause.negated:
        positive = False
    elif may_affirm and NEGATING_WORDS.isdisjoint(clause.words):
        positive = True
    terms = _correct_terms(statement.terms, clause, mentioned)
    return replace(statement, positive=positive, terms=terms, clause=clause)


def _correct_terms(terms: tuple[str, ...], clause: SimpleSentence, mentioned: set[str]) -> tuple[str, ...]:
    """Put the subject first, supply one that the code left out, and drop one that it made up."""
    variables = {term for term in terms if term.startswith("?")}
    if len(variables) > 1 or len(set(terms) - variables) > 2:
        return terms
    if not clause.target:
        if variables or clause.topic in ("", ANY_PARTY):
            return terms
        return (clause.topic, *(term for term in terms if term != clause.topic))
    coded = [term for term in terms if term in variables or term in mentioned]
    others = [party for party in (*coded, clause.topic, ANY_PARTY) if party not in ("", clause.target)]
    subject = clause.subject or others[0]
    return (clause.target, subject) if clause.passive else (subject, clause.target)
