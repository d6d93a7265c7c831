"""The code program, with its answer held against the logic of its code."""

from typing import Any, cast

import dspy

from ..logic import Check, Truth, check_code
from ..tasks import Task
from .code import CodeProgram


class CheckedProgram(CodeProgram):
    """The code program, with its answer held against the logic of its code, at no further call.

    It takes the arguments of `CodeProgram`. Predictions also hold the `model_answer`; the `check`: confirmed,
    changed or undecided; its `reason`; the `sources`, sentences that it rests on; and for an unknown, the
    `missing` facts that would settle it.

    Example:
        >>> replies = [{"code": "1. free = age > 60\\n2. question = free"}, {"answer": "yes"}]
        >>> program = CheckedProgram(by_document=False)
        >>> program.set_models(dspy.utils.DummyLM(replies))
        >>> made = program(document="Over-60s swim free.", question="Do I swim free?")
        >>> made.answer, made.missing
        ('unknown', ['age'])
    """

    name = "checked"

    def forward(self, **problem: Any) -> dspy.Prediction:
        made = super().forward(**problem)
        return made.copy(**check_answer(made.code, made.answer, self.task), model_answer=made.answer)


def check_answer(code: str, answer: Any, task: Task) -> dict[str, Any]:
    """Check a yes, a no or an unknown against its code. Numbers, dates and other answers are left alone."""
    label = " ".join(answer).casefold() if isinstance(answer, tuple) else answer
    claimed = next((value for value, name in task.truth.items() if name == label), None)
    if answer is None:
        check = Check("undecided", None, reason="The reply gave no answer to check.")
    elif claimed is None:
        check = Check("undecided", None, reason="Only answers that mean true, false or unknown are checked.")
    else:
        check = check_code(code, cast(Truth, claimed), dialect=task.dialect)
    if check.outcome == "changed" and check.value and check.value in task.truth:
        changed = task.truth[check.value]
        answer = (changed,) if isinstance(answer, tuple) else changed
    elif check.outcome == "changed":
        reason = f"The code gives {check.value}, but the task has no such label, so the answer stands."
        check = Check("undecided", None, check.sources, check.missing, reason)
    found = {"reason": check.reason, "sources": list(check.sources), "missing": list(check.missing)}
    return {"answer": answer, "check": check.outcome, **found}
