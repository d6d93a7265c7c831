"""Evaluate a program, and search for its demonstrations."""

from ._candidates import Setting as Setting, build_program as build_program, fits_context as fits_context
from ._evaluate import (
    Evaluation,
    as_prediction as as_prediction,
    concurrency_of as concurrency_of,
    evaluate,
    is_scored as is_scored,
    respond_all as respond_all,
    show_all as show_all,
)
from ._optimizer import DemoSearch, pool_size as pool_size
from ._parallel import map_calls as map_calls
from ._pool import (
    ATTEMPTS_PER_TRACE as ATTEMPTS_PER_TRACE,
    SHORTEST as SHORTEST,
    Pool as Pool,
    group_by_class as group_by_class,
    require_replies as require_replies,
)
from ._race import plan_rounds as plan_rounds
from ._space import (
    MOST_PER_CLASS as MOST_PER_CLASS,
    TRANSLATOR_COUNTS as TRANSLATOR_COUNTS,
    TRANSLATOR_SEEDS as TRANSLATOR_SEEDS,
    Space as Space,
)

__all__ = ["DemoSearch", "Evaluation", "evaluate"]
