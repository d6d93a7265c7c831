"""One person's case in words: its questions, the order to ask them in, and what the answers mean."""

import random
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from heapq import nsmallest
from itertools import chain, islice
from typing import Any

from ..support.units import currency_symbol
from ..tables.notation import Notation
from .cells import BLANK, UNKNOWN, Between, FactError, absence, json_value, name_key, refusal
from .deciding import Facts, ShouldStop
from .decision import Decision, Verdict
from .facts import flat_facts, merged_facts, read_value, walk_facts, with_fact
from .language import ENGLISH, Language, phrase
from .policy import Policy, verdicts_for
from .types import BOOL, INT, Type
from .wording import Wording, capitalised, in_words

MOST_ITEMS_ASKED, _MOST_KEYS_NAMED = 100, 20
_MOST_CASES, _MOST_TRIED = 40, 4  # For learning an order: past cases, and facts to ask for first.
_DOES_NOT_KNOW = re.compile(r"i?(dont|donot)know|idk|dunno|notsure|unsure|unknown|skip")
_NOTHING = ("never", "no", "nothing", "na", "notapplicable")
_EITHER_MARK = Notation(doubt="this language has a decimal comma")
_WANTED = {
    "bool": phrase("Say yes or no."),
    "record": phrase("Say yes if there is one, or no."),
    "int": phrase("Give a whole number."),
    "float": phrase("Give a number."),
    "date": phrase("Give a date, such as 2024-01-31."),
}


@dataclass
class Missing:
    """A fact to ask for. `optional` is whether null is an answer, and `items` is the type in a list.

    `min` and `max` limit its value, or the length of a list. `hint` says them and the `unit` in words,
    `labels` are the `options` in words, `noun` is what an item of a list of records is called, and `said`
    is the answer in words, if one was given.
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
    said: str = ""


@dataclass
class Interview:
    """A case as it stands. See `Policy.decide` and `verdicts_for` for the arguments.

    `asked` has the facts answered so far. `confirmed` and `doubted` have the presumptions that were checked.
    """

    policy: Policy
    facts: Mapping[str, Any]
    skipped: Sequence[str] = ()
    outcomes: Collection[str] | None = None
    order: Sequence[str] = ()
    language: Language = ENGLISH
    names: Mapping[str, str] = field(default_factory=dict)
    should_stop: ShouldStop = None
    asked: tuple[str, ...] = ()
    confirmed: tuple[str, ...] = ()
    doubted: tuple[str, ...] = ()

    @property
    def terms(self) -> dict[str, Any]:
        return {"outcomes": self.outcomes, "skipped": self.skipped, "should_stop": self.should_stop}

    @property
    def wording(self) -> Wording:
        return Wording(self.policy.book, self.language, self.names)

    def decide(self, explain: bool = False) -> Decision:
        return self.policy.decide(self.facts, explain=explain, order=self.order, **self.terms)

    def verdicts(self) -> tuple[Verdict, ...]:
        return verdicts_for(self.policy, self.facts, language=self.language, names=self.names, **self.terms)

    def next_question(self, decision: Decision) -> Missing | None:
        """A presumption that the person doubts comes before the missing facts."""
        paths = [path for path in self.doubted if path not in self.asked]
        paths += (question.fact for question in decision.missing)
        return self.ask(paths[0]) if paths else None

    def answered(self, path: str, text: str) -> "Interview":
        """The case after a typed answer. The people in a list may be named, in place of their number."""
        case = replace(self, asked=(*self.asked, path))
        names = [name.strip() for name in text.split(",")]
        if is_counted(self.policy.field(path).type) and names[1:] and all(n[:1].isalpha() for n in names):
            case.names = {**self.names, **{f"{path}.{at}": name for at, name in enumerate(names)}}
            return case._with({path: [BLANK] * len(names)})
        return case._with({path: self.read_answer(path, text)})

    def checked(self, presumed: Sequence[str], text: str) -> "Interview":
        """`text` has the numbers of the presumptions that are not true, or is "?" if none is known."""
        numbered = {str(place): path for place, path in enumerate(presumed, 1)}
        doubted = [numbered.get(number, "") for number in re.findall(r"[^\s,]+", text) if text != "?"]
        if "" in doubted:
            raise FactError("", self.language.say("Give a number from {0} to {1}.", 1, len(presumed)))
        kept = [path for path in presumed if path not in doubted]
        answers = {path: UNKNOWN if text == "?" else self.policy.field(path).presumed for path in kept}
        case = replace(self, confirmed=(*self.confirmed, *kept), doubted=(*self.doubted, *doubted))
        return case._with(answers)

    def _with(self, answers: Mapping[str, Any]) -> "Interview":
        """The case with more answers, by their paths. `UNKNOWN` is "I don't know"."""
        known = {path: value for path, value in answers.items() if value is not UNKNOWN}
        skipped = [*self.skipped, *(path for path in answers if path not in known)]
        return replace(self, facts=merged_facts(self.facts, known), skipped=skipped)

    def ask(self, path: str) -> Missing:
        fact, say = self.policy.field(path), self.language.say
        type, each = fact.type, fact.type.item or fact.type
        owner = path if path.rpartition(".")[2].isdecimal() else path.rpartition(".")[0]
        return Missing(
            fact=path,
            question=say(fact.question),
            about=capitalised(self.wording.about(owner)),
            type=type.kind,
            optional=type.optional,
            options=each.options or None,
            items=each.kind if type.item else None,
            unit=each.unit,
            min=json_value(type.min),
            max=json_value(type.max),
            presumed=None if fact.presumed == BLANK else json_value(fact.presumed),
            hint=self._hint(type),
            labels=tuple(self.said(option, each) for option in each.options),
            noun=capitalised(say(in_words(each.name))) if type.item else "",
        )

    def _hint(self, type: Type) -> str:
        """The unit and the range of an answer."""
        say, each = self.language.say, type if is_counted(type) else type.item or type
        measure, _, period = each.unit.partition("/")
        parts = [say("Say how many.")] if is_counted(type) else []
        if unit := currency_symbol(measure) or say(measure):
            parts.append(say("In {0}.", say("{0} per {1}", unit, say(period)) if period else unit))
        least, most = self.language.value(each.min), self.language.value(each.max)
        if each.min is not None and each.max is not None:
            parts.append(say("From {0} to {1}.", least, most))
        elif each.max is not None:
            parts.append(say("Up to {0}.", most))
        elif each.min is not None:
            parts.append(say("From {0}.", least) if each.kind == "date" else say("{0} or more.", least))
        return " ".join(parts)

    def wanted(self, path: str) -> str:
        """What kind of answer a question takes, where no control on a page shows that."""
        say, type = self.language.say, self.policy.field(path).type
        if is_counted(type):
            return self._hint(type)
        choices = ", ".join(map(self.language.value, (each := type.item or type).options))
        kind = say("Choose from {0}.", choices) if choices else say(_WANTED.get(each.kind, ""))
        several = say('Put commas between them, or type "none".') if type.item else ""
        return " ".join(filter(None, (kind, self._hint(type), several)))

    def answers(self) -> dict[str, Missing]:
        """What was understood of each fact, so that the person can see if it was misread."""
        given = dict(walk_facts(self.policy.read_facts(self.facts)))
        given |= dict.fromkeys(filter(self.policy.has_fact, self.skipped), UNKNOWN)
        answers = {}
        for path, value in given.items():
            # The plain items of a list were given in one answer.
            is_plain_item = path.split(".")[-1].isdecimal() and not isinstance(value, dict | tuple)
            if value is UNKNOWN or not (value == BLANK or is_plain_item):
                answers[path] = replace(self.ask(path), said=self.said(value, self.policy.field(path).type))
        return answers

    def said(self, value: Any, type: Type) -> str:
        if value is UNKNOWN:
            return self.language.say("I don't know")
        if type.kind == "record":
            return self.language.say("There is none") if value is None else self.language.say("There is one")
        words = str(len(value)) if value and is_counted(type) else self.language.value(value, type)
        is_word = type.kind in ("bool", "literal") or value in (None, ())
        return capitalised(words.replace("_", " ")) if is_word else words

    def problem_with(self, error: FactError) -> str:
        """A policy's own message is translated. A reader's is English, and gives way to what is wanted."""
        say = self.language.say
        is_translated = error.problem in self.language.words or self.language is ENGLISH
        if is_translated or not self.policy.has_fact(error.fact):
            return say(error.problem)
        type = self.policy.field(error.fact).type
        parts = [say("That answer cannot be used."), self.wanted(error.fact)]
        if self.language.has_decimal_comma and (type.item or type).kind in ("int", "float"):
            parts.append(say("Put no mark between the thousands."))
        return " ".join(parts)

    def read_answer(self, path: str, text: str) -> Any:
        """The value of a typed answer, or else a `FactError`.

        A record is answered with yes or no, and a list of records with their number.
        """
        fact, said, text = self.policy.field(path), name_key(text), as_typed(text, self.language)
        type, is_none = fact.type, absence(text) is None
        if text.casefold() not in (str(option).casefold() for option in type.options):
            if text in ("", "?") or _DOES_NOT_KNOW.fullmatch(said):
                return UNKNOWN
            means_none = is_none or (said in _NOTHING and type.kind not in ("bool", "str"))
            if means_none and (type.optional or type.item):
                return None if type.optional else []
        if is_none and type.kind in ("int", "float", "bool"):
            return False if type.kind == "bool" else 0
        if type.kind == "date" and said == "today":
            return date.today()
        if type.kind == "record" and not text.startswith("{"):
            has_one = read_value(BOOL, text, path)
            return has_one if has_one is UNKNOWN else {} if has_one else None
        if is_counted(type) and not text.startswith("["):
            if (count := read_value(INT, text, path)) not in range(MOST_ITEMS_ASKED + 1):
                raise refusal(text, f"a number from 0 to {MOST_ITEMS_ASKED}", path)
            return [BLANK] * count
        if (value := read_value(type, text, path, fact.question)) is BLANK:
            raise refusal(text, 'a value, or say "I don\'t know"', path)
        return value


def is_counted(type: Type) -> bool:
    """Whether a list is asked for by its length, and then item by item."""
    return type.item is not None and type.item.kind in ("record", "list")


def as_typed(answer: Any, language: Language) -> Any:
    """Speakers of a language with a decimal comma may mean two things by 33,000, so it is then refused."""
    if isinstance(answer, dict):
        return {key: as_typed(part, language) for key, part in answer.items()}
    if isinstance(answer, list):
        return [as_typed(item, language) for item in answer]
    return _EITHER_MARK.read(answer) if language.has_decimal_comma else answer


def ignored_keys(policy: Policy, facts: Mapping[str, Any], skipped: Sequence[str] = ()) -> list[str]:
    """The first few keys, at any depth, that name no fact. They may be misspelt."""
    doubtful = chain(_spelt_otherwise(policy.case, facts, ""), skipped)
    return list(islice((path[:100] for path in doubtful if not policy.has_fact(path)), _MOST_KEYS_NAMED))


def _spelt_otherwise(type: Type, whole: Any, prefix: str) -> Iterator[str]:
    """The paths that are not exactly the policy's. Looking up every path would cost as much as deciding."""
    types = {fact.name: fact.type for fact in type.fields}
    for key, part in whole.items() if isinstance(whole, dict) else enumerate(whole):
        if not (inner := type.item if isinstance(whole, list) else types.get(str(key))):
            yield from flat_facts({f"{prefix}{key}": part})
        elif isinstance(part, dict | list):
            yield from _spelt_otherwise(inner, part, f"{prefix}{key}.")


def learn_order(policy: Policy, cases: Iterable[Facts]) -> tuple[str, ...]:
    """The facts to ask for first, so that cases like these are settled quickly. Pass it to `Policy.decide`.

    It tries the facts whose answers spare the most other questions, and keeps each one that makes the
    interviews of these cases shorter.

    Args:
        policy: The policy that decides the cases.
        cases: The facts of past cases. At most 40 are used, drawn evenly from all of them.
    """
    draw = random.Random(0).random
    drawn = nsmallest(_MOST_CASES, filter(None, cases), key=lambda _: draw())
    known = [policy.sift_facts(case)[0] for case in drawn]
    left_to_ask = Counter[str]()
    for question in policy.decide({}, explain=False).missing:
        answers = ({question.fact: answer_in(case, question.fact)} for case in known)
        left_to_ask[question.fact] = sum(len(policy.decide(a, explain=False).missing) for a in answers)
    order: tuple[str, ...] = ()
    fewest = sum(_questions_asked(policy, case, order) for case in known)
    for fact in sorted(left_to_ask, key=left_to_ask.__getitem__)[:_MOST_TRIED]:
        if (asked := sum(_questions_asked(policy, case, (*order, fact)) for case in known)) < fewest:
            order, fewest = (*order, fact), asked
    return order


def answer_in(case: Any, path: str) -> Any:
    """What the person says. Of a record they say only that there is one, and of records only how many."""
    for step in path.split("."):
        case = case[int(step)] if isinstance(case, tuple) else (case or {}).get(step, BLANK)
    if isinstance(case, tuple) and any(isinstance(item, dict) for item in case):
        return [{}] * len(case)
    if case is BLANK or isinstance(case, Between):
        return UNKNOWN
    return {} if isinstance(case, dict) else case


def _questions_asked(policy: Policy, case: dict[str, Any], order: Sequence[str]) -> int:
    facts, skipped, asked = {}, [], 0
    with suppress(FactError):
        while question := policy.next_question(facts, skipped, order):
            if (answer := answer_in(case, question.fact)) is UNKNOWN:
                skipped.append(question.fact)
            facts, asked = with_fact(facts, question.fact, answer), asked + 1
    return asked
