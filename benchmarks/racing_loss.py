"""Measure the score that racing gives up, over more simulated searches than whole compiles could reach.

Usage: python benchmarks/racing_loss.py [--trials 19] [--dev-size 100]

Candidates are tables of answers, with known true scores. The race is the product's own, and picks by
macro F1. The loss is the true score of the pick without racing, less that of the pick with it.
"""

import argparse
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from code_prompting.metrics._tallies import Tally, tally
from code_prompting.optimize._race import Round, leaders, plan_rounds, winner

LABELS = ("yes", "no", "unknown")
ACCURACY = 0.62
SPREADS = (1, 3, 6, 12)
# The share of the dev problems that a plan near a tenth of the calls of DSPy's random search can afford.
FRUGAL_SHARE = 0.45


@dataclass
class Table:
    """Stands for a candidate. Its length says nothing of its score."""

    tally: Tally
    true_score: float
    prompt_tokens: int
    scores: dict[int, float] = field(default_factory=dict)

    @property
    def score(self) -> float:
        return self.scores[max(self.scores)]


def draw_tables(
    generator: np.random.Generator, trials: int, problems: int, spread: float, luck: float
) -> list[Table]:
    """`luck` is the part of a problem's difficulty that is drawn anew for every candidate."""
    skills = ndtri(np.clip(ACCURACY + spread / 100 * generator.normal(size=trials), 0.01, 0.99))
    difficulty = np.sqrt(1 - luck**2) * generator.normal(size=problems)
    right = skills[:, None] > difficulty + luck * generator.normal(size=(trials, problems))
    gold = np.arange(problems) % len(LABELS)
    wrong = (gold + generator.integers(1, len(LABELS), problems)) % len(LABELS)
    names: Any = np.array(LABELS, dtype=object)
    return [
        Table(tally(names[gold], names[given], LABELS, "macro_f1"), 100 * ndtr(skill), generator.integers(3))
        for skill, given in zip(skills, np.where(right, gold, wrong), strict=True)
    ]


def true_score_of_pick(tables: list[Any], plan: list[Round]) -> float:
    running = tables
    for number, (size, count) in enumerate(plan):
        running = leaders(running, count) if number else running
        for table in running:
            table.scores = {size: float(table.tally.formula(table.tally.counts[:size].sum(axis=0)))}
    chosen: Any = winner(running)
    return chosen.true_score


def count_answers(plan: list[Round]) -> int:
    starts = [0, *(size for size, _ in plan)]
    return sum(count * (size - start) for (size, count), start in zip(plan, starts, strict=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=19)
    parser.add_argument("--dev-size", type=int, default=100)
    parser.add_argument("--searches", type=int, default=1000)
    parser.add_argument(
        "--luck", type=float, default=0.4, help="0.4: two prompts disagree on 17%% of problems"
    )
    options = parser.parse_args()
    whole, raced = (plan_rounds(options.trials, options.dev_size, race=race) for race in (False, True))
    frugal = [Round(round(size * FRUGAL_SHARE), count) for size, count in raced]
    plans = {"no race": whole, "race": raced, "frugal race": frugal}
    for name, plan in plans.items():
        rounds = ", ".join(f"{count} on {size}" for size, count in plan)
        print(f"{name}: {count_answers(plan):,} answers ({rounds})")
    print("\nSimulated, in points, ± a standard error. The gain is over the mean candidate.")
    print("spread | gain, no race | loss, race | loss, frugal race")
    generator = np.random.default_rng(0)
    for spread in SPREADS:
        rows = []
        for _ in range(options.searches):
            tables = draw_tables(generator, options.trials, options.dev_size, spread, options.luck)
            best, *others = (true_score_of_pick(tables, plan) for plan in plans.values())
            rows.append([best - np.mean([table.true_score for table in tables]), *(best - s for s in others)])
        cells = (f"{c.mean():.2f} ± {c.std() / np.sqrt(len(c)):.2f}" for c in np.transpose(rows))
        print(spread, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
