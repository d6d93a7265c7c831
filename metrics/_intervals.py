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
    """One program's score. `groups` names each row's document; without it rows are independent.

    Args:
        gold, predicted, labels: As for `score_answers`.
        metric: The name of one of the scores that `score_answers` gives.
        groups: Rows of one group are resampled together.
        seed: Decides the resamples.
    """
    number_documents(groups, len(gold))  # Refuses a wrong number of groups.
    return tally_interval(tally(gold, predicted, labels, metric), groups=groups, seed=seed)


def tally_interval(scored: Tally, *, groups: Sequence[Hashable] | None = None, seed: int = 0) -> Interval:
    """As `score_interval`, for any of the metrics that `Task.tallies` gives."""
    documents = _documents_of(scored, groups)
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

    Args:
        gold, predicted, labels, metric, groups, seed: As for `score_interval`.
        baseline: The other program's answer for each row.
    """
    ours, theirs = (tally(gold, answers, labels, metric) for answers in (predicted, baseline))
    number_documents(groups, len(gold))  # Refuses a wrong number of groups.
    return tally_difference(ours, theirs, groups=groups, seed=seed)


def tally_difference(
    ours: Tally, theirs: Tally, *, groups: Sequence[Hashable] | None = None, seed: int = 0
) -> Interval:
    """As `paired_difference`, for two programs' tallies of one metric on the same problems."""

    def difference(totals: np.ndarray) -> np.ndarray:
        our_totals, their_totals = np.split(totals, 2, axis=-1)
        return ours.formula(our_totals) - theirs.formula(their_totals)

    win, loss = np.concatenate([ours.hit, theirs.miss]), np.concatenate([ours.miss, theirs.hit])
    documents = _documents_of(ours, groups)
    counts = np.hstack([ours.counts, theirs.counts])
    centre, margin = centre_and_margin(counts, difference, (win, loss), documents, seed)
    if _disagreements(ours, theirs) < _DECISIVE_ROWS:
        margin = max(margin, abs(centre) + 100 / max(1, len(ours.rows)))  # Reach one row's worth past zero.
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


def _documents_of(scored: Tally, groups: Sequence[Hashable] | None) -> np.ndarray:
    """A number for the document of each row that the metric covers."""
    if groups is None:
        return scored.rows
    return number_documents(groups, max(len(groups), scored.rows.max(initial=-1) + 1))[scored.rows]


def _disagreements(ours: Tally, theirs: Tally) -> int:
    return int((ours.counts != theirs.counts).any(axis=1).sum())
