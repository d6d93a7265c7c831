"""Write any module as DSPy's JSON, with one more key that says what it is."""

import json
from pathlib import Path

import dspy
from dspy.utils.saving import get_dependency_versions

from ..support import InputError, write_text
from ..tasks import Task
from ._modules import describe_model, stages_of, task_of, translates
from ._stage import FORMAT_KEY, Stage, State, prompt_state

FORMAT_VERSION = 2
_OUR_PACKAGE = __name__.partition(".")[0]


def save_program(module: dspy.Module, path: str | Path, task: Task | None = None) -> None:
    """Write a module to a JSON file. `task` is saved if the module has none of its own."""
    if Path(path).suffix != ".json":
        raise InputError(
            "Programs are saved as JSON, because a pickle can hold keys. Give a path ending in .json."
        )
    state = program_state(module, task) | {"metadata": {"dependency_versions": get_dependency_versions()}}
    write_text(Path(path).expanduser(), json.dumps(state, indent=2, ensure_ascii=False) + "\n")


def program_state(module: dspy.Module, task: Task | None = None) -> State:
    """The module's description and prompts. It holds no secret."""
    state = {FORMAT_KEY: description_of(module, task)}
    for name, predictor in module.named_predictors():
        of_inner_program = isinstance(predictor, Stage) and predictor is not getattr(module, "answer", None)
        state[name] = predictor.dump_state() if of_inner_program else prompt_state(predictor)
    return state


def description_of(module: dspy.Module, task: Task | None = None) -> State:
    ours = [kind for kind in type(module).__mro__ if _is_ours(kind) and "name" in vars(kind)]
    stages = list(stages_of(module).values())
    return {
        "version": FORMAT_VERSION,
        "program": vars(ours[0])["name"] if ours else "module",
        **({} if _is_ours(type(module)) else {"class": type(module).__name__}),
        "task": (task_of(module) or task or Task()).describe(),
        "options": getattr(module, "options", {}) if hasattr(module, "_configure") else {},
        "model": describe_model(stages[-1]) if stages else None,
        "translator": next((describe_model(stage) for stage in stages if translates(stage)), None),
    }


def require_loadable(about: State, module: dspy.Module) -> None:
    """Refuse a file that `module` would take in silence, and then answer differently from what was saved."""
    if about["version"] > FORMAT_VERSION:
        raise InputError("This program was saved by a newer code-prompting. Upgrade it to load the program.")
    saved = about.get("class")
    if saved and saved not in (kind.__name__ for kind in type(module).__mro__):
        raise InputError(
            f"This program was saved by the class {saved}, whose code a file does not hold, so it cannot be "
            f"loaded as a {type(module).__name__}. Use load_program(path, into={saved})."
        )


def _is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == _OUR_PACKAGE
