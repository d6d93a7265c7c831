"""Decides one request, whichever way it came."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from ..policies import FactError, Policy, PolicyError, Type
from ..policies.catalogues import languages_of
from ..policies.cells import json_value
from ..policies.facts import merged_facts
from ..policies.language import Language
from ..support import InputError
from .interview import Interview, as_typed, ending_of, ignored_keys, in_language
from .messages import MAX_SECONDS, MAX_UNKNOWN_IN_LISTS, Asked, DecisionReply, Read, Refused, Solved, Sought
from .threads import HasHungUp, Queue, without_blocking

if TYPE_CHECKING:
    import dspy

    from .prose import ProseReader, StatedFacts

_LIST_OF_ITEM = re.compile(r"(.*?)\.\d")
# The solver takes one question at a time, and gives up on it in time for one more to have its turn.
_SOLVING, _SECONDS_TO_SOLVE = Queue(1, waiting=8, status=503, seconds=MAX_SECONDS), MAX_SECONDS / 2


class Service:
    """What a server offers: a policy's decisions from facts and, given a program, from prose.

    Args:
        policy: The policy that decides. Without one, `program` answers from `document`.
        order: The facts to ask for first, as from `learn_order`.
        program: A `PolicyProgram` to read the facts in a scenario, or any program if there is no policy.
        document: The rules, for a program with no policy.
        question: What such a program is asked, if a request does not say.
        log_facts: Whether to write each case and its outcomes to standard error, as a line of JSON.
        language: The language to speak if a request names none, such as `es`. The others on offer are those
            of the gettext files beside the policy.

    Attributes:
        digest: The SHA-256 of the policy, or else of the program and its document.
        takes: The keys that a request may have.
        languages: The languages on offer by their codes, with `language` first.

    Example:
        >>> from code_prompting import load_policy
        >>> list(Service(load_policy("examples/relocation/relocation.policy")).languages)
        ['en', 'es']
    """

    def __init__(
        self,
        policy: Policy | None = None,
        *,
        order: Sequence[str] = (),
        program: dspy.Module | None = None,
        document: str = "",
        question: str = "",
        log_facts: bool = False,
        language: str = "en",
    ) -> None:
        if policy is None and not (program and document):
            raise InputError("There is nothing to serve. Give a policy, or a program and its document.")
        self.policy, self.order, self.question, self.log_facts = policy, tuple(order), question, log_facts
        self.prose: ProseReader | None = None
        if program is not None:
            from .prose import ProseReader  # It imports DSPy, which decisions from facts do without.

            self.prose = ProseReader(program, policy, document)
        self.digest = policy.digest if policy else self.prose.digest() if self.prose else ""
        self.languages = languages_of(policy, first=language)
        self._has_lists = policy is not None and _has_lists(policy.case)
        self.takes = ["facts", "skipped", "outcomes", "names"] if policy else ["question"]
        self.takes += ["explain", "id", "language", "interview", *(["scenario"] if self.prose else [])]

    def preferred_language(self, wanted: str) -> str:
        """The first language on offer among those of an `Accept-Language` header, or else nothing."""
        for code in (part.partition(";")[0].strip().lower().replace("_", "-") for part in wanted.split(",")):
            related = [known for known in self.languages if known.split("-")[0] == code.split("-")[0]]
            if related:
                return next((known for known in related if known.lower() == code), related[0])
        return ""

    async def decide(self, asked: Asked, has_hung_up: HasHungUp | None = None) -> DecisionReply:
        """Decide one request.

        Args:
            asked: The request.
            has_hung_up: Says whether the caller has gone, so that slow work can stop.

        Raises:
            Refused: If the request is at fault or takes too long, or a model could not read its scenario.
        """
        for key in asked.model_fields_set.difference(self.takes):
            if getattr(asked, key):
                raise Refused(422, f"{key}: This server takes only {', '.join(self.takes)}.", key)
        language = self._language(asked.language)
        facts = as_typed(asked.facts, language) if asked.interview else asked.facts
        try:
            if self.policy is None:
                reply = await self._answer(asked, language, has_hung_up)
            else:
                _require_outcomes(self.policy, asked.outcomes)
                reading = None
                if self.prose and asked.scenario.strip():
                    given = self.policy.read_facts(facts)  # A request that will be refused must cost no call.
                    reading = await self.prose.read_facts(self.policy, asked.scenario, has_hung_up)
                    facts = merged_facts(reading.facts, given)
                work = partial(self._decided, self.policy, asked, facts, reading, language)
                reply = await without_blocking(work, has_hung_up)
        except FactError as error:
            raise Refused(422, str(in_language(error, self.policy, language)), error.fact or None) from None
        reply.id = asked.id
        if self.log_facts:
            _log(asked, facts, reply)
        return reply

    async def solve(self, sought: Sought, has_hung_up: HasHungUp | None = None) -> Solved:
        """Answer one question about the rules, as `solver.solve` does. The rest is as for `decide`."""
        if not (policy := self.policy):
            raise Refused(404, "Only a policy can be solved, and this server has none.")

        def work(_should_stop: Callable[[], bool]) -> Solved:
            from ..solver import solve  # It imports z3, which deciding does without.

            solution = solve(policy, **sought.model_dump(), seconds=_SECONDS_TO_SOLVE)
            return Solved(
                **solution.to_json(), policy=self.digest, ignored=ignored_keys(policy, sought.facts)
            )

        try:
            return await _SOLVING.run(work, has_hung_up)
        except FactError as error:
            raise Refused(422, str(error), error.fact or None) from None
        except InputError as error:
            raise Refused(422, str(error), "where" if isinstance(error, PolicyError) else None) from None

    def _language(self, wanted: str) -> Language:
        if not wanted:
            return next(iter(self.languages.values()))
        if not (code := self.preferred_language(wanted)):
            raise Refused(422, f"language: Choose from {', '.join(self.languages)}.", "language")
        return self.languages[code]

    def _decided(
        self,
        policy: Policy,
        asked: Asked,
        facts: dict[str, Any],
        reading: StatedFacts | None,
        language: Language,
        should_stop: Callable[[], bool],
    ) -> DecisionReply:
        if self._has_lists:
            _require_few_unknown(policy, facts)
        wanted = asked.outcomes or None
        case = Interview(policy, facts, asked.skipped, wanted, self.order, language, asked.names, should_stop)
        decision = case.decision
        reply = DecisionReply(decision.outcomes, case.ask_all(decision.missing), decision.open, self.digest)
        reply.presumed, reply.presumptions = decision.presumed, case.ask_all(decision.presumptions)
        reply.ignored = ignored_keys(policy, asked.facts, asked.skipped)
        has_ended = asked.interview and not decision.missing
        if asked.explain or has_ended:
            reply.verdicts = case.verdicts
        if asked.interview:
            reply.title, reply.answers = case.title, case.answers()
            reply.ending = case.ending() if has_ended else None
        if reading:
            reply.unread = reading.refused
            reply.read = [
                Read(path, json_value(value), reading.quotation_for(path), case.ask(path))
                for path, value in reading.facts.items()
            ]
        return reply

    async def _answer(self, asked: Asked, language: Language, has_hung_up: HasHungUp | None) -> DecisionReply:
        assert self.prose
        if not (question := asked.question.strip() or self.question):
            raise Refused(422, "question: Say what is asked about the case.", "question")
        verdict, why = await self.prose.answer(asked.scenario, question, has_hung_up)
        reply = DecisionReply({"answer": verdict.value}, [], {"answer": why} if why else {}, self.digest)
        reply.verdicts = (verdict,) if asked.explain or asked.interview else None
        reply.ending = ending_of([verdict], language, [], []) if asked.interview else None
        return reply


def _require_outcomes(policy: Policy, wanted: list[str]) -> None:
    names = [outcome.name for outcome in policy.outcomes]
    if not set(names).issuperset(wanted):
        raise Refused(422, f"outcomes: Choose from {', '.join(names)}.", "outcomes")


def _has_lists(type: Type) -> bool:
    return type.kind == "list" or any(_has_lists(field.type) for field in type.fields)


def _require_few_unknown(policy: Policy, facts: dict[str, Any]) -> None:
    lists = [item[1] for path in policy.unknown_facts(facts) if (item := _LIST_OF_ITEM.match(path))]
    if len(lists) > MAX_UNKNOWN_IN_LISTS:
        raise Refused(
            413,
            f"{lists[-1]}: More than {MAX_UNKNOWN_IN_LISTS} facts about the items of lists are unknown. "
            "Give fewer items, or more of their facts.",
            lists[-1],
        )


def _log(asked: Asked, facts: dict[str, Any], reply: DecisionReply) -> None:
    """The facts include those that a model read, so that the case can be decided again without one."""
    entry = {"time": datetime.now(UTC).isoformat(timespec="milliseconds"), "policy": reply.policy}
    entry |= asked.model_dump(exclude_defaults=True, include={"id", "skipped", "scenario", "question"})
    entry |= json_value({"facts": facts, "outcomes": reply.outcomes, "presumed": reply.presumed})
    # One write, so that the lines of several workers do not mix.
    sys.stderr.write(f"{json.dumps(entry)}\n")
