"""The baseline: answer from the problem's own words."""

from typing import Any

import dspy

from ..signatures.answering import AnswerFromText
from ..tasks import Task
from .layout import lay_out_text, problem_parts
from .program import Program


class TextProgram(Program):
    """`Answer(nl -> cot, answer)` on the sentences that the code program keeps as comments, in that order.

    Args:
        task: What the answers look like. By default they are yes, no and unknown.
        reasoning: Whether the model reasons before it answers.
        max_tokens: The cap on a reply.
        repeat_document: Send a document again with each demonstration that shares it with the problem.

    Example:
        >>> program = TextProgram()
        >>> program.set_models(dspy.utils.DummyLM([{"cot": "64 is over 60.", "answer": "yes"}]))
        >>> program(document="Over-60s swim free.", scenario="I am 64.", question="Do I swim free?").answer
        'yes'
    """

    name = "text"

    def __init__(
        self,
        task: Task | None = None,
        *,
        reasoning: bool = True,
        max_tokens: int | None = None,
        repeat_document: bool = False,
    ) -> None:
        super().__init__(task, reasoning=reasoning, max_tokens=max_tokens, repeat_document=repeat_document)
        self.answer = self.answering_stage(AnswerFromText)

    def forward(
        self, *, document: str, question: str, scenario: str = "", history: str = "", **further: Any
    ) -> dspy.Prediction:
        problem = self.problem(document, scenario, history, question, further)
        return self.answer(nl=lay_out_text(problem_parts(document, scenario, history, question)), **problem)


class ZeroShotProgram(TextProgram):
    """The text program with no demonstrations. A run scores it without compiling it."""

    name = "zero-shot"
    learns = False
