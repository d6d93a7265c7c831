"""Decides one request, whichever way it came."""

import json
import re
import sys
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from starlette.exceptions import HTTPException

from ..policies import FactError, Policy, PolicyError
from ..policies.catalogues import languages_of
from ..policies.cells import json_value
from ..policies.ending import FEW_VERDICTS, ending_of
from ..policies.facts import fact_paths, merged_facts
from ..policies.interview import Interview, as_typed, ignored_keys
from ..policies.language import Language
from ..policies.questions import is_within
from ..support import InputError
from .messages import MAX_SECONDS, Asked, Read, Refusal, Refused, Reply, Solved, Sought, read_request
from .threads import HasHungUp, Queue, without_blocking

if TYPE_CHECKING:
    import dspy

# Reasoning about unknown items takes time and memory that grow with the square of their number.
_MOST_UNKNOWN = 200
_LIST_OF_ITEM = re.compile(r"(.*?)\.\d")
# The solver takes one question at a time, and gives up on it in time for one more to have its turn.
_SOLVING, _SECONDS_TO_SOLVE = Queue(1, 8, 503, MAX_SECONDS), MAX_SECONDS / 2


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
        program: "dspy.Module | None" = None,
        document: str = "",
        question: str = "",
        log_facts: bool = False,
        language: str = "en",
    ) -> None:
        if policy is None and not (program and document):
            raise InputError("There is nothing to serve. Give a policy, or a program and its document.")
        self.policy, self.order, self.question, self.log_facts = policy, tuple(order), question, log_facts
        self.prose = None
        if program is not None:
            from .prose import ProseReader  # It imports DSPy, which decisions from facts do without.

            self.prose = ProseReader(program, policy, document)
        self.digest = policy.digest if policy else self.prose.digest if self.prose else ""
        self.languages = languages_of(policy, first=language)
        self._has_lists = policy and any(policy.field(path).type.item for path in fact_paths(policy.case))
        self.takes = ["facts", "skipped", "outcomes", "names"] if policy else ["question"]
        self.takes += ["explain", "id", "language", "interview", *(["scenario"] if self.prose else [])]

    async def decide(self, sent: Any, has_hung_up: HasHungUp = None, accepted: str = "") -> Reply:
        """The reply to the JSON of a request. `accepted` is its `Accept-Language` header.

        Raises:
            Refused: If the request is at fault or takes too long, or a model could not read its scenario.
        """
        asked = read_request(sent, Asked)
        for key in asked.model_fields_set.difference(self.takes):
            if getattr(asked, key):
                raise Refused(422, f"{key}: This server takes only {', '.join(self.takes)}.", key)
        language = self._language(asked.language, accepted)
        if self.policy:
            reply = await self._from_policy(self.policy, asked, language, has_hung_up)
        else:
            assert self.prose
            reply = await self.prose.answer(asked, asked.question.strip() or self.question, has_hung_up)
            reply.ending = ending_of(reply.verdicts or (), language) if asked.interview else None
        reply.id = asked.id
        if self.log_facts:
            _log(asked, reply)
        return reply

    async def solve(self, sent: Any, has_hung_up: HasHungUp = None) -> Solved:
        """Answer one question about the rules, as `solver.solve` does. The rest is as for `decide`."""
        sought = read_request(sent, Sought)
        if not (policy := self.policy):
            raise Refused(404, "Only a policy can be solved, and this server has none.")

        def work(_should_stop: Callable[[], bool]) -> dict[str, Any]:
            from ..solver import solve  # It imports z3, which deciding does without.

            return solve(policy, **sought.model_dump(), seconds=_SECONDS_TO_SOLVE).to_json()

        try:
            solution = await _SOLVING.run(work, has_hung_up)
        except InputError as error:
            field = "where" if isinstance(error, PolicyError) else getattr(error, "fact", None)
            raise Refused(422, str(error), field or None) from None
        return Solved(**solution, policy=self.digest, ignored=ignored_keys(policy, sought.facts))

    def refusal(self, error: HTTPException) -> Refusal:
        return Refusal(error.detail, getattr(error, "field", None), self.digest)

    def _language(self, wanted: str, accepted: str) -> Language:
        """The first on offer that is asked for, or else another region's form of it."""
        for part in (wanted or accepted).lower().replace("_", "-").split(","):
            code = part.partition(";")[0].strip()
            if related := [known for known in self.languages if known.split("-")[0] == code.split("-")[0]]:
                return self.languages[min(related, key=lambda known: known.lower() != code)]
        if wanted:
            raise Refused(422, f"language: Choose from {', '.join(self.languages)}.", "language")
        return next(iter(self.languages.values()))

    async def _from_policy(
        self, policy: Policy, asked: Asked, language: Language, has_hung_up: HasHungUp
    ) -> Reply:
        if not set(asked.outcomes).issubset(names := policy.book.functions):
            raise Refused(422, f"outcomes: Choose from {', '.join(names)}.", "outcomes")
        facts = as_typed(asked.facts, language) if asked.interview else asked.facts
        outcomes = asked.outcomes or None
        case = Interview(policy, facts, asked.skipped, outcomes, self.order, language, asked.names)
        reading = None
        try:
            if self.prose and asked.scenario.strip():
                given = policy.read_facts(facts)  # A request that will be refused must cost no call.
                reading = await self.prose.read_facts(policy, asked.scenario, has_hung_up)
                case.facts = merged_facts(reading.facts, given)
            reply = await without_blocking(lambda stop: self._reply(case, asked, stop), has_hung_up)
        except FactError as error:
            translated = FactError(error.fact, case.problem_with(error))
            raise Refused(422, str(translated), error.fact or None) from None
        asked.facts = dict(case.facts)  # For the log, so that the case can be decided again with no model.
        if reading is not None:
            reply.read, reply.unread = [_read(reading, case, path) for path in reading.facts], reading.refused
        return reply

    def _reply(self, case: Interview, asked: Asked, should_stop: Callable[[], bool]) -> Reply:
        policy, case.should_stop = case.policy, should_stop
        unknown = policy.unknown_facts(case.facts) if self._has_lists else ()
        if len(lists := [item[1] for item in map(_LIST_OF_ITEM.match, unknown) if item]) > _MOST_UNKNOWN:
            problem = f"Over {_MOST_UNKNOWN} facts in lists are unknown."
            raise Refused(413, f"{lists[-1]}: {problem} Give fewer items, or more of their facts.", lists[-1])
        decision = case.decide()
        missing = [case.ask(question.fact) for question in decision.missing]
        reply = Reply(decision.outcomes, missing, decision.open, self.digest)
        reply.presumed, reply.presumptions = decision.presumed, list(map(case.ask, decision.presumed))
        reply.ignored = ignored_keys(policy, asked.facts, asked.skipped)
        has_ended = asked.interview and not missing
        if asked.explain or has_ended:
            reply.verdicts = case.verdicts()
            reply.ending = ending_of(reply.verdicts, case.language, case) if has_ended else None
        if asked.interview:
            title = policy.outcomes[0].question if len(policy.outcomes) <= FEW_VERDICTS else ""
            reply.title, reply.answers = case.language.say(title), case.answers()
        return reply


def _read(reading: "dspy.Prediction", case: Interview, path: str) -> Read:
    """Each part of a record or a list may have its own quotation."""
    words = dict.fromkeys(each["quotation"] for each in reading.quotations if is_within(each["fact"], [path]))
    return Read(path, json_value(reading.facts[path]), " … ".join(words), case.ask(path))


def _log(asked: Asked, reply: Reply) -> None:
    entry = {"time": datetime.now(UTC).isoformat(timespec="milliseconds"), "policy": reply.policy}
    entry |= asked.model_dump(exclude_defaults=True, include={"id", "skipped", "scenario", "question"})
    entry |= json_value({"facts": asked.facts, "outcomes": reply.outcomes, "presumed": reply.presumed})
    # One write, so that the lines of several workers do not mix.
    sys.stderr.write(f"{json.dumps(entry)}\n")
