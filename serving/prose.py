"""Calls to a model, in threads of their own so that a slow one holds up no decision from facts."""

import hashlib
import json
import logging
from collections.abc import Callable
from typing import Any, NamedTuple

import dspy

from ..models import BudgetExceeded
from ..models.model import keeping_nothing
from ..optimize.evaluation import answer_one, workers_for
from ..policies import Open, Policy, Reason, Verdict
from ..programs import PolicyProgram
from ..programs.modules import program_state, task_of
from ..signatures.prompt import write_answer
from ..support import CodePromptingError, InputError
from ..tasks import Problem, Task
from .messages import Refused
from .threads import HasHungUp, Queue, Result

_MOST_WAITING = 100
_FAILED = "The model failed. Try again later."


class StatedFacts(NamedTuple):
    """The facts that a scenario states, the words for each, and a sentence on each that could not be used."""

    facts: dict[str, Any]
    quotations: list[dict[str, str]]
    refused: list[str]

    def quotation_for(self, path: str) -> str:
        """Each part of a record or a list may have its own."""
        within = (quoted for quoted in self.quotations if f"{quoted['fact']}.".startswith(f"{path}."))
        return " … ".join(dict.fromkeys(quoted["quotation"] for quoted in within))


class ProseReader:
    """A program that reads a policy's facts in a scenario or, with no policy, answers from a document."""

    def __init__(self, program: dspy.Module, policy: Policy | None, document: str) -> None:
        if policy and not isinstance(program, PolicyProgram):
            raise InputError("Only a policy program can read a policy's facts. Give one, or no policy.")
        self._program: Any = program
        self._document = document
        self._queue = Queue(workers_for(program), _MOST_WAITING, status=429)

    def digest(self) -> str:
        state = json.dumps([program_state(self._program), self._document], sort_keys=True, default=str)
        return hashlib.sha256(state.encode()).hexdigest()

    async def read_facts(self, policy: Policy, scenario: str, has_hung_up: HasHungUp | None) -> StatedFacts:
        made = await self._call(lambda: self._program.read_facts(policy, scenario), has_hung_up)
        _require_reply(made.status)
        return StatedFacts(made.facts, made.quotations, made.refused)

    async def answer(
        self, scenario: str, question: str, has_hung_up: HasHungUp | None
    ) -> tuple[Verdict, Open | None]:
        problem = Problem(document=self._document, question=question, scenario=scenario)
        task = task_of(self._program) or Task()
        made = await self._call(lambda: answer_one(self._program, problem, task), has_hung_up)
        if made.status == "open":
            return Verdict("answer", question, "missing", made.reason, ()), Open("missing", made.reason)
        _require_reply(made.status)
        steps = tuple(line for line in made.cot.splitlines() if line.strip())
        reasons = (Reason("", steps, ("A model gave this answer and its reasoning.",), 0),)
        return Verdict(
            "answer", question, "decided", write_answer(made.answer), reasons, value=made.answer
        ), None

    async def _call(self, call: Callable[[], Result], has_hung_up: HasHungUp | None) -> Result:
        def work(_should_stop: Callable[[], bool]) -> Result:
            with keeping_nothing():
                return call()

        try:
            return await self._queue.run(work, has_hung_up)
        except Refused:
            raise
        except BudgetExceeded:
            raise Refused(429, "The server has spent its budget for reading prose.", "scenario") from None
        except (CodePromptingError, dspy.LMError) as error:
            # The error may name the model's address or account, so only whoever runs the server sees it.
            logging.getLogger(__name__).error("The model failed: %s.", str(error).partition(". ")[0])
            raise Refused(502, _FAILED) from None


def _require_reply(status: str) -> None:
    if status == "overflow":
        raise Refused(413, "scenario: It is too long for the model. Shorten it.", "scenario")
    if status == "failed":
        raise Refused(502, _FAILED)
    if status != "ok":
        raise Refused(502, f"The model's reply was {status}. Word the scenario differently.")
