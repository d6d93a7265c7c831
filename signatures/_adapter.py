"""The DSPy adapter for plain prompts."""

from collections.abc import Mapping, Sequence
from typing import Any

import dspy
from dspy import lm15
from dspy.adapters import Prompt
from dspy.clients.requests import build_request

from ..tasks import Task
from ._prompt import build_messages, read_answer, reply_status, write_reply


class PlainAdapter(dspy.Adapter):
    """Serves signatures with one input, and either one output or `cot` and `answer`.

    It makes exactly one call, and never raises on a bad reply. Beside the signature's outputs it gives the
    `reply` as it came, its `status`, and the `tokens` of the prompt and the reply.
    """

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task = task

    def turns(
        self, signature: type[dspy.Signature], demos: Sequence[Mapping[str, Any]]
    ) -> list[tuple[str, str]]:
        """Demonstrations that lack a field, as DSPy's labelled examples do, are not shown."""
        (shown,), replied = signature.input_fields, list(signature.output_fields)
        whole = [demo for demo in demos if all(demo.get(name) is not None for name in (shown, *replied))]
        if replied == ["cot", "answer"]:
            return [(demo[shown], write_reply(demo["cot"], demo["answer"])) for demo in whole]
        return [(demo[shown], demo[replied[0]]) for demo in whole if demo[replied[0]]]

    def format(
        self, signature: type[dspy.Signature], demos: list[dict[str, Any]], inputs: dict[str, Any]
    ) -> Prompt:
        (shown,) = signature.input_fields
        system, *turns = build_messages(signature.instructions, self.turns(signature, demos), inputs[shown])
        speakers = {"user": lm15.Message.user, "assistant": lm15.Message.assistant}
        return Prompt(tuple(speakers[turn["role"]](turn["content"]) for turn in turns), system["content"])

    def __call__(
        self,
        lm: Any,
        lm_kwargs: dict[str, Any],
        signature: type[dspy.Signature],
        demos: list[dict[str, Any]],
        inputs: dict[str, Any],
    ) -> list[dict[str, Any]]:
        try:
            response = lm(build_request(lm, self.format(signature, demos, inputs), lm_kwargs))
        except dspy.ContextWindowExceededError:
            reply, finish, tokens = "", "overflow", (0, 0)
        else:
            reply = "".join(part.text for part in response.message.parts if isinstance(part, lm15.TextPart))
            finish = response.finish_reason
            tokens = (response.usage.input_tokens or 0, response.usage.output_tokens or 0)
        (shown,), replied = signature.input_fields, list(signature.output_fields)
        status = reply_status(reply, finish)
        if replied == ["cot", "answer"]:
            outputs = read_answer(inputs[shown], reply, status, self.task)
        else:
            outputs = {replied[0]: reply, "status": status}
        return [{**outputs, "reply": reply, "tokens": tokens}]
