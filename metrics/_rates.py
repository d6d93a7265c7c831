"""Intervals for a rate, where each row holds several trials that are not independent."""

from collections.abc import Hashable, Sequence

import numpy as np

from ._bootstrap import Interval, centre_and_margin, clipped_interval, number_documents

Counts = Sequence[Sequence[tuple[int, int]]]


def rate_interval(counts: Counts, *, groups: Sequence[Hashable] | None = None, seed: int = 0) -> Interval:
    """The mean of the kinds' rates, as a percentage. Whole rows, or whole `groups`, are resampled.

    Args:
        counts: For each row, a pair (events, trials) for each kind of trial. Every kind needs a trial in some
            row.
        groups, seed: As for `score_interval`.
    """
    rows = _as_rows(counts)
    documents = number_documents(groups, len(rows))
    centre, margin = centre_and_margin(rows, _rate, [*_extreme_rows(rows)] * 2, documents, seed)
    return clipped_interval(float(_rate(rows.sum(axis=0))), centre - margin, centre + margin, lowest=0.0)


def rate_difference(
    counts: Counts, baseline: Counts, *, groups: Sequence[Hashable] | None = None, seed: int = 0
) -> Interval:
    """One rate minus another. The rows are paired, and the trials within them need not be.

    Args:
        counts, groups, seed: As for `rate_interval`.
        baseline: The counts of the rate that is subtracted, for the same rows.
    """

    def difference(totals: np.ndarray) -> np.ndarray:
        our_totals, their_totals = np.split(totals, 2, axis=-1)
        return _rate(our_totals) - _rate(their_totals)

    ours, theirs = _as_rows(counts), _as_rows(baseline)
    rows = np.hstack([ours, theirs])
    imaginary = list(np.hstack([_extreme_rows(ours), _extreme_rows(theirs)[::-1]]))
    centre, margin = centre_and_margin(rows, difference, imaginary, number_documents(groups, len(rows)), seed)
    return clipped_interval(
        float(difference(rows.sum(axis=0))), centre - margin, centre + margin, lowest=-100.0
    )


def _as_rows(counts: Counts) -> np.ndarray:
    return np.array(counts, dtype=float).reshape(len(counts), -1)


def _rate(totals: np.ndarray) -> np.ndarray:
    return 100 * (totals[..., 0::2] / totals[..., 1::2]).mean(axis=-1)


def _extreme_rows(rows: np.ndarray) -> np.ndarray:
    """Two rows of the usual size: one in which every trial is an event, and one in which none is."""
    trials = rows[:, 1::2].mean(axis=0)
    return np.array([np.column_stack([events, trials]).ravel() for events in (trials, 0 * trials)])
