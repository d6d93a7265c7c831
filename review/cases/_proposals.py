"""Cases on both sides of each threshold of a policy, for a person to decide."""

import re
from collections.abc import Iterable, Iterator, Set
from datetime import date
from typing import Any

from ...policies import Decision, Policy, flat_facts, json_value, with_fact, write_value
from .._examples import Example, Facts, around
from .._rules import Outline, written_figure


def propose_cases(outline: Outline, examples: Iterable[Example]) -> list[dict[str, Any]]:
    """Rows of facts with empty outcomes. The policy's own answers are left out, so as not to sway anyone."""
    policy = outline.policy
    written = {written_figure(node) for nodes in outline.nodes_at.values() for node in nodes}
    proposed: dict[Any, list[dict[str, Any]]] = {}
    done: set[tuple[str, Any]] = set()
    plainest = flat_facts(next(iter(examples)).facts)
    for example in (example for example in examples if example.is_new):
        for path, limit, values in _sides(policy, example.facts, written):
            fact, is_fixed = re.sub(r"\.\d+", "", path), limit is None or limit in written
            if (fact, limit) in done or not _outcomes_differ(policy, example.facts, path, values):
                continue
            facts = example.facts
            # Random values can be absurd, so use an ordinary one wherever the threshold still decides.
            for other, value in flat_facts(facts).items():
                if other != path and None not in (value, plainest.get(other)) and value != plainest[other]:
                    plainer = with_fact(facts, other, plainest[other])
                    facts = plainer if _outcomes_differ(policy, plainer, path, values) else facts
            cases = [with_fact(facts, path, value) for value in values]
            below, above = policy.decide(cases[0]), policy.decide(cases[-1])
            if "error" in _kinds_open(below, above):
                continue
            done.add((fact, limit))
            # A limit that depends on other facts has another value in each case, but is proposed once.
            key = (fact, limit) if is_fixed else _turned(below, above) or (fact, "varies")
            note = f"each answer to {path}" if limit is None else f"{path} near {write_value(limit)}"
            proposed.setdefault(key, [{"what it tests": note, **_cells(case)} for case in cases])
    rows = [row for found in proposed.values() for row in found]
    columns = dict.fromkeys(column for row in rows for column in row)
    blank = dict.fromkeys(columns, "") | {outcome.name: "" for outcome in policy.outcomes}
    return [blank | row for row in rows]


def _sides(policy: Policy, facts: Facts, written: Set[Any]) -> Iterator[tuple[str, Any, list[Any]]]:
    """Each fact, threshold and the values around it. A fact with options gives None and those options."""
    known = flat_facts(facts)
    for path, limits in policy.thresholds(facts).items():
        for limit in limits if known.get(path) is not None else ():
            values = around(limit, policy.field(path).type.kind)
            if not isinstance(limit, date):
                is_plausible = limit > 0 or limit in written
                values = [value for value in values if is_plausible and (value >= 0 or limit < 0)]
            if values:
                yield path, limit, values
    for path, value in known.items():
        options = (
            (False, True)
            if isinstance(value, bool)
            else isinstance(value, str) and policy.field(path).type.options
        )
        if options:
            yield path, None, list(options)


def _outcomes_differ(policy: Policy, facts: Facts, path: str, values: list[Any]) -> bool:
    outcomes = (policy.outcomes_for(with_fact(facts, path, value)) for value in reversed(values))
    first = next(outcomes)
    return any(other != first for other in outcomes)


def _kinds_open(*decisions: Decision) -> set[str]:
    return {why.kind for decision in decisions for why in decision.open.values()}


def _turned(below: Decision, above: Decision) -> frozenset[tuple[int, str, bool]]:
    """The conditions that hold on one side and fail on the other."""
    first, second = (
        {(test.line, test.code, test.holds) for how in side.explanations.values() for test in how.conditions}
        for side in (below, above)
    )
    return frozenset(test for test in first if (*test[:2], not test[2]) in second and test not in second)


def _cells(facts: dict[str, Any]) -> dict[str, Any]:
    flat = flat_facts(facts).items()
    return {path: "none" if value is None else json_value(value) for path, value in flat}
