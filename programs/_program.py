"""What the text and code programs share: answering a problem as it is shown, and being saved."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import dspy
from dspy.utils.saving import get_dependency_versions

from ..signatures import PlainAdapter, answer_instruction
from ..support import InputError, write_text
from ..tasks import Task
from ._stage import Stage

FORMAT_KEY = "code_prompting"
FORMAT_VERSION = 1
_ANSWER_TOKENS = {"policy": 512, "logic": 768}


class Charge(NamedTuple):
    """The tokens of one call. Equal charges are one request, which is paid for once."""

    stage: str
    request: int
    prompt_tokens: int
    completion_tokens: int


@dataclass(frozen=True)
class Shown:
    """A problem as the answering stage sees it. `details` become fields of the prediction."""

    text: str
    status: str = "ok"
    charges: tuple[Charge, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)


class Program(dspy.Module):
    """Answers in two steps, `show` and then `respond`, which can be run apart.

    A prediction holds the `answer`, None if there is none; the reasoning, `cot`; the raw `reply`; and a
    `status`: ok, unreadable, truncated, filtered, empty or overflow.
    """

    name: ClassVar[str]
    _signature: ClassVar[type[dspy.Signature]]

    def __init__(
        self, task: Task | None = None, *, reasoning: bool = True, max_tokens: int | None = None
    ) -> None:
        super().__init__()
        if max_tokens is not None and not (isinstance(max_tokens, int) and max_tokens > 0):
            raise InputError(f"max_tokens must be a whole number above 0, not {max_tokens!r}.")
        self.task = task or Task()
        self.options: dict[str, Any] = {"reasoning": reasoning, "max_tokens": max_tokens}
        self.answer = Stage(
            self._signature.with_instructions(answer_instruction(self.task, reasoning=reasoning)),
            PlainAdapter(self.task),
            max_tokens=max_tokens or _ANSWER_TOKENS[self.task.dialect],
        )

    def forward(
        self, *, document: str, question: str, scenario: str = "", history: str = ""
    ) -> dspy.Prediction:
        return self.respond(
            self.show(document=document, question=question, scenario=scenario, history=history)
        )

    def show(self, *, document: str, question: str, scenario: str = "", history: str = "") -> Shown:
        raise NotImplementedError

    def respond(self, shown: Shown) -> dspy.Prediction:
        if not shown.text:
            return dspy.Prediction(
                answer=None, cot="", reply="", status=shown.status, charges=(), **shown.details
            )
        outputs = dict(self.answer(**self.answer_input(shown.text)))
        charge = Charge("answer", hash(shown.text), *outputs.pop("tokens"))
        return dspy.Prediction(**outputs, **shown.details, charges=(*shown.charges, charge))

    def answer_input(self, text: str) -> dict[str, str]:
        return dict.fromkeys(self._signature.input_fields, text)

    def stages(self) -> dict[str, Stage]:
        """The prompts in the order in which they are called."""
        names = ("translate_document", "translate", "answer")
        return {name: getattr(self, name) for name in names if hasattr(self, name)}

    def set_models(self, model: Any, translator: Any = None) -> None:
        """`translator` makes the code, if it is not to be `model`."""
        for name, stage in self.stages().items():
            stage.lm = model if name == "answer" else translator or model

    def dump_state(self, json_mode: bool = True) -> dict[str, Any]:
        stages = self.stages()
        about = {
            "version": FORMAT_VERSION,
            "program": self.name,
            "task": self.task.describe(),
            "options": self.options,
            "model": self.answer.describe_model(),
            "translator": stages["translate"].describe_model() if "translate" in stages else None,
        }
        return {FORMAT_KEY: about, **super().dump_state(json_mode)}

    def load_state(self, state: dict[str, Any], *, allow_unsafe_lm_state: bool = False) -> None:
        """Takes on the saved task and options too, since the prompts are right only for those."""
        about = state[FORMAT_KEY]
        if about["version"] > FORMAT_VERSION:
            raise InputError(
                "This program was saved by a newer code-prompting. Upgrade it to load the program."
            )
        if ("translate" in state) != ("translate" in self.stages()):
            raise InputError(
                f"This is a {about['program']} program, not {self.name}. Load it with load_program."
            )
        saved: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in about["task"].items()
        }
        loaded = type(self)(Task(**saved), **about["options"])
        for name, stage in loaded.stages().items():
            stage.load_state(state[name])
        loaded.set_models(self.answer.lm, self.stages().get("translate", self.answer).lm)
        for name in self.stages():
            delattr(self, name)
        vars(self).update(loaded.stages(), task=loaded.task, options=loaded.options)

    def save(self, path: str | Path, save_program: bool = False, modules_to_serialize: Any = None) -> None:
        """Write DSPy's JSON, with the task and the models' names added, whole or not at all."""
        if save_program or Path(path).suffix != ".json":
            raise InputError(
                "Programs are saved as JSON, because a pickle can hold keys. Give a path ending in .json."
            )
        state = self.dump_state() | {"metadata": {"dependency_versions": get_dependency_versions()}}
        write_text(Path(path).expanduser(), json.dumps(state, indent=2, ensure_ascii=False) + "\n")
