"""Calls to a model, in threads of their own so that a slow one holds up no decision from facts."""

import hashlib
import json
import logging
from collections.abc import Callable
from typing import Any

import dspy

from ..models import BudgetExceeded
from ..models.model import keeping_nothing
from ..optimize.evaluation import answerer
from ..optimize.parallel import workers_for
from ..policies import Open, Policy, Reason, Verdict
from ..programs import PolicyProgram
from ..programs.modules import task_of
from ..programs.saving import program_state
from ..signatures.prompt import write_answer
from ..support import CodePromptingError, InputError
from ..tasks import Problem, Task
from .messages import Asked, Refused, Reply
from .threads import HasHungUp, Queue

_MOST_WAITING = 100
_FAILED = "The model failed. Try again later."
_BY_A_MODEL = "A model gave this answer and its reasoning."


class ProseReader:
    """A program that reads a policy's facts in a scenario or, with no policy, answers from a document."""

    def __init__(self, program: dspy.Module, policy: Policy | None, document: str) -> None:
        if policy and not isinstance(program, PolicyProgram):
            raise InputError("Only a policy program can read a policy's facts. Give one, or no policy.")
        self._program: Any = program
        self._document, self._queue = document, Queue(workers_for(program), _MOST_WAITING, status=429)
        state = json.dumps([program_state(program), document], sort_keys=True, default=str)
        self.digest = hashlib.sha256(state.encode()).hexdigest()

    async def read_facts(self, policy: Policy, scenario: str, has_hung_up: HasHungUp) -> dspy.Prediction:
        return await self._call(lambda: self._program.read_facts(policy, scenario), has_hung_up)

    async def answer(self, asked: Asked, question: str, has_hung_up: HasHungUp) -> Reply:
        if not question:
            raise Refused(422, "question: Say what is asked about the case.", "question")
        problem = Problem(document=self._document, question=question, scenario=asked.scenario)
        task = task_of(self._program) or Task()
        made = await self._call(lambda: answerer().one(self._program, problem, task), has_hung_up)
        reply = Reply({"answer": made.answer}, [], {}, self.digest)
        if made.status == "open":
            reply.open["answer"] = Open("missing", made.reason)
            verdict = Verdict("answer", question, "missing", made.reason, ())
        else:
            reason = Reason("", tuple(filter(str.strip, made.cot.splitlines())), (_BY_A_MODEL,), 0)
            said = write_answer(made.answer)
            verdict = Verdict("answer", question, "decided", said, (reason,), made.answer)
        reply.verdicts = (verdict,) if asked.explain or asked.interview else None
        return reply

    async def _call(self, call: Callable[[], dspy.Prediction], has_hung_up: HasHungUp) -> dspy.Prediction:
        try:
            with keeping_nothing():
                made = await self._queue.run(lambda _should_stop: call(), has_hung_up)
        except BudgetExceeded:
            raise Refused(429, "The server has spent its budget for reading prose.", "scenario") from None
        except (CodePromptingError, dspy.LMError) as error:
            # The error may name the model's address or account, so only whoever runs the server sees it.
            logging.getLogger(__name__).error("The model failed: %s.", str(error).partition(". ")[0])
            raise Refused(502, _FAILED) from None
        if made.status == "overflow":
            raise Refused(413, "scenario: It is too long for the model. Shorten it.", "scenario")
        if made.status not in ("ok", "open"):
            unusable = f"The model's reply was {made.status}. Word the scenario differently."
            raise Refused(502, _FAILED if made.status == "failed" else unusable)
        return made
