"""Scores, as percentages, and their 95% intervals. Nothing here calls a model or reads a file."""

from .follow_ups import follow_up_tallies as follow_up_tallies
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
from .scores import (
    UNREADABLE,
    Tally,
    check_rows as check_rows,
    confusion_matrix,
    is_correct,
    mean_tally as mean_tally,
    metric_names as metric_names,
    score_answers,
    tally as tally,
)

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
