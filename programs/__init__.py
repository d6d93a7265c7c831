"""The DSPy modules, and how they are saved, loaded and exported."""

from ._checking import check_answer as check_answer
from ._code import DEFAULT_TRANSLATOR_DEMOS as DEFAULT_TRANSLATOR_DEMOS, CheckedProgram, CodeProgram
from ._facts import Fact as Fact, KeyFacts
from ._layout import (
    lay_out_text as lay_out_text,
    problem_parts as problem_parts,
)
from ._loading import (
    PROGRAMS as PROGRAMS,
    load_program,
    read_program as read_program,
    saved_task as saved_task,
    translator_model as translator_model,
)
from ._modules import (
    bind_models as bind_models,
    describe_model as describe_model,
    messages_of as messages_of,
    models_of as models_of,
    name_of as name_of,
    stages_of as stages_of,
    task_of as task_of,
    translates as translates,
)
from ._probe import MemoryProbe, reasoning_steps
from ._program import Program, Shown as Shown
from ._rewriter import Rewriter, atomizer as atomizer
from ._saving import program_state as program_state, save_program as save_program
from ._stage import FORMAT_KEY as FORMAT_KEY, Stage as Stage
from ._text import TextProgram
from .export import export_program
from .policy import (
    PolicyProgram,
    PolicyRepairer,
    PolicyWriter,
    expect_problems as expect_problems,
    pin_policy as pin_policy,
    read_pinned as read_pinned,
    with_definitions as with_definitions,
)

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
    "export_program",
    "load_program",
    "reasoning_steps",
]
