"""The plain prompt format: an instruction, demonstrations as turns, then the problem."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..logic import PART_HEADINGS, split_blocks
from ._reader import read_reply

_QUESTION_HEADING = re.compile(rf"^(# )?{PART_HEADINGS['question']}$", re.MULTILINE)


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


def read_answer(
    shown: str, reply: str, status: str, labels: Sequence[str], truth: Mapping[str, str]
) -> dict[str, Any]:
    """The `cot`, `answer` and `status` of a reply to what was `shown`: text, code, or the bare question."""
    if status not in ("ok", "truncated"):
        return {"cot": "", "answer": None, "status": status}
    reading = read_reply(
        reply, labels, question=_question_shown(shown), truth=truth, truncated=status != "ok"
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
