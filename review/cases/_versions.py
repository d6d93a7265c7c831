"""What differs between two versions of a policy, on a table's rows or on made-up facts."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import chain
from typing import Any

from ...policies import Decision, Type, plain_value
from ...support import InputError
from .._examples import Example, Facts, completed, drawn_cases, explore, facts_that_matter
from .._rules import Outline, Rule
from ._causes import Causes
from ._table import is_amount

_MOST_KEPT = 20_000
_DRAWN = 1500


@dataclass(frozen=True)
class Change:
    """An outcome that differs between the versions. A value is None where the outcome is open.

    Attributes:
        row: The row, counted from 0, or None for made-up facts.
        place: Where a person finds the row in the file.
        outcome: The name of the outcome.
        before: What the earlier version gives.
        after: What this version gives.
        rule: The rule through which it changed.
        removed: Whether that rule is in the earlier version only.
        facts: For made-up facts, those that matter, by their dotted paths.
    """

    row: int | None
    place: str
    outcome: str
    before: Any
    after: Any
    rule: Rule | None
    removed: bool
    facts: Facts | None = None


@dataclass
class ChangeGroup:
    """The `count` changes to one outcome through one rule, with the first, and the `total` for an amount."""

    first: Change
    count: int = 0
    total: Fraction | None = None


@dataclass
class Difference:
    """How a policy differs from an earlier version.

    Attributes:
        rows: The rows in which some outcome differs, counted from 0.
        changes: Each change, up to 20,000. Without a table, one example for each rule.
        groups: The changes by rule.
        totals: For each outcome that is an amount, the sum of its changes over the table.
        added: The outcomes that only this version has. They are not compared.
        dropped: The outcomes that only the earlier version has.
        tried: How many rows, or made-up cases, were compared.
    """

    rows: list[int] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list, repr=False)
    groups: list[ChangeGroup] = field(default_factory=list)
    totals: dict[str, Any] = field(default_factory=dict)
    added: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    tried: int = 0


class Versions:
    """Builds a `Difference` one case at a time."""

    def __init__(self, old: Outline, new: Outline) -> None:
        self._old, self._new = old, new
        before, after = ([outcome.name for outcome in side.policy.outcomes] for side in (old, new))
        self._shared = [name for name in after if name in before]
        if not self._shared:
            raise InputError(
                f"{old.policy.name} decides {', '.join(before)}, and {new.policy.name} decides none of that. "
                "Give two versions of one policy, with the same names for their outcomes."
            )
        self._difference = Difference(
            added=[name for name in after if name not in before],
            dropped=[name for name in before if name not in after],
        )
        self._groups: dict[tuple[Any, ...], ChangeGroup] = {}
        self._causes = Causes(old, new)

    def add_row(self, row: int, place: str, cells: Any, after: Decision | None) -> None:
        changes = self._changes(cells, after, row, place)
        self._difference.rows += [row] * bool(changes)
        self._difference.changes += changes if len(self._difference.changes) < _MOST_KEPT else []
        for change in changes:
            group = self._groups.setdefault(_key(change), ChangeGroup(change))
            group.count += 1
            if is_amount(change.before) and is_amount(change.after):
                group.total = (group.total or 0) + Fraction(str(change.after)) - Fraction(str(change.before))

    def add_examples(self, examples: Iterable[Example]) -> None:
        """Look for a difference on cases made up for either version, since each has its own thresholds."""
        policies = self._old.policy, self._new.policy
        old_case, new_case = (Type("record", fields=policy.facts) for policy in policies)
        for_new = chain((example.facts for example in examples), drawn_cases(policies[1], _DRAWN))
        made_up = [(facts, policies[0], old_case) for facts in for_new]
        made_up += [(example.facts, policies[1], new_case) for example in explore(policies[0])]
        for known, other, other_case in made_up:
            facts = _merged(completed(other_case, other.sift_facts(known)[0]), known)
            for change in self._changes(facts, None, None, ""):
                if _key(change) not in self._groups:
                    shown = facts_that_matter(facts, policies, change.outcome)
                    example = replace(change, facts=shown)
                    self._groups[_key(change)] = ChangeGroup(example, 1)
                    self._difference.changes.append(example)

    def result(self) -> Difference:
        difference = self._difference
        difference.groups = sorted(self._groups.values(), key=lambda group: -group.count)
        for name in self._shared:
            totals = [g.total for g in difference.groups if g.first.outcome == name and g.total is not None]
            difference.totals |= {name: plain_value(sum(totals))} if totals else {}
        return difference

    def _changes(self, cells: Any, after: Decision | None, row: int | None, place: str) -> list[Change]:
        """A fact that one version cannot read, such as an option that it lacks, is unknown to it."""
        old, new = self._old.policy, self._new.policy
        self._difference.tried += 1
        old_facts = old.sift_facts(cells)[0]
        was = old.outcomes_for(old_facts)
        now = after.outcomes if after else new.outcomes_for(new.sift_facts(cells)[0])
        differing = [name for name in self._shared if was[name] != now[name]]
        if not differing:
            return []
        before, after = old.decide(old_facts), after or new.decide(new.sift_facts(cells)[0])
        return [
            Change(row, place, n, was[n], now[n], *self._causes.of(n, cells, before, after))
            for n in differing
        ]


def _key(change: Change) -> tuple[Any, ...]:
    values = ("an amount" if is_amount(value) else repr(value) for value in (change.before, change.after))
    return change.outcome, change.rule, change.removed, *values


def _merged(base: Any, known: Any) -> Any:
    if isinstance(base, dict) and isinstance(known, dict):
        return base | {name: _merged(base.get(name), value) for name, value in known.items()}
    if isinstance(base, list) and isinstance(known, list) and len(base) == len(known):
        return list(map(_merged, base, known))
    return known
