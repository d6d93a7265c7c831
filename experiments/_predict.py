"""Answer a table of questions."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dspy
import polars as pl

from ..models import BudgetExceeded
from ..optimize import as_prediction, concurrency_of, evaluate, map_calls
from ..programs import Program
from ..signatures import write_answer
from ..tasks import Problem, Table
from ._evaluate import models_of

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

    A row that cannot be read has the status "invalid", and one that the budget left unanswered "stopped".
    A column that the table already has is kept, and ours is named `predicted_answer` or the like.
    `explain` adds `reasoning`, `check` and `missing`.
    """
    answered = iter(_answer(program, [row for row in table.problems if isinstance(row, Problem)]))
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


def _answer(program: Program, problems: Sequence[Problem]) -> list[dspy.Prediction]:
    """A batch is all translated before any of it is answered, so under a budget batches start small."""
    budgeted = any(model.ledger.has_budget for model in models_of(program))
    made: list[dspy.Prediction] = []
    try:
        while (done := len(made)) < len(problems):
            batch = problems[done : done + done // 2 + 1] if budgeted else problems
            activity = f"{program.name}, from row {done + 1:,} of {len(problems):,}" if budgeted else ""
            made += evaluate(program, batch, activity=activity).predictions
    except BudgetExceeded:
        rest = map_calls(
            partial(_answer_if_affordable, program),
            problems[len(made) :],
            concurrency=concurrency_of(program, "answer"),
            activity="At the budget: looking for cached replies",
        )
        made += map(as_prediction, rest)
    return made


def _answer_if_affordable(program: Program, problem: Problem) -> dspy.Prediction:
    """The cache may hold this row's replies, from the batch that was cut short or from an earlier run."""
    try:
        return program(**problem.inputs())
    except BudgetExceeded:
        return dspy.Prediction(answer=None, status="stopped")
