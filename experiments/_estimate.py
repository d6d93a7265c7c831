"""A dry run: the calls, tokens and money that a job will take. It calls no model and writes no file."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import Any

from ..models import Model
from ..optimize import (
    MOST_PER_CLASS,
    TRANSLATOR_COUNTS,
    TRANSLATOR_SEEDS,
    Pool,
    Setting,
    Space,
    plan_rounds,
    pool_size,
)
from ..programs import PROGRAMS, CodeProgram, Program, TextProgram
from ..tasks import Problem, Splits, TaskData, sample_problems
from ._compare import students_for
from ._forecast import Cost, Forecast
from ._settings import Settings


@dataclass(frozen=True)
class Estimate:
    """What a job takes with an empty cache. Estimates can be added, and multiplied by a number."""

    expected: Cost = Cost()
    at_most: Cost = Cost()

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.expected + other.expected, self.at_most + other.at_most)

    def __mul__(self, times: float) -> "Estimate":
        return Estimate(self.expected * times, self.at_most * times)

    def describe(self) -> dict[str, dict[str, Any]]:
        """Both figures as plain values, with whole calls and tokens."""
        return {
            figure: {name: value if name == "usd" else math.ceil(value) for name, value in cost.items()}
            for figure, cost in asdict(self).items()
        }


def estimate_compare(
    data: TaskData,
    model: Model,
    settings: Settings | None = None,
    *,
    translator: Model | None = None,
    programs: Sequence[str] = tuple(PROGRAMS),
) -> Estimate:
    """What `compare` would take with these arguments."""
    settings = (settings or Settings()).completed_for(model)
    splits = settings.split(data)
    students = students_for(programs, data, model, translator, settings)
    if "code" in students:
        students.pop("checked", None)
    searches = (_estimate_search(student, splits, settings, splits.test) for student in students.values())
    return sum(searches, Estimate())


def estimate_compile(
    data: TaskData,
    model: Model,
    settings: Settings | None = None,
    *,
    program: str,
    translator: Model | None = None,
) -> Estimate:
    """What `compile_program` would take with these arguments."""
    settings = settings or Settings()
    settings = replace(settings, test_size=settings.test_size or 0)
    return estimate_compare(data, model, settings, translator=translator, programs=[program])


def estimate_answers(program: Program, problems: Sequence[Problem]) -> Estimate:
    """What it takes for `program`, as it stands, to answer `problems`."""
    forecasts = (Forecast(program, worst=worst) for worst in (False, True))
    return Estimate(
        *(forecast.translating(problems) + forecast.answering(problems) for forecast in forecasts)
    )


def _estimate_search(
    student: Program, splits: Splits, settings: Settings, final: Sequence[Problem] = ()
) -> Estimate:
    """What it takes to compile `student` on train and dev, and then to answer `final` with the winner."""
    return Estimate(*(_Search(student, splits, settings, worst).cost(final) for worst in (False, True)))


class _Search:
    """Follows the optimizer's plan, with likely candidates or with the dearest that it could propose."""

    def __init__(self, student: Program, splits: Splits, settings: Settings, worst: bool) -> None:
        self._student, self._splits, self._settings, self._worst = student, splits, settings, worst
        self._trials = settings.trials or 1
        self._forecast = Forecast(student, worst=worst)
        self._members, self._tried = self._forecast.pool(splits.train, pool_size(self._trials))

    def cost(self, final: Sequence[Problem]) -> Cost:
        forecast, dev = self._forecast, sample_problems(self._splits.dev, None, self._settings.seed)
        choices, translators = self._dearest_candidates() if self._worst else self._likely_candidates()

        def running(count: int, seen: Sequence[Problem], new: Sequence[Problem]) -> Cost:
            """For `count` candidates. Those that share a translator share its work."""
            total = sum((forecast.answering(new, chosen) for chosen in choices), Cost())
            total *= min(count, len(choices)) / len(choices)
            for listings in dict.fromkeys(translators[:count]):
                translator = self._translator(listings)
                total += forecast.translating([*seen, *new], translator)
                total += forecast.translating(seen, translator) * -1
            return total

        drawn = self._members if self._worst else choices
        total = forecast.answering(self._tried)
        total += forecast.translating([*self._tried, *(row for rows in drawn for row in rows)])
        done = 0
        for size, count in plan_rounds(self._trials, len(dev), race=self._settings.race):
            total += running(count, dev[:done], dev[done:size])
            done = size
        return total + running(1, (), final)

    def _likely_candidates(self) -> tuple[list[Sequence[Problem]], list[tuple[str, ...]]]:
        """Each one's demonstrations and translations, as the search proposes them if all score alike."""
        task = self._student.task
        # A program that does not reason fills its pool without a call.
        pool = Pool(TextProgram(task, reasoning=False), self._splits.train, pool_size(self._trials))
        space = Space(self._student, pool, self._settings.seed)
        whole = {replace(row, rationale=""): row for rows in self._members for row in rows}
        proposed: list[Setting] = []
        while len(proposed) < self._trials and (setting := space.propose()):
            proposed.append(setting)
            space.learn(setting, 0)
        return (
            [[whole.get(row, row) for row in pool.choose(s.per_class, s.seed)] for s in proposed],
            [setting.translations(task) for setting in proposed],
        )

    def _dearest_candidates(self) -> tuple[list[Sequence[Problem]], list[tuple[str, ...]]]:
        most = min(MOST_PER_CLASS, pool_size(self._trials))
        by_size = (sorted(rows, key=self._forecast.demonstration_tokens) for rows in self._members)
        counts = range(TRANSLATOR_COUNTS[0], TRANSLATOR_COUNTS[-1] + 1)
        translators = {
            Setting(translator_count=count, translator_seed=seed).translations(self._student.task)
            for count, seed in product(counts, TRANSLATOR_SEEDS)
        }
        return (
            [[row for rows in by_size for row in rows[-most:]]] * self._trials,
            sorted(translators, key=lambda listings: -len("".join(listings))),
        )

    def _translator(self, listings: tuple[str, ...]) -> Program:
        program = self._student.deepcopy()
        if isinstance(program, CodeProgram):
            program.set_translations(listings)
        return program
