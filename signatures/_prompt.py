"""The plain prompt format: an instruction, demonstrations as turns, then the problem."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from ..tasks import PART_HEADINGS, split_blocks
from ._reader import read_reply

_QUESTION_HEADING = re.compile(rf"^(# )?{PART_HEADINGS['question']}$", re.MULTILINE)


class AnswerForm(Protocol):
    """The parts of a `Task` that say what its answers look like. An exported program has only these."""

    @property
    def answers(self) -> str: ...
    @property
    def labels(self) -> Sequence[str]: ...
    @property
    def truth(self) -> Mapping[str, str]: ...
    @property
    def unit(self) -> str: ...


def answer_format(task: AnswerForm, *, reasoning: bool) -> str:
    """The sentence that tells the model how to write its reply."""
    opening = "Reason briefly, then end with the line" if reasoning else "Reply only with the line"
    if task.labels:
        line = " or ".join(f'"Answer: {label}"' for label in task.labels)
    elif task.answers == "number":
        line = '"Answer:" and one number' + (f", in {task.unit}" if task.unit else "")
    elif task.answers == "date":
        line = '"Answer:" and one date, as YYYY-MM-DD'
    else:
        line = (
            '"Answer: yes", "Answer: no", "Answer: unanswerable", or "Answer:" and a short phrase copied '
            'from the rules. Put " | " between several answers'
        )
    return f"{opening} {line}."


def build_messages(instruction: str, turns: Iterable[tuple[str, str]], text: str) -> list[dict[str, str]]:
    messages = [{"role": "system", "content": instruction}]
    for shown, replied in turns:
        messages += [{"role": "user", "content": shown}, {"role": "assistant", "content": replied}]
    return [*messages, {"role": "user", "content": text}]


def write_answer(answer: str | Sequence[str]) -> str:
    return answer if isinstance(answer, str) else " | ".join(answer) or "unanswerable"


def write_reply(cot: str, answer: str | Sequence[str]) -> str:
    return f"{cot.strip()}\nAnswer: {write_answer(answer)}".lstrip()


def reply_status(reply: str, finish: str) -> str:
    """`finish` is the server's finish reason, or "overflow" if it refused the prompt for its length."""
    ended_badly = {"length": "truncated", "content_filter": "filtered", "overflow": "overflow"}
    return ended_badly.get(finish) or ("ok" if reply.strip() else "empty")


def read_answer(shown: str, reply: str, status: str, task: AnswerForm) -> dict[str, Any]:
    """The `cot`, `answer` and `status` of a reply to what was `shown`: text, code, or the bare question."""
    if status not in ("ok", "truncated"):
        return {"cot": "", "answer": None, "status": status}
    reading = read_reply(
        reply,
        task.labels,
        question=_question_shown(shown),
        truth=task.truth,
        answers=task.answers,
        unit=task.unit,
        truncated=status != "ok",
    )
    unreadable = status == "ok" and reading.answer is None
    return {
        "cot": reading.reasoning,
        "answer": reading.answer,
        "status": "unreadable" if unreadable else status,
    }


def _question_shown(shown: str) -> str:
    headings = list(_QUESTION_HEADING.finditer(shown))
    if not headings:
        return "" if "\n" in shown else shown
    rest = shown[headings[-1].end() :]
    return " ".join([block.sentence for block in split_blocks(rest)] if headings[-1][1] else rest.split())
