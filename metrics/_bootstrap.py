"""95% intervals from a bootstrap over documents.

The bootstrap's percentiles are too close together when documents are few, and coincide when the
programs never disagree. So only its standard error is used, with Student's t and a few imaginary rows.
docs/reference/intervals.md gives the method and its measured coverage.
"""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ..support import InputError
from ._tallies import Formula

# With fewer documents, coverage drifts from 95% (see benchmarks/interval_coverage.py).
TRUSTED_GROUPS = 12

_RESAMPLES = 1000
_DRAWS_AT_ONCE = 500_000


class Interval(NamedTuple):
    """A score or a difference as measured, and the ends of its 95% interval."""

    value: float
    low: float
    high: float


def clipped_interval(value: float, low: float, high: float, *, lowest: float) -> Interval:
    return Interval(value, max(lowest, min(low, value)), min(100.0, max(high, value)))


def number_documents(groups: Sequence[Hashable] | None, rows: int) -> np.ndarray:
    if groups is None:
        return np.arange(rows)
    if len(groups) != rows:
        raise InputError(f"There are {rows} rows but {len(groups)} groups. Name one group for each row.")
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(group, len(numbers)) for group in groups])


def centre_and_margin(
    counts: np.ndarray,
    formula: Formula,
    imaginary: Sequence[np.ndarray],
    documents: np.ndarray,
    seed: int,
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
    by_row = margin(np.arange(len(counts))) if len(names) < TRUSTED_GROUPS else 0.0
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
