"""The steps from a problem to its code, around the calls to the translator."""

from collections.abc import Callable
from dataclasses import dataclass

from ..tasks import split_sections
from ._layout import Parts, bare_code, lay_out_code, lay_out_numbered, lay_out_text, read_numbered_code
from ._variables import describe_variables

# Given a stage's name, its input and a cap on the reply's tokens, returns the reply and its status.
CallTranslator = Callable[[str, str, int], tuple[str, str]]

SPARE_REPLY_TOKENS = 96
REPLY_TOKENS_PER_BYTE = {"aligned": 0.6, "rewrite": 1.0}
# GPT-3.5, among others, refuses a request that allows a longer reply.
MOST_REPLY_TOKENS = 4096


@dataclass(frozen=True)
class Translation:
    """`gaps` counts sentences whose line was missing or garbled. `status` is the first that was not "ok"."""

    code: str
    gaps: int
    status: str


def translation_cap(text: str, style: str) -> int:
    """Code is about as long as its source, so a reply that goes far past that has lost its way."""
    return min(SPARE_REPLY_TOKENS + int(len(text.encode()) * REPLY_TOKENS_PER_BYTE[style]), MOST_REPLY_TOKENS)


def lay_out_case(parts: Parts, document_code: str) -> str:
    case = {name: sentences for name, sentences in parts.items() if name != "document"}
    return f"{describe_variables(document_code)}\n{lay_out_numbered(case)}"


def translate_problem(
    parts: Parts, document: str, style: str, by_document: bool, call: CallTranslator
) -> Translation:
    if style == "rewrite":
        text = lay_out_text(parts)
        reply, status = call("translate", text, translation_cap(text, style))
        code = bare_code(reply)
        return Translation(code, 0, "empty" if status == "ok" and not code else status)

    codes: list[str | None] = []
    statuses: list[str] = []

    def translate(stage: str, text: str, sentences: list[str]) -> None:
        reply, status = call(stage, text, translation_cap(text, style))
        codes.extend(read_numbered_code(reply, sentences, truncated=status == "truncated"))
        statuses.append(status)

    if by_document:
        for section in filter(None, split_sections(document)):
            translate("translate_document", lay_out_numbered({"document": section}), section)
        text = lay_out_case(parts, "\n".join(filter(None, codes)))
    else:
        text = lay_out_numbered(parts)
    translate("translate", text, [sentence for part in parts.values() for sentence in part][len(codes) :])
    status = next((status for status in statuses if status != "ok"), "ok")
    return Translation(lay_out_code(parts, codes), codes.count(None), status)
