"""Finds a case that meets a condition: any such case, the nearest one, or the one at a limit."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ..policies import FactError, Policy
from ..policies.cells import BLANK, plain_value
from ..policies.evaluation.interpreter import Interpreter
from ..policies.evaluation.values import OutOfSteps, Stop
from ..policies.facts import fact_path, flat_facts, with_fact
from ..policies.questions import is_within
from ..support import InputError
from .cases import FactVariable, longest_list
from .dates import ordinal, z3
from .formulas import number, shapes_of, value_in
from .search import SECONDS, Search, Solution, deepening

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
        advice = f"Write a condition, such as `{where[:40]} > 0`."
        raise InputError(f"{where[:60]!r} is of type {condition.type}. {advice}")
    if most and least:
        raise InputError("Ask for the most or for the least, and not for both.")
    target, varied = _path(policy, most or least or ""), [_path(policy, path) for path in vary]
    if target and policy.field(target).type.kind not in ("int", "float", "date"):
        raise InputError(f"{target} is not a number or a date, so it has no most or least. Vary it instead.")
    free, given = list(filter(None, [*varied, target])), policy.read_facts(facts or {})
    # Where one person's facts are moved, what they did not say is presumed.
    unsaid = policy.filled(given).presumed if given and free else []
    presumed = [p for p in unsaid if not is_within(p, free) and not any(is_within(f, [p]) for f in free)]
    for path in presumed:
        given = policy.read_facts(with_fact(given, path, policy.field(path).presumed))

    def ask(search: Search) -> Solution | None:
        run, names = search.run, {"c": search.case.values[policy]}
        holds = shapes_of(run.conclude(lambda: run.truth(run.evaluate(condition, names)))).get("number")
        search.require(bool(holds) and run.both(holds.condition, holds.value))
        aim = next((v for v in search.variables if v.path == target and v.role == "value"), None)
        if target and aim is None:
            advice = "Give the record or the item that holds it, or vary that."
            raise InputError(f"The facts have no {target}. {advice}")
        search.require(aim is None or aim.is_given)
        if search.model() is None:
            return None
        bounds = [search.bounds, _keep_from_negative(search, aim if least else None)] if free else []
        has_limit = aim and _settle_at_least(search, _in_steps(search, aim) * (-1 if most else 1))
        for path in varied:
            for variable in (v for v in search.variables if is_within(v.path, [path]) and v.like is not None):
                _settle_at_least(search, _distance(search, variable))
        with suppress(Stop, OutOfSteps, FactError):
            found = policy.read_facts(search.facts(search.find()))
            if Interpreter().evaluate(condition, {"c": found}):
                old, new = (flat_facts(plain_value(side)) for side in (given, found))
                changes = {p: (was, new.get(p)) for p, was in old.items() if was not in (BLANK, new.get(p))}
                limit, outcomes = new[target] if has_limit else None, policy.outcomes_for(found)
                return Solution("found", plain_value(found), _joined(*bounds), outcomes, changes, limit)
        return Solution("unknown")

    lengths = [int(step) + 1 for path in free for step in path.split(".") if step.isdecimal()]
    lengths += [len(value) + 1 for value in given.values() if isinstance(value, tuple)]
    longest = max([longest_list([policy], condition), *lengths])
    start = partial(Search, [policy], given, is_free=lambda path: is_within(path, free))
    # The least change, and a limit, are sought among all the lengths at once.
    solution = deepening(start, ask, longest, seconds, shortest=longest if free else 0)
    kept = presumed and f"the presumed {', '.join(presumed)}"
    return replace(solution, bounds=_joined(solution.bounds, kept))


def _path(policy: Policy, written: str) -> str:
    """A fact's path as the policy spells it. `field` refuses one that it lacks."""
    return fact_path(policy.case, written) if written and policy.field(written) else ""


def _joined(*bounds: Any) -> str:
    return " and ".join(filter(None, bounds))


def _keep_from_negative(search: Search, spared: FactVariable | None) -> str:
    """Or else one amount could grow without end, with another as far below zero. It gives this bound."""
    amounts = (v for v in search.variables if v.type.kind in ("int", "float") and v is not spared)
    limits = [variable.term >= 0 for variable in amounts if variable.type.min is None]
    if not limits or search.model(*limits) is None:
        return ""
    search.require(*limits)
    return "numbers that are not negative"


def _in_steps(search: Search, variable: FactVariable) -> Any:
    """The variable as a whole number. An amount is held to hundredths, or if need be to millionths."""
    if variable.type.kind != "float":
        return variable.term
    steps = z3.Int(f"steps of {variable.path!a}")
    for scale in (100, 10**6):
        if search.model(variable.term * scale == steps) is not None:
            search.require(variable.term * scale == steps)
            return steps
    raise TimeoutError


def _distance(search: Search, variable: FactVariable) -> Any:
    """How far a variable is from what was given, as a whole number."""
    old = search.run.code(variable.like)
    is_same = search.run.equal(variable.term, old)
    if variable.type.kind not in ("int", "float", "date") or search.model(is_same) is not None:
        return number(search.run.negate(is_same))
    if variable.type.kind == "date":
        return z3.Abs(ordinal(variable.term) - ordinal(number(old)))
    _in_steps(search, variable)
    scale = 1 if variable.term.is_int() else 10**6
    return search.run.formula_floor(z3.Abs(variable.term - number(old)) * scale)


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
