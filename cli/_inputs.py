"""Build tasks, models and settings from a command's flags."""

from __future__ import annotations

import shlex
import sys
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from ..support import InputError, call_with, load_object
from ._terminal import warn

if TYPE_CHECKING:
    from ..experiments import Settings
    from ..models import Model
    from ..programs import Program
    from ..tasks import TaskData

Flags = dict[str, Any]


def data_from(task: str, flags: Flags, **options: Any) -> TaskData:
    """Also prints the data's warnings, so that they are seen before any call."""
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
    """The ledger joins the flags, so that a run that is stopped can still say what it spent."""
    from ..models import Ledger, Price

    flags.setdefault("ledger", Ledger(budget_tokens=flags["budget_tokens"], budget_usd=flags["budget_usd"]))
    names = ("ledger", "base_url", "cache_dir", "concurrency", "context_tokens", "base_model", "timeout")
    return {name: flags[name] for name in names} | {
        "price": Price(*flags["price"]) if flags["price"] else None,
        "batch": flags.get("batch_dir") or flags.get("batch", False),
    }
