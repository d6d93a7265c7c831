"""The sentences of a review, shared by the terminal and the page, and their order at a terminal."""

import re
import textwrap
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from ..policies.cells import plain_value, write_value
from .agreement import CaseGroup, CheckedCase, facts_that_matter, listed_facts, value_or_open
from .alternatives import Reading, Suspect
from .findings import HEADINGS, Finding
from .outline import capitalised, where
from .review import Review
from .versions import ChangeGroup, Difference, Revision

_MOST_LISTED = 12
_MOST_SENTENCES = 5
_CASE_HEADINGS = {
    "disagree": "Cases that disagree",
    "unsettled": "Cases left open",
    "agree": "Cases that agree",
}
_TOKEN = re.compile(r"\"[^\"]*\"|'[^']*'|date\(\d+, *\d+, *\d+\)|#.*|[\w.]+|[<>=!]=|\s+|.")
_SIGNS = {"<": "is less than", "<=": "is at most", ">": "is more than", ">=": "is at least", "*": "×"}
_SIGNS |= {"==": "is", "!=": "is not", "=": "is"}
_KEYWORDS = {"return": "give", "True": "yes", "False": "no", "None": "none", "elif": "otherwise, if"}
# Calls, loops, lookups and declarations cannot be put into words one token at a time.
_NOT_PLAIN = re.compile(r"\b(?!date\()\w+[(\[]|\b(?:def|class|for|else|assert|import)\b|\*\*|\w: \w")
_LONGEST_CODE = 300
NO_EFFECT = "No case was found whose outcome it changes."

# A paragraph and its depth: 0 for a heading, 1 for an entry, and 2 for a detail of the entry.
Paragraph = tuple[int, str]


def summarize(review: Review) -> Iterator[Paragraph]:
    if review.open_readings:
        yield 0, "Readings to choose between"
    for reading in review.open_readings:
        yield 1, f"{capitalised(where(reading.line, reading.path))}: {reading.question}"
        yield from ((2, sentence) for sentence in reading_sentences(review, reading))
        yield 2, f"To take the other reading, add --accept {reading.id}."
    for kind, findings in groupby(listed_findings(review), lambda finding: finding.kind):
        yield 0, HEADINGS[kind]
        for finding in findings:
            first, *listed = finding.message.split("\n")
            yield 1, f"{finding_place(finding)}: {first} [{finding.id}]"
            yield from ((2, sentence) for sentence in listed[:_MOST_SENTENCES])
            yield from _more(len(listed) - _MOST_SENTENCES, 2)
    if review.suspects:
        yield 0, "Where to look for the cause of the disagreements"
    for suspect in review.suspects:
        yield 1, capitalised(str(suspect.rule))
        yield 2, suspect_sentence(suspect)
    yield from _cases(review)
    yield from _changes(review)
    yield 0, verdict(review)


def _cases(review: Review) -> Iterator[Paragraph]:
    if not (agreement := review.agreement):
        return
    for status, found in groupby(agreement.groups, lambda group: group.status):
        groups = list(found)
        yield 0, _CASE_HEADINGS[status]
        for group in groups[:_MOST_LISTED]:
            place = f"at {group.rule}" if group.rule else "for want of facts"
            yield 1, f"{counted(len(group.rows), 'case')} of {group.outcome} {place}"
            if status != "agree":
                yield 2, group_example(review, group)
        yield from _more(len(groups) - _MOST_LISTED, 1)
    if agreement.unreached:
        yield 0, "Rules that no case in the table reaches"
        for rule in agreement.unreached[:_MOST_LISTED]:
            yield 1, capitalised(str(rule))
            yield from [(2, f"`{rule.code}`")] * bool(rule.quote)  # One sentence may have several branches.
        yield from _more(len(agreement.unreached) - _MOST_LISTED, 1)
    if agreement.unlabelled and not review.difference:
        yield 0, f"Left out for want of a decided outcome: {counted(agreement.unlabelled, 'row')}."


def _changes(review: Review) -> Iterator[Paragraph]:
    difference = review.difference
    if not difference or not (difference.revisions or difference.added or difference.dropped):
        return
    yield 0, "Changes from the earlier version"
    for revision, groups in by_revision(difference):
        old, new = revision.old, revision.new
        place = capitalised(str(new)) if new else f"The earlier version's {old}"
        yield 1, f"{place}: {revision_sentence(revision)}"
        if old and new and old.quote not in ("", new.quote):
            yield 2, f"The wording was “{old.quote}”"
        yield from ((2, change_sentence(group, difference)) for group in groups)
        yield from [(2, NO_EFFECT)] * (not groups)
    yield from ((1, sentence) for sentence in change_totals(difference))


def _more(count: int, depth: int) -> Iterator[Paragraph]:
    if count > 0:
        yield depth, f"And {count:,} more, which --out and --json show."


def verdict(review: Review) -> str:
    """The whole review in a sentence or three."""
    count, readings = len(listed_findings(review)), len(review.open_readings)
    findings = (
        f"There {'is' if count == 1 else 'are'} {counted(count, 'finding') if count else 'no findings'}"
    )
    findings += " to read" * bool(count) + f", and {counted(readings, 'reading')} to choose" * bool(readings)
    findings += f", besides {len(review.accepted):,} accepted" * bool(review.accepted)
    return " ".join(filter(None, [_case_verdict(review), f"{findings}.", change_verdict(review)]))


def _case_verdict(review: Review) -> str:
    if not review.agreement or not (total := sum(review.agreement.counts.values())):
        return ""
    agree, disagree, unsettled = review.agreement.counts.values()
    rest = [f"disagrees with {disagree:,}"] if disagree else []
    rest += [f"leaves {unsettled:,} open"] if unsettled else []
    share = "all" if agree == total > 1 else f"{agree:,} of"
    rest_text = f", {rest[0]} and {rest[1]}" if len(rest) == 2 else "".join(f", and {part}" for part in rest)
    return f"The policy agrees with {share} {counted(total, 'decided case')}{rest_text}."


def change_verdict(review: Review) -> str:
    if not (difference := review.difference):
        return ""
    if difference.rows:
        return f"The new version changes {len(difference.rows):,} of {counted(difference.tried, 'row')}."
    bounds = f" for {difference.bounds}" * bool(difference.bounds)
    sentences = {
        "same": f"The two versions agree on all cases. That is proved{bounds}.",
        "different": "The two versions can give different outcomes.",
        "unknown": "The solver could neither prove the versions the same nor find a case that differs.",
    }
    return "No row of the table changes. " * bool(difference.tried) + sentences[difference.equivalence]


def listed_findings(review: Review) -> list[Finding]:
    """An assumption that has another reading is shown as a question instead."""
    asked = {reading.finding for reading in review.readings}
    return [finding for finding in review.findings if finding.id not in asked]


def finding_place(finding: Finding) -> str:
    return capitalised(where(finding.line, finding.path or "document" * (finding.file == "document")))


def reading_sentences(review: Review, reading: Reading) -> Iterator[str]:
    if review.agreement and not reading.changed:
        yield "It changes no row of the table."
    elif review.agreement:
        right, wrong = reading.put_right, reading.put_wrong
        effect = f": it puts {right:,} right and {wrong:,} wrong" * bool(right or wrong)
        yield f"The other reading changes {counted(reading.changed, 'row')}{effect}."
        if right != wrong:
            yield f"The decided cases bear out the {'other' if right > wrong else 'present'} reading."
    if case := reading.example:
        values = f"{value_or_open(case.before)} now, and {value_or_open(case.after)} on the other reading"
        place = f"In {case.place}" if case.place else "For example"
        yield f"{place}, {case.outcome} is {values}. {listed_facts(case.facts or {})}".strip()
    else:
        yield "No case was found on which it turns."


def suspect_sentence(suspect: Suspect) -> str:
    used = f"{counted(suspect.disagree, 'row')} that {status_verb('disagree', suspect.disagree)}"
    others = f"{suspect.agree:,} that {status_verb('agree', suspect.agree)}"
    sentence = f"{suspect.cell or 'It'} is used by {used}, and {others}."
    if suspect.change:
        sentence += (
            f" {suspect.change} would put {suspect.put_right:,} right and {suspect.put_wrong:,} wrong."
        )
    return sentence


def by_revision(difference: Difference) -> list[tuple[Revision, list[ChangeGroup]]]:
    return [(edit, [g for g in difference.groups if g.revision is edit]) for edit in difference.revisions]


def revision_sentence(revision: Revision) -> str:
    """What an edit does to the code, for someone who reads none."""
    old, new = (_in_words(code) for code in (revision.old_code, revision.new_code))
    lead = f"In {revision.cell}, " * bool(revision.cell)
    swapped = [(was, now) for was, now in zip(old, new, strict=False) if was != now]
    if (
        len(old) == len(new)
        and swapped
        and all(was[0].isdigit() and now[0].isdigit() for was, now in swapped)
    ):
        return lead + ", and ".join(f"{was} becomes {now}" for was, now in dict.fromkeys(swapped)) + "."
    if _NOT_PLAIN.search(f"{revision.old_code}\n{revision.new_code}"):
        texts, form = (revision.old_code, revision.new_code), "`{}`"
    else:
        texts, form = ("".join(old), "".join(new)), "“{}”"
    short = (textwrap.shorten(text, _LONGEST_CODE).lstrip(")]}").strip(":, ") for text in texts)
    was, now = (text and form.format(text) for text in short)
    if was and now:
        return f"{lead}{was} becomes {now}."
    return f"{lead}{was or now} is {'removed' if was else 'added'}."


def _in_words(code: str) -> list[str]:
    words = []
    for token in _TOKEN.findall(code):
        if token.startswith("date("):
            words.append("{:04}-{:02}-{:02}".format(*map(int, re.findall(r"\d+", token))))
        elif token[0].isalpha() or token[0] == "_":
            # A name such as `c.age` starts with a parameter, which means nothing to a reader.
            words.append(_KEYWORDS.get(token) or re.sub(r"[._]", " ", token.split(".", 1)[-1]))
        elif token[0] != "#":
            words.append(f" {_SIGNS[token]} " if token in _SIGNS else token)
    return words


def change_sentence(group: ChangeGroup, difference: Difference) -> str:
    """Who gains and who loses by one edit, with an example."""
    change = group.first
    movement = "from {} to {}".format(*group.states)
    if change.facts is not None:
        lead = "No row of the table shows it, but " if difference.tried else "For example, "
        return f"{lead}{change.outcome} goes {movement}. {listed_facts(change.facts)}".strip()
    effects = [
        f"{verb} in {counted(len(amounts), 'row')} ({signed(sum(amounts))} in all)"
        for verb, amounts in (("rises", group.rises), ("falls", group.falls))
        if amounts
    ]
    effects += [
        f"goes from {was} to {now} in {counted(count, 'row')}" for (was, now), count in group.moves.items()
    ]
    net = f" That comes to {signed(group.total)}." if group.rises and group.falls else ""
    together = ", with all the changes" * (len(by_revision(difference)) > 1)
    return f"{change.outcome} {'; '.join(effects)}.{net} In {change.place} it goes {movement}{together}."


def change_totals(difference: Difference) -> Iterator[str]:
    for name, by in difference.totals.items():
        count = difference.left_out[name]
        left_out = f" That leaves out {counted(count, 'row')} in which it goes to or from open." * bool(count)
        yield f"In total, {name} changes by {signed(by)}.{left_out}"
    yield from (f"The outcome {name} is new." for name in difference.added)
    yield from (f"The outcome {name} is gone." for name in difference.dropped)


def policy_gives(case: CheckedCase, outcome: str) -> str:
    assert case.decision
    why = case.decision.open.get(outcome)
    if why is None:
        return f"the policy gives {write_value(case.decision.outcomes[outcome])}"
    if why.kind == "missing":
        needed = ", ".join(asked.fact for asked in case.decision.missing[:6])
        return f"the policy needs {needed or 'more facts'}"
    return (
        f"the policy {'fails' if why.kind == 'error' else 'leaves it undecided'} ({why.reason.rstrip('.')})"
    )


def group_example(review: Review, group: CaseGroup) -> str:
    case, outcome = group.example, group.outcome
    facts = listed_facts(facts_that_matter(case.facts, [review.policy], outcome))
    decided = write_value(case.decided[outcome])
    place = f"In {case.place} of the table"
    return f"{place}, {outcome} was decided as {decided}, and {policy_gives(case, outcome)}. {facts}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def status_verb(status: str, count: int) -> str:
    ending = "s" * (count == 1)
    return f"stay{ending} open" if status == "unsettled" else status + ending


def signed(amount: Any) -> str:
    return f"{round(plain_value(amount), 4):+,}"
