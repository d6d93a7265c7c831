"""Dry runs of the paper's experiments. Each takes the arguments of the experiment that it foresees."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from ..models import Model
from ..optimize import pool_size
from ..programs import CodeProgram, Program
from ..tasks import TaskData
from ._compare import students_for
from ._estimate import Estimate
from ._forecast import Cost
from ._settings import Settings
from ._study_forecast import StudyForecast
from .ablations import Ablation
from .studies import TEXT_AND_CODE, applies_to, choose_ablations, curve_plan, curve_pool_size, dev_splits
from .studies.memory import Sampling, probe_plan
from .studies.reproduction import POOL_PER_CLASS, protocols


def estimate_probe(
    data: TaskData,
    model: Model | None = None,
    settings: Settings | None = None,
    *,
    translator: Model | None = None,
    programs: Mapping[str, Program] | None = None,
    facts: int | None = 5,
    steps: int | None = 3,
    controls: bool = True,
) -> Estimate:
    """What `probe` would take with these arguments."""
    sampling = Sampling(facts, steps, controls)
    students, splits, settings = probe_plan(data, model, settings, translator, programs)

    def costs(worst: bool) -> Iterator[Cost]:
        for student in students.values():
            forecast = StudyForecast(student, splits.train, pool_size(settings.trials or 1), worst=worst)
            yield forecast.preparing(1, splits.dev) + forecast.answering(splits.dev, forecast.drawn(1))
            yield forecast.probing(splits.dev, sampling)

    return _total(costs(False), costs(True))


def estimate_ablate(
    data: TaskData,
    model: Model,
    settings: Settings | None = None,
    *,
    translator: Model | None = None,
    ablations: Sequence[str | Ablation] | None = None,
) -> Estimate:
    """What `ablate` would take with these arguments."""
    chosen = choose_ablations(ablations)
    splits, completed = dev_splits(data, model, settings)

    def costs(worst: bool) -> Iterator[Cost]:
        for name, student in students_for(TEXT_AND_CODE, data, model, translator, completed).items():
            forecast = StudyForecast(student, splits.train, pool_size(completed.trials or 1), worst=worst)
            yield forecast.preparing(1, splits.dev) + forecast.answering(splits.dev, forecast.drawn(1))
            for ablation in chosen if name == "code" else ():
                if problems := [problem for problem in splits.dev if applies_to(ablation, problem)]:
                    yield forecast.ablating(ablation, problems)

    return _total(costs(False), costs(True))


def estimate_curve(
    data: TaskData,
    model: Model,
    settings: Settings | None = None,
    *,
    translator: Model | None = None,
    per_class: Sequence[int] = (1, 2, 3),
    seeds: int = 3,
) -> Estimate:
    """What `curve` would take with these arguments, if every point fits the context."""
    counts, _ = curve_plan(per_class, seeds)
    splits, completed = dev_splits(data, model, settings)

    def costs(worst: bool) -> Iterator[Cost]:
        for student in students_for(TEXT_AND_CODE, data, model, translator, completed).values():
            forecast = StudyForecast(student, splits.train, curve_pool_size(counts), worst=worst)
            yield forecast.preparing(seeds * max(counts), splits.dev)
            for count in counts:
                # With no demonstrations, every seed sends the same requests.
                yield forecast.answering(splits.dev, forecast.drawn(count)) * (seeds if count else 1)

    return _total(costs(False), costs(True))


def estimate_reproduce(
    tasks: TaskData | Sequence[TaskData],
    model: Model,
    settings: Settings | None = None,
    *,
    translator: Model | None = None,
) -> Estimate:
    """What `reproduce` would take with these arguments."""
    plans = protocols(
        tasks, model, translator, replace(settings or Settings(), style="rewrite").completed_for(model)
    )

    def costs(worst: bool) -> Iterator[Cost]:
        for plan in plans:
            dev, test = plan.splits.dev, plan.splits.test
            for student in plan.students.values():
                forecast = StudyForecast(student, plan.splits.train, POOL_PER_CLASS, worst=worst)
                yield forecast.preparing(len(plan.draws))
                yield forecast.answering([*dev * len(plan.draws), *test], forecast.drawn(1))
                on_test = []
                for draw in plan.draws:
                    program = student.deepcopy()
                    if isinstance(program, CodeProgram):
                        program.set_translations(draw.translations(student.task))
                    yield forecast.translating(dev, program)
                    on_test.append(forecast.translating(test, program))
                yield max(on_test, key=lambda cost: cost.prompt_tokens)

    return _total(costs(False), costs(True))


def _total(expected: Iterable[Cost], at_most: Iterable[Cost]) -> Estimate:
    return Estimate(sum(expected, Cost()), sum(at_most, Cost()))
