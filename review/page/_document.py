"""A document laid out for the page: its sentences in headings, paragraphs, lists and tables."""

import re
from dataclasses import dataclass

from ..findings import Coverage, Sentence, absent_figures

_BULLET = re.compile(r"[-*+–—•◦▪‣●○■·]")
_CELL_BORDER = re.compile(r"(?<!\\)\||\t")


@dataclass(frozen=True)
class ShownSentence:
    """`cells` has one text, unless it is a row of a table. `gap` says what the policy lacks of it."""

    index: int
    line: int
    cells: list[str]
    code_line: int | None
    gap: str


@dataclass(frozen=True)
class Block:
    """`kind` is that of its first sentence. An item of a list has a `marker`, and may be indented."""

    kind: str
    sentences: list[ShownSentence]
    marker: str = ""
    is_indented: bool = False


def document_blocks(coverage: Coverage) -> list[Block]:
    lines, absent = coverage.document.lines, absent_figures(coverage)
    gaps = {s: f"The code has no {' or '.join(f.written for f in found)}." for s, found in absent.items()}
    gaps |= dict.fromkeys(coverage.unquoted_rules, "No code quotes this sentence.")
    blocks: list[Block] = []
    previous = None
    for sentence in coverage.document.sentences:
        line = lines[sentence.line - 1]
        if previous is None or not _goes_on(blocks[-1], previous, sentence, lines):
            marker = sentence.text.removesuffix(sentence.bare).strip() if sentence.kind == "item" else ""
            blocks.append(Block(sentence.kind, [], _BULLET.sub("•", marker), line.startswith(("  ", "\t"))))
        cells = _cells(line) if sentence.kind == "row" else [sentence.bare]
        quotations = coverage.quoted.get(sentence.index)
        code_line = quotations[0].comment.code_line if quotations else None
        is_repeated = sentence.kind == "row" and previous and previous.line == sentence.line
        if not is_repeated and re.sub(r"[-=:\s]", "", "".join(cells)):
            shown = ShownSentence(sentence.index, sentence.line, cells, code_line, gaps.get(sentence, ""))
            blocks[-1].sentences.append(shown)
        previous = sentence
    return [block for block in blocks if block.sentences]


def _goes_on(block: Block, previous: Sentence, sentence: Sentence, lines: list[str]) -> bool:
    if sentence.kind == "row":
        return block.kind == "row" and sentence.line <= previous.line + 1
    starts_line = sentence.text.split()[:3] == lines[sentence.line - 1].split()[:3]
    return sentence.kind == "text" and block.kind in ("text", "item") and not starts_line


def _cells(line: str) -> list[str]:
    cells = _CELL_BORDER.split(line.strip().removeprefix("|").removesuffix("|"))
    return [cell.strip().replace("\\|", "|") for cell in cells]
