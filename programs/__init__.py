"""The DSPy modules, and how they are saved and loaded."""

from importlib import import_module
from typing import Any

from .baselines import Vote
from .checked import CheckedProgram
from .code import CodeProgram
from .loading import load_program
from .policy import PolicyProgram
from .program import Program
from .studies import KeyFacts, MemoryProbe, Rewriter, reasoning_steps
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
