"""Decide comparisons of numbers and text from the values that facts give."""

import operator
import re
from dataclasses import dataclass
from fractions import Fraction

from .._versions import may_be_versions
from ._statements import RuleStatement
from ._syntax import RuleToken, split_tokens, token_names
from ._words import content_stems, identifier_words, party_name, word_stem

_RULE_COMPARISONS = {
    "==": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_DAYS_IN_UNIT = {"day": Fraction(1), "week": Fraction(7), "month": Fraction(365, 12), "year": Fraction(365)}
_FIRST_LETTER = frozenset(content_stems(["first", "letter"]))
_MAX_DIGITS = 30
# A number with one of these units cannot be compared with a bare number: 30k is not 30.
_SCALING_UNIT = re.compile(r"day|[kmb]|mn|bn|e\d*|hundr|dozen|thousand|[mb]illion|percent")
# Signs that make a value something other than one plain number, as in `-5`, `.5`, `40%` and `18-65`.
_UNREAD_SIGNS = ("-", "−", "–", "*", "/", "%", ".", "<", "<=", ">", ">=")


@dataclass(frozen=True)
class _RuleValue:
    content: Fraction | str
    unit: str = ""
    facts: tuple[RuleStatement, ...] = ()
    written: str = ""


def decide_comparison(
    condition: RuleStatement, terms: tuple[str, ...], facts: list[RuleStatement]
) -> tuple[bool, tuple[RuleStatement, ...]] | None:
    """Whether the comparison holds, ignoring any `not`, and the facts used. None if a value is unclear."""
    atom = condition.atom
    if atom is None or not atom.comparator:
        return None
    parties = {term.lstrip("?"): party for term, party in zip(condition.terms, terms, strict=True)}
    left, right = (_sum_value(side, condition, parties, facts) for side in (atom.left, atom.right))
    if left is None or right is None or not _same_units([left, right]):
        return None
    used = left.facts + right.facts
    if not used or may_be_versions(left.written, right.written):
        return None
    if isinstance(left.content, Fraction) and isinstance(right.content, Fraction):
        return _RULE_COMPARISONS[atom.comparator](left.content, right.content), used
    # Different texts may not conflict: being in "Paris" is being in "France". Two facts or letters do.
    comparable = left.content == right.content or (left.facts and right.facts) or len(str(left.content)) == 1
    return (left.content == right.content, used) if atom.comparator == "==" and comparable else None


def _same_units(values: list[_RuleValue]) -> bool:
    units = {value.unit for value in values}
    return len(units) == 1 or (len(units - {""}) == 1 and not _SCALING_UNIT.fullmatch(max(units)))


def _sum_value(
    tokens: list[RuleToken], condition: RuleStatement, parties: dict[str, str], facts: list[RuleStatement]
) -> _RuleValue | None:
    if len(tokens) == 1 and isinstance(tokens[0], list):
        return _sum_value(tokens[0], condition, parties, facts)
    found = [_operand_value(part, condition, parties, facts) for part in split_tokens(tokens, {"+"})]
    values = [value for value in found if value]
    if len(found) == 1:
        return found[0]
    numbers = [value.content for value in values if isinstance(value.content, Fraction)]
    if len(numbers) < len(found) or not _same_units(values):
        return None
    used = tuple(fact for value in values for fact in value.facts)
    return _RuleValue(sum(numbers, Fraction()), max(value.unit for value in values), used)


def _operand_value(
    tokens: list[RuleToken], condition: RuleStatement, parties: dict[str, str], facts: list[RuleStatement]
) -> _RuleValue | None:
    if _has_unread_sign(tokens):
        return None
    names = list(token_names(tokens))
    functions = [name for name, called, _ in names if called]
    arguments = [name for name, called, _ in names if not called]
    if not functions:
        return _literal_value(arguments, condition)
    takes_initial = tokens[-1] == ["0"]
    stems = set(content_stems(word for name in functions for word in identifier_words(name)))
    if stems >= _FIRST_LETTER:
        takes_initial, stems = True, stems - _FIRST_LETTER
    if len(arguments) != 1 + (tokens[-1] == ["0"]):
        return None
    owner = parties.get(party_name(arguments[0]))
    giving = [fact for fact in facts if fact.terms[:1] == (owner,) and stems.intersection(fact.coded)]
    if len(giving) != 1 or not stems.issubset(giving[0].coded) or not (value := _fact_value(giving[0])):
        return None
    content = str(value.content)[:1] if takes_initial else value.content
    return _RuleValue(content, value.unit, (giving[0],), value.written)


def _has_unread_sign(tokens: list[RuleToken]) -> bool:
    return any(
        _has_unread_sign(token) if isinstance(token, list) else token.strip("\"'")[:1] in _UNREAD_SIGNS
        for token in tokens
    )


def _fact_value(fact: RuleStatement) -> _RuleValue | None:
    """The value in `age(cat) = 3` or in `age(cat, 3)`."""
    atom = fact.atom
    if atom is None or not fact.positive or atom.comparator not in ("", "=="):
        return None
    names = [name for name in atom.arguments if party_name(name) != fact.terms[0]]
    if _has_unread_sign([*atom.left, *atom.right]):
        return None
    if "+" not in atom.right:
        return _literal_value(names, fact)
    return _sum_value(atom.right, fact, {}, [])


def _literal_value(names: list[str], statement: RuleStatement) -> _RuleValue | None:
    words = [word for name in names for word in identifier_words(name.replace(",", ""))]
    numbers = [word for word in words if word[0].isdecimal()]
    if not numbers:
        return _RuleValue(" ".join(words)) if words else None
    if len(numbers) > 1 or words[0] != numbers[0] or len(numbers[0]) > _MAX_DIGITS:
        return None
    said = statement.clause.words if statement.clause else []
    unit = _unit_after(numbers[0], words) or _unit_after(numbers[0], said)
    if unit in _DAYS_IN_UNIT:
        return _RuleValue(Fraction(numbers[0]) * _DAYS_IN_UNIT[unit], "day")
    if any(word_stem(word) in _DAYS_IN_UNIT for word in said):
        return None  # The model converted a length of time, and we cannot tell to which unit.
    return _RuleValue(Fraction(numbers[0]), unit, written=numbers[0])


def _unit_after(number: str, words: list[str]) -> str:
    stems = list(map(word_stem, words))
    return stems[stems.index(number) + 1] if number in stems[:-1] else ""
