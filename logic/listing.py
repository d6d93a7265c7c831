"""Tokens and statements of generated code, read leniently because the code need not be valid Python."""

import keyword
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..tasks.listing import PART_HEADINGS, split_blocks

# A quote opens a string only if the line closes it, and an apostrophe inside a word is part of the word.
CODE_TOKEN = re.compile(
    r"""(?P<comment>\#.*)
    |(?P<string>(?<!\\)"(?:[^"\\\n]|\\.)*" | (?<![\w\\])'(?:[^'\\\n]|\\.|(?<=\w)'(?=\w))*'(?!\w))
    |(?P<date>\d++(?:\.\d++)?(?:[-–/]\d++(?:\.\d++)?){1,2}\b)  # or a range, a month or a fraction
    |(?P<number>(?:\d{1,3}(?:,\d\d){0,3}(?:,\d{3}){1,9}|\d++(?:_\d{3})*+)(?:\.\d++)?[^\W_]*+\b)
    |(?P<word>\w+(?:['’]\w+)*)
    |(?P<sign>=>|->|&&|\|\||//|\*\*|[-+*/<>=!]=|\S)""",
    re.VERBOSE,
)
QUESTION_NAME = "question"
BRANCH_WORDS = ("if", "elif", "else")
LOOSE_KEYWORDS = {
    **{word: word for word in (*BRANCH_WORDS, "and", "or", "not", "in", "is")},
    **{"true": "True", "false": "False", "none": "None", "null": "None", "unknown": "None"},
}
_SHORT_DECIMAL = re.compile(r"(?<![\w.$£€])\d{1,4}\.\d\d?(?![\w.])")
_BRACKET_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_OUR_PARTS = {heading: part for part, heading in PART_HEADINGS.items()}
_PAPER_PARTS = {"Question": "scenario", "Conversation history": "history", "Document": "document"}
_ANSWER_MARK = "answers the question"


@dataclass(frozen=True)
class CodeLine:
    """One statement or branch header, which may have been written over several lines.

    `block` indexes the listing's sentences. `marks_answer` is the paper's way to name the variable asked
    about: a trailing comment that says so.
    """

    text: str
    tokens: tuple[str, ...]
    indent: int
    block: int
    marks_answer: bool = False

    @property
    def opens_body(self) -> bool:
        return self.tokens[0] in BRANCH_WORDS or self.tokens[-1] == ":"


@dataclass(frozen=True)
class Listing:
    """`parts` gives the section of each sentence: a key of `PART_HEADINGS`, or "" without headings."""

    sentences: list[str]
    parts: list[str]
    lines: list[CodeLine]

    @cached_property
    def _decimals(self) -> set[str]:
        return set(_SHORT_DECIMAL.findall("\n".join(line.text for line in self.lines)))

    def may_be_version(self, literal: str) -> bool:
        """3.10 is below 3.9, but version 3.10 is above it. Only such a final zero sets a version apart."""
        number = literal.strip("\"'")
        if number not in self._decimals or not re.fullmatch(r"\d+\.[1-9]0", number):
            return False
        return any(f"{number[:-2]}{last}" in self._decimals for last in range(int(number[-2]), 10))

    def states_facts(self, block: int) -> bool:
        return self.parts[block] in ("scenario", "history", "question")

    def lacks_body(self, index: int) -> bool:
        line, following = self.lines[index], self.lines[index + 1 : index + 2]
        return line.opens_body and not (following and following[0].indent > line.indent)


def is_code_name(token: str) -> bool:
    match = CODE_TOKEN.match(token)
    is_word = match is not None and match.lastgroup == "word"
    return is_word and not keyword.iskeyword(token) and token.lower() not in LOOSE_KEYWORDS


def outside_brackets(tokens: Sequence[str]) -> Iterator[tuple[int, str]]:
    depth = 0
    for index, token in enumerate(tokens):
        depth = max(0, depth + _BRACKET_DEPTH.get(token, 0))
        if depth == 0:
            yield index, token


def read_listing(code: str) -> Listing:
    blocks = split_blocks(code)
    lines = [part for line in _joined_lines([block.code for block in blocks]) for part in _split_line(line)]
    sentences = [block.sentence for block in blocks]
    marked_blocks = {line.block for line in lines if line.marks_answer}
    return Listing(sentences, _parts_of_sentences(sentences, marked_blocks), lines)


def _parts_of_sentences(sentences: list[str], marked_blocks: set[int]) -> list[str]:
    # Our listings start with the rules. The paper's start with "Question:", which holds the scenario too.
    ours = bool(_OUR_PARTS.keys() & set(sentences[1:])) or PART_HEADINGS["document"] in sentences
    part, parts = "", []
    for index, sentence in enumerate(sentences):
        part = _OUR_PARTS.get(sentence, part) if ours else _PAPER_PARTS.get(sentence.split(":")[0], part)
        parts.append(part)
        if index in marked_blocks and part == "scenario" and not ours:
            part = "document"
    return parts


def _joined_lines(codes: list[str]) -> list[CodeLine]:
    """The lines without comments, with their continuations joined to them. They have no tokens yet."""
    lines: list[CodeLine] = []
    depth, last = 0, ""
    for block, code in enumerate(codes):
        for line in code.splitlines():
            matches = list(CODE_TOKEN.finditer(line))
            comment = matches.pop()[0] if matches and matches[-1].lastgroup == "comment" else ""
            tokens = [match[0] for match in matches]
            if not tokens or tokens[0] == "`":
                continue
            text = line[: matches[-1].end()].strip().removesuffix("\\")
            if lines and _continues(last, tokens, depth):
                lines[-1] = replace(lines[-1], text=f"{lines[-1].text} {text}")
            else:
                indent, depth = len(line[: matches[0].start()].expandtabs(4)), 0
                lines.append(CodeLine(text, (), indent, block, _ANSWER_MARK in comment.lower()))
            depth += sum(_BRACKET_DEPTH.get(token, 0) for token in tokens)
            last = tokens[-1]
    return lines


def _continues(last: str, tokens: list[str], depth: int) -> bool:
    # An unclosed bracket must not swallow the statements after it.
    if tokens[0] in BRANCH_WORDS or any(token == "=" for _, token in outside_brackets(tokens[:2])):
        return False
    if last in ("\\", "and", "or") or tokens[0] in ("and", "or"):
        return True
    return depth > 0 and (last in ("(", "[", "{", ",") or tokens[0] in (")", "]", "}"))


def _split_line(line: CodeLine) -> Iterator[CodeLine]:
    """`if a: b = 1; c = 2` becomes a header and two statements indented under it."""
    matches = list(CODE_TOKEN.finditer(line.text))
    tokens = [LOOSE_KEYWORDS.get(match[0].lower(), match[0]) for match in matches]
    start, indent = 0, line.indent
    for index, token in [*outside_brackets(tokens), (len(tokens), ";")]:
        ends_header = token in (":", "then") and tokens[start] in BRANCH_WORDS
        both_assign = tokens[start + 1 : start + 2] == tokens[index + 2 : index + 3] == ["="]
        if token == ";" or ends_header or (token == "," and both_assign):
            if index > start:
                written = line.text[matches[start].start() : matches[index - 1].end()]
                yield replace(line, text=written, tokens=tuple(tokens[start:index]), indent=indent)
            start, indent = index + 1, indent + ends_header
