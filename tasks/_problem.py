"""The one record that every benchmark and table becomes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

# A label, or the spans that answer a question; no spans means that it is unanswerable.
AnswerValue = str | tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Problem:
    """A question about some facts (`scenario`) under some rules (`document`).

    `history` holds earlier exchanges, one to a line. `rationale` is annotated reasoning, a step to a
    line, without the final answer. `answer` is None where the problem has no label. `origin` names
    the longer text that `document` was cut from, if any; passages of one origin count as one document.
    `facts` is the table's record, where `scenario` was written from one, so that a policy can decide
    the case without a model. `follow_up` is the gold question to ask back where the answer is unknown,
    or "Irrelevant" where the rules have no bearing on the question.
    """

    document: str
    question: str
    scenario: str = ""
    history: str = ""
    answer: AnswerValue | None = None
    rationale: str = ""
    id: str = ""
    origin: str = ""
    facts: Mapping[str, Any] | None = field(default=None, compare=False, repr=False)
    follow_up: str = field(default="", compare=False, repr=False)

    def inputs(self) -> dict[str, str]:
        """What a program may see."""
        return {name: getattr(self, name) for name in ("document", "scenario", "history", "question")}

    def identity(self) -> tuple[AnswerValue | None, ...]:
        """What a run's fingerprint is made of. `facts` is left out, since `scenario` says the same."""
        return tuple(getattr(self, part.name) for part in fields(self) if part.compare)


def history_line(question: str, answer: str) -> str:
    """One earlier exchange, as `Problem.history` holds it."""
    return " ".join(f"Q: {question} A: {answer}".split())
