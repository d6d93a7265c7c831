"""Count the decided records that a policy gets right, leaving out the rows that are marked as disputed.

Usage: python benchmarks/record_accuracy.py POLICY TABLE
"""

import sys

from code_prompting.metrics import rate_interval
from code_prompting.policies import load_policy
from code_prompting.policies.facts import read_value
from code_prompting.tables.sources import open_rows


def main(policy_file: str, table: str) -> None:
    policy = load_policy(policy_file)
    rows = [cells for _, cells, _ in open_rows(table) if not cells.get("disputed")]
    decided = [policy.outcomes_for(row) for row in rows]
    for outcome in policy.outcomes:
        gold = [read_value(outcome.type, row[outcome.name]) for row in rows]
        right = sum(made[outcome.name] == value for made, value in zip(decided, gold, strict=True))
        interval = rate_interval([[(int(row < right), 1)] for row in range(len(rows))])
        print(f"{outcome.name}: {right} of {len(rows)} ({interval.low:.1f} to {interval.high:.1f})")


if __name__ == "__main__":
    main(*sys.argv[1:])
