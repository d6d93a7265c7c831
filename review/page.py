"""Lays a review out as one page that works offline: the document, the policy and the cases."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from ..pages import pack_records, render_page
from ..policies import flat_facts, verdicts_for, write_value
from ..policies.nodes import Definition
from ..support import write_text
from . import words
from .agreement import STATUSES, CheckedCase, value_or_open
from .document import Sentence
from .findings import HEADINGS, OPEN_READINGS, Finding
from .outline import capitalised, lines_of, where
from .repair import Repair
from .review import Review
from .versions import Difference

_TEMPLATE = Path(__file__).with_name("templates") / "review.html"
_BULLET = re.compile(r"[-*+–—•◦▪‣●○■·]")
_CELL_BORDER = re.compile(r"(?<!\\)\||\t")


def write_review(review: Review, path: str | Path, repairs: Sequence[Repair] = ()) -> Path:
    """Write a review as one HTML file that needs no network. It holds the facts of the cases.

    Args:
        review: From `review_policy`.
        path: The file to write, or to replace. A new one is private if the table of cases is.
        repairs: From `propose_repairs`, to be shown with their diffs.
    """
    path = Path(path).expanduser()
    page = render_page(
        _TEMPLATE,
        scripts=["reading.js", "cases.js"],
        review=review,
        name=Path(review.policy.name).name or review.policy.name,
        headings=HEADINGS,
        open_readings=OPEN_READINGS,
        blocks=_blocks(review) if review.coverage else None,
        code=_code_parts(review),
        pack=pack_records(_records(review, review.agreement.cases)) if review.agreement else None,
        repairs=repairs,
        words=words,
        place=lambda line, path: capitalised(where(line, path)),
    )
    write_text(path, page.encode(errors="replace").decode(), private=review.is_private)
    return path


@dataclass(frozen=True)
class _Shown:
    """A sentence. `cells` has one text, unless it is a row of a table. `gap` says what the code lacks."""

    index: int
    cells: list[str]
    code_line: int | None
    gap: str


@dataclass(frozen=True)
class _Block:
    """A heading, paragraph, item or table. `path` names a file over its first block."""

    kind: str
    sentences: list[_Shown]
    marker: str
    is_indented: bool
    path: str


def _blocks(review: Review) -> list[_Block]:
    assert review.coverage
    parts = (part for f in review.findings if f.file == "document" for part in f.parts or (f,))
    gaps, blocks, previous = {part.at: part.message for part in parts}, [], None
    for sentence in review.coverage.document.sentences:
        starts_file = previous is None or previous.path != sentence.path
        if not previous or starts_file or not _goes_on(blocks[-1], previous, sentence):
            marker = sentence.text.removesuffix(sentence.bare).strip() if sentence.kind == "item" else ""
            is_indented = sentence.source.startswith(("  ", "\t"))
            blocks.append(
                _Block(sentence.kind, [], _BULLET.sub("•", marker), is_indented, sentence.path * starts_file)
            )
        cells = _cells(sentence.source) if sentence.kind == "row" else [sentence.bare]
        code_line = next((comment.code_line for comment in review.coverage.quoted.get(sentence, ())), None)
        is_repeated = (
            sentence.kind == "row" and previous and not starts_file and previous.line == sentence.line
        )
        if not is_repeated and re.sub(r"[-=:\s]", "", "".join(cells)):
            blocks[-1].sentences.append(
                _Shown(sentence.index, cells, code_line, gaps.get(sentence.index, ""))
            )
        previous = sentence
    return [block for block in blocks if block.sentences or block.path]


def _goes_on(block: _Block, previous: Sentence, sentence: Sentence) -> bool:
    if sentence.kind == "row":
        return block.kind == "row" and sentence.line <= previous.line + 1
    starts_line = sentence.text.split()[:3] == sentence.source.split()[:3]
    return sentence.kind == "text" and block.kind in ("text", "item") and not starts_line


def _cells(line: str) -> list[str]:
    cells = _CELL_BORDER.split(line.strip().removeprefix("|").removesuffix("|"))
    return [cell.strip().replace("\\|", "|") for cell in cells]


@dataclass(frozen=True)
class _Line:
    """A line of the policy.

    Attributes:
        at: Its place in the whole source.
        number: Its place in its file, which is 0 for the line that names a book's file.
        head: The line of code over which the quotations that govern it stand, or 0.
        sentences: The sentences of the document that it quotes, by their index.
        mark: `assumed`, `fitted` or `undecided`, if it says so.
        findings: The likely mistakes in it.
    """

    at: int
    number: int
    text: str
    head: int
    sentences: list[int]
    mark: str
    findings: list[Finding]


@dataclass(frozen=True)
class _Grid:
    """A constant of the policy. The first cell of each row is its key, unless it is a list."""

    name: str
    columns: list[str]
    rows: list[list[str]]


def _code_parts(review: Review) -> list[tuple[_Grid | None, list[_Line]]]:
    """The lines in stretches, each with the table that it defines, if it defines one."""
    grids: dict[int, _Grid | None] = {}
    for node in (node for node in review.outline.definitions if isinstance(node, Definition)):
        grids |= dict.fromkeys(lines_of(node), _grid(node.name, node.value))
    return [(grid, list(lines)) for grid, lines in groupby(_lines(review), lambda line: grids.get(line.at))]


def _lines(review: Review) -> Iterator[_Line]:
    policy, coverage, found = review.policy, review.coverage, {}
    for finding in (finding for finding in review.findings if finding.file == "policy"):
        found.setdefault(finding.at, []).append(finding)
    starts, comment = {comment.line: comment for comment in policy.comments}, None
    for at, text in enumerate(policy.source.rstrip().split("\n"), 1):
        # A comment goes on over the lines that it is wrapped into.
        is_wrapped = comment and text.lstrip().startswith("#") and text.strip("# ") in comment.text
        comment = starts.get(at) or (comment if is_wrapped else None)
        here = found.get(at, [])
        marks = [comment.kind] if comment else []
        mark = next((kind for kind in (*marks, *(f.kind for f in here)) if kind in OPEN_READINGS), "")
        head = review.outline.heads.get(comment.code_line if comment else at, 0)
        quoted = coverage.quotations[comment][0] if coverage and comment and comment.kind == "quote" else []
        sentences = [s.index for s in quoted if coverage and comment in coverage.quoted.get(s, ())]
        mistakes = [finding for finding in here if finding.kind not in OPEN_READINGS]
        if text.startswith("#=== "):
            yield _Line(at, 0, policy.place(at + 1)[0], 0, [], "", [])
        else:
            yield _Line(at, policy.place(at)[1], text, head, sentences, mark, mistakes)


def _grid(name: str, value: Any) -> _Grid | None:
    if isinstance(value, Mapping) and value:
        if all(isinstance(key, tuple) and len(key) == 2 for key in value):
            by_row: dict[Any, dict[Any, Any]] = {}
            for (row, column), cell in value.items():
                by_row.setdefault(row, {})[column] = cell
            value = by_row
        if all(isinstance(row, Mapping) for row in value.values()):
            columns = list(dict.fromkeys(column for row in value.values() for column in row))
            rows = [[key, *(row.get(column, "") for column in columns)] for key, row in value.items()]
            return _Grid(name, ["", *map(_cell, columns)], [list(map(_cell, row)) for row in rows])
        rows = [[key, *(row if isinstance(row, tuple) else [row])] for key, row in value.items()]
        return _Grid(name, [], [list(map(_cell, row)) for row in rows])
    if isinstance(value, tuple) and value and all(isinstance(row, tuple) for row in value):
        return _Grid(name, [], [list(map(_cell, row)) for row in value])
    return None


def _cell(value: Any) -> str:
    return ", ".join(map(write_value, value)) if isinstance(value, tuple) else write_value(value)


def _records(review: Review, cases: list[CheckedCase]) -> Iterator[Any]:
    """The cases as templates/cases.js reads them. Disagreements come first, from the smallest up."""
    difference = review.difference or Difference()
    before = {(change.row, change.outcome): value_or_open(change.before) for change in difference.changes}
    marks = {row: ["changed"] for row in difference.rows}
    for number, (_, groups) in enumerate(words.by_revision(difference), 1):
        for row in {row for group in groups for row in group.rows}:
            marks[row].append(f"edit-{number}")
    numbers: dict[Any, int] = {}
    new: list[Any] = []

    def shared(value: Any) -> int:
        """What many cases have in common is written once, by the first case that has it."""
        if value not in numbers:
            numbers[value] = len(numbers)
            new.append(value)
        return numbers[value]

    def outcomes(case: CheckedCase) -> Iterator[Any]:
        if not case.decision:
            return
        for name, verdicts in groupby(
            verdicts_for(review.policy, case.facts), lambda verdict: verdict.outcome
        ):
            rule, decided = case.rules[name], case.record.decided
            result = (
                name,
                case.statuses.get(name, ""),
                value_or_open(case.decision.outcomes[name]),
                write_value(decided[name]) if name in decided else None,
                before.get((case.record.row, name)),
                words.policy_gives(case, name),
                rule.at if rule else 0,
            )
            deciding = rule and (review.outline.heads.get(rule.at) or rule.at)
            reasons = (
                (
                    r.line,
                    capitalised(where(review.policy.place(r.line)[1], r.file)),
                    r.line == deciding,
                    r.rule,
                    r.found,
                )
                for verdict in verdicts
                for r in verdict.reasons
            )
            yield shared(result), list(map(shared, reasons))

    def rank(entry: tuple[CheckedCase, dict[str, Any]]) -> tuple[bool, bool, int, int]:
        case, facts = entry
        status = (*STATUSES, "").index(case.status)
        return case.status != "disagree", case.record.row not in marks, status, len(facts)

    for case, facts in sorted(((case, flat_facts(case.facts)) for case in cases), key=rank):
        names, values = shared(tuple(facts)), [shared(write_value(value)) for value in facts.values()]
        marked = shared(tuple(marks.get(case.record.row, ())))
        record = [
            case.record.place,
            case.status,
            case.record.fault,
            names,
            values,
            marked,
            list(outcomes(case)),
        ]
        yield [list(new), *record]
        new.clear()
