"""The steps from a problem to its code, around the calls to the translator."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from ..logic import remove_comments
from ..logic.listing import is_code_name
from ..replies.text import without_thinking
from ..tasks import split_sections
from ..tasks.listing import PART_HEADINGS, split_blocks
from .layout import Parts, lay_out_code, lay_out_numbered, lay_out_text

SPARE_REPLY_TOKENS = 96
REPLY_TOKENS_PER_BYTE = {"aligned": 0.6, "rewrite": 1.0}
# GPT-3.5, among others, refuses a request that allows a longer reply.
MOST_REPLY_TOKENS = 4096

_PART_NAMES = {heading: name for name, heading in PART_HEADINGS.items()}
_LINE_NUMBER = re.compile(r" {0,3}\**(\d{1,5})[.):]\**(?: +|$|(?=[A-Za-z_]))")
_LOOKS_LIKE_CODE = re.compile(r"[=<>]|\w\(|^(if|elif|else)\b.*:", re.MULTILINE)
_STRING_LITERAL = re.compile(r'"[^"\n]*"|\'[^\'\n]*\'')
_NAME_AND_USE = re.compile(
    r"""(?<![\w.])(?P<name>[^\W\d]\w*)
        (?: \s*(?P<called>\()(?!\))
          | \s*(?P<assigned>=)(?!=)
          | \s*(?:[<>]=?|[=!]=)\s*(?P<number>\d)
          | \s*(?:[=!]=|(?:not\s+)?in\b)\s*(?P<values>\[[^\[\]\n]{0,400}\]|"[^"\n]*"|'[^'\n]*')
        )?
      | "[^"\n]*" | '[^'\n]*' | \#.*""",
    re.VERBOSE,
)


@lru_cache(32)
def document_sections(document: str) -> list[Parts]:
    """Cached, as are the other steps that every problem about one document repeats."""
    return [{"document": section} for section in split_sections(document) if section]


def case_of(parts: Parts) -> Parts:
    return {name: sentences for name, sentences in parts.items() if name != "document"}


def lay_out_source(parts: Parts, style: str, rule_codes: Sequence[str | None] | None = None) -> str:
    """What the translator is shown. A case whose rules have their code already opens with its variables."""
    shown = lay_out_text(parts) if style == "rewrite" else lay_out_numbered(parts)
    return shown if rule_codes is None else f"{_variables(tuple(rule_codes))}\n{shown}"


def translation_cap(text: str, style: str) -> int:
    """The cap on a translation's tokens. A reply far longer than its source is repeating itself."""
    return min(SPARE_REPLY_TOKENS + int(len(text.encode()) * REPLY_TOKENS_PER_BYTE[style]), MOST_REPLY_TOKENS)


def assembled(parts: Parts, style: str, pieces: Sequence[Any]) -> dict[str, Any]:
    """A problem's `code`, its `gaps`, and the first status of its translated `pieces` that was not "ok"."""
    status = next((piece.status for piece in pieces if piece.status != "ok"), "ok")
    codes = [code for piece in pieces for code in piece.codes]
    code = bare_code(pieces[0].code) if style == "rewrite" else lay_out_code(parts, codes)
    status = "empty" if status == "ok" and not code else status
    return {"code": code, "gaps": codes.count(None), "translation_status": status}


def translator_demos(listing: str, style: str, by_document: bool) -> tuple[dict[str, str], dict[str, str]]:
    """A problem written as commented code, as demonstrations of translating its rules and its remainder."""
    parts: dict[str, list[str]] = {}
    codes: list[str] = []
    sentences: list[str] = []
    for block in split_blocks(listing):
        if block.sentence in _PART_NAMES:
            sentences = parts.setdefault(_PART_NAMES[block.sentence], [])
        else:
            sentences.append(block.sentence)
            codes.append(block.code)
    if style == "rewrite" or not by_document:
        code = lay_out_code(parts, codes) if style == "rewrite" else _numbered(codes)
        return {}, {"nl": lay_out_source(parts, style), "code": code}
    rules = parts.get("document", [])
    rule_codes, case_codes = codes[: len(rules)], codes[len(rules) :]
    return (
        {"nl": lay_out_source({"document": rules}, style), "code": _numbered(rule_codes)},
        {"nl": lay_out_source(case_of(parts), style, rule_codes), "code": _numbered(case_codes)},
    )


@lru_cache(32)
def _variables(codes: tuple[str | None, ...]) -> str:
    """The rules' inputs, each with the kind of value that it is compared with, and their outcomes."""
    hints: dict[str, dict[str, None]] = {}
    outcomes: dict[str, None] = {}
    for use in _NAME_AND_USE.finditer("\n".join(filter(None, codes))):
        # A function such as `max(` is no fact to ask for, and neither is a word such as `true` or `AND`.
        if not use["name"] or use["called"] or not is_code_name(use["name"]):
            continue
        if use["assigned"]:
            outcomes[use["name"]] = None
        seen = ["number"] if use["number"] else _STRING_LITERAL.findall(use["values"] or "")
        hints.setdefault(use["name"], {}).update(dict.fromkeys(seen))
    described = {name: f"{name} ({' or '.join(hint)})" if hint else name for name, hint in hints.items()}
    inputs = [described[name] for name in described if name not in outcomes]
    return f"Inputs: {', '.join(inputs) or 'none'}\nOutcomes: {', '.join(outcomes) or 'none'}"


def _numbered(codes: Sequence[str]) -> str:
    return "\n".join(f"{number}. {code or 'pass'}" for number, code in enumerate(codes, 1))


def bare_code(reply: str) -> str:
    """A reply without its hidden reasoning, and without the prose around a fenced block."""
    pieces = re.split(r"(?m)^[ \t]*```\w*[ \t]*$", without_thinking(reply))
    outside_is_code = any(_LINE_NUMBER.match(line) for piece in pieces[::2] for line in piece.splitlines())
    return "\n".join(pieces if len(pieces) == 1 or outside_is_code else pieces[1::2]).strip()


@lru_cache(256)
def read_numbered_code(reply: str, sentences: tuple[str, ...], status: str) -> list[str | None]:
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
    if status == "truncated":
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
