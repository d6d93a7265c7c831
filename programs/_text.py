"""The baseline: answer from the problem's own words."""

from ..signatures import AnswerFromText
from ._layout import lay_out_text, problem_parts
from ._program import Program, Shown


class TextProgram(Program):
    """`Answer(nl -> cot, answer)` on the sentences that the code program keeps as comments, in that order.

    >>> TextProgram(task)(document=rules, scenario=facts, question="Am I eligible?").answer
    """

    name = "text"
    _signature = AnswerFromText

    def show(self, *, document: str, question: str, scenario: str = "", history: str = "") -> Shown:
        return Shown(lay_out_text(problem_parts(document, scenario, history, question)))
