"""Work through many rows within a budget: the scenarios of a table that a policy decides, or any others."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import dspy

from ..models import BudgetExceeded, CallFailed, ModelError
from ..optimize.evaluation import workers_for
from ..optimize.parallel import map_in_batches
from ..policies import Policy
from ..programs import PolicyProgram
from .dry_run import Estimate, estimate_by_sample

Item = TypeVar("Item")
Result = TypeVar("Result")


class ReadScenario(NamedTuple):
    """The `note` gives each fact with its words. Unless the `status` is "ok", it says why there are none."""

    status: str
    facts: dict[str, Any]
    note: str
    refused: str = ""


def within_budget(
    function: Callable[[Item], Result], items: Sequence[Item], program: dspy.Module, activity: str
) -> tuple[list[Result | CallFailed | None], ModelError | None]:
    """The result for each item, or None if it was not reached, and the error of a model that stopped working.

    That error is raised instead if no item has a result, since there is then nothing to keep.
    """
    results: list[Any] = [None] * len(items)

    def work(place: int) -> None:
        try:
            results[place] = function(items[place])
        except CallFailed as failure:
            results[place] = failure
        except BudgetExceeded:
            pass  # The cache may still hold the replies of later items.

    try:
        map_in_batches(work, range(len(items)), concurrency=workers_for(program), activity=activity)
    except BudgetExceeded:
        pass  # No further batch fits the budget.
    except ModelError as error:
        if all(result is None or isinstance(result, CallFailed) for result in results):
            raise
        return results, error
    return results, None


def read_scenarios(program: PolicyProgram, policy: Policy, scenarios: Sequence[str]) -> list[ReadScenario]:
    """The facts in each scenario. If a budget or the server stops the work, those read so far are kept."""
    distinct = list(dict.fromkeys(filter(str.strip, scenarios)))
    results, error = within_budget(
        lambda scenario: program.read_facts(policy, scenario), distinct, program, "reading scenarios"
    )
    read = {scenario: _as_row(made, error) for scenario, made in zip(distinct, results, strict=True)}
    return [read.get(scenario) or ReadScenario("ok", {}, "") for scenario in scenarios]


def estimate_scenarios(program: PolicyProgram, policy: Policy, scenarios: Sequence[str]) -> Estimate:
    """What `read_scenarios` would cost."""
    distinct = list(dict.fromkeys(scenarios))
    return estimate_by_sample(lambda some: read_scenarios(program, policy, some), distinct, len)


def _as_row(made: dspy.Prediction | CallFailed | None, error: ModelError | None) -> ReadScenario:
    if made is None:
        return ReadScenario("stopped", {}, str(error or "Stopped at the budget."))
    if isinstance(made, CallFailed):
        return ReadScenario("failed", {}, str(made))
    if made.status != "ok":
        return ReadScenario(made.status, {}, f"The model's reply was {made.status}.")
    quoted = "; ".join(f'{q["fact"]} is {q["value"]} ("{q["quotation"]}")' for q in made.quotations)
    return ReadScenario("ok", made.facts, quoted, " ".join(made.refused))
