"""The sentences of a review, shared by the terminal and the page."""

from typing import Any

from ..policies import plain_value, write_value
from ._examples import facts_that_matter
from ._review import Review
from .cases import CaseGroup, ChangeGroup, CheckedCase, Difference

_FACTS_SHOWN = 12


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def status_verb(status: str, count: int) -> str:
    ending = "s" * (count == 1)
    return f"stay{ending} open" if status == "unsettled" else status + ending


def verdict(review: Review) -> str:
    """The whole review in a sentence or three."""
    count = len(review.findings)
    findings = f"There {'is' if count == 1 else 'are'} {counted(count, 'finding')} to read."
    parts = [_case_verdict(review), findings if count else "There are no findings.", change_verdict(review)]
    return " ".join(filter(None, parts))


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
    if review.agreement:
        return f"The new version changes {len(difference.rows):,} of {counted(difference.tried, 'row')}."
    if difference.groups:
        return "The two versions can give different outcomes."
    return f"The two versions agree on all {difference.tried:,} made-up cases."


def change_totals(difference: Difference) -> list[str]:
    return [
        *(f"In total, {name} changes by {signed(by)}." for name, by in difference.totals.items()),
        *(f"The outcome {name} is new." for name in difference.added),
        *(f"The outcome {name} is gone." for name in difference.dropped),
    ]


def policy_gives(case: CheckedCase, outcome: str) -> str:
    assert case.decision
    why = case.decision.open.get(outcome)
    if why is None:
        return f"the policy gives {write_value(case.decision.outcomes[outcome])}"
    if why.kind == "missing":
        return (
            f"the policy needs {', '.join(asked.fact for asked in case.decision.missing[:6]) or 'more facts'}"
        )
    return (
        f"the policy {'fails' if why.kind == 'error' else 'leaves it undecided'} ({why.reason.rstrip('.')})"
    )


def group_example(review: Review, group: CaseGroup) -> str:
    case, outcome = group.example, group.outcome
    facts = listed_facts(facts_that_matter(case.facts, [review.policy], outcome))
    decided = write_value(case.record.decided[outcome])
    place = f"In {case.record.place} of the table"
    return f"{place}, {outcome} was decided as {decided}, and {policy_gives(case, outcome)}. {facts}"


def listed_facts(facts: dict[str, Any]) -> str:
    shown = [f"{path} is {write_value(value)}" for path, value in list(facts.items())[:_FACTS_SHOWN]]
    more = f"; and {len(facts) - len(shown)} more" * (len(facts) > len(shown))
    return f"Facts: {'; '.join(shown)}{more}." if facts else ""


def change_sentence(group: ChangeGroup) -> str:
    change = group.first
    movement = f"from {value_or_open(change.before)} to {value_or_open(change.after)}"
    if change.facts is not None:
        return f"{change.outcome} goes {movement}. {listed_facts(change.facts)}"
    total = "" if group.total is None else f", by {signed(group.total)} in all"
    rows = counted(group.count, "row")
    return f"{change.outcome} changes in {rows}{total}. In {change.place} it goes {movement}."


def change_cause(group: ChangeGroup) -> str:
    change = group.first
    if change.rule is None:
        return "Because facts are missing"
    return f"Through the earlier version's {change.rule}" if change.removed else f"Through {change.rule}"


def value_or_open(value: Any) -> str:
    return "open" if value is None else write_value(value)


def signed(amount: Any) -> str:
    return f"{round(plain_value(amount), 4):+,}"
