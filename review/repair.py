"""Changes that a model proposes to a policy, tested and marked before a person is asked to accept them."""

import difflib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from os.path import commonprefix
from pathlib import Path
from typing import Any, NamedTuple

from ..policies import Policy, load_policy
from ..policies.cells import json_value, write_value
from ..policies.nodes import Assign
from ..policies.source import Edit, edited
from ..support import InputError
from ..support.work import grouped
from ..tables.rows import short_list
from .agreement import CheckedCase
from .findings import CONTRADICTIONS, DECLARED, id_of, rewrite, unused_names
from .outline import Outline, indent_of, is_code
from .quotations import Coverage
from .review import Review, plain_json
from .summary import counted, place, policy_gives

_MOST_GROUPS = 5
_MOST_ROWS_SHOWN = 6  # Of those that disagree, and again of those that agree.
_MOST_FINDINGS_SHOWN = 30
_MOST_VALUES_SHOWN = 120
# A document usually has rules that its policy rightly leaves out, so these alone ask for no repair.
_OMISSIONS = ("unquoted", "figure_not_in_code")
_IF_REVISED = (
    "The document may have been revised. A program found these differences between it and the file. "
    "Bring the code and its quotations into line with the document. Leave out what bears on no "
    "outcome, and keep any comment that is a person's own note."
)
_EVEN_IF_UNCONFIRMED = (
    "If a small change explains these decisions, give it together with your question, even where the "
    "document says otherwise. It is then marked as fitted, and the owner of the rules decides."
)
_ABOUT_CASES = "Were these cases decided wrongly, or is there a rule that the document leaves unclear?"
_ABOUT_DOCUMENT = "The change has something that the document does not say. Is it meant?"
_FITTED = re.compile(r"#\s*fitted\s*:", re.IGNORECASE)
_MARK = "# fitted: the document does not confirm this change."


@dataclass(frozen=True)
class Repair:
    """What a model proposes for one problem. Rows are counted from 0.

    Attributes:
        problem: The disagreements, or the differences from the document, that it is for.
        reason: The model's account of what is wrong.
        question: What the owner of the rules should be asked, or "" if the document settles the matter.
        edits: The change. It is empty if the model proposes none, or none that is sound.
        diff: The change as a unified diff.
        fitted: Whether the document does not confirm it. Its code is then marked `# fitted:`.
        faults: What is still wrong with the model's reply.
        shown: The rows that the model saw.
        tested: How many other rows it was tried on.
        put_right: Those of them that now agree, and did not before.
        put_wrong: Those that agreed before in some outcome, and no longer do.
        left: How many of the disagreements that it is for are not put right.
        places: Where a person finds each of those rows in the file, such as "row 7".
    """

    problem: str
    reason: str
    question: str
    edits: tuple[Edit, ...] = field(default=(), repr=False)
    diff: str = ""
    fitted: bool = False
    faults: tuple[str, ...] = ()
    shown: tuple[int, ...] = ()
    tested: int = 0
    put_right: tuple[int, ...] = ()
    put_wrong: tuple[int, ...] = ()
    left: int = 0
    places: Mapping[int, str] = field(default_factory=dict, repr=False)

    @property
    def id(self) -> str | None:
        """Names the change by its content, so that `--accept` can never take one that was not read."""
        return id_of(*((edit.old, edit.new) for edit in self.edits)) if self.edits else None

    @property
    def title(self) -> str:
        return f"Repair {self.id} for {self.problem}" if self.id else f"No repair for {self.problem}"

    def account(self) -> Iterator[str]:
        """The reason, the support and the effects, as sentences for a reader."""
        if self.reason:
            yield f"The model says: {self.reason}"
        if self.fitted:
            yield "The document does not confirm this change, so it is marked `fitted`."
        if self.tested:
            effects = f"{self._some(self.put_right, 'right')} and {self._some(self.put_wrong, 'wrong')}"
            yield f"Of {counted(self.tested, 'row')} that the model did not see, it puts {effects}."
        if self.left:
            yield f"It leaves {self.left:,} of these disagreements unexplained."
        yield from self.faults

    def _some(self, rows: Sequence[int], effect: str) -> str:
        named = short_list([self.places[row] for row in rows])
        return f"{len(rows):,} {effect} ({named})" if rows else f"0 {effect}"

    def to_json(self) -> dict[str, Any]:
        """The repair in plain values, as `review --repair --json` prints it."""
        return {"id": self.id} | plain_json(self)


class _Problem(NamedTuple):
    """`title` is for the reader and `lines` for the model, which sees the `shown` cases of these `rows`."""

    title: str
    lines: list[str]
    rows: Sequence[int] = ()
    shown: Sequence[CheckedCase] = ()


def propose_repairs(review: Review, model: Any = None, *, max_tokens: int | None = None) -> list[Repair]:
    """Have a model propose a change for a revised document, and for each group of disagreements.

    Nothing is written. Each repair is made to the policy as it stands, so each can be accepted alone.
    Only the five largest groups are taken, and one that an earlier repair puts right is skipped.

    Args:
        review: From `review_policy`, with a document, decided cases or both.
        model: A `Model` or a `dspy.LM`. By default, the one that DSPy is configured with.
        max_tokens: The cap on a reply.
    """
    from ..programs import PolicyRepairer  # DSPy takes seconds to load, and only a repair needs it.

    repairer, repairs, mended = PolicyRepairer(model, max_tokens=max_tokens), [], set[int]()
    cases = [case for case in review.agreement.cases if case.statuses] if review.agreement else []
    for problem in _problems(review, cases):
        if not problem.rows or not mended.issuperset(problem.rows):
            repair = _repair(review, problem, repairer, cases, mended)
            if not repair.id or all(repair.id != other.id for other in repairs):
                repairs.append(repair)
    return repairs


def _problems(review: Review, cases: list[CheckedCase]) -> Iterator[_Problem]:
    groups = review.agreement.groups if review.agreement else []
    disagreeing = [group for group in groups if group.status == "disagree"]
    mistakes = [finding for finding in review.findings if finding.kind not in DECLARED]
    if review.coverage and any(finding.kind not in _OMISSIONS or not disagreeing for finding in mistakes):
        listed = (f"- {place(finding)}: {finding.message}" for finding in mistakes[:_MOST_FINDINGS_SHOWN])
        yield _Problem(f"{counted(len(mistakes), 'finding')} against the document", [_IF_REVISED, *listed])
    suspects = [f"- {s.rule}, in {s.cell}" if s.cell else f"- {s.rule}" for s in review.suspects]
    for group in disagreeing[:_MOST_GROUPS]:
        outcome, rule = group.outcome, group.rule
        alike = (other for other in groups if other.status == "agree" and other.outcome == outcome)
        nearest = sorted(alike, key=lambda other: other.rule != rule)[:2]
        agreeing = [row for other in nearest for row in other.rows[:50]]
        # At least half of the group is held back, unless it is a single row, to test the repair on.
        wrong = _varied(cases, set(group.rows), max(1, len(group.rows) // 2))
        right = _varied(cases, set(agreeing), len(agreeing) // 2)
        lines = [f"People decided {outcome} otherwise than the file does at {rule}:"]
        lines += [_described(case, outcome) + _working(review, case, outcome) for case in wrong]
        lines += ["These agree with the file, and should go on agreeing:"] if right else []
        lines += [_described(case, outcome) for case in right]
        lines += ["The rows that disagree use these rules more than other rows do:"] if suspects else []
        title = f"{counted(len(group.rows), 'disagreement')} on {outcome} at {rule}"
        yield _Problem(title, [*lines, *suspects, _EVEN_IF_UNCONFIRMED], group.rows, [*wrong, *right])


def _varied(cases: list[CheckedCase], rows: set[int], count: int) -> list[CheckedCase]:
    """From the smallest case to the largest, since one group can have several causes."""
    cases = sorted((case for case in cases if case.row in rows), key=lambda case: case.size)
    count = min(count, _MOST_ROWS_SHOWN, len(cases))
    return [cases[at * len(cases) // count] for at in range(count)]


def _described(case: CheckedCase, outcome: str) -> str:
    facts = json.dumps(json_value(case.facts), ensure_ascii=False)
    return f"- {facts}\n  Decided: {write_value(case.decided[outcome])}; {policy_gives(case, outcome)}."


def _working(review: Review, case: CheckedCase, outcome: str) -> str:
    """The amounts on the way to an outcome, which a model could not work out reliably."""
    steps = review.policy.trace(case.facts, [outcome]).steps[outcome].walk()
    named = ((step.node.targets[0], step.parts[0].value) for step in steps if isinstance(step.node, Assign))
    amounts = {f"{name} = {write_value(v)}": None for name, v in named if isinstance(v, int | Fraction)}
    return f"\n  Worked out, in order: {'; '.join(list(amounts)[-_MOST_VALUES_SHOWN:])}." if amounts else ""


def _repair(
    review: Review, problem: _Problem, repairer: Any, cases: list[CheckedCase], mended: set[int]
) -> Repair:
    """All the rows that it puts right are added to `mended`, whether the model saw them or not."""
    policy, document = review.policy, review.coverage and review.coverage.document.text
    check = partial(_faults, policy, problem)
    made = repairer(policy=policy, document=document, problem="\n".join(problem.lines), check=check)
    shown = tuple(sorted(case.row for case in problem.shown))
    repair = Repair(problem.title, made.reason, made.question, faults=made.faults, shown=shown)
    question = made.question or (_ABOUT_CASES if problem.rows else _ABOUT_DOCUMENT)
    if not made.edits:
        return replace(repair, question=question) if problem.rows else repair
    edits = tuple(_with_marks(review, made.edits, for_cases=bool(problem.rows), in_doubt=bool(made.question)))
    try:
        changed = Policy(edited(policy.source, edits))
    except InputError as error:
        return replace(repair, faults=(f"The change cannot be marked as fitted. {error}",))
    rows = grouped(cases, lambda case: case.effect_of(changed))
    right, wrong = (tuple(c.row for c in rows[effect] if c.row not in shown) for effect in ("right", "wrong"))
    put_right = {case.row for case in rows["right"]}
    mended |= put_right
    fitted, name = any(map(_is_fitted, edits)), Path(policy.name).name
    old, new = (version.source.removesuffix("\n").split("\n") for version in (policy, changed))
    return replace(
        repair,
        question=question if fitted else made.question,
        edits=edits,
        diff="\n".join(difflib.unified_diff(old, new, name, name, lineterm="")),
        fitted=fitted,
        tested=len(cases) - len(shown),
        put_right=right,
        put_wrong=wrong,
        left=len(set(problem.rows) - put_right),
        places={case.row: case.place for case in cases},
    )


def _faults(policy: Policy, problem: _Problem, changed: Policy) -> list[str]:
    """Only rows that the model has seen are used here, so that the others stay a fair test."""
    names = [outcome.name for outcome in changed.outcomes]
    faults = [f"The outcome {o.name} is gone." for o in policy.outcomes if o.name not in names]
    if faults or not problem.rows:
        return faults
    kept = {comment.text for comment in changed.comments}
    dropped = (c for c in policy.comments if c.kind != "assumed" and c.text not in kept)
    faults += [f"The change drops the comment “{comment.text}”" for comment in dropped]
    effects = [case.effect_of(changed) for case in problem.shown]
    faults += ["The change puts none of the listed cases right."] if "right" not in effects else []
    return faults + (["The change puts a listed case wrong."] if "wrong" in effects else [])


def _with_marks(review: Review, edits: Sequence[Edit], *, for_cases: bool, in_doubt: bool) -> Iterator[Edit]:
    """The edits, with a `# fitted:` comment added to each that the document does not confirm.

    Each is judged alone, by the findings with and without it. No edit may contradict the document. One that
    is made `for_cases` must also clear a finding and leave the assumptions as they are, and is never
    confirmed if the model itself is `in_doubt`.
    """

    def judged(chosen: Sequence[Edit]) -> tuple[Any, ...]:
        outline = Outline(Policy(edited(review.policy.source, chosen)))
        coverage = review.coverage and Coverage(outline, review.coverage.document)
        found = [*unused_names(outline), *coverage.findings()] if coverage else []
        assumptions = {comment.text for comment in outline.policy.comments if comment.kind == "assumed"}
        code = [line.split() for line in outline.lines if is_code(line)]
        return code, assumptions, len(found), {f.message for f in found if f.kind in CONTRADICTIONS}

    code, assumptions, count, contradictions = judged(edits)
    for at, edit in enumerate(edits):
        try:
            without = judged([*edits[:at], *edits[at + 1 :]])
        except InputError:  # An edit that the others need is judged together with them.
            without = judged([])
        old_code, old_assumptions, old_count, old_contradictions = without
        is_needed = count < old_count and assumptions == old_assumptions and not in_doubt
        is_confirmed = contradictions <= old_contradictions and (is_needed or not for_cases)
        yield edit if is_confirmed or code == old_code or _is_fitted(edit) else _marked(edit)


def _is_fitted(edit: Edit) -> bool:
    old, new = ({line.strip() for line in side if _FITTED.search(line)} for side in (edit.old, edit.new))
    return bool(new - old)


def _marked(edit: Edit) -> Edit:
    """The mark goes over the first line of code that differs."""
    old, new = (list(filter(is_code, side)) for side in (edit.old, edit.new))
    same = len(commonprefix([old, new]))
    places = [at for at, line in enumerate(edit.new) if is_code(line)]
    at = places[same] if same < len(places) else len(edit.new)
    indent = indent_of([*new[same:], *old[same:], ""][0])
    return Edit(edit.old, (*edit.new[:at], indent + _MARK, *edit.new[at:]))


def accept_repair(repair: Repair, path: str | Path) -> Policy:
    """Make a repair's edits in the file as it is now, and leave every other line alone.

    Args:
        repair: One of `propose_repairs`.
        path: The policy's file, or a book's folder. It may have been edited since the repair was proposed.

    Raises:
        InputError: If the lines to change have changed, or the result is not sound. Nothing is written.
    """
    saved = load_policy(path)
    try:
        return rewrite(path, saved, edited(saved.source, repair.edits))
    except InputError as error:
        advice = "Ask for a new one with --repair."
        raise InputError(f"The repair no longer fits {path}, and is not made. {advice}\n{error}") from None
