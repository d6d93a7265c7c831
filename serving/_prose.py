"""Calls to a model, in threads of their own so that a slow one holds up no decision from facts."""

import asyncio
import contextvars
import hashlib
import json
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

import dspy

from ..models import BudgetExceeded, keeping_nothing
from ..optimize import answer_one, workers_for
from ..policies import Open, Policy, Reason, Verdict
from ..programs import PolicyProgram, program_state, task_of
from ..signatures import write_answer
from ..support import CodePromptingError, InputError
from ..tasks import Problem, Task
from ._messages import Refused

Result = TypeVar("Result")
_MOST_WAITING = 100


class ProseReader:
    """A program that reads a policy's facts in a scenario or, with no policy, answers from a document."""

    def __init__(self, program: dspy.Module, policy: Policy | None, document: str) -> None:
        if policy and not isinstance(program, PolicyProgram):
            raise InputError("Only a policy program can read a policy's facts. Give one, or no policy.")
        self._program: Any = program
        self._document = document
        slots = workers_for(program)
        self._slots, self._room = asyncio.Semaphore(slots), slots + _MOST_WAITING

    def digest(self) -> str:
        state = json.dumps([program_state(self._program), self._document], sort_keys=True, default=str)
        return hashlib.sha256(state.encode()).hexdigest()

    async def read_facts(self, policy: Policy, scenario: str) -> tuple[dict[str, Any], dict[str, str]]:
        """The facts that the scenario states, and the quotation for each, by their dotted paths."""
        made = await self._call(lambda: self._program.read_facts(policy, scenario))
        _require_reply(made.status)
        quotations: dict[str, str] = {}
        for quoted in made.quotations:
            path = re.sub(r"\.\d+$", "", quoted["fact"])  # Each item of a list has its own quotation.
            quotations[path] = " … ".join(filter(None, (quotations.get(path), quoted["quotation"])))
        return made.facts, quotations

    async def answer(self, scenario: str, question: str) -> tuple[Any, Verdict, Open | None]:
        problem = Problem(document=self._document, question=question, scenario=scenario)
        made = await self._call(lambda: answer_one(self._program, problem, task_of(self._program) or Task()))
        if made.status == "open":
            why = Open("missing", made.reason)
            return None, Verdict("answer", question, why.kind, why.reason, ()), why
        _require_reply(made.status)
        steps = tuple(line for line in made.cot.splitlines() if line.strip())
        reasons = (Reason("", steps, ("A model gave this answer and its reasoning.",), 0),)
        return made.answer, Verdict("answer", question, "decided", write_answer(made.answer), reasons), None

    async def _call(self, work: Callable[[], Result]) -> Result:
        if not self._room:
            raise Refused(429, "Too many scenarios are waiting for the model. Try again later.")
        self._room -= 1
        try:
            async with self._slots:
                return await asyncio.wrap_future(_in_thread(work))
        except BudgetExceeded:
            raise Refused(429, "The server has spent its budget for reading prose.", "scenario") from None
        except InputError as error:
            raise Refused(422, f"scenario: {error}", "scenario") from None
        except (CodePromptingError, dspy.LMError) as error:
            raise Refused(502, f"The model failed: {str(error).partition('. ')[0]}.") from None
        finally:
            self._room += 1


def _require_reply(status: str) -> None:
    if status == "overflow":
        raise Refused(413, "scenario: It is too long for the model. Shorten it.", "scenario")
    if status != "ok":
        raise Refused(502, f"The model's reply was {status}. Word the scenario differently.")


def _in_thread(work: Callable[[], Result]) -> Future[Result]:
    """A daemon thread, since a pool would keep the server from stopping until every call had ended."""
    done: Future[Result] = Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            with keeping_nothing():
                done.set_result(work())
        except Exception as error:
            done.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return done
