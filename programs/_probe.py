"""The variable-tracking probe: interrupt a program's reasoning, and ask about one fact."""

from collections.abc import Sequence

import dspy

from ..models import Model
from ..signatures import PlainAdapter, Recall, read_answer
from ..tasks import Task
from ._program import Program
from ._stage import Stage

PROBE_TOKENS = 16
# The statement comes last, so that the probes of one step differ only in their last few tokens.
PROBE = (
    "Stop there, and recall the facts of this last problem. Reply with one word: yes, no, or unknown if "
    "the facts do not say. Is it true that {statement}?"
)
_REPLIES = Task()
# Models usually begin with a capital. Forbidding that would force them to pick an unlikely word.
_CHOICES = [*_REPLIES.labels, *map(str.capitalize, _REPLIES.labels)]


class MemoryProbe(dspy.Module):
    """Asks whether a `statement` holds, after `program`'s own prompt and some `steps` of its reasoning.

    The prediction's `value` is yes, no, unknown, or None if the `reply` says none of them; see its `status`.
    The reply is held to those words where the server can do that.

    Args:
        program: The program whose instruction, demonstrations and model are used.

    Example:
        >>> shown = program.show(document=rules, scenario="I am 64.", question="Do I swim free?")
        >>> steps = reasoning_steps(program.respond(shown))
        >>> MemoryProbe(program)(shown=shown.text, steps=steps[:1], statement="I am 64").value
    """

    def __init__(self, program: Program) -> None:
        super().__init__()
        self.recall = Stage(
            Recall.with_instructions(program.answer.system()),
            PlainAdapter(_REPLIES),
            [{"probe": shown, "value": replied} for shown, replied in program.answer.turns()],
            max_tokens=PROBE_TOKENS,
        )
        self.recall.lm = program.answer.lm

    def forward(self, *, shown: str, steps: Sequence[str], statement: str) -> dspy.Prediction:
        result = self.recall(
            probe=PROBE.format(statement=statement),
            demos=[*self.recall.demos, {"probe": shown, "value": "\n".join(steps)}],
            config={"choices": _CHOICES} if isinstance(self.recall.model(), Model) else {},
        )
        question = f"Is it true that {statement}?"
        read = read_answer(question, result.reply, result.status, _REPLIES)
        return dspy.Prediction(value=read["answer"], status=read["status"], reply=result.reply)


def reasoning_steps(prediction: dspy.Prediction) -> list[str]:
    """A step is a line. A reply with no reasoning is its own single step.

    Args:
        prediction: What a program gave, with its `cot` and its `reply`.
    """
    lines = [line for line in prediction.cot.splitlines() if line.strip()]
    return lines or ([prediction.reply.strip()] if prediction.reply.strip() else [])
