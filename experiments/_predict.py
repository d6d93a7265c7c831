"""Answer a table of questions."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import dspy
import polars as pl

from ..optimize import evaluate
from ..programs import Program
from ..signatures._prompt import write_answer
from ..tasks import Problem, Table

_COLUMNS: dict[str, Callable[[dspy.Prediction], str | None]] = {
    "answer": lambda made: None if made.answer is None else write_answer(made.answer),
    "status": lambda made: made.status,
}
_EXPLAINING_COLUMNS: dict[str, Callable[[dspy.Prediction], str | None]] = {
    "reasoning": lambda made: made.get("cot"),
    "check": lambda made: made.get("check"),
    "missing": lambda made: "; ".join(made.get("missing") or ()) or None,
}


def predict(program: Program, table: Table, *, explain: bool = False) -> tuple[pl.DataFrame, dict[str, int]]:
    """The table with `answer` and `status` added, and how many rows have each status.

    A row that cannot be read has the status "invalid". A column that the table already has is kept, and
    ours is named `predicted_answer` or the like. `explain` adds `reasoning`, `check` and `missing`.
    """
    answered = iter(
        evaluate(program, [row for row in table.problems if isinstance(row, Problem)]).predictions
    )
    invalid = dspy.Prediction(answer=None, status="invalid")
    predictions: list[Any] = [
        next(answered) if isinstance(row, Problem) else invalid for row in table.problems
    ]
    frame = table.frame
    for name, cell in (_COLUMNS | _EXPLAINING_COLUMNS if explain else _COLUMNS).items():
        while name in (column.strip().casefold() for column in frame.columns):
            name = f"predicted_{name}"
        frame = frame.with_columns(pl.Series(name, list(map(cell, predictions)), dtype=pl.String))
    return frame, dict(Counter(made.status for made in predictions))
