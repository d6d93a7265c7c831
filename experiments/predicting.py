"""Work through a table's rows within a budget: answer its questions, or read the facts in its scenarios."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dspy
import polars as pl

from ..models import BudgetExceeded, CallFailed, ModelError
from ..optimize.evaluation import answerer, as_prediction
from ..optimize.parallel import map_in_batches, workers_for
from ..policies import Policy
from ..programs import PolicyProgram
from ..programs.modules import name_of, task_of
from ..programs.policy import expect_problems
from ..signatures.prompt import write_answer
from ..tables.rows import unused_title
from ..tasks import Problem, Table, Task
from .dry_run import Estimate, estimate_by_sample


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
    found, error = _within_budget(lambda row: answerer().one(program, problems[row], task), order, program)
    invalid = dspy.Prediction(answer=None, status="invalid")
    made = [found.get(row, invalid) for row in range(len(table.problems))]
    columns = {
        "answer": [None if one.answer is None else write_answer(one.answer) for one in made],
        "status": [one.status for one in made],
    }
    if any("decided_by" in one for one in made):
        columns |= {name: [one.get(name) or None for one in made] for name in ("decided_by", "follow_up")}
    if explain:
        columns["reasoning"] = [one.get("cot") for one in made]
        columns["check"] = [one.get("check") for one in made]
        columns["missing"] = ["; ".join(one.get("missing") or ()) or None for one in made]
    frame, status = table.frame, dict(Counter(one.status for one in made))
    for name, cells in columns.items():
        frame = frame.with_columns(pl.Series(unused_title(name, frame.columns), cells, dtype=pl.String))
    if error:
        raise PartlyAnswered(str(error), frame, status) from error
    return frame, status


class ReadScenario(NamedTuple):
    """The `note` gives each fact with its words. Unless the `status` is "ok", it says why there are none."""

    status: str
    facts: dict[str, Any]
    note: str
    refused: str = ""


def read_scenarios(program: PolicyProgram, policy: Policy, scenarios: Sequence[str]) -> list[ReadScenario]:
    """The facts in each scenario. If a budget or the server stops the work, those read so far are kept."""
    distinct = list(dict.fromkeys(filter(str.strip, scenarios)))
    found, error = _within_budget(lambda scenario: program.read_facts(policy, scenario), distinct, program)

    def as_row(made: dspy.Prediction) -> ReadScenario:
        if made.status == "stopped":
            return ReadScenario("stopped", {}, str(error or "Stopped at the budget."))
        if made.status != "ok":
            return ReadScenario(made.status, {}, made.get("reason", f"The model's reply was {made.status}."))
        quoted = "; ".join(f'{q["fact"]} is {q["value"]} ("{q["quotation"]}")' for q in made.quotations)
        return ReadScenario("ok", made.facts, quoted, " ".join(made.refused))

    return [as_row(found[text]) if text in found else ReadScenario("ok", {}, "") for text in scenarios]


def estimate_scenarios(program: PolicyProgram, policy: Policy, scenarios: Sequence[str]) -> Estimate:
    """What `read_scenarios` would cost."""
    distinct = list(dict.fromkeys(scenarios))
    return estimate_by_sample(lambda some: read_scenarios(program, policy, some), distinct, len)


def _within_budget(
    ask: Callable[[Any], dspy.Prediction], items: Sequence[Any], program: dspy.Module
) -> tuple[dict[Any, dspy.Prediction], ModelError | None]:
    """Each item's prediction, "stopped" if it was not reached, and the error of a model that stopped working.

    That error is raised instead if no item has a reply, since there is then nothing to keep.
    """
    made = dict.fromkeys(items, dspy.Prediction(answer=None, status="stopped"))

    def work(item: Any) -> None:
        try:
            made[item] = ask(item)
        except CallFailed as failure:
            made[item] = as_prediction(failure)
        except BudgetExceeded:
            pass  # The cache may still hold the replies of later items.

    try:
        map_in_batches(work, items, concurrency=workers_for(program), activity=name_of(program))
    except BudgetExceeded:
        pass  # No further batch fits the budget.
    except ModelError as error:
        if all(one.status in ("stopped", "failed") for one in made.values()):
            raise
        return made, error
    return made, None
