"""Answer a table of questions."""

from collections import Counter
from collections.abc import Iterator, Sequence

import dspy
import polars as pl

from ..models import ModelError
from ..optimize.evaluation import answer_one, as_prediction
from ..programs.modules import name_of, task_of
from ..programs.policy import expect_problems
from ..signatures.prompt import write_answer
from ..tasks import Problem, Table, Task
from .scenarios import within_budget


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
    """
    problems = {row: found for row, found in enumerate(table.problems) if isinstance(found, Problem)}
    task = task_of(program) or Task()
    expect_problems(program, list(problems.values()))
    # Questions about one document go together, so that the server can reuse their common start.
    order = sorted(problems, key=lambda row: problems[row].document)
    found, error = within_budget(
        lambda row: answer_one(program, problems[row], task), order, program, name_of(program)
    )
    made = [dspy.Prediction(answer=None, status="invalid")] * len(table.problems)
    for row, result in zip(order, found, strict=True):
        made[row] = (
            dspy.Prediction(answer=None, status="stopped") if result is None else as_prediction(result)
        )
    frame, status = table.frame, dict(Counter(one.status for one in made))
    for name, cells in _columns(made, explain):
        while name in (column.strip().casefold() for column in frame.columns):
            name = f"predicted_{name}"
        frame = frame.with_columns(pl.Series(name, cells, dtype=pl.String))
    if error:
        raise PartlyAnswered(str(error), frame, status) from error
    return frame, status


def _columns(made: Sequence[dspy.Prediction], explain: bool) -> Iterator[tuple[str, list[str | None]]]:
    yield "answer", [None if one.answer is None else write_answer(one.answer) for one in made]
    yield "status", [one.status for one in made]
    if any("decided_by" in one for one in made):
        yield "decided_by", [one.get("decided_by") or None for one in made]
        yield "follow_up", [one.get("follow_up") or None for one in made]
    if explain:
        yield "reasoning", [one.get("cot") for one in made]
        yield "check", [one.get("check") for one in made]
        yield "missing", ["; ".join(one.get("missing") or ()) or None for one in made]
