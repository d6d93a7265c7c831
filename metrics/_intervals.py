"""95% intervals for a score and for a paired difference, and when they should not be trusted."""

from collections.abc import Hashable, Sequence

import numpy as np

from ._bootstrap import TRUSTED_GROUPS, Interval, centre_and_margin, clipped_interval, number_documents
from ._tallies import Answer, Tally, tally

# With fewer rows, coverage drifts from 95% (see benchmarks/interval_coverage.py).
_TRUSTED_ROWS = 100

# Five wins out of five happen by chance, for one side or the other, more than 5% of the time.
_DECISIVE_ROWS = 6


def score_interval(
    gold: Sequence[Answer],
    predicted: Sequence[Answer | None],
    *,
    labels: Sequence[str],
    metric: str,
    groups: Sequence[Hashable] | None = None,
    seed: int = 0,
) -> Interval:
    """One program's score. `groups` names each row's document; without it rows are independent."""
    scored = tally(gold, predicted, labels, metric)
    documents = number_documents(groups, len(gold))[scored.rows]
    imaginary = [scored.hit, scored.miss] * 2  # Agresti and Coull's two successes and two failures.
    centre, margin = centre_and_margin(scored.counts, scored.formula, imaginary, documents, seed)
    return clipped_interval(scored.score(), centre - margin, centre + margin, lowest=0.0)


def paired_difference(
    gold: Sequence[Answer],
    predicted: Sequence[Answer | None],
    baseline: Sequence[Answer | None],
    *,
    labels: Sequence[str],
    metric: str,
    groups: Sequence[Hashable] | None = None,
    seed: int = 0,
) -> Interval:
    """The score of `predicted` minus that of `baseline` on the same rows.

    An interval that holds 0 means no detectable difference. It allows for the choice of rows and
    documents, not for another search or seed, nor for making many comparisons. See `sample_warning`.
    """
    ours, theirs = (tally(gold, answers, labels, metric) for answers in (predicted, baseline))

    def difference(totals: np.ndarray) -> np.ndarray:
        our_totals, their_totals = np.split(totals, 2, axis=-1)
        return ours.formula(our_totals) - theirs.formula(their_totals)

    win, loss = np.concatenate([ours.hit, theirs.miss]), np.concatenate([ours.miss, theirs.hit])
    documents = number_documents(groups, len(gold))[ours.rows]
    counts = np.hstack([ours.counts, theirs.counts])
    centre, margin = centre_and_margin(counts, difference, (win, loss), documents, seed)
    if _disagreements(ours, theirs) < _DECISIVE_ROWS:
        margin = max(margin, abs(centre) + 100 / len(gold))  # Reach one row's worth past zero.
    return clipped_interval(ours.score() - theirs.score(), centre - margin, centre + margin, lowest=-100.0)


def sample_warning(rows: int, groups: int) -> str | None:
    """Why an interval from `rows` rows on `groups` documents should not be trusted, if it should not."""
    if rows < _TRUSTED_ROWS:
        return (
            f"The sample is too small to trust the interval: it takes at least {_TRUSTED_ROWS} rows, "
            f"and this has {rows}."
        )
    if groups == 1:
        return "All rows share one document, so the interval says nothing about other documents."
    if groups < TRUSTED_GROUPS:
        return (
            f"The sample is too small to trust the interval: it takes at least {TRUSTED_GROUPS} documents, "
            f"and this has {groups}."
        )
    return None


def _disagreements(ours: Tally, theirs: Tally) -> int:
    return int((ours.counts != theirs.counts).any(axis=1).sum())
