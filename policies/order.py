"""Learns from past cases which questions settle a case soonest."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from .cells import BLANK, UNKNOWN, Between
from .deciding import Facts
from .errors import FactError
from .facts import with_fact
from .policy import Policy

_MOST_CASES = 40
_MOST_TRIED = 4


def learn_order(policy: Policy, cases: Iterable[Facts]) -> tuple[str, ...]:
    """The facts to ask for first, so that cases like these are settled quickly. Pass it to `Policy.decide`.

    It tries the facts whose answers spare the most other questions, and keeps each one that makes the
    interviews of these cases shorter.

    Args:
        policy: The policy that decides the cases.
        cases: The facts of past cases. At most 40 are used, drawn evenly from all of them.
    """
    sample: list[Facts] = []
    draw = random.Random(0)
    for count, case in enumerate(cases):
        if count < _MOST_CASES:
            sample.append(case)
        elif (place := draw.randrange(count + 1)) < _MOST_CASES:
            sample[place] = case
    known = [policy.sift_facts(case)[0] for case in sample]
    left_to_ask = Counter[str]()
    for question in policy.decide({}, explain=False).missing:
        answers = ({question.fact: _answer(case, question.fact)} for case in known)
        left_to_ask[question.fact] = sum(len(policy.decide(a, explain=False).missing) for a in answers)
    order: tuple[str, ...] = ()
    fewest = sum(_questions_asked(policy, case, order) for case in known)
    for fact in sorted(left_to_ask, key=left_to_ask.__getitem__)[:_MOST_TRIED]:
        if (asked := sum(_questions_asked(policy, case, (*order, fact)) for case in known)) < fewest:
            order, fewest = (*order, fact), asked
    return order


def _answer(case: Any, path: str) -> Any:
    """What the person says. Of a record they say only that there is one, and of records only how many."""
    for step in path.split("."):
        case = case[int(step)] if isinstance(case, tuple) else (case or {}).get(step, BLANK)
    if isinstance(case, tuple) and any(isinstance(item, dict) for item in case):
        return [{}] * len(case)
    if case is BLANK or isinstance(case, Between):
        return UNKNOWN
    return {} if isinstance(case, dict) else case


def _questions_asked(policy: Policy, case: dict[str, Any], order: Sequence[str]) -> int:
    facts, asked, skipped = {}, 0, []
    with suppress(FactError):
        while question := policy.next_question(facts, skipped, order):
            answer, asked = _answer(case, question.fact), asked + 1
            facts = with_fact(facts, question.fact, answer)
            if answer is UNKNOWN:
                skipped.append(question.fact)
    return asked
