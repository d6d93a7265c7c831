"""Count the questions that the interview asks, in the form's order, the default one and a learned one.

Every row is interviewed once with an order learned from the other half of the table.

    python benchmarks/interview_length.py loan.policy records.jsonl --known today
"""

import argparse
from collections.abc import Iterator, Sequence
from statistics import mean
from typing import Any

from code_prompting.policies import Field, Policy, learn_order, load_policy, with_fact
from code_prompting.tasks import open_rows


def answer(case: Any, path: str) -> Any:
    """What the person says. Of a record, they say only that there is one."""
    for step in path.split("."):
        case = case[int(step)] if step.isdigit() else case[step]
    return {} if isinstance(case, dict) else case


def questions_asked(policy: Policy, case: dict[str, Any], known: list[str], order: Sequence[str]) -> int:
    facts = {name: case[name] for name in known}
    asked = 0
    while question := policy.next_question(facts, order=order):
        facts = with_fact(facts, question.fact, answer(case, question.fact))
        asked += 1
    assert policy.outcomes_for(facts) == policy.outcomes_for(case), case
    return asked


def form_order(fields: Sequence[Field], prefix: str = "") -> Iterator[str]:
    for field in fields:
        yield prefix + field.name
        yield from form_order(field.type.fields, f"{prefix}{field.name}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy")
    parser.add_argument("table", help="Cases with every fact given.")
    parser.add_argument("--known", nargs="*", default=[], help="Facts that need no asking.")
    given = parser.parse_args()
    policy = load_policy(given.policy)
    cases = [policy.read_facts(cells) for _, cells, _ in open_rows(given.table)]
    halves = cases[::2], cases[1::2]
    orders = [learn_order(policy, half) for half in reversed(halves)]
    form = list(form_order(policy.facts))
    tried = {"the form's order": [form, form], "the default order": [(), ()], "a learned order": orders}
    for name, used in tried.items():
        counts = [
            questions_asked(policy, case, given.known, order)
            for half, order in zip(halves, used, strict=True)
            for case in half
        ]
        print(f"In {name}: {mean(counts):.2f} questions on average, and at most {max(counts)}")
    print("Learned:", ", ".join(orders[0]))


if __name__ == "__main__":
    main()
