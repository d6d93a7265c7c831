"""A review as headed paragraphs, for a terminal."""

from collections.abc import Iterator
from itertools import groupby

from ._review import Review
from ._words import change_cause, change_sentence, change_totals, counted, group_example, verdict
from .findings import HEADINGS
from .repair import Repair

_MOST_LISTED = 12
_MOST_SENTENCES = 5

# A paragraph and its depth: 0 for a heading, 1 for an entry, and 2 for a detail of the entry.
Paragraph = tuple[int, str]


def summarize(review: Review) -> Iterator[Paragraph]:
    for kind, findings in groupby(review.findings, lambda finding: finding.kind):
        yield 0, HEADINGS[kind]
        for finding in findings:
            first, *listed = finding.message.split("\n")
            yield 1, f"{'Line' if finding.file == 'policy' else 'Document, line'} {finding.line}: {first}"
            yield from ((2, sentence) for sentence in listed[:_MOST_SENTENCES])
            yield from _more(len(listed) - _MOST_SENTENCES, 2)
    yield from _cases(review)
    yield from _changes(review)
    yield 0, verdict(review)


def _cases(review: Review) -> Iterator[Paragraph]:
    agreement = review.agreement
    if not agreement:
        return
    headings = {
        "disagree": "Cases that disagree",
        "unsettled": "Cases left open",
        "agree": "Cases that agree",
    }
    for status, found in groupby(agreement.groups, lambda group: group.status):
        groups = list(found)
        yield 0, headings[status]
        for group in groups[:_MOST_LISTED]:
            where = f"at {group.rule}" if group.rule else "for want of facts"
            yield 1, f"{counted(len(group.rows), 'case')} of {group.outcome} {where}"
            if status != "agree":
                yield 2, group_example(review, group)
        yield from _more(len(groups) - _MOST_LISTED, 1)
    if agreement.unreached:
        yield 0, "Rules that no case in the table reaches"
        for rule in agreement.unreached[:_MOST_LISTED]:
            yield 1, f"L{str(rule)[1:]}"
            yield from [(2, f"`{rule.code}`")] * bool(rule.quote)  # One sentence may have several branches.
        yield from _more(len(agreement.unreached) - _MOST_LISTED, 1)
    if agreement.unlabelled and not review.difference:
        yield 0, f"Left out for want of a decided outcome: {counted(agreement.unlabelled, 'row')}."


def _changes(review: Review) -> Iterator[Paragraph]:
    difference = review.difference
    if not difference or not (difference.groups or difference.added or difference.dropped):
        return
    yield 0, "Changes from the earlier version"
    for group in difference.groups[:_MOST_LISTED]:
        yield 1, change_cause(group)
        yield 2, change_sentence(group)
    yield from _more(len(difference.groups) - _MOST_LISTED, 1)
    yield from ((1, sentence) for sentence in change_totals(difference))


def summarize_repair(repair: Repair) -> Iterator[Paragraph]:
    yield 0, repair.title
    yield from ((1, sentence) for sentence in repair.account())
    if repair.question:
        yield 1, f"A question for you: {repair.question}"


def _more(count: int, depth: int) -> Iterator[Paragraph]:
    if count > 0:
        yield depth, f"And {count:,} more, which --out and --json show."
