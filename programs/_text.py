"""The baseline: answer from the problem's own words."""

from typing import Any

from ..signatures import AnswerFromText
from ._layout import lay_out_text, problem_parts
from ._program import Program, Shown


class TextProgram(Program):
    """`Answer(nl -> cot, answer)` on the sentences that the code program keeps as comments, in that order.

    Args:
        task: What the answers look like. By default they are yes, no and unknown.
        reasoning: Whether the model reasons before it answers.
        max_tokens: The cap on a reply.

    Example:
        >>> program = TextProgram()
        >>> program(document="Over-60s swim free.", scenario="I am 64.", question="Do I swim free?").answer
        'yes'
    """

    name = "text"
    _kinds = ("text",)
    _signature = AnswerFromText

    def show(
        self, *, document: str, question: str, scenario: str = "", history: str = "", **further: Any
    ) -> Shown:
        return Shown(lay_out_text(problem_parts(document, scenario, history, question)))
