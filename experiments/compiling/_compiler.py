"""Compile a run's programs with one optimizer, ours or any of DSPy's kind."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

import dspy
from dspy.teleprompt.teleprompt import Teleprompter
from dspy.utils.callback import BaseCallback

from ...models import BudgetExceeded, CallFailed
from ...optimize import DemoSearch, as_examples, example_metric
from ...programs import CheckedProgram, CodeProgram, bind_models
from ...results import Trial
from ...support import CodePromptingError, InputError, call_with, load_object
from ...tasks import Splits, Task
from .._settings import Settings
from ..folder import RunFolder

# An optimizer, a class or function that makes one, or "file.py:Name" for either.
OptimizerChoice = str | Teleprompter | Callable[..., Any] | None


class Compiler:
    """Gathers the `trials`, `notes` and `failed_calls` of the programs that it compiles."""

    def __init__(
        self, optimizer: OptimizerChoice, task: Task, settings: Settings, model: Any, translator: Any
    ) -> None:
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
            if name == "checked" and (type(student), type(compiled.get("code"))) == (
                CheckedProgram,
                CodeProgram,
            ):
                # With the same prompts it makes the same requests, so the cache answers them all.
                student.load_state(compiled["code"].dump_state())
                compiled[name] = student
            else:
                with dspy.context(lm=self._proposer):
                    compiled[name] = self._compile(name, student, splits, folder)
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
                storage=folder.study_storage(),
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
        if name not in folder.study_names():
            search.study(name, folder.study_storage())
        self.trials[name] = [Trial(**asdict(record)) for record in search.records()]
        self.notes += search.notes
        self.failed_calls += search.failed_calls()
        return compiled

    def _optimize(self, optimizer: Any, student: dspy.Module, splits: Splits) -> dspy.Module:
        sets = {"trainset": as_examples(splits.train, student)}
        if "valset" in inspect.signature(optimizer.compile).parameters:
            sets["valset"] = as_examples(splits.dev, student)
        watch = _FaultWatch()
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
        return compiled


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
