"""Compares the numbers and dates in a policy's code with those in its document."""

import ast
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from fractions import Fraction

from ...policies import write_value
from .._rules import Figure, Outline, called, code_in, written_figure
from ._coverage import Coverage
from ._document import Sentence
from ._finding import Finding
from ._stated import StatedFigure, stated_figures

_UNIT_FACTORS = (7, 12, 24, 52, 60, 100, 365, 1000)


def compare_figures(coverage: Coverage) -> Iterator[Finding]:
    outline, sentences = coverage.outline, coverage.document.sentences
    written = _figures_by_line(outline)
    in_document = _values_in(sentences)
    in_words = _figures_in_words(outline)
    reported: set[tuple[int, StatedFigure]] = set()
    for line, figures in sorted(_claimed_figures(outline).items()):
        quoted = coverage.sentences_at(line)
        at_hand = outline.with_what_they_use(outline.lines_under(outline.heads[line])) if quoted else ()
        used = in_words.union(*(written.get(other, ()) for other in at_hand))
        for sentence in quoted:  # A sentence may be quoted in several places, each carrying out a part.
            for other in coverage.quoted[sentence.index]:
                used = used.union(
                    *(written.get(at, ()) for at in outline.lines_under(other.comment.code_line))
                )
        lacking = [(s, figure) for s in quoted for figure in _lacking(s, used)]
        tables = [row for sentence in quoted for row in coverage.document.table_under(sentence)]
        for figure in dict.fromkeys(figures):
            rivals = [(s, f) for s, f in lacking if any(type(v) is type(figure) for v in f.values)]
            if rivals and not _is_among(figure, _values_in([*quoted, *tables])):
                sentence, stated = min(rivals, key=lambda rival: _distance(figure, rival[1]))
                reported.add((sentence.index, stated))
                message = f"The code has {write_value(figure)} where the document has {stated.written}"
                yield Finding("figure_not_in_document", line, f"{message}: “{sentence.bare}”")
            elif figure not in (0, 1) and not _is_among(figure, in_document):
                message = f"The code has {write_value(figure)}, which is nowhere in the document."
                yield Finding("figure_not_in_document", line, message)
    absent = {
        sentence: unreported
        for sentence, figures in absent_figures(coverage).items()
        if (unreported := [f.written for f in figures if (sentence.index, f) not in reported])
    }
    for stretch in coverage.in_stretches(absent):
        yield Finding("figure_not_in_code", stretch[0].line, _absence(stretch, absent), "document")


def absent_figures(coverage: Coverage) -> dict[Sentence, list[StatedFigure]]:
    """The figures of the document that are nowhere in the code."""
    in_code = _figures_in_words(coverage.outline).union(*_figures_by_line(coverage.outline).values())
    return {s: lacking for s in coverage.document.sentences if (lacking := _lacking(s, in_code))}


def _absence(stretch: list[Sentence], absent: dict[Sentence, list[str]]) -> str:
    if len(stretch) == 1:
        return f"The code has no {' or '.join(dict.fromkeys(absent[stretch[0]]))}: “{stretch[0].bare}”"
    listed = (f"\nLine {s.line} ({', '.join(dict.fromkeys(absent[s]))}): {s.bare}" for s in stretch)
    return f"The code lacks figures from these {len(stretch)} sentences:{''.join(listed)}"


def _values_in(sentences: Iterable[Sentence]) -> set[Figure]:
    return {value for sentence in sentences for figure in sentence.figures for value in figure.values}


def _lacking(sentence: Sentence, in_code: set[Figure]) -> list[StatedFigure]:
    years = {Fraction(day.year) for day in in_code if isinstance(day, date)}
    return [f for f in sentence.figures if f.is_needed and not (f.values & in_code or f.values & years)]


def _is_among(figure: Figure, stated: set[Figure]) -> bool:
    """Whether a figure is stated. "From April 2024" states the date on which that month starts or ends."""
    if isinstance(figure, date) and figure not in stated and figure < date.max:
        return Fraction(figure.year) in stated and 1 in (figure.day, (figure + timedelta(1)).day)
    return figure in stated


def _distance(figure: Figure, stated: StatedFigure) -> float:
    alike = (value for value in stated.values if type(value) is type(figure))
    return min(abs(_size(value) - _size(figure)) for value in alike)


def _size(figure: Figure) -> float:
    return figure.toordinal() if isinstance(figure, date) else float(min(figure, Fraction(10**100)))


def _figures_by_line(outline: Outline) -> dict[int, set[Figure]]:
    return {
        line: {figure for node in nodes if (figure := written_figure(node)) is not None}
        for line, nodes in outline.nodes_at.items()
    }


def _claimed_figures(outline: Outline) -> dict[int, list[Figure]]:
    """The figures that should come from the document, unlike a place in a list or a change of unit."""
    mechanical: set[ast.AST] = set()
    for node in code_in(outline.policy.tree):
        if isinstance(node, ast.Subscript):
            mechanical.update(ast.walk(node.slice))
        elif called(node) in ("round", "enumerate") and isinstance(node, ast.Call):
            mechanical.update([*node.args[1:], *(keyword.value for keyword in node.keywords)])
        elif isinstance(node, ast.BinOp) and not isinstance(node.op, ast.Add | ast.Sub):
            mechanical.update([node.right] if written_figure(node.right) in _UNIT_FACTORS else [])
    claimed = {
        line: [figure for node in nodes if node not in mechanical and (figure := written_figure(node))]
        for line, nodes in outline.nodes_at.items()
    }
    return {line: figures for line, figures in claimed.items() if figures}


def _figures_in_words(outline: Outline) -> set[Figure]:
    """Figures that the policy leaves to a person, as in the yes-or-no question "Are you over 18?"."""
    texts: list[str] = []
    for node in ast.walk(outline.policy.tree):
        if isinstance(node, ast.ClassDef):
            for field, below in zip(node.body, [*node.body[1:], node.body[-1]], strict=True):
                if isinstance(field, ast.AnnAssign) and ast.unparse(field.annotation).startswith(
                    ("bool", "Literal")
                ):
                    texts += [ast.unparse(field), ast.unparse(below) if isinstance(below, ast.Expr) else ""]
        elif called(node) == "undecided":
            texts.append(ast.unparse(node))
    return {value for text in texts for f in stated_figures(text.replace("_", " ")) for value in f.values}
