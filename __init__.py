"""Answer questions from rules with text, code and policy programs on DSPy.

The everyday names are offered here. The rest are in the subpackages, such as `code_prompting.metrics`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .experiments import Settings, compare
    from .models import Model
    from .optimize import DemoSearch, evaluate
    from .policies import Policy, load_policy
    from .programs import CheckedProgram, CodeProgram, PolicyProgram, TextProgram, load_program
    from .tasks import Task, load_task, read_document

__version__ = "0.3.0"
__all__ = [
    "CheckedProgram",
    "CodeProgram",
    "DemoSearch",
    "Model",
    "Policy",
    "PolicyProgram",
    "Settings",
    "Task",
    "TextProgram",
    "compare",
    "evaluate",
    "load_policy",
    "load_program",
    "load_task",
    "read_document",
]

# The lightest come first, so that a name which needs no DSPy does not import it.
_SUBPACKAGES = ("policies", "tasks", "models", "programs", "optimize", "experiments")


def __getattr__(name: str) -> Any:
    """Import on first use, because DSPy takes seconds to load and `--help` should not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (import_module(f".{subpackage}", __name__) for subpackage in _SUBPACKAGES)
    return next(getattr(module, name) for module in modules if name in module.__all__)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
