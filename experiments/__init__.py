"""Whole jobs, each of which writes a run folder."""

from ._compare import compare, compile_program
from ._estimate import Estimate, estimate_answers, estimate_compare, estimate_compile, estimate_search
from ._evaluate import evaluate_program
from ._predict import predict
from ._run import Run
from ._score import score_replies
from ._settings import Settings

__all__ = [
    "Estimate",
    "Run",
    "Settings",
    "compare",
    "compile_program",
    "estimate_answers",
    "estimate_compare",
    "estimate_compile",
    "estimate_search",
    "evaluate_program",
    "predict",
    "score_replies",
]
