"""A program as plain values, which is all that a format needs to know of it, and what a format gives back."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dspy

from ..models.calls import ModelCall
from ..models.endpoints import Endpoint, catalogue_entry
from ..models.wire import Wire
from ..programs.modules import describe_model, our_class, stages_of
from ..programs.stage import Stage
from ..programs.translation import MOST_REPLY_TOKENS
from ..signatures import PlainAdapter
from ..signatures.prompt import build_messages, rules_in, with_document_once
from ..support import InputError
from ..tasks import Task

_SAMPLING = ("temperature", "top_p", "seed", "stop")
# The methods that only build a program, so that a subclass can change them and still be exported.
_BUILDING_METHODS = ("__init__", "answering_stage", "dump_state", "load_state", "save", "set_models")
_POLICY_TOKENS = 16384


@dataclass(frozen=True)
class StagePrompt:
    """One stage. `model` is as `Model.describe` gives it, and `max_tokens` is the most that a call allows.

    `instruction` is the whole system message. `outputs` gives the name of each one's type.
    """

    name: str
    model: dict[str, Any] | None
    translates: bool
    sampling: dict[str, Any]
    max_tokens: int
    inputs: list[str]
    outputs: dict[str, str]
    sections: bool
    sends_document_once: bool
    instruction: str
    demonstrations: list[dict[str, str]]

    def has_further_fields(self) -> bool:
        further_outputs = self.outputs.keys() - {"cot", "answer"}
        return (len(self.inputs) > 1 and not self.sections) or len(further_outputs) > (
            "answer" not in self.outputs
        )

    def shared_rules(self) -> str:
        """The rules that all the demonstrations hold, if they are to be sent only once."""
        rules = {rules_in(demo["shown"]) for demo in self.demonstrations}
        return rules.pop() if self.sends_document_once and len(rules) == 1 else ""

    def turns(self) -> list[tuple[str, str]]:
        """The demonstrations as they are sent. If they share a document, so does the problem."""
        demos: Sequence[Any] = self.demonstrations
        if self.shared_rules():
            demos, _ = with_document_once(demos, demos[0], "shown")
        return [(demo["shown"], demo["replied"]) for demo in demos]

    def messages(self, text: str) -> list[dict[str, str]]:
        return build_messages(self.instruction, self.turns(), text)

    def fixed_messages(self) -> list[dict[str, str]]:
        """The instruction and the demonstrations, which every call repeats."""
        return self.messages("")[:-1]

    def served_name(self) -> str | None:
        """The model's name as a request gives it."""
        return self.model["name"].partition("/")[2] if self.model else None

    def listed(self) -> dict[str, Any]:
        """What the catalogue says of the model."""
        return catalogue_entry(self.model["name"]) if self.model else {}

    def settings(self) -> dict[str, Any]:
        """The generation settings, as the engine words them for this model's server."""
        wire = Wire(
            Endpoint(self.model["name"], self.model["base_url"]) if self.model else Endpoint("vllm/any")
        )
        body = wire.request(ModelCall(self.messages(""), self.max_tokens, self.sampling)).body
        # Hints for OpenAI's prompt cache change the bill, and not the reply.
        left_out = ("model", "messages", "prompt_cache")
        return {name: value for name, value in body.items() if not name.startswith(left_out)}


@dataclass(frozen=True)
class Description:
    """`kind` is one of our classes of program. `stages` are in the order of calling: the last answers."""

    kind: Any
    task: Task
    options: dict[str, Any]
    stages: list[StagePrompt]


@dataclass(frozen=True)
class Exported:
    """The text of each file by its name, and `notes` on what the format leaves to the caller."""

    files: dict[str, str]
    notes: Sequence[str] = ()


def describe_program(module: Any) -> Description:
    """Refuses a module whose steps are not ours, since no export could run them."""
    kind = our_class(module)
    if not hasattr(kind, "forward"):
        raise _own_steps(module, "forward")
    for name, _ in inspect.getmembers(kind, inspect.isfunction):
        is_replaced = inspect.getattr_static(module, name) is not inspect.getattr_static(kind, name)
        if is_replaced and name not in _BUILDING_METHODS:
            raise _own_steps(module, name)
    stages = []
    for name, stage in stages_of(module).items():
        adapter = stage.adapter.through(dspy.settings.adapter) if type(stage) is Stage else None
        if not isinstance(adapter, PlainAdapter) or not type(adapter).__module__.startswith(
            "code_prompting."
        ):
            raise _own_steps(module, name if adapter is None else "adapter")
        highest = _POLICY_TOKENS if "policy" in stage.signature.output_fields else MOST_REPLY_TOKENS
        cap = stage.config.get("max_tokens") if stage is module.answer else None
        stages.append(_describe_stage(name, stage, cap or max(highest, module.options["max_tokens"] or 0)))
    return Description(kind, module.task, module.options, stages)


def _own_steps(module: dspy.Module, part: str) -> InputError:
    return InputError(
        f"{type(module).__name__} has steps of its own, in `{part}`, which an export would lose. Export the "
        "text, code, checked or policy program that it builds on, and add your steps around the export."
    )


def _describe_stage(name: str, stage: Stage, max_tokens: int) -> StagePrompt:
    if others := sorted(stage.config.keys() - {*_SAMPLING, "max_tokens"}):
        raise InputError(f"An export cannot hold {', '.join(others)}. Remove it from {name}.config.")
    # A language model's own arguments can hold a key, so only those that we name are taken.
    given = getattr(stage.model(), "kwargs", {}) | stage.config
    types = {output: field.annotation for output, field in stage.signature.output_fields.items()}
    return StagePrompt(
        name=name,
        model=describe_model(stage),
        translates=stage.translates,
        sampling={"temperature": 0.0} | {key: given[key] for key in _SAMPLING if given.get(key) is not None},
        max_tokens=max_tokens,
        inputs=stage.places.inputs,
        outputs={output: getattr(kind, "__name__", str(kind)) for output, kind in types.items()},
        sections=stage.adapter.sections,
        sends_document_once=stage.places.has_answer and not stage.adapter.repeat_document,
        instruction=stage.system(),
        demonstrations=[{"shown": shown, "replied": replied} for shown, replied in stage.turns()],
    )
