"""A program as plain values, which is all that a format needs to know of it, and what a format gives back."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dspy

from ...models import Call, Endpoint, Wire, catalogue_entry
from ...signatures import Fields, PlainAdapter, build_messages
from ...support import InputError
from ...tasks import Task
from .._loading import PROGRAMS
from .._modules import describe_model, stages_of
from .._program import Program
from .._stage import Stage
from .._translation import MOST_REPLY_TOKENS
from ..policy import MOST_POLICY_TOKENS, WritingAdapter

_SAMPLING = ("temperature", "top_p", "seed", "stop")
# The methods that only build a program, so that a subclass can change them and still be exported.
_BUILDING_METHODS = ("__init__", "_configure", "for_data", "dump_state", "load_state", "save", "set_models")
_WIRE_FLAGS = (
    "max_input_tokens",
    "supports_reasoning",
    "supports_none_reasoning_effort",
    "supports_prompt_cache_breakpoint",
)


@dataclass(frozen=True)
class StagePrompt:
    """One stage. `model` is as `Model.describe` gives it, and `max_tokens` is the most that a call allows.

    `instruction` is the whole system message. `further_outputs` gives the name of each one's type.
    """

    name: str
    instruction: str
    turns: list[tuple[str, str]]
    sampling: dict[str, Any]
    max_tokens: int
    model: dict[str, Any] | None
    translates: bool
    further_inputs: list[str]
    further_outputs: dict[str, str]

    def messages(self, text: str) -> list[dict[str, str]]:
        return build_messages(self.instruction, self.turns, text)

    def fixed_messages(self) -> list[dict[str, str]]:
        """The instruction and the demonstrations, which every call repeats."""
        return self.messages("")[:-1]

    def served_name(self) -> str | None:
        """The model's name as a request gives it."""
        return self.model["name"].partition("/")[2] if self.model else None

    def listed(self) -> dict[str, Any]:
        """The catalogue's flags for the model, as far as an exported file reads them."""
        entry = catalogue_entry(self._provider(), self.served_name() or "")
        return {name: entry[name] for name in _WIRE_FLAGS if name in entry}

    def settings(self) -> dict[str, Any]:
        """The generation settings, as the engine words them for this model's server."""
        wire = Wire(Endpoint(self._provider(), "", "", ""), self.listed(), base_model=False)
        body = wire.request(Call(self.messages(""), self.max_tokens, self.sampling)).body
        # Hints for OpenAI's prompt cache change the bill, and not the reply.
        left_out = ("model", "messages", "prompt_cache")
        return {name: value for name, value in body.items() if not name.startswith(left_out)}

    def _provider(self) -> str:
        return self.model["name"].partition("/")[0] if self.model else "vllm"


@dataclass(frozen=True)
class Description:
    """`kind` is text, code, checked or policy. `stages` are in the order of calling: the last answers."""

    kind: str
    task: Task
    options: dict[str, Any]
    stages: list[StagePrompt]


@dataclass(frozen=True)
class Exported:
    """The text of each file by its name, and `notes` on what the format leaves to the caller."""

    files: dict[str, str]
    notes: Sequence[str] = ()


def describe_program(module: dspy.Module) -> Description:
    """Refuses a module whose steps are not ours, since no export could run them."""
    kind = next((kind for kind in type(module).__mro__ if kind in PROGRAMS.values()), None)
    if kind is None or not isinstance(module, Program):
        raise _own_steps(module, "forward")
    for name, _ in inspect.getmembers(kind, inspect.isfunction):
        is_replaced = inspect.getattr_static(module, name) is not inspect.getattr_static(kind, name)
        if is_replaced and name not in _BUILDING_METHODS:
            raise _own_steps(module, name)
    highest_cap = max(MOST_REPLY_TOKENS, module.options["max_tokens"] or 0)
    stages = []
    for name, stage in stages_of(module).items():
        if type(stage) is not Stage or type(stage.adapter) not in (PlainAdapter, WritingAdapter):
            raise _own_steps(module, name)
        cap = stage.config["max_tokens"] if stage is module.answer else highest_cap
        if kind.name == "policy" and stage.translates:
            cap = max(cap, MOST_POLICY_TOKENS)
        stages.append(_describe_stage(name, stage, cap))
    return Description(kind.name, module.task, module.options, stages)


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
    sampling = {"temperature": 0.0} | {key: given[key] for key in _SAMPLING if given.get(key) is not None}
    fields = Fields.of(stage.signature)
    types = {output: stage.signature.output_fields[output].annotation for output in fields.further_outputs}
    return StagePrompt(
        name=name,
        instruction=stage.system(),
        turns=stage.turns(),
        sampling=sampling,
        max_tokens=max_tokens,
        model=describe_model(stage),
        translates=stage.translates,
        further_inputs=fields.further_inputs,
        further_outputs={output: getattr(kind, "__name__", str(kind)) for output, kind in types.items()},
    )
