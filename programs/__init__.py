"""The DSPy modules, and how they are saved, loaded and exported."""

from ._code import CheckedProgram, CodeProgram
from ._loading import load_program
from ._program import Program
from ._text import TextProgram
from .export import export_program

__all__ = ["CheckedProgram", "CodeProgram", "Program", "TextProgram", "export_program", "load_program"]
