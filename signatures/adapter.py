"""The DSPy adapter for plain prompts, and the way in which it makes room for a user's own."""

import asyncio
import copy
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from typing import Any

import dspy
from dspy import lm15
from dspy.adapters import Prompt
from dspy.adapters.base import _candidate_calls
from dspy.adapters.utils import parse_value
from dspy.clients.call_result import response_text
from dspy.clients.requests import build_request
from dspy.utils.callback import BaseCallback
from dspy.utils.exceptions import AdapterParseError

from ..tasks import Task
from .answering import Translate
from .prompt import Fields, Values, answer_forms, field_label, read_answer, with_document_once, write_answer

Signature = type[dspy.Signature]
Outputs = dict[str, Any]


@lru_cache(256)
def _as_messages(shown: str, replied: str) -> tuple[lm15.Message, lm15.Message]:
    """Cached, since every call of a stage repeats its demonstrations, and building a message is slow."""
    return lm15.Message.user(shown), lm15.Message.assistant(replied)


@dataclass(eq=False)
class PlainAdapter(dspy.Adapter):
    """Writes prompts as plain text, and owns the reply's format, so that instructions can be replaced freely.

    A signature with an `answer` output gets its reasoning, `cot`, and then a line `Answer: ...`. In any
    other, the reply is the main output. Further fields are lines such as `Confidence: 0.9`.

    It never raises or calls again on a bad reply. Beside the signature's outputs it gives the `reply` as it
    came, and its `status`.

    Args:
        task: Says what answers look like.
        reasoning: Whether the model is asked to reason before it answers.
        reply_format: How to write the reply, for a signature that has no `answer`.
        sections: Show each input under a heading of its own.
        repeat_document: Show the rules in every turn, even where the demonstrations have the problem's own.

    Example:
        >>> PlainAdapter().parse(dspy.Signature("question -> cot, answer"), "She is 17.\\nAnswer: No")
        {'cot': 'She is 17.', 'answer': 'no', 'status': 'ok', 'reply': 'She is 17.\\nAnswer: No'}
    """

    task: Task = Task()
    _: KW_ONLY
    reasoning: bool = True
    reply_format: str = ""
    sections: bool = False
    repeat_document: bool = False

    def __post_init__(self) -> None:
        super().__init__()

    def through(self, configured: dspy.Adapter | None) -> dspy.Adapter:
        """The adapter that a user has `configured`, if any, told of this one's task and format."""
        if configured is None or configured is self:
            return self
        told = copy.copy(configured) if isinstance(configured, PlainAdapter) else _OtherAdapter(configured)
        vars(told).update({name: getattr(self, name) for name in PlainAdapter.__dataclass_fields__})
        return told

    def system(self, signature: Signature) -> str:
        """The system message: the signature's instruction, with the reply's format."""
        fields = Fields.of(signature)
        main = self.reply_format
        if fields.has_answer:
            reasons = self.reasoning and "cot" in fields.main_outputs
            opening = "Reason briefly, then end with" if reasons else "Reply only with"
            main = f"{opening} the line {answer_forms(self.task, 'Answer:')}."
        further = [_ask_for_line(name, signature.output_fields[name]) for name in fields.further_outputs]
        return " ".join([_with_format(signature.instructions, main), *further])

    def turns(self, signature: Signature, demos: Sequence[Values]) -> list[tuple[str, str]]:
        """What each demonstration shows and replies."""
        fields = Fields.of(signature)
        return [
            (fields.write_inputs(demo, sections=self.sections), fields.write_outputs(demo))
            for demo in _whole(fields, demos)
        ]

    def arrange(self, signature: Signature, demos: Sequence[Values], inputs: Values) -> tuple[list[Any], Any]:
        """The demonstrations and the inputs as they are sent."""
        fields = Fields.of(signature)
        if self.repeat_document or not fields.has_answer:
            return _whole(fields, demos), inputs
        return with_document_once(_whole(fields, demos), inputs, fields.main_input)

    def format(self, signature: Signature, demos: list[Any], inputs: dict[str, Any]) -> Prompt:
        demos, inputs = self.arrange(signature, demos, inputs)
        messages = [message for turn in self.turns(signature, demos) for message in _as_messages(*turn)]
        problem = lm15.Message.user(Fields.of(signature).write_inputs(inputs, sections=self.sections))
        return Prompt((*messages, problem), self.system(signature))

    def parse(self, signature: Signature, completion: str, finish: str = "stop", shown: str = "") -> Outputs:
        """`finish` is the server's reason for stopping. The question in what was `shown` helps the reader."""

        def convert(name: str, text: str) -> Any:
            return parse_value(text, signature.output_fields[name].annotation)

        return Fields.of(signature).read_outputs(completion, finish, shown, self.task, convert)

    def format_field_with_value(self, fields_with_values: Mapping[Any, Any]) -> str:
        """The reply that gives these outputs to the predictor that is calling. `DummyLM` asks for it."""
        fields = Fields.of((dspy.settings.caller_modules or [])[-1].signature)
        values = {field.name: value for field, value in fields_with_values.items()}
        main = values.get(fields.main_outputs[-1], "")
        written = main if isinstance(main, list | tuple) else str(main)
        return fields.write_outputs(values | {fields.main_outputs[-1]: written}) if main != "" else ""

    def __call__(
        self, lm: Any, lm_kwargs: dict[str, Any], signature: Signature, demos: list[Any], inputs: Outputs
    ) -> list[Outputs]:
        try:
            return self._ask(lm, lm_kwargs, signature, demos, inputs)
        except dspy.ContextWindowExceededError as error:
            return [self.parse(signature, error.message, "overflow")]

    async def acall(self, *given: Any, **named: Any) -> list[Outputs]:
        return await asyncio.to_thread(self, *given, **named)

    def _ask(self, lm: Any, config: Any, signature: Signature, demos: Any, inputs: Outputs) -> list[Outputs]:
        request = build_request(lm, self.format(signature, demos, inputs), config)
        responses = [lm(each, **options) for each, options in _candidate_calls(lm, config, request)]
        return [self._read(signature, inputs, response) for response in responses]

    def _read(self, signature: Signature, inputs: Values, response: lm15.Response) -> Outputs:
        shown = str(inputs.get(Fields.of(signature).main_input, ""))
        return self.parse(signature, response_text(response) or "", response.finish_reason, shown)


class _OtherAdapter(PlainAdapter):
    """Has `other` write the prompt and find the outputs. Answers and bad replies are read as ours are."""

    def __init__(self, other: dspy.Adapter) -> None:
        super().__init__()
        self._other = other

    def _ask(self, lm: Any, config: Any, signature: Signature, demos: Any, inputs: Outputs) -> list[Outputs]:
        (demos, sent), wanted = self.arrange(signature, demos, inputs), self.reply_format
        if Fields.of(signature).has_answer:
            wanted = f"The answer is {answer_forms(self.task)}."
            demos = [{**demo, "answer": write_answer(demo["answer"])} for demo in demos]
        told = signature.with_instructions(_with_format(signature.instructions, wanted))
        last = _LastResponse()
        try:
            with dspy.context(adapter=self._other, callbacks=[*dspy.settings.callbacks, last]):
                found = self._other(lm, config, told, demos, sent)
        except AdapterParseError:
            return [self._read(signature, inputs, last.response)]
        for outputs in (outputs for outputs in found if "answer" in outputs):
            cot = str(outputs.get("cot") or outputs.get("reasoning") or "")
            outputs |= read_answer("", f"Answer: {outputs['answer']}", "ok", self.task) | {"cot": cot}
        return [{"status": "ok", "reply": last.response and response_text(last.response)} | o for o in found]


class _LastResponse(BaseCallback):
    """DSPy's adapters do not pass on the reply, or why it ended."""

    response: Any = None

    def on_lm_end(self, call_id: str, outputs: Any, exception: BaseException | None = None) -> None:
        self.response = outputs


def _whole(fields: Fields, demos: Sequence[Values]) -> list[Values]:
    """Leaves out those with no reply to show, as DSPy's labelled examples have no code or reasoning."""
    needed = (fields.main_input, *fields.main_outputs)
    complete = (demo for demo in demos if all(demo.get(name) is not None for name in needed))
    return [demo for demo in complete if fields.write_outputs(demo)]


def _with_format(instruction: str, reply_format: str) -> str:
    """A translator is told the format between its task and the guidance. Any other is told it last."""
    if reply_format in instruction:
        return instruction
    if instruction.startswith(f"{Translate.instructions} "):
        return instruction.replace(Translate.instructions, f"{Translate.instructions} {reply_format}", 1)
    return f"{instruction} {reply_format}"


def _ask_for_line(name: str, field: Any) -> str:
    described, kind = field.json_schema_extra["desc"], field.annotation
    # DSPy describes a field that has no description as "${name}".
    meaning = f"the {field_label(name).lower()}" if described.startswith("${") else described.rstrip(".")
    if kind is not str:
        meaning += f" ({kind.__name__ if isinstance(kind, type) else str(kind).replace('typing.', '')})"
    return f'Also write one line with "{field_label(name)}:" and {meaning}.'
