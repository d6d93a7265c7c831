"""Match a rule's condition to the facts and conclusions that say it, perhaps in other words."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from .rule_comparisons import decide_comparison
from .rule_program import LogicRule, RuleProgram, Statement


@dataclass(frozen=True)
class Evidence:
    """Facts that show a statement to be true (`positive`) or false. A loose match is not `sure`."""

    positive: bool
    sure: bool
    facts: tuple[Statement, ...]


class Matcher:
    """Finds the facts and rules that speak of a condition."""

    def __init__(self, program: RuleProgram) -> None:
        self._program = program
        self._stated = [*program.facts, *program.uncoded]
        self._similar_facts = cache(self._find_similar_facts)
        self._similar_rules = cache(self._find_similar_rules)
        self._unmatched_facts = cache(self._find_unmatched_facts)

    def rules(
        self, wanted: Statement, terms: tuple[str, ...]
    ) -> Iterator[tuple[LogicRule, dict[str, str], bool]]:
        """Yield (rule, its variables' values, whether the match is sure) for rules about `wanted`."""
        for rule, same_words in self._similar_rules(wanted):
            if found := _fit_terms(wanted, terms, rule.conclusion):
                yield rule, found[0], same_words and found[1] and rule.complete

    def evidence(self, wanted: Statement, terms: tuple[str, ...]) -> list[Evidence]:
        if decided := decide_comparison(wanted, terms, self._program):
            holds, facts = decided
            # "Not more than" is often coded as `<=`, so the sentence's "not" must not be applied again.
            return [Evidence(holds == (wanted.positive == wanted.coded_positive), True, facts)]
        found = [
            Evidence(sign, same_words and fit[1], (fact,))
            for fact, same_words in self._similar_facts(wanted)
            if (fit := _fit_terms(wanted, terms, fact))
            for sign in sorted({fact.positive, fact.positive if same_words else fact.coded_positive})
        ]
        if sure := [evidence for evidence in found if evidence.sure]:
            return sure
        unclear = [fact for evidence in found for fact in evidence.facts if fact.describes]
        if self._needs_common_sense(wanted):
            unclear += self._related_facts(wanted, terms)
        return found + [Evidence(sign, False, tuple(unclear)) for sign in (True, False) if unclear]

    def _needs_common_sense(self, wanted: Statement) -> bool:
        """Whether a fact could meet this condition without sharing its words.

        "Has a lantern" meets "has a source of light". That can happen to a description, and to an action
        on a mere object ("buys a lamp"). An action between two parties has to be stated or derived.
        """
        if wanted in self._program.questions or any(same for _, same in self._similar_rules(wanted)):
            return False
        terms = wanted.terms
        return wanted.describes or not (
            terms[0][0] == "?" or terms[1][0] == "?" or terms[1] in self._program.actors
        )

    def _related_facts(self, wanted: Statement, terms: tuple[str, ...]) -> list[Statement]:
        """The facts about the same party that share a word with `wanted`, or that match no condition."""
        own = [fact for fact in self._stated if not fact.terms or not terms or fact.terms[0] == terms[0]]
        things = set(terms) - self._program.actors
        return [
            fact
            for fact in own
            if fact.describes or fact.terms[1] in things
            if fact in self._unmatched_facts() or fact.roots & wanted.roots or {*fact.coded} & {*wanted.coded}
        ]

    def _find_unmatched_facts(self) -> set[Statement]:
        unmatched = set(self._stated)
        for rule in self._program.rules:
            for condition in rule.conditions:
                if not condition.describes:
                    continue
                if decided := decide_comparison(condition, condition.terms, self._program):
                    unmatched.difference_update(decided[1])
                unmatched.difference_update(fact for fact, same in self._similar_facts(condition) if same)
        return unmatched

    def _find_similar_facts(self, wanted: Statement) -> list[tuple[Statement, bool]]:
        return [(fact, same) for fact in self._stated if (same := _same_wording(wanted, fact)) is not None]

    def _find_similar_rules(self, wanted: Statement) -> list[tuple[LogicRule, bool]]:
        rules = self._program.rules
        return [
            (rule, same) for rule in rules if (same := _same_wording(wanted, rule.conclusion)) is not None
        ]


def _same_wording(one: Statement, other: Statement) -> bool | None:
    """True if two statements surely mean the same, parties aside; False if they might; None if not."""
    same_code = one.atom is not None and other.atom is not None and one.coded == other.coded
    shared = len(one.roots & other.roots)
    if not (shared or same_code or one.stems == other.stems):
        return None
    if other.atom is None and not other.names_a_party and 2 * shared <= len(other.roots):
        return None  # An introduction such as "Some people are playing a game" states no fact.
    if one.doubtful or other.doubtful:
        return False
    if one.stems == other.stems and (one.clause or one.comparator == other.comparator):
        return True
    # Equal names mean little if only one side's `not` was corrected, or if the comparators differ.
    same_code &= (one.positive == one.coded_positive) == (other.positive == other.coded_positive)
    same_code &= one.comparator == other.comparator
    if not (one.clause and other.clause):
        return same_code
    fewest = min(len(one.roots), len(other.roots))
    if one.describes or other.describes:
        return same_code and shared == fewest
    if one.stems[:1] == other.stems[:1]:
        return same_code or 2 * shared > fewest
    return False if one.coded == other.coded or 2 * shared > fewest else None


def _fit_terms(
    wanted: Statement, terms: tuple[str, ...], offered: Statement
) -> tuple[dict[str, str], bool] | None:
    """Match the parties of `offered` to `terms`: its variables' values, and whether the match is exact.

    None means that it is about other parties, or about the same ones in the other direction.
    """
    binding: dict[str, str] = {}
    if len(terms) == len(offered.terms) and all(
        party == (binding.setdefault(term, party) if term[0] == "?" else term)
        for term, party in zip(offered.terms, terms, strict=True)
    ):
        return binding, True
    named = {term for term in offered.terms if term[0] != "?"}
    both_have_sentences = wanted.clause is not None and offered.clause is not None
    if len(terms) == len(offered.terms) < 3:
        # The order of arguments is reliable if it came from the sentences, or if the predicate is the same.
        if both_have_sentences or wanted.coded == offered.coded:
            return None
    elif both_have_sentences and terms and (named - {terms[0]}).intersection(offered.terms[:1]):
        return None
    return ({}, False) if named.issubset(terms) or named.issuperset(terms) else None
