"""Tries small changes to a policy on cases: the other reading of each `either`, and likely slips."""

import math
import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from fractions import Fraction
from itertools import takewhile
from pathlib import Path
from typing import Any

from ..policies import Policy, load_policy
from ..policies.cells import write_value
from ..policies.facts import flat_facts
from ..policies.nodes import Constant, Definition, Either, Function, If, Logic, Node, Operation, Statement
from ..policies.types import STR
from ..solver.proofs import difference
from ..support import InputError
from .agreement import CheckedCase, Facts, is_amount, outcomes_of
from .document import values_in
from .findings import id_of, in_policy, rewrite
from .outline import Outline, Rule, figure_of, indent_of, with_what_they_use
from .versions import Change, change_in

_OR_ELSE = re.compile(r"\s*\bor else\s*:\s*", re.IGNORECASE)
_MOST_TRIED, _MOST_SCORED, _MOST_SUSPECTS = 50, 8, 5
_PROBES = 4
_OTHER_SIGN = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "and": "or", "or": "and"}


@dataclass
class Alternative:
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


class EitherTrial:
    """An `either` as it is written, with the `reading` that it builds one case at a time.

    Attributes:
        start: The line on which its statement starts.
        comment: The last `# assumed:` comment over that statement.
        mended: The rows that the other reading puts right.
    """

    def __init__(self, outline: Outline, node: Either, seen: Counter[Any]) -> None:
        policy, at = outline.policy, node.span.line
        self.node, self.mended = node, []
        self._versions = policy, policy.with_nodes({node: node.other})
        starts = (whole.span.line for whole in outline.nodes if isinstance(whole, Statement | Definition))
        self.start = max(line for line in starts if line <= at)
        over = [c for c in policy.comments if c.kind == "assumed" and self.start <= c.code_line <= at]
        self.comment = comment = over[-1] if over else None
        # A reading that the comment does not put into words is shown as code.
        said = [part.rstrip(" .;,") for part in _OR_ELSE.split(comment.text, maxsplit=1)] if comment else []
        coded = [f"it is `{' '.join(policy.code(part).split())}`" for part in (node.chosen, node.other)]
        self.chosen, self.other = said + coded[len(said) :]
        path, line = policy.place(at)
        content = (path, policy.code(node), *outline.content_at(at))
        seen[content] += 1
        question = f"Which is meant: that {self.chosen}, as now, or that {self.other}?"
        self.reading = Alternative(line, path, id_of(content, seen[content]), question, at=at)
        if comment:
            self.reading.finding = in_policy(outline, "assumed", comment.line, "", comment.text).id

    def add(self, case: CheckedCase, cells: Facts) -> None:
        reading, other = self.reading, self._versions[1]
        if not case.decision or (effect := case.effect_of(other)) == "same":
            return
        self.mended += [case.row] if effect == "right" else []
        reading.changed += 1
        reading.put_right += effect == "right"
        reading.put_wrong += effect == "wrong"
        if not reading.example:
            before, after = case.decision.outcomes, outcomes_of(other, case.facts)
            name = next(name for name in (*case.statuses, *before) if before[name] != after.get(name, ...))
            change = change_in(self._versions, name, case.facts)
            reading.example = replace(change, row=case.row, place=case.place)

    def result(self, like: Facts) -> Alternative:
        """If no row turns on it, the solver looks for a case that does."""
        for name, function in self._versions[0].book.functions.items():
            if not self.reading.example and self.node in with_what_they_use([function]):
                facts = difference([self._versions], name, like).facts
                self.reading.example = change_in(self._versions, name, facts) if facts else None
        return self.reading


def trials_in(outline: Outline) -> list[EitherTrial]:
    seen: Counter[Any] = Counter()  # Two that are written alike still get ids of their own.
    return [EitherTrial(outline, node, seen) for node in outline.nodes if isinstance(node, Either)]


def choose_reading(reading: Alternative, path: str | Path) -> Policy:
    """Take the other reading of an `either`. The present one stays in the file as the alternative.

    Args:
        reading: One of a review's `readings`.
        path: The policy's file, or a book's folder.

    Raises:
        InputError: If that `either` has changed since the review. Nothing is written.
    """
    policy = load_policy(path)
    outline = Outline(policy)
    trials, lines = trials_in(outline), list(outline.lines)
    if not (found := next((each for each in trials if each.reading.id == reading.id), None)):
        raise InputError(f"{path} has changed at the reading {reading.id}. Review it again.")
    span, comment, start, end = found.node.span, found.comment, found.start, found.start
    swapped = f"either({policy.code(found.node.other)}, {policy.code(found.node.chosen)})"
    code = lines[span.line - 1][: span.column] + swapped + lines[span.end_line - 1][span.end_column :]
    lines[span.line - 1 : span.end_line] = [code]
    # A comment that other readings share still holds for them, so this one gets its own.
    if comment and comment.line < comment.code_line and [t.comment for t in trials].count(comment) == 1:
        start, end = comment.line, 1 + max(at for at, c in outline.comment_at.items() if c is comment)
    note = f"# assumed: {found.other}. Or else: {found.chosen}."
    lines[start - 1 : end - 1] = [indent_of(lines[start - 1]) + note]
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
    outline: Outline, cases: Sequence[CheckedCase], doubted: Container[int]
) -> tuple[Suspect, ...]:
    """Rank the code by how well its use, and then a small change to it, picks out the rows that disagree.

    Use alone cannot tell apart the lines of a sum that every row goes through. So the code that is most in
    doubt is changed a little, in each way that people slip, and tried on a few of the rows. Lines that the
    document has made `doubted` rank higher.
    """
    failing = [case for case in cases if case.ran and case.status == "disagree"]
    passing = [case for case in cases if case.ran and case.status == "agree"]
    hits, misses = (Counter(node for case in side for node in case.ran) for side in (failing, passing))

    def likeness(hits: int, misses: int) -> float:
        """Ochiai's measure, which is 1 for what marks all the rows that disagree and no others."""
        return hits / math.sqrt(len(failing) * (hits + misses)) if hits else 0

    scores = {node: likeness(hits[node], misses[node]) + (node.span.line in doubted) for node in hits}
    ranked = sorted((n for n in scores if not isinstance(n, Function)), key=lambda n: (-scores[n], n.span))
    trials, tried = [], set()
    for node in takewhile(lambda _: len(tried) < _MOST_TRIED, ranked):
        probes = [case for case in failing if node in case.ran][:: math.ceil(hits[node] / _PROBES)]
        for words, other in _slips(outline, node, probes):
            tried.add(node)
            changed = outline.policy.with_nodes({node: other})
            mended = sum(case.effect_of(changed) == "right" for case in probes)
            if mended >= min(2, len(probes)):
                trials.append((mended / len(probes) + scores[node], node, words, changed))
    # The best change to each node: its score on all the rows, its words, and the rows put right and wrong.
    effects: dict[Node, tuple[float, str, int, int]] = dict.fromkeys(ranked, (0.0, "", 0, 0))
    for _, node, words, changed in sorted(trials, key=lambda trial: -trial[0])[:_MOST_SCORED]:
        counts = Counter(case.effect_of(changed) for case in (*failing, *passing))
        # A figure can be fitted to any one row, so that row is no evidence.
        score = likeness(counts["right"] - (isinstance(node, Constant) and len(failing) > 1), counts["wrong"])
        effects[node] = max(effects[node], (score, words, counts["right"], counts["wrong"]))
    suspects: dict[int, Suspect] = {}
    for node in sorted(ranked, key=lambda node: -scores[node] - effects[node][0]):
        rule, (_, words, right, wrong) = outline.rule_at(node.span.line), effects[node]
        # A change that mends only a few of the rows that use it may fit them by chance.
        effect = (words, right, wrong) if right > max(wrong, hits[node] / 2) else ("", 0, 0)
        cell = outline.cell_names.get(node, "")
        suspects.setdefault(rule.at, Suspect(rule, cell, hits[node], misses[node], *effect))
    return tuple(suspects.values())[:_MOST_SUSPECTS]


def _slips(outline: Outline, node: Node, probes: Sequence[CheckedCase]) -> Iterator[tuple[str, Node]]:
    """Each small change to a node: in words, and as the node to take its place."""
    match node:
        case Operation(name="list", operands=items) if all(item.type.family == "text" for item in items):
            facts = (value for case in probes for value in flat_facts(case.facts).values())
            for word, _ in Counter(value for value in facts if isinstance(value, str)).most_common(_PROBES):
                yield f"Adding “{word}”", replace(node, operands=(*items, Constant(node.span, STR, word)))
        case Operation(name=sign) if sign in _OTHER_SIGN:
            yield f"`{_OTHER_SIGN[sign]}` in place of `{sign}`", replace(node, name=_OTHER_SIGN[sign])
        case Logic(word=word):
            yield f"`{_OTHER_SIGN[word]}` in place of `{word}`", replace(node, word=_OTHER_SIGN[word])
        case If(test=test):
            for words, holds in (("Never applying it", False), ("Always applying it", True)):
                yield words, replace(node, test=Constant(test.span, test.type, holds))
        case Constant(value=value) if figure_of(node) is not None:
            for other in _other_values(outline, node, probes):
                yield f"{write_value(other)} in place of {write_value(value)}", _with_value(node, other)


def _other_values(outline: Outline, node: Constant, probes: Sequence[CheckedCase]) -> list[Any]:
    """The value that would give an amount as it was decided, found by its slope, or else figures nearby."""
    value, stated = node.value, values_in(outline.rule_at(node.span.line).quote)
    others: list[Any] = [v for v in stated - {value} if isinstance(v, date) == isinstance(value, date)]
    if isinstance(value, date):
        return [*sorted(others), value - timedelta(1), value + timedelta(1)]
    step = max(1, abs(value) // 8) if type(value) is int or not value else value / 8
    moved = outline.policy.with_nodes({node: _with_value(node, value + step)})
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
                if case.effect_of(outline.policy.with_nodes({node: _with_value(node, fitted)})) == "right":
                    return [fitted]
    near = sorted((v for v in others if abs(v - value) <= 2 * abs(step)), key=lambda v: abs(v - value))
    return [*near[:2], value - step, value + step]


def _with_value(node: Constant, value: Any) -> Constant:
    return replace(node, value=int(value) if getattr(value, "denominator", 0) == 1 else value)
