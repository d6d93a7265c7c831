"""A policy laid out for the page: its lines, with what each quotes, and its tables as tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from ...policies import write_value
from .._review import Review
from .._rules import lines_of
from ..findings import OPEN_READINGS, Finding


@dataclass(frozen=True)
class Line:
    """A line of the policy.

    Attributes:
        head: The line of code over which the quotations that govern it stand, or 0.
        sentences: The sentences of the document that it quotes, by their index.
        mark: `assumed`, `fitted` or `undecided`, if it says so.
        findings: The likely mistakes in it.
    """

    number: int
    text: str
    head: int
    sentences: list[int]
    mark: str
    findings: list[Finding]


@dataclass(frozen=True)
class Table:
    """A constant of the policy. The first cell of each row is its key, unless it is a list."""

    name: str
    columns: list[str]
    rows: list[list[str]]


def code_parts(review: Review) -> list[tuple[Table | None, list[Line]]]:
    """The lines in stretches, each with the table that it defines, if it defines one."""
    tables: dict[int, Table | None] = {}
    for name, value in review.policy.constants.items():
        if node := review.outline.definitions.get(name):
            tables |= dict.fromkeys(lines_of(node), _table(name, value))
    return [(table, list(lines)) for table, lines in groupby(_lines(review), lambda s: tables.get(s.number))]


def _lines(review: Review) -> list[Line]:
    outline, found = review.outline, {}
    for finding in (finding for finding in review.findings if finding.file == "policy"):
        found.setdefault(finding.line, []).append(finding)
    starts = {comment.line: comment for comment in review.policy.comments}
    lines, comment = [], None
    for number, text in enumerate(review.policy.source.rstrip().split("\n"), 1):
        # A comment goes on over the lines that it is wrapped into.
        comment = starts.get(number) or (comment if text.lstrip().startswith("#") else None)
        quotation = review.coverage.quotations.get(comment) if review.coverage and comment else None
        here = found.get(number, [])
        marks = [comment.kind] if comment else []
        mark = next((kind for kind in (*marks, *(f.kind for f in here)) if kind in OPEN_READINGS), "")
        head = outline.heads.get(comment.code_line if comment else number, 0)
        sentences = [sentence.index for sentence in quotation.sentences] if quotation else []
        lines.append(
            Line(number, text, head, sentences, mark, [f for f in here if f.kind not in OPEN_READINGS])
        )
    return lines


def _table(name: str, value: Any) -> Table | None:
    if isinstance(value, Mapping) and value:
        if all(isinstance(key, tuple) and len(key) == 2 for key in value):
            by_row: dict[Any, dict[Any, Any]] = {}
            for (row, column), cell in value.items():
                by_row.setdefault(row, {})[column] = cell
            value = by_row
        if all(isinstance(row, Mapping) for row in value.values()):
            columns = list(dict.fromkeys(column for row in value.values() for column in row))
            rows = [[key, *(row.get(column, "") for column in columns)] for key, row in value.items()]
            return Table(name, ["", *map(_cell, columns)], [list(map(_cell, row)) for row in rows])
        rows = [[key, *(row if isinstance(row, tuple) else [row])] for key, row in value.items()]
        return Table(name, [], [list(map(_cell, row)) for row in rows])
    if isinstance(value, tuple) and value and all(isinstance(row, tuple) for row in value):
        return Table(name, [], [list(map(_cell, row)) for row in value])
    return None


def _cell(value: Any) -> str:
    return ", ".join(map(write_value, value)) if isinstance(value, tuple) else write_value(value)
