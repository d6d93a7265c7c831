"""Turn atoms of code into statements, corrected by the sentences that they translate."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from ._clauses import ANY_PARTY, RuleClause
from ._syntax import RuleAtom
from ._words import NEGATING_WORDS, content_stems, identifier_words, party_name


@dataclass(eq=False)
class RuleStatement:
    """A fact, condition or conclusion. `terms` are its parties, subject first; `?x` is a variable."""

    positive: bool
    terms: tuple[str, ...]
    sentence: str
    coded: tuple[str, ...] = ()
    """The word stems of the code's predicates and of those arguments that are not parties."""
    atom: RuleAtom | None = None
    """Its code, or None if only the sentence states it."""
    clause: RuleClause | None = None
    doubtful: bool = False
    """Whether the sentence and the code say different things."""
    stems: tuple[str, ...] = field(init=False)
    roots: frozenset[str] = field(init=False)
    """The first five letters of each stem, so that "defense" matches "defensive"."""

    def __post_init__(self) -> None:
        self.stems = tuple(self.clause.stems) if self.clause else self.coded
        self.roots = frozenset(stem[:5] if stem.isalpha() else stem for stem in self.stems if stem != "1")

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
    spare = dict.fromkeys(clauses)
    for statement in statements:
        ranked = [(_clause_affinity(statement, clause), clause in spare, clause) for clause in clauses]
        affinity, _, clause = max(ranked, key=lambda entry: entry[:2], default=(0, False, None))
        chosen.append(clause if affinity else None)
        if clause and affinity:
            spare.pop(clause, None)
    # Keep the code's `not` if the sentence negates outside these clauses, as in "it is not true that ...".
    placed = sum(word in NEGATING_WORDS for clause in set(chosen) if clause for word in clause.words)
    mentioned = {party for clause in clauses for party in (clause.subject, clause.target)}
    corrected = [
        _correct_statement(statement, clause, mentioned, may_affirm=placed >= negations)
        if clause
        else replace(statement, doubtful=any(other.topic in statement.terms[:1] for other in spare))
        for statement, clause in zip(statements, chosen, strict=True)
    ]
    return corrected, list(spare)


def uncoded_statement(clause: RuleClause, sentence: str) -> RuleStatement:
    terms = (clause.topic or ANY_PARTY, *filter(None, [clause.target]))
    return RuleStatement(not clause.negated, terms, sentence, clause=clause, doubtful=True)


def _clause_affinity(statement: RuleStatement, clause: RuleClause) -> int:
    shared = len(set(statement.coded).intersection(clause.stems))
    same_target = clause.target in statement.terms
    same_parties = same_target and len(statement.terms) == 2 and clause.topic in (*statement.terms, ANY_PARTY)
    if not shared and not same_parties:
        return 0
    in_order = (clause.topic, clause.target) == statement.terms
    return 2 * min(shared, 2) + 3 * same_target + 2 * (clause.subject in statement.terms) + in_order


def _correct_statement(
    statement: RuleStatement, clause: RuleClause, mentioned: Collection[str], may_affirm: bool
) -> RuleStatement:
    if statement.coded and not statement.comparator:
        clause = clause.from_verb(statement.coded[0])
    positive = statement.positive
    if clause.negated:
        positive = False
    elif may_affirm and NEGATING_WORDS.isdisjoint(clause.words):
        positive = True
    terms = _correct_terms(statement.terms, clause, mentioned)
    return replace(statement, positive=positive, terms=terms, clause=clause)


def _correct_terms(terms: tuple[str, ...], clause: RuleClause, mentioned: Collection[str]) -> tuple[str, ...]:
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
