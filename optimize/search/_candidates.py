"""One setting of a program's demonstrations, and the program that it stands for."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import dspy
import optuna

from ...models import Model, estimate_tokens, is_worst_case
from ...programs import CodeProgram, Program, messages_of
from ...programs.code import DEFAULT_TRANSLATOR_DEMOS
from ...tasks import Problem, Task, translation_demonstrations
from .._pool import SHORTEST, Pool

Student = TypeVar("Student", bound=dspy.Module)


@dataclass(frozen=True)
class Setting:
    """How many demonstrations to draw, and with which seeds. The default is the paper's one per class."""

    per_class: int = 1
    seed: int = SHORTEST
    translator_count: int = DEFAULT_TRANSLATOR_DEMOS
    translator_seed: int = SHORTEST

    def translations(self, task: Task) -> tuple[str, ...]:
        """The translator's demonstrations. With the seed `SHORTEST` they keep their written order."""
        listings = translation_demonstrations(task)
        if self.translator_seed != SHORTEST:
            listings = random.Random(self.translator_seed).sample(listings, len(listings))
        return tuple(listings[: self.translator_count])


@dataclass
class Candidate:
    """A trial's program. It has `predictions` for the first n dev problems, and `scores` for each such n."""

    trial: optuna.Trial
    program: dspy.Module
    fits: bool
    prompt_tokens: int
    predictions: list[dspy.Prediction] = field(default_factory=list)
    scores: dict[int, float] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return max(self.scores, default=0)

    @property
    def score(self) -> float:
        return self.scores[self.rows]


def build_program(student: Student, pool: Pool, setting: Setting) -> Student:
    program: Any = student.deepcopy()
    pool.teach(program, pool.choose(setting.per_class, setting.seed))
    for translating in code_programs(program):
        translating.set_translations(setting.translations(translating.task))
    return program


def code_programs(module: dspy.Module) -> list[Any]:
    """The module itself if it is a code program, and those inside it that are not compiled already."""
    inner = module.named_sub_modules(CodeProgram)
    return [program for _, program in inner if program is module or not getattr(program, "_compiled", False)]


def fits_context(module: dspy.Module, problems: Sequence[Problem]) -> bool:
    """Whether each of our stages has room for its reply to the longest problem, if the context is known."""
    if is_worst_case():
        return True
    longest = max(problems, key=lambda problem: sum(map(len, problem.inputs().values())))
    programs: list[Any] = [program for _, program in module.named_sub_modules(Program)]
    for stage, needed in (pair for program in programs for pair in program.room_needed(longest)):
        model = stage.model()
        context = model.context_tokens() if isinstance(model, Model) else None
        if context and prompt_tokens(stage) + needed > context:
            return False
    return True


def prompt_tokens(module: dspy.Module) -> int:
    """Estimate the tokens in all the predictors' instructions and demonstrations."""
    messages = (message for predictor in module.predictors() for message in messages_of(predictor))
    return estimate_tokens(*(str(message["content"]) for message in messages))
