"""A module's state: DSPy's JSON, with one more key that holds its kind, task, options and models."""

import json
from pathlib import Path
from typing import Any

import dspy
from dspy.utils.saving import get_dependency_versions

from ..models import Model
from ..support import InputError, write_text
from ..support.old_formats import upgrade_program
from ..tasks import Task
from .modules import stages_of, task_of, translates
from .stage import FORMAT_KEY, Stage, State, load_prompt, prompt_state

FORMAT_VERSION = 3
_OUR_PACKAGE = __name__.partition(".")[0]


def save_program(module: dspy.Module, path: str | Path, task: Task | None = None) -> None:
    """Write a module as DSPy's JSON, with one more key that says what it is. `task` serves if it has none."""
    if Path(path).suffix != ".json":
        raise InputError(
            "Programs are saved as JSON, because a pickle can hold keys. Give a path ending in .json."
        )
    state = program_state(module, task) | {"metadata": {"dependency_versions": get_dependency_versions()}}
    write_text(Path(path).expanduser(), json.dumps(state, indent=2, ensure_ascii=False) + "\n")


def program_state(module: dspy.Module, task: Task | None = None) -> State:
    """The module's description and prompts, with no secret. A vote is saved as its program, with a note."""
    if _is_ours(type(module)) and "sampling" in vars(module):
        state = program_state(vars(module)["program"], task_of(module) or task)
        return state | {FORMAT_KEY: state[FORMAT_KEY] | {"vote": vars(module)["sampling"]}}
    state = {FORMAT_KEY: description_of(module, task)}
    for name, predictor in module.named_predictors():
        of_inner_program = isinstance(predictor, Stage) and predictor is not getattr(module, "answer", None)
        state[name] = predictor.dump_state() if of_inner_program else prompt_state(predictor)
    return state


def description_of(module: dspy.Module, task: Task | None = None) -> State:
    ours: Any = our_class(module)
    stages = list(stages_of(module).values())
    return {
        "version": FORMAT_VERSION,
        "program": ours.name if ours else "module",
        **({} if _is_ours(type(module)) else {"class": type(module).__name__}),
        "task": (task_of(module) or task or Task()).describe(),
        "options": vars(module)["options"] if ours else {},
        "model": describe_model(stages[-1]) if stages else None,
        "translator": next((describe_model(stage) for stage in stages if translates(stage)), None),
    }


def describe_model(predictor: dspy.Predict) -> dict[str, Any] | None:
    """What a file may say of the predictor's model: no key, and nothing of one that is not a `Model`."""
    model = predictor.lm or dspy.settings.lm
    return model.describe() if isinstance(model, Model) else None


def load_state(program: Any, state: State) -> None:
    """Give a `Program` the saved prompts, and the task and options for which those are right."""
    require_loadable(state[FORMAT_KEY], program)
    state = upgrade_program(state)
    # A first try on a copy leaves the program as it was if the state is damaged.
    for target in (program.deepcopy(), program):
        _rebuild(target, state[FORMAT_KEY])
        for name, predictor in target.named_predictors():
            if isinstance(predictor, Stage):
                predictor.load_state(state[name])
            # The file of a base class lacks the predictors that a subclass adds.
            elif name in state or "class" in state[FORMAT_KEY]:
                load_prompt(predictor, state[name])


def load_nested(program: Any, answer_state: State) -> None:
    """Inside another module, which has loaded the other stages already. They must stay the same ones."""
    state = {name: prompt_state(predictor) for name, predictor in program.named_predictors()}
    about, kind = answer_state[FORMAT_KEY], our_class(program)
    saved = kind.from_options(Task.from_description(about["task"]), about["options"])
    if saved.stages().keys() != kind.from_options(program.task, program.options).stages().keys():
        raise InputError(
            f"The {program.name} program in this file has other stages than the one it is loaded into. "
            f"Build that one with the dialect {saved.task.dialect}, and {saved.options}."
        )
    program.load_state(state | {FORMAT_KEY: about, "answer": answer_state | {FORMAT_KEY: None}})


def _rebuild(program: Any, about: State) -> None:
    """Give the program the stages that the saved task and options call for."""
    kind, saved = our_class(program), about["program"]
    if saved not in (*(getattr(each, "name", "") for each in kind.__mro__), *program._also_loads):
        raise InputError(f"This is a {saved} program, not {program.name}. Load it with load_program.")
    # A file holds only the name of a metric that is a function.
    task = program.task if about["task"] == program.task.describe() else Task.from_description(about["task"])
    built = kind.from_options(task, about["options"])
    built.set_lm(next((stage.lm for stage in program.stages().values() if stage.lm), None))
    # Stages that a subclass added stay. Ours are taken out, since the saved options may call for others.
    our_stages = kind.from_options(program.task, program.options).stages()
    before = {name: vars(program).pop(name, None) for name in our_stages}
    program.task, program.options = built.task, built.options
    for name, new in vars(built).items():
        if isinstance(old := before.get(name), Stage):
            # It keeps its model, and what a subclass did to its signature. The cap is among the options.
            old.config.pop("max_tokens", None)
            old.config |= new.config
            old.adapter, old.written = new.adapter, new.written
        if isinstance(new, dspy.Module):
            setattr(program, name, old or new)


def require_loadable(about: State, module: dspy.Module | None) -> None:
    """Refuse a file that `module` would take in silence, and then answer differently from what was saved."""
    if about["version"] > FORMAT_VERSION:
        raise InputError("This program was saved by a newer code-prompting. Upgrade it to load the program.")
    saved = about.get("class")
    if saved and saved not in (kind.__name__ for kind in type(module).__mro__):
        raise InputError(
            f"This program was saved by the class {saved}, whose code a file does not hold. Load it with "
            f"load_program(path, into={saved}), or on the command line add --class FILE.py:{saved}."
        )


def our_class(module: dspy.Module) -> Any:
    """The program of ours that the module is, or is a subclass of. Any other module has None."""
    return next((kind for kind in type(module).__mro__ if _is_ours(kind) and "name" in vars(kind)), None)


def _is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == _OUR_PACKAGE
