"""Evaluate a program, and search for its demonstrations."""

from .evaluation import (
    Evaluation,
    answer_one as answer_one,
    as_prediction as as_prediction,
    evaluate,
    is_scored as is_scored,
    slots_for as slots_for,
    workers_for as workers_for,
)
from .examples import as_examples as as_examples, example_metric
from .parallel import map_calls as map_calls, map_in_batches as map_in_batches
from .pool import (
    SHORTEST as SHORTEST,
    Pool as Pool,
    pool_size as pool_size,
    require_replies as require_replies,
)
from .search import DemoSearch
from .space import Setting as Setting, build_program as build_program, fits_context as fits_context

__all__ = ["DemoSearch", "Evaluation", "evaluate", "example_metric"]
