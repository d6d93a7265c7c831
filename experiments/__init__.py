"""Whole jobs, each of which writes a run folder."""

from ..results import Run
from .ablations import ablate
from .comparing import compare, compile_program
from .curves import curve
from .dry_run import (
    Estimate,
    estimate,
    estimate_ablate,
    estimate_answers,
    estimate_compare,
    estimate_compile,
    estimate_curve,
    estimate_probe,
    estimate_reproduce,
)
from .evaluating import evaluate_program, score_replies
from .planning import Settings
from .predicting import PartlyAnswered, predict
from .probing import probe
from .reproducing import reproduce

__all__ = [
    "Estimate",
    "estimate",
    "estimate_ablate",
    "estimate_answers",
    "estimate_compare",
    "estimate_compile",
    "estimate_curve",
    "estimate_probe",
    "estimate_reproduce",
    "PartlyAnswered",
    "Run",
    "Settings",
    "ablate",
    "compare",
    "compile_program",
    "curve",
    "evaluate_program",
    "predict",
    "probe",
    "reproduce",
    "score_replies",
]
