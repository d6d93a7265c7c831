"""What a review asks: where versions differ, and which code can run or fail."""

import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from ..policies import nodes
from ..policies.cells import plain_value
from ..policies.errors import FactError
from ..policies.evaluation.values import Stop
from ..policies.policy import Policy
from .encoding import REACHED, TOO_SHORT, Encoder
from .formulas import shapes_of
from .lengths import longest_list
from .search import LONGEST_LIST, SECONDS, Search, Solution, attempting, deepening

Like = Sequence[Mapping[str, Any]]


class Failure(NamedTuple):
    """`kind` is `table_gap` for a missing entry of one of the policy's tables, and else `failure`."""

    node: nodes.Node
    kind: str
    reason: str
    facts: dict[str, Any]


def _decided(policy: Policy, outcome: str, facts: Mapping[str, Any]) -> Any:
    """An outcome's exact values, with the kind of each that is open."""
    try:
        trace = policy.trace(facts, [outcome])
    except FactError:
        return "invalid"
    opened = [trace.why_open(result) for result in trace.results[outcome]]
    return [
        (why.kind,) if why else result for why, result in zip(opened, trace.results[outcome], strict=True)
    ]


def difference(
    pairs: Sequence[tuple[Policy, Policy]], outcome: str, like: Like = (), seconds: float = SECONDS
) -> Solution:
    """A case on which every pair of versions differs in an outcome: in its value, or in why it has none."""
    policies = list(dict.fromkeys(policy for pair in pairs for policy in pair))

    def ask(search: Search) -> Solution | None:
        run, accepted, values, conditions = search.run, {}, {}, []
        for policy in policies:
            case, accepted[policy] = search.case.as_read_by(policy)
            values[policy] = search.case.outcome(policy.book.functions[outcome], case)
        for old, new in pairs:
            are_same = _are_same(run, values[old], values[new])
            if _units_differ(old, new, outcome):
                are_same = run.both(are_same, stops_in(run, values[old]))
            agree = run.either(run.negate(accepted[old]), are_same)
            conditions.append(run.negate(run.both(run.equal(accepted[old], accepted[new]), agree)))
        have_values = (run.negate(stops_in(run, value)) for value in values.values())
        if (model := search.find(*conditions, wish=run.all_of([*accepted.values(), *have_values]))) is None:
            return None
        facts = plain_value(search.case.facts(model))
        differs = all(
            _units_differ(old, new, outcome) or _decided(old, outcome, facts) != _decided(new, outcome, facts)
            for old, new in pairs
        )
        return Solution("found", facts) if differs else Solution("unknown")

    return deepening(partial(Search, policies, like=like), ask, longest_list(policies), seconds)


def _units_differ(old: Policy, new: Policy, outcome: str) -> bool:
    declared = (policy.book.functions[outcome].declared for policy in (old, new))
    return len({(type.item or type).unit for type in declared} - {""}) > 1


def _are_same(run: Encoder, first: Any, second: Any) -> Any:
    """As `equal`, but it spares z3 the work where both have the same formulas."""
    one, other = shapes_of(first), shapes_of(second)
    are_alike = one.keys() == other.keys() and all(
        run.equal(one[key].condition, other[key].condition) is True
        and run.equal(one[key].value, other[key].value) is True
        for key in one
    )
    return are_alike or run.equal(first, second)


def stops_in(run: Encoder, value: Any, kinds: Collection[str] = ("error", "undecided", "invalid")) -> Any:
    """The condition under which a value is a `Stop` of one of these kinds."""
    shapes = shapes_of(value)
    return run.any_of(shapes["stop", kind].condition for kind in kinds if ("stop", kind) in shapes)


def open_search(
    policy: Policy, like: Like, seconds: float, watched: Sequence[nodes.Node] = ()
) -> tuple[Search, Any]:
    search = Search([policy], min(longest_list([policy]), LONGEST_LIST), time.monotonic() + seconds, like)
    search.run.watched = set(watched)
    case, accepted = search.case.as_read_by(policy)
    search.require(accepted)
    return search, case


def reach(
    policy: Policy, statements: Sequence[nodes.Node], like: Like = (), seconds: float = SECONDS
) -> dict[nodes.Node, Solution]:
    """For each statement, a case that runs it. Such a case is any that z3 finds, and may be an odd one."""
    answers = dict.fromkeys(statements, Solution("unknown"))
    with attempting():
        search, case = open_search(policy, like, seconds, statements)
        for function in policy.book.functions.values():
            search.case.outcome(function, case)
        reached = {stop.reason: holds for holds, stop in search.run.stops.values() if stop.kind == REACHED}
        is_proof = longest_list([policy]) <= LONGEST_LIST
        proof = Solution("impossible" if is_proof else "unknown", bounds=search.bounds)
        for statement in (statement for statement in statements if answers[statement].result == "unknown"):
            with suppress(FactError), search.briefly():
                if (model := search.model(reached.get(str(id(statement)), False))) is None:
                    answers[statement] = proof
                    continue
                facts = search.case.facts(model)
                ran = {step.node for root in policy.trace(facts).steps.values() for step in root.walk()}
                answers |= dict.fromkeys(ran.intersection(statements), Solution("found", plain_value(facts)))
    return answers


def failures(policy: Policy, like: Like = (), seconds: float = SECONDS) -> list[Failure]:
    """One case for each operation that fails on facts that a real person could have."""
    found: dict[nodes.Node, Failure] = {}
    with attempting():
        search, case = open_search(policy, like, seconds)
        run = search.run
        search.require(*search.usual())
        for name, function in policy.book.functions.items():
            value, stops = run.isolated(run.call, function, [case])
            is_reached = True
            for holds, stop in [*stops.values(), *[(True, value)] * isinstance(value, Stop)]:
                is_new = stop.kind == "error" and stop.line not in {node.span.line for node in found}
                with search.briefly():
                    model = search.find(holds, is_reached) if is_new else None
                    if model and (failure := _failure(policy, name, plain_value(search.case.facts(model)))):
                        found.setdefault(failure.node, failure)
                if stop.kind in ("undecided", TOO_SHORT, "error"):
                    is_reached = run.both(is_reached, run.negate(holds))
    return list(found.values())


def _failure(policy: Policy, outcome: str, facts: dict[str, Any]) -> Failure | None:
    with suppress(FactError):
        step = policy.trace(facts, [outcome]).steps[outcome]
        while step.parts and isinstance(step.parts[-1].value, Stop):
            step = step.parts[-1]
        if isinstance(step.value, Stop) and step.value.kind == "error":
            is_lookup = isinstance(step.node, nodes.Operation) and step.node.name == "index"
            is_gap = is_lookup and not any(part.path for part in step.parts[:1])
            return Failure(step.node, "table_gap" if is_gap else "failure", step.value.reason, facts)
    return None
