"""What can be done with any DSPy module, ours or a user's: find its stages, and watch its answer."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dspy

from ..tasks import Task
from .stage import Stage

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
