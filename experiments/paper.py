"""What the paper's experiments share: their problems and programs, and the published figures."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from ..models import Model
from ..optimize.parallel import map_calls, workers_for
from ..optimize.pool import Pool, pool_size
from ..optimize.space import Setting, build_program
from ..programs import Program
from ..programs.modules import shown_to_answer
from ..results.runs import Published
from ..support import InputError
from ..tasks import Problem, Splits, TaskData
from ..tasks.benchmarks import BENCHMARKS
from .folder import RunFolder
from .planning import Plan, ProgramChoices, Settings, plan_for

Item = TypeVar("Item")

TEXT_AND_CODE = ("text", "code")
_FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS = 2, 20
_TASKS = ("conditionalqa", "sharc", "bgqa1", "bgqa2", "bgqa3")
# Table 1, with a column for each of those tasks.
_TEST = {
    ("GPT-3.5", "text"): (58.70, 62.95, 51.15, 37.42, 27.77),
    ("GPT-3.5", "code"): (60.60, 54.98, 58.67, 55.56, 50.29),
    ("Mixtral", "text"): (48.17, 53.77, 56.38, 39.64, 30.15),
    ("Mixtral", "code"): (44.73, 59.06, 53.33, 47.39, 44.72),
    ("Mistral", "text"): (35.74, 43.60, 47.40, 48.78, 47.86),
    ("Mistral", "code"): (33.28, 49.92, 53.80, 51.27, 48.79),
}
_DEV = {
    ("GPT-3.5", "text"): (56.54, 64.10, 53.16, 33.71, 31.50),
    ("GPT-3.5", "code"): (57.64, 58.54, 68.60, 55.85, 47.57),
    ("Mixtral", "text"): (46.60, 55.71, 58.31, 36.77, 32.06),
    ("Mixtral", "code"): (40.88, 58.96, 57.94, 45.32, 38.90),
    ("Mistral", "text"): (28.84, 37.56, 47.61, 47.29, 46.56),
    ("Mistral", "code"): (28.26, 53.42, 52.21, 54.27, 45.22),
}
_DEVIATION = {
    ("GPT-3.5", "text"): (0.08, 0.10, 1.67, 10.37, 13.39),
    ("GPT-3.5", "code"): (1.42, 1.22, 1.09, 4.06, 2.68),
    ("Mixtral", "text"): (0.99, 2.51, 1.77, 0.09, 1.79),
    ("Mixtral", "code"): (1.84, 3.44, 5.52, 0.54, 7.33),
    ("Mistral", "text"): (0.02, 0.78, 0.92, 1.97, 2.92),
    ("Mistral", "code"): (10.03, 0.93, 0.95, 1.42, 10.75),
}
# Table 4: GPT-3.5's memory errors where its answer was right, and where it was wrong.
MEMORY_ERRORS = {
    "conditionalqa": {"text": (71.08, 60.79), "code": (4.39, 11.39)},
    "bgqa1": {"text": (39.33, 51.65), "code": (8.84, 22.12)},
    "bgqa2": {"text": (44.79, 52.54), "code": (15.04, 24.75)},
    "bgqa3": {"text": (54.01, 52.13), "code": (14.21, 16.98)},
}


def plan_on_dev(
    data: TaskData,
    model: Model,
    asked: Settings | None,
    translator: Model | None,
    programs: ProgramChoices = TEXT_AND_CODE,
) -> Plan:
    """A plan with the train and dev problems of `compare`, so that its cached replies serve.

    The problems that `compare` would hold out are used only if the user asks for a dev size that needs them.
    """
    asked = asked or Settings()
    settings = asked.completed_for(model)
    splits = settings.split(data)
    if len(splits.dev) < (asked.dev_size or 0):
        splits = replace(settings, test_size=0).split(data)
    require_dev(data, splits)
    splits = replace(splits, test=[], notes=tuple(note for note in splits.notes if "--test-size" not in note))
    return plan_for(programs, data, (model, translator), settings, splits)


def require_dev(data: TaskData, splits: Splits) -> None:
    if not splits.dev:
        raise InputError(f"{data.task.name} has no labelled dev problems. Add rows, or raise --dev-size.")


def teach(folder: RunFolder, name: str) -> tuple[Program, Sequence[Problem]]:
    """The first candidate of `compare`, and the problems that it shows. It joins the folder's programs."""
    student, first = folder.plan.students[name], Setting()
    pool = Pool(student, folder.plan.splits.train, pool_size(folder.plan.settings.trials or 1))
    folder.programs[name] = program = build_program(student, pool, first)
    folder.notes += pool.notes
    return program, pool.choose(first.per_class, first.seed)


def show_all(program: Program, problems: Sequence[Problem]) -> dict[int, str]:
    """What the answering stage sees of each problem, by its row. One whose translation failed is left out."""
    shown = map_calls(
        lambda problem: shown_to_answer(program, **problem.inputs()),
        problems,
        concurrency=workers_for(program),
        activity=f"{program.name}: showing",
    )
    return {row: text for row, text in enumerate(shown) if isinstance(text, str)}


def neighbours(items: Sequence[Item], place: int) -> list[Item]:
    """Items near `place`, to borrow code or facts from.

    They are taken from before it where possible, so that a larger run repeats a smaller one's requests.
    """
    return [*items[max(place - _MOST_NEIGHBOURS, 0) : place], *items[place + 1 : _FEWEST_NEIGHBOURS + 1]]


def paper_task(data: TaskData) -> str:
    """The benchmark's name if the paper used it, and otherwise nothing. A table may have the same name."""
    name, ours = data.task.name, (data.task.labels, data.aliases)
    return name if name in _TASKS and ours == (BENCHMARKS[name].task.labels, BENCHMARKS[name].aliases) else ""


def published_scores(data: TaskData) -> list[Published]:
    if not (task := paper_task(data)):
        return []
    n = _TASKS.index(task)
    return [
        Published(model=row[0], program=row[1], test=test[n], dev=_DEV[row][n], deviation=_DEVIATION[row][n])
        for row, test in _TEST.items()
    ]
