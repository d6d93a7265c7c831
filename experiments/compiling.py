"""Compile a run's programs, with our search or with any optimizer."""

import inspect
from collections.abc import Callable
from typing import Any

import dspy
import optuna
from dspy.teleprompt.teleprompt import Teleprompter
from dspy.utils.callback import BaseCallback

from ..models import BudgetExceeded, CallFailed
from ..optimize import DemoSearch, example_metric
from ..optimize.examples import as_examples
from ..optimize.named import OPTIMIZERS
from ..programs import CheckedProgram, CodeProgram, Vote
from ..programs.loading import PROGRAMS
from ..programs.modules import bind_models, name_of
from ..programs.stage import FORMAT_KEY, messages_of
from ..results import Trial
from ..support import InputError
from ..support.python_code import call_with, load_object
from .folder import RunFolder, cause_of

# "gepa", "mipro", an optimizer, a class or function that makes one, or "file.py:Name" for either.
OptimizerChoice = str | Teleprompter | Callable[..., Any] | None


def optimizer_named(choice: OptimizerChoice) -> Any:
    if not isinstance(choice, str):
        return choice
    if ":" in choice:
        return load_object(choice)
    if (name := choice.casefold().removesuffix("v2")) not in OPTIMIZERS:
        raise InputError(
            f"There is no optimizer called {choice!r}. Choose {' or '.join(OPTIMIZERS)}, give "
            "FILE.py:Name, or leave --optimizer out for our search."
        )
    return OPTIMIZERS[name]


class Compiler:
    """Compiles the students of a folder's plan, and gathers their `trials` and `failed_calls`."""

    def __init__(self, optimizer: Any, folder: RunFolder, storage: Any) -> None:
        self._optimizer, self._folder, self._plan, self._storage = optimizer, folder, folder.plan, storage
        self.trials: dict[str, list[Trial]] = {}
        self.failed_calls = 0
        # A sampled reply is cached only under a rollout id. Without one, a rerun would pay for a new search.
        model = self._plan.models[0]
        self._proposer = model.copy(rollout_id=self._plan.settings.seed) if optimizer else model

    def compile_all(self) -> None:
        """Each program is added to the folder's, and saved, as soon as it is compiled."""
        by_start: dict[str | None, dspy.Module] = {}
        for name, student in self._plan.students.items():
            program = student.program if isinstance(student, Vote) else student
            start = _untaught_prompts(program)
            if start and start in by_start and (program is not student or type(program) is CheckedProgram):
                # With the same prompts it makes the same requests, so the cache answers all that it can.
                program.load_state(by_start[start].dump_state())
            elif getattr(program, "learns", True):
                with dspy.context(lm=self._proposer):
                    program = self._compile(name, program)
            if isinstance(student, Vote):
                program._compiled = False  # DSPy would hide its predictors from the module around it.
                program = Vote(program, **student.sampling)
            else:
                by_start.setdefault(start, program)
            self._folder.programs[name] = program
            self._folder.save_program(name, program)

    def _compile(self, name: str, student: dspy.Module) -> dspy.Module:
        optimizer, task, settings = self._optimizer or DemoSearch, self._plan.data.task, self._plan.settings
        if callable(optimizer) and (inspect.isclass(optimizer) or not hasattr(optimizer, "compile")):
            offered = {key: getattr(settings, key) for key in ("seed", "trials", "race")}
            offered |= {"model": self._proposer, "storage": self._storage, "study_name": name}
            optimizer = call_with(optimizer, metric=example_metric(task), task=task, **offered)
        if not hasattr(optimizer, "compile"):
            raise InputError(
                f"A {type(optimizer).__name__} is not an optimizer: it has no `compile`. Give a DSPy "
                "optimizer, or a class or function that makes one."
            )
        search = optimizer if isinstance(optimizer, DemoSearch) else None
        try:
            return self._search(name, search, student) if search else self._optimize(optimizer, student)
        except BudgetExceeded:
            if not self._folder.is_finished:
                self._folder.save_program(name, (search and search.best()) or student)
            raise

    def _search(self, name: str, search: DemoSearch, student: dspy.Module) -> dspy.Module:
        splits, task = self._plan.splits, self._plan.data.task
        compiled = search.compile(student, trainset=splits.train, valset=splits.dev, task=task)
        if self._storage and name not in optuna.get_all_study_names(self._storage):
            copy = optuna.create_study(direction="maximize", study_name=name, storage=self._storage)
            copy.add_trials(search.study().trials)
        self.trials[name] = [Trial(**trial) for trial in search.trials()]
        self.failed_calls += search.failed_calls()
        self._folder.notes += search.notes
        return compiled

    def _optimize(self, optimizer: Any, student: dspy.Module) -> dspy.Module:
        sets = {"trainset": as_examples(self._plan.splits.train, student)}
        if "valset" in inspect.signature(optimizer.compile).parameters:
            sets["valset"] = as_examples(self._plan.splits.dev, student)
        watch, before = _FaultWatch(), list(map(messages_of, student.predictors()))
        try:
            with dspy.context(callbacks=[*dspy.settings.callbacks, watch]):
                compiled = optimizer.compile(student, **sets)
        finally:
            if fatal := [error for error in watch.errors if not isinstance(error, CallFailed)]:
                raise fatal[0] from None
        if not isinstance(compiled, dspy.Module):
            raise InputError(f"Make {type(optimizer).__name__}.compile return the compiled module.")
        self.failed_calls += len(watch.errors)
        bind_models(compiled, *self._plan.models)
        if list(map(messages_of, compiled.predictors())) == before:
            self._folder.notes.append(f"The optimizer left the prompts of {name_of(student)} as they were.")
        return compiled


def _untaught_prompts(program: dspy.Module) -> str | None:
    """Equal for two of ours that begin with the same prompts, as the code and checked programs do."""
    kind = CodeProgram if type(program) is CheckedProgram else type(program)
    if kind not in PROGRAMS.values():
        return None
    state = program.dump_state()
    return str([kind, state | {FORMAT_KEY: state[FORMAT_KEY] | {"program": ""}}])


class _FaultWatch(BaseCallback):
    """DSPy's optimizers take any error for a wrong answer, which hides a spent budget or a dead server."""

    def __init__(self) -> None:
        self.errors: list[BaseException] = []

    def on_lm_end(self, call_id: str, outputs: Any, exception: BaseException | None = None) -> None:
        if error := cause_of(exception):
            self.errors.append(error)
