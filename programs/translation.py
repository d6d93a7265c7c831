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


class Translation:
    """A problem's `code`, put together from the translator's predictions.

    `gaps` counts sentences whose line was missing or garbled. `status` is the first that was not "ok".
    """

    def __init__(self, parts: Parts, style: str) -> None:
        self.code, self.gaps, self.status = "", 0, "ok"
        self._parts, self._style = parts, style
        self._sections: Sequence[list[str]] | None = None
        self._codes: list[str | None] = []

    def sections_of(self, document: str) -> list[str]:
        """The translator's input for each section, if the document is to be translated by itself."""
        self._sections = document_sections(document)
        return [lay_out_numbered({"document": section}) for section in self._sections]

    def add_rules(self, predictions: Sequence[Any]) -> None:
        for section, made in zip(self._sections or (), predictions, strict=True):
            self._add(made, section)

    def remainder(self) -> str:
        """The translator's input for all that has no code yet."""
        if self._style == "rewrite":
            return lay_out_text(self._parts)
        if self._sections is None:
            return lay_out_numbered(self._parts)
        return lay_out_case(self._parts, "\n".join(filter(None, self._codes)))

    def finish(self, made: Any) -> None:
        if self._style == "rewrite":
            self.code = bare_code(made.code)
            self.status = "empty" if made.status == "ok" and not self.code else made.status
            return
        self._add(made, [sentence for part in self._parts.values() for sentence in part][len(self._codes) :])
        self.code, self.gaps = lay_out_code(self._parts, self._codes), self._codes.count(None)

    def _add(self, made: Any, sentences: Sequence[str]) -> None:
        self._codes += read_numbered_code(made.code, tuple(sentences), truncated=made.status == "truncated")
        self.status = made.status if self.status == "ok" else self.status


@lru_cache(32)
def document_sections(document: str) -> list[list[str]]:
    """Cached, as are the other steps that every problem about one document repeats."""
    return [section for section in split_sections(document) if section]


def translation_cap(text: str, style: str) -> int:
    """The cap on a translation's tokens. A reply far longer than its source is repeating itself."""
    return min(SPARE_REPLY_TOKENS + int(len(text.encode()) * REPLY_TOKENS_PER_BYTE[style]), MOST_REPLY_TOKENS)


def lay_out_case(parts: Parts, document_code: str) -> str:
    case = {name: sentences for name, sentences in parts.items() if name != "document"}
    return f"{describe_variables(document_code)}\n{lay_out_numbered(case)}"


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
    if style == "rewrite":
        return {}, {"nl": lay_out_text(parts), "code": lay_out_code(parts, codes)}
    if not by_document:
        return {}, {"nl": lay_out_numbered(parts), "code": write_numbered_code(codes)}
    rules = parts.get("document", [])
    rule_codes, case_codes = codes[: len(rules)], codes[len(rules) :]
    return (
        {"nl": lay_out_numbered({"document": rules}), "code": write_numbered_code(rule_codes)},
        {"nl": lay_out_case(parts, "\n".join(rule_codes)), "code": write_numbered_code(case_codes)},
    )


@lru_cache(32)
def describe_variables(code: str) -> str:
    """The rules' inputs, each with the kind of value that it is compared with, and their outcomes."""
    hints: dict[str, dict[str, None]] = {}
    outcomes: dict[str, None] = {}
    for use in _NAME_AND_USE.finditer(code):
        # A function such as `max(` is no fact to ask for, and neither is a word such as `true` or `AND`.
        if not use["name"] or use["called"] or not is_code_name(use["name"]):
            continue
        if use["assigned"]:
            outcomes[use["name"]] = None
        seen = ["number"] if use["number"] else _STRING_LITERAL.findall(use["values"] or "")
        hints.setdefault(use["name"], {}).update(dict.fromkeys(seen))
    inputs = [
        f"{name} ({' or '.join(hint)})" if hint else name
        for name, hint in hints.items()
        if name not in outcomes
    ]
    return f"Inputs: {', '.join(inputs) or 'none'}\nOutcomes: {', '.join(outcomes) or 'none'}"


def write_numbered_code(codes: Sequence[str]) -> str:
    return "\n".join(f"{number}. {code or 'pass'}" for number, code in enumerate(codes, 1))


def bare_code(reply: str) -> str:
    """A reply without its hidden reasoning, and without the prose around a fenced block."""
    pieces = re.split(r"(?m)^[ \t]*```\w*[ \t]*$", without_thinking(reply))
    outside_is_code = any(_LINE_NUMBER.match(line) for piece in pieces[::2] for line in piece.splitlines())
    return "\n".join(pieces if len(pieces) == 1 or outside_is_code else pieces[1::2]).strip()


@lru_cache(256)
def read_numbered_code(reply: str, sentences: tuple[str, ...], *, truncated: bool) -> list[str | None]:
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
