"""The one form of each kind of answer: when two spellings are one label, and when two values agree."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from fractions import Fraction
from typing import NamedTuple, Self

from ..support import InputError
from ..support.spellings import bare_value, read_date, read_number, read_quantity, write_number
from ..support.units import units_differ

# A label, or the spans that answer a question; no spans means that it is unanswerable.
AnswerValue = str | tuple[str, ...]

_SYNONYMS = {"true": "yes", "y": "yes", "false": "no", "n": "no"}
_WORD_JOINER = re.compile(r"(?<=[^\W\d])[-_](?=[^\W\d])")
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0")

_NEGATIONS = ("not ", "non ", "no ", "non", "in", "un", "im", "il", "ir", "dis")
_OPPOSITES = {
    "yes": ("no",),
    "1": ("0",),
    "pass": ("fail",),
    "allow": ("deny", "block"),
    "allowed": ("denied", "forbidden", "prohibited"),
    "approve": ("deny", "reject", "decline", "refuse"),
    "approved": ("denied", "rejected", "declined", "refused"),
    "accept": ("reject", "decline"),
    "accepted": ("rejected", "declined"),
    "granted": ("denied", "refused"),
    "entailment": ("contradiction",),
    "ja": ("nein", "nee"),
    "oui": ("non",),
    "sí": ("no",),
    "wahr": ("falsch",),
    "vrai": ("faux",),
}
_UNDECIDED = re.compile(
    r"unknown|unclear|uncertain|unsure|undetermined|undecided|unanswerable|maybe|neutral|pending|n/a"
    r"|(?:it )?depends|refer(?:red|ral)?|escalated?|(?:needs? |manual )?review|cannot (?:tell|say|determine)"
    r"|(?:not enough|insufficient|(?:needs? )?more) (?:info|information|evidence)"
)


def match_label(text: str, labels: Iterable[str], aliases: Mapping[str, str] | None = None) -> str | None:
    """The label that `text` spells, or None.

    Case, spacing, surrounding quotes, a closing full stop, and a hyphen or underscore between words make
    no difference. TRUE and Y are yes; FALSE and N are no.

    Args:
        text: An answer as someone wrote it.
        labels: The labels to choose from.
        aliases: Other spellings, each with the label that it stands for.
    """
    key = label_key(text)
    spellings = [*((label, label) for label in labels), *(aliases or {}).items()]
    return next((label for spelling, label in spellings if label_key(spelling) == key), None)


def label_key(text: str) -> str:
    """Equal for all spellings of one label."""
    return _WORD_JOINER.sub(" ", _plain_spelling(text)).casefold()


def name_labels(answers: Iterable[str]) -> dict[str, str]:
    """Map each answer as written to its label: the commonest of its spellings, in lower case."""
    written = Counter(answers)
    plain = Counter[str]()
    for answer, count in written.items():
        plain[_plain_spelling(answer)] += count
    names: dict[str, str] = {}
    for spelling in sorted(plain, key=lambda spelling: (-plain[spelling], spelling)):
        names.setdefault(label_key(spelling), spelling)
    return {answer: names[label_key(answer)] for answer in written}


def _plain_spelling(text: str) -> str:
    spaced = " ".join(unicodedata.normalize("NFKC", text).replace("\u200b", "").lower().split())
    bare = spaced.lstrip("\"'“‘ ").rstrip("\"'”’.!。 ") or spaced
    if number := _WHOLE_NUMBER.fullmatch(bare):
        return number[1]
    return _SYNONYMS.get(bare, bare)


def are_opposites(positive: str, negative: str) -> bool:
    positive, negative = label_key(positive), label_key(negative)
    return negative in _OPPOSITES.get(positive, ()) or any(negative == no + positive for no in _NEGATIONS)


def infer_truth(labels: Sequence[str]) -> dict[str, str]:
    """The meaning of two opposite labels and perhaps an undecided one. Empty for any other set."""
    undecided = [label for label in labels if _UNDECIDED.fullmatch(label_key(label))]
    decided = [label for label in labels if label not in undecided]
    if len(decided) == 2 and len(undecided) <= 1:
        for positive, negative in (decided, decided[::-1]):
            if are_opposites(positive, negative):
                return _as_truth([positive, negative, *undecided])
    return {}


def stated_truth(truth: Sequence[str], labels: Sequence[str]) -> dict[str, str]:
    """Check what the user says that the labels mean. Span tasks have no labels to check against."""
    if isinstance(truth, str) or len(truth) not in (2, 3) or len(set(map(label_key, truth))) < len(truth):
        raise InputError(
            f"--truth takes two or three different labels, as in TRUE,FALSE,UNKNOWN, not {truth!r}."
        )
    matched = []
    for text in truth:
        label = match_label(text, labels) if labels else _plain_spelling(text)
        if label is None:
            raise InputError(
                f"--truth names {text!r}, which is not a label. Choose from: {', '.join(labels)}."
            )
        matched.append(label)
    return _as_truth(matched)


def _as_truth(labels: Sequence[str]) -> dict[str, str]:
    return dict(zip(("true", "false", "unknown"), labels, strict=False))


# A module may explain itself after its label, as in "No, because she is 17".
_AFTER_LABEL = re.compile(r"[,.;:]\s|\n")


def answer_class(answer: AnswerValue | None) -> str:
    """The label, or for spans one of yes, no, span and unanswerable. Empty where there is no answer."""
    if not isinstance(answer, tuple):
        return answer or ""
    if not answer:
        return "unanswerable"
    first = answer[0].strip().casefold()
    return first if first in ("yes", "no") else "span"


def as_label(raw: object, labels: Sequence[str], truth: Mapping[str, str]) -> str | None:
    text = str(_single(raw))
    if text in labels:
        return text
    opening, *rest = _AFTER_LABEL.split(text.strip())
    if any(match_label(bare_value(part), labels) for part in rest):
        return match_label(text, labels)  # "Yes, no" chooses neither.
    spellings = (text, bare_value(text), bare_value(opening))
    return next(filter(None, (match_label(spelling, labels, truth) for spelling in spellings)), None)


def as_spans(raw: object) -> tuple[str, ...] | None:
    if isinstance(raw, list | tuple):
        return tuple(map(str, raw))
    if isinstance(raw, bool):
        return ("yes" if raw else "no",)
    spans = tuple(span for piece in str(raw).split("|") if (span := piece.strip()))
    if len(spans) == 1 and (word := match_label(spans[0], ("unanswerable",)) or _yes_or_no(spans[0])):
        return () if word == "unanswerable" else (word,)
    return spans or None


def as_number(raw: object, unit: str) -> str | None:
    value = _single(raw)
    written = read_quantity(value) if unit and isinstance(value, str) else None
    number = None if written and units_differ(written.unit, unit) else read_number(value)
    return None if number is None else write_number(number)


def as_date(raw: object) -> str | None:
    day = read_date(_single(raw))
    return day and day.isoformat()


def _yes_or_no(text: str) -> str | None:
    word = bare_value(text).lower()
    return word if word in ("yes", "no") else None


def _single(raw: object) -> object:
    if isinstance(raw, list | tuple) and len(raw) == 1:
        raw = raw[0]
    return raw.value if isinstance(raw, Enum) else raw


class Tolerance(NamedTuple):
    """How far an answer may be from the gold one. Fractions keep 0.1 + 0.2 within 0.3."""

    amount: Fraction
    relative: bool
    dates: bool

    @classmethod
    def read(cls, stated: float | str, *, dates: bool) -> Self:
        written = read_quantity(str(stated))
        relative = written is not None and written.unit == "%"
        if written is None or written.value is None or written.value < 0:
            raise InputError(
                f"The tolerance must be an amount such as 0.5, or a share such as 2%, not {stated!r}."
            )
        if dates and written.unit not in ("", "day", "days"):
            raise InputError(f"The tolerance for dates must be a number of days, not {stated!r}.")
        return cls(written.value, relative, dates)

    def allows(self, gold: object, answer: object) -> bool:
        wanted, given = self.position(gold), self.position(answer)
        if wanted is None or given is None:
            return False
        return abs(given - wanted) <= (abs(wanted) * self.amount / 100 if self.relative else self.amount)

    def position(self, answer: object) -> Fraction | None:
        """A number's value, or a date's count of days."""
        if not self.dates:
            return read_number(answer)
        day = read_date(answer)
        return day and Fraction(day.toordinal())
