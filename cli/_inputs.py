"""Build tasks, models and settings from a command's flags."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..support import InputError
from .inputs import (
    is_policy_file as is_policy_file,
    own_module as own_module,
    require_not_an_input as require_not_an_input,
)
from .terminal import warn

if TYPE_CHECKING:
    from ..models import Model
    from ..policies import Policy
    from ..programs import PolicyProgram, Program
    from ..tasks import TaskData

Flags = dict[str, Any]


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


def _model_options(flags: Flags) -> Flags:
    """The arguments of `Model`. The ledger is kept in `flags`, so a stopped run can say what it spent."""
    from ..models import Ledger, Price

    flags.setdefault("ledger", Ledger(budget_tokens=flags["budget_tokens"], budget_usd=flags["budget_usd"]))
    names = ("ledger", "base_url", "cache_dir", "concurrency", "context_tokens", "base_model", "timeout")
    return {name: flags[name] for name in names} | {
        "price": Price(*flags["price"]) if flags["price"] else None,
        "batch": flags.get("batch_dir") or flags.get("batch", False),
    }
