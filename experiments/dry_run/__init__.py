"""Dry runs: rehearse the real job with a stand-in for its models, and add up what it would have sent."""

from .estimates import (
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
]
