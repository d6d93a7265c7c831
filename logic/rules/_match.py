"""Match a rule's condition to the facts and conclusions that say it, perhaps in other words."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from ._program import DefeasibleRule, RuleProgram
from ._statements import RuleStatement
from ._values import decide_comparison


@dataclass(frozen=True)
class RuleEvidence:
    """Facts that show a statement to be true (`positive`) or false. A loose match is not `sure`."""

    positive: bool
    sure: bool
    facts: tuple[RuleStatement, ...]


class RuleMatcher:
    """Finds the facts and rules that speak of a condition."""

    def __init__(self, program: RuleProgram) -> None:
        self._program = program
        self._similar_facts = cache(self._find_similar_facts)
        self._similar_rules = cache(self._find_similar_rules)
        self._unmatched_facts = cache(self._find_unmatched_facts)

    def rules(
        self, wanted: RuleStatement, terms: tuple[str, ...]
    ) -> Iterator[tuple[DefeasibleRule, dict[str, str], bool]]:
        """Yield (rule, its variables' values, whether the match is sure) for rules about `wanted`."""
        for rule, same_words in self._similar_rules(wanted):
            if found := _fit_terms(wanted, terms, rule.conclusion):
                yield rule, found[0], same_words and found[1] and rule.complete

    def evidence(self, wanted: RuleStatement, terms: tuple[str, ...]) -> list[RuleEvidence]:
        if decided := decide_comparison(wanted, terms, self._program.facts):
            holds, facts = decided
            # "Not more than" is often coded as `<=`, so the sentence's "not" must not be applied again.
            return [RuleEvidence(holds == (wanted.positive == wanted.coded_positive), True, facts)]
        found = [
            RuleEvidence(sign, same_words and fit[1], (fact,))
            for fact, same_words in self._similar_facts(wanted)
            if (fit := _fit_terms(wanted, terms, fact))
            for sign in sorted({fact.positive, fact.positive if same_words else fact.coded_positive})
        ]
        if sure := [evidence for evidence in found if evidence.sure]:
            return sure
        unclear = [fact for evidence in found for fact in evidence.facts if fact.describes]
        if self._needs_common_sense(wanted):
            unclear += self._related_facts(wanted, terms)
        return found + [RuleEvidence(sign, False, tuple(unclear)) for sign in (True, False) if unclear]

    def _needs_common_sense(self, wanted: RuleStatement) -> bool:
        """Whether a fact could meet this condition without sharing its words.

        "Has a lantern" meets "has a source of light". That can happen to a description, and to an action
        on a mere object ("buys a lamp"). An action between two parties has to be stated or derived.
        """
        if wanted is self._program.question or any(same for _, same in self._similar_rules(wanted)):
            return False
        terms = wanted.terms
        return wanted.describes or not (
            terms[0][0] == "?" or terms[1][0] == "?" or terms[1] in self._program.parties.actors
        )

    def _related_facts(self, wanted: RuleStatement, terms: tuple[str, ...]) -> list[RuleStatement]:
        """The facts about the same party that share a word with `wanted`, or that match no condition."""
        return [
            fact
            for fact in (*self._program.facts, *self._program.uncoded)
            if (not fact.terms or not terms or fact.terms[0] == terms[0])
            and (
                fact.describes
                or (fact.terms[1] in terms and fact.terms[1] not in self._program.parties.actors)
            )
            and (
                fact in self._unmatched_facts()
                or fact.roots & wanted.roots
                or set(fact.coded) & set(wanted.coded)
            )
        ]

    def _find_unmatched_facts(self) -> set[RuleStatement]:
        unmatched = {*self._program.facts, *self._program.uncoded}
        for rule in self._program.rules:
            for condition in rule.conditions:
                if not condition.describes:
                    continue
                if decided := decide_comparison(condition, condition.terms, self._program.facts):
                    unmatched.difference_update(decided[1])
                unmatched.difference_update(fact for fact, same in self._similar_facts(condition) if same)
        return unmatched

    def _find_similar_facts(self, wanted: RuleStatement) -> list[tuple[RuleStatement, bool]]:
        facts = (*self._program.facts, *self._program.uncoded)
        return [(fact, same) for fact in facts if (same := _same_wording(wanted, fact)) is not None]

    def _find_similar_rules(self, wanted: RuleStatement) -> list[tuple[DefeasibleRule, bool]]:
        rules = self._program.rules
        return [
            (rule, same) for rule in rules if (same := _same_wording(wanted, rule.conclusion)) is not None
        ]


def _same_wording(one: RuleStatement, other: RuleStatement) -> bool | None:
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
    wanted: RuleStatement, terms: tuple[str, ...], offered: RuleStatement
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
    elif (
        both_have_sentences
        and terms
        and offered.terms[:1] != terms[:1]
        and named.intersection(offered.terms[:1])
    ):
        return None
    return ({}, False) if named.issubset(terms) or named.issuperset(terms) else None
