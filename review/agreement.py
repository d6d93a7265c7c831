"""Compares what a policy gives with what people decided, and groups the cases by the deciding rule."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..policies import Decision, FactError, Outcome, Policy, Type
from ..policies.case_table import CaseTable
from ..policies.cells import BLANK, UNKNOWN, plain_value, write_value
from ..policies.deciding import CaseRun
from ..policies.facts import flat_facts, read_value, with_fact
from ..policies.nodes import Node
from .outline import Outline, Rule, nodes_used

Facts = dict[str, Any]
STATUSES = ("disagree", "unsettled", "agree")
UNDECIDED = "undecided"
_MOST_KEPT = 20_000  # Of each status. All cases are counted, but memory does not grow past these.
_MOST_FACTS_DROPPED = 48
_FACTS_SHOWN = 12
_MOST_SAMPLED = 300


@dataclass
class CheckedCase:
    """A row of the table, and what the policy made of it.

    Attributes:
        row: Its place among the rows, counted from 0.
        place: Where a person finds it in the file, such as "row 7".
        facts: The facts that it gives, by the names that the policy uses.
        decided: The outcomes that it gives.
        fault: Why it cannot be read, if it cannot. It then has no decision.
        statuses: For each decided outcome, whether it is `agree`, `disagree` or `unsettled`.
        rules: The rule that gave each of the policy's outcomes.
    """

    row: int
    place: str
    facts: Facts
    fault: str = ""
    decided: dict[str, Any] = field(default_factory=dict)
    decision: Decision | None = None
    statuses: dict[str, str] = field(default_factory=dict)
    rules: dict[str, Rule | None] = field(default_factory=dict)

    @property
    def status(self) -> str:
        """The worst of the statuses, or "" if the row gives no outcome."""
        return "unsettled" if self.fault else min(self.statuses.values(), key=STATUSES.index, default="")

    def effect_of(self, changed: Policy) -> str:
        """Whether a change to the policy leaves it the `same`, or puts it `right`, `wrong` or `otherwise`."""
        outcomes = outcomes_of(changed, self.facts)
        if self.decision and self.decision.outcomes == outcomes:
            return "same"
        agreed = {name for name, status in self.statuses.items() if status == "agree"}
        agrees = {name for name, value in self.decided.items() if _may_agree(value, outcomes.get(name))}
        return "otherwise" if agrees == agreed else "right" if agrees > agreed else "wrong"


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


def _decided_value(outcome: Outcome, cell: Any) -> Any:
    if isinstance(cell, str) and cell.strip().casefold() == UNDECIDED:
        return UNDECIDED
    # People may have decided on a value that the policy never gives. That is a disagreement, not a fault.
    type = replace(outcome.type, kind="float") if outcome.type.kind == "int" else outcome.type
    try:
        return plain_value(read_value(type, cell, outcome.name, outcome.question))
    except FactError:
        if type.kind != "literal":
            raise
        return read_value(Type("str"), str(cell), outcome.name)


def _status_of(decided: Any, decision: Decision, outcome: str) -> str:
    given = decision.outcomes.get(outcome)
    if (why := decision.open.get(outcome)) and not (isinstance(given, list) and is_same(decided, given)):
        return "agree" if decided == UNDECIDED and why.kind == "undecided" else "unsettled"
    return "agree" if is_same(decided, given) else "disagree"


def _may_agree(decided: Any, given: Any) -> bool:
    return given is None if decided == UNDECIDED else is_same(decided, given)


def is_amount(value: Any) -> bool:
    return type(value) in (int, float)


def is_same(decided: Any, given: Any) -> bool:
    """Text is compared in any letter case, and an amount of 1 or more may have been rounded to two places."""
    if is_amount(decided) and is_amount(given):
        is_rounded = abs(given) >= 1 and round(decided, 2) == decided
        return abs(decided - given) <= (0.005 if is_rounded else 0) + 1e-9
    if isinstance(decided, list) and isinstance(given, list):
        return len(decided) == len(given) and all(map(is_same, decided, given))
    if isinstance(decided, str) and isinstance(given, str):
        return decided.strip().casefold() == given.strip().casefold()
    return decided == given or (decided == BLANK and given is None)


class AgreementCounter:
    """Builds an `Agreement` one case at a time.

    Attributes:
        reached: The code that some case ran.
        samples: The first cases that agree and that disagree, each with the code that those outcomes ran.
    """

    def __init__(self, outline: Outline) -> None:
        self.reached: set[Node] = set()
        self.samples: dict[str, list[tuple[CheckedCase, set[Node]]]] = {"agree": [], "disagree": []}
        self._outline, self._agreement = outline, Agreement()
        self._statuses: Counter[str] = Counter()
        self._groups: dict[tuple[str, str, Rule | None], CaseGroup] = {}
        self._fewest: dict[tuple[str, str, Rule | None], int] = {}

    def check(self, table: CaseTable) -> Iterator[tuple[CheckedCase, Facts]]:
        """Each row once it is counted, with the cells of its facts, which an earlier version reads too."""
        policy = self._outline.policy
        outcomes = {outcome.name: outcome for outcome in policy.outcomes}
        for number, row in enumerate(table):
            case = CheckedCase(number, table.place(row), {}, row.fault)
            try:
                given = {name: _decided_value(outcomes[name], cell) for name, cell in row.decided.items()}
                case.decided = {name: value for name, value in given.items() if value not in (BLANK, UNKNOWN)}
                if not case.fault:
                    case.facts = policy.read_facts(row.facts)
                    self._add(case, policy.trace(case.facts))
            except FactError as error:
                case.fault = case.fault or table.describe(row, error)
            self._agreement.unreadable += bool(case.fault)
            self._statuses[case.status] += 1
            if self._statuses[case.status] <= _MOST_KEPT:
                self._agreement.cases.append(case)
            yield case, {} if row.fault else row.facts

    def _add(self, case: CheckedCase, trace: CaseRun) -> None:
        case.decision = trace.decision
        case.statuses = {
            name: _status_of(value, trace.decision, name) for name, value in case.decided.items()
        }
        size, ran = len(flat_facts(case.facts)), set()
        for outcome, step in trace.steps.items():
            used = nodes_used(step)
            self.reached |= used
            case.rules[outcome] = self._outline.deciding_rule(trace, outcome)
            if status := case.statuses.get(outcome):
                ran |= used if status == case.status else set()
                key = outcome, status, case.rules[outcome]
                group = self._groups.setdefault(key, CaseGroup(*key, [], case))
                group.rows.append(case.row)
                if size < self._fewest.setdefault(key, size):
                    group.example, self._fewest[key] = case, size
        if case.status in self.samples and self._statuses[case.status] < _MOST_SAMPLED:
            self.samples[case.status].append((case, ran))

    def result(self) -> Agreement:
        agreement = self._agreement
        agreement.counts = {status: self._statuses[status] for status in agreement.counts}
        agreement.groups = sorted(
            self._groups.values(), key=lambda g: (STATUSES.index(g.status), -len(g.rows))
        )
        missed = self._outline.first_missed(self.reached.__contains__)
        agreement.unreached = [self._outline.rule_at(statement.span.line) for statement in missed]
        agreement.unlabelled = self._statuses[""]
        return agreement


def outcomes_of(policy: Policy, facts: Mapping[str, Any]) -> dict[str, Any]:
    """A policy decides nothing on a case that it refuses, as when it lacks an option or limits a range."""
    try:
        return policy.outcomes_for(facts)
    except FactError:
        return {}


def facts_that_matter(facts: Facts, policies: Sequence[Policy], outcome: str) -> Facts:
    """The facts by their paths, without those that no policy needs in order to give the same outcome."""

    def results(known: Facts) -> list[Any]:
        return [outcomes_of(policy, known).get(outcome) for policy in policies]

    expected, paths = results(facts), list(flat_facts(facts))
    for path in () if None in expected or len(paths) > _MOST_FACTS_DROPPED else reversed(paths):
        fewer = with_fact(facts, path, UNKNOWN)
        facts = fewer if results(fewer) == expected else facts
    return {path: value for path, value in flat_facts(facts).items() if value not in (BLANK, UNKNOWN)}


def listed_facts(facts: Facts) -> str:
    """Of many facts, those that are zero or no tell a reader least, and so come last."""
    telling = sorted(facts.items(), key=lambda fact: len(facts) > _FACTS_SHOWN and not fact[1])
    shown = [f"{path} is {write_value(value)}" for path, value in telling[:_FACTS_SHOWN]]
    more = f"; and {len(facts) - len(shown)} more" * (len(facts) > len(shown))
    return f"Facts: {'; '.join(shown)}{more}." if facts else ""


def value_or_open(value: Any) -> str:
    return "open" if value is None else write_value(value)
