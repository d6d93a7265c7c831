"""Build tasks, models and programs from a command's options."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..support import InputError
from ..support.python_code import call_with, load_object
from .options import BatchOptions, DataOptions, ModelOptions
from .terminal import warn

if TYPE_CHECKING:
    from ..models import Ledger, Model
    from ..policies import Policy
    from ..programs import PolicyProgram, Program
    from ..tasks import TaskData


def is_policy_file(path: str) -> bool:
    """Whether `path` names a policy, and not a saved program, which is JSON."""
    file = Path(path).expanduser()
    if file.is_dir():
        return any(file.glob("*.policy"))
    if file.suffix.lower() in (".policy", ".json") or not file.is_file():
        return file.suffix.lower() == ".policy"
    with file.open("rb") as opened:
        return not opened.read(1000).lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"{")


def require_not_an_input(flag: str, path: str | Path, *inputs: str | None) -> None:
    """Refuse to write over a file that the command reads."""
    for given in filter(None, inputs):
        if Path(path).expanduser().resolve() == Path(given).expanduser().resolve():
            raise InputError(f"{flag} names the input {given}. Choose another file, so that it is kept.")


def load_data(task: str, options: DataOptions, translations: str | None = None) -> TaskData:
    """Load a task, and print its warnings at once, so that they are seen before any call."""
    from ..tasks import load_task, read_translations

    given: dict[str, Any] = {name: value or None for name, value in asdict(options).items()}
    given["question"] = options.question
    data = load_task(task, **given)
    for warning in data.warnings:
        warn(warning)
    if translations:
        data = replace(data, task=replace(data.task, translations=read_translations(translations)))
    return data


def load_data_for(program: Program, task: str | None, options: DataOptions) -> TaskData:
    """By default a saved program's own benchmark. A table is read for the kind of answer that it gives."""
    from ..programs.modules import task_of
    from ..tasks import Task
    from ..tasks.benchmarks import BENCHMARKS

    own = task_of(program) or Task()
    if task is None and own.name not in BENCHMARKS:
        warn(f"The program is scored on example. To score it on its own task, {own.name}, name the table.")
    task = task or (own.name if own.name in BENCHMARKS else "example")
    is_settled = options.answers or task in BENCHMARKS
    return load_data(task, options if is_settled else replace(options, answers=f"{own.answers}s"))


class Connection:
    """Makes the models and programs of one command, which all charge one `ledger`. This imports DSPy."""

    def __init__(
        self, options: ModelOptions, batch: BatchOptions | None = None, ledger: Ledger | None = None
    ) -> None:
        from ..models import Ledger, Price

        self.options = options
        self.ledger = ledger or Ledger(budget_tokens=options.budget_tokens, budget_usd=options.budget_usd)
        self._arguments: dict[str, Any] = {
            "ledger": self.ledger,
            "base_url": options.base_url,
            "cache_dir": options.cache_dir,
            "concurrency": options.concurrency,
            "context_tokens": options.context_tokens,
            "base_model": options.base_model,
            "timeout": options.timeout,
            "price": Price(*options.price) if options.price else None,
            "batch": (batch.batch_dir or batch.batch) if batch else False,
        }

    def models(self) -> tuple[Model, Model | None]:
        """The model, and the translator if it is another."""
        from ..models import DEFAULT_MODEL, Model
        from ..programs.loading import translator_model

        options, name = self.options, self.options.model or DEFAULT_MODEL
        translator = (options.translator_model, options.translator_base_url)
        return Model(name, **self._arguments), translator_model(*translator, name, self._arguments)

    def policy_program(self, policy: Policy) -> PolicyProgram:
        """The program that reads a policy's facts in prose."""
        from ..programs import PolicyProgram

        program = PolicyProgram(policy=policy)
        program.set_models(*self.models())
        return program

    def program(self, path: str, saved_class: str | None = None, policy: str | None = None) -> Program:
        """A saved program, with its own models unless the options name others."""
        from ..models import Model
        from ..programs import load_program
        from ..programs.modules import models_of
        from ..programs.policy import pin_policy

        program = load_program(
            path,
            into=own_module(path, saved_class),
            model=Model(self.options.model, **self._arguments) if self.options.model else None,
            translator=self.options.translator_model,
            translator_base_url=self.options.translator_base_url,
            **self._arguments,
        )
        if policy:
            pin_policy([program], policy)
        if program.predictors() and not models_of(program):
            raise InputError(f"{path} names no model. Give one with --model.")
        return program

    def programs(self, paths: Sequence[str], saved_class: str | None) -> dict[str, Program]:
        """Saved programs by their files' stems, or by their paths where stems repeat."""
        from ..programs.saving import describe_model

        stems = Counter(Path(path).stem for path in paths)
        programs = {
            p if stems[Path(p).stem] > 1 else Path(p).stem: self.program(p, saved_class) for p in paths
        }
        # Two copies of a local model would each load its weights.
        models: dict[str, Any] = {}
        for stage in (stage for program in programs.values() for stage in program.predictors()):
            stage.lm = models.setdefault(str(describe_model(stage)), stage.lm)
        return programs


def own_module(path: str, reference: str | None) -> object:
    """What --class names, built for the task in the saved file."""
    import dspy

    from ..programs.loading import saved_task

    found = reference and load_object(reference)
    if callable(found) and not isinstance(found, dspy.Module):
        found = call_with(found, task=saved_task(path))
    if reference and not isinstance(found, dspy.Module):
        raise InputError(f"{reference} is not a DSPy module. Name the class that saved {path}.")
    return found or None
