"""What our programs share: a task, a stage that answers, and a file that remembers both."""

import asyncio
import contextvars
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import dspy

from ..models import estimate_tokens
from ..signatures.adapter import PlainAdapter
from ..signatures.answering import answer_instruction
from ..support import InputError
from ..support.old_formats import upgrade_program
from ..tasks import Problem, Task, TaskData
from .layout import lay_out_numbered, problem_parts
from .modules import (
    bind_models,
    description_of,
    our_class,
    program_state,
    require_loadable,
    save_program as save_as_json,
    stages_of,
)
from .stage import FORMAT_KEY, Stage, State, load_prompt, prompt_state

_ANSWER_TOKENS = {"policy": 512, "logic": 768}
# asyncio's own pool has a thread or so for each core, which is too few for calls that only wait.
_WAITING_THREADS = ThreadPoolExecutor(256)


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
        adapter = PlainAdapter(
            self.task,
            reasoning=self.options["reasoning"],
            repeat_document=self.options.get("repeat_document", False),
        )
        signature = signature.with_instructions(answer_instruction(self.task))
        stage = Stage(signature, adapter, max_tokens=self.answer_cap())
        stage.describe_program, stage.load_program = partial(description_of, self), self._load_inside_another
        return stage

    def answer_cap(self) -> int:
        return self.options["max_tokens"] or _ANSWER_TOKENS[self.task.dialect]

    def problem(
        self, document: str, scenario: str, history: str, question: str, further: Mapping[str, Any]
    ) -> dict[str, Any]:
        """A call's inputs by name. The `further` ones are those that a user has added to a signature."""
        stages: list[Any] = self.predictors() if further else []
        if unknown := further.keys() - {name for stage in stages for name in stage.signature.input_fields}:
            raise TypeError(f"No signature of {type(self).__name__} has the input {min(unknown)!r}.")
        return {
            "document": document,
            "scenario": scenario,
            "history": history,
            "question": question,
            **further,
        }

    async def aforward(self, **inputs: Any) -> dspy.Prediction:
        """Runs `forward` in a thread, so that a subclass need not be written twice."""
        kind: Any = type(self)
        call = partial(contextvars.copy_context().run, kind.forward, self, **inputs)
        return await asyncio.get_running_loop().run_in_executor(_WAITING_THREADS, call)

    def stages(self) -> dict[str, Any]:
        """The predictors by name, in the order in which they are called."""
        return stages_of(self)

    def set_models(self, model: Any, translator: Any = None) -> None:
        """Use `model`, a `Model` or a `dspy.LM`. `translator` writes the code, if that is to be another."""
        bind_models(self, model, translator)

    def room_needed(self, problem: Problem) -> list[tuple[Stage, int]]:
        """For each stage, about how many tokens of context `problem` and its reply take."""
        text = lay_out_numbered(problem_parts(**problem.inputs()))
        answer = getattr(self, "answer", None)
        return (
            [(answer, estimate_tokens(text) + answer.config["max_tokens"])]
            if isinstance(answer, Stage)
            else []
        )

    def dump_state(self, json_mode: bool = True) -> State:
        return program_state(self)

    def save(self, path: str | Path, save_program: bool = False, modules_to_serialize: Any = None) -> None:
        """Write DSPy's JSON to `path`, with the task and the models' names added, whole or not at all."""
        save_as_json(self, "" if save_program else path)

    def load_state(self, state: State, *, allow_unsafe_lm_state: bool = False) -> None:
        """Takes on the saved task and options too, since the prompts are right only for those."""
        require_loadable(state[FORMAT_KEY], self)
        state = upgrade_program(state)
        # A first try on a copy leaves this program as it was if the state is damaged.
        for program in (self.deepcopy(), self):
            program._rebuild(state[FORMAT_KEY])
            for name, predictor in program.named_predictors():
                if isinstance(predictor, Stage):
                    predictor.load_state(state[name])
                # The file of a base class lacks the predictors that a subclass adds.
                elif name in state or "class" in state[FORMAT_KEY]:
                    load_prompt(predictor, state[name])

    def _rebuild(self, about: State) -> None:
        """Take the stages that the saved task and options call for."""
        kind = our_class(self)
        if about["program"] not in (*(getattr(each, "name", "") for each in kind.__mro__), *self._also_loads):
            raise InputError(
                f"This is a {about['program']} program, not {self.name}. Load it with load_program."
            )
        task = Task.from_description(about["task"])
        # A file holds only the name of a metric that is a function.
        built = kind.from_options(
            self.task if task.describe() == self.task.describe() else task, about["options"]
        )
        built.set_lm(next((stage.lm for stage in self.stages().values() if stage.lm), None))
        present = kind.from_options(self.task, self.options).stages()
        before = {name: vars(self).pop(name, None) for name in present}
        self.task, self.options = built.task, built.options
        for name, new in vars(built).items():
            if isinstance(old := before.get(name), Stage):
                # It keeps its model, and what a subclass did to its signature.
                old.adapter, old.written, old.config = new.adapter, new.written, old.config | new.config
            if isinstance(new, dspy.Module):
                setattr(self, name, old or new)

    def _load_inside_another(self, answer_state: State) -> None:
        """The outer module has loaded the other stages already, so they must stay the same ones."""
        state = {name: prompt_state(predictor) for name, predictor in self.named_predictors()}
        about = answer_state[FORMAT_KEY]
        try:
            self.load_state(state | {FORMAT_KEY: about, "answer": answer_state | {FORMAT_KEY: None}})
            is_alike = self.stages().keys() == state.keys()
        except KeyError:
            is_alike = False
        if not is_alike:
            raise InputError(
                f"The {self.name} program in this file has other stages than the one it is loaded into. "
                f"Build that one with the dialect {about['task']['dialect']}, and {about['options']}."
            )
