"""What our programs share: a task, a stage that answers, and a file that remembers both."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import dspy

from ..models import estimate_tokens
from ..models.model import in_thread
from ..signatures.adapter import PlainAdapter
from ..signatures.answering import answer_instruction
from ..support import InputError
from ..tasks import Problem, Task, TaskData
from . import modules, saving
from .layout import lay_out_numbered, problem_parts
from .stage import Stage, State

_ANSWER_TOKENS = {"policy": 512, "logic": 768}


class Program(dspy.Module):
    """The base of our DSPy modules, which answer a `question` about a `scenario` under a `document`'s rules.

    A prediction holds the `answer`, None if there is none; the reasoning, `cot`; the raw `reply`; and a
    `status`: ok, unreadable, truncated, filtered, empty or overflow.

    Args:
        task: What the answers look like. By default they are yes, no and unknown.
        reasoning: Whether the model reasons before it answers.
        max_tokens: The cap on an answering reply.
        options: The other arguments that a saved program must remember.

    Example:
        >>> from code_prompting import CodeProgram
        >>> class Cautious(CodeProgram):
        ...     def forward(self, **problem):
        ...         made = super().forward(**problem)
        ...         return made.copy(answer="unknown") if made.gaps else made
    """

    name: ClassVar[str] = "module"
    # Whether a run compiles the program, or scores it as it is.
    learns: ClassVar[bool] = True
    # Other kinds of saved program that have the same prompts.
    _also_loads: ClassVar[tuple[str, ...]] = ()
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
        if max_tokens is not None and not (isinstance(max_tokens, int) and max_tokens > 0):
            raise InputError(f"max_tokens must be a whole number above 0, not {max_tokens!r}.")
        self.task = task or Task()
        self.options: dict[str, Any] = {"reasoning": reasoning, "max_tokens": max_tokens, **options}

    @classmethod
    def for_data(cls, data: TaskData, *, style: str = "aligned", **options: Any) -> Self:
        """An uncompiled program that suits `data`. The `style` is for programs that write code."""
        return cls(data.task, **options)

    @classmethod
    def from_options(cls, task: Task, options: Mapping[str, Any]) -> Self:
        """The uncompiled program that a file describes."""
        return cls(task, **options)

    def answering_stage(self, signature: type[dspy.Signature]) -> Stage:
        """The stage for `self.answer`. Make it after the others, since it is the last to be loaded."""
        repeats = self.options.get("repeat_document", False)
        adapter = PlainAdapter(self.task, reasoning=self.options["reasoning"], repeat_document=repeats)
        signature = signature.with_instructions(answer_instruction(self.task))
        stage = Stage(signature, adapter, max_tokens=self.answer_cap())
        stage.describe_program = partial(saving.description_of, self)
        stage.load_program = partial(saving.load_nested, self)
        return stage

    def answer_cap(self) -> int:
        return self.options["max_tokens"] or _ANSWER_TOKENS[self.task.dialect]

    def problem(self, document: str, scenario: str, history: str, question: str, further: State) -> State:
        """A call's inputs by name. The `further` ones are those that a user has added to a signature."""
        stages: list[Any] = self.predictors() if further else []
        if unknown := further.keys() - {name for stage in stages for name in stage.signature.input_fields}:
            raise TypeError(f"No signature of {type(self).__name__} has the input {min(unknown)!r}.")
        usual = {"document": document, "scenario": scenario, "history": history, "question": question}
        return usual | further

    async def aforward(self, **inputs: Any) -> dspy.Prediction:
        """Runs `forward` in a thread, so that a subclass need not be written twice."""
        kind: Any = type(self)
        return await in_thread(kind.forward, self, **inputs)

    def stages(self) -> dict[str, Any]:
        """The predictors by name, in the order in which they are called."""
        return modules.stages_of(self)

    def set_models(self, model: Any, translator: Any = None) -> None:
        """Use `model`, a `Model` or a `dspy.LM`. `translator` writes the code, if that is to be another."""
        modules.bind_models(self, model, translator)

    def room_needed(self, problem: Problem) -> list[tuple[Stage, int]]:
        """For each stage, about how many tokens of context `problem` and its reply take."""
        tokens = estimate_tokens(lay_out_numbered(problem_parts(**problem.inputs())))
        answer = getattr(self, "answer", None)
        return [(answer, tokens + answer.config["max_tokens"])] if isinstance(answer, Stage) else []

    def dump_state(self, json_mode: bool = True) -> State:
        return saving.program_state(self)

    def save(self, path: str | Path, save_program: bool = False, modules_to_serialize: Any = None) -> None:
        """Write DSPy's JSON to `path`, with the task and the models' names added, whole or not at all."""
        # `save_program` asks for a pickle, and is refused as any path that is not JSON is.
        saving.save_program(self, "" if save_program else path)

    def load_state(self, state: State, *, allow_unsafe_lm_state: bool = False) -> None:
        """Takes on the saved task and options too, since the prompts are right only for those."""
        saving.load_state(self, state)
