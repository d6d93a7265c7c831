"""Evaluate a program, and search for its demonstrations."""

from ._evaluate import Evaluation, evaluate
from ._optimizer import DemoSearch

__all__ = ["DemoSearch", "Evaluation", "evaluate"]
