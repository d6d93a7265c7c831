"""Evaluate a program, and search for its demonstrations."""

from .evaluation import Evaluation, evaluate
from .examples import example_metric
from .search import DemoSearch

__all__ = ["DemoSearch", "Evaluation", "evaluate", "example_metric"]
