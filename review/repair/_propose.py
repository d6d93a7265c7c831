"""Chooses what a model is asked to repair, and tries each reply on the rows that it did not see."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...policies import Policy, edited, flat_facts, json_value, write_value
from ...support import InputError
from .._review import Review
from .._words import counted, policy_gives
from ..cases import CaseGroup, CheckedCase, check_case
from ..findings import OPEN_READINGS
from ._marking import is_fitted, with_marks
from ._repair import Repair, diff_of

_MOST_GROUPS = 5
_MOST_ROWS_SHOWN = 6  # Of those that disagree, and again of those that agree.
_MOST_FINDINGS_SHOWN = 30
# A document usually has rules that its policy rightly leaves out, so these alone ask for no repair.
_OMISSIONS = ("unquoted", "figure_not_in_code")


@dataclass(frozen=True)
class _Problem:
    """`title` is for the reader and `text` for the model, which sees the `shown` cases of a `group`."""

    title: str
    text: str
    group: CaseGroup | None = None
    shown: Sequence[CheckedCase] = ()


def propose_repairs(review: Review, model: Any = None, *, max_tokens: int | None = None) -> list[Repair]:
    """Have a model propose a change for a revised document, and for each group of disagreements.

    Nothing is written. Each repair is made to the policy as it stands, so each can be accepted alone.
    Only the five largest groups are taken, and one that an earlier repair puts right is skipped.

    Args:
        review: From `review_policy`, with a document, decided cases or both.
        model: A `Model` or a `dspy.LM`. By default, the one that DSPy is configured with.
        max_tokens: The cap on a reply.

    Example:
        >>> repairs = propose_repairs(review, Model("openai/gpt-6-luna"))
        >>> repairs[0].fitted, len(repairs[0].put_right), len(repairs[0].put_wrong)
        (False, 12, 0)
    """
    from ...programs import PolicyRepairer  # DSPy takes seconds to load, and only a repair needs it.

    repairer, repairs = PolicyRepairer(model, max_tokens=max_tokens), []
    mended: set[int] = set()
    for problem in _problems(review):
        if problem.group and mended.issuperset(problem.group.rows):
            continue
        repair, rows = _repair(review, problem, repairer)
        repairs += [repair] if not repair.id or repair.id not in (other.id for other in repairs) else []
        mended |= rows
    return repairs


def _problems(review: Review) -> Iterator[_Problem]:
    groups = [g for g in review.agreement.groups if g.status == "disagree"] if review.agreement else []
    mistakes = [finding for finding in review.findings if finding.kind not in OPEN_READINGS]
    if review.coverage and any(finding.kind not in _OMISSIONS or not groups for finding in mistakes):
        listed = (f"- {f.file.title()}, line {f.line}: {f.message}" for f in mistakes[:_MOST_FINDINGS_SHOWN])
        request = (
            "The document may have been revised. A program found these differences between it and the file. "
            "Bring the code and its quotations into line with the document. Leave out what bears on no "
            "outcome, and keep any comment that is a person's own note."
        )
        yield _Problem(
            f"{counted(len(mistakes), 'finding')} against the document", "\n".join([request, *listed])
        )
    for group in groups[:_MOST_GROUPS]:
        yield _disagreement(review, group)


def _disagreement(review: Review, group: CaseGroup) -> _Problem:
    """At least half of the group is held back, unless it is a single row, to test the repair on."""
    assert review.agreement
    alike = (g for g in review.agreement.groups if g.status == "agree" and g.outcome == group.outcome)
    agreeing = [row for g in sorted(alike, key=lambda g: g.rule != group.rule)[:2] for row in g.rows[:50]]
    wrong = _varied(review, group.rows, max(1, len(group.rows) // 2))
    right = _varied(review, agreeing, len(agreeing) // 2)
    lines = [f"People decided {group.outcome} otherwise than the file does at {group.rule}:"]
    lines += [_described(case, group.outcome) for case in wrong]
    lines += ["These agree with the file, and should go on agreeing:"] * bool(right)
    lines += [_described(case, group.outcome) for case in right]
    title = f"{counted(len(group.rows), 'disagreement')} on {group.outcome} at {group.rule}"
    return _Problem(title, "\n".join(lines), group, [*wrong, *right])


def _varied(review: Review, rows: Sequence[int], count: int) -> list[CheckedCase]:
    """From the smallest case to the largest, since one group can have several causes."""
    wanted = set(rows)
    cases = [case for case in _cases(review) if case.record.row in wanted]
    cases.sort(key=lambda case: len(flat_facts(case.facts)))
    count = min(count, _MOST_ROWS_SHOWN, len(cases))
    return [cases[place * len(cases) // count] for place in range(count)]


def _cases(review: Review) -> list[CheckedCase]:
    return [case for case in review.agreement.cases if case.statuses] if review.agreement else []


def _described(case: CheckedCase, outcome: str) -> str:
    facts = json.dumps(json_value(case.facts), ensure_ascii=False)
    return (
        f"- {facts}\n  Decided: {write_value(case.record.decided[outcome])}; {policy_gives(case, outcome)}."
    )


def _repair(review: Review, problem: _Problem, repairer: Any) -> tuple[Repair, set[int]]:
    """The repair, and all the rows that it puts right, whether the model saw them or not."""
    policy, document = review.policy, review.coverage.document if review.coverage else None
    made = repairer(
        policy=policy,
        document=document and document.text,
        problem=problem.text,
        check=lambda changed: _faults(review, problem, changed),
    )
    shown = tuple(sorted(case.record.row for case in problem.shown))
    repair = Repair(problem.title, made.reason, made.question, faults=made.faults, shown=shown)
    if not made.edits:
        return replace(repair, question=made.question or _question(problem) * bool(problem.group)), set()
    edits = with_marks(
        policy, made.edits, document, for_cases=bool(problem.group), in_doubt=bool(made.question)
    )
    try:
        changed = Policy(edited(policy.source, edits))
    except InputError as error:
        return replace(repair, faults=(f"The change cannot be marked as fitted. {error}",)), set()
    right, wrong = _effects(changed, _cases(review))
    fitted = any(map(is_fitted, edits))
    return replace(
        repair,
        question=made.question or _question(problem) * fitted,
        edits=edits,
        diff=diff_of(policy, changed),
        fitted=fitted,
        tested=len(_cases(review)) - len(shown),
        put_right=tuple(row for row in right if row not in shown),
        put_wrong=tuple(row for row in wrong if row not in shown),
        left=len(set(problem.group.rows) - set(right)) if problem.group else 0,
        places={case.record.row: case.record.place for case in _cases(review)},
    ), set(right)


def _question(problem: _Problem) -> str:
    if problem.group is None:
        return "The change has something that the document does not say. Is it meant?"
    return "Were these cases decided wrongly, or is there a rule that the document does not state clearly?"


def _effects(changed: Policy, cases: Sequence[CheckedCase]) -> tuple[list[int], list[int]]:
    right, wrong = [], []
    for case in cases:
        now = check_case(changed, case.record, explain=False)
        if any(was == "agree" != now.statuses.get(name) for name, was in case.statuses.items()):
            wrong.append(case.record.row)
        elif now.status == "agree" != case.status:
            right.append(case.record.row)
    return right, wrong


def _faults(review: Review, problem: _Problem, changed: Policy) -> list[str]:
    """Only rows that the model has seen are used here, so that the others stay a fair test."""
    names = [outcome.name for outcome in changed.outcomes]
    faults = [f"The outcome {o.name} is gone." for o in review.policy.outcomes if o.name not in names]
    if faults or not problem.group:
        return faults
    kept = {comment.text for comment in changed.comments}
    dropped = (c for c in review.policy.comments if c.kind != "assumed" and c.text not in kept)
    faults += [f"The change drops the comment “{comment.text}”" for comment in dropped]
    outcome, now = problem.group.outcome, [check_case(changed, case.record) for case in problem.shown]
    faults += [f"A row no longer fits. {case.record.fault}" for case in now if case.record.fault][:1]
    pairs = [
        (old.statuses[outcome], new.statuses.get(outcome))
        for old, new in zip(problem.shown, now, strict=True)
    ]
    faults += ["The change puts none of the listed cases right."] * (("disagree", "agree") not in pairs)
    faults += ["The change puts a listed case wrong."] * any(was == "agree" != new for was, new in pairs)
    return faults
