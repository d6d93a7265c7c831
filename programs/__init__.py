"""The DSPy modules, and how they are saved, loaded and exported."""

from ._checking import check_answer as check_answer
from ._code import DEFAULT_TRANSLATOR_DEMOS as DEFAULT_TRANSLATOR_DEMOS, CheckedProgram, CodeProgram
from ._facts import Fact as Fact, KeyFacts, case_sentences as case_sentences
from ._layout import (
    lay_out_numbered as lay_out_numbered,
    lay_out_text as lay_out_text,
    problem_parts as problem_parts,
)
from ._loading import PROGRAMS as PROGRAMS, load_program, translator_model as translator_model
from ._probe import PROBE as PROBE, PROBE_TOKENS as PROBE_TOKENS, MemoryProbe, reasoning_steps
from ._program import Program, Shown as Shown
from ._rewriter import Rewriter, atomizer as atomizer
from ._stage import Stage as Stage
from ._text import TextProgram
from ._translation import translate_problem as translate_problem, translation_cap as translation_cap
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
