"""The sentences of a review, shared by the terminal and the page, and their order at a terminal."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from ..policies.cells import plain_value, write_value
from ..support.work import grouped
from .agreement import CaseGroup, CheckedCase, facts_that_matter, listed_facts
from .alternatives import Alternative, Suspect
from .findings import HEADINGS, Finding
from .outline import Rule, capitalised, where
from .review import Review
from .versions import ChangeGroup, Difference, Revision

_MOST_LISTED = 12
_TOKEN = re.compile(r"\"[^\"]*\"|'[^']*'|date\(\d+, *\d+, *\d+\)|#.*|[\w.]+|[<>=!]=|\s+|.")
_SIGNS = {"<": "is less than", "<=": "is at most", ">": "is more than", ">=": "is at least", "*": "×"}
_SIGNS |= {"==": "is", "!=": "is not", "=": "is"}
_KEYWORDS = {"return": "give", "True": "yes", "False": "no", "None": "none", "elif": "otherwise, if"}
# Calls, loops, lookups and declarations cannot be put into words one token at a time.
_NOT_PLAIN = re.compile(r"\b(?!date\()\w+[(\[]|\b(?:def|class|for|else|assert|import)\b|\*\*|\w: \w")
_LONGEST_CODE = 300
_PROOFS = {
    "same": "The two versions agree on all cases. That is proved{}.",
    "different": "The two versions can give different outcomes.",
    "unknown": "The solver could neither prove the versions the same nor find a case that differs.",
}


def sections(review: Review) -> Iterator[tuple[str, list[list[str]]]]:
    """For a terminal: each heading with its entries. An entry is a sentence, and then its details."""
    readings = [[f"{place(r)}: {r.question}", *reading_sentences(review, r)] for r in review.open_readings]
    yield "Readings to choose between", readings
    for kind, findings in grouped(listed_findings(review), lambda finding: finding.kind).items():
        yield HEADINGS[kind], list(map(_finding_entry, findings))
    suspects = [[capitalised(str(suspect.rule)), suspect_sentence(suspect)] for suspect in review.suspects]
    yield "Where to look for the cause of the disagreements", suspects
    if agreement := review.agreement:
        for status, groups in grouped(agreement.groups, lambda group: group.status).items():
            entries = [_group_entry(review, group) for group in groups[:_MOST_LISTED]]
            yield f"Cases that {status_verb(status, 2)}", entries + [[more] for more in _more(groups)]
        # One sentence may have several branches, so the code is shown too.
        rules = [[capitalised(str(r)), *([f"`{r.code}`"] if r.quote else [])] for r in agreement.unreached]
        yield "Rules that no case in the table reaches", rules[:_MOST_LISTED] + [[m] for m in _more(rules)]
    if difference := review.difference:
        entries = [_revision_entry(revision, difference) for revision in difference.revisions]
        yield "Changes from the earlier version", entries + [[total] for total in change_totals(difference)]


def _more(items: Sequence[Any], most: int = _MOST_LISTED) -> list[str]:
    return [f"And {len(items) - most:,} more, which --out and --json show."] if len(items) > most else []


def _finding_entry(finding: Finding) -> list[str]:
    first, *listed = finding.message.split("\n")
    return [f"{place(finding)}: {first} [{finding.id}]", *listed[:5], *_more(listed, 5)]


def _group_entry(review: Review, group: CaseGroup) -> list[str]:
    rule = f"at {group.rule}" if group.rule else "for want of facts"
    example = [] if group.status == "agree" else [group_example(review, group)]
    return [f"{counted(len(group.rows), 'case')} of {group.outcome} {rule}", *example]


def _revision_entry(revision: Revision, difference: Difference) -> list[str]:
    old, new = revision.old, revision.new
    rule = capitalised(str(new)) if new else f"The earlier version's {old}"
    wording = [f"The wording was “{old.quote}”"] if old and new and old.quote not in ("", new.quote) else []
    return [f"{rule}: {revision_sentence(revision)}", *wording, *effects(revision, difference)]


def verdict(review: Review) -> str:
    """The whole review in a sentence or three."""
    count, readings = len(listed_findings(review)), len(review.open_readings)
    findings = f"{counted(count, 'finding')} to read" if count else "no findings"
    findings += f", and {counted(readings, 'reading')} to choose" if readings else ""
    findings += f", besides {len(review.accepted):,} accepted" if review.accepted else ""
    sentences = [f"There {'is' if count == 1 else 'are'} {findings}.", change_verdict(review)]
    if (agreement := review.agreement) and (total := sum(agreement.counts.values())):
        agree, disagree, unsettled = agreement.counts.values()
        cases = ("all " if agree == total > 1 else f"{agree:,} of ") + counted(total, "decided case")
        cases += f", and disagrees with {disagree:,}" if disagree else ""
        cases += f", and leaves {unsettled:,} open" if unsettled else ""
        rows = 0 if review.difference else agreement.unlabelled
        left_out = f" Left out for want of a decided outcome: {counted(rows, 'row')}." if rows else ""
        sentences.insert(0, f"The policy agrees with {cases}.{left_out}")
    return " ".join(sentences).strip()


def change_verdict(review: Review) -> str:
    if not (difference := review.difference):
        return ""
    if difference.rows:
        return f"The new version changes {len(difference.rows):,} of {counted(difference.tried, 'row')}."
    proof = _PROOFS[str(difference.equivalence)].format(difference.bounds and f" for {difference.bounds}")
    return ("No row of the table changes. " if difference.tried else "") + proof


def listed_findings(review: Review) -> list[Finding]:
    """An assumption that has another reading is shown as a question instead."""
    asked = {reading.finding for reading in review.readings}
    return [finding for finding in review.findings if finding.id not in asked]


def place(found: Finding | Alternative | Rule) -> str:
    file = "document" if isinstance(found, Finding) and found.file == "document" else ""
    return capitalised(where(found.line, found.path or file))


def reading_sentences(review: Review, reading: Alternative) -> Iterator[str]:
    right, wrong = reading.put_right, reading.put_wrong
    if review.agreement:
        effect = f": it puts {right:,} right and {wrong:,} wrong" if right or wrong else ""
        yield f"The other reading changes {counted(reading.changed, 'row')}{effect}."
    if right != wrong:
        yield f"The decided cases bear out the {'other' if right > wrong else 'present'} reading."
    if case := reading.example:
        values = f"{value_or_open(case.before)} now, and {value_or_open(case.after)} on the other reading"
        lead = f"In {case.place}" if case.place else "For example"
        yield f"{lead}, {case.outcome} is {values}. {listed_facts(case.facts or {})}".strip()
    else:
        yield "No case was found on which it turns."
    yield f"To take the other reading, add `--accept {reading.id}` to the command."


def suspect_sentence(suspect: Suspect) -> str:
    used = f"{counted(suspect.disagree, 'row')} that {status_verb('disagree', suspect.disagree)}"
    others = f"{suspect.agree:,} that {status_verb('agree', suspect.agree)}"
    effect = f" {suspect.change} would put {suspect.put_right:,} right and {suspect.put_wrong:,} wrong."
    return f"{suspect.cell or 'It'} is used by {used}, and {others}.{effect if suspect.change else ''}"


def revision_sentence(revision: Revision) -> str:
    """What an edit does to the code, for someone who reads none."""
    codes = revision.old_code, revision.new_code
    lead = f"In {revision.cell}, " if revision.cell else ""
    old, new = ([_in_words(token) for token in _TOKEN.findall(code) if token[0] != "#"] for code in codes)
    swapped = dict.fromkeys((was, now) for was, now in zip(old, new, strict=False) if was != now)
    if len(old) == len(new) and swapped and all(word[0].isdigit() for pair in swapped for word in pair):
        return lead + ", and ".join(f"{was} becomes {now}" for was, now in swapped) + "."
    if any(map(_NOT_PLAIN.search, codes)):
        was, now = (_enclosed(code, "``") for code in codes)
    else:
        was, now = (_enclosed("".join(words), "“”") for words in (old, new))
    if was and now:
        return f"{lead}{was} becomes {now}."
    return f"{lead}{was} is removed." if was else f"{lead}{now} is added."


def _enclosed(code: str, marks: str) -> str:
    text = textwrap.shorten(code, _LONGEST_CODE).lstrip(")]}").strip(":, ")
    return text and marks[0] + text + marks[1]


def _in_words(token: str) -> str:
    if token.startswith("date("):
        return "{:04}-{:02}-{:02}".format(*map(int, re.findall(r"\d+", token)))
    if token[0].isidentifier():
        # A name such as `c.age` starts with a parameter, which means nothing to a reader.
        return _KEYWORDS.get(token) or re.sub(r"[._]", " ", token.split(".", 1)[-1])
    return f" {_SIGNS[token]} " if token in _SIGNS else token


def effects(revision: Revision, difference: Difference) -> list[str]:
    """Who gains and who loses by one edit, with an example, for each outcome."""
    sentences = [_effect(group, difference) for group in revision.groups.values()]
    return sentences or ["No case was found whose outcome it changes."]


def _effect(group: ChangeGroup, difference: Difference) -> str:
    change = group.first
    if change.facts is not None:
        lead = "No row of the table shows it, but" if difference.tried else "For example,"
        return f"{lead} {change.outcome} goes {group.movement}. {listed_facts(change.facts)}".strip()
    ways = grouped(group.gains, lambda gain: "rises" if gain > 0 else "falls")
    parts = [f"{way} in {counted(len(by), 'row')} ({_signed(sum(by))} in all)" for way, by in ways.items()]
    parts += [f"goes {movement} in {counted(count, 'row')}" for movement, count in group.moves.items()]
    net = f" That comes to {_signed(group.total)}." if len(ways) > 1 else ""
    together = ", with all the changes" if len(difference.revisions) > 1 else ""
    return f"{change.outcome} {'; '.join(parts)}.{net} In {change.place} it goes {group.movement}{together}."


def change_totals(difference: Difference) -> Iterator[str]:
    for name, by in difference.totals.items():
        count, total = difference.left_out[name], f"In total, {name} changes by {_signed(by)}."
        left_out = f"That leaves out {counted(count, 'row')} in which it goes to or from open."
        yield f"{total} {left_out}" if count else total
    yield from (f"The outcome {name} is new." for name in difference.added)
    yield from (f"The outcome {name} is gone." for name in difference.dropped)


def policy_gives(case: CheckedCase, outcome: str) -> str:
    assert case.decision
    if not (why := case.decision.open.get(outcome)):
        return f"the policy gives {write_value(case.decision.outcomes[outcome])}"
    if why.kind == "missing":
        needed = ", ".join(asked.fact for asked in case.decision.missing[:6])
        return f"the policy needs {needed or 'more facts'}"
    ending = "fails" if why.kind == "error" else "leaves it undecided"
    return f"the policy {ending} ({why.reason.rstrip('.')})"


def group_example(review: Review, group: CaseGroup) -> str:
    case, outcome = group.example, group.outcome
    facts = listed_facts(facts_that_matter(case.facts, [review.policy], outcome))
    decided = f"{outcome} was decided as {write_value(case.decided[outcome])}"
    return f"In {case.place} of the table, {decided}, and {policy_gives(case, outcome)}. {facts}"


def value_or_open(value: Any) -> str:
    return "open" if value is None else write_value(value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def status_verb(status: str, count: int) -> str:
    ending = "s" if count == 1 else ""
    return f"stay{ending} open" if status == "unsettled" else status + ending


def _signed(amount: Any) -> str:
    return f"{round(plain_value(amount), 4):+,}"
