"""The DSPy module that proposes a change to a policy."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import dspy

from ...policies import Edit, Policy, edited
from ...signatures import REPAIR_FORMAT, PlainAdapter, RepairPolicy, without_thinking
from ...support import InputError
from ...tasks import Task
from ..stage import Stage

_MOST_TRIES = 3
_REPLY_TOKENS = 4096
_EDIT = re.compile(r"^<{5,}.*\n((?:.*\n)*?)={5,} *\n((?:.*\n)*?)>{5,}", re.MULTILINE)
_EDIT_START = re.compile(r"^(?:<{5,}|```)", re.MULTILINE)
_NO_REPLY = {
    "overflow": "The document and the policy do not fit the model's context. Use a model with a larger one.",
    "truncated": "The reply was cut off. Raise --max-tokens.",
}


class PolicyRepairer(dspy.Module):
    """`Repair(document, policy, problem -> edits)`, with mistakes in the edits fed back twice at most.

    The prediction holds the `edits`, which are empty unless they give a sound policy; the model's `reason`
    and its `question` for the reader; and the `faults` that are left. `review.propose_repairs` chooses the
    problems, and tests what comes back.

    Args:
        model: A `Model` or a `dspy.LM`. By default, the one that DSPy is configured with.
        max_tokens: The cap on a reply.

    Example:
        >>> made = PolicyRepairer()(policy=policy, document=rules, problem="The limit is now £350.")
        >>> made.edits[0].new
        ('    return min(350, c.price)',)
    """

    def __init__(self, model: Any = None, *, max_tokens: int | None = None) -> None:
        super().__init__()
        adapter = PlainAdapter(Task(), reply_format=REPAIR_FORMAT)
        self.repair = Stage(RepairPolicy, adapter, translates=True, max_tokens=max_tokens or _REPLY_TOKENS)
        self.repair.lm = model

    def forward(
        self,
        *,
        policy: Policy,
        problem: str,
        document: str | None = None,
        check: Callable[[Policy], Sequence[str]] = lambda _: (),
    ) -> dspy.Prediction:
        """Propose edits to `policy`.

        Args:
            policy: The policy to change.
            problem: What is wrong with it, in words.
            document: The text of the rules, if it is at hand.
            check: Lists what is still wrong with a changed policy, in words that the model is shown.
        """
        rules = f"Document:\n{document}" if document else "The document is not at hand."
        request = f"{rules}\n\nPolicy file:\n{policy.source}\n\nProblem:\n{problem}"
        best, feedback = None, ""
        for _ in range(_MOST_TRIES):
            result = self.repair(problem=request + feedback)
            if result.status != "ok":
                fault = _NO_REPLY.get(result.status, f"The reply was {result.status}.")
                return best or dspy.Prediction(edits=(), reason="", question="", faults=(fault,))
            reply = without_thinking(result.changes).replace("\r\n", "\n")
            latest = _tried(reply, policy, check)
            best = latest if latest.edits or not (best and best.edits) else best
            if not latest.faults:
                break
            faults = "\n".join(latest.faults)
            feedback = f"\n\nYour last reply:\n{reply}\n\nIts mistakes:\n{faults}\n\nReply again, in full."
        assert best
        return best


def _tried(reply: str, policy: Policy, check: Callable[[Policy], Sequence[str]]) -> dspy.Prediction:
    written = (Edit(tuple(old.splitlines()), tuple(new.splitlines())) for old, new in _EDIT.findall(reply))
    edits = tuple(edit for edit in written if edit.old != edit.new)
    reason, question = _labelled("Reason", reply), _labelled("Question", reply)
    if not edits:
        is_answer = (reason or question) and not _EDIT_START.search(reply)
        faults = [] if is_answer else ["The reply has no edit between <<<<<<< OLD and >>>>>>> NEW."]
    else:
        try:
            faults = check(Policy(edited(policy.source, edits), "The changed policy"))
        except InputError as error:
            edits, faults = (), [str(error)]
    return dspy.Prediction(edits=edits, reason=reason, question=question, faults=tuple(faults))


def _labelled(label: str, reply: str) -> str:
    found = re.search(rf"^[*`]*{label}[*]*:[*]* *(.+)", reply, re.MULTILINE)
    text = found[1].strip(" `") if found else ""
    return "" if text.casefold().rstrip(".") in ("none", "n/a") else text
