"""Changes that a model proposes to a policy, tested and marked before a person is asked to accept them."""

import difflib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from ..policies import Policy, load_policy
from ..policies.cells import json_value, write_value
from ..policies.edits import Edit, edited
from ..policies.facts import flat_facts
from ..policies.nodes import Assign
from ..support import InputError
from .agreement import CaseGroup, CheckedCase
from .document import Document
from .findings import CONTRADICTIONS, OPEN_READINGS, Finding, id_of, rewrite, unused_names
from .outline import Outline, is_code
from .quotations import Coverage
from .review import Review, against_document
from .words import Paragraph, counted, finding_place, policy_gives

_MOST_GROUPS = 5
_MOST_ROWS_SHOWN = 6  # Of those that disagree, and again of those that agree.
_MOST_FINDINGS_SHOWN = 30
_MOST_VALUES_SHOWN = 120
# A document usually has rules that its policy rightly leaves out, so these alone ask for no repair.
_OMISSIONS = ("unquoted", "figure_not_in_code")
_EVEN_IF_UNCONFIRMED = (
    "If a small change explains these decisions, give it together with your question, even where the "
    "document says otherwise. It is then marked as fitted, and the owner of the rules decides."
)
_ABOUT_CASES = (
    "Were these cases decided wrongly, or is there a rule that the document does not state clearly?"
)
_ABOUT_DOCUMENT = "The change has something that the document does not say. Is it meant?"
_ROWS_NAMED = 4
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
        lines = [(edit.old, edit.new) for edit in self.edits]
        return id_of(*lines) if lines else None

    @property
    def title(self) -> str:
        return f"{f'Repair {self.id}' if self.id else 'No repair'} for {self.problem}"

    def account(self) -> list[str]:
        """The reason, the support and the effects, as sentences for a reader."""
        sentences = [f"The model says: {self.reason}"] * bool(self.reason)
        if self.fitted:
            sentences.append("The document does not confirm this change, so it is marked `fitted`.")
        if self.edits and self.tested:
            sentences.append(
                f"Of {counted(self.tested, 'row')} that the model did not see, it puts "
                f"{len(self.put_right):,} right{_some(self.places, self.put_right)} and "
                f"{len(self.put_wrong):,} wrong{_some(self.places, self.put_wrong)}."
            )
        if self.left:
            sentences.append(f"It leaves {self.left:,} of these disagreements unexplained.")
        return [*sentences, *self.faults]

    def summarize(self) -> Iterator[Paragraph]:
        """The same under its title, for a terminal."""
        yield 0, self.title
        yield from ((1, sentence) for sentence in self.account())
        if self.question:
            yield 1, f"A question for you: {self.question}"

    def to_json(self) -> dict[str, Any]:
        """The repair in plain values, as `review --repair --json` prints it."""
        left_out = ("edits", "places")
        return {"id": self.id} | {name: value for name, value in asdict(self).items() if name not in left_out}


def _some(places: Mapping[int, str], rows: Sequence[int]) -> str:
    more = ", …" * (len(rows) > _ROWS_NAMED)
    return f" ({', '.join(places[row] for row in rows[:_ROWS_NAMED])}{more})" if rows else ""


def _diff_of(before: Policy, after: Policy) -> str:
    old, new = (policy.source.removesuffix("\n").split("\n") for policy in (before, after))
    name = Path(before.name).name
    return "\n".join(difflib.unified_diff(old, new, name, name, lineterm=""))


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
    """
    from ..programs import PolicyRepairer  # DSPy takes seconds to load, and only a repair needs it.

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
        listed = (f"- {finding_place(f)}: {f.message}" for f in mistakes[:_MOST_FINDINGS_SHOWN])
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
    lines += [_described(case, group.outcome) + _working(review, case, group.outcome) for case in wrong]
    lines += ["These agree with the file, and should go on agreeing:"] * bool(right)
    lines += [_described(case, group.outcome) for case in right]
    suspects = [f"- {s.rule}{f', in {s.cell}' * bool(s.cell)}" for s in review.suspects]
    lines += ["The rows that disagree use these rules more than other rows do:", *suspects] * bool(suspects)
    lines.append(_EVEN_IF_UNCONFIRMED)
    title = f"{counted(len(group.rows), 'disagreement')} on {group.outcome} at {group.rule}"
    return _Problem(title, "\n".join(lines), group, [*wrong, *right])


def _varied(review: Review, rows: Sequence[int], count: int) -> list[CheckedCase]:
    """From the smallest case to the largest, since one group can have several causes."""
    wanted = set(rows)
    cases = [case for case in _cases(review) if case.row in wanted]
    cases.sort(key=lambda case: len(flat_facts(case.facts)))
    count = min(count, _MOST_ROWS_SHOWN, len(cases))
    return [cases[place * len(cases) // count] for place in range(count)]


def _cases(review: Review) -> list[CheckedCase]:
    return [case for case in review.agreement.cases if case.statuses] if review.agreement else []


def _described(case: CheckedCase, outcome: str) -> str:
    facts = json.dumps(json_value(case.facts), ensure_ascii=False)
    return f"- {facts}\n  Decided: {write_value(case.decided[outcome])}; {policy_gives(case, outcome)}."


def _working(review: Review, case: CheckedCase, outcome: str) -> str:
    """The amounts on the way to an outcome, which a model could not work out reliably."""
    steps = review.policy.trace(case.facts, [outcome]).steps[outcome].walk()
    named = ((step.node.targets[0], step.parts[0].value) for step in steps if isinstance(step.node, Assign))
    amounts = dict.fromkeys(
        f"{name} = {write_value(v)}" for name, v in named if isinstance(v, int | Fraction)
    )
    return f"\n  Worked out, in order: {'; '.join(list(amounts)[-_MOST_VALUES_SHOWN:])}." * bool(amounts)


def _repair(review: Review, problem: _Problem, repairer: Any) -> tuple[Repair, set[int]]:
    """The repair, and all the rows that it puts right, whether the model saw them or not."""
    policy, document = review.policy, review.coverage.document if review.coverage else None
    made = repairer(
        policy=policy,
        document=document and document.text,
        problem=problem.text,
        check=lambda changed: _faults(review, problem, changed),
    )
    shown = tuple(sorted(case.row for case in problem.shown))
    repair = Repair(problem.title, made.reason, made.question, faults=made.faults, shown=shown)
    if not made.edits:
        return replace(repair, question=made.question or _ABOUT_CASES * bool(problem.group)), set()
    edits = _with_marks(
        policy, made.edits, document, for_cases=bool(problem.group), in_doubt=bool(made.question)
    )
    try:
        changed = Policy(edited(policy.source, edits))
    except InputError as error:
        return replace(repair, faults=(f"The change cannot be marked as fitted. {error}",)), set()
    effects = {case.row: case.effect_of(changed) for case in _cases(review)}
    right, wrong = ([row for row in effects if effects[row] == kind] for kind in ("right", "wrong"))
    fitted = any(map(_is_fitted, edits))
    return replace(
        repair,
        question=made.question or (_ABOUT_CASES if problem.group else _ABOUT_DOCUMENT) * fitted,
        edits=edits,
        diff=_diff_of(policy, changed),
        fitted=fitted,
        tested=len(_cases(review)) - len(shown),
        put_right=tuple(row for row in right if row not in shown),
        put_wrong=tuple(row for row in wrong if row not in shown),
        left=len(set(problem.group.rows) - set(right)) if problem.group else 0,
        places={case.row: case.place for case in _cases(review)},
    ), set(right)


def _faults(review: Review, problem: _Problem, changed: Policy) -> list[str]:
    """Only rows that the model has seen are used here, so that the others stay a fair test."""
    names = [outcome.name for outcome in changed.outcomes]
    faults = [f"The outcome {o.name} is gone." for o in review.policy.outcomes if o.name not in names]
    if faults or not problem.group:
        return faults
    kept = {comment.text for comment in changed.comments}
    dropped = (c for c in review.policy.comments if c.kind != "assumed" and c.text not in kept)
    faults += [f"The change drops the comment “{comment.text}”" for comment in dropped]
    effects = [case.effect_of(changed) for case in problem.shown]
    faults += ["The change puts none of the listed cases right."] * ("right" not in effects)
    return faults + ["The change puts a listed case wrong."] * ("wrong" in effects)


def _with_marks(
    policy: Policy, edits: Sequence[Edit], document: Document | None, *, for_cases: bool, in_doubt: bool
) -> tuple[Edit, ...]:
    """The edits, with a `# fitted:` comment added to each that the document does not confirm.

    Each is judged alone, by the findings with and without it. No edit may contradict the document. One that
    is made `for_cases` must also clear a finding and leave the assumptions as they are, and is never
    confirmed if the model itself is `in_doubt`.
    """
    whole = Policy(edited(policy.source, edits))
    after, marked = _mistakes(whole, document), []
    for place, edit in enumerate(edits):
        without = policy
        with suppress(InputError):  # An edit that the others need is judged together with them.
            without = Policy(edited(policy.source, [*edits[:place], *edits[place + 1 :]]))
        before = _mistakes(without, document)
        is_confirmed = _contradictions(after) <= _contradictions(before)
        if for_cases:
            keeps_assumptions = _assumptions(whole) == _assumptions(without)
            is_confirmed &= bool(document) and keeps_assumptions and not in_doubt
            is_confirmed &= len(after) < len(before)
        changes_code = _code(whole) != _code(without)
        marked.append(_marked(edit) if changes_code and not is_confirmed and not _is_fitted(edit) else edit)
    return tuple(marked)


def _is_fitted(edit: Edit) -> bool:
    old, new = ({line.strip() for line in side if _FITTED.search(line)} for side in (edit.old, edit.new))
    return bool(new - old)


def _mistakes(policy: Policy, document: Document | None) -> list[Finding]:
    if document is None:
        return []
    outline = Outline(policy)
    return [*unused_names(outline), *against_document(Coverage(outline, document))]


def _contradictions(findings: list[Finding]) -> set[str]:
    return {finding.message for finding in findings if finding.kind in CONTRADICTIONS}


def _code(policy: Policy) -> list[list[str]]:
    return [line.split() for line in policy.source.split("\n") if is_code(line)]


def _assumptions(policy: Policy) -> set[str]:
    return {comment.text for comment in policy.comments if comment.kind == "assumed"}


def _marked(edit: Edit) -> Edit:
    """The mark goes over the first line of code that differs."""
    old, new = ([line for line in side if is_code(line)] for side in (edit.old, edit.new))
    same = next((at for at, line in enumerate(new) if old[at : at + 1] != [line]), len(new))
    code_lines = [at for at, line in enumerate(edit.new) if line in new]
    place = code_lines[same] if same < len(new) else len(edit.new)
    below = [*new[same:], *old[same:], ""][0]
    indent = below[: len(below) - len(below.lstrip())]
    return Edit(edit.old, (*edit.new[:place], indent + _MARK, *edit.new[place:]))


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
