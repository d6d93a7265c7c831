"""Scores, as percentages, and their 95% intervals. Nothing here calls a model or reads a file."""

from .intervals import (
    Interval,
    paired_difference,
    rate_difference,
    rate_interval,
    sample_warning,
    score_interval,
    tally_difference,
    tally_interval,
)
from .scores import UNREADABLE, Tally, confusion_matrix, is_correct, score_answers

__all__ = [
    "UNREADABLE",
    "Interval",
    "Tally",
    "confusion_matrix",
    "is_correct",
    "paired_difference",
    "rate_difference",
    "rate_interval",
    "sample_warning",
    "score_answers",
    "score_interval",
    "tally_difference",
    "tally_interval",
]
