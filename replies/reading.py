"""Read the answer, and the reasoning behind it, out of a model's reply."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .labels import LabelNames
from .prose import declines_to_answer
from .text import (
    SECOND_THOUGHTS,
    breaks_off,
    fold_wording,
    heads_problem,
    own_turn,
    sentence_bounds,
    without_markup,
)
from .values import read_value
from .weighing import ANSWER_HEADING, LabelReader

_FOLLOW_UP_HEADING = re.compile(r"(?:answer|follow[- ]?up(?: question)?): ?", re.I)

_SPAN_PHRASE = re.compile(r"\bthe (?:final )?answer is\b:?", re.I)
_SPAN_BULLET = re.compile(r"\s*+(?:[-*•]|\d{1,2}[.)]) ")
_SPAN_WRAPPED = re.compile(r"[\"“'`]([^\"“”`]*)[\"”'`]")
_SPAN_ABSTAINS = re.compile(
    r"(?:unanswerable|not answerable|not enough information|no answer|unknown|n/a)(?:$|[.,;:]| \(| -"
    r"| because)"
)
_SPAN_SOURCE = re.compile(r"\b(?:information|document|question|text|passage|determined?|answered)\b")
_YES_OR_NO = LabelNames(("yes", "no"), {"true": "yes", "false": "no"})


@dataclass(frozen=True)
class Reading:
    """What a reply says.

    Attributes:
        answer: A label, a number or a date as a string, or a tuple of spans (empty for "unanswerable").
            None means that the reply is unreadable, which is never the same as the label "unknown".
        reasoning: The reply without its thinking, its answer line and any turns that it invented.
    """

    answer: str | tuple[str, ...] | None
    reasoning: str


def read_reply(
    reply: str,
    labels: Sequence[str] = (),
    *,
    question: str = "",
    truth: Mapping[str, str] | None = None,
    truncated: bool = False,
    answers: str = "",
    unit: str = "",
) -> Reading:
    """Read a reply as one of `labels`, as a number or a date, or else as a tuple of spans.

    Args:
        reply: The model's text, prose or code.
        labels: The task's labels. The answer is spelled as it is here.
        question: What was asked. It helps to tell a conclusion from a step about something else,
            and to read a conclusion when the question is worded negatively.
        truth: The labels that "true", "false" and "unknown" stand for. By default, labels such as
            yes, no and unknown stand for themselves.
        truncated: The server cut the reply, so its last step is not its conclusion.
        answers: "number" or "date", to read one of those.
        unit: What the number should count. An amount in another unit is unreadable.

    Example:
        >>> read_reply("She is 17.\\nAnswer: **No**", ("yes", "no", "unknown"))
        Reading(answer='no', reasoning='She is 17.')
        >>> read_reply("Answer: $1,250.00", answers="number").answer
        '1250'
    """
    text = own_turn(reply)
    # A cut that fell in a later, invented turn took nothing from this one.
    truncated = truncated and reply.rstrip().endswith(text[-50:].rpartition("\n")[2])
    if answers in ("number", "date"):
        return Reading(*read_value(text, answers, unit, question, truncated=truncated))
    if not labels:
        return Reading(*read_spans(text, truncated=truncated))
    return Reading(*LabelReader(labels, truth, question).read(text, truncated=truncated))


def read_follow_up(reply: str) -> str:
    """The reply, if all it does is ask one question back or say "Irrelevant", as ShARC's answers may."""
    text = without_markup(own_turn(reply))
    if heading := _FOLLOW_UP_HEADING.match(text):
        text = text[heading.end() :]
    if text.rstrip(".").lower() == "irrelevant":
        return "Irrelevant"
    return text if text.endswith("?") and len(list(sentence_bounds(text))) == 1 else ""


def read_spans(text: str, *, truncated: bool) -> tuple[tuple[str, ...] | None, str]:
    """The spans that a reply's own turn gives, or None, and its reasoning."""
    lines = text.split("\n")
    found = _span_answer_line(lines)
    if found is None:
        return _unmarked_spans(text, truncated)
    number, mark = found
    values, last = [lines[number][mark.end() :]], number
    if not values[0].strip("*_ "):
        values, last = _spans_below(lines, number)
    pieces = [piece for value in values for piece in value.partition("</answer>")[0].split("|")]
    if truncated and last == len(lines) - 1 and pieces and not _says_yes_or_no(pieces[0]):
        pieces.pop()  # the cut may have fallen inside it
    lead_in = lines[number][: mark.start()]
    finished = lead_in[: lead_in.rfind(". ") + 1]
    return _tidy_spans(pieces), "\n".join([*lines[:number], finished]).strip()


def _span_answer_line(lines: list[str]) -> tuple[int, re.Match[str]] | None:
    """The first line that marks an answer, or a later one that corrects it."""
    for pattern in (ANSWER_HEADING, _SPAN_PHRASE):
        found, open_to_change = None, True
        for number, line in enumerate(lines):
            if found and heads_problem(line):
                break
            open_to_change = open_to_change or bool(SECOND_THOUGHTS.search(line))
            mark = pattern.search(line)
            if mark and (open_to_change or mark[0].lower().startswith("final")):
                found, open_to_change = (number, mark), False
        if found:
            return found
    return None


def _spans_below(lines: list[str], heading: int) -> tuple[list[str], int]:
    """The line or the bulleted list under a bare `Answer:`, and the number of its last line."""
    values, last = [], heading
    for number in range(heading + 1, len(lines)):
        line = lines[number]
        if not line.strip():
            continue
        bullet = _SPAN_BULLET.match(line)
        if heads_problem(line) or (values and not bullet):
            break
        values.append(line[bullet.end() :] if bullet else line)
        last = number
    return values, last


def _unmarked_spans(text: str, truncated: bool) -> tuple[tuple[str, ...] | None, str]:
    """Without a mark, only an opening yes or no, a refusal, or a single line can be the answer."""
    sentences = [text[start:end].strip() for start, end in sentence_bounds(text)]
    if not sentences:
        return None, ""
    if word := _says_yes_or_no(sentences[0]):
        return (word,), text if " " in text else ""
    if _abstains(sentences[0]) or _abstains(sentences[-1]):
        return (), text if " " in text else ""
    if truncated or len(sentences) > 1 or breaks_off(text) or text.lstrip("# ").startswith("<"):
        return None, text
    return _tidy_spans(text.split("|")), ""


def _says_yes_or_no(value: str) -> str | None:
    named = _YES_OR_NO.leading(fold_wording(value))
    return named[0] if named and not re.match(r"\. ?\d", named[1]) else None


def _abstains(value: str) -> bool:
    folded = fold_wording(value).strip("#*_`\"' ")
    # Quoted rules are full of "depends on" and "not given", so a refusal must speak of its source.
    refuses = declines_to_answer(folded) and _SPAN_SOURCE.search(folded) and not folded.startswith("<")
    return bool(_SPAN_ABSTAINS.match(folded) or refuses)


def _tidy_spans(pieces: list[str]) -> tuple[str, ...] | None:
    spans = [span for piece in pieces if (span := _bare_span(piece))]
    if len(spans) == 1:
        if word := _says_yes_or_no(spans[0]):
            return (word,)
        if _abstains(spans[0]):
            return ()
    return tuple(dict.fromkeys(spans)) or None


def _bare_span(piece: str) -> str:
    span = without_markup(piece).strip().strip("*_ ")
    # The stop that ends "U.K." belongs to the span; the one that ends the sentence does not.
    if not re.search(r"\.\w\.$", span):
        span = span.removesuffix(".").rstrip("*_ ")
    wrapped = _SPAN_WRAPPED.fullmatch(span)
    return wrapped[1].strip() if wrapped else span
