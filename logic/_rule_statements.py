"""Turn atoms of code into statements, corrected by the sentences that they translate."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from ._rule_clauses import RuleClause
from ._rule_syntax import RuleAtom
from ._rule_words import NEGATING_WORDS, STATE_VERBS, content_stems, identifier_words

ANY_PARTY = "?"


@dataclass(eq=False)
class RuleStatement:
    """Who does what to whom. A term that starts with `?` is a variable."""

    positive: bool
    terms: tuple[str, ...]
    sentence: str
    coded: tuple[str, ...] = ()
    """The stems of the code's names, parties aside."""
    atom: RuleAtom | None = None
    """None when the sentence says this and its code does not."""
    clause: RuleClause | None = None
    stems: tuple[str, ...] = field(init=False)
    roots: frozenset[str] = field(init=False)
    """Stems cut short, so that "defense" meets "defensive"."""

    def __post_init__(self) -> None:
        self.stems = tuple(self.clause.stems) if self.clause else self.coded
        self.roots = frozenset(stem[:6] if stem.isalpha() else stem for stem in self.stems if stem != "1")

    @property
    def describes(self) -> bool:
        """Whether it says what its subject is or has, which other words might say too."""
        if len(self.terms) < 2:
            return True
        if self.clause:
            return self.clause.describes
        return self.atom is not None and (bool(self.atom.comparator) or has_state_verb(self.atom))

    def spell(self, terms: tuple[str, ...]) -> str:
        """As text, with `terms` in place of its own."""
        if self.clause and terms and not any(term.startswith("?") for term in self.terms[1:]):
            return " ".join([terms[0], *self.clause.words])
        names = {term[1:]: party for term, party in zip(self.terms, terms, strict=True) if term[0] == "?"}
        return re.sub(r"\w+", lambda name: names.get(party_name(name[0]), name[0]), str(self.atom))


def party_name(identifier: str) -> str:
    return " ".join(identifier_words(identifier)).removeprefix("the ")


def has_state_verb(atom: RuleAtom) -> bool:
    return any(not STATE_VERBS.isdisjoint(identifier_words(name)[:1]) for name in atom.functions[:1])


def coded_statement(
    atom: RuleAtom, sentence: str, parties: Collection[str], variables: Collection[str]
) -> RuleStatement:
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
    return RuleStatement(atom.positive, tuple(terms), sentence, content_stems(words), atom)


def align_statements(
    statements: list[RuleStatement], clauses: list[RuleClause], negations: int
) -> tuple[list[RuleStatement], list[RuleClause]]:
    """Correct each statement by the clause most like it. Also returns the clauses that have no code.

    `negations` counts the negating words of the whole sentence.
    """
    chosen: list[RuleClause | None] = []
    for statement in statements:
        ranked = [(_clause_affinity(statement, clause), clause not in chosen, clause) for clause in clauses]
        affinity, _, clause = max(ranked, key=lambda entry: entry[:2], default=(0, False, None))
        chosen.append(clause if affinity else None)
    # A negation outside these clauses ("it is not true that ...") may be what the code's `not` stands for.
    placed = sum(word in NEGATING_WORDS for clause in set(chosen) if clause for word in clause.words)
    corrected = [
        _correct_statement(statement, clause, may_affirm=placed >= negations) if clause else statement
        for statement, clause in zip(statements, chosen, strict=True)
    ]
    return corrected, [clause for clause in clauses if clause not in chosen]


def uncoded_statement(clause: RuleClause, sentence: str) -> RuleStatement:
    terms = (clause.topic or ANY_PARTY, *filter(None, [clause.target]))
    return RuleStatement(not clause.negated, terms, sentence, clause=clause)


def _clause_affinity(statement: RuleStatement, clause: RuleClause) -> int:
    shared = len(set(statement.coded).intersection(clause.stems))
    same_target = clause.target in statement.terms
    if not shared and not (same_target and clause.subject in statement.terms):
        return 0
    in_order = (clause.topic, clause.target) == statement.terms
    return 2 * min(shared, 2) + 3 * same_target + 2 * (clause.subject in statement.terms) + in_order


def _correct_statement(statement: RuleStatement, clause: RuleClause, may_affirm: bool) -> RuleStatement:
    positive = statement.positive
    if clause.negated:
        positive = False
    elif may_affirm and NEGATING_WORDS.isdisjoint(clause.words):
        positive = True
    return replace(statement, positive=positive, terms=_correct_terms(statement.terms, clause), clause=clause)


def _correct_terms(terms: tuple[str, ...], clause: RuleClause) -> tuple[str, ...]:
    variables = {term for term in terms if term.startswith("?")}
    if len(variables) > 1 or len(set(terms) - variables) > 2:
        return terms
    if not clause.target:
        return terms or (clause.topic or ANY_PARTY,)
    others = [term for term in terms if term != clause.target]
    subject = clause.subject or next(iter(others), clause.topic or ANY_PARTY)
    return (clause.target, subject) if clause.passive else (subject, clause.target)
