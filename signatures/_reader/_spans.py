"""Read a reply whose answer is quoted from the document, and not one of a set of labels."""

import re

from ._labels import LabelNames
from ._marks import ANSWER_HEADING
from ._markup import fold_wording, without_markup
from ._prose import declines_to_answer
from ._sentences import SECOND_THOUGHTS, breaks_off, heads_problem, sentence_bounds

_SPAN_PHRASE = re.compile(r"\bthe (?:final )?answer is\b:?", re.I)
_SPAN_BULLET = re.compile(r"\s*+(?:[-*•]|\d{1,2}[.)]) ")
_SPAN_WRAPPED = re.compile(r"[\"“'`]([^\"“”`]*)[\"”'`]")
_SPAN_ABSTAINS = re.compile(
    r"(?:unanswerable|not answerable|not enough information|no answer|unknown|n/a)(?:$|[.,;:]| \(| -"
    r"| because)"
)
_SPAN_SOURCE = re.compile(r"\b(?:information|document|question|text|passage|determined?|answered)\b")
_YES_OR_NO = LabelNames(("yes", "no"), {"true": "yes", "false": "no"})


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
