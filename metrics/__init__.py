"""Scores, as percentages, and their 95% intervals. Nothing here calls a model or reads a file."""

from ._bootstrap import Interval
from ._follow_ups import follow_up_tallies as follow_up_tallies
from ._intervals import paired_difference, sample_warning, score_interval, tally_difference, tally_interval
from ._rates import rate_difference, rate_interval
from ._scores import UNREADABLE, confusion_matrix, is_correct, score_answers
from ._tallies import (
    Tally,
    check_rows as check_rows,
    mean_tally as mean_tally,
    metric_names as metric_names,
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
