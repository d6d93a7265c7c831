"""Build tasks, models and settings from a command's flags."""

from __future__ import annotations

import shlex
import sys
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..support import InputError, call_with, load_object
from ._terminal import warn

if TYPE_CHECKING:
    from ..experiments import Settings
    from ..models import Model
    from ..policies import Policy
    from ..programs import PolicyProgram, Program
    from ..tasks import TaskData

Flags = dict[str, Any]


def is_policy_file(path: str) -> bool:
    """Whether `path` names a policy, and not a saved program, which is JSON."""
    file = Path(path).expanduser()
    if file.suffix.lower() in (".policy", ".json") or not file.is_file():
        return file.suffix.lower() == ".policy"
    with file.open("rb") as opened:
        return not opened.read(1000).lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"{")


def require_not_an_input(flag: str, path: str | Path, *inputs: str | None) -> None:
    """Refuse to write over a file that the command reads."""
    for given in filter(None, inputs):
        if Path(path).expanduser().resolve() == Path(given).expanduser().resolve():
            raise InputError(f"{flag} names the input {given}. Choose another file, so that it is kept.")


def data_from(task: str, flags: Flags, **options: Any) -> TaskData:
    """Load a task, and print its warnings at once, so that they are seen before any call."""
    from ..tasks import load_task, read_translations

    names = ("data_dir", "cache_dir", "columns", "document", "answers", "truth", "tolerance", "dialect")
    given: Flags = {name: flags[name] or None for name in names} | {"question": flags["question"]}
    data = load_task(task, **given | options)
    for warning in data.warnings:
        warn(warning)
    if flags.get("translations"):
        data = replace(data, task=replace(data.task, translations=read_translations(flags["translations"])))
    return data


def settings_from(flags: Flags) -> Settings:
    from ..experiments import Settings

    given = {field.name: flags[field.name] for field in fields(Settings) if field.name in flags}
    return Settings(**given, command_line=shlex.join(["code-prompting", *sys.argv[1:]]))


def models_from(flags: Flags) -> tuple[Model, Model | None]:
    """The model, and the translator if it is another. They share one ledger."""
    from ..models import DEFAULT_MODEL, Model
    from ..programs import translator_model

    name, options = flags["model"] or DEFAULT_MODEL, _model_options(flags)
    model = Model(name, **options)
    return model, translator_model(flags["translator_model"], flags["translator_base_url"], name, options)


def policy_program_from(policy: Policy, flags: Flags) -> PolicyProgram:
    """The program that reads a policy's facts in prose, with the models that the flags name."""
    from ..programs import PolicyProgram

    program = PolicyProgram(policy=policy)
    program.set_models(*models_from(flags))
    return program


def program_from(path: str, flags: Flags) -> Program:
    """A saved program, with its own models unless the flags name others."""
    from ..models import Model
    from ..programs import load_program, models_of, pin_policy

    name, options = flags["model"], _model_options(flags)
    model = Model(name, **options) if name else None
    program = load_program(
        path,
        into=own_module(path, flags.get("saved_class")),
        model=model,
        translator=flags["translator_model"],
        translator_base_url=flags["translator_base_url"],
        **options,
    )
    if flags.get("policy"):
        pin_policy([program], flags["policy"])
    if program.predictors() and not models_of(program):
        raise InputError(f"{path} names no model. Give one with --model.")
    return program


def own_module(path: str, reference: str | None) -> object:
    """What --class names, built for the task in the saved file."""
    import dspy

    from ..programs import saved_task

    found = reference and load_object(reference)
    if callable(found) and not isinstance(found, dspy.Module):
        found = call_with(found, task=saved_task(path))
    if reference and not isinstance(found, dspy.Module):
        raise InputError(f"{reference} is not a DSPy module. Name the class that saved {path}.")
    return found or None


def _model_options(flags: Flags) -> Flags:
    """The arguments of `Model`. The ledger is kept in `flags`, so a stopped run can say what it spent."""
    from ..models import Ledger, Price

    flags.setdefault("ledger", Ledger(budget_tokens=flags["budget_tokens"], budget_usd=flags["budget_usd"]))
    names = ("ledger", "base_url", "cache_dir", "concurrency", "context_tokens", "base_model", "timeout")
    return {name: flags[name] for name in names} | {
        "price": Price(*flags["price"]) if flags["price"] else None,
        "batch": flags.get("batch_dir") or flags.get("batch", False),
    }
