"""Compares what a policy gives with what people decided, and groups the cases by the deciding rule."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..policies import CaseTable, Decision, FactError, Outcome, Policy, Type
from ..policies.cells import BLANK, UNKNOWN, plain_value, write_value
from ..policies.deciding import CaseRun
from ..policies.evaluation.tracing import Step
from ..policies.evaluation.values import Unknown
from ..policies.facts import flat_facts, read_value, with_fact
from ..policies.grounds import grounds_of
from ..policies.nodes import Call, Constant, Global, If, Node, Operation
from .outline import Outline, Rule, with_what_they_use

Facts = dict[str, Any]
STATUSES = ("disagree", "unsettled", "agree")
MOST_KEPT = 20_000  # Of each status. All cases are counted, but memory does not grow past these.
_UNDECIDED = "undecided"
_MOST_SAMPLED = 300
_MOST_FACTS_DROPPED = 48
_FACTS_SHOWN = 12


@dataclass
class CheckedCase:
    """A row of the table, and what the policy made of it.

    Attributes:
        row: Its place among the rows, counted from 0.
        place: Where a person finds it in the file, such as "row 7".
        fault: Why it cannot be read, if it cannot. It then has no decision.
        decided: The outcomes that it gives.
        statuses: For each of those, whether it is `agree`, `disagree` or `unsettled`.
        rules: The rule that gave each of the policy's outcomes.
        ran: The code behind its worst status. Only the first cases of each status keep it.
    """

    row: int
    place: str
    fault: str
    facts: Facts = field(default_factory=dict)
    decided: dict[str, Any] = field(default_factory=dict)
    decision: Decision | None = None
    statuses: dict[str, str] = field(default_factory=dict)
    rules: dict[str, Rule | None] = field(default_factory=dict)
    ran: set[Node] = field(default_factory=set, repr=False)

    @property
    def status(self) -> str:
        """The worst of the statuses, or "" if the row gives no outcome."""
        return "unsettled" if self.fault else min(self.statuses.values(), key=STATUSES.index, default="")

    @cached_property
    def size(self) -> int:
        return len(flat_facts(self.facts))

    def effect_of(self, changed: Policy) -> str:
        """Whether a change to the policy leaves it the `same`, or puts it `right`, `wrong` or `otherwise`."""
        outcomes = outcomes_of(changed, self.facts)
        if not self.decision or self.decision.outcomes == outcomes:
            return "same"
        agreed = {name for name, status in self.statuses.items() if status == "agree"}
        agrees = {name for name, value in self.decided.items() if _is_same(value, outcomes.get(name))}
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
        reached: The code that some row ran.
    """

    counts: dict[str, int] = field(default_factory=lambda: {"agree": 0, "disagree": 0, "unsettled": 0})
    groups: list[CaseGroup] = field(default_factory=list)
    unreached: list[Rule] = field(default_factory=list)
    cases: list[CheckedCase] = field(default_factory=list, repr=False)
    unlabelled: int = 0
    unreadable: int = 0
    reached: set[Node] = field(default_factory=set, repr=False)


def compare_cases(
    outline: Outline, table: CaseTable, watchers: Sequence[Callable[..., None]] = ()
) -> Agreement:
    """The table is read once. Each watcher is given each case, with the cells that its facts came from."""
    found, policy = Agreement(), outline.policy
    counts, groups = Counter[str](), {}
    outcomes = {outcome.name: outcome for outcome in policy.outcomes}
    for number, row in enumerate(table):
        case = CheckedCase(number, table.place(row), row.fault)
        try:
            given = {name: _decided_value(outcomes[name], cell) for name, cell in row.decided.items()}
            case.decided = {name: value for name, value in given.items() if value not in (BLANK, UNKNOWN)}
            if not case.fault:
                case.facts = policy.read_facts(row.facts)
                found.reached |= _check(case, policy.trace(case.facts), outline)
        except FactError as error:
            case.fault = case.fault or table.describe(row, error)
        for outcome, status in case.statuses.items():
            key = outcome, status, case.rules[outcome]
            group = groups.setdefault(key, CaseGroup(*key, [], case))
            group.rows.append(number)
            group.example = min(group.example, case, key=lambda each: each.size)
        counts[case.status] += 1
        found.unreadable += bool(case.fault)
        if counts[case.status] <= MOST_KEPT:
            found.cases.append(case)
        if counts[case.status] > _MOST_SAMPLED:
            case.ran = set()
        for watch in watchers:
            watch(case, {} if row.fault else row.facts)
    found.counts, found.unlabelled = {status: counts[status] for status in found.counts}, counts[""]
    found.groups = sorted(groups.values(), key=lambda group: (STATUSES.index(group.status), -len(group.rows)))
    missed = outline.first_among(set(outline.nodes) - found.reached)
    found.unreached = [outline.rule_at(statement.span.line) for statement in missed]
    return found


def _check(case: CheckedCase, trace: CaseRun, outline: Outline) -> set[Node]:
    """Fill in what the policy made of a case, and give all the code that it ran."""
    case.decision = trace.decision
    case.rules = {name: _deciding_rule(outline, trace, name) for name in trace.steps}
    for name in (name for name in trace.steps if name in case.decided):
        decided, given, why = case.decided[name], case.decision.outcomes[name], case.decision.open.get(name)
        if why and (decided == _UNDECIDED or not isinstance(given, list)):
            is_same = decided == why.kind == _UNDECIDED
        else:
            is_same = _is_same(decided, given)
        case.statuses[name] = "agree" if is_same else "unsettled" if why else "disagree"
    used = {name: _nodes_used(outline, step) for name, step in trace.steps.items()}
    case.ran = set().union(*(used[name] for name, status in case.statuses.items() if status == case.status))
    return set().union(*used.values())


def _deciding_rule(outline: Outline, trace: CaseRun, outcome: str) -> Rule | None:
    """The rule that gave an outcome: its `return`, or the last test if that one only passes it on."""
    why, returned = trace.decision.open.get(outcome), trace.steps[outcome].last_return()
    if why or not returned:
        return outline.rule_at(why.line) if why and why.line else None
    rule = outline.rule_at(returned.span.line)
    helpers = (node.function for node in outline.nodes_at[rule.at] if isinstance(node, Call))
    if not isinstance(returned.value, Constant) or (rule.quote and not any(map(outline.has_quotes, helpers))):
        return rule
    tests = [ground for ground in grounds_of(trace, outcome) if ground.kind in ("test", "fact")]
    last = tests[-1].step.node.span.line if tests else 0
    return outline.rule_at(last) if outline.quotes_at(last) else rule


def _nodes_used(outline: Outline, outcome: Step) -> set[Node]:
    """The code that an outcome ran. Of a table, that is the cells that were looked up, or else all."""
    steps = set(outcome.walk())
    # With facts missing, both arms of a test are followed, and nothing rests on either.
    tests = [step for step in steps if type(step.node) is If and isinstance(step.parts[0].value, Unknown)]
    steps = steps.difference(tests, *(arm.walk() for test in tests for arm in test.parts[1:]))
    used = {step.node for step in steps}
    keys = defaultdict(list)  # Those that were looked up in each table, by its id.
    for step in steps:
        if type(step.node) is Operation and step.node.name == "index":
            keys[id(step.parts[0].value)] += (part.value for part in step.parts[1:])
    for constant in {node.definition for node in used if isinstance(node, Global)}:
        cells = outline.cells[constant]
        read = (c.node for c in cells if all(key in keys.get(id(table), [key]) for table, key in c.steps))
        used.update(node for node in with_what_they_use(read) if isinstance(node, Constant))
        if id(constant.value) not in keys:
            used.add(constant.expression)
    return used


def _decided_value(outcome: Outcome, cell: Any) -> Any:
    if isinstance(cell, str) and cell.strip().casefold() == _UNDECIDED:
        return _UNDECIDED
    # People may have decided on a value that the policy never gives. That is a disagreement, not a fault.
    type = replace(outcome.type, kind="float") if outcome.type.kind == "int" else outcome.type
    try:
        return plain_value(read_value(type, cell, outcome.name, outcome.question))
    except FactError:
        if type.kind != "literal":
            raise
        return read_value(Type("str"), str(cell), outcome.name)


def is_amount(value: Any) -> bool:
    return type(value) in (int, float)


def _is_same(decided: Any, given: Any) -> bool:
    """Text is compared in any letter case, and an amount of 1 or more may have been rounded to two places."""
    if is_amount(decided) and is_amount(given):
        is_rounded = abs(given) >= 1 and round(decided, 2) == decided
        return abs(decided - given) <= (0.005 if is_rounded else 0) + 1e-9
    if isinstance(decided, list) and isinstance(given, list):
        return len(decided) == len(given) and all(map(_is_same, decided, given))
    if isinstance(decided, str) and isinstance(given, str):
        return decided.strip().casefold() == given.strip().casefold()
    return decided == given or (given is None and decided in (BLANK, _UNDECIDED))


def outcomes_of(policy: Policy, facts: Facts) -> dict[str, Any]:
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
    more = f"; and {len(facts) - len(shown)} more" if len(facts) > len(shown) else ""
    return f"Facts: {'; '.join(shown)}{more}." if facts else ""
