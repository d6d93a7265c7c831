"""The ways a reply can name one of a task's labels."""

import re
from collections.abc import Mapping, Sequence

from .text import fold_wording

_TRUTH_SYNONYMS = {
    "true": ("yes", "true", "proved", "proven"),
    "false": ("no", "false", "disproved", "disproven"),
    "unknown": (
        *("unknown", "not enough information", "insufficient information", "not enough info"),
        *("undetermined", "indeterminate", "inconclusive", "unclear", "uncertain", "unanswerable"),
        *("undecided", "unsure", "maybe", "neither", "none", "null", "n/a"),
    ),
}
_LABEL_DECORATION = r"(?:[\s*_`\"'“”‘’«»(\[{<>#$:✅❌]|- |probably |likely ){0,12}?"
# Punctuation or a new clause must follow a label, or "No rule applies" would be read as no.
_AFTER_LABEL = re.compile(
    r"[*_`\"'”’»\]}>$]{0,6}(?:\s{0,3}(?:$|[.,:](?!\d)|[;!()#<—–。，！]|-\s|[^\w\s/|=?*`\"'”’»\]}>$.,:-])"
    r"|\s{1,3}(?:because|since|as|if|but|and|for|based|given|due|according|under|provided|unless|when|at this"
    r"|in this|here|so|I|you|he|she|it|we|they|the)\b)"
)
_FIELD_VALUES = {
    "true": "yes|true|y|1|✅|✓|✔",
    "false": "no|false|n|0|not (?:really|quite|yet)|❌|✗|✘",
    "unknown": "unknown|unclear|uncertain|undetermined|maybe|none|null|n/a",
}
# What follows a field's name, as in `eligible: false`. The group that matches is named after the value.
FIELD_VALUE = re.compile(
    r"[*`\"']{0,3} ?(?:[:：?|>→(]|==?|->|[-–—] )[ *`\"']{0,4}(?:"
    + "|".join(f"(?P<{value}>{words})" for value, words in _FIELD_VALUES.items())
    + r")(?=[*`\"']{0,3}(?:$|[.,;!](?!\d)| ?[()|}<#–—]| - | (?:because|since|i|you|s?he|it|they)\b))"
)
_OFFERS_ALTERNATIVE = re.compile(r"[*_`\"'”’]{0,3},? ?(?:or|and|/|\||,) ?")
_NEGATED_BEFORE = re.compile(r"(?:\bnot|n't|\bnever|\bno longer|\bcannot)(?: \w{1,12}){0,2} [*_`\"']{0,3}$")
_NEGATING_PREFIXES = ("not ", "in", "un", "non", "non ", "dis", "im", "ir", "il")


def _label_key(name: str) -> str:
    return re.sub(r"(?<=\w)[_-](?=\w)", " ", fold_wording(name))


def _any_label_name(names: Sequence[str]) -> str:
    """A pattern for the names, longest first so that "eligible in part" is not read as "eligible"."""
    spellings = [re.escape(name).replace(r"\ ", "[ _-]") for name in sorted(names, key=len, reverse=True)]
    return rf"({'|'.join(spellings) or '(?!)'})(?![^\W_])"


class LabelNames:
    """A task's labels, and the labels that true, false and unknown stand for. Reads folded text."""

    def __init__(self, labels: Sequence[str], truth: Mapping[str, str] | None) -> None:
        self._own = {_label_key(label): label for label in labels if label.strip()}
        # With the labels "eligible" and "not eligible", a reply may as well say "ineligible".
        denials = {
            other_prefix + name: self._own[prefix + name]
            for name in self._own
            for prefix in _NEGATING_PREFIXES
            if prefix + name in self._own
            for other_prefix in _NEGATING_PREFIXES
        }
        self._truth = dict(truth or self._evident_truth())
        synonyms = {word: self.meaning(value) for value, words in _TRUTH_SYNONYMS.items() for word in words}
        self._names = synonyms | denials | self._own
        self._leading = re.compile(_LABEL_DECORATION + _any_label_name(list(self._names)))
        # In running prose "yes" and "no" are ordinary words, so only a task's own terms are sought.
        terms = [name for name, label in (denials | self._own).items() if synonyms.get(name) != label]
        self._mention = re.compile(r"(?<![\w-])" + _any_label_name(terms))

    def _evident_truth(self) -> dict[str, str]:
        # A label called "none" is a category of the user's, not a way to say "I cannot tell".
        return {
            value: self._own[word]
            for value, words in _TRUTH_SYNONYMS.items()
            for word in reversed(words)
            if word in self._own and word not in ("none", "neither", "null")
        }

    def meaning(self, value: str) -> str | None:
        """The label that "true", "false" or "unknown" stands for, if any does."""
        return self._truth.get(value)

    def leading(self, text: str) -> tuple[str | None, str] | None:
        """The label that `text` opens with, and the rest. The label is None for a word that has none."""
        found = self._leading.match(text)
        if not found:
            return None
        label, rest = self._label_of(found), text[found.end() :]
        if label and self._mention.fullmatch(found[1]) and (value := FIELD_VALUE.match(rest)):
            return self.field_label(label, value), rest[value.end() :]
        if label and rest.startswith(":") and (other := self._leading.fullmatch(rest.rstrip("."))):
            return self._label_of(other), ""  # "Eligible: not eligible"
        if joint := _OFFERS_ALTERNATIVE.match(rest):
            other = self._leading.match(rest, joint.end())
            if other and self._label_of(other) != label and self._is_complete(rest[other.end() :]):
                return None
        return (label, rest) if _AFTER_LABEL.match(rest) else None

    def field_label(self, label: str, value: re.Match[str]) -> str | None:
        """What a field that is named after a label says: `approved: no` gives the opposite of approved."""
        if value.lastgroup == "unknown":
            return self.meaning("unknown")
        return label if value.lastgroup == "true" else self._opposite(label)

    def mentioned(self, clause: str) -> set[str | None]:
        """The labels that a clause asserts by name. A denied label counts as its opposite, or as None."""
        labels: set[str | None] = set()
        for found in self._mention.finditer(clause):
            label = self._label_of(found)
            # Labels such as "a", "1" and "none" are common words, so they count only at a clause's end.
            everyday = len(found[1]) < 3 or found[1] in _TRUTH_SYNONYMS["unknown"]
            if label is None or (everyday and re.search(r"\w", clause[found.end() : found.end() + 4])):
                continue
            denied = _NEGATED_BEFORE.search(clause, max(0, found.start() - 45), found.start())
            labels.add(self._opposite(label) if denied else label)
        return labels

    def could_continue(self, label: str, text: str) -> bool:
        """Whether `text` ends on the start of a longer label, as "refer" starts "refer to panel"."""
        name = _label_key(label)
        return text.endswith(name) and any(other.startswith(f"{name} ") for other in self._own)

    def _label_of(self, found: re.Match[str]) -> str | None:
        return self._names.get(_label_key(found[1]))

    def _is_complete(self, rest: str) -> bool:
        return not re.match(r" \w", rest) or bool(_OFFERS_ALTERNATIVE.match(rest))

    def _opposite(self, label: str) -> str | None:
        name = _label_key(label)
        for other_name, other in self._own.items():
            if any(
                prefix + name == other_name or prefix + other_name == name for prefix in _NEGATING_PREFIXES
            ):
                return other
        poles = {self.meaning("true"), self.meaning("false")}
        pair = poles if label in poles and None not in poles else set(self._own.values())
        return (pair - {label}).pop() if len(pair) == 2 else None
