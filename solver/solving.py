"""Finds a case that meets a condition: any such case, the nearest one, or the one at a limit."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ..policies import nodes
from ..policies.cells import BLANK, UNKNOWN, Between, plain_value
from ..policies.errors import FactError
from ..policies.evaluation.interpreter import Interpreter
from ..policies.evaluation.values import OutOfSteps, Stop
from ..policies.facts import fact_path, flat_facts, with_fact
from ..policies.policy import Policy
from ..policies.questions import is_within
from ..support import InputError
from . import dates
from .cases import FactVariable, value_in
from .formulas import Day, number, shapes_of, z3
from .lengths import longest_list
from .search import SECONDS, Search, Solution, by_path, deepening

_FARTHEST = 10**14  # In a fact's least steps. Past this, it is taken to have no limit.


def solve(
    policy: Policy,
    where: str,
    facts: Mapping[str, Any] | None = None,
    *,
    vary: Collection[str] = (),
    most: str | None = None,
    least: str | None = None,
    seconds: float = SECONDS,
) -> Solution:
    """Find a case for which a condition holds, or prove that there is none.

    Args:
        policy: The policy or rule book.
        where: A condition in the policy language over `c`, such as `eligible(c) and c.children == 0`.
        facts: Facts that stay as they are. The others are chosen freely, unless some fact is to move: then
            those that the policy presumes stay too, and the `bounds` name them.
        vary: The dotted paths of facts that may change. Each, in this order, moves as little as it can.
        most: A number or a date to make as great as it can be. Amounts go in hundredths.
        least: One to make as small as it can be.
        seconds: How long to try before the result is `unknown`.

    Raises:
        InputError: If the condition has a mistake, or a fact is not the policy's.

    Example:
        >>> from code_prompting import load_policy
        >>> policy = load_policy("examples/relocation/relocation.policy")
        >>> solve(policy, "eligible(c)", {"distance_km": 45}, vary=["distance_km"]).changes
        {'distance_km': (45, 80)}
    """
    condition = policy.expression(where, {"c": policy.case})
    if condition.type.kind not in ("bool", "any"):
        raise InputError(
            f"{where[:60]!r} is of type {condition.type}. Write a condition, such as `{where[:40]} > 0`."
        )
    if most and least:
        raise InputError("Ask for the most or for the least, and not for both.")
    target = _path(policy, most or least) if most or least else ""
    if target and policy.field(target).type.kind not in ("int", "float", "date"):
        raise InputError(f"{target} is not a number or a date, so it has no most or least. Vary it instead.")
    varied, given = [_path(policy, path) for path in vary], policy.read_facts(facts or {})
    free = [*varied, *filter(None, [target])]
    # Where one person's facts are moved, what they did not say is presumed.
    unsaid = policy.filled(given).presumed if given and free else []
    presumed = [
        path
        for path in unsaid
        if not any(is_within(moved, [path]) or is_within(path, [moved]) for moved in free)
    ]
    for path in presumed:
        given = with_fact(given, path, policy.field(path).presumed)
    given = policy.read_facts(given)
    places = [int(step) + 1 for path in free for step in path.split(".") if step.isdecimal()]
    longest = max(
        [
            longest_list([policy], condition),
            *places,
            *(len(v) + 1 for v in given.values() if isinstance(v, tuple)),
        ]
    )
    start = partial(Search, [policy], like=[given], fixed=given, free=free)
    ask = partial(_solution, policy, condition, given, varied, target, bool(most))
    # The least change, and a limit, are sought among all the lengths at once.
    solution = deepening(start, ask, longest, seconds, shortest=longest if free else 0)
    bounds = [solution.bounds, presumed and f"the presumed {', '.join(presumed)}"]
    return replace(solution, bounds=" and ".join(bound for bound in bounds if bound))


def _path(policy: Policy, written: Any) -> str:
    policy.field(written)
    return fact_path(policy.case, written) or written


def _solution(
    policy: Policy,
    condition: nodes.Expression,
    given: dict[str, Any],
    varied: Sequence[str],
    target: str,
    is_most: bool,
    search: Search,
) -> Solution | None:
    run, variables = search.run, search.case.variables
    case, accepted = search.case.as_read_by(policy)
    holds = shapes_of(run.conclude(lambda: run.truth(run.evaluate(condition, {"c": case})))).get("number")
    search.require(accepted, bool(holds) and run.both(holds.condition, holds.value))
    aim = next((v for v in variables if v.path == target and v.role == "value"), None)
    if target and aim is None:
        raise InputError(
            f"The facts have no {target}. Give the record or the item that holds it, or vary that."
        )
    for variable in (v for v in variables if target == v.path or target.startswith(f"{v.path}.")):
        if variable.role in ("length", "presence"):  # The limit is of a fact that is there.
            place = target.removeprefix(variable.path).lstrip(".").partition(".")[0]
            search.require(variable.value > int(place) if variable.role == "length" else variable.value)
    if search.model() is None:
        return None
    bounds, limit, old = [search.bounds], None, flat_facts(given)
    if aim or varied:
        # Otherwise one amount could grow without end, as long as another was as far below zero.
        others = [
            v
            for v in variables
            if v.type.kind in ("int", "float") and v.type.min is None and (is_most or v is not aim)
        ]
        if others and search.model(*(not_negative := [v.value >= 0 for v in others])) is not None:
            search.require(*not_negative)
            bounds.append("numbers that are not negative")
    has_limit = aim is not None and _settle_at_least(search, _in_steps(search, aim) * (-1 if is_most else 1))
    for variable in (v for path in varied for v in variables if f"{v.path}.".startswith(f"{path}.")):
        if (distance := _distance(search, variable, given)) is not None:
            _settle_at_least(search, distance)
    facts = plain_value(search.case.facts(search.find()))
    if not _holds(policy, condition, facts):
        return Solution("unknown")
    new = flat_facts(facts)
    changes = {
        path: (plain_value(was), new.get(path))
        for path, was in old.items()
        if was != BLANK and plain_value(was) != new.get(path)
    }
    limit = new[target] if has_limit else None
    stated = " and ".join(filter(None, bounds)) if aim or varied else ""
    return Solution("found", facts, stated, policy.outcomes_for(facts), changes, limit)


def _holds(policy: Policy, condition: nodes.Expression, facts: dict[str, Any]) -> bool:
    with suppress(Stop, OutOfSteps, FactError):
        policy.outcomes_for(facts)
        return bool(Interpreter().evaluate(condition, {"c": policy.read_facts(facts)}))
    return False


def _in_steps(search: Search, variable: FactVariable) -> Any:
    """The variable as a whole number of its least steps: days, ones or hundredths."""
    if isinstance(variable.value, Day):
        return dates.days_between(Day(*map(number, (2000, 1, 1))), variable.value)
    if variable.type.kind != "float":
        return variable.value
    steps = z3.Int(f"{variable.path}/steps")
    scale = next((s for s in (100, 10**6) if search.model(variable.value * s == steps) is not None), None)
    if scale is None:
        raise TimeoutError
    search.require(variable.value * scale == steps)
    return steps


def _distance(search: Search, variable: FactVariable, given: dict[str, Any]) -> Any:
    """How far a variable is from what was given, as a whole number. It is None if nothing was given."""
    old: Any = by_path(given).get(variable.path, BLANK)
    if variable.role == "presence" and old != BLANK:
        old = old is not None
    elif variable.role == "length" and isinstance(old, tuple):
        old = len(old)
    if old in (None, BLANK, UNKNOWN) or isinstance(old, Between):
        return None
    is_same = search.run.equal(variable.value, old)
    if variable.type.kind not in ("int", "float", "date") or search.model(is_same) is not None:
        return number(search.run.negate(is_same))
    _in_steps(search, variable)
    if isinstance(variable.value, Day):
        return z3.Abs(dates.days_between(Day(*map(number, (old.year, old.month, old.day))), variable.value))
    gap = z3.Abs(variable.value - number(old))
    return gap if gap.is_int() else z3.ToInt(gap * 10**6)


def _settle_at_least(search: Search, cost: Any) -> bool:
    """Hold a whole number at the least that it can be, or give False if there is no least."""
    high, reach = value_in(search.model(), cost), 1
    while (model := search.model(cost <= high - reach)) is not None:
        high, reach = value_in(model, cost), reach * 16
        if high < -_FARTHEST:
            return False
    low = high - reach
    while high - low > 1:
        middle = (low + high) // 2
        if (model := search.model(cost <= middle)) is None:
            low = middle
        else:
            high = value_in(model, cost)
    search.require(cost == high)
    return True
