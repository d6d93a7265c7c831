"""The DSPy adapter for plain prompts."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import dspy
from dspy import lm15
from dspy.adapters import Prompt
from dspy.clients.requests import build_request

from ..tasks import Task
from ._fields import Fields, ask_for_lines, take_lines, write_lines
from ._prompt import answer_format, read_answer, reply_status, write_reply

Signature = type[dspy.Signature]


@lru_cache(256)
def _as_messages(shown: str, replied: str) -> tuple[lm15.Message, lm15.Message]:
    """Cached, since every call of a stage repeats its demonstrations, and building a message is slow."""
    return lm15.Message.user(shown), lm15.Message.assistant(replied)


class PlainAdapter(dspy.Adapter):
    """Writes prompts as plain text, and owns the reply's format, so that instructions can be replaced freely.

    A signature with an `answer` output gets its reasoning, `cot`, and then a line `Answer: ...`. In any
    other, the reply is the main output. Further fields are lines such as `Confidence: 0.9`.

    It makes exactly one call, and never raises on a bad reply. Beside the signature's outputs it gives the
    `reply` as it came, its `status`, and the `tokens` of the prompt and the reply.

    Args:
        task: Says what answers look like.
        reasoning: Whether the model is asked to reason before it answers.
        reply_format: How to write the reply, for a signature that has no `answer`.

    Example:
        >>> with dspy.context(adapter=PlainAdapter(Task())):
        ...     dspy.Predict("question -> cot, answer")(question="Is 17 over 18?").answer
        'no'
    """

    def __init__(self, task: Task, *, reasoning: bool = True, reply_format: str = "") -> None:
        super().__init__()
        self.task = task
        self.reasoning = reasoning
        self.reply_format = reply_format

    def system(self, signature: Signature) -> str:
        """The system message: the signature's instructions, and then the reply's format."""
        fields = Fields.of(signature)
        reasoning = self.reasoning and "cot" in fields.main_outputs
        main = answer_format(self.task, reasoning=reasoning) if fields.has_answer else self.reply_format
        formats = [main, *ask_for_lines(signature, fields.further_outputs)]
        # Programs saved in version 1 hold the format in their instructions.
        return " ".join([signature.instructions, *(f for f in formats if f not in signature.instructions)])

    def turns(self, signature: Signature, demos: Sequence[Mapping[str, Any]]) -> list[tuple[str, str]]:
        """What each demonstration shows and replies. One with no main output, as DSPy's labelled examples
        have no code or reasoning, is left out."""
        fields = Fields.of(signature)
        needed = (fields.main_input, *fields.main_outputs)
        whole = [demo for demo in demos if all(demo.get(name) is not None for name in needed)]
        turns = [(self._shown(fields, demo), self._replied(fields, demo)) for demo in whole]
        return [(shown, replied) for shown, replied in turns if replied]

    def format(self, signature: Signature, demos: list[dict[str, Any]], inputs: dict[str, Any]) -> Prompt:
        messages = [message for turn in self.turns(signature, demos) for message in _as_messages(*turn)]
        problem = lm15.Message.user(self._shown(Fields.of(signature), inputs))
        return Prompt((*messages, problem), self.system(signature))

    def __call__(
        self,
        lm: Any,
        lm_kwargs: dict[str, Any],
        signature: Signature,
        demos: list[dict[str, Any]],
        inputs: dict[str, Any],
    ) -> list[dict[str, Any]]:
        try:
            response = lm(build_request(lm, self.format(signature, demos, inputs), lm_kwargs))
        except dspy.ContextWindowExceededError:
            response = None
        return [self._outputs(signature, inputs, response)]

    async def acall(
        self,
        lm: Any,
        lm_kwargs: dict[str, Any],
        signature: Signature,
        demos: list[dict[str, Any]],
        inputs: dict[str, Any],
    ) -> list[dict[str, Any]]:
        try:
            response = await lm.acall(build_request(lm, self.format(signature, demos, inputs), lm_kwargs))
        except dspy.ContextWindowExceededError:
            response = None
        return [self._outputs(signature, inputs, response)]

    def _shown(self, fields: Fields, inputs: Mapping[str, Any]) -> str:
        return "\n".join([inputs[fields.main_input], *write_lines(fields.further_inputs, inputs)])

    def _replied(self, fields: Fields, demo: Mapping[str, Any]) -> str:
        further = write_lines(fields.further_outputs, demo)
        if fields.has_answer:
            return write_reply("\n".join([(demo.get("cot") or "").strip(), *further]), demo["answer"])
        return "\n".join([demo[fields.main_outputs[0]], *further])

    def _outputs(
        self, signature: Signature, inputs: Mapping[str, Any], response: lm15.Response | None
    ) -> dict[str, Any]:
        """No `response` means that the prompt did not fit the context."""
        reply, finish, tokens = "", "overflow", (0, 0)
        if response is not None:
            reply = "".join(part.text for part in response.message.parts if isinstance(part, lm15.TextPart))
            finish = response.finish_reason
            tokens = (response.usage.input_tokens or 0, response.usage.output_tokens or 0)
        fields, status = Fields.of(signature), reply_status(reply, finish)
        further, rest = take_lines(signature, fields.further_outputs, reply)
        if fields.has_answer:
            outputs = read_answer(inputs[fields.main_input], rest, status, self.task)
        else:
            outputs = {fields.main_outputs[0]: rest, "status": status}
        return {**further, **outputs, "reply": reply, "tokens": tokens}
