"""Lays a review out as one page that works offline: the document, the policy and the cases."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from ..pages import Numbering, pack_records, render_page
from ..policies import verdicts_for
from ..policies.cells import write_value
from ..policies.facts import flat_facts
from ..support import write_text
from ..support.work import grouped
from . import summary
from .agreement import STATUSES, CheckedCase
from .document import Sentence
from .findings import DECLARED, HEADINGS, Finding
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
    path, tables = Path(path).expanduser(), {}
    for constant in review.outline.cells:
        tables |= dict.fromkeys(lines_of(constant), _grid(constant.name, constant.value))
    gaps = (part for found in review.findings if found.file == "document" for part in found.parts or [found])
    by_table = groupby(_lines(review), lambda line: tables.get(line.at))
    page = render_page(
        _TEMPLATE,
        scripts=["reading.js", "cases.js"],
        review=review,
        name=Path(review.policy.name).name or review.policy.name,
        headings=HEADINGS,
        declared=DECLARED,
        blocks=review.coverage and _blocks(review.coverage.document.sentences),
        cells_of=_cells,
        gaps={gap.at: gap.message for gap in gaps},
        code=[(grid, list(lines)) for grid, lines in by_table],
        pack=review.agreement and pack_records(_records(review, review.agreement.cases)),
        repairs=repairs,
        words=summary,
        where=where,
    )
    write_text(path, page.encode(errors="replace").decode(), private=review.is_private)
    return path


def _blocks(sentences: list[Sentence]) -> list[list[Sentence]]:
    """The sentences in headings, paragraphs, items and tables. A row of several sentences is shown once."""
    blocks = [sentences[:1]] if sentences else []
    for above, sentence in pairwise(sentences):
        starts_line = sentence.text.split()[:3] == sentence.source.split()[:3]
        kinds = (blocks[-1][0].kind, sentence.kind) if above.path == sentence.path else None
        if kinds == ("row", "row") and sentence.line <= above.line + 1:
            blocks[-1] += [sentence] if above.line != sentence.line else []
        elif kinds in (("text", "text"), ("item", "text")) and not starts_line:
            blocks[-1].append(sentence)
        else:
            blocks.append([sentence])
    return blocks


def _cells(sentence: Sentence) -> list[str]:
    """The cells of a row, or else the one text. A line that only draws a border has none."""
    text = sentence.source.strip().removeprefix("|").removesuffix("|")
    cells = _CELL_BORDER.split(text) if sentence.kind == "row" else [sentence.bare]
    return [cell.strip().replace("\\|", "|") for cell in cells] if "".join(cells).strip("-=: ") else []


class _Line(NamedTuple):
    """A line of the policy, `at` its place in the whole source. One that names a file has no `number`."""

    at: int
    number: int
    text: str
    head: int  # The line of code over which the quotations that govern it stand, or 0.
    sentences: list[int]  # Those of the document that it quotes.
    is_marked: bool  # As assumed, fitted or undecided.
    findings: list[Finding]  # The likely mistakes in it.


def _lines(review: Review) -> Iterator[_Line]:
    policy, outline, coverage = review.policy, review.outline, review.coverage
    found = grouped((f for f in review.findings if f.file == "policy"), lambda finding: finding.at)
    for at, text in enumerate(policy.source.rstrip().split("\n"), 1):
        comment = outline.comment_at.get(at)
        mistakes = [finding for finding in found[at] if finding.kind not in DECLARED]
        is_marked = found[at] != mistakes or bool(comment and comment.kind in DECLARED)
        head = outline.heads.get(comment.code_line if comment else at, 0)
        quoted = [s.index for s in coverage.carried_out.get(comment, ())] if coverage and comment else []
        number = policy.place(at)[1]
        if text.startswith("#=== "):
            number, text = 0, policy.place(at + 1)[0]
        yield _Line(at, number, text, head, quoted, is_marked, mistakes)


def _grid(name: str, value: Any) -> tuple[str, list[str], list[list[str]]] | None:
    """A table's name, columns and rows. The first cell of each row is its key, unless it is a list."""
    columns, rows = [], []
    if isinstance(value, dict) and all(isinstance(row, dict) for row in value.values()):
        columns = ["", *dict.fromkeys(column for row in value.values() for column in row)]
        rows = [[key, *(row.get(column, "") for column in columns[1:])] for key, row in value.items()]
    elif isinstance(value, dict):
        rows = [[key, *(row if isinstance(row, tuple) else [row])] for key, row in value.items()]
    elif isinstance(value, tuple) and all(isinstance(row, tuple) for row in value):
        rows = value
    header, *written = ([write_value(cell) for cell in row] for row in (columns, *rows))
    return (name, header, written) if rows else None


def _records(review: Review, cases: list[CheckedCase]) -> Iterator[Any]:
    """The cases as templates/cases.js reads them. Disagreements come first, from the smallest up."""
    policy, difference = review.policy, review.difference or Difference()
    before = {(c.row, c.outcome): summary.value_or_open(c.before) for c in difference.changes}
    marks = {row: ["changed"] for row in difference.rows}
    for number, revision in enumerate(difference.revisions, 1):
        for row in {row for group in revision.groups.values() for row in group.rows}:
            marks[row].append(f"edit-{number}")
    shared = Numbering()

    def outcomes(case: CheckedCase, given: dict[str, Any]) -> Iterator[Any]:
        for name, verdicts in groupby(verdicts_for(policy, case.facts), lambda verdict: verdict.outcome):
            at, steps = rule.at if (rule := case.rules[name]) else 0, []
            for reason in (reason for verdict in verdicts for reason in verdict.reasons):
                label = capitalised(where(policy.place(reason.line)[1], reason.file))
                decides = reason.line == (review.outline.heads.get(at) or at)
                steps.append(shared[reason.line, label, decides, reason.rule, reason.found])
            gives = summary.policy_gives(case, name)
            decided = write_value(case.decided[name]) if name in case.decided else None
            values = summary.value_or_open(given[name]), decided, before.get((case.row, name))
            yield shared[name, case.statuses.get(name, ""), *values, gives, at], steps

    def order(case: CheckedCase) -> Any:
        return case.status != "disagree", case.row not in marks, (*STATUSES, "").index(case.status), case.size

    for case in sorted(cases, key=order):
        facts = flat_facts(case.facts)
        names, values = shared[tuple(facts)], [shared[write_value(value)] for value in facts.values()]
        marked = shared[tuple(marks.get(case.row, ()))]
        paths = list(outcomes(case, case.decision.outcomes)) if case.decision else []
        yield [shared.take_new(), case.place, case.status, case.fault, names, values, marked, paths]
