"""Makes up cases that go through every part of a policy, by changing one fact at a time."""

import ast
import math
import random
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from fractions import Fraction
from functools import cached_property
from typing import Any

from ..policies import BLANK, Decision, Policy, Type, flat_facts, with_fact
from ._rules import code_in, written_figure

Facts = dict[str, Any]
_MOST_TRIED = 2000  # From ordinary cases, and again from random ones.
_DRAWN_STARTS = 120
_MOST_FACTS_DROPPED = 40
_LONGEST_LIST = 6
_PLAIN_DAY = date(2025, 1, 1)
_PLAIN_VALUES = {"bool": False, "int": 2, "float": 100, "str": "other", "date": _PLAIN_DAY}


@dataclass(frozen=True)
class Example:
    """Complete facts and their decision. `is_new` if it was the first to reach some line or condition."""

    facts: Facts
    decision: Decision
    is_new: bool


class Examples:
    """What `explore` gives, made when it is first read. That takes seconds for a long policy."""

    def __init__(self, policy: Policy, starts: Sequence[Facts] = ()) -> None:
        self._policy, self._starts = policy, starts

    @cached_property
    def _made(self) -> list[Example]:
        return explore(self._policy, self._starts)

    def __iter__(self) -> Iterator[Example]:
        return iter(self._made)


def explore(policy: Policy, starts: Iterable[Facts] = ()) -> list[Example]:
    """Make up cases. Each that reaches a new line or condition is varied in turn, until none does.

    Cases with ordinary values come first, since people are shown them. Random ones follow, because some
    rules are reached only when several facts change at once.
    """
    texts, case = _texts_compared(policy), Type("record", fields=policy.facts)
    examples: list[Example] = []
    seen: set[Any] = set()
    tried: set[str] = set()
    plain = (completed(case, _shortened(facts)) for facts in (*starts, {}))
    for first in (plain, drawn_cases(policy, _DRAWN_STARTS)):
        waiting: deque[Iterator[Facts]] = deque([first])
        most = len(examples) + _MOST_TRIED
        while waiting and len(examples) < most:
            facts = next(waiting[0], None)
            if facts is None:
                waiting.popleft()
                continue
            waiting.rotate(-1)
            if repr(facts) in tried:
                continue
            tried.add(repr(facts))
            decision = policy.decide(facts)
            reached = set(_reached(decision))
            examples.append(Example(facts, decision, not reached <= seen))
            if examples[-1].is_new:
                seen |= reached
                waiting.append(_neighbours(policy, case, facts, texts))
    return examples


def drawn_cases(policy: Policy, count: int) -> Iterator[Facts]:
    """Cases drawn at random from the policy's own options, numbers and dates. They are the same each time."""
    chance, texts = random.Random(0), _texts_compared(policy)
    figures = {figure for node in code_in(policy.tree) if (figure := written_figure(node)) is not None}
    numbers = sorted({figure for figure in figures if not isinstance(figure, date)} | {Fraction(1)})
    days = sorted({day for day in figures if isinstance(day, date) and 100 < day.year < 9000} | {_PLAIN_DAY})

    def draw(type: Type) -> Any:
        if type.optional and chance.random() < 1 / 3:
            return None
        if type.kind == "record":
            return {field.name: draw(field.type) for field in type.fields}
        if type.item:
            return [draw(type.item) for _ in range(chance.randint(1, 4) if type.item.fields else 3)]
        if type.kind == "date":
            return chance.choice(days) + timedelta(chance.choice((-1, 1)) * int(15_000 ** chance.random()))
        if type.kind in ("int", "float"):
            # The smaller of two draws, so that a sum of several can stay under a limit.
            number = min(chance.choices(numbers, k=chance.randint(1, 2)))
            return chance.choice([near for near in around(number, type.kind) if near >= 0])
        return chance.choice(type.options or (texts if type.kind == "str" else (False, True)))

    return (draw(Type("record", fields=policy.facts)) for _ in range(count))


def completed(type: Type, value: Any = BLANK) -> Any:
    """`value` with something plain in place of each fact that is unknown."""
    if value is None:
        return None
    if type.kind == "record":
        known = value or {}
        return known | {f.name: completed(f.type, known.get(f.name, BLANK)) for f in type.fields}
    if type.item:
        blanks = [BLANK] * (2 if type.item.fields else 3)  # Three numbers are often the sides of a box.
        return [completed(type.item, item) for item in (blanks if value == BLANK else value)]
    if value != BLANK:
        return value
    return type.options[0] if type.options else _PLAIN_VALUES[type.kind]


def around(limit: Any, kind: str) -> list[Any]:
    """The values just below, at and just above a threshold, for a fact of this kind."""
    if isinstance(limit, date):
        return [limit + timedelta(days) for days in (-1, 0, 1)] if date.min < limit < date.max else []
    step = 1 if kind == "int" else Fraction(1, 100 if abs(limit) >= 1 else 10_000)
    steps = Fraction(limit) / step
    return [count * step for count in range(math.ceil(steps) - 1, math.floor(steps) + 2)]


def facts_that_matter(facts: Facts, policies: Sequence[Policy], outcome: str) -> Facts:
    """The facts by their paths, without those that no policy needs in order to give the same outcome."""

    def results(known: Facts) -> list[Any]:
        return [policy.outcomes_for(policy.sift_facts(known)[0]).get(outcome) for policy in policies]

    expected, flat = results(facts), flat_facts(facts)
    if None not in expected and len(flat) <= _MOST_FACTS_DROPPED:
        for path in reversed(flat):
            fewer = with_fact(facts, path, BLANK)
            facts = fewer if results(fewer) == expected else facts
    return {path: value for path, value in flat_facts(facts).items() if value != BLANK}


def _shortened(value: Any) -> Any:
    """Two records of a list show as much as many, and are far quicker to vary."""
    if isinstance(value, dict):
        return {name: _shortened(part) for name, part in value.items()}
    if isinstance(value, list | tuple) and any(isinstance(item, dict) for item in value):
        return [_shortened(item) for item in value[:2]]
    return value


def _reached(decision: Decision) -> Iterator[Any]:
    yield from decision.open.values()
    for name, how in decision.explanations.items():
        yield from ((name, line, name in decision.open) for line in how.lines)
        yield from ((name, test.line, test.code, test.holds) for test in how.conditions)


def _neighbours(policy: Policy, case: Type, facts: Facts, texts: list[str]) -> Iterator[Facts]:
    limits = policy.thresholds(facts)
    for path, type, value in _parts(case, facts, ""):
        others: list[Any] = [None if value is not None else completed(type)] if type.optional else []
        if value is None:
            pass
        elif type.item:
            others += [[*value, value[-1] if value else completed(type.item)]] * (len(value) < _LONGEST_LIST)
            others += [value[:-1]] * (len(value) > 1)
        elif type.kind in ("bool", "literal", "str"):
            others += type.options or (texts if type.kind == "str" else [not value])
        elif type.kind != "record":
            for limit in limits.get(path, ()):
                # Negative amounts are tried only where the policy itself speaks of them.
                near = around(limit, type.kind)
                others += [
                    v for v in near if isinstance(v, date) or v >= 0 or (limit < 0 and _is_round(limit))
                ]
            others += [value + timedelta(400)] if type.kind == "date" and value.year < 9000 else []
            others += [0, value + 1, value * 10] if type.kind != "date" and path not in limits else []
        yield from (with_fact(facts, path, other) for other in others)


def _is_round(limit: Fraction) -> bool:
    return limit.denominator == 1 and limit >= -50


def _parts(type: Type, value: Any, path: str) -> Iterator[tuple[str, Type, Any]]:
    if path:
        yield path, type, value
    if value is not None:
        for field in type.fields:
            yield from _parts(field.type, value[field.name], f"{path}.{field.name}".lstrip("."))
        for place, item in enumerate(value[:_LONGEST_LIST] if type.item else ()):
            yield from _parts(type.item or type, item, f"{path}.{place}")


def _texts_compared(policy: Policy) -> list[str]:
    written = (node.value for node in code_in(policy.tree) if isinstance(node, ast.Constant))
    texts = (text for text in written if isinstance(text, str) and 0 < len(text.strip()) < 40)
    return list(dict.fromkeys([*texts, "other"]))
