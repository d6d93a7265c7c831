"""The one form of each kind of answer: when two spellings are one label, and when two values agree."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

from ..support import InputError
from ..support.spellings import bare_value, read_quantity

# A label, or the spans that answer a question; no spans means that it is unanswerable.
AnswerValue = str | tuple[str, ...]

_SYNONYMS = {"true": "yes", "y": "yes", "false": "no", "n": "no"}
_WORD_JOINER = re.compile(r"(?<=[^\W\d])[-_](?=[^\W\d])")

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
_TRUTHS = ("true", "false", "unknown")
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
    written, names = list(answers), dict[str, str]()
    plain = Counter(map(_plain_spelling, written))
    for spelling in sorted(plain, key=lambda spelling: (-plain[spelling], spelling)):
        names.setdefault(label_key(spelling), spelling)
    return {answer: names[label_key(answer)] for answer in dict.fromkeys(written)}


def _plain_spelling(text: str) -> str:
    spaced = " ".join(unicodedata.normalize("NFKC", text).replace("\u200b", "").lower().split())
    bare = spaced.lstrip("\"'“‘ ").rstrip("\"'”’.!。 ") or spaced
    return _SYNONYMS.get(bare) or re.sub(r"^(-?\d+)[.,]0$", r"\1", bare)


def are_opposites(positive: str, negative: str) -> bool:
    positive, negative = label_key(positive), label_key(negative)
    return negative in _OPPOSITES.get(positive, ()) or any(negative == no + positive for no in _NEGATIONS)


def infer_truth(labels: Sequence[str]) -> dict[str, str]:
    """The meaning of two opposite labels and perhaps an undecided one. Empty for any other set."""
    undecided = [label for label in labels if _UNDECIDED.fullmatch(label_key(label))]
    decided = [label for label in labels if label not in undecided]
    for pair in (decided, decided[::-1]) if len(decided) == 2 and len(undecided) <= 1 else ():
        if are_opposites(*pair):
            return dict(zip(_TRUTHS, pair + undecided, strict=False))
    return {}


def stated_truth(truth: Sequence[str], labels: Sequence[str]) -> dict[str, str]:
    """Check what the user says that the labels mean. Span tasks have no labels to check against."""
    if isinstance(truth, str) or len(truth) not in (2, 3) or len(set(map(label_key, truth))) < len(truth):
        raise InputError(f"--truth takes two or three different labels (TRUE,FALSE,UNKNOWN), not {truth!r}.")
    matched = [match_label(text, labels) or "" if labels else _plain_spelling(text) for text in truth]
    if "" in matched:
        text = truth[matched.index("")]
        raise InputError(f"--truth names {text!r}, which is not a label. Choose from: {', '.join(labels)}.")
    return dict(zip(_TRUTHS, matched, strict=False))


def answer_class(answer: AnswerValue | None) -> str:
    """The label, or for spans one of yes, no, span and unanswerable. Empty where there is no answer."""
    if not isinstance(answer, tuple):
        return answer or ""
    if not answer:
        return "unanswerable"
    first = answer[0].strip().casefold()
    return first if first in ("yes", "no") else "span"


def as_label(text: str, labels: Sequence[str], truth: Mapping[str, str]) -> str | None:
    if text in labels:
        return text
    # A module may explain itself after its label, as in "No, because she is 17".
    opening, *rest = re.split(r"[,.;:]\s|\n", text.strip())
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
    if len(spans) == 1 and (word := bare_value(spans[0]).lower()) in ("yes", "no"):
        return (word,)
    return () if list(map(label_key, spans)) == ["unanswerable"] else spans or None


def read_tolerance(stated: float | str, *, dates: bool) -> tuple[Fraction, bool]:
    """The amount, and whether it is a percentage. Fractions keep 0.1 + 0.2 within 0.3."""
    amount, *_, unit = read_quantity(str(stated)) or (None, "")
    if amount is None or amount < 0 or (dates and unit not in ("", "day", "days")):
        wanted = "a number of days" if dates else "an amount such as 0.5, or a share such as 2%"
        raise InputError(f"The tolerance must be {wanted}, not {stated!r}.")
    return amount, unit == "%"
