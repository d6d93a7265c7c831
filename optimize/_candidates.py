"""One setting of a program's demonstrations, and the program that it stands for."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import dspy

from ..models import Model, estimate_tokens
from ..programs import (
    DEFAULT_TRANSLATOR_DEMOS,
    CodeProgram,
    Program,
    lay_out_numbered,
    problem_parts,
    translation_cap,
)
from ..tasks import Problem, Task, split_sections, translation_demonstrations
from ._pool import SHORTEST, Pool

# Code with its comments is about this much longer than its source, at the most.
_CODE_GROWTH = 2


@dataclass(frozen=True)
class Setting:
    """The defaults are the paper's one demonstration per class."""

    per_class: int = 1
    seed: int = SHORTEST
    translator_count: int = DEFAULT_TRANSLATOR_DEMOS
    translator_seed: int = SHORTEST

    def translations(self, task: Task) -> tuple[str, ...]:
        """Without a seed of their own, they come in the order in which they were written."""
        listings = translation_demonstrations(task)
        if self.translator_seed != SHORTEST:
            listings = random.Random(self.translator_seed).sample(listings, len(listings))
        return tuple(listings[: self.translator_count])


@dataclass
class Candidate:
    """`predictions` are for the first so many dev problems, and `scores` are by that number."""

    number: int
    setting: Setting
    program: Program
    fits: bool
    predictions: list[dspy.Prediction] = field(default_factory=list)
    scores: dict[int, float] = field(default_factory=dict)

    @property
    def score(self) -> float:
        return self.scores[max(self.scores)]

    @property
    def translations(self) -> tuple[str, ...]:
        return self.setting.translations(self.program.task)

    @property
    def prompt_tokens(self) -> int:
        """Estimated, over all stages, without the problem itself."""
        return sum(map(_stage_tokens, self.program.stages().values()))


def build_program(student: Program, pool: Pool, setting: Setting) -> Program:
    program: Any = student.deepcopy()
    program.answer.demos = pool.demonstrations(pool.choose(setting.per_class, setting.seed))
    if isinstance(program, CodeProgram):
        program.set_translations(setting.translations(program.task))
    return program


def fits_context(program: Program, problems: Sequence[Problem]) -> bool:
    """Whether each stage leaves room for its reply to the longest problem, where the context is known."""
    longest = max(problems, key=lambda problem: sum(map(len, problem.inputs().values())))
    whole = lay_out_numbered(problem_parts(**longest.inputs()))
    texts = {"answer": whole, "translate": whole}
    if program.options.get("by_document"):
        texts["translate_document"] = max(
            ("\n".join(s) for s in split_sections(longest.document)), key=len, default=""
        )
        texts["translate"] = lay_out_numbered(problem_parts(**longest.inputs() | {"document": ""}))
    for name, stage in program.stages().items():
        model = stage.model()
        context = model.context_tokens() if isinstance(model, Model) else None
        problem = estimate_tokens(texts[name])
        if name == "answer":
            needed = (
                problem * (_CODE_GROWTH if isinstance(program, CodeProgram) else 1)
                + stage.config["max_tokens"]
            )
        else:
            needed = problem + translation_cap(texts[name], program.options["style"])
        if context and _stage_tokens(stage) + needed > context:
            return False
    return True


def _stage_tokens(stage: Any) -> int:
    return estimate_tokens(stage.signature.instructions, *(text for turn in stage.turns() for text in turn))
