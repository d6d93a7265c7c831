"""The steps from a problem to its code, around the calls to the translator."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from typing import TypeVar

from ..tasks import split_sections
from ._layout import Parts, bare_code, lay_out_code, lay_out_numbered, lay_out_text, read_numbered_code
from ._variables import describe_variables

Item = TypeVar("Item")
Result = TypeVar("Result")

# Given a stage's name, its input and a cap on the reply's tokens, returns the reply and its status.
CallTranslator = Callable[[str, str, int], tuple[str, str]]

# The first translates a document's sections. The second translates the rest, or else the whole problem.
DOCUMENT_STAGE, CASE_STAGE = "translate_document", "translate"

_MOST_SECTIONS_AT_ONCE = 32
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
    """The cap on a translation's tokens. A reply far longer than its source is repeating itself."""
    return min(SPARE_REPLY_TOKENS + int(len(text.encode()) * REPLY_TOKENS_PER_BYTE[style]), MOST_REPLY_TOKENS)


def lay_out_case(parts: Parts, document_code: str) -> str:
    case = {name: sentences for name, sentences in parts.items() if name != "document"}
    return f"{describe_variables(document_code)}\n{lay_out_numbered(case)}"


def translate_problem(
    parts: Parts, document: str, style: str, by_document: bool, call: CallTranslator
) -> Translation:
    if style == "rewrite":
        text = lay_out_text(parts)
        reply, status = call(CASE_STAGE, text, translation_cap(text, style))
        code = bare_code(reply)
        return Translation(code, 0, "empty" if status == "ok" and not code else status)

    def translate(stage: str, text: str, sentences: Sequence[str]) -> tuple[list[str | None], str]:
        reply, status = call(stage, text, translation_cap(text, style))
        return read_numbered_code(reply, sentences, truncated=status == "truncated"), status

    def translate_section(section: list[str]) -> tuple[list[str | None], str]:
        return translate(DOCUMENT_STAGE, lay_out_numbered({"document": section}), section)

    sections = (
        _side_by_side(translate_section, [s for s in split_sections(document) if s]) if by_document else []
    )
    codes = [code for section_codes, _ in sections for code in section_codes]
    text = lay_out_case(parts, "\n".join(filter(None, codes))) if by_document else lay_out_numbered(parts)
    sentences = [sentence for part in parts.values() for sentence in part]
    rest, status = translate(CASE_STAGE, text, sentences[len(codes) :])
    codes += rest
    first_fault = next((status for _, status in sections if status != "ok"), status)
    return Translation(lay_out_code(parts, codes), codes.count(None), first_fault)


def _side_by_side(function: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    if len(items) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(_MOST_SECTIONS_AT_ONCE) as threads:
        # Each thread gets the caller's context, which holds DSPy's settings.
        futures = [threads.submit(copy_context().run, function, item) for item in items]
    return [future.result() for future in futures]
