"""Read the answer, and the reasoning behind it, out of a model's reply."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

_ANSWER_MARK = re.compile(r"\banswer(?: is\b:?|:)|\bquestion = ", re.IGNORECASE)


@dataclass(frozen=True)
class Reading:
    """What a reply says. An `answer` of None means that the reply is unreadable."""

    answer: str | tuple[str, ...] | None
    reasoning: str


def read_reply(
    reply: str,
    labels: Sequence[str],
    *,
    question: str = "",
    truth: Mapping[str, str] | None = None,
    truncated: bool = False,
) -> Reading:
    """Read a reply as one of `labels`, or as a tuple of spans when there are none."""
    text = reply.rpartition("</think>")[2].strip()
    marks = list(_ANSWER_MARK.finditer(text))
    reasoning = text[: text.rfind("\n", 0, marks[-1].start()) + 1].strip() if marks else ""
    said = (text[marks[-1].end() :] if marks else text).strip().partition("\n")[0].strip("*. ")
    if not said or (truncated and not marks):
        return Reading(None, text)
    if not labels:
        spans = tuple(span.strip() for span in said.split("|"))
        return Reading(() if said.lower() == "unanswerable" else spans, reasoning)
    meanings = truth or {"true": "yes", "false": "no", "unknown": "unknown"}
    names = {word: label for word, label in meanings.items() if label in labels}
    names |= {label.lower(): label for label in labels}
    return Reading(names.get(said.lower()), reasoning)
