"""What can be learned of any DSPy module, ours or a user's, from its predictors."""

from typing import Any

import dspy
from dspy.adapters.base import prompt_to_openai_messages

from ..models import Model
from ..signatures import build_messages, signature_of
from ..tasks import Task
from ._stage import Stage


def stages_of(module: dspy.Module) -> dict[str, dspy.Predict]:
    """The predictors by name: those that translate first, and the one that answers last."""
    return dict(
        sorted(
            module.named_predictors(),
            key=lambda named: (not translates(named[1]), "answer" in signature_of(named[1]).output_fields),
        )
    )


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
    predictors = [*reversed(stages_of(module).values()), *_all_predictors(module)]
    models = [predictor.lm or dspy.settings.lm for predictor in predictors] or [dspy.settings.lm]
    return list({id(model): model for model in models if model is not None}.values())


def describe_model(predictor: dspy.Predict) -> dict[str, Any] | None:
    """What a file may say of the predictor's model: no key, and nothing of one that is not a `Model`."""
    model = predictor.lm or dspy.settings.lm
    return model.describe() if isinstance(model, Model) else None


def bind_models(module: dspy.Module, model: Any, translator: Any = None) -> None:
    """Give every predictor `model`, or `translator` if there is one and the predictor writes code."""
    for predictor in _all_predictors(module):
        predictor.lm = (translator or model) if translates(predictor) else model


def messages_of(predictor: dspy.Predict) -> list[dict[str, str]]:
    """The system message and the demonstrations that open each of a predictor's requests."""
    if isinstance(predictor, Stage):
        return build_messages(predictor.system(), predictor.turns(), "")[:-1]
    adapter = dspy.settings.adapter or dspy.XMLAdapter()
    signature = signature_of(predictor)
    inputs = dict.fromkeys(signature.input_fields, "")
    return prompt_to_openai_messages(adapter.format(signature, predictor.demos, inputs))[:-1]


def _all_predictors(module: dspy.Module) -> list[Any]:
    """Every predictor, even those of a compiled inner module, which `named_predictors` leaves out."""
    return [predictor for _, predictor in module.named_sub_modules(dspy.Predict)]
