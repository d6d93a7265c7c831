"""Run a module for its trace, with our answering stages told the answer or given the whole reply."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import dspy

from ..programs import Stage, translates
from ..signatures import PlainAdapter, write_answer
from ..signatures.prompt import Fields
from ..tasks import Problem, Task
from ._evaluate import answer_one

# "annotation" takes the problem's own reasoning as the reply, at no call. "hint" tells the model the answer.
Help = Literal["none", "annotation", "hint"]
# A call of a predictor: its inputs and its outputs.
Demo = dict[str, Any]

_LONGEST_TRACE = 1000


@dataclass(frozen=True)
class Trace:
    """A prediction, and the last call of each predictor on the way to it."""

    prediction: dspy.Prediction
    demos: dict[str, Demo]


class Teacher:
    """A copy of `student` whose answering stages can be helped."""

    def __init__(self, student: dspy.Module, task: Task) -> None:
        self._module, self._task = student.deepcopy(), task
        self._names = {id(predictor): name for name, predictor in self._module.named_predictors()}
        for predictor in self._module.predictors():
            if isinstance(predictor, Stage) and Fields.of(predictor.signature).has_answer:
                predictor.adapter = _HelpedAdapter(
                    predictor.adapter.task, reasoning=predictor.adapter.reasoning
                )

    def needs_no_model_for_annotated(self) -> bool:
        """Whether an annotation gives every reply but the translations, so that its trace ends right."""
        taught = [predictor for predictor in self._module.predictors() if not translates(predictor)]
        return all(
            isinstance(getattr(predictor, "adapter", None), _HelpedAdapter)
            and not Fields.of(predictor.signature).further_outputs
            for predictor in taught
        )

    def trace(self, problem: Problem, help_given: Help) -> Trace:
        calls: list[Any] = []
        with dspy.context(trace=calls, max_trace_size=_LONGEST_TRACE, lesson=(problem, help_given)):
            prediction = answer_one(self._module, problem, self._task)
        demos = {
            self._names[id(predictor)]: {
                name: value
                for name, value in {**inputs, **outputs}.items()
                if name in predictor.signature.fields
            }
            for predictor, inputs, outputs in calls
            if id(predictor) in self._names
        }
        return Trace(prediction, demos)


class _HelpedAdapter(PlainAdapter):
    def __call__(
        self, lm: Any, lm_kwargs: dict[str, Any], signature: Any, demos: list[Demo], inputs: Mapping[str, Any]
    ) -> list[Demo]:
        problem, help_given = dspy.settings.lesson
        fields = Fields.of(signature)
        # An annotation holds no further outputs, so for those the model must be called.
        if (help_given == "annotation" or not self.reasoning) and not fields.further_outputs:
            cot = problem.rationale if self.reasoning else ""
            return [{"cot": cot, "answer": problem.answer, "status": "ok", "reply": ""}]
        hint = (
            f"\nThe right answer is {write_answer(problem.answer)}. Explain why."
            if help_given == "hint"
            else ""
        )
        hinted = {**inputs, fields.main_input: inputs[fields.main_input] + hint}
        return super().__call__(lm, lm_kwargs, signature, demos, hinted)
