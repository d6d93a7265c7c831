"""Compares what a policy gives with what people decided, and groups the cases by the deciding rule."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from ...policies import Decision, FactError, Policy, flat_facts
from .._rules import Outline, Rule
from ._table import UNDECIDED, Record, is_same

STATUSES = ("disagree", "unsettled", "agree")
_MOST_KEPT = 20_000  # Of each status. All cases are counted, but memory does not grow past these.


@dataclass(frozen=True)
class CheckedCase:
    """A row of the table, and what the policy made of it.

    Attributes:
        record: The row.
        facts: The facts that the policy read in it.
        decision: The policy's decision, or None if the row cannot be read.
        statuses: For each outcome that the row gives, whether it is `agree`, `disagree` or `unsettled`.
    """

    record: Record
    facts: dict[str, Any]
    decision: Decision | None
    statuses: dict[str, str]

    @property
    def status(self) -> str:
        """The worst of the statuses, or "" if the row gives no outcome."""
        if self.decision is None:
            return "unsettled"
        return min(self.statuses.values(), key=STATUSES.index, default="")


@dataclass
class CaseGroup:
    """The cases in which one rule gave one outcome, with the same status.

    Attributes:
        outcome: The name of the outcome.
        status: `agree`, `disagree` or `unsettled`.
        rule: The rule that decided, or None where facts are missing.
        rows: The rows, counted from 0.
        example: The one with the fewest facts.
    """

    outcome: str
    status: str
    rule: Rule | None
    rows: list[int]
    example: CheckedCase


@dataclass
class Agreement:
    """How a policy compares with a table of decided cases.

    Attributes:
        counts: How many rows `agree`, `disagree` or are `unsettled`. A row disagrees if any outcome does.
        groups: The cases by rule, with disagreements first, and then the largest groups.
        unreached: The rules that no row reaches.
        cases: The rows themselves, up to 20,000 of each status.
        unlabelled: How many rows give no decided outcome.
        unreadable: How many of the unsettled rows cannot be read.
    """

    counts: dict[str, int] = field(default_factory=lambda: {"agree": 0, "disagree": 0, "unsettled": 0})
    groups: list[CaseGroup] = field(default_factory=list)
    unreached: list[Rule] = field(default_factory=list)
    cases: list[CheckedCase] = field(default_factory=list, repr=False)
    unlabelled: int = 0
    unreadable: int = 0


def check_case(policy: Policy, record: Record, *, explain: bool = True) -> CheckedCase:
    try:
        facts = policy.read_facts(record.cells)
    except FactError as error:
        record, facts = replace(record, fault=record.fault or str(error)), {}
    if record.fault:
        return CheckedCase(record, {}, None, {})
    decision = policy.decide(facts, explain=explain)
    statuses = {name: _status_of(value, decision, name) for name, value in record.decided.items()}
    return CheckedCase(record, facts, decision, statuses)


def _status_of(decided: Any, decision: Decision, outcome: str) -> str:
    if why := decision.open.get(outcome):
        return "agree" if decided == UNDECIDED and why.kind == "undecided" else "unsettled"
    return "agree" if is_same(decided, decision.outcomes.get(outcome)) else "disagree"


class Tally:
    """Builds an `Agreement` one case at a time."""

    def __init__(self, outline: Outline) -> None:
        self.reached: set[int] = set()
        self._outline, self._agreement = outline, Agreement()
        self._statuses: Counter[str] = Counter()
        self._groups: dict[tuple[str, str, Rule | None], CaseGroup] = {}
        self._fewest: dict[tuple[str, str, Rule | None], int] = {}

    def add(self, case: CheckedCase) -> None:
        self._statuses[case.status] += 1
        if self._statuses[case.status] <= _MOST_KEPT:
            self._agreement.cases.append(case)
        if case.decision is None:
            self._agreement.unreadable += 1
            return
        size = len(flat_facts(case.facts))
        for outcome, how in case.decision.explanations.items():
            self.reached.update(how.lines)
            if status := case.statuses.get(outcome):
                key = outcome, status, self._outline.deciding_rule(how)
                group = self._groups.setdefault(key, CaseGroup(*key, [], case))
                group.rows.append(case.record.row)
                if size < self._fewest.setdefault(key, size):
                    group.example, self._fewest[key] = case, size

    def result(self, unreached: list[Rule]) -> Agreement:
        agreement = self._agreement
        agreement.counts = {status: self._statuses[status] for status in agreement.counts}
        agreement.groups = sorted(
            self._groups.values(), key=lambda g: (STATUSES.index(g.status), -len(g.rows))
        )
        agreement.unreached, agreement.unlabelled = unreached, self._statuses[""]
        return agreement
