"""Match a rule's condition to the facts and conclusions that say it, perhaps in other words or in numbers."""

import operator
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache

from ..support import InputError
from ..support.units import convert, is_known
from .english import content_stems, identifier_words, party_name, word_stem
from .listing import may_be_versions
from .rule_program import LogicRule, RuleProgram, Statement
from .rule_syntax import Token, split_tokens, token_names

_COMPARISONS = {"==": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_FIRST_LETTER = frozenset(content_stems(["first", "letter"]))
_MAX_DIGITS = 30
# A number with one of these units cannot be compared with a bare number: 30k is not 30.
_SCALING_UNIT = re.compile(r"day|[kmb]|mn|bn|e\d*|hundr|dozen|thousand|[mb]illion|percent")
# Signs that make a value something other than one plain number, as in `-5`, `.5`, `40%` and `18-65`.
_UNREAD_SIGNS = ("-", "−", "–", "*", "/", "%", ".", "<", "<=", ">", ">=")
# The facts about each party that a comparison names, by its name there.
_FactsAbout = dict[str, list[Statement]]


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
        if decided := _decide_comparison(wanted, terms, self._program.facts):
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
        if wanted is self._program.question or any(same for _, same in self._similar_rules(wanted)):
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
                if decided := _decide_comparison(condition, condition.terms, self._program.facts):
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


@dataclass(frozen=True)
class _Value:
    content: Fraction | str
    unit: str = ""
    facts: tuple[Statement, ...] = ()
    written: str = ""


def _decide_comparison(
    condition: Statement, terms: tuple[str, ...], facts: list[Statement]
) -> tuple[bool, tuple[Statement, ...]] | None:
    """Whether the comparison holds, ignoring any `not`, and the facts used. None if a value is unclear."""
    atom = condition.atom
    if atom is None or not atom.comparator:
        return None
    facts_about = {
        term.lstrip("?"): [fact for fact in facts if fact.terms[:1] == (party,)]
        for term, party in zip(condition.terms, terms, strict=True)
    }
    left, right = (_sum_value(side, condition, facts_about) for side in (atom.left, atom.right))
    if left is None or right is None or not _same_units([left, right]):
        return None
    used = left.facts + right.facts
    if not used or may_be_versions(left.written, right.written):
        return None
    if isinstance(left.content, Fraction) and isinstance(right.content, Fraction):
        return _COMPARISONS[atom.comparator](left.content, right.content), used
    # Different texts may not conflict: being in "Paris" is being in "France". Two facts or letters do.
    comparable = left.content == right.content or (left.facts and right.facts) or len(str(left.content)) == 1
    return (left.content == right.content, used) if atom.comparator == "==" and comparable else None


def _same_units(values: list[_Value]) -> bool:
    units = {value.unit for value in values}
    return len(units) == 1 or (len(units - {""}) == 1 and not _SCALING_UNIT.fullmatch(max(units)))


def _sum_value(tokens: list[Token], source: Statement, facts_about: _FactsAbout) -> _Value | None:
    if len(tokens) == 1 and isinstance(tokens[0], list):
        return _sum_value(tokens[0], source, facts_about)
    found = [_operand_value(part, source, facts_about) for part in split_tokens(tokens, {"+"})]
    if len(found) == 1:
        return found[0]
    values = [value for value in found if value]
    numbers = [value.content for value in values if isinstance(value.content, Fraction)]
    if len(numbers) < len(found) or not _same_units(values):
        return None
    used = tuple(fact for value in values for fact in value.facts)
    return _Value(sum(numbers, Fraction()), max(value.unit for value in values), used)


def _operand_value(tokens: list[Token], source: Statement, facts_about: _FactsAbout) -> _Value | None:
    if _has_unread_sign(tokens):
        return None
    names = list(token_names(tokens))
    functions = [name for name, called, _ in names if called]
    arguments = [name for name, called, _ in names if not called]
    if not functions:
        return _literal_value(arguments, source)
    takes_initial = tokens[-1] == ["0"]
    if len(arguments) != 1 + takes_initial:
        return None
    stems = set(content_stems(word for name in functions for word in identifier_words(name)))
    if stems >= _FIRST_LETTER:
        takes_initial, stems = True, stems - _FIRST_LETTER
    giving = [fact for fact in facts_about.get(party_name(arguments[0]), ()) if stems & {*fact.coded}]
    if len(giving) != 1 or not stems.issubset(giving[0].coded) or not (value := _fact_value(giving[0])):
        return None
    content = str(value.content)[:1] if takes_initial else value.content
    return _Value(content, value.unit, (giving[0],), value.written)


def _has_unread_sign(tokens: list[Token]) -> bool:
    return any(
        _has_unread_sign(token) if isinstance(token, list) else token.strip("\"'")[:1] in _UNREAD_SIGNS
        for token in tokens
    )


def _fact_value(fact: Statement) -> _Value | None:
    """The value in `age(cat) = 3` or in `age(cat, 3)`."""
    atom = fact.atom
    if atom is None or not fact.positive or atom.comparator not in ("", "=="):
        return None
    names = [name for name in atom.arguments if party_name(name) != fact.terms[0]]
    if _has_unread_sign([*atom.left, *atom.right]):
        return None
    if "+" not in atom.right:
        return _literal_value(names, fact)
    return _sum_value(atom.right, fact, {})


def _literal_value(names: list[str], statement: Statement) -> _Value | None:
    words = [word for name in names for word in identifier_words(name.replace(",", ""))]
    numbers = [word for word in words if word[0].isdecimal()]
    if not numbers:
        return _Value(" ".join(words)) if words else None
    if len(numbers) > 1 or words[0] != numbers[0] or len(numbers[0]) > _MAX_DIGITS:
        return None
    said = statement.clause.words if statement.clause else []
    unit = _unit_after(numbers[0], words) or _unit_after(numbers[0], said)
    if days := _days_in(unit):
        return _Value(Fraction(numbers[0]) * days, "day")
    if any(map(_days_in, said)):
        return None  # The model converted a length of time, and we cannot tell to which unit.
    return _Value(Fraction(numbers[0]), unit, written=numbers[0])


def _unit_after(number: str, words: list[str]) -> str:
    stems = list(map(word_stem, words))
    return stems[stems.index(number) + 1] if number in stems[:-1] else ""


@lru_cache(maxsize=4096)
def _days_in(word: str) -> Fraction | None:
    """The length of a unit of time. Rules compare ages loosely, so a year counts as 365 days."""
    for unit, days in (("day", 1), ("year", 365)):
        with suppress(InputError):
            return convert(Fraction(days), word, unit) if is_known(word) else None
    return None
