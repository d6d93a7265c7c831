"""How an interview ends: what applies to the person, what nearly does, and what is still needed."""

import sys
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from fractions import Fraction
from functools import cache
from itertools import product
from math import ceil, inf
from operator import itemgetter
from typing import Any

from .cells import UNKNOWN, FactError, json_value
from .deciding import MISSING
from .decision import Verdict
from .facts import flat_facts, merged_facts, with_fact
from .interview import Interview, Missing
from .language import Language, phrase
from .types import Type

# A refusal is a near one if it would be lifted by moving one number by this share, or one date by these days.
_NEAR_SHARE, _NEAR_DAYS = Fraction(15, 100), 31
_MOST_FACTS_MOVED, _MOST_CHANGES_SHOWN = 50, 2
FEW_VERDICTS = 3  # More than this are grouped under headings.
# A Yes or an amount may be unwelcome, as a ban or a tax is, so no heading says that it is good.
_HEADINGS = {
    "qualifies": phrase("What applies to you"),
    "nearly": phrase("What nearly applies to you"),
    "needed": phrase("What is still needed"),
    "other": phrase("Everything else"),
}
# By whether the fact is a date, and whether it must rise.
_MOVES = {
    (False, True): phrase("It would have to be at least {0}, not {1}."),
    (False, False): phrase("It would have to be at most {0}, not {1}."),
    (True, True): phrase("It would have to be {0} or later, not {1}."),
    (True, False): phrase("It would have to be {0} or earlier, not {1}."),
}


@dataclass
class NearMiss:
    """The nearest value of one fact at which a No is no longer a No. `verdict` is a place in `verdicts`."""

    verdict: int
    fact: str
    value: Any
    sentence: str


@dataclass
class VerdictGroup:
    """The places in `verdicts` of one kind of answer: `qualifies`, `nearly`, `needed` or `other`."""

    kind: str
    heading: str
    verdicts: list[int]


@dataclass
class Ending:
    """A decision as it is shown to the person. `needed` has the unknown facts that could still change it."""

    decided_on: str
    dated: str
    sections: list[VerdictGroup]
    changes: list[NearMiss]
    needed: list[Missing]


def ending_of(verdicts: Sequence[Verdict], language: Language, case: Interview | None = None) -> Ending:
    """Without the `case`, as when a model has answered, nothing is near or needed."""
    changes, needed = (list(_near_misses(case, verdicts)), _needed(case)) if case else ([], [])
    places = {kind: list[int]() for kind in _HEADINGS}
    near = {change.verdict for change in changes}
    for place, verdict in enumerate(verdicts):
        kind = "nearly" if place in near else "needed" if verdict.status == "missing" else "other"
        places["qualifies" if verdict.value else kind].append(place)
    # A policy that only works out amounts, such as a tax, has nothing to qualify for.
    is_grouped = len(verdicts) > FEW_VERDICTS and any(type(verdict.value) is bool for verdict in verdicts)
    places["qualifies"].sort(key=lambda place: is_grouped and verdicts[place].value is True)  # Amounts first.
    headings = {kind: language.say(_HEADINGS[kind]) if is_grouped else "" for kind in places}
    groups = [VerdictGroup(kind, headings[kind], under) for kind, under in places.items() if under]
    today = date.today()
    return Ending(str(today), language.say("Decided on {0}.", language.day(today)), groups, changes, needed)


def _needed(case: Interview) -> list[Missing]:
    """What could change the decision, even if the person has said that they do not know it."""
    facts = merged_facts(case.policy.read_facts(case.facts), dict.fromkeys(case.skipped, UNKNOWN))
    return [case.ask(question.fact) for question in replace(case, facts=facts, skipped=()).decide().missing]


def _near_misses(case: Interview, verdicts: Sequence[Verdict]) -> Iterator[NearMiss]:
    """For each near refusal, the smallest moves of one number or date that would lift it."""
    refused = [place for place, verdict in enumerate(verdicts) if verdict.value is False]
    case = replace(case, facts=case.policy.read_facts(case.facts))
    facts = flat_facts(case.facts).items() if refused else ()
    amounts = [(path, value) for path, value in facts if type(value) in (int, Fraction, date) and value]
    tried = product(amounts[:_MOST_FACTS_MOVED], (1, -1))
    moves = [move for (path, value), way in tried for move in _moves(case, refused, path, value, way)]
    moves.sort(key=itemgetter(0))
    for place in refused:
        yield from [change for _, change in moves if change.verdict == place][:_MOST_CHANGES_SHOWN]


def _moves(
    case: Interview, refused: list[int], path: str, old: Any, way: int
) -> Iterator[tuple[float, NearMiss]]:
    """Each refusal that this fact can lift, with how far it must move, as a share of what is near."""
    type, say = case.policy.field(path).type, case.language.say
    moved, reach = _nearby(old, type, way)
    lifted_at = cache(lambda steps: _lifted(case, refused, with_fact(case.facts, path, moved(steps))))
    for place in lifted_at(reach):
        steps = bisect_left(range(reach), True, lo=1, key=lambda n, place=place: place in lifted_at(n))
        parts = [case.wording.question(path)]
        words = _MOVES[type.kind == "date", way > 0]
        parts.append(say(words, case.said(moved(steps), type), case.said(old, type)))
        parts += [] if lifted_at(steps)[place] else [say("There would then be more to ask.")]
        yield steps / reach, NearMiss(place, path, json_value(moved(steps)), " ".join(parts))


def _lifted(case: Interview, refused: list[int], facts: Mapping[str, Any]) -> dict[int, bool]:
    """The refusals that these facts lift, each with whether it is then a Yes, or needs more facts."""
    try:
        run = case.policy.trace(facts, is_traced=False, **case.terms)
    except FactError:
        return {}
    results = [run.why_open(result) or bool(result) for each in run.results.values() for result in each]
    return {place: results[place] is True for place in refused if results[place] in (True, MISSING)}


def _nearby(value: Any, type: Type, way: int) -> tuple[Callable[[int], Any], int]:
    """The value after a number of steps, which are days, ones or hundredths, and how many steps are near."""
    if isinstance(value, date):
        first = (type.min or date.min).toordinal()
        last = (type.max or date.max).toordinal()
        return lambda n: date.fromordinal(min(max(value.toordinal() + way * n, first), last)), _NEAR_DAYS
    step = 1 if type.kind == "int" else Fraction(1, 100)
    least = -inf if type.min is None else type.min
    most = inf if type.max is None else type.max
    start = round(value / step)
    reach = min(ceil(abs(value) * _NEAR_SHARE / step), sys.maxsize)
    return lambda steps: min(max((start + way * steps) * step, least), most), reach
