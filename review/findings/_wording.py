"""Checks `<` against `<=`, and `and` against `or`, by the words of the sentence that the code carries out.

Both checks know English only, and say nothing where the words could be read either way.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from .._rules import Figure, called, code_in
from ._coverage import Coverage
from ._document import Sentence
from ._finding import Finding
from ._stated import StatedFigure

_SIGNS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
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
_AFTER = re.compile(
    rf"\+|(?:[ -][^\W\d]+){{0,3}}? (?:or|and) (?:({_MORE}|up)|({_LESS}))\b(?! than| \W?\d)", re.I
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
    stating: dict[Figure, list[Sentence]] = {}
    for sentence in coverage.document.sentences:
        for value in {value for figure in sentence.figures for value in figure.values}:
            stating.setdefault(value, []).append(sentence)
    for node in code_in(coverage.outline.policy.tree):
        if isinstance(node, ast.Compare):
            yield from _boundaries(node, coverage, stating)
        elif isinstance(node, ast.BoolOp):
            yield from _joins(node, coverage)


def _limits(node: ast.expr, coverage: Coverage) -> Iterator[tuple[ast.expr, str, Figure]]:
    """Each comparison with a figure, turned so that the figure is on the right."""
    if isinstance(node, ast.Compare):
        for (left, right), operator in zip(pairwise([node.left, *node.comparators]), node.ops, strict=True):
            sign = _SIGNS.get(type(operator))
            if sign and (figure := coverage.outline.figure_of(right)) is not None:
                yield left, sign, figure
            elif sign and (figure := coverage.outline.figure_of(left)) is not None:
                yield right, _MIRRORED[sign], figure


def _boundaries(
    node: ast.Compare, coverage: Coverage, stating: dict[Figure, list[Sentence]]
) -> Iterator[Finding]:
    """A test and its opposite, such as `>= 18` and `< 18`, put the limit itself on the same side."""
    quoted = coverage.sentences_at(node.lineno)
    for subject, sign, figure in _limits(node, coverage):
        sentences = [s for s in quoted if s in stating.get(figure, ())]
        sentences = sentences or (stating.get(figure, []) if figure not in (0, 1, 2, 3) else [])
        phrases = [(s, phrase) for s in sentences for phrase in _phrases(s, figure)]
        if not phrases or any(sign in (phrase.sign, _OPPOSITE[phrase.sign]) for _, phrase in phrases):
            continue
        if sign in ("<", ">=") and _counts_whole_periods(subject, coverage):
            continue  # Six months and a day is "more than 6 months", though only 6 whole ones have passed.
        sentence, phrase = phrases[0]
        meant = phrase.sign if phrase.sign[0] == sign[0] else _OPPOSITE[phrase.sign]
        words = sentence.bare[phrase.start : phrase.end].strip()
        message = (
            f"The document says “{words}” at line {sentence.line}, but "
            f"`{ast.unparse(node)}` puts a case exactly at that limit on the other side. "
            f"The words mean `{meant}` where the code means `{sign}`."
        )
        yield Finding("boundary", node.lineno, message)


def _counts_whole_periods(subject: ast.expr, coverage: Coverage) -> bool:
    nodes = list(ast.walk(subject))
    if isinstance(subject, ast.Name):
        for line in coverage.outline.nodes_at.values():
            nodes += line if isinstance(line[0], ast.Name) and line[0].id == subject.id else []
    return any(called(node) in ("months_between", "years_between") for node in nodes)


def _phrases(sentence: Sentence, value: Figure) -> list[_Phrase]:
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


def _joins(node: ast.BoolOp, coverage: Coverage) -> Iterator[Finding]:
    """Code may test the sentence's conditions as they stand, or their opposites with the other word."""
    written = "and" if isinstance(node.op, ast.And) else "or"
    for sentence in coverage.sentences_at(node.lineno):
        text = sentence.bare
        places = sorted(place for part in node.values if (place := _place_of(part, sentence, coverage)))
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
            message = f"`{ast.unparse(node)}` has `{written}` where the words call for `{other}`: “{text}”"
            yield Finding("and_or", node.lineno, message)


def _place_of(part: ast.expr, sentence: Sentence, coverage: Coverage) -> tuple[int, int, bool] | None:
    """Where the sentence states a condition, and whether the code tests that and not its opposite."""
    if isinstance(part, ast.UnaryOp) and isinstance(part.op, ast.Not):
        place = _place_of(part.operand, sentence, coverage)
        return place and (place[0], place[1], not place[2])
    if limits := list(_limits(part, coverage)):
        _, sign, limit = limits[-1]
        phrases, figures = _phrases(sentence, limit), [f for f in sentence.figures if limit in f.values]
        if len(phrases) == 1:
            return phrases[0].start, phrases[0].end, phrases[0].sign[0] == sign[0]
        # A bare figure, as in "able to swim 200 metres", is one to be reached.
        return (figures[0].start, figures[0].end, sign[0] == ">") if len(figures) == 1 else None
    name, as_stated = part.attr if isinstance(part, ast.Attribute) else "", True
    if isinstance(part, ast.Compare) and isinstance(part.ops[0], ast.Eq | ast.NotEq):
        name, as_stated = str(getattr(part.comparators[0], "value", "")), isinstance(part.ops[0], ast.Eq)
    words = re.findall(r"[a-z]+", name.lower())
    if _NEGATION.search(" ".join(words)):
        return None
    stems = (word[:5] for word in words if len(word) > 3 and word not in _VAGUE_WORDS)
    matches = [list(re.finditer(rf"\b{stem}\w*", sentence.bare, re.I)) for stem in stems]
    spans = [found[0].span() for found in matches if len(found) == 1]
    return (*max(spans), as_stated) if spans else None
