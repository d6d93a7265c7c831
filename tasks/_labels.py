"""When two spellings are one label, and which labels mean true, false and unknown."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from ..support import InputError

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
