"""Checks `<` against `<=`, and `and` against `or`, by the words of the sentence that the code carries out.

Both checks know English only, and say nothing where the words could be read either way.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from ..policies.nodes import Assign, Attribute, Global, Logic, Name, Node, Operation
from .document import Figure, Sentence, StatedFigure
from .findings import Finding, in_policy
from .outline import figure_of, where, with_what_they_use
from .quotations import Coverage

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_MORE = "more|over|above|greater|higher|longer|older|later|larger|heavier|after"
_LESS = "less|fewer|under|below|lower|shorter|younger|earlier|smaller|lighter|before"
_FEW_WORDS = r"(?:[^\W\d]+[ :-]+){0,5}"
# Words before a figure, and the comparison that they state. The first that fits is taken.
_BEFORE = [
    (
        re.compile(
            rf"\b(?:{words})[ :]*(?:the |age |aged |age of |the age of |the last |the past )?\W?$", re.I
        ),
        sign,
    )
    for words, sign in (
        (rf"(?:on|at) (?:or|/) (?:{_MORE})|(?:{_MORE}) than or equal to", ">="),
        (rf"(?:on|at) (?:or|/) (?:{_LESS})|(?:{_LESS}) than or equal to", "<="),
        (rf"at least|not? (?:{_LESS})(?: than)?", ">="),
        (rf"at most|not? (?:{_MORE})(?: than)?", "<="),
        (r"up to(?: and including)?|within|not exceed(?:ing)?|cannot exceed", "<="),
        (rf"(?:{_MORE}) than|over|above|exceeds?|exceeding|in excess of", ">"),
        (rf"(?:{_LESS}) than|under|below|before|prior to", "<"),
        (rf"minimum {_FEW_WORDS}", ">="),
        (rf"maximum {_FEW_WORDS}", "<="),
    )
]
# Only the words of a unit may stand between the figure and "or more". Any others start a new thought.
_UNIT_WORD = r"[ -](?!(?:and|or|but|with|one|two|three|four|five|any|all|has|have|is|are)\b)[^\W\d]+"
_AFTER = re.compile(
    rf"\+|(?:{_UNIT_WORD}){{0,3}}? (?:or|and) (?:({_MORE}|up)|({_LESS}))\b(?! than| \W?\d| to\b)", re.I
)
_RANGE_START = re.compile(r"\b(?:between|from|range of|aged) $", re.I)
_RANGE_MIDDLE = re.compile(r"(?: [^\W\d]+)? ?(?:to|and|through|[-–]) ?")
_NEGATION = re.compile(r"\b(?:not|no|non|never|neither|nor|without|unless|except|cannot)\b|n[’']t\b", re.I)
_CLAUSE_START = re.compile(r"\b(?:if|when|who|that|which|where|provided|unless)\b", re.I)
_VAGUE_WORDS = {"have", "with", "been", "from", "than", "this", "that", "your", "date", "type", "year"}


@dataclass(frozen=True)
class _Phrase:
    """Words that state a comparison, such as "at least 18", at `text[start:end]`."""

    sign: str
    start: int
    end: int


def compare_wording(coverage: Coverage) -> Iterator[Finding]:
    for node in coverage.outline.nodes:
        if isinstance(node, Logic) and not _is_chain(node):
            yield from _joins(node, coverage)
        elif limit := _limit(node):
            yield from _boundary(node, *limit, coverage)


def _is_chain(node: Node) -> bool:
    return isinstance(node, Logic) and not set(node.operands[0].parts).isdisjoint(node.operands[1].parts)


def _limit(node: Node) -> tuple[Node, str, Node] | None:
    """A comparison with a figure, turned so that the figure is on the right."""
    if not isinstance(node, Operation) or node.name not in _MIRRORED:
        return None
    left, right = node.operands
    if figure_of(right) is not None:
        return left, node.name, right
    return None if figure_of(left) is None else (right, _MIRRORED[node.name], left)


def _boundary(node: Node, subject: Node, sign: str, limit: Node, coverage: Coverage) -> Iterator[Finding]:
    """A test and its opposite, such as `>= 18` and `< 18`, put the limit itself on the same side.

    Only the sentences quoted over the test or its constant count, since others may be about other things.
    """
    outline, figure = coverage.outline, figure_of(limit)
    lines = [node.span.line, *([limit.definition.span.line] if isinstance(limit, Global) else [])]
    sentences = [sentence for line in lines for sentence in coverage.sentences_at(line)]
    phrases = [(sentence, phrase) for sentence in sentences for phrase in _phrases(sentence, figure)]
    if not phrases or any(sign in (phrase.sign, _OPPOSITE[phrase.sign]) for _, phrase in phrases):
        return
    if sign in ("<", ">=") and _counts_whole_periods(subject, coverage):
        return  # Six months and a day is "more than 6 months", though only 6 whole ones have passed.
    sentence, phrase = phrases[0]
    meant = phrase.sign if phrase.sign[0] == sign[0] else _OPPOSITE[phrase.sign]
    words, code = sentence.bare[phrase.start : phrase.end].strip(), outline.policy.code(node)
    message = (
        f"The document says “{words}” at {where(sentence.line, sentence.path)}, but `{code}` puts a case "
        f"exactly at that limit on the other side. The words mean `{meant}` where the code means `{sign}`."
    )
    yield in_policy(outline, "boundary", node.span.line, message, (code, sentence.bare))


def _counts_whole_periods(subject: Node, coverage: Coverage) -> bool:
    name = subject.name if isinstance(subject, Name) else None
    named = (node for node in coverage.outline.in_use if isinstance(node, Assign) and name in node.targets)
    return any(
        isinstance(node, Operation) and node.name in ("months_between", "years_between")
        for node in with_what_they_use([subject, *named])
    )


def _phrases(sentence: Sentence, value: Figure | None) -> list[_Phrase]:
    figures = [figure for figure in sentence.figures if figure.written[-1:].isdigit() or figure.is_needed]
    found = (
        _phrase(sentence.bare, figures, at) for at, figure in enumerate(figures) if value in figure.values
    )
    return [phrase for phrase in found if phrase]


def _phrase(text: str, figures: list[StatedFigure], at: int) -> _Phrase | None:
    figure = figures[at]
    near = max(0, figure.start - 80)
    if after := _AFTER.match(text, figure.end):
        return _Phrase("<=" if after[2] else ">=", figure.start, after.end())
    for pattern, sign in _BEFORE:
        if before := pattern.search(text, near, figure.start):
            return _Phrase(sign, before.start(), figure.end)
    if not figure.written.isdigit() and (before := re.compile(r"\bafter $").search(text, near, figure.start)):
        return _Phrase(">", before.start(), figure.end)
    for low, high in pairwise(figures[max(0, at - 1) : at + 2]):
        start = _RANGE_START.search(text, max(0, low.start - 20), low.start)
        if start and _RANGE_MIDDLE.fullmatch(text, low.end, high.start):
            return _Phrase(">=" if figure is low else "<=", start.start(), high.end)
    return None


def _joins(node: Logic, coverage: Coverage) -> Iterator[Finding]:
    """Code may test the sentence's conditions as they stand, or their opposites with the other word."""
    written = node.word
    for sentence in coverage.sentences_at(node.span.line):
        text = sentence.bare
        places = sorted(place for part in node.operands if (place := _place_of(part, sentence)))
        if len(places) < 2 or len({as_stated for _, _, as_stated in places}) > 1:
            continue
        gaps = [text[end:start] for (_, end, _), (start, _, _) in pairwise(places)]
        joins = {word.lower() for gap in gaps for word in re.findall(r"\b(?:and|or|but)\b", gap, re.I)}
        lead = _CLAUSE_START.split(text[: places[0][0]])[-1]
        if len(joins) != 1 or "but" in joins or any(map(_NEGATION.search, [lead, *gaps])):
            continue
        said, as_stated = joins.pop(), places[0][2]
        # "Students and pensioners go free" lists two kinds of case, and so means `or`.
        lists_kinds = (
            re.search(r"\b(?:must|if|when|who|need|needs|requires?)\b", text[: places[-1][0]], re.I) is None
        )
        if (said == written) != as_stated and not (said == "and" and lists_kinds):
            other = "or" if written == "and" else "and"
            code = coverage.outline.policy.code(node)
            message = f"`{code}` has `{written}` where the words call for `{other}`: “{text}”"
            yield in_policy(coverage.outline, "and_or", node.span.line, message, (code, text))


def _place_of(part: Node, sentence: Sentence) -> tuple[int, int, bool] | None:
    """Where the sentence states a condition, and whether the code tests that and not its opposite."""
    if isinstance(part, Operation) and part.name == "not":
        place = _place_of(part.operands[0], sentence)
        return place and (place[0], place[1], not place[2])
    if compared := _limit(part.parts[-1] if _is_chain(part) else part):
        sign, limit = compared[1], figure_of(compared[2])
        phrases, figures = _phrases(sentence, limit), [f for f in sentence.figures if limit in f.values]
        if len(phrases) == 1:
            return phrases[0].start, phrases[0].end, phrases[0].sign[0] == sign[0]
        # A bare figure, as in "able to swim 200 metres", is one to be reached.
        return (figures[0].start, figures[0].end, sign[0] == ">") if len(figures) == 1 else None
    name, as_stated = part.name if isinstance(part, Attribute) else "", True
    if isinstance(part, Operation) and part.name in ("==", "!="):
        name, as_stated = str(getattr(part.operands[1], "value", "")), part.name == "=="
    words = re.findall(r"[a-z]+", name.lower())
    if _NEGATION.search(" ".join(words)):
        return None
    stems = (word[:5] for word in words if len(word) > 3 and word not in _VAGUE_WORDS)
    matches = [list(re.finditer(rf"\b{stem}\w*", sentence.bare, re.I)) for stem in stems]
    spans = [found[0].span() for found in matches if len(found) == 1]
    return (*max(spans), as_stated) if spans else None
