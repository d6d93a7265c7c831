"""Checks `<` against `<=`, and `and` against `or`, by the words of the sentence that the code carries out.

Both checks know English only, and say nothing where the words could be read either way.
"""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

from ..policies.nodes import Assign, Attribute, Global, Logic, Name, Node, Operation
from .document import Sentence, StatedFigure, stems_of
from .findings import Finding, in_policy
from .outline import Outline, figure_of, where, with_what_they_use

SentencesAt = Callable[[int], list[Sentence]]  # Those that a line of the policy carries out.
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_MORE = "more|over|above|greater|higher|longer|older|later|larger|heavier|after"
_LESS = "less|fewer|under|below|lower|shorter|younger|earlier|smaller|lighter|before"
_FEW_WORDS = r"(?:[^\W\d]+[ :-]+){0,5}"
# Words before a figure, and the comparison that they state. The first that fits is taken.
_BEFORE = {
    rf"(?:on|at) (?:or|/) (?:{_MORE})|(?:{_MORE}) than or equal to|at least|not? (?:{_LESS})(?: than)?": ">=",
    rf"(?:on|at) (?:or|/) (?:{_LESS})|(?:{_LESS}) than or equal to|at most|not? (?:{_MORE})(?: than)?": "<=",
    r"up to(?: and including)?|within|not exceed(?:ing)?|cannot exceed": "<=",
    rf"(?:{_MORE}) than|over|above|exceeds?|exceeding|in excess of": ">",
    rf"(?:{_LESS}) than|under|below|before|prior to": "<",
    rf"minimum {_FEW_WORDS}": ">=",
    rf"maximum {_FEW_WORDS}": "<=",
}
_FILLER = r"[ :]*(?:the |age |aged |age of |the age of |the last |the past )?\W?$"
# Only the words of a unit may stand between the figure and "or more". Any others start a new thought.
_UNIT_WORD = r"[ -](?!(?:and|or|but|with|one|two|three|four|five|any|all|has|have|is|are)\b)[^\W\d]+"
_AFTER = re.compile(
    rf"\+|(?:{_UNIT_WORD}){{0,3}}? (?:or|and) (?:({_MORE}|up)|({_LESS}))\b(?! than| \W?\d| to\b)", re.I
)
_RANGE_START = re.compile(r"\b(?:between|from|range of|aged) $", re.I)
_RANGE_MIDDLE = re.compile(r"(?: [^\W\d]+)? ?(?:to|and|through|[-–]) ?")
_NEGATION = re.compile(r"\b(?:not|no|non|never|neither|nor|without|unless|except|cannot)\b|n[’']t\b", re.I)
_CLAUSE_START = re.compile(r"\b(?:if|when|who|that|which|where|provided|unless)\b", re.I)
_CONDITIONAL = re.compile(r"\b(?:must|if|when|who|need|needs|requires?)\b", re.I)


class _Phrase(NamedTuple):
    """Words that state a comparison, such as "at least 18", at `text[start:end]`."""

    sign: str
    start: int
    end: int


def boundary_slip(outline: Outline, node: Node, sentences_at: SentencesAt) -> Iterator[Finding]:
    """A test and its opposite, such as `>= 18` and `< 18`, put the limit itself on the same side.

    Only the sentences quoted over the test or its constant count, since others may be about other things.
    """
    if not (compared := _limit(node)):
        return
    subject, sign, limit = compared
    lines = [node.span.line, *([limit.definition.span.line] if isinstance(limit, Global) else [])]
    phrases = [(s, phrase) for line in lines for s in sentences_at(line) for phrase in _phrases(s, limit)]
    if not phrases or any(sign in (phrase.sign, _OPPOSITE[phrase.sign]) for _, phrase in phrases):
        return
    name = subject.name if isinstance(subject, Name) else None
    named = (step for step in outline.in_use if isinstance(step, Assign) and name in step.targets)
    used = {part.name for part in with_what_they_use([subject, *named]) if isinstance(part, Operation)}
    if sign in ("<", ">=") and used & {"months_between", "years_between"}:
        return  # Six months and a day is "more than 6 months", though only 6 whole ones have passed.
    sentence, phrase = phrases[0]
    meant = phrase.sign if phrase.sign[0] == sign[0] else _OPPOSITE[phrase.sign]
    words, code = sentence.bare[phrase.start : phrase.end].strip(), outline.policy.code(node)
    message = (
        f"The document says “{words}” at {where(sentence.line, sentence.path)}, but `{code}` puts a case "
        f"exactly at that limit on the other side. The words mean `{meant}` where the code means `{sign}`."
    )
    yield in_policy(outline, "boundary", node.span.line, message, (code, sentence.bare))


def _limit(node: Node) -> tuple[Node, str, Node] | None:
    """A comparison with a figure, turned so that the figure is on the right."""
    if not isinstance(node, Operation) or node.name not in _MIRRORED:
        return None
    left, right = node.operands
    if figure_of(right) is not None:
        return left, node.name, right
    return None if figure_of(left) is None else (right, _MIRRORED[node.name], left)


def _phrases(sentence: Sentence, limit: Node) -> list[_Phrase]:
    figures = [figure for figure in sentence.figures if figure.written[-1:].isdigit() or figure.is_needed]
    places = (at for at, figure in enumerate(figures) if figure_of(limit) in figure.values)
    return [phrase for at in places if (phrase := _phrase(sentence.bare, figures, at))]


def _phrase(text: str, figures: list[StatedFigure], at: int) -> _Phrase | None:
    figure = figures[at]
    if after := _AFTER.match(text, figure.end):
        return _Phrase("<=" if after[2] else ">=", figure.start, after.end())
    # "After 2020" and "after 3 days" may be meant either way.
    for words, sign in (_BEFORE if figure.written.isdigit() else _BEFORE | {"after": ">"}).items():
        pattern = re.compile(rf"\b(?:{words}){_FILLER}", re.I)
        if before := pattern.search(text, figure.start - 80, figure.start):
            return _Phrase(sign, before.start(), figure.end)
    for low, high in pairwise(figures[max(0, at - 1) : at + 2]):
        start = _RANGE_START.search(text, low.start - 20, low.start)
        if start and _RANGE_MIDDLE.fullmatch(text, low.end, high.start):
            return _Phrase(">=" if figure is low else "<=", start.start(), high.end)
    return None


def joining_slips(outline: Outline, node: Node, sentences_at: SentencesAt) -> Iterator[Finding]:
    """Code may test the sentence's conditions as they stand, or their opposites with the other word."""
    if not isinstance(node, Logic) or _is_chain(node):
        return
    for sentence in sentences_at(node.span.line):
        text, places = sentence.bare, sorted(filter(None, (_place_of(part, sentence) for part in node.parts)))
        gaps = [text[end:start] for (_, end, _), (start, _, _) in pairwise(places)]
        joins = {word.lower() for gap in gaps for word in re.findall(r"\b(?:and|or|but)\b", gap, re.I)}
        if joins not in ({"and"}, {"or"}) or len({as_stated for _, _, as_stated in places}) > 1:
            continue
        lead = _CLAUSE_START.split(text[: places[0][0]])[-1]
        # "Students and pensioners go free" lists two kinds of case, and so means `or`.
        lists_kinds = "and" in joins and not _CONDITIONAL.search(text, 0, places[-1][0])
        is_in_doubt = lists_kinds or any(map(_NEGATION.search, [lead, *gaps]))
        if (node.word in joins) != places[0][2] and not is_in_doubt:
            code, other = outline.policy.code(node), "or" if node.word == "and" else "and"
            message = f"`{code}` has `{node.word}` where the words call for `{other}`: “{text}”"
            yield in_policy(outline, "and_or", node.span.line, message, (code, text))


def _is_chain(node: Node) -> bool:
    """As in `2 <= age <= 5`, which the checker turns into an `and`."""
    return isinstance(node, Logic) and not set(node.operands[0].parts).isdisjoint(node.operands[1].parts)


def _place_of(part: Node, sentence: Sentence) -> tuple[int, int, bool] | None:
    """Where the sentence states a condition, and whether the code tests that and not its opposite."""
    if isinstance(part, Operation) and part.name == "not":
        place = _place_of(part.operands[0], sentence)
        return place and (place[0], place[1], not place[2])
    if compared := _limit(part.parts[-1] if _is_chain(part) else part):
        _, sign, limit = compared
        # A bare figure, as in "able to swim 200 metres", is one to be reached.
        bare = [_Phrase(">=", f.start, f.end) for f in sentence.figures if figure_of(limit) in f.values]
        found = _phrases(sentence, limit) or bare
        return (found[0].start, found[0].end, found[0].sign[0] == sign[0]) if len(found) == 1 else None
    name, as_stated = part.name if isinstance(part, Attribute) else "", True
    if isinstance(part, Operation) and part.name in ("==", "!="):
        name, as_stated = str(getattr(part.operands[1], "value", "")), part.name == "=="
    if _NEGATION.search(name.replace("_", " ")):
        return None
    matches = [list(re.finditer(rf"\b{stem}\w*", sentence.bare, re.I)) for stem in stems_of(name)]
    spans = [found[0].span() for found in matches if len(found) == 1]
    return (*max(spans), as_stated) if spans else None
