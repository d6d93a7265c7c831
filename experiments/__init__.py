"""Whole jobs, each of which writes a run folder."""

from ._ablate import ablate
from ._compare import compare, compile_program
from ._curve import curve
from ._estimate import Estimate, estimate_answers, estimate_compare, estimate_compile
from ._evaluate import evaluate_program
from ._predict import predict
from ._probe import probe
from ._reproduce import reproduce
from ._run import Run
from ._score import score_replies
from ._settings import Settings
from ._study_estimate import estimate_ablate, estimate_curve, estimate_probe, estimate_reproduce

__all__ = [
    "Estimate",
    "Run",
    "Settings",
    "ablate",
    "compare",
    "compile_program",
    "curve",
    "estimate_ablate",
    "estimate_answers",
    "estimate_compare",
    "estimate_compile",
    "estimate_curve",
    "estimate_probe",
    "estimate_reproduce",
    "evaluate_program",
    "predict",
    "probe",
    "reproduce",
    "score_replies",
]
