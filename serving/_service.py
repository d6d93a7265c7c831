"""Decides one request, whichever way it came."""

from __future__ import annotations

import asyncio
import json
import re
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from ..policies import FactError, Policy, Question, Type, json_value, merged_facts, verdicts_for
from ..support import InputError
from ._messages import MAX_UNKNOWN_IN_LISTS, Asked, Missing, Read, Refused, Reply

if TYPE_CHECKING:
    import dspy

    from ._prose import ProseReader

_LIST_OF_ITEM = re.compile(r"(.*?)\.\d")


class Service:
    """What a server offers: a policy's decisions from facts and, given a program, from prose.

    Args:
        policy: The policy that decides. Without one, `program` answers from `document`.
        order: The facts to ask for first, as from `learn_order`.
        program: A `PolicyProgram` to read the facts in a scenario, or any program if there is no policy.
        document: The rules, for a program with no policy.
        question: What such a program is asked, if a request does not say.
        log_facts: Whether to write each case and its outcomes to standard error, as a line of JSON.

    Attributes:
        digest: The SHA-256 of the policy, or else of the program and its document.
        takes: The keys that a request may have.

    Example:
        >>> policy = load_policy("examples/relocation/relocation.policy")
        >>> serve(Service(policy, program=PolicyProgram(policy=policy)), port=8000)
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
    ) -> None:
        if policy is None and not (program and document):
            raise InputError("There is nothing to serve. Give a policy, or a program and its document.")
        self.policy, self.order, self.question, self.log_facts = policy, tuple(order), question, log_facts
        self.prose: ProseReader | None = None
        if program is not None:
            from ._prose import ProseReader  # It imports DSPy, which decisions from facts do without.

            self.prose = ProseReader(program, policy, document)
        self.digest = policy.digest if policy else self.prose.digest() if self.prose else ""
        self._has_lists = bool(policy) and _has_lists(Type("record", fields=policy.facts))
        self.takes = ["facts", "skipped", "outcomes"] if policy else ["question"]
        self.takes += ["explain", *(["scenario"] if self.prose else [])]

    async def decide(self, asked: Asked, *, is_large: bool = False) -> Reply:
        """Decide one request.

        Args:
            asked: The request.
            is_large: Whether to decide it in a thread, so that it does not hold up the others.

        Raises:
            Refused: If the request is at fault, or a model could not read its scenario.
        """
        for key in asked.model_fields_set.difference(self.takes):
            if getattr(asked, key):
                raise Refused(422, f"{key}: This server takes only {', '.join(self.takes)}.", key)
        try:
            if self.policy is None:
                reply = await self._answer(asked)
            elif self.prose and asked.scenario.strip():
                reply = await self._from_prose(self.policy, self.prose, asked)
            else:
                reply = await self._from_facts(self.policy, asked, asked.facts, is_large)
        except FactError as error:
            raise Refused(422, str(error), error.fact) from None
        if self.log_facts:
            _log(asked, reply)
        return reply

    async def _from_facts(self, policy: Policy, asked: Asked, facts: dict[str, Any], is_large: bool) -> Reply:
        unknown = policy.unknown_facts(facts) if self._has_lists else ()
        lists = [item[1] for path in unknown if (item := _LIST_OF_ITEM.match(path))]
        if len(lists) > MAX_UNKNOWN_IN_LISTS:
            raise Refused(
                413,
                f"{lists[-1]}: More than {MAX_UNKNOWN_IN_LISTS} facts about the items of lists are unknown. "
                "Give fewer items, or more of their facts.",
                lists[-1],
            )
        if is_large or lists:
            return await asyncio.to_thread(self._decided, policy, asked, facts)
        return self._decided(policy, asked, facts)

    def _decided(self, policy: Policy, asked: Asked, facts: dict[str, Any]) -> Reply:
        wanted = _outcomes_named(policy, asked)
        decision = policy.decide(
            facts, outcomes=wanted, explain=False, skipped=asked.skipped, order=self.order
        )
        verdicts = verdicts_for(policy, facts, wanted) if asked.explain else None
        return Reply(
            decision.outcomes, [*map(_missing, decision.missing)], decision.open, self.digest, verdicts
        )

    async def _from_prose(self, policy: Policy, prose: ProseReader, asked: Asked) -> Reply:
        # A request that will be refused must not cost a call.
        given, _ = policy.read_facts(asked.facts), _outcomes_named(policy, asked)
        found, quotations = await prose.read_facts(policy, asked.scenario)
        reply = await self._from_facts(policy, asked, merged_facts(found, given), is_large=True)
        reply.read = []
        for path, value in found.items():
            field = policy.field(path)
            question = _missing(Question(path, field.question, field.type))
            reply.read.append(Read(path, json_value(value), quotations.get(path, ""), question))
        return reply

    async def _answer(self, asked: Asked) -> Reply:
        assert self.prose
        if not (question := asked.question.strip() or self.question):
            raise Refused(422, "question: Say what is asked about the case.", "question")
        answer, verdict, why = await self.prose.answer(asked.scenario, question)
        verdicts = (verdict,) if asked.explain else None
        return Reply({"answer": answer}, [], {"answer": why} if why else {}, self.digest, verdicts)


def _outcomes_named(policy: Policy, asked: Asked) -> list[str] | None:
    if not asked.outcomes:
        return None
    names = [outcome.name for outcome in policy.outcomes]
    if not set(names).issuperset(asked.outcomes):
        raise Refused(422, f"outcomes: Choose from {', '.join(names)}.", "outcomes")
    return asked.outcomes


def _has_lists(type: Type) -> bool:
    return type.kind == "list" or any(_has_lists(field.type) for field in type.fields)


def _missing(question: Question) -> Missing:
    type = question.type
    choices = (type.item or type).options or None
    items = type.item.kind if type.item else None
    return Missing(question.fact, question.question, question.about, type.kind, type.optional, choices, items)


def _log(asked: Asked, reply: Reply) -> None:
    entry = {"time": datetime.now(UTC).isoformat(timespec="milliseconds"), "policy": reply.policy}
    entry |= asked.model_dump(exclude_defaults=True, exclude={"outcomes", "explain"})
    # One write, so that the lines of several workers do not mix.
    sys.stderr.write(f"{json.dumps(entry | {'outcomes': json_value(reply.outcomes)})}\n")
