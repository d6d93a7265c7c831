"""Has a model read the facts in a table's `scenario` column, so that a policy file can decide its rows."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ._estimating import print_estimate
from ._inputs import Flags, policy_program_from
from ._running import calling_models

if TYPE_CHECKING:
    from ..policies import Policy


class ReadScenario(NamedTuple):
    """Unless the `status` is "ok", there are no facts, and the `note` says why."""

    status: str
    facts: dict[str, object]
    note: str


def estimate_scenarios(policy: Policy, scenarios: list[str], flags: Flags) -> None:
    """Print what `read_scenarios` would cost."""
    from ..experiments import estimate_by_sample

    program = policy_program_from(policy, flags)
    distinct = list(dict.fromkeys(scenarios))
    found = estimate_by_sample(lambda some: [program.read_facts(policy, s) for s in some], distinct, len)
    print_estimate(found, flags)


def read_scenarios(policy: Policy, scenarios: list[str], flags: Flags) -> list[ReadScenario]:
    """One result for each scenario. If a budget or the server stops the work, those read so far are kept."""
    from ..models import BudgetExceeded, CallFailed, ModelError
    from ..optimize import map_calls, workers_for

    program = policy_program_from(policy, flags)
    read: dict[str, ReadScenario] = {}
    cause = "Stopped at the budget."

    def read_one(scenario: str) -> None:
        try:
            made = program.read_facts(policy, scenario)
        except CallFailed as failure:
            read[scenario] = ReadScenario("failed", {}, str(failure))
        except BudgetExceeded:
            return  # The cache may still hold the replies of later rows.
        else:
            quoted = "; ".join(f'{q["fact"]} is {q["value"]} ("{q["quotation"]}")' for q in made.quotations)
            note = quoted if made.status == "ok" else f"The model's reply was {made.status}."
            read[scenario] = ReadScenario(made.status, made.facts, note)

    with calling_models(flags):
        try:
            distinct = list(dict.fromkeys(scenarios))
            map_calls(read_one, distinct, concurrency=workers_for(program), activity="reading scenarios")
        except ModelError as error:
            if not any(made.status == "ok" for made in read.values()):
                raise
            cause = str(error)
    return [read.get(scenario) or ReadScenario("stopped", {}, cause) for scenario in scenarios]
