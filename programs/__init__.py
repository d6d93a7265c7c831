"""The DSPy modules, and how they are saved, loaded and exported."""

from ._code import CheckedProgram, CodeProgram
from ._facts import KeyFacts
from ._loading import load_program
from ._probe import MemoryProbe, reasoning_steps
from ._program import Program
from ._rewriter import Rewriter
from ._text import TextProgram
from .export import export_program

__all__ = [
    "CheckedProgram",
    "CodeProgram",
    "KeyFacts",
    "MemoryProbe",
    "Program",
    "Rewriter",
    "TextProgram",
    "export_program",
    "load_program",
    "reasoning_steps",
]
