"""One person's case in words: the questions that it still needs, the answers so far, and how it ends."""

import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from fractions import Fraction
from functools import cache
from itertools import chain, count, islice
from math import ceil, inf
from typing import Any

from ..policies import Decision, FactError, Policy, Question, Type, Verdict, verdicts_for
from ..policies.cells import BLANK, UNKNOWN, json_value
from ..policies.facts import flat_facts, merged_facts, with_fact
from ..policies.interview import is_counted
from ..policies.language import ENGLISH, Language, phrase
from ..policies.wording import about, capitalised, in_words
from ..support.units import currency_symbol
from ..tables.notation import Notation

# A refusal is a near one if it would be lifted by moving one number by this share, or one date by these days.
_NEAR_SHARE, _NEAR_DAYS = Fraction(15, 100), 31
_MOST_FACTS_MOVED, _MOST_CHANGES_SHOWN, _MOST_KEYS_NAMED = 50, 2, 20
# With more answers than this, the ending groups them under headings.
_FEW_VERDICTS = 3
_EITHER_MARK = Notation(doubt="this language has a decimal comma")
_WANTED = {
    "bool": phrase("Say yes or no."),
    "record": phrase("Say yes if there is one, or no."),
    "int": phrase("Give a whole number."),
    "float": phrase("Give a number."),
    "date": phrase("Give a date, such as 2024-01-31."),
}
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
class Missing:
    """A fact to ask for. `optional` is whether null is an answer, and `items` is the type in a list.

    `min` and `max` limit its value, or the length of a list. `hint` says them and the `unit` in words,
    `labels` are the `options` in words, and `noun` is what an item of a list of records is called.
    """

    fact: str
    question: str
    about: str
    type: str
    optional: bool
    options: tuple[str | int | bool, ...] | None
    items: str | None
    unit: str = ""
    min: Any = None
    max: Any = None
    presumed: Any = None
    hint: str = ""
    labels: tuple[str, ...] = ()
    noun: str = ""


@dataclass
class GivenAnswer:
    """A fact that was given or skipped, with its question and what was understood."""

    asked: Missing
    said: str


@dataclass
class NearMiss:
    """The nearest value of one fact at which a No is no longer a No. `verdict` is a place in `verdicts`."""

    verdict: int
    fact: str
    value: Any
    sentence: str


@dataclass
class Section:
    """The places in `verdicts` of one kind of answer: `qualifies`, `nearly`, `needed` or `other`."""

    kind: str
    heading: str
    verdicts: list[int]


@dataclass
class Ending:
    """A decision as it is shown to the person. `needed` has the unknown facts that could still change it."""

    decided_on: str
    dated: str
    sections: list[Section]
    changes: list[NearMiss]
    needed: list[Missing]


@dataclass
class Interview:
    """A case as it stands, with its `decision`. See `Policy.decide` and `verdicts_for` for the arguments."""

    policy: Policy
    facts: Mapping[str, Any]
    skipped: Sequence[str] = ()
    outcomes: Collection[str] | None = None
    order: Sequence[str] = ()
    language: Language = ENGLISH
    names: Mapping[str, str] = field(default_factory=dict)
    should_stop: Callable[[], bool] | None = None

    def __post_init__(self) -> None:
        self.decision = self._decide(self.facts, self.skipped)
        self._verdicts: tuple[Verdict, ...] = ()

    # Not a `cached_property`, whose one lock in Python 3.11 would make every case wait for a slow one.
    @property
    def verdicts(self) -> tuple[Verdict, ...]:
        self._verdicts = self._verdicts or verdicts_for(
            self.policy,
            self.facts,
            self.outcomes,
            skipped=self.skipped,
            language=self.language,
            names=self.names,
            should_stop=self.should_stop,
        )
        return self._verdicts

    @property
    def title(self) -> str:
        """The question that the interview is for, unless it is for many."""
        outcomes = self.policy.outcomes
        return self.language.say(outcomes[0].question) if len(outcomes) <= _FEW_VERDICTS else ""

    def ask(self, path: str) -> Missing:
        fact, say = self.policy.field(path), self.language.say
        type, item = fact.type, fact.type.item
        options = (item or type).options
        owner = path if path.rpartition(".")[2].isdecimal() else path.rpartition(".")[0]
        return Missing(
            fact=path,
            question=say(fact.question),
            about=capitalised(about(self.policy.case, owner, self.names, self.language)),
            type=type.kind,
            optional=type.optional,
            options=options or None,
            items=item.kind if item else None,
            unit=(item or type).unit,
            min=json_value(type.min),
            max=json_value(type.max),
            presumed=None if fact.presumed == BLANK else json_value(fact.presumed),
            hint=_hint(type, self.language),
            labels=tuple(self.said(option, item or type) for option in options),
            noun=capitalised(say(in_words(item.name))) if item else "",
        )

    def ask_all(self, questions: Sequence[Question]) -> list[Missing]:
        return [self.ask(question.fact) for question in questions]

    def answers(self) -> dict[str, GivenAnswer]:
        """What was understood of each fact, so that the person can see if it was misread."""
        said = dict(self._in_words("", self.policy.case, self.policy.read_facts(self.facts)))
        said |= {path: self.language.say("I don't know") for path in self.skipped}
        return {path: GivenAnswer(self.ask(path), said[path]) for path in said if self.policy.has_fact(path)}

    def _in_words(self, path: str, type: Type, value: Any) -> Iterator[tuple[str, str]]:
        if type.kind == "record" and isinstance(value, Mapping):
            yield path, self.said(value, type)
            for fact in (fact for fact in type.fields if fact.name in value):
                yield from self._in_words(f"{path}.{fact.name}".lstrip("."), fact.type, value[fact.name])
        elif type.item and is_counted(type) and isinstance(value, tuple):
            yield path, str(len(value))
            for place, item in enumerate(value):
                yield from self._in_words(f"{path}.{place}", type.item, item)
        elif value != BLANK:
            yield path, self.said(value, type)

    def said(self, value: Any, type: Type) -> str:
        if type.kind == "record":
            return self.language.say("There is none") if value is None else self.language.say("There is one")
        if value is UNKNOWN:
            return self.language.say("I don't know")
        words = self.language.value(value, type)
        is_word = type.kind in ("bool", "literal") or value in (None, ())
        return capitalised(words.replace("_", " ")) if is_word else words

    def ending(self) -> Ending:
        known = self.policy.read_facts(self.facts)
        changes = self._changes(known)
        unknown = merged_facts(known, dict.fromkeys(self.skipped, UNKNOWN))
        needed = self._decide(unknown, ()).missing if self.skipped else self.decision.missing
        return ending_of(self.verdicts, self.language, changes, self.ask_all(needed))

    def _decide(self, facts: Mapping[str, Any], skipped: Sequence[str]) -> Decision:
        return self.policy.decide(
            facts,
            outcomes=self.outcomes,
            explain=False,
            skipped=skipped,
            order=self.order,
            should_stop=self.should_stop,
        )

    def _changes(self, known: dict[str, Any]) -> list[NearMiss]:
        """For each near refusal, the smallest moves of one number or date that would lift it."""
        if not any(verdict.value is False for verdict in self.verdicts):
            return []
        facts = flat_facts(known).items()
        amounts = [(path, value) for path, value in facts if type(value) in (int, Fraction, date) and value]
        moves = [
            move
            for path, value in amounts[:_MOST_FACTS_MOVED]
            for direction in (1, -1)
            for move in self._moves(known, path, value, direction)
        ]
        changes: list[NearMiss] = []
        for _, change in sorted(moves, key=lambda move: move[0]):
            if sum(other.verdict == change.verdict for other in changes) < _MOST_CHANGES_SHOWN:
                changes.append(change)
        return changes

    def _moves(
        self, known: dict[str, Any], path: str, value: Any, direction: int
    ) -> Iterator[tuple[float, NearMiss]]:
        """Each refusal that this fact can lift, with how far it must move, as a share of what is near."""
        moved, reach = _nearby(value, self.policy.field(path).type, direction)
        lifted_at = cache(lambda steps: self._lifted(with_fact(known, path, moved(steps))))
        for place in lifted_at(reach):
            steps = bisect_left(range(reach), True, lo=1, key=lambda n, place=place: place in lifted_at(n))
            words = self._change_in_words(path, value, moved(steps), is_enough=lifted_at(steps)[place])
            yield steps / reach, NearMiss(place, path, json_value(moved(steps)), words)

    def _lifted(self, facts: Mapping[str, Any]) -> dict[int, bool]:
        """The refusals that these facts lift, each with whether it is then a Yes, or needs more facts."""
        try:
            decision = self._decide(facts, self.skipped)
        except FactError:
            return {}
        lifted, members = {}, defaultdict(count)
        for place, verdict in enumerate(self.verdicts):
            value, why = decision.outcomes[verdict.outcome], decision.open.get(verdict.outcome)
            if verdict.about and isinstance(value, list):
                value = value[next(members[verdict.outcome])]
            if verdict.value is False and (value or (value is None and why and why.kind == "missing")):
                lifted[place] = bool(value)
        return lifted

    def _change_in_words(self, path: str, old: Any, new: Any, is_enough: bool) -> str:
        say, asked, type = self.language.say, self.ask(path), self.policy.field(path).type
        move = say(_MOVES[type.kind == "date", new > old], self.said(new, type), self.said(old, type))
        rest = "" if is_enough else say("There would then be more to ask.")
        return " ".join(filter(None, (asked.about and f"{asked.about}:", asked.question, move, rest)))


def wanted(type: Type, language: Language) -> str:
    """What kind of answer a question takes, where no control on a page shows that."""
    say, each = language.say, type.item or type
    if is_counted(type):
        return _hint(type, language)
    choices = ", ".join(language.value(option) for option in each.options)
    kind = say("Choose from {0}.", choices) if choices else say(_WANTED.get(each.kind, ""))
    several = say('Put commas between them, or type "none".') if type.item else ""
    return " ".join(filter(None, (kind, _hint(type, language), several)))


def _hint(type: Type, language: Language) -> str:
    """The unit and the range of an answer."""
    say, each = language.say, type if is_counted(type) else type.item or type
    measure, _, period = each.unit.partition("/")
    unit = currency_symbol(measure) or say(measure)
    parts = [say("Say how many.")] if is_counted(type) else []
    if unit:
        parts.append(say("In {0}.", say("{0} per {1}", unit, say(period)) if period else unit))
    least, most = language.value(each.min), language.value(each.max)
    if each.max is not None:
        parts.append(say("Up to {0}.", most) if each.min is None else say("From {0} to {1}.", least, most))
    elif each.min is not None:
        parts.append(say("From {0}.", least) if each.kind == "date" else say("{0} or more.", least))
    return " ".join(parts)


def _nearby(value: Any, type: Type, direction: int) -> tuple[Callable[[int], Any], int]:
    """The value after a number of steps, which are days, ones or hundredths, and how many steps are near."""
    if isinstance(value, date):
        start, reach, least, most = value.toordinal(), _NEAR_DAYS, type.min or date.min, type.max or date.max
        first, last = least.toordinal(), most.toordinal()
        return lambda steps: date.fromordinal(min(max(start + direction * steps, first), last)), reach
    step = 1 if type.kind == "int" else Fraction(1, 100)
    least, most = -inf if type.min is None else type.min, inf if type.max is None else type.max
    start, reach = round(value / step), min(ceil(abs(value) * _NEAR_SHARE / step), sys.maxsize)
    return lambda steps: min(max((start + direction * steps) * step, least), most), reach


def ending_of(
    verdicts: Sequence[Verdict], language: Language, changes: list[NearMiss], needed: list[Missing]
) -> Ending:
    """What the person qualifies for, then what they nearly do, then what is still open, then the rest."""
    say, near, today = language.say, {change.verdict for change in changes}, date.today()
    places: dict[str, list[int]] = {kind: [] for kind in _HEADINGS}
    for place, verdict in enumerate(verdicts):
        is_open = verdict.status == "missing"
        kind = (
            "qualifies" if verdict.value else "nearly" if place in near else "needed" if is_open else "other"
        )
        places[kind].append(place)
    # A policy that only works out amounts, such as a tax, has nothing to qualify for.
    is_grouped = len(verdicts) > _FEW_VERDICTS and any(type(verdict.value) is bool for verdict in verdicts)
    if is_grouped:
        places["qualifies"].sort(key=lambda place: verdicts[place].value is True)  # Amounts come first.
    sections = [
        Section(kind, say(_HEADINGS[kind]) if is_grouped else "", places[kind])
        for kind in places
        if places[kind]
    ]
    dated = say("Decided on {0}.", language.day(today))
    return Ending(today.isoformat(), dated, sections, changes, needed)


def ignored_keys(policy: Policy, facts: Mapping[str, Any], skipped: Sequence[str] = ()) -> list[str]:
    """The first few keys, at any depth, that name no fact. They may be misspelt."""
    doubtful = chain(_spelt_otherwise(policy.case, facts, ""), skipped)
    ignored = (path[:100] for path in doubtful if not policy.has_fact(path))
    return list(islice(ignored, _MOST_KEYS_NAMED))


def _spelt_otherwise(type: Type, value: Any, prefix: str) -> Iterator[str]:
    """The paths that are not exactly the policy's. Looking up every path would cost as much as deciding."""
    if type.item and isinstance(value, list):
        for place, item in enumerate(value):
            yield from _spelt_otherwise(type.item, item, f"{prefix}{place}.")
    elif isinstance(value, dict):
        types = {fact.name: fact.type for fact in type.fields}
        for key, part in value.items():
            if key not in types:
                yield from flat_facts(part, f"{prefix}{key}")
            elif isinstance(part, dict | list):
                yield from _spelt_otherwise(types[key], part, f"{prefix}{key}.")


def as_typed(answer: Any, language: Language) -> Any:
    """Speakers of a language with a decimal comma may mean two things by 33,000, so it is then refused."""
    if isinstance(answer, dict):
        return {key: as_typed(part, language) for key, part in answer.items()}
    if isinstance(answer, list):
        return [as_typed(item, language) for item in answer]
    return _EITHER_MARK.read(answer) if language.has_decimal_comma else answer


def in_language(error: FactError, policy: Policy | None, language: Language) -> FactError:
    """A policy's own message is translated. A reader's is English, and gives way to what is wanted."""
    problem = language.say(error.problem)
    if problem == error.problem and language is not ENGLISH and policy and policy.has_fact(error.fact):
        type = policy.field(error.fact).type
        problem = " ".join([language.say("That answer cannot be used."), wanted(type, language)])
        if language.has_decimal_comma and (type.item or type).kind in ("int", "float"):
            problem += " " + language.say("Put no mark between the thousands.")
    return FactError(error.fact, problem)
