"""The DSPy module that translates a document into a policy."""

from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from itertools import chain, islice
from typing import Any

import dspy

from ...signatures import POLICY_FORMAT, WritePolicy
from ...tasks import Task
from ..stage import Stage
from ._samples import describe_records
from ._stand_in import WritingAdapter
from ._writing import Brief, Draft, write_policy

_RECORDS_TRIED = 200


class PolicyWriter(dspy.Module):
    """`Translate(document -> policy)`, with the checker's errors fed back for up to three repairs.

    A document that does not fit the model's context is translated in parts. The prediction holds the
    `policy`, which is None unless its `source` is sound; the `faults` that are left; and the counts of
    `parts` and `repairs`.

    Args:
        model: A `Model` or a `dspy.LM`. By default, the one that DSPy is configured with.
        max_tokens: The least cap on a reply.

    Example:
        >>> made = PolicyWriter()(document=rules, questions=["Am I eligible?"])
        >>> made.policy.decide({"age": 64}).outcomes
    """

    def __init__(self, model: Any = None, *, max_tokens: int | None = None) -> None:
        super().__init__()
        self.translate, self.max_tokens = writing_stage(), max_tokens
        self.translate.lm = model

    def forward(
        self,
        *,
        document: str,
        questions: Sequence[str] = (),
        cases: Iterable[Mapping[str, Any]] = (),
        notes: Sequence[str] = (),
    ) -> dspy.Prediction:
        """Translate `document`.

        Args:
            document: The text of the rules.
            questions: The outcomes to write, as questions or as names. By default the model chooses.
            cases: Records of facts. The model is shown their fields and distinct values, and no whole record.
            notes: What the document does not say, such as the meaning of a column.
        """
        cases = iter(cases)
        tried = list(islice(cases, _RECORDS_TRIED))
        brief = Brief(questions, [describe_records(chain(tried, cases)), *notes], tried)
        return dspy.Prediction(**vars(draft_with(self.translate, document, brief, self.max_tokens)))


def writing_stage() -> Stage:
    document, policy = (
        files("code_prompting.programs.policy") / "data" / name for name in ("hall.txt", "hall.policy")
    )
    brief = Brief(["Can I book the hall?", "What does the booking cost?"])
    demo = {
        "document": f"Document:\n{document.read_text('utf-8').strip()}\n\n{brief}",
        "policy": f"```python\n{policy.read_text('utf-8')}```",
    }
    return Stage(WritePolicy, WritingAdapter(Task(), reply_format=POLICY_FORMAT), [demo], translates=True)


def draft_with(stage: Stage, document: str, brief: Brief, max_tokens: int | None) -> Draft:
    def call(request: str, cap: int) -> tuple[str, str]:
        result = stage.once(document=request, config={"max_tokens": max(cap, max_tokens or 0)})
        return result.policy, result.status

    return write_policy(document, brief, call, stage.room())
