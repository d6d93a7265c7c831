"""The DSPy modules, and how they are saved and loaded."""

from importlib import import_module
from typing import Any

from .baselines import Vote
from .checked import CheckedProgram, check_answer as check_answer
from .code import CodeProgram
from .layout import lay_out_text as lay_out_text, problem_parts as problem_parts
from .loading import (
    PROGRAMS as PROGRAMS,
    load_program,
    read_program as read_program,
    saved_task as saved_task,
    translator_model as translator_model,
)
from .modules import (
    bind_models as bind_models,
    describe_model as describe_model,
    models_of as models_of,
    name_of as name_of,
    program_state as program_state,
    save_program as save_program,
    stages_of as stages_of,
    task_of as task_of,
    translates as translates,
)
from .policy import (
    PolicyProgram,
    expect_problems as expect_problems,
    pin_policy as pin_policy,
    read_pinned as read_pinned,
)
from .program import Program
from .stage import FORMAT_KEY as FORMAT_KEY, Stage as Stage, messages_of as messages_of
from .studies import Fact as Fact, KeyFacts, MemoryProbe, Rewriter, atomizer as atomizer, reasoning_steps
from .text import TextProgram
from .writers import PolicyRepairer, PolicyWriter

export_program: Any

__all__ = [
    "CheckedProgram",
    "CodeProgram",
    "KeyFacts",
    "MemoryProbe",
    "PolicyProgram",
    "PolicyRepairer",
    "PolicyWriter",
    "Program",
    "Rewriter",
    "TextProgram",
    "Vote",
    "export_program",
    "load_program",
    "reasoning_steps",
]


def __getattr__(name: str) -> Any:
    """`export_program` is offered here too. It builds on this package, so it is imported on first use."""
    if name != "export_program":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("..export", __name__).export_program
