"""Tries small changes to a policy on cases: the other reading of each `either`, and likely slips."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from fractions import Fraction
from pathlib import Path
from typing import Any

from ..policies import Comment, Policy, load_policy
from ..policies.cells import write_value
from ..policies.facts import flat_facts
from ..policies.nodes import Constant, Either, Function, If, Logic, Node, Operation
from ..policies.types import STR
from ..solver.proofs import difference
from ..support import InputError
from .agreement import AgreementCounter, CheckedCase, Facts, facts_that_matter, is_amount, outcomes_of
from .document import values_in
from .findings import id_of, in_policy, rewrite
from .outline import Outline, Rule, figure_of, with_what_they_use
from .versions import Change

_OR_ELSE = re.compile(r"\s*\bor else\s*:\s*", re.IGNORECASE)
_MOST_TRIED, _MOST_SCORED, _MOST_SUSPECTS = 50, 8, 5
_PROBES = 4
_OTHER_SIGN = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "and": "or", "or": "and"}


@dataclass
class Reading:
    """An `either`, and what its other reading would do.

    Attributes:
        line: Its line.
        path: The name of its file, in a book.
        id: Names the change to the other reading.
        question: What the owner of the rules should be asked.
        changed: How many rows the other reading would change.
        put_right: How many of them would then agree with what was decided.
        put_wrong: How many would no longer agree.
        example: A case on which it turns, if there is one.
        finding: The id of the finding for its `# assumed:` comment.
    """

    line: int
    path: str
    id: str
    question: str
    changed: int = 0
    put_right: int = 0
    put_wrong: int = 0
    example: Change | None = None
    finding: str = field(default="", repr=False)
    at: int = field(default=0, repr=False)


class Readings:
    """Builds a `Reading` for each `either`, one case at a time."""

    def __init__(self, outline: Outline) -> None:
        self._policy = outline.policy
        self._readings = dict(_readings_in(outline))
        self._others = {node: outline.with_node(node, node.other) for node in self._readings}
        self.explained: set[int] = set()
        self._put_right: dict[Either, list[int]] = {node: [] for node in self._readings}

    def add(self, case: CheckedCase) -> None:
        for node, reading in self._readings.items() if case.decision else ():
            if (effect := case.effect_of(self._others[node])) == "same":
                continue
            reading.changed += 1
            reading.put_wrong += effect == "wrong"
            reading.put_right += effect == "right"
            self._put_right[node] += [case.row] * (effect == "right")
            reading.example = reading.example or self._example(node, case.facts, case)

    def result(self, like: Sequence[Facts]) -> tuple[Reading, ...]:
        """The most rows changed first. `explained` then holds the rows that a better reading puts right."""
        for node, reading in self._readings.items():
            self.explained.update(self._put_right[node] if reading.put_right > reading.put_wrong else ())
            for name, function in self._policy.book.functions.items():
                if not reading.example and node in with_what_they_use([function]):
                    answer = difference([(self._policy, self._others[node])], name, like=like)
                    reading.example = self._example(node, answer.facts) if answer.facts else None
        return tuple(sorted(self._readings.values(), key=lambda r: (-r.changed, not r.example)))

    def _example(self, node: Either, facts: Facts, case: CheckedCase | None = None) -> Change | None:
        versions = self._policy, self._others[node]
        before, after = (outcomes_of(policy, facts) for policy in versions)
        row, place = (case.row, case.place) if case else (None, "")
        changed = [name for name in before if before[name] != after.get(name)]
        for name in sorted(changed, key=lambda name: not (case and name in case.statuses)):
            shown = facts_that_matter(facts, versions, name)
            return Change(row, place, name, before[name], after.get(name), None, False, shown)
        return None


def _readings_in(outline: Outline) -> Iterator[tuple[Either, Reading]]:
    policy, seen = outline.policy, Counter()
    for node in (node for node in outline.nodes if isinstance(node, Either)):
        comment, (path, line) = _assumption(outline, node), policy.place(node.span.line)
        chosen, other = _both_readings(policy, node, comment)
        content = path, policy.code(node), *outline.content_at(node.span.line)
        seen[content] += 1
        question = f"Which is meant: that {chosen}, as now, or that {other}?"
        finding = in_policy(outline, "assumed", comment.line, "", comment.text).id if comment else ""
        yield (
            node,
            Reading(line, path, id_of(content, seen[content]), question, finding=finding, at=node.span.line),
        )


def _assumption(outline: Outline, node: Either) -> Comment | None:
    """The last `# assumed:` comment over the statement that holds the node."""
    lines = range(node.span.line, outline.statement_line(node) - 1, -1)
    over = (c for line in lines for c in reversed(outline.comments_over.get(line, ())))
    return next((comment for comment in over if comment.kind == "assumed"), None)


def _both_readings(policy: Policy, node: Either, comment: Comment | None) -> tuple[str, str]:
    """In the comment's words, as far as it gives them."""
    said = [part.rstrip(" .;,") for part in _OR_ELSE.split(comment.text, maxsplit=1)] if comment else []
    coded = [f"it is `{' '.join(policy.code(part).split())}`" for part in (node.chosen, node.other)]
    chosen, other = *said, *coded[len(said) :]
    return chosen, other


def choose_reading(reading: Reading, path: str | Path) -> Policy:
    """Take the other reading of an `either`. The present one stays in the file as the alternative.

    Args:
        reading: One of a review's `readings`.
        path: The policy's file, or a book's folder.

    Raises:
        InputError: If that `either` has changed since the review. Nothing is written.
    """
    policy = load_policy(path)
    outline = Outline(policy)
    eithers = dict(_readings_in(outline))
    node = next((node for node in eithers if eithers[node].id == reading.id), None)
    if node is None:
        raise InputError(f"{path} has changed at the reading {reading.id}. Review it again.")
    comment, span, lines = _assumption(outline, node), node.span, list(outline.lines)
    chosen, other = _both_readings(policy, node, comment)
    swapped = f"either({policy.code(node.other)}, {policy.code(node.chosen)})"
    lines[span.line - 1 : span.end_line] = [
        lines[span.line - 1][: span.column] + swapped + lines[span.end_line - 1][span.end_column :]
    ]
    # A comment that other readings share still holds for them, so this one gets its own.
    is_shared = [_assumption(outline, each) for each in eithers].count(comment) > 1
    start = end = outline.statement_line(node) - 1
    if comment and not is_shared and comment.line < comment.code_line:
        later = (c.line for c in policy.comments if c.line > comment.line)
        start, limit = comment.line - 1, min(comment.code_line, next(later, comment.code_line)) - 1
        end = next((at for at in range(start + 1, limit) if lines[at].strip("# ") not in comment.text), limit)
    indent = lines[start][: len(lines[start]) - len(lines[start].lstrip())]
    lines[start:end] = [f"{indent}# assumed: {other}. Or else: {chosen}."]
    return rewrite(path, policy, "\n".join(lines))


@dataclass(frozen=True)
class Suspect:
    """A rule or a table's cell that the rows which disagree use, more than those which agree.

    Attributes:
        rule: The rule.
        cell: The cell, such as `FEES["Cuba"]["First"]`, if it is one.
        disagree: How many of the rows that disagree use it.
        agree: How many of the rows that agree use it.
        change: A small change to it that puts most of those rows right, in words, if one was found.
        put_right: How many rows that change would put right.
        put_wrong: How many it would put wrong.
    """

    rule: Rule
    cell: str
    disagree: int
    agree: int
    change: str = ""
    put_right: int = 0
    put_wrong: int = 0


def find_suspects(
    outline: Outline, tally: AgreementCounter, explained: set[int], doubted: set[int]
) -> tuple[Suspect, ...]:
    """Rank the code by how well its use, and then a small change to it, picks out the rows that disagree.

    Use alone cannot tell apart the lines of a sum that every row goes through. So the code that is most in
    doubt is changed a little, in each way that people slip, and tried on a few of the rows. The rows
    that are `explained` are left out, and lines that the document has made `doubted` rank higher.
    """
    failing = [case for case, _ in tally.samples["disagree"] if case.row not in explained]
    passing = [case for case, _ in tally.samples["agree"]]
    users: dict[Node, list[CheckedCase]] = {}
    for case, used in tally.samples["disagree"]:
        for node in () if case.row in explained else used:
            users.setdefault(node, []).append(case)
    others = Counter(node for _, used in tally.samples["agree"] for node in used)

    def likeness(hits: int, misses: int) -> float:
        """Ochiai's measure, which is 1 for what marks all the rows that disagree and no others."""
        return hits / math.sqrt(len(failing) * (hits + misses)) if hits else 0

    scores = {
        node: likeness(len(rows), others[node])
        for node, rows in users.items()
        if not isinstance(node, Function)
    }
    scores |= {node: scores[node] + 1 for node in scores if node.span.line in doubted}
    ranked = sorted(scores, key=lambda node: (-scores[node], node.span))
    trials = []
    for node in [node for node in ranked if _can_slip(node)][:_MOST_TRIED]:
        probes = users[node][:: math.ceil(len(users[node]) / _PROBES)]
        for words, changed in _slips(outline, node, probes):
            mended = sum(case.effect_of(changed) == "right" for case in probes)
            if mended >= min(2, len(probes)):
                trials.append((mended / len(probes) + scores[node], node, words, changed))
    effects: dict[Node, tuple[float, str, int, int]] = {}
    for _, node, words, changed in sorted(trials, key=lambda trial: -trial[0])[:_MOST_SCORED]:
        counts = Counter(case.effect_of(changed) for case in (*failing, *passing))
        # A figure can be fitted to any one row, so that row is no evidence.
        evidence = counts["right"] - (isinstance(node, Constant) and len(failing) > 1)
        effect = likeness(evidence, counts["wrong"]), words, counts["right"], counts["wrong"]
        effects[node] = max(effect, effects.get(node, effect))
    suspects: dict[int, Suspect] = {}
    for node in sorted(ranked, key=lambda node: -scores[node] - effects.get(node, (0,))[0]):
        _, words, right, wrong = effects.get(node, (0, "", 0, 0))
        rule, cell = outline.rule_at(node.span.line), outline.cells.get(node, "")
        suspect = Suspect(rule, cell, len(users[node]), others[node])
        # A change that mends only a few of the rows that use it may fit them by chance.
        if right > max(wrong, suspect.disagree / 2):
            suspect = replace(suspect, change=words, put_right=right, put_wrong=wrong)
        suspects.setdefault(rule.at, suspect)
        if len(suspects) == _MOST_SUSPECTS:
            break
    return tuple(suspects.values())


def _can_slip(node: Node) -> bool:
    is_changeable = isinstance(node, Operation) and (node.name in _OTHER_SIGN or _is_words(node))
    return (
        is_changeable
        or isinstance(node, Logic | If)
        or (isinstance(node, Constant) and figure_of(node) is not None)
    )


def _is_words(node: Operation) -> bool:
    return node.name == "list" and all(isinstance(p, Constant) and type(p.value) is str for p in node.parts)


def _slips(outline: Outline, node: Node, probes: Sequence[CheckedCase]) -> Iterator[tuple[str, Policy]]:
    """The policy with each small change to a node, and that change in words."""

    def trying(**changes: Any) -> Policy:
        return outline.with_node(node, replace(node, **changes))

    match node:
        case Operation(name="list", operands=items):
            facts = (value for case in probes for value in flat_facts(case.facts).values())
            for word, _ in Counter(value for value in facts if isinstance(value, str)).most_common(_PROBES):
                yield f"Adding “{word}”", trying(operands=(*items, Constant(node.span, STR, word)))
        case Operation(name=sign):
            yield f"`{_OTHER_SIGN[sign]}` in place of `{sign}`", trying(name=_OTHER_SIGN[sign])
        case Logic(word=word):
            yield f"`{_OTHER_SIGN[word]}` in place of `{word}`", trying(word=_OTHER_SIGN[word])
        case If(test=test):
            for words, holds in (("Never applying it", False), ("Always applying it", True)):
                yield words, trying(test=Constant(test.span, test.type, holds))
        case Constant(value=value):
            for other in _other_values(outline, node, probes, trying):
                yield f"{write_value(other)} in place of {write_value(value)}", trying(value=other)


def _other_values(outline: Outline, node: Constant, probes: Sequence[CheckedCase], trying: Any) -> list[Any]:
    """The value that would give an amount as it was decided, or else figures near this one."""
    value = node.value
    stated = values_in(outline.rule_at(node.span.line).quote)
    if isinstance(value, date):
        return [
            *sorted(v for v in stated if isinstance(v, date) and v != value),
            value - timedelta(1),
            value + timedelta(1),
        ]
    step = max(1, abs(value) // 8) if type(value) is int or not value else value / 8
    moved = trying(value=value + step)
    for case in probes:
        after = outcomes_of(moved, case.facts)
        for name in (name for name, status in case.statuses.items() if status == "disagree"):
            amounts = case.decided[name], case.decision and case.decision.outcomes[name], after.get(name)
            if all(map(is_amount, amounts)) and amounts[1] != amounts[2]:
                decided, given, then = (Fraction(str(amount)) for amount in amounts)
                slope = (then - given) / step
                exact = value + (decided - given) / slope
                # The decided amount was rounded, so take the shortest figure that gives it.
                short = (round(exact, places) for places in range(7))
                fitted = next((v for v in short if abs((v - exact) * slope) <= Fraction(1, 200)), exact)
                if case.effect_of(trying(value=_whole(fitted))) == "right":
                    return [_whole(fitted)]
    near = sorted(
        {v for v in stated if not isinstance(v, date) and 0 < abs(v - value) <= 2 * abs(step)},
        key=lambda v: abs(v - value),
    )
    return [*map(_whole, near[:2]), value - step, value + step]


def _whole(number: Fraction) -> Fraction | int:
    return int(number) if number.denominator == 1 else number
