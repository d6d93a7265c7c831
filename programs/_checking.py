"""Apply the check to an answer that is given in a task's own labels."""

from collections.abc import Mapping
from typing import Generic, Literal, TypedDict, TypeVar, cast

from ..logic import Check, Dialect, Truth, check_code
from ..tasks import Task

_Answer = TypeVar("_Answer")


class CheckedAnswer(TypedDict, Generic[_Answer]):
    """The fields that the check adds to a prediction. `Check` describes them."""

    answer: _Answer
    check: Literal["confirmed", "changed", "undecided"]
    reason: str
    sources: list[str]
    missing: list[str]


def check_answer(code: str, answer: _Answer, task: Task) -> CheckedAnswer[_Answer]:
    """Check a yes, a no or an unknown against its code. Numbers, dates and other answers are left alone."""
    return check_label(code, answer, task.truth, task.dialect)


def check_label(
    code: str, answer: _Answer, truth: Mapping[str, str], dialect: Dialect
) -> CheckedAnswer[_Answer]:
    """`check_answer` without a `Task`, for exported files. `truth` gives the label of each truth value."""
    label = " ".join(answer).casefold() if isinstance(answer, tuple) else answer
    claimed = next((value for value, name in truth.items() if name == label), None)
    if answer is None:
        check = Check("undecided", None, reason="The reply gave no answer to check.")
    elif claimed is None:
        check = Check("undecided", None, reason="Only answers that mean true, false or unknown are checked.")
    else:
        check = check_code(code, cast(Truth, claimed), dialect=dialect)
    if check.outcome == "changed" and check.value and check.value in truth:
        changed = truth[check.value]
        answer = cast(_Answer, (changed,) if isinstance(answer, tuple) else changed)
    elif check.outcome == "changed":
        reason = f"The code gives {check.value}, but the task has no such label, so the answer stands."
        check = Check("undecided", None, check.sources, check.missing, reason)
    return CheckedAnswer(
        answer=answer,
        check=check.outcome,
        reason=check.reason,
        sources=list(check.sources),
        missing=list(check.missing),
    )
