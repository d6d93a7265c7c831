"""Whole jobs, each of which writes a run folder."""

from ._compare import compare, compile_program
from ._evaluate import (
    evaluate_program,
    problems_of as problems_of,
    problems_to_evaluate as problems_to_evaluate,
)
from ._predict import PartlyAnswered, predict
from ._run import (
    MANIFEST as MANIFEST,
    PREDICTIONS as PREDICTIONS,
    REPORT as REPORT,
    RESULTS as RESULTS,
    Run,
    read_manifest as read_manifest,
    remove_report as remove_report,
    report_folders as report_folders,
)
from ._score import score_replies
from ._settings import Settings
from ._verdict import METRIC_NAMES as METRIC_NAMES
from .studies import ablate, curve, probe, reproduce

# The dry run is being rebuilt on the real pipeline.
estimate_ablate = estimate_answers = estimate_compare = estimate_compile = NotImplemented
estimate_curve = estimate_probe = estimate_reproduce = NotImplemented

__all__ = [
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
