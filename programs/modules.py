"""What can be done with any DSPy module, ours or a user's: find its stages, watch its answer, and save it."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import dspy
from dspy.utils.saving import get_dependency_versions

from ..models import Model
from ..support import InputError, write_text
from ..tasks import Task
from .stage import FORMAT_KEY, Stage, State, prompt_state

FORMAT_VERSION = 3
_OUR_PACKAGE = __name__.partition(".")[0]

# Given an answering stage, the inputs of its call, and the function that would make that call.
AnswerHandler = Callable[[Stage, dict[str, Any], Callable[..., dspy.Prediction]], dspy.Prediction]


def stages_of(module: dspy.Module) -> dict[str, Any]:
    """The predictors by name: those that translate first, and the one that answers last."""

    def place(named: tuple[str, Any]) -> tuple[bool, bool]:
        return not translates(named[1]), "answer" in named[1].signature.output_fields

    return dict(sorted(module.named_predictors(), key=place))


def instances_in(module: dspy.Module, kind: type = dspy.Predict) -> list[Any]:
    """Every module of a `kind`, even inside a compiled one, which `named_predictors` leaves out."""
    return [inner for _, inner in module.named_sub_modules(kind)]


def translates(predictor: dspy.Predict) -> bool:
    return isinstance(predictor, Stage) and predictor.translates


def name_of(module: dspy.Module) -> str:
    """The `name` that the module or its own class sets, or else the name of that class."""
    name = vars(module).get("name") or vars(type(module)).get("name")
    return name if isinstance(name, str) else type(module).__name__


def task_of(module: dspy.Module) -> Task | None:
    """The module's own `task`, or that of a program inside it."""
    tasks = (getattr(inner, "task", None) for _, inner in module.named_sub_modules())
    return next((task for task in tasks if isinstance(task, Task)), None)


def models_of(module: dspy.Module) -> list[Any]:
    """The language models that the module calls, the answering one first."""
    predictors = [*reversed(stages_of(module).values()), *instances_in(module)]
    models = [predictor.lm or dspy.settings.lm for predictor in predictors] or [dspy.settings.lm]
    return list({id(model): model for model in models if model is not None}.values())


def describe_model(predictor: dspy.Predict) -> dict[str, Any] | None:
    """What a file may say of the predictor's model: no key, and nothing of one that is not a `Model`."""
    model = predictor.lm or dspy.settings.lm
    return model.describe() if isinstance(model, Model) else None


def bind_models(module: dspy.Module, model: Any, translator: Any = None) -> None:
    """Give every predictor `model`, or `translator` if there is one and the predictor writes code."""
    for predictor in instances_in(module):
        predictor.lm = (translator or model) if translates(predictor) else model


def copy_of(module: dspy.Module) -> Any:
    """A deep copy that calls the very same language models."""
    copy = module.deepcopy()
    for own, copied in zip(instances_in(module), instances_in(copy), strict=True):
        copied.lm = own.lm
    return copy


def intercept_answers(module: dspy.Module, handler: AnswerHandler) -> Any:
    """A copy of `module` in which `handler` stands in for each of our answering stages.

    The module's own `forward` still runs, so this serves any subclass.
    """
    copy = copy_of(module)
    for stage in instances_in(copy):
        if isinstance(stage, Stage) and stage.places.has_answer:
            stage.forward = partial(_handled, handler, stage)
    return copy


def _handled(handler: AnswerHandler, stage: Stage, /, **inputs: Any) -> dspy.Prediction:
    return handler(stage, inputs, partial(type(stage).forward, stage))


class _Reached(BaseException):
    """Ends a program at its answering stage. It is no `Exception`, which a user's `forward` might catch."""


def shown_to_answer(module: dspy.Module, **problem: Any) -> str:
    """The text or code that the module would have a model answer from, or "" if it never gets that far."""

    def stop(stage: Stage, inputs: dict[str, Any], _: Any) -> dspy.Prediction:
        raise _Reached(inputs[stage.places.main_input])

    try:
        intercept_answers(module, stop)(**problem)
    except _Reached as reached:
        return reached.args[0]
    return ""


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
