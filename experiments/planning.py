"""What a run will do: its settings, its problems and its programs. Planning calls no model."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import dspy

from ..models import Model
from ..programs import Program, Vote
from ..programs.baselines import read_vote_name
from ..programs.loading import PROGRAMS
from ..programs.modules import bind_models, name_of, task_of
from ..programs.policy import expect_problems, pin_policy, read_pinned
from ..support import InputError
from ..support.python_code import call_with, load_object
from ..tasks import Problem, Splits, Task, TaskData, match_label, split_task
from ..tasks.task import fingerprint

# A kind in PROGRAMS or "file.py:Name", either with "-voteN"; a module; or a class or function that makes one.
ProgramChoice = str | dspy.Module | Callable[..., dspy.Module]
ProgramChoices = Sequence[ProgramChoice] | Mapping[str, ProgramChoice]
# The model that answers, and any other that translates.
Models = tuple[Model, Model | None]
# A metric's name, a function, or "file.py:name".
MetricChoice = str | Callable[..., Any] | None

# A program is saved as NAME.json, beside the run's own files.
_FILE_NAME = re.compile(r"(?!(?:manifest|results)$)\w[\w .+-]*", re.IGNORECASE)
_DEFAULTS = {"train_size": 100, "dev_size": 100, "test_size": 300, "trials": 8}
# A model on a CPU takes most of a minute for each problem.
_LOCAL_DEFAULTS = {"train_size": 30, "dev_size": 9, "test_size": 30, "trials": 2}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How large an experiment is, and where it is saved.

    Sizes and trials that are left out take defaults, which are smaller for a `local/` model.

    Args:
        train_size: The problems that demonstrations are taken from.
        dev_size: The problems that candidates are scored on.
        test_size: The problems that are held out for the final score.
        trials: The most candidates to try for each program.
        seed: Decides the train and dev samples and the search. The held-out problems are the same for any.
        style: In "aligned" the model writes only the code. In "rewrite" it writes the comments too.
        max_tokens: The cap on a reply.
        race: Whether to drop candidates that fall behind.
        policy: A reviewed policy file, or a folder of them, for the policy program to use untranslated.
        out: The run folder. By default it is under `runs/`, with a name that the same run always gets.
        overwrite: Whether to replace another run that `out` holds.
        keep_study: Whether searches record their trials in the folder's `study.db`.
        command_line: Recorded as the way to repeat the run.

    Example:
        >>> Settings(dev_size=50, test_size=200, out="runs/first").seed
        0
    """

    train_size: int | None = None
    dev_size: int | None = None
    test_size: int | None = None
    trials: int | None = None
    seed: int = 0
    style: str = "aligned"
    max_tokens: int | None = None
    race: bool = True
    policy: str | Path | None = None
    out: str | Path | None = None
    overwrite: bool = False
    keep_study: bool = True
    command_line: str = ""

    def completed_for(self, *models: Model) -> Self:
        """These settings, with the slowest model's defaults in place of any sizes and trials left out."""
        defaults = _LOCAL_DEFAULTS if any(model.model.startswith("local/") for model in models) else _DEFAULTS
        return replace(self, **{name: size for name, size in defaults.items() if getattr(self, name) is None})

    def deciding(self) -> dict[str, Any]:
        """The settings that can change a result, and so tell one run from another."""
        others = ("policy", "out", "overwrite", "keep_study", "command_line")
        deciding = {name: value for name, value in asdict(self).items() if name not in others}
        # A policy counts by its text, so that an edit makes another run.
        return deciding | ({"policy": fingerprint(str(read_pinned(self.policy)))} if self.policy else {})

    def split(self, data: TaskData) -> Splits:
        """The train, dev and test problems that these sizes and this seed choose."""
        sizes = {name: getattr(self, name) for name in ("train_size", "dev_size", "test_size")}
        return split_task(data, seed=self.seed, **sizes)


@dataclass(frozen=True)
class Plan:
    """One run. `models` start with the one that answers, and `students` are its programs, yet untaught."""

    data: TaskData
    settings: Settings
    splits: Splits
    models: Sequence[Any] = ()
    students: Mapping[str, Any] = field(default_factory=dict)

    @property
    def problems(self) -> list[Problem]:
        return [*self.splits.train, *self.splits.dev, *self.splits.test]


def taken_together(plans: Sequence[Plan]) -> Plan:
    """Stands for several plans that share a run folder."""
    tasks = list({id(plan.data): plan.data for plan in plans}.values())
    names = [data.task.name for data in tasks]
    if not tasks or len(set(names)) < len(names):
        raise InputError("Name at least one task, and each only once. Tables need different file names.")
    together = TaskData(
        task=replace(tasks[0].task, name=", ".join(names)),
        parts={},
        private=any(data.private for data in tasks),
        skipped={f"{data.task.name} {why}": count for data in tasks for why, count in data.skipped.items()},
        warnings=tuple(warning for data in tasks for warning in data.warnings),
    )
    problems = [problem for plan in plans for problem in plan.problems]
    models = {id(model): model for plan in plans for model in plan.models}
    return Plan(together, plans[0].settings, Splits([], [], problems), list(models.values()))


def plan_for(
    choices: ProgramChoices, data: TaskData, models: Models, settings: Settings, splits: Splits, **more: Any
) -> Plan:
    """Build the programs, with `more` options for ours. In a list those come first, as in `PROGRAMS`."""
    if isinstance(choices, Mapping):
        named = list(choices.items())
    else:
        ours = [(name, name) for name in PROGRAMS if name in choices]
        named = ours + [(None, choice) for choice in choices if choice not in list(PROGRAMS)]
    if not named:
        raise InputError(f"Name at least one program: {', '.join(PROGRAMS)}, or FILE.py:Name.")
    options = {"style": settings.style, "max_tokens": settings.max_tokens} | more
    students: dict[str, dspy.Module] = {}
    for name, choice in named:
        if vote := isinstance(choice, str) and read_vote_name(choice):
            student = Vote(_build(vote[0], data, options), vote[1], seed=settings.seed)
        else:
            student = _build(choice, data, options)
        bind_models(student, *models)
        name = name or (choice.rpartition(":")[2] if isinstance(choice, str) else name_of(student))
        if not _FILE_NAME.fullmatch(name) or name.casefold() in map(str.casefold, students):
            raise InputError(
                f"A program cannot be called {name!r}, which is taken or is not fit for a file. "
                "Rename it, or give `programs` as a dict from names to modules."
            )
        students[name] = student
    if settings.policy:
        pin_policy(students.values(), settings.policy)
    for student in students.values():
        expect_problems(student, [problem for part in data.parts.values() for problem in part])
    return Plan(data, settings, splits, models, students)


def _build(choice: ProgramChoice, data: TaskData, options: dict[str, Any]) -> dspy.Module:
    if isinstance(choice, str) and choice not in PROGRAMS and ":" not in choice:
        raise InputError(
            f"There is no program called {choice!r}. Choose from {', '.join(PROGRAMS)}, or FILE.py:Name. "
            "For a vote over five samples of one, add -vote5."
        )
    maker = (PROGRAMS.get(choice) or load_object(choice)) if isinstance(choice, str) else choice
    if isinstance(maker, dspy.Module):
        module = maker.deepcopy()
    # A subclass may have an `__init__` that takes only a task, or nothing.
    elif (
        isinstance(maker, type) and issubclass(maker, Program) and _takes(maker.__init__, 2, max_tokens=None)
    ):
        module = maker.for_data(data, **options)
    else:
        module = call_with(maker, task=data.task) if callable(maker) else maker
    if not isinstance(module, dspy.Module):
        raise InputError(
            f"{choice} is not a DSPy module. Give a module, or a class or function that makes one."
        )
    own = task_of(module) or data.task
    if (own.answers, set(own.labels)) != (data.task.answers, set(data.task.labels)):
        raise InputError(
            f"{name_of(module)} was built for other answers than {data.task.name} has. Build it with the "
            "data's own task: a class or function that has a `task` argument is given it."
        )
    return module


def _takes(function: Callable[..., Any], count: int, **keywords: Any) -> bool:
    """Whether a function can be called with so many arguments, and with these keywords."""
    try:
        return bool(inspect.signature(function).bind(*[None] * count, **keywords))
    except TypeError:
        return False


def with_metric(data: TaskData, metric: MetricChoice) -> TaskData:
    """A metric that cannot score this task is refused here, before any call is paid for."""
    if isinstance(metric, str) and ":" in metric:
        metric = load_object(metric)
    metric = metric or data.task.metric
    if not (isinstance(metric, str | None) or _takes(metric, 2)):
        raise InputError("A metric must be a function that takes (example, prediction).")
    task = replace(data.task, metric=metric)
    labelled = (problem for part in data.parts.values() for problem in part if problem.answer is not None)
    if problem := next(labelled, None):
        task.tallies([problem], [dspy.Prediction(answer=None)])
    return replace(data, task=task)


def in_terms_of(task: Task, problem: Problem, data: TaskData) -> Problem:
    """The problem with its gold label spelled as a program's `task` spells it."""
    if task.answers != data.task.answers:
        wanted = f"{task.answers}s"
        raise InputError(
            f"The program answers with {wanted}, and this data does not. Try --answers {wanted}."
        )
    if not task.labels:
        return problem
    label = match_label(str(problem.answer), task.labels, data.aliases)
    if label is None:
        raise InputError(
            f"The data has the label {problem.answer!r}, which the program cannot give: it knows "
            f"{', '.join(task.labels)}. Correct the label, or compile on this data."
        )
    return replace(problem, answer=label)
