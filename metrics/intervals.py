"""95% intervals from a bootstrap over documents, and when they should not be trusted.

The bootstrap's percentiles are too close together when documents are few, and coincide when the
programs never disagree. So only its standard error is used, with Student's t and a few imaginary rows.
docs/reference/intervals.md gives the method.
"""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ..support import InputError
from .scores import Answer, Formula, Tally, tally

# With fewer rows or documents, coverage drifts from 95% (see benchmarks/interval_coverage.py).
_TRUSTED_ROWS, _TRUSTED_GROUPS = 100, 12
# Five wins out of five happen by chance, for one side or the other, more than 5% of the time.
_DECISIVE_ROWS = 6
_RESAMPLES = 1000
_DRAWS_AT_ONCE = 500_000

# The name of each row's document, or None if the rows are independent.
Groups = Sequence[Hashable] | None
Counts = Sequence[Sequence[tuple[int, int]]]


class Interval(NamedTuple):
    """A score or a difference as measured, and the ends of its 95% interval."""

    value: float
    low: float
    high: float


def score_interval(
    gold: Sequence[Answer],
    predicted: Sequence[Answer | None],
    *,
    labels: Sequence[str],
    metric: str,
    groups: Groups = None,
    seed: int = 0,
) -> Interval:
    """One program's score. `groups` names each row's document; without it rows are independent.

    Args:
        gold, predicted, labels: As for `score_answers`.
        metric: The name of one of the scores that `score_answers` gives.
        groups: Rows of one group are resampled together.
        seed: Decides the resamples.
    """
    _check_groups(groups, len(gold))
    return tally_interval(tally(gold, predicted, labels, metric), groups=groups, seed=seed)


def tally_interval(scored: Tally, *, groups: Groups = None, seed: int = 0) -> Interval:
    """As `score_interval`, for any of the metrics that `Task.tallies` gives."""
    documents = _documents_of(scored, groups)
    imaginary = [scored.hit, scored.miss] * 2  # Agresti and Coull's two successes and two failures.
    centre, margin = _centre_and_margin(scored.counts, scored.formula, imaginary, documents, seed)
    return _clipped_interval(scored.score(), centre - margin, centre + margin, lowest=0.0)


def paired_difference(
    gold: Sequence[Answer],
    predicted: Sequence[Answer | None],
    baseline: Sequence[Answer | None],
    *,
    labels: Sequence[str],
    metric: str,
    groups: Groups = None,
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
    _check_groups(groups, len(gold))
    return tally_difference(ours, theirs, groups=groups, seed=seed)


def tally_difference(ours: Tally, theirs: Tally, *, groups: Groups = None, seed: int = 0) -> Interval:
    """As `paired_difference`, for two programs' tallies of one metric on the same problems."""

    def difference(totals: np.ndarray) -> np.ndarray:
        our_totals, their_totals = np.split(totals, 2, axis=-1)
        return ours.formula(our_totals) - theirs.formula(their_totals)

    win, loss = np.concatenate([ours.hit, theirs.miss]), np.concatenate([ours.miss, theirs.hit])
    documents = _documents_of(ours, groups)
    counts = np.hstack([ours.counts, theirs.counts])
    centre, margin = _centre_and_margin(counts, difference, (win, loss), documents, seed)
    if (ours.counts != theirs.counts).any(axis=1).sum() < _DECISIVE_ROWS:
        margin = max(margin, abs(centre) + 100 / max(1, len(ours.rows)))  # Reach one row's worth past zero.
    return _clipped_interval(ours.score() - theirs.score(), centre - margin, centre + margin, lowest=-100.0)


def sample_warning(rows: int, groups: int) -> str | None:
    """Why an interval from `rows` rows on `groups` documents should not be trusted, if it should not."""
    too_small = "The sample is too small to trust the interval: it takes at least"
    if rows < _TRUSTED_ROWS:
        return f"{too_small} {_TRUSTED_ROWS} rows, and this has {rows}."
    if groups == 1:
        return "All rows share one document, so the interval says nothing about other documents."
    if groups < _TRUSTED_GROUPS:
        return f"{too_small} {_TRUSTED_GROUPS} documents, and this has {groups}."
    return None


def rate_interval(counts: Counts, *, groups: Groups = None, seed: int = 0) -> Interval:
    """The mean of the kinds' rates, as a percentage. Whole rows, or whole `groups`, are resampled.

    Args:
        counts: For each row, a pair (events, trials) for each kind of trial. Every kind needs a trial in some
            row.
        groups, seed: As for `score_interval`.
    """
    return tally_interval(_rate_tally(counts, groups), groups=groups, seed=seed)


def rate_difference(counts: Counts, baseline: Counts, *, groups: Groups = None, seed: int = 0) -> Interval:
    """One rate minus another. The rows are paired, and the trials within them need not be.

    Args:
        counts, groups, seed: As for `rate_interval`.
        baseline: The counts of the rate that is subtracted, for the same rows.
    """
    ours, theirs = _rate_tally(counts, groups), _rate_tally(baseline, groups)
    return tally_difference(ours, theirs, groups=groups, seed=seed)


def _rate_tally(counts: Counts, groups: Groups) -> Tally:
    _check_groups(groups, len(counts))
    rows = np.array(counts, dtype=float).reshape(len(counts), -1)
    # Two rows of the usual size: one in which every trial is an event, and one in which none is.
    trials = rows[:, 1::2].mean(axis=0)
    hit, miss = (np.column_stack([events, trials]).ravel() for events in (trials, 0 * trials))
    return Tally(np.arange(len(rows)), rows, _rate, hit, miss)


def _rate(totals: np.ndarray) -> np.ndarray:
    return 100 * (totals[..., 0::2] / totals[..., 1::2]).mean(axis=-1)


def _clipped_interval(value: float, low: float, high: float, *, lowest: float) -> Interval:
    return Interval(value, max(lowest, min(low, value)), min(100.0, max(high, value)))


def _check_groups(groups: Groups, rows: int) -> None:
    if groups is not None and len(groups) != rows:
        raise InputError(f"There are {rows} rows but {len(groups)} groups. Name one group for each row.")


def _documents_of(scored: Tally, groups: Groups) -> np.ndarray:
    """A number for the document of each row that the metric covers."""
    if groups is None:
        return scored.rows
    _check_groups(groups, max(len(groups), scored.rows.max(initial=-1) + 1))
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(group, len(numbers)) for group in groups])[scored.rows]


def _centre_and_margin(
    counts: np.ndarray, formula: Formula, imaginary: Sequence[np.ndarray], documents: np.ndarray, seed: int
) -> tuple[float, float]:
    """The interval's centre and half-width.

    The `imaginary` rows, half good and half bad, stand for outcomes that the sample happened to miss. They
    draw the centre in and add their own variance, as in an adjusted Wald interval.
    """
    from scipy.special import stdtrit  # Slow to import.

    if len(counts) < 2:
        return 0.0, math.inf
    added = np.sum(imaginary, axis=0)
    totals = counts.sum(axis=0) + added
    centre = float(formula(totals))
    imaginary_variance = sum((formula(totals - row) - centre) ** 2 for row in imaginary)
    rng = np.random.default_rng(seed)

    def margin(units: np.ndarray) -> float:
        sizes = np.bincount(units)
        # Kish's effective number: a few large documents count as few, however many small ones there are.
        effective = sizes.sum() ** 2 / (sizes**2).sum()
        resampled = formula(_resampled_totals(counts, units, rng) + added)
        variance = resampled.var() * effective / (effective - 1) + imaginary_variance
        return float(stdtrit(effective - 1, 0.975) * math.sqrt(variance))

    names, documents = np.unique(documents, return_inverse=True)
    by_document = margin(documents) if len(names) > 1 else 0.0
    # A handful of documents can agree by luck, so the spread between rows is a floor.
    by_row = margin(np.arange(len(counts))) if len(names) < _TRUSTED_GROUPS else 0.0
    return centre, max(by_document, by_row)


def _resampled_totals(counts: np.ndarray, units: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The summed counts of each resample, drawing whole units with replacement."""
    size = int(units.max()) + 1
    by_unit = np.zeros((size, counts.shape[1]))
    np.add.at(by_unit, units, counts)
    batch = max(1, _DRAWS_AT_ONCE // size)
    totals = []
    for done in range(0, _RESAMPLES, batch):
        resamples = min(batch, _RESAMPLES - done)
        # Each resample draws from its own range of numbers, so that one bincount serves them all.
        drawn = rng.integers(size, size=(resamples, size)) + size * np.arange(resamples)[:, None]
        totals.append(np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape) @ by_unit)
    return np.vstack(totals)
