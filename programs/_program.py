"""What our programs share: a task, a stage that answers, and a file that remembers both."""

import asyncio
import contextvars
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import dspy

from ..models import estimate_tokens
from ..signatures import Fields, PlainAdapter, answer_instruction, signature_of
from ..support import InputError
from ..tasks import Problem, Task, TaskData
from ._layout import lay_out_numbered, problem_parts
from ._modules import bind_models, stages_of
from ._saving import description_of, program_state, require_loadable, save_program as save_as_json
from ._stage import FORMAT_KEY, Stage, State, load_prompt

_ANSWER_TOKENS = {"policy": 512, "logic": 768}
# asyncio's own pool has a thread or so for each core, which is too few for calls that only wait.
_WAITING_THREADS = ThreadPoolExecutor(256)


@dataclass(frozen=True)
class Shown:
    """A problem as the answering stage sees it.

    `details` become fields of the prediction. `inputs` fill any further inputs of the stage's signature.
    """

    text: str
    status: str = "ok"
    details: dict[str, Any] = field(default_factory=dict)
    inputs: Mapping[str, Any] = field(default_factory=dict)


class Program(dspy.Module):
    """The base of our DSPy modules, which answer a `question` about a `scenario` under a `document`'s rules.

    A prediction holds the `answer`, None if there is none; the reasoning, `cot`; the raw `reply`; and a
    `status`: ok, unreadable, truncated, filtered, empty or overflow.

    Args:
        task: What the answers look like. By default they are yes, no and unknown.
        reasoning: Whether the model reasons before it answers.
        max_tokens: The cap on an answering reply.

    Example:
        >>> class Cautious(CodeProgram):
        ...     def forward(self, **problem):
        ...         made = super().forward(**problem)
        ...         return made.copy(answer="unknown") if made.gaps else made
    """

    name: ClassVar[str] = "module"
    # The kinds of saved program whose prompts this one can take.
    _kinds: ClassVar[tuple[str, ...]] = ("module",)
    _signature: ClassVar[type[dspy.Signature]]
    answer: Stage

    def __init__(
        self,
        task: Task | None = None,
        *,
        reasoning: bool = True,
        max_tokens: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        self._configure(task or Task(), reasoning=reasoning, max_tokens=max_tokens, **options)
        self.answer.describe_program = self._describe
        self.answer.restore_program = self._restore_inside_another

    @classmethod
    def for_data(cls, data: TaskData, *, style: str = "aligned", **options: Any) -> Self:
        """An uncompiled program that suits `data`. The `style` is for programs that write code."""
        return cls(data.task, **options)

    def forward(
        self, *, document: str, question: str, scenario: str = "", history: str = "", **further: Any
    ) -> dspy.Prediction:
        """`further` inputs go to the stages whose signatures name them."""
        inputs = {"document": document, "question": question, "scenario": scenario, "history": history}
        named = {name for stage in self.predictors() for name in signature_of(stage).input_fields}
        if unknown := further.keys() - named:
            raise TypeError(f"No signature of {type(self).__name__} has the input {min(unknown)!r}.")
        return self.respond(replace(self.show(**inputs, **further), inputs=inputs | further))

    async def aforward(self, **inputs: Any) -> dspy.Prediction:
        """Runs `forward` in a thread, so that a subclass need not be written twice."""
        call = partial(contextvars.copy_context().run, type(self).forward, self, **inputs)
        return await asyncio.get_running_loop().run_in_executor(_WAITING_THREADS, call)

    def show(
        self, *, document: str, question: str, scenario: str = "", history: str = "", **further: Any
    ) -> Shown:
        """The first half of `forward`: the problem as text or as code."""
        raise NotImplementedError

    def respond(self, shown: Shown) -> dspy.Prediction:
        """The second half of `forward`: the answer to what is shown."""
        if not shown.text:
            return dspy.Prediction(answer=None, cot="", reply="", status=shown.status, **shown.details)
        outputs = dict(
            self.answer(**further_inputs(self.answer, shown.inputs), **self.answer_input(shown.text))
        )
        outputs.pop("tokens", None)
        return dspy.Prediction(**shown.details | outputs)

    def answer_input(self, text: str) -> dict[str, str]:
        """`text` under the name that the answering stage and its demonstrations give it."""
        return {Fields.of(self.answer.signature).main_input: text}

    def stages(self) -> dict[str, Any]:
        """The predictors by name, in the order in which they are called."""
        return stages_of(self)

    def set_models(self, model: Any, translator: Any = None) -> None:
        """Use `model`, a `Model` or a `dspy.LM`. `translator` writes the code, if that is to be another."""
        bind_models(self, model, translator)

    def room_needed(self, problem: Problem) -> list[tuple[Stage, int]]:
        """For each stage, about how many tokens of context `problem` and its reply take."""
        text = lay_out_numbered(problem_parts(**problem.inputs()))
        return [(self.answer, estimate_tokens(text) + self.answer.config["max_tokens"])]

    def dump_state(self, json_mode: bool = True) -> State:
        return program_state(self)

    def load_state(self, state: State, *, allow_unsafe_lm_state: bool = False) -> None:
        """Takes on the saved task and options too, since the prompts are right only for those."""
        # A first try on a copy leaves this program as it was if the state is damaged.
        for program in (self.deepcopy(), self):
            program._restore(state[FORMAT_KEY])
            for name, predictor in program.named_predictors():
                # The file of a base class lacks the predictors that a subclass adds.
                if name in state or isinstance(predictor, Stage) or "class" in state[FORMAT_KEY]:
                    load_prompt(predictor, state[name])

    def save(self, path: str | Path, save_program: bool = False, modules_to_serialize: Any = None) -> None:
        """Write DSPy's JSON to `path`, with the task and the models' names added, whole or not at all."""
        save_as_json(self, "" if save_program else path)

    def _configure(self, task: Task, *, reasoning: bool, max_tokens: int | None) -> None:
        """Make the stages suit a task and options: when the program is built, and when it is loaded."""
        if max_tokens is not None and not (isinstance(max_tokens, int) and max_tokens > 0):
            raise InputError(f"max_tokens must be a whole number above 0, not {max_tokens!r}.")
        self.task = task
        self.options: dict[str, Any] = {"reasoning": reasoning, "max_tokens": max_tokens}
        signature = self._signature.with_instructions(answer_instruction(task))
        cap = max_tokens or _ANSWER_TOKENS[task.dialect]
        self._set_stage("answer", Stage(signature, PlainAdapter(task, reasoning=reasoning), max_tokens=cap))

    def _set_stage(self, name: str, new: Stage) -> None:
        """A stage that is there already keeps its model, and what a subclass did to its signature."""
        old = vars(self).setdefault(name, new)
        if old is new and name != "answer":
            new.lm = next((stage.lm for stage in self.stages().values() if stage.lm), None)
        elif isinstance(old, Stage):
            old.adapter, old.written, old.config = new.adapter, new.written, old.config | new.config

    def _describe(self) -> State:
        return description_of(self)

    def _restore(self, about: State) -> None:
        require_loadable(about, self)
        if about["program"] not in (self.name, *self._kinds):
            raise InputError(
                f"This is a {about['program']} program, not {self.name}. Load it with load_program."
            )
        task = Task.from_description(about["task"])
        # A file holds only the name of a metric that is a function.
        self._configure(self.task if task.describe() == self.task.describe() else task, **about["options"])

    def _restore_inside_another(self, about: State) -> None:
        """The outer module has listed the stages already, so they must stay the same ones."""
        before = self.stages().keys()
        self._restore(about)
        if self.stages().keys() != before:
            raise InputError(
                f"The {self.name} program in this file has other stages than the one it is loaded into. "
                f"Build that one with dialect={self.task.dialect!r} in its task, and with {self.options}."
            )


def further_inputs(stage: dspy.Predict, inputs: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `inputs` that a user has added to the stage's signature."""
    return {name: inputs[name] for name in Fields.of(signature_of(stage)).further_inputs if name in inputs}
