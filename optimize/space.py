"""The settings that are searched, the program that each stands for, and a sampler that repeats none."""

import random
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any, TypeVar

import dspy
from optuna import Study
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial

from ..models import estimate_tokens
from ..programs import CodeProgram, Program
from ..programs.code import DEFAULT_TRANSLATOR_DEMOS
from ..programs.layout import problem_parts
from ..programs.modules import instances_in
from ..programs.stage import Stage
from ..tasks import Problem, Task, translation_demonstrations
from .examples import size_of
from .pool import SHORTEST, Pool

Params = dict[str, Any]
Student = TypeVar("Student", bound=dspy.Module)

_MOST_PER_CLASS = 3
_SEEDS = (SHORTEST, *range(15))
# Every further translator must translate the dev problems anew, so there are few.
FEWEST_TRANSLATIONS, _MOST_TRANSLATIONS = 2, 4
_TRANSLATOR_SEEDS = (SHORTEST, 0)
_ATTEMPTS_PER_PROPOSAL = 10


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


def build_program(student: Student, pool: Pool, setting: Setting) -> Student:
    program: Any = student.deepcopy()
    pool.teach(program, pool.choose(setting.per_class, setting.seed))
    for translating in code_programs(program):
        translating.set_translations(setting.translations(translating.task))
    return program


def code_programs(module: dspy.Module) -> list[Any]:
    """The module itself if it is a code program, and those inside it that are not compiled already."""
    return [each for each in instances_in(module, CodeProgram) if each is module or not each._compiled]


def fits_context(module: dspy.Module, problems: Sequence[Problem]) -> bool:
    """Whether each of our stages has room for its reply to the longest problem, if the context is known."""
    longest = max(problems, key=size_of)
    shared = longest.document if all(problem.document == longest.document for problem in problems) else ""
    return all(
        (room := stage.room()) is None or needed <= room + _tokens_spared(stage, shared)
        for program in instances_in(module, Program)
        for stage, needed in program.room_needed(longest)
    )


def _tokens_spared(stage: Stage, document: str) -> int:
    """What sending `document` only once saves, if every demonstration is about it."""
    sentences = problem_parts(document, "", "", "").get("document", [])
    if not (document and (rules := stage.shared_rules()) and all(each in rules for each in sentences)):
        return 0
    return estimate_tokens(rules) * len(stage.turns())


class Space:
    """The `distributions` of a student's settings. Without `demonstrations`, only its translator's vary."""

    def __init__(self, student: dspy.Module, pool: Pool, *, demonstrations: bool) -> None:
        self._pool, self._tasks = pool, [program.task for program in code_programs(student)]
        most = min(_MOST_PER_CLASS, pool.most_per_class) if demonstrations else 0
        self.distributions: dict[str, BaseDistribution] = {
            # Demonstrations are most of a search's tokens. A log scale spends about as many on each count.
            "per_class": IntDistribution(min(1, most), most, log=most > 2),
            "seed": CategoricalDistribution(_SEEDS),
        }
        values: list[Any] = [range(min(1, most), most + 1), _SEEDS]
        if self._tasks:
            self.distributions["translator_count"] = IntDistribution(FEWEST_TRANSLATIONS, _MOST_TRANSLATIONS)
            self.distributions["translator_seed"] = CategoricalDistribution(_TRANSLATOR_SEEDS)
            values += [range(FEWEST_TRANSLATIONS, _MOST_TRANSLATIONS + 1), _TRANSLATOR_SEEDS]
        every = (dict(zip(self.distributions, chosen, strict=True)) for chosen in product(*values))
        self.distinct = {self.prompts(params): params for params in every}

    def params(self, setting: Setting) -> Params:
        wanted: Any = self.distributions["per_class"]
        values = asdict(setting) | {"per_class": min(setting.per_class, wanted.high)}
        return {name: values[name] for name in self.distributions}

    def longest(self) -> Setting:
        """A setting with the most text in its demonstrations."""

        def length(setting: Setting) -> int:
            problems = self._pool.choose(setting.per_class, setting.seed)
            texts = [text for row in problems for text in (*row.inputs().values(), row.rationale)]
            return sum(map(len, [*texts, *(text for t in self._tasks for text in setting.translations(t))]))

        return max((Setting(**params) for params in self.distinct.values()), key=length)

    def prompts(self, params: Params) -> Hashable:
        """Equal for two settings that give the same prompts, as many do when the pool is small."""
        setting = Setting(**params)
        return self._pool.choose(setting.per_class, setting.seed), *map(setting.translations, self._tasks)


class WithoutRepeats(BaseSampler):
    """Asks `sampler` again when it proposes prompts that were tried, and in the end draws untried ones."""

    def __init__(self, sampler: BaseSampler, space: Space, seed: int) -> None:
        self._sampler, self._space, self._generator = sampler, space, random.Random(seed)

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return self._space.distributions

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> Params:
        earlier = (other for other in study.get_trials(deepcopy=False) if other.number < trial.number)
        tried = {self._space.prompts(other.params) for other in earlier}
        for _ in range(_ATTEMPTS_PER_PROPOSAL):
            own_space = self._sampler.infer_relative_search_space(study, trial)
            params = self._sampler.sample_relative(study, trial, own_space)
            for name, distribution in search_space.items():
                if name not in params:
                    params[name] = self.sample_independent(study, trial, name, distribution)
            if self._space.prompts(params) not in tried:
                return params
        untried = [params for prompts, params in self._space.distinct.items() if prompts not in tried]
        return self._generator.choice(untried)

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: Any
    ) -> Any:
        if param_distribution.single():
            return param_distribution.low
        return self._sampler.sample_independent(study, trial, param_name, param_distribution)

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        self._sampler.before_trial(study, trial)

    def after_trial(self, study: Study, trial: FrozenTrial, state: Any, values: Any) -> None:
        self._sampler.after_trial(study, trial, state, values)
