"""Lays a review out as one page that works offline: the document, the policy and the cases."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

from ..pages import pack_records, render_page
from ..policies import Reason, verdicts_for
from ..policies.cells import write_value
from ..policies.facts import flat_facts
from ..policies.nodes import Definition
from ..support import write_text
from . import words
from .agreement import STATUSES, CheckedCase, value_or_open
from .document import Document, Sentence
from .findings import HEADINGS, OPEN_READINGS, Finding
from .outline import capitalised, lines_of, where
from .repair import Repair
from .review import Review
from .versions import Difference

_TEMPLATE = Path(__file__).with_name("templates") / "review.html"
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
        blocks=_blocks(review.coverage.document) if review.coverage else None,
        cells_of=_cells,
        gaps={
            part.at: part.message for f in review.findings if f.file == "document" for part in f.parts or [f]
        },
        code=_code_parts(review),
        pack=pack_records(_records(review, review.agreement.cases)) if review.agreement else None,
        repairs=repairs,
        words=words,
        place=lambda line, path: capitalised(where(line, path)),
    )
    write_text(path, page.encode(errors="replace").decode(), private=review.is_private)
    return path


def _blocks(document: Document) -> list[list[Sentence]]:
    """The sentences in headings, paragraphs, items and tables. A row of several sentences is shown once."""
    blocks: list[list[Sentence]] = []
    for above, sentence in pairwise([None, *document.sentences]):
        assert sentence
        if above and above.path == sentence.path and _goes_on(blocks[-1][0].kind, above, sentence):
            blocks[-1] += [sentence] if sentence.kind != "row" or above.line != sentence.line else []
        else:
            blocks.append([sentence])
    return blocks


def _goes_on(kind: str, above: Sentence, sentence: Sentence) -> bool:
    if sentence.kind == "row":
        return kind == "row" and sentence.line <= above.line + 1
    starts_line = sentence.text.split()[:3] == sentence.source.split()[:3]
    return sentence.kind == "text" and kind in ("text", "item") and not starts_line


def _cells(sentence: Sentence) -> list[str]:
    """The cells of a row, or else the one text. A line that only draws a border has none."""
    text = sentence.source.strip().removeprefix("|").removesuffix("|")
    cells = _CELL_BORDER.split(text) if sentence.kind == "row" else [sentence.bare]
    return [cell.strip().replace("\\|", "|") for cell in cells] if "".join(cells).strip("-=: ") else []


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
        verdicts = verdicts_for(review.policy, case.facts) if case.decision else ()
        for name, of_outcome in groupby(verdicts, lambda verdict: verdict.outcome):
            assert case.decision
            at = rule.at if (rule := case.rules[name]) else 0
            given = value_or_open(case.decision.outcomes[name])
            decided = write_value(case.decided[name]) if name in case.decided else None
            status, was = case.statuses.get(name, ""), before.get((case.row, name))
            result = shared((name, status, given, decided, was, words.policy_gives(case, name), at))
            yield result, [step(reason, at) for verdict in of_outcome for reason in verdict.reasons]

    def step(reason: Reason, deciding_line: int) -> int:
        label = capitalised(where(review.policy.place(reason.line)[1], reason.file))
        decides = reason.line == (review.outline.heads.get(deciding_line) or deciding_line)
        return shared((reason.line, label, decides, reason.rule, reason.found))

    def rank(entry: tuple[CheckedCase, dict[str, Any]]) -> tuple[bool, bool, int, int]:
        case, facts = entry
        status = (*STATUSES, "").index(case.status)
        return case.status != "disagree", case.row not in marks, status, len(facts)

    for case, facts in sorted(((case, flat_facts(case.facts)) for case in cases), key=rank):
        names, values = shared(tuple(facts)), [shared(write_value(value)) for value in facts.values()]
        marked = shared(tuple(marks.get(case.row, ())))
        record = [case.place, case.status, case.fault, names, values, marked, list(outcomes(case))]
        yield [list(new), *record]
        new.clear()
