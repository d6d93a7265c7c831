"""Decide a condition such as `age(cat) > 2` from the facts, where both sides have one plain value."""

import operator
import re
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from ..support import InputError
from ..support.units import convert, is_known
from .english import content_stems, identifier_words, party_name, word_stem
from .rule_program import RuleProgram, Statement
from .terms import CodeTerm

_COMPARE = {"==": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_FIRST_LETTER = frozenset(content_stems(["first", "letter"]))
_FIRST_ITEM = CodeTerm("list", (CodeTerm("literal", text="0"),))
_MAX_DIGITS = 30
# A number with one of these units cannot be compared with a bare number: 30k is not 30.
_SCALING_UNIT = re.compile(r"day|[kmb]|mn|bn|e\d*|hundr|dozen|thousand|[mb]illion|percent")


class _Unclear(Exception):
    """A side of the comparison has no one plain value."""


class _Value(NamedTuple):
    content: Fraction | str
    unit: str = ""
    facts: tuple[Statement, ...] = ()


def decide_comparison(
    condition: Statement, terms: tuple[str, ...], program: RuleProgram
) -> tuple[bool, tuple[Statement, ...]] | None:
    """Whether the comparison holds, ignoring any `not`, and the facts used. None if a value is unclear."""
    if condition.atom is None or condition.comparator not in _COMPARE:
        return None
    parties = {term.lstrip("?"): party for term, party in zip(condition.terms, terms, strict=True)}
    try:
        left, right = (_value(side, condition, parties, program) for side in condition.atom.term.operands)
        _common_unit(left, right)
    except _Unclear:
        return None
    used = left.facts + right.facts
    if isinstance(left.content, str) or isinstance(right.content, str):
        # Different texts may not conflict: being in "Paris" is being in "France". Two facts or letters do.
        conflict = (left.facts and right.facts) or len(str(left.content)) == 1
        if condition.comparator != "==" or not (left.content == right.content or conflict):
            return None
    return (_COMPARE[condition.comparator](left.content, right.content), used) if used else None


def _common_unit(one: _Value, other: _Value) -> str:
    bare, unit = sorted((one.unit, other.unit))
    if bare != unit and (bare or _SCALING_UNIT.fullmatch(unit)):
        raise _Unclear
    return unit


def _value(term: CodeTerm, source: Statement, parties: dict[str, str], program: RuleProgram) -> _Value:
    """`parties` says which party each name in the `source` statement stands for."""
    if term.operator == "+":
        one, other = (_value(side, source, parties, program) for side in term.operands)
        if isinstance(one.content, str) or isinstance(other.content, str):
            raise _Unclear
        return _Value(one.content + other.content, _common_unit(one, other), one.facts + other.facts)
    if not (functions := term.texts("call")):
        return _literal_value([term], source, program)
    stems = set(content_stems(word for name in functions for word in identifier_words(name)))
    indexed = term.operator == "unread" and term.operands[-1] == _FIRST_ITEM
    takes_initial = indexed or stems >= _FIRST_LETTER
    stems -= _FIRST_LETTER if takes_initial else set()
    call = term.operands[0] if indexed else term
    names = [each.text for each in call.walk() if each.operator != "call"]
    party = parties.get(party_name(names[0])) if len(names) == 1 else None
    giving = [fact for fact in program.facts if fact.terms[:1] == (party,) and stems & {*fact.coded}]
    if len(giving) != 1 or not stems.issubset(giving[0].coded):
        raise _Unclear
    content, unit, _ = _fact_value(giving[0], program)
    return _Value(str(content)[:1] if takes_initial else content, unit, (giving[0],))


def _fact_value(fact: Statement, program: RuleProgram) -> _Value:
    """The value in `age(cat) = 3` or in `age(cat, 3)`."""
    if fact.atom is None or not fact.positive or fact.comparator not in ("", "=="):
        raise _Unclear
    operands = fact.atom.term.operands
    if fact.comparator and operands[1].operator == "+":
        return _value(operands[1], fact, {}, program)
    parts = [*operands[0].operands, operands[1]] if fact.comparator else operands
    return _literal_value([part for part in parts if party_name(part.text) != fact.terms[0]], fact, program)


def _literal_value(parts: list[CodeTerm], source: Statement, program: RuleProgram) -> _Value:
    terms = [term for part in parts for term in part.walk()]
    # Any sign makes it something other than one plain number, as in `-5`, `.5` and `40%`.
    if any(_has_sign(term) or program.listing.may_be_version(term.text) for term in terms):
        raise _Unclear
    texts = (term.text.replace(",", "") for term in terms if term.operator != "call")
    words = [word for text in texts for word in identifier_words(text)]
    numbers = [word for word in words if word[0].isdecimal()]
    if words and not numbers:
        return _Value(" ".join(words))
    if len(numbers) != 1 or words[0] != numbers[0] or len(numbers[0]) > _MAX_DIGITS:
        raise _Unclear
    said = source.clause.words if source.clause else []
    unit = _unit_after(numbers[0], words) or _unit_after(numbers[0], said)
    if days := _days_in(unit):
        return _Value(Fraction(numbers[0]) * days, "day")
    if any(map(_days_in, said)):
        raise _Unclear  # The model converted a length of time, and we cannot tell to which unit.
    return _Value(Fraction(numbers[0]), unit)


def _has_sign(term: CodeTerm) -> bool:
    is_plain = term.operator in ("name", "literal", "call", "list", "unread")
    return not is_plain or bool(re.match(r"""["']?[-−–*/%.<>]""", term.text))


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
