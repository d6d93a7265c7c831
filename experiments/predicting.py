"""Answer a table of questions."""

from collections import Counter
from collections.abc import Callable

import dspy
import polars as pl

from ..models import BudgetExceeded, CallFailed, ModelError
from ..optimize import answer_one, as_prediction, is_scored, map_in_batches, workers_for
from ..programs import expect_problems, name_of, task_of
from ..signatures import write_answer
from ..tasks import Problem, Table, Task

_COLUMNS: dict[str, Callable[[dspy.Prediction], str | None]] = {
    "answer": lambda made: None if made.answer is None else write_answer(made.answer),
    "status": lambda made: made.status,
}
_EXPLAINING_COLUMNS: dict[str, Callable[[dspy.Prediction], str | None]] = {
    "reasoning": lambda made: made.get("cot"),
    "check": lambda made: made.get("check"),
    "missing": lambda made: "; ".join(made.get("missing") or ()) or None,
}

_POLICY_COLUMNS: dict[str, Callable[[dspy.Prediction], str | None]] = {
    "decided_by": lambda made: made.get("decided_by") or None,
    "follow_up": lambda made: made.get("follow_up") or None,
}


class PartlyAnswered(ModelError):
    """The model stopped working part of the way. `frame` and `status` are what `predict` had by then."""

    def __init__(self, message: str, frame: pl.DataFrame, status: dict[str, int]) -> None:
        super().__init__(message)
        self.frame, self.status = frame, status


def predict(
    program: dspy.Module, table: Table, *, explain: bool = False
) -> tuple[pl.DataFrame, dict[str, int]]:
    """Answer every row of a table.

    Args:
        program: Any DSPy module that gives an `answer`, with its model set. Its `task` says what answers
            look like; without one they are yes, no and unknown.
        table: What `read_table` gives.
        explain: Add the columns `reasoning`, `check` and `missing` too.

    Returns:
        The table with `answer` and `status` added, and how many rows have each status. A row that cannot be
        read is "invalid", and one that the budget left unanswered is "stopped". If the table already has one
        of our columns, ours is named `predicted_answer` or the like.

    Raises:
        PartlyAnswered: The server died after some rows were answered. The error holds those rows.

    Example:
        >>> frame, status = predict(load_program("run/checked.json"), read_table("questions.csv"))
    """
    problems = {row: found for row, found in enumerate(table.problems) if isinstance(found, Problem)}
    made = [
        dspy.Prediction(answer=None, status="stopped" if row in problems else "invalid")
        for row in range(len(table.problems))
    ]

    task = task_of(program) or Task()
    expect_problems(program, list(problems.values()))

    def answer(row: int) -> None:
        try:
            made[row] = answer_one(program, problems[row], task)
        except CallFailed as failure:
            made[row] = as_prediction(failure)
        except BudgetExceeded:
            pass  # The cache may still hold the replies of later rows.

    # Questions about one document go together, so that the server can reuse their common start.
    order = sorted(problems, key=lambda row: problems[row].document)
    try:
        map_in_batches(answer, order, concurrency=workers_for(program), activity=name_of(program))
    except BudgetExceeded:
        pass  # No further batch fits the budget.
    except ModelError as error:
        if any(is_scored(made[row]) and made[row].status != "stopped" for row in problems):
            raise PartlyAnswered(str(error), *_with_answers(table.frame, made, explain)) from error
        raise
    return _with_answers(table.frame, made, explain)


def _with_answers(
    frame: pl.DataFrame, made: list[dspy.Prediction], explain: bool
) -> tuple[pl.DataFrame, dict[str, int]]:
    columns = _COLUMNS | (_POLICY_COLUMNS if any("decided_by" in one for one in made) else {})
    for name, cell in (columns | _EXPLAINING_COLUMNS if explain else columns).items():
        while name in (column.strip().casefold() for column in frame.columns):
            name = f"predicted_{name}"
        frame = frame.with_columns(pl.Series(name, list(map(cell, made)), dtype=pl.String))
    return frame, dict(Counter(one.status for one in made))
