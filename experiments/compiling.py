"""Build the programs that a run is asked for, ours or a user's, and compile them with any optimizer."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import dspy
from dspy.teleprompt.teleprompt import Teleprompter
from dspy.utils.callback import BaseCallback

from ..models import BudgetExceeded, CallFailed
from ..optimize import DemoSearch, example_metric
from ..optimize.examples import as_examples
from ..optimize.named import OPTIMIZERS
from ..programs import CheckedProgram, CodeProgram, Program, Vote
from ..programs.baselines import read_vote_name
from ..programs.loading import PROGRAMS
from ..programs.modules import bind_models, name_of, task_of
from ..programs.policy import expect_problems, pin_policy
from ..programs.stage import FORMAT_KEY, messages_of
from ..results import Trial
from ..support import CodePromptingError, InputError
from ..support.python_code import call_with, load_object
from ..tasks import Splits, Task, TaskData
from .folder import RunFolder
from .settings import Settings

# A kind in PROGRAMS or "file.py:Name", either with "-voteN"; a module; or a class or function that makes one.
ProgramChoice = str | dspy.Module | Callable[..., dspy.Module]
ProgramChoices = Sequence[ProgramChoice] | Mapping[str, ProgramChoice]
# A program is saved as NAME.json, beside the run's own files.
_FILE_NAME = re.compile(r"(?!(?:manifest|results)$)\w[\w .+-]*", re.IGNORECASE)
# A metric's name, a function, or "file.py:name".
MetricChoice = str | Callable[..., Any] | None
# "gepa", "mipro", an optimizer, a class or function that makes one, or "file.py:Name" for either.
OptimizerChoice = str | Teleprompter | Callable[..., Any] | None


def students_for(
    choices: ProgramChoices, data: TaskData, model: Any, translator: Any, settings: Settings, **options: Any
) -> dict[str, Any]:
    """Programs by name, bound to the run's models. In a list, ours come first, in the order of `PROGRAMS`."""
    if isinstance(choices, Mapping):
        named = list(choices.items())
    else:
        ours = [(name, name) for name in PROGRAMS if name in choices]
        named = ours + [(None, choice) for choice in choices if choice not in list(PROGRAMS)]
    if not named:
        raise InputError(f"Name at least one program: {', '.join(PROGRAMS)}, or FILE.py:Name.")
    options = {"style": settings.style, "max_tokens": settings.max_tokens} | options
    students: dict[str, dspy.Module] = {}
    for name, choice in named:
        if vote := isinstance(choice, str) and read_vote_name(choice):
            student = Vote(_build(vote[0], data, options), vote[1], seed=settings.seed)
        else:
            student = _build(choice, data, options)
        bind_models(student, model, translator)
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
    return students


def _build(choice: ProgramChoice, data: TaskData, options: dict[str, Any]) -> dspy.Module:
    if isinstance(choice, str) and choice not in PROGRAMS and ":" not in choice:
        raise InputError(
            f"There is no program called {choice!r}. Choose from {', '.join(PROGRAMS)}, or FILE.py:Name. "
            "For a vote over five samples of one, add -vote5."
        )
    maker = (PROGRAMS.get(choice) or load_object(choice)) if isinstance(choice, str) else choice
    if isinstance(maker, dspy.Module):
        module = maker.deepcopy()
    elif isinstance(maker, type) and issubclass(maker, Program) and _takes_our_options(maker):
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


def _takes_our_options(kind: type[Program]) -> bool:
    """A subclass may have an `__init__` that takes only a task, or nothing."""
    try:
        inspect.signature(kind.__init__).bind("self", "task", max_tokens=None)
    except TypeError:
        return False
    return True


def with_metric(data: TaskData, metric: MetricChoice) -> TaskData:
    """A metric that cannot score this task is refused here, before any call is paid for."""
    if isinstance(metric, str) and ":" in metric:
        reference, metric = metric, load_object(metric)
        if not callable(metric):
            raise InputError(f"{reference} is not a function. A metric takes (example, prediction).")
    task = replace(data.task, metric=metric) if metric else data.task
    if callable(task.metric):
        try:
            inspect.signature(task.metric).bind(None, None)
        except TypeError:
            raise InputError(f"Make the metric {task.metric_name} take (example, prediction).") from None
    labelled = (problem for part in data.parts.values() for problem in part if problem.answer is not None)
    if problem := next(labelled, None):
        task.tallies([problem], [dspy.Prediction(answer=None)])
    return replace(data, task=task)


class Compiler:
    """Gathers the `trials`, `notes` and `failed_calls` of the programs that it compiles."""

    def __init__(
        self, optimizer: OptimizerChoice, task: Task, settings: Settings, model: Any, translator: Any
    ) -> None:
        if isinstance(optimizer, str) and ":" not in optimizer:
            name = optimizer.casefold().removesuffix("v2")
            if name not in OPTIMIZERS:
                raise InputError(
                    f"There is no optimizer called {optimizer!r}. Choose {' or '.join(OPTIMIZERS)}, give "
                    "FILE.py:Name, or leave --optimizer out for our search."
                )
            optimizer = OPTIMIZERS[name]
        self.optimizer = load_object(optimizer) if isinstance(optimizer, str) else optimizer
        self._task, self._settings, self._models = task, settings, (model, translator)
        # A sampled reply is cached only under a rollout id. Without one, a rerun would pay for a new search.
        self._proposer = model.copy(rollout_id=settings.seed) if optimizer else model
        self.trials: dict[str, list[Trial]] = {}
        self.notes: list[str] = []
        self.failed_calls = 0

    def compile_all(
        self, students: Mapping[str, dspy.Module], splits: Splits, folder: RunFolder
    ) -> dict[str, dspy.Module]:
        """Each program is saved as soon as it is compiled."""
        compiled: dict[str, dspy.Module] = {}
        for name, student in students.items():
            program = student.program if isinstance(student, Vote) else student
            may_share = isinstance(student, Vote) or type(student) is CheckedProgram
            if twin := may_share and _compiled_twin(program, students, compiled):
                # With the same prompts it makes the same requests, so the cache answers all that it can.
                program.load_state(twin.dump_state())
            elif getattr(program, "learns", True):
                with dspy.context(lm=self._proposer):
                    program = self._compile(name, program, splits, folder)
            if isinstance(student, Vote):
                program._compiled = False  # DSPy would hide its predictors from the module around it.
                program = Vote(program, **student.sampling)
            compiled[name] = program
            folder.save_program(name, compiled[name])
        return compiled

    def _compile(self, name: str, student: dspy.Module, splits: Splits, folder: RunFolder) -> dspy.Module:
        optimizer = self._optimizer_for(name, folder)
        try:
            if isinstance(optimizer, DemoSearch):
                return self._search(name, optimizer, student, splits, folder)
            return self._optimize(optimizer, student, splits)
        except BudgetExceeded:
            if not folder.is_finished:
                best = optimizer.best() if isinstance(optimizer, DemoSearch) else None
                folder.save_program(name, best or student)
            raise

    def _optimizer_for(self, name: str, folder: RunFolder) -> Any:
        optimizer, settings = self.optimizer or DemoSearch, self._settings
        if callable(optimizer) and (inspect.isclass(optimizer) or not hasattr(optimizer, "compile")):
            optimizer = call_with(
                optimizer,
                metric=example_metric(self._task),
                model=self._proposer,
                task=self._task,
                seed=settings.seed,
                trials=settings.trials,
                race=settings.race,
                storage=folder.study_storage() if settings.keep_study else None,
                study_name=name,
            )
        if not hasattr(optimizer, "compile"):
            raise InputError(
                f"A {type(optimizer).__name__} is not an optimizer: it has no `compile`. Give a DSPy "
                "optimizer, or a class or function that makes one."
            )
        return optimizer

    def _search(
        self, name: str, search: DemoSearch, student: dspy.Module, splits: Splits, folder: RunFolder
    ) -> dspy.Module:
        compiled = search.compile(student, trainset=splits.train, valset=splits.dev, task=self._task)
        if self._settings.keep_study and name not in folder.study_names():
            search.study(name, folder.study_storage())
        self.trials[name] = [Trial(**trial) for trial in search.trials()]
        self.notes += search.notes
        self.failed_calls += search.failed_calls()
        return compiled

    def _optimize(self, optimizer: Any, student: dspy.Module, splits: Splits) -> dspy.Module:
        sets = {"trainset": as_examples(splits.train, student)}
        if "valset" in inspect.signature(optimizer.compile).parameters:
            sets["valset"] = as_examples(splits.dev, student)
        watch, before = _FaultWatch(), list(map(messages_of, student.predictors()))
        try:
            with dspy.context(callbacks=[*dspy.settings.callbacks, watch]):
                compiled = optimizer.compile(student, **sets)
        finally:
            if watch.fatal:
                raise watch.fatal from None
        if not isinstance(compiled, dspy.Module):
            raise InputError(f"Make {type(optimizer).__name__}.compile return the compiled module.")
        self.failed_calls += len(watch.failed)
        bind_models(compiled, *self._models)
        if list(map(messages_of, compiled.predictors())) == before:
            self.notes.append(f"The optimizer left the prompts of {name_of(student)} as they were.")
        return compiled


def _compiled_twin(
    program: dspy.Module, students: Mapping[str, dspy.Module], compiled: Mapping[str, dspy.Module]
) -> dspy.Module | None:
    """One of ours that began with the same prompts, as the code program does for the checked one."""

    def prompts(module: dspy.Module) -> Any:
        kind = CodeProgram if type(module) is CheckedProgram else type(module)
        state = module.dump_state() if kind in PROGRAMS.values() else None
        return state and (kind, state | {FORMAT_KEY: state[FORMAT_KEY] | {"program": ""}})

    wanted = prompts(program)
    return next((compiled[name] for name in compiled if wanted and prompts(students[name]) == wanted), None)


class _FaultWatch(BaseCallback):
    """DSPy's optimizers take any error for a wrong answer, which hides a spent budget or a dead server."""

    def __init__(self) -> None:
        self.fatal: CodePromptingError | None = None
        self.failed: list[CallFailed] = []

    def on_lm_end(self, call_id: str, outputs: Any, exception: BaseException | None = None) -> None:
        while exception and not isinstance(exception, CodePromptingError):
            exception = exception.__cause__
        if isinstance(exception, CallFailed):
            self.failed.append(exception)
        elif isinstance(exception, CodePromptingError):
            self.fatal = self.fatal or exception
