"""Evaluates policies as closures, over facts that may be unknown. No code is given to `exec` or `eval`."""

from ._calls import size_of as size_of
from ._evaluator import Evaluator as Evaluator
from ._expressions import SIGNS as SIGNS, Evaluate as Evaluate, Names as Names
from ._relevance import deciding_facts as deciding_facts
from ._run import Run as Run
from ._shortcuts import QuickCompiler as QuickCompiler
from ._statements import (
    GOES_ON as GOES_ON,
    Compiler as Compiler,
    MayReturn as MayReturn,
    targets_of as targets_of,
)
from ._values import Stop as Stop, Unknown as Unknown, leaves as leaves
