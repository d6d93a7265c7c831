"""A problem's sentences, laid out as text, as a numbered list, or as comments over their code."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from ..logic import PART_HEADINGS, Block, join_blocks, remove_comments
from ..signatures import without_thinking
from ..tasks import split_sentences

# The sentences of each part of a problem that has any, by the part's name.
Parts = Mapping[str, Sequence[str]]

_LINE_NUMBER = re.compile(r" {0,3}\**(\d{1,5})[.):]\**(?: +|$|(?=[A-Za-z_]))")
_LOOKS_LIKE_CODE = re.compile(r"[=<>]|\w\(|^(if|elif|else)\b.*:", re.MULTILINE)


def problem_parts(document: str, scenario: str, history: str, question: str) -> dict[str, list[str]]:
    parts = {
        "document": list(_document_sentences(document)),
        "scenario": split_sentences(scenario),
        "history": [line.strip() for line in history.splitlines() if line.strip()],
        "question": [" ".join(question.split())],
    }
    return {name: sentences for name, sentences in parts.items() if any(sentences)}


@lru_cache(32)
def _document_sentences(document: str) -> tuple[str, ...]:
    """Cached, since many problems share a document."""
    return tuple(split_sentences(document))


def lay_out_text(parts: Parts) -> str:
    return "\n".join(line for name, sentences in parts.items() for line in (PART_HEADINGS[name], *sentences))


def lay_out_numbered(parts: Parts) -> str:
    lines: list[str] = []
    for headings, (name, sentences) in enumerate(parts.items()):
        first = len(lines) - headings + 1
        lines += [PART_HEADINGS[name], *(f"{n}. {sentence}" for n, sentence in enumerate(sentences, first))]
    return "\n".join(lines)


def lay_out_code(parts: Parts, codes: Sequence[str | None]) -> str:
    remaining = iter(codes)
    blocks: list[Block] = []
    for name, sentences in parts.items():
        blocks += [
            Block(PART_HEADINGS[name]),
            *(Block(sentence, next(remaining) or "") for sentence in sentences),
        ]
    return join_blocks(blocks)


def write_numbered_code(codes: Sequence[str]) -> str:
    return "\n".join(f"{number}. {code or 'pass'}" for number, code in enumerate(codes, 1))


def bare_code(reply: str) -> str:
    """A reply without its hidden reasoning, and without the prose around a fenced block."""
    pieces = re.split(r"(?m)^[ \t]*```\w*[ \t]*$", without_thinking(reply))
    outside_is_code = any(_LINE_NUMBER.match(line) for piece in pieces[::2] for line in piece.splitlines())
    return "\n".join(pieces if len(pieces) == 1 or outside_is_code else pieces[1::2]).strip()


def read_numbered_code(reply: str, sentences: Sequence[str], *, truncated: bool) -> list[str | None]:
    """The code for each sentence: empty if it needs none, and None if it is missing or garbled."""
    found: dict[int, list[str]] = {}
    lines: list[str] = []
    for line in bare_code(reply).splitlines():
        if number := _LINE_NUMBER.match(line):
            # A number that comes again belongs to a problem that the model went on to invent.
            lines = [] if int(number[1]) in found else found.setdefault(int(number[1]), [])
            line = line[number.end() :]
        if line.strip() and not line.lstrip().startswith("#"):
            lines.append(line.rstrip())
    if truncated:
        lines.clear()
    return [_tidy_code(found.get(number, []), sentence) for number, sentence in enumerate(sentences, 1)]


def _tidy_code(lines: list[str], sentence: str) -> str | None:
    if not lines:
        return None
    first = lines[0].strip().strip("`")
    statement = remove_comments(first)
    if statement == "pass":
        return ""
    rest = [line for line in lines[1:] if line[0].isspace() or _LOOKS_LIKE_CODE.search(line)]
    # Some models line up the rest of a statement under its first word, not under the number.
    margin = min((len(line) - len(line.lstrip()) for line in rest), default=0)
    if statement.endswith(":") and rest and len(rest[0]) - len(rest[0].lstrip()) == margin:
        margin = 0
    code = "\n".join([first, *(line[margin:] for line in rest)])
    return code if first != sentence and _LOOKS_LIKE_CODE.search(code) else None
