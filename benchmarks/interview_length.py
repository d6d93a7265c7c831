"""Count the values that a person gives in the interview: in the form, the default order and a learned one.

A list counts once for its length, and then for each value of its items. The presumptions that matter are
shown together at the end, which counts as one answer, or as many as the person has to correct. Every row is
interviewed once with an order learned from the other half of the table.

    python benchmarks/interview_length.py loan.policy records.jsonl --known today
"""

import argparse
from collections.abc import Sequence
from statistics import mean
from typing import Any

from code_prompting.policies import CaseTable, Policy, learn_order, load_policy
from code_prompting.policies.facts import with_fact
from code_prompting.policies.interview import answer_in


def size(value: Any) -> int:
    """The values that a form would ask for."""
    if isinstance(value, dict):
        return sum(map(size, value.values()))
    return 1 + sum(map(size, value)) if isinstance(value, tuple) else 1


def values_given(policy: Policy, case: dict[str, Any], known: list[str], order: Sequence[str]) -> int:
    facts, given = {name: case[name] for name in known}, 0
    while (decision := policy.decide(facts, explain=False, order=order)).missing or decision.presumed:
        paths = [decision.missing[0].fact] if decision.missing else decision.presumed
        answers = {path: answer_in(case, path) for path in paths}
        for path, value in answers.items():
            facts = with_fact(facts, path, value)
        given += max(
            1, sum(size(value) for path, value in answers.items() if value != policy.field(path).presumed)
        )
    assert decision.outcomes == policy.outcomes_for(case), case
    return given


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy")
    parser.add_argument("table", help="Cases with every fact given.")
    parser.add_argument("--known", nargs="*", default=[], help="Facts that need no asking.")
    parser.add_argument("--learn", action="store_true", help="Try a learned order too, which is slow.")
    given = parser.parse_args()
    policy = load_policy(given.policy)
    cases = [policy.read_facts(row.facts) for row in CaseTable(given.table, policy)]
    halves = cases[::2], cases[1::2]
    tried: dict[str, list[Sequence[str]]] = {"the default order": [(), ()]}
    if given.learn:
        tried["a learned order"] = [learn_order(policy, half) for half in reversed(halves)]
    print(f"The form: {mean(map(size, cases)) - len(given.known):.2f} values on average")
    for name, orders in tried.items():
        counts = [
            values_given(policy, case, given.known, order)
            for half, order in zip(halves, orders, strict=True)
            for case in half
        ]
        print(f"In {name}: {mean(counts):.2f} on average, and at most {max(counts)}")


if __name__ == "__main__":
    main()
