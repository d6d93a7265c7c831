"""Cases on both sides of each threshold of a policy, for a person to decide."""

import re
from collections.abc import Iterable
from typing import Any

from ...policies import Decision, flat_facts, json_value, with_fact, write_value
from .._examples import Example, around
from .._rules import Outline, written_figure


def propose_cases(outline: Outline, examples: Iterable[Example]) -> list[dict[str, Any]]:
    """Rows of facts with empty outcomes. The policy's own answers are left out, so as not to sway anyone."""
    policy = outline.policy
    written = {written_figure(node) for nodes in outline.nodes_at.values() for node in nodes}
    proposed: dict[Any, list[dict[str, Any]]] = {}
    for example in (example for example in examples if example.is_new):
        known = flat_facts(example.facts)
        for path, limits in policy.thresholds(example.facts).items():
            for place, limit in enumerate(limits if known.get(path) is not None else ()):
                values = around(limit, policy.field(path).type.kind)
                if not values or (limit not in written and not hasattr(limit, "year") and limit <= 0):
                    continue
                values = [value for value in values if hasattr(value, "year") or value >= 0 or limit < 0]
                cases = [with_fact(example.facts, path, value) for value in values]
                below, above = policy.decide(cases[0]), policy.decide(cases[-1])
                if below.outcomes == above.outcomes or "error" in _kinds_open(below, above):
                    continue
                # A limit that depends on other facts has another value in each case, but is proposed once.
                fact = re.sub(r"\.\d+", "", path)
                key = (fact, limit) if limit in written else _turned(below, above) or (fact, "place", place)
                note = f"{path} at {write_value(limit)}"
                proposed.setdefault(key, [{"near the limit": note, **_cells(case)} for case in cases])
    rows = [row for found in proposed.values() for row in found]
    columns = dict.fromkeys(column for row in rows for column in row)
    blank = dict.fromkeys(columns, "") | {outcome.name: "" for outcome in policy.outcomes}
    return [blank | row for row in rows]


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
