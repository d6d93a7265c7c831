"""Measure the score that racing gives up, over more simulated searches than whole compiles could reach.

Usage: python benchmarks/racing_loss.py [--trials 19] [--dev-size 100]

Candidates are tables of answers, with known true scores. The race is the product's own, and picks by
macro F1. The loss is the true score of the pick without racing, less that of the pick with it.
"""

import argparse
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from code_prompting.metrics import Tally
from code_prompting.metrics.scores import tally
from code_prompting.optimize.race import Race, Round, winner

LABELS = ("yes", "no", "unknown")
ACCURACY = 0.62
SPREADS = (1, 3, 6, 12)
# The share of the dev problems that a plan near a tenth of the calls of DSPy's random search can afford.
FRUGAL_SHARE = 0.45


@dataclass
class Table:
    """Stands for a candidate, and for its Optuna trial. Its length says nothing of its score."""

    tally: Tally
    true_score: float
    user_attrs: dict[str, int]
    number: int = 0
    last_step: int = 0
    intermediate_values: dict[int, float] = field(default_factory=dict)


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
        Table(
            tally(names[gold], names[given], LABELS, "macro_f1"),
            100 * ndtr(skill),
            {"prompt_tokens": generator.integers(3)},
        )
        for skill, given in zip(skills, np.where(right, gold, wrong), strict=True)
    ]


def run_race(tables: list[Any], race: Race) -> tuple[float, int]:
    """The true score of the pick, and the answers that it took."""
    study: Any = SimpleNamespace(get_trials=lambda deepcopy: tables)
    for number, table in enumerate(tables):
        table.number, table.intermediate_values = number, {}
    for wave in race.waves:
        running = [tables[number] for number in wave]
        for size, _ in race.rounds:
            for table in running:
                table.last_step = size
                table.intermediate_values[size] = float(
                    table.tally.formula(table.tally.counts[:size].sum(axis=0))
                )
            running = [table for table in running if not race.prune(study, table)]
    last = race.rounds[-1].problems
    finalists = [t for t in tables if t.last_step == last]
    chosen = winner((t.intermediate_values[last], t.user_attrs["prompt_tokens"], t.number) for t in finalists)
    return tables[chosen].true_score, sum(table.last_step for table in tables)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=19)
    parser.add_argument("--dev-size", type=int, default=100)
    parser.add_argument("--searches", type=int, default=1000)
    parser.add_argument(
        "--luck", type=float, default=0.4, help="0.4: two prompts disagree on 17%% of problems"
    )
    options = parser.parse_args()
    whole, raced, frugal = (
        Race(options.trials, options.dev_size, prunes=prunes) for prunes in (False, True, True)
    )
    frugal.rounds = [Round(round(size * FRUGAL_SHARE), count) for size, count in raced.rounds]
    print("Simulated, in points, ± a standard error. The gain is over the mean candidate.")
    print("spread | gain, no race | loss, race | loss, frugal race | answers, race | answers, frugal race")
    generator = np.random.default_rng(0)
    for spread in SPREADS:
        rows = []
        for _ in range(options.searches):
            tables = draw_tables(generator, options.trials, options.dev_size, spread, options.luck)
            (best, *others), answers = zip(
                *(run_race(tables, race) for race in (whole, raced, frugal)), strict=True
            )
            gain = best - np.mean([table.true_score for table in tables])
            rows.append([gain, *(best - score for score in others), *answers[1:]])
        cells = (f"{c.mean():.2f} ± {c.std() / np.sqrt(len(c)):.2f}" for c in np.transpose(rows))
        print(spread, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
