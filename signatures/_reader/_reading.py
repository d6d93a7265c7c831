"""Read the answer, and the reasoning behind it, out of a model's reply."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ._markup import without_markup
from ._sentences import sentence_bounds
from ._spans import read_spans
from ._turn import own_turn
from ._values import read_value
from ._weighing import LabelReader

_FOLLOW_UP_HEADING = re.compile(r"(?:answer|follow[- ]?up(?: question)?): ?", re.I)


@dataclass(frozen=True)
class Reading:
    """What a reply says.

    Attributes:
        answer: A label, a number or a date as a string, or a tuple of spans (empty for "unanswerable").
            None means that the reply is unreadable, which is never the same as the label "unknown".
        reasoning: The reply without its thinking, its answer line and any turns that it invented.
    """

    answer: str | tuple[str, ...] | None
    reasoning: str


def read_reply(
    reply: str,
    labels: Sequence[str] = (),
    *,
    question: str = "",
    truth: Mapping[str, str] | None = None,
    truncated: bool = False,
    answers: str = "",
    unit: str = "",
) -> Reading:
    """Read a reply as one of `labels`, as a number or a date, or else as a tuple of spans.

    Args:
        reply: The model's text, prose or code.
        labels: The task's labels. The answer is spelled as it is here.
        question: What was asked. It helps to tell a conclusion from a step about something else,
            and to read a conclusion when the question is worded negatively.
        truth: The labels that "true", "false" and "unknown" stand for. By default, labels such as
            yes, no and unknown stand for themselves.
        truncated: The server cut the reply, so its last step is not its conclusion.
        answers: "number" or "date", to read one of those.
        unit: What the number should count. An amount in another unit is unreadable.

    Example:
        >>> read_reply("She is 17.\\nAnswer: **No**", ("yes", "no", "unknown"))
        Reading(answer='no', reasoning='She is 17.')
        >>> read_reply("Answer: $1,250.00", answers="number").answer
        '1250'
    """
    text = own_turn(reply)
    # A cut that fell in a later, invented turn took nothing from this one.
    truncated = truncated and reply.rstrip().endswith(text[-50:].rpartition("\n")[2])
    if answers in ("number", "date"):
        return Reading(*read_value(text, answers, unit, question, truncated=truncated))
    if not labels:
        return Reading(*read_spans(text, truncated=truncated))
    return Reading(*LabelReader(labels, truth, question).read(text, truncated=truncated))


def read_follow_up(reply: str) -> str:
    """The reply, if all it does is ask one question back or say "Irrelevant", as ShARC's answers may."""
    text = without_markup(own_turn(reply))
    if heading := _FOLLOW_UP_HEADING.match(text):
        text = text[heading.end() :]
    if text.rstrip(".").lower() == "irrelevant":
        return "Irrelevant"
    return text if text.endswith("?") and len(list(sentence_bounds(text))) == 1 else ""
