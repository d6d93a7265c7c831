"""Every prediction of a run as one table: a row for each program and problem."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from ..metrics import is_correct
from ..optimize import Evaluation, is_scored
from ..signatures import write_answer

_FROM_PREDICTION = {
    "status": pl.String,
    "cot": pl.String,
    "reply": pl.String,
    "code": pl.String,
    "check": pl.String,
    "reason": pl.String,
    "sources": pl.List(pl.String),
    "missing": pl.List(pl.String),
}
_TEXT_COLUMNS = (
    "program",
    "id",
    "document",
    "scenario",
    "history",
    "question",
    "gold",
    "answer",
    "model_answer",
)
_SCHEMA = {
    **dict.fromkeys(_TEXT_COLUMNS, pl.String),
    "row": pl.Int64,
    "correct": pl.Boolean,
    **_FROM_PREDICTION,
}


def case_table(evaluations: Mapping[str, Evaluation]) -> pl.DataFrame:
    """`row` numbers the problems. `correct` is null where there was no reply to score."""
    rows = (
        {
            "program": name,
            "row": row,
            "id": problem.id,
            **problem.inputs(),
            "gold": _written(problem.answer),
            "answer": _written(prediction.answer),
            "model_answer": _written(prediction.get("model_answer")),
            "correct": is_correct(problem.answer or (), prediction.answer) if is_scored(prediction) else None,
            **{field: prediction.get(field) for field in _FROM_PREDICTION},
        }
        for name, evaluation in evaluations.items()
        for row, (problem, prediction) in enumerate(
            zip(evaluation.problems, evaluation.predictions, strict=True)
        )
    )
    return pl.DataFrame(rows, schema=_SCHEMA)


def _written(answer: Any) -> str | None:
    return None if answer is None else write_answer(answer)
