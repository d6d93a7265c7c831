"""Measure by seeded simulation how often the 95% interval holds the true difference.

    python benchmarks/interval_coverage.py [--samples 2000] [--table main|small|few] [--document-effect 0.4]
        [--answers balanced skewed spans accuracy]

Two simulated programs answer the same rows. Rows and documents vary in difficulty, and each document
also favours one program. The true difference is the one measured on a very large sample.
"""

import argparse
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from code_prompting.metrics import paired_difference, score_answers

LABELS = ("yes", "no", "unknown")
CLASS_SHARES = {"balanced": (1 / 3, 1 / 3, 1 / 3), "skewed": (0.75, 0.18, 0.07), "accuracy": (1, 0, 0)}
HEADINGS = {
    "balanced": "Macro F1, balanced",
    "skewed": "Macro F1, skewed",
    "spans": "Span F1",
    "accuracy": "Accuracy",
}
# The gold spans, then a right, a partly right and a wrong answer.
SPAN_CASES = (
    (("yes",), ("yes",), ("yes", "no"), ("no",)),
    (("within ten working days",), ("within ten working days",), ("ten days",), ("by post",)),
    (("passport", "utility bill"), ("utility bill", "passport"), ("passport",), None),
    ((), (), ("no",), ("by post",)),
)
SPAN_SHARES = (0.5, 0.35, 0.1, 0.05)
POPULATION_ROWS = 300_000


@dataclass(frozen=True)
class Setting:
    """`answers` is a key of `HEADINGS`. Without `documents`, every row stands alone.

    `lead` and `document_effect` are on a probit scale: 0.25 is worth about 8 points of accuracy.
    """

    answers: str
    rows: int = 200
    documents: int | None = None
    lead: float = 0.25
    document_effect: float = 0.4

    @property
    def labels(self) -> tuple[str, ...]:
        return () if self.answers == "spans" else LABELS

    @property
    def metric(self) -> str:
        return {"spans": "f1", "accuracy": "accuracy"}.get(self.answers, "macro_f1")


def draw_documents(setting: Setting, rng: np.random.Generator) -> np.ndarray:
    """Each row's document. Sizes are log-normal: the largest of 20 is about ten times the smallest."""
    if setting.documents is None:
        return np.arange(setting.rows)
    weights = rng.lognormal(sigma=0.6, size=setting.documents)
    sizes = 1 + rng.multinomial(setting.rows - setting.documents, weights / weights.sum())
    return np.repeat(np.arange(setting.documents), sizes)


def draw_sample(setting: Setting, rng: np.random.Generator) -> tuple[list, list, list, list]:
    """Gold answers, the leading program's, the baseline's, and each row's document."""
    documents = draw_documents(setting, rng)
    ease = 0.5 + rng.normal(0, 0.4, setting.rows)[documents] + rng.normal(0, 0.7, setting.rows)
    lead = setting.lead + rng.normal(0, setting.document_effect, setting.rows)[documents]
    skills = [ease + side * lead / 2 + rng.normal(0, 0.7, setting.rows) for side in (1, -1)]
    if setting.labels:
        gold = rng.choice(3, setting.rows, p=CLASS_SHARES[setting.answers])
        guesses = [
            np.where(skill > 0, gold, (gold + rng.integers(1, 3, setting.rows)) % 3) for skill in skills
        ]
        answers = [[LABELS[index] for index in column] for column in (gold, *guesses)]
    else:
        cases = rng.choice(len(SPAN_CASES), setting.rows, p=SPAN_SHARES)
        grades = [np.zeros_like(cases), *(1 + (skill < 0.2) + (skill < -0.2) for skill in skills)]
        answers = [
            [SPAN_CASES[case][grade] for case, grade in zip(cases, column, strict=True)] for column in grades
        ]
    return answers[0], answers[1], answers[2], documents.tolist()


@cache
def true_difference(population: Setting) -> float:
    if population.lead == 0:
        return 0.0  # The two programs are interchangeable.
    gold, ours, theirs, _ = draw_sample(population, np.random.default_rng(0))
    first, second = (score_answers(gold, answers, population.labels) for answers in (ours, theirs))
    return first[population.metric] - second[population.metric]


def coverage(setting: Setting, samples: int) -> float:
    """The percentage of intervals that hold the true difference."""
    truth = true_difference(replace(setting, rows=POPULATION_ROWS, documents=None))
    rng = np.random.default_rng([setting.rows, setting.documents or 0, setting.lead > 0])
    covered = 0
    for seed in range(samples):
        gold, ours, theirs, documents = draw_sample(setting, rng)
        interval = paired_difference(
            gold, ours, theirs, labels=setting.labels, metric=setting.metric, groups=documents, seed=seed
        )
        covered += interval.low <= truth <= interval.high
    return 100 * covered / samples


def main() -> None:
    sizes = {
        "main": [(200, None), (200, 68), (200, 34), (200, 20), (200, 12)],
        "small": [(200, 8), (200, 4), (100, None), (100, 20), (100, 12), (50, None), (30, None), (10, None)],
        "few": [(200, 20), (200, 12), (200, 8), (200, 4)],
    }
    parser = argparse.ArgumentParser(description="Measure the coverage of the 95% interval by simulation.")
    parser.add_argument("--samples", type=int, default=2000, help="samples for each figure")
    parser.add_argument("--table", choices=sizes, default="main")
    parser.add_argument("--document-effect", type=float, default=Setting.document_effect)
    parser.add_argument("--answers", nargs="+", choices=HEADINGS, default=["balanced", "skewed", "spans"])
    arguments = parser.parse_args()
    print("Each cell: % of intervals that hold the truth / % of equal programs called different\n")
    headings = ["Rows", "Documents", *map(HEADINGS.__getitem__, arguments.answers)]
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for rows, documents in sizes[arguments.table]:
        cells = []
        for answers in arguments.answers:
            setting = Setting(answers, rows, documents, document_effect=arguments.document_effect)
            false_alarms = 100 - coverage(replace(setting, lead=0), arguments.samples)
            cells.append(f"{coverage(setting, arguments.samples):.1f} / {false_alarms:.1f}")
        print(f"| {rows} | {documents or 'not shared'} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
