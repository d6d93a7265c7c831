"""A program as plain values, which is all that a format needs to know of it, and what a format gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...models import Call, Endpoint, Wire, catalogue_entry
from ...signatures import build_messages
from ...support import InputError
from ...tasks import Task
from .._loading import PROGRAMS
from .._modules import describe_model
from .._program import Program
from .._stage import Stage
from .._translation import MOST_REPLY_TOKENS

_SAMPLING = ("temperature", "top_p", "seed", "stop")
_WIRE_FLAGS = ("supports_reasoning", "supports_none_reasoning_effort", "supports_prompt_cache_breakpoint")


@dataclass(frozen=True)
class StagePrompt:
    """One stage. `model` is as `Model.describe` gives it, and `max_tokens` is the most that a call allows."""

    name: str
    instruction: str
    turns: list[tuple[str, str]]
    sampling: dict[str, Any]
    max_tokens: int
    model: dict[str, Any] | None

    def messages(self, text: str) -> list[dict[str, str]]:
        return build_messages(self.instruction, self.turns, text)

    def fixed_messages(self) -> list[dict[str, str]]:
        """The instruction and the demonstrations, which every call repeats."""
        return self.messages("")[:-1]

    def served_name(self) -> str | None:
        """The model's name as a request gives it."""
        return self.model["name"].partition("/")[2] if self.model else None

    def listed(self) -> dict[str, Any]:
        """The catalogue's flags for the model, as far as the wire reads them."""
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
    """`kind` is text, code or checked. `stages` are in the order in which they are called."""

    kind: str
    task: Task
    options: dict[str, Any]
    stages: list[StagePrompt]


@dataclass(frozen=True)
class Exported:
    """The text of each file by its name, and `notes` on what the format leaves to the caller."""

    files: dict[str, str]
    notes: Sequence[str] = ()


def describe_program(program: Program) -> Description:
    if type(program) not in PROGRAMS.values():
        raise InputError(
            f"A {type(program).__name__} has steps of its own, which an export would lose. Export a "
            "TextProgram, CodeProgram or CheckedProgram."
        )
    translation_cap = max(MOST_REPLY_TOKENS, program.options["max_tokens"] or 0)
    stages = [
        _describe_stage(name, stage, stage.config["max_tokens"] if name == "answer" else translation_cap)
        for name, stage in program.stages().items()
    ]
    return Description(program.name, program.task, program.options, stages)


def _describe_stage(name: str, stage: Stage, max_tokens: int) -> StagePrompt:
    if others := sorted(stage.config.keys() - {*_SAMPLING, "max_tokens"}):
        raise InputError(f"An export cannot hold {', '.join(others)}. Remove it from {name}.config.")
    # A language model's own arguments can hold a key, so only those that we name are taken.
    given = getattr(stage.model(), "kwargs", {}) | stage.config
    sampling = {"temperature": 0.0} | {key: given[key] for key in _SAMPLING if given.get(key) is not None}
    return StagePrompt(name, stage.system(), stage.turns(), sampling, max_tokens, describe_model(stage))
