"""The uncompiled programs of a run."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dspy

from ...programs import PROGRAMS, Program, bind_models, expect_problems, name_of, pin_policy, task_of
from ...support import InputError, call_with, load_object
from ...tasks import TaskData
from .._settings import Settings

# A kind in PROGRAMS, "file.py:Name", a module, or a class or function that makes one.
ProgramChoice = str | dspy.Module | Callable[..., dspy.Module]
ProgramChoices = Sequence[ProgramChoice] | Mapping[str, ProgramChoice]
# A program is saved as NAME.json, beside the run's own files.
_FILE_NAME = re.compile(r"(?!(?:manifest|results)$)\w[\w .+-]*", re.IGNORECASE)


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
            f"There is no program called {choice!r}. Choose from {', '.join(PROGRAMS)}, or FILE.py:Name."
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
