"""A decision as a person reads it: each answer, with the rules that it rests on and what was found."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .cells import UNKNOWN, plain_value
from .comments import Rule
from .deciding import Facts, ShouldStop, Trace
from .errors import FactError
from .facts import with_fact
from .grounds import Ground, grounds_of
from .language import ENGLISH, Language, phrase
from .policy import Policy
from .types import Outcome
from .wording import Wording, about, capitalised, in_words

_MOST_FAILURES, _MOST_FINDINGS = 8, 12
_NOTES = {"assumed": phrase("Assumed: {0}"), "fitted": phrase("Fitted: {0}")}


@dataclass(frozen=True)
class Reason:
    """A rule that an answer rests on.

    Attributes:
        rule: The document's own words. It is empty where the policy quotes none.
        found: The person's values beside the rule's limits, and the amounts that it gave.
        notes: How the policy reads the rule, where the document leaves that open.
        line: The rule's line in the policy's source.
        file: In a rule book, the file that the rule is in.
    """

    rule: str
    found: tuple[str, ...]
    notes: tuple[str, ...]
    line: int
    file: str = ""


@dataclass(frozen=True)
class Verdict:
    """One outcome in words. An outcome for each member of a list has a verdict for each.

    Attributes:
        outcome: Its name.
        question: The question that it answers.
        status: `decided`, or why it is open: `missing`, `undecided` or `error`.
        answer: The value, or a sentence on why there is none.
        reasons: The rules that it rests on. Those of a refusal start with what failed, and those of an open
            outcome are the rules that need more facts.
        value: The value itself, or None.
        about: The member that it is for, if any.
    """

    outcome: str
    question: str
    status: str
    answer: str
    reasons: tuple[Reason, ...]
    value: Any = None
    about: str = ""


def verdicts_for(
    policy: Policy,
    facts: Facts,
    outcomes: Collection[str] | None = None,
    *,
    skipped: Collection[str] = (),
    presume: bool = True,
    language: Language | None = None,
    names: Mapping[str, str] | None = None,
    should_stop: ShouldStop = None,
) -> tuple[Verdict, ...]:
    """Decide a case, and put each outcome in words for the person whose case it is.

    Args:
        policy: The policy that decides.
        facts: What is known. This, `outcomes`, `skipped`, `presume` and `should_stop` are as for
            `Policy.decide`.
        language: The language to speak, if not English.
        names: What to call the people in a list, as in `{"members.1": "Ana"}`.

    Example:
        >>> from code_prompting import load_policy
        >>> policy = load_policy("examples/relocation/relocation.policy")
        >>> (verdict,) = verdicts_for(policy, {"distance_km": 45}, ["eligible"])
        >>> verdict.answer, verdict.reasons[0].found
        ('No', ('Distance is 45 km, which is less than 80 km.',))
    """
    language = language or ENGLISH
    trace = policy.trace(facts, outcomes, skipped=skipped, presume=presume, should_stop=should_stop)
    names = _names_in(trace.evaluation.case) | dict(names or {})
    wording = Wording(policy.book, trace.evaluation.presumed, language, names)
    verdicts = []
    for outcome in (outcome for outcome in policy.outcomes if outcome.name in trace.results):
        has_members = bool(outcome.each) and isinstance(trace.decision.outcomes[outcome.name], list)
        question = in_words(outcome.question) if outcome.question.isidentifier() else outcome.question
        for place, result in enumerate(trace.results[outcome.name]):
            grounds = grounds_of(trace, outcome.name, place if has_members else None)
            if result is False and not has_members:
                grounds += _further_failures(
                    policy, trace, outcome, grounds, policy.read_facts(facts), should_stop
                )
            why = trace.evaluation.why_open(result)
            if why is None:
                type = outcome.type.item if has_members and outcome.type.item else outcome.type
                answer = language.value(result, type)
                answer = capitalised(answer) if isinstance(result, bool) else answer
            elif why.kind == "error":
                answer = language.say(
                    phrase("The policy fails on this case. {0}: {1}"), why.place, why.reason
                )
            else:
                answer = language.say(why.reason)
            member = about(policy.case, f"{outcome.each}.{place}", names, language) if has_members else ""
            verdicts.append(
                Verdict(
                    outcome.name,
                    capitalised(language.say(question)),
                    why.kind if why else "decided",
                    answer,
                    tuple(_reasons(grounds, wording, language)),
                    None if why else plain_value(result),
                    capitalised(member),
                )
            )
    return tuple(verdicts)


def _names_in(case: dict[str, Any]) -> dict[str, str]:
    """The `name` of each item of a list that has one, by the item's path."""
    lists = ((path, items) for path, items in case.items() if type(items) is tuple)
    named = (
        (f"{path}.{at}", item) for path, items in lists for at, item in enumerate(items) if type(item) is dict
    )
    return {path: item["name"] for path, item in named if type(item.get("name")) is str}


def _further_failures(
    policy: Policy, trace: Trace, outcome: Outcome, grounds: list[Ground], known: Any, should_stop: ShouldStop
) -> list[Ground]:
    """The other reasons for a refusal, which evaluation misses because it stops at the first.

    Each is found by making the facts behind the last reason unknown, and deciding the case again.
    """
    further: list[Ground] = []
    hidden: set[str] = set()
    for _ in range(_MOST_FAILURES):
        steps = (part for ground in grounds if ground.rule == grounds[0].rule for part in ground.step.walk())
        used = {step.path for step in steps if step.path and not isinstance(step.value, dict)} - hidden
        if not used:
            break
        hidden |= used
        for path in sorted(used, reverse=True):
            known = with_fact(known, path, UNKNOWN)
        with suppress(FactError):
            trace = policy.trace(known, [outcome.name], presume=False, should_stop=should_stop)
        if trace.results[outcome.name][0] is not False:
            break
        further += (grounds := grounds_of(trace, outcome.name))
    return further


def _reasons(grounds: list[Ground], wording: Wording, language: Language) -> Iterator[Reason]:
    by_rule: dict[Rule, dict[str, None]] = {}
    for ground in grounds:
        by_rule.setdefault(ground.rule, {})[wording.sentence(ground)] = None
    for rule, sentences in by_rule.items():
        found = [sentence for sentence in sentences if sentence]
        if (rest := len(found) - _MOST_FINDINGS) > 1:
            found[_MOST_FINDINGS:] = [language.say(phrase("And {0} more."), rest)]
        if found or rule.comments:
            *first, last = [language.say(c.text) for c in rule.comments if c.kind == "quote"] or [""]
            # The items of a list in the document have no full stops to part them.
            quotation = " ".join([*(f"{text};" if text[-1:].isalnum() else text for text in first), last])
            notes = (
                language.say(_NOTES[c.kind], language.say(c.text)) for c in rule.comments if c.kind != "quote"
            )
            yield Reason(quotation, tuple(found), tuple(notes), rule.line, rule.file)
