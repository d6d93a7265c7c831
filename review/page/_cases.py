"""The cases of a review, packed for templates/cases.js, which describes the format."""

from collections.abc import Iterable, Iterator
from typing import Any

from ...pages import Pack, pack_records
from ...policies import flat_facts, write_value
from .._review import Review
from .._words import policy_gives, value_or_open
from ..cases import STATUSES, CheckedCase

_MOST_VALUES = 60
_LONGEST_NAME = 50  # A longer one is a call written out, which tells a reader nothing.


def pack_cases(review: Review) -> Pack | None:
    return pack_records(_records(review, review.agreement.cases)) if review.agreement else None


def _records(review: Review, cases: list[CheckedCase]) -> Iterator[Any]:
    """Disagreements come first, and among them the cases with the fewest facts."""
    changes = review.difference.changes if review.difference else ()
    before = {(change.row, change.outcome): value_or_open(change.before) for change in changes}
    changed = {change.row for change in changes}
    numbers: dict[Any, int] = {}
    new: list[Any] = []

    def shared(value: Any) -> int:
        """What many cases have in common is written once, by the first case that has it."""
        if value not in numbers:
            numbers[value] = len(numbers)
            new.append(value)
        return numbers[value]

    def outcomes(case: CheckedCase) -> Iterable[Any]:
        for name, how in case.decision.explanations.items() if case.decision else ():
            assert case.decision
            rule, decided = review.outline.deciding_rule(how), case.record.decided
            steps = [(test.line, test.sentence) for test in how.conditions]
            named = [value for value in how.values if len(value.name) <= _LONGEST_NAME]
            steps += [(v.line, f"{v.name} is {write_value(v.value)}") for v in named[-_MOST_VALUES:]]
            result = (
                name,
                case.statuses.get(name, ""),
                value_or_open(case.decision.outcomes[name]),
                write_value(decided[name]) if name in decided else None,
                before.get((case.record.row, name)),
                policy_gives(case, name),
                rule.line if rule else 0,
            )
            yield shared(result), shared(how.lines), [shared(step) for step in steps]

    def rank(entry: tuple[CheckedCase, dict[str, Any]]) -> tuple[bool, bool, int, int]:
        case, facts = entry
        return (
            case.status != "disagree",
            case.record.row not in changed,
            (*STATUSES, "").index(case.status),
            len(facts),
        )

    for case, facts in sorted(((case, flat_facts(case.facts)) for case in cases), key=rank):
        names, values = shared(tuple(facts)), [shared(write_value(value)) for value in facts.values()]
        record = [case.record.place, case.status, case.record.fault, names, values, list(outcomes(case))]
        yield [list(new), *record]
        new.clear()
