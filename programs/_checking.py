"""Apply the logic check to an answer in a task's own labels."""

from collections.abc import Mapping
from typing import Any, cast

from ..logic import Check, Truth, check_code


def check_answer(code: str, answer: str | tuple[str, ...] | None, truth: Mapping[str, str]) -> dict[str, Any]:
    """The `answer` after the check, the `check`'s outcome and `reason`, its `sources`, and what is `missing`.

    `truth` is the task's: it names the labels that stand for true, false and unknown.
    """
    is_spans = isinstance(answer, tuple)
    label = " ".join(answer).casefold() if isinstance(answer, tuple) else answer
    claimed = next((value for value, name in truth.items() if name == label), None)
    if answer is None:
        check = Check("undecided", None, reason="The reply gave no answer to check.")
    elif claimed is None:
        check = Check(
            "undecided", None, reason="The answer is not one that stands for true, false or unknown."
        )
    else:
        check = check_code(code, cast(Truth, claimed))
    outcome = check.outcome
    if outcome == "changed" and check.value and check.value in truth:
        answer = (truth[check.value],) if is_spans else truth[check.value]
    elif outcome == "changed":
        outcome = "undecided"  # The task has no label for what the code shows.
    return {
        "answer": answer,
        "check": outcome,
        "reason": check.reason,
        "sources": list(check.sources),
        "missing": list(check.missing),
    }
