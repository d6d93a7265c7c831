"""The plain prompt format: an instruction, demonstrations as turns, then the problem.

The main input is shown as it is, and the main output is the reply itself. Any further field is a line of its
own, such as `Confidence: 0.9`. This module needs no DSPy, so an exported program writes its prompts with it.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ..replies.reading import read_reply
from ..tasks import Task
from ..tasks.listing import PART_HEADINGS, split_blocks

# The values of a call's fields, by name.
Values = Mapping[str, Any]
Outputs = dict[str, Any]
Convert = Callable[[str, str], Any]

_MAIN_NAMES = ("code", "nl")
_HEADINGS = {part: re.compile(rf"^(# )?{heading}$", re.MULTILINE) for part, heading in PART_HEADINGS.items()}
_SAME_RULES = (PART_HEADINGS["document"], "The same as above.")


class Fields(NamedTuple):
    """The names of a signature's fields, by their place in the prompt."""

    inputs: list[str]
    main_input: str
    main_outputs: list[str]
    further_outputs: list[str]

    @classmethod
    def of(cls, signature: Any) -> "Fields":
        inputs, outputs = list(signature.input_fields), list(signature.output_fields)
        replied = [name for name in ("cot", "answer") if name in outputs]
        if "answer" not in replied:
            replied = [_main(outputs)]
        return cls(inputs, _main(inputs), replied, [name for name in outputs if name not in replied])

    @property
    def has_answer(self) -> bool:
        return "answer" in self.main_outputs

    def write_inputs(self, values: Values, *, sections: bool = False) -> str:
        """With `sections`, every input that has a value stands under its own heading."""
        if sections:
            given = (name for name in self.inputs if values.get(name))
            return "\n\n".join(f"{field_label(name)}:\n{_listed(values[name])}" for name in given)
        further = (name for name in self.inputs if name != self.main_input)
        return "\n".join([values[self.main_input], *_write_lines(further, values)])

    def write_outputs(self, values: Values) -> str:
        further = _write_lines(self.further_outputs, values)
        if not self.has_answer:
            return "\n".join([values[self.main_outputs[0]], *further])
        reasoning = "\n".join([(values.get("cot") or "").strip(), *further]).strip()
        return f"{reasoning}\nAnswer: {write_answer(values['answer'])}".lstrip()

    def read_outputs(self, reply: str, finish: str, shown: str, task: Task, convert: Convert) -> Outputs:
        """The outputs, the `reply` and its `status`. `convert(name, text)` gives a further output its type.

        A further output is None if its line is missing, or holds another type. If the prompt did not fit,
        `finish` is "overflow", and in place of a reply comes the `reason`.
        """
        if finish == "overflow" and reply:
            return self.read_outputs("", finish, shown, task, convert) | {"reason": reply}
        outputs: Outputs = dict.fromkeys(self.further_outputs)
        rest, status = reply, reply_status(reply, finish)
        for name in self.further_outputs:
            line = re.compile(rf"(?im)^[ \t*#-]*{re.escape(field_label(name))}\**:\**(.*)\n?")
            with suppress(LookupError, ValueError):
                outputs[name] = convert(name, line.findall(rest)[-1].strip())
            rest = line.sub("", rest)
        if self.has_answer:
            return outputs | read_answer(shown, rest, status, task) | {"reply": reply}
        return outputs | {self.main_outputs[0]: rest, "status": status, "reply": reply}


def field_label(name: str) -> str:
    return name.replace("_", " ").capitalize()


def answer_forms(task: Task, mark: str = "") -> str:
    """What an answer may be, in words. Each form opens with the `mark`, if there is one."""
    quote, lead = (f'"{mark} ', f'"{mark}" and ') if mark else ('"', "")
    if task.labels:
        return " or ".join(f'{quote}{label}"' for label in task.labels)
    if task.answers == "number":
        return f"{lead}one number" + (f", in {task.unit}" if task.unit else "")
    if task.answers == "date":
        return f"{lead}one date, as YYYY-MM-DD"
    return (
        f'{quote}yes", {quote}no", {quote}unanswerable", or {lead}a short phrase copied from the rules. '
        'Put " | " between several answers'
    )


def write_answer(answer: str | Sequence[str]) -> str:
    return answer if isinstance(answer, str) else " | ".join(answer) or "unanswerable"


def build_messages(
    system: str, turns: Iterable[tuple[str, str]], shown: str, *, document_once: bool = False
) -> list[dict[str, str]]:
    demos, problem = [{"user": asked, "assistant": replied} for asked, replied in turns], {"user": shown}
    if document_once:
        demos, problem = with_document_once(demos, problem, "user")
    exchanges = [{"system": system}, *demos, problem]
    return [{"role": role, "content": text} for each in exchanges for role, text in each.items()]


def with_document_once(demos: Sequence[Values], inputs: Values, name: str) -> tuple[list[Values], Values]:
    """The demonstrations and the inputs, with the rules in the field `name` written only once.

    Demonstrations about the problem's own rules go last. The first of them holds the rules, and each turn
    after it refers to them.
    """
    rules = rules_in(inputs[name])
    sharing = [demo for demo in demos if rules and rules_in(demo.get(name) or "") == rules]
    if not sharing:
        return list(demos), inputs
    mark = "" if rules.startswith(PART_HEADINGS["document"]) else "# "
    reference = "".join(f"{mark}{line}\n" for line in _SAME_RULES)
    *later, problem = (
        {**turn, name: reference + turn[name][len(rules) :]} for turn in (*sharing[1:], inputs)
    )
    return [*(demo for demo in demos if demo not in sharing), sharing[0], *later], problem


def rules_in(shown: str) -> str:
    """What a problem, as text or as code, holds before the first heading of its case."""
    for part in ("scenario", "history", "question"):
        # The rules themselves may have a line that looks like a heading, so the last one counts.
        if headings := list(_HEADINGS[part].finditer(shown)):
            return shown[: headings[-1].start()]
    return ""


def reply_status(reply: str, finish: str) -> str:
    """`finish` is the server's finish reason, or "overflow" if it refused the prompt for its length."""
    ended_badly = {"length": "truncated", "content_filter": "filtered", "overflow": "overflow"}
    return ended_badly.get(finish) or ("ok" if reply.strip() else "empty")


def read_answer(shown: str, reply: str, status: str, task: Task) -> Outputs:
    """The `cot`, `answer` and `status` of a reply to what was `shown`: text, code, or the bare question."""
    if status not in ("ok", "truncated"):
        return {"cot": "", "answer": None, "status": status}
    reading = read_reply(
        reply,
        task.labels,
        question=_question_in(shown),
        truth=task.truth,
        answers=task.answers,
        unit=task.unit,
        truncated=status != "ok",
    )
    if status == "ok" and reading.answer is None:
        status = "unreadable"
    return {"cot": reading.reasoning, "answer": reading.answer, "status": status}


def _question_in(shown: str) -> str:
    headings = list(_HEADINGS["question"].finditer(shown))
    if not headings:
        return "" if "\n" in shown else shown
    rest = shown[headings[-1].end() :]
    return " ".join([block.sentence for block in split_blocks(rest)] if headings[-1][1] else rest.split())


def _main(names: list[str]) -> str:
    return next((name for name in _MAIN_NAMES if name in names), names[0])


def _listed(value: object) -> str:
    return "\n".join(f"- {item}" for item in value) if isinstance(value, list | tuple) else str(value)


def _write_lines(names: Iterable[str], values: Values) -> list[str]:
    return [f"{field_label(name)}: {values[name]}" for name in names if values.get(name) not in (None, "")]
