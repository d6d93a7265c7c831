"""Learns from decided cases which questions settle a case soonest."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .deciding import Facts
from .policy import Policy
from .types import Field

_MOST_CASES = 150
_MOST_SETS = 4  # A case may be settled by several sets of facts. At most this many are found.


def learn_order(policy: Policy, cases: Iterable[Facts]) -> tuple[str, ...]:
    """An order of questions that settles cases like these quickly, for `Policy.decide(order=...)`.

    For each case it finds the smallest sets of facts that settle it. It then takes, again and again, the set
    that settles the most cases for each question that it would waste on other cases.

    Args:
        policy: The policy that decides the cases.
        cases: The facts of past cases. At most 150 are used, drawn evenly from all of them.
    """
    sample: list[Facts] = []
    draw = random.Random(0)
    for count, case in enumerate(cases):
        if count < _MOST_CASES:
            sample.append(case)
        elif (place := draw.randrange(count + 1)) < _MOST_CASES:
            sample[place] = case
    answers = [dict(_answers(policy.facts, policy.sift_facts(case)[0], "")) for case in sample]
    unsettled = [(known, sets) for known in answers if (sets := _sufficient_sets(policy, known))]
    places = {fact: place for place, fact in enumerate(_missing(policy, {}))}
    order: list[str] = []
    while unsettled := [
        (known, rest) for known, sets in unsettled if all(rest := [facts.difference(order) for facts in sets])
    ]:
        wasted = Counter(
            fact
            for known, sets in unsettled
            for fact in _still_to_ask(policy, known, order)
            if not all(fact in facts for facts in sets)
        )
        best = _best_next([sets for _, sets in unsettled], wasted)
        order += sorted(best, key=lambda fact: (places.get(fact, len(places)), fact))
    return tuple(order)


def _missing(policy: Policy, facts: Facts) -> list[str]:
    return [question.fact for question in policy.decide(facts, explain=False, presume=False).missing]


def _still_to_ask(policy: Policy, known: dict[str, Any], order: list[str]) -> list[str]:
    """The facts of a case that could matter once those in `order` are answered."""
    missing = _missing(policy, {fact: known[fact] for fact in order if fact in known})
    return [fact for fact in known if any(_overlap(fact, other) for other in missing)]


def _overlap(path: str, other: str) -> bool:
    return f"{path}.".startswith(f"{other}.") or f"{other}.".startswith(f"{path}.")


def _best_next(unsettled: list[list[frozenset[str]]], wasted: Counter[str]) -> frozenset[str]:
    """`wasted` counts, for each fact, the cases that would be asked it but could be settled without it."""

    def cases_per_waste(new: frozenset[str]) -> float:
        settled = sum(any(facts <= new for facts in sets) for sets in unsettled)
        return settled / max(1, sum(wasted[fact] for fact in new))

    candidates = sorted({facts for sets in unsettled for facts in sets}, key=sorted)
    best = max(candidates, key=cases_per_waste)
    # An approval needs every fact, so its set often wins. The parts of it that settle a refusal go first.
    while parts := [facts for facts in candidates if facts < best]:
        best = max(parts, key=cases_per_waste)
    return best


def _answers(fields: Iterable[Field], record: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    """The answer to each question that an interview could ask. A list is one answer."""
    for field in fields:
        if type(value := record.get(field.name)) is dict:
            if field.type.optional:
                yield prefix + field.name, {}
            yield from _answers(field.type.fields, value, f"{prefix}{field.name}.")
        elif field.name in record:
            yield prefix + field.name, value


def _sufficient_sets(policy: Policy, known: dict[str, Any]) -> list[frozenset[str]]:
    def settles(facts: list[str]) -> bool:
        why_open = policy.decide(
            {fact: known[fact] for fact in facts}, explain=False, presume=False
        ).open.values()
        return all(why.kind != "missing" for why in why_open)

    found: list[frozenset[str]] = []
    trials: list[frozenset[str]] = [frozenset()]
    for without in trials:
        facts = [fact for fact in known if fact not in without]
        if len(found) < _MOST_SETS and all(without & other for other in found) and settles(facts):
            enough = _fewest([], facts, settles)
            # A field of a record is asked only after whether there is such a record.
            found.append(frozenset(f for f in known if any(f"{e}.".startswith(f"{f}.") for e in enough)))
            trials += [tried | {fact} for tried in trials[:20] for fact in enough]
    return found


def _fewest(kept: list[str], facts: list[str], settles: Callable[[list[str]], bool]) -> list[str]:
    """A part of `facts` that settles the case along with `kept`, and of which nothing can be spared."""
    if not facts or settles(kept):
        return []
    if len(facts) == 1:
        return facts
    first, second = facts[: len(facts) // 2], facts[len(facts) // 2 :]
    from_second = _fewest(kept + first, second, settles)
    return _fewest(kept + from_second, first, settles) + from_second
