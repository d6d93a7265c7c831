"""Scores, as percentages, and their 95% intervals. Nothing here calls a model or reads a file."""

from ._bootstrap import Interval
from ._intervals import paired_difference, sample_warning, score_interval
from ._rates import rate_difference, rate_interval
from ._scores import UNREADABLE, confusion_matrix, is_correct, score_answers

__all__ = [
    "UNREADABLE",
    "Interval",
    "confusion_matrix",
    "is_correct",
    "paired_difference",
    "rate_difference",
    "rate_interval",
    "sample_warning",
    "score_answers",
    "score_interval",
]
