"""Read a PDF as Markdown. It holds only positioned text, so paragraphs are told from the layout."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path

import pdfplumber

from ..support import InputError
from ..tables.text import MAX_CELL_CHARACTERS, check_limit
from . import markdown
from .markdown import GAP
from .pdf_page import MARKER, Box, Line, page_lines

_PAGE_NUMBER = re.compile(r"(?i)[-– ]*(?:page )?\d{1,4}(?: ?(?:of|/) ?\d{1,4})?[-– ]*")
_PAGE_COUNTER = re.compile(r"(?i)page \d+|\d+ ?(?:of|/) ?\d+$|(?<=\| )\d+$")
_LINES_COMPARED = 4
_MAX_PAGES = 300

# Without a handler, pdfminer's remarks on each oddity of a file would reach the terminal.
logging.getLogger("pdfminer").addHandler(logging.NullHandler())


def read_pdf(path: Path) -> str:
    pages, size = [], 0
    with pdfplumber.open(path) as pdf:
        check_limit(path, len(pdf.pages), _MAX_PAGES, "pages")
        for page in pdf.pages:
            is_numbered = any(line.had_number for lines in pages[-1:] for line in lines)
            pages.append(page_lines(page, after_numbered_lines=is_numbered))
            page.close()
            size += sum(len(line.text) for line in pages[-1])
            check_limit(path, size, MAX_CELL_CHARACTERS, "or more characters")
    if all(GAP.fullmatch(line.text) for lines in pages for line in lines):
        raise InputError(
            f"{path} has no text, so it is probably a scan. Run text recognition (OCR) on it first."
        )
    return "".join(_write_lines(_without_margins(pages))).strip()


def _without_margins(pages: list[list[Line]]) -> list[Line]:
    """Drop page numbers, and keep only the first copy of a running header or footer."""

    def key(line: Line) -> tuple[str, int]:
        return _PAGE_COUNTER.sub("", " | ".join(cell.text for cell in line.cells)), round(line.top / 4)

    copies = Counter(key(line) for lines in pages for line in lines if line.in_margin)
    kept = []
    for lines in pages:
        for line in lines:
            is_running = line.in_margin and copies[key(line)] > max(1, (len(pages) - 1) // 2)
            if line.in_margin and _PAGE_NUMBER.fullmatch(line.text):
                continue
            if not is_running:
                kept.append(line)
            elif lines is pages[0] and line.top <= lines[0].top:
                kept.insert(0, line)
    return kept


def _write_lines(lines: list[Line]) -> Iterator[str]:
    sizes = Counter[float]()
    for line in lines:
        sizes[line.size] += len(line.text)
    body_size = max(sizes, key=sizes.__getitem__, default=0)
    indents: list[float] = []
    for is_table, run in groupby(_paragraphs(lines), key=lambda block: block[0].is_row):
        if is_table:
            yield "\n\n" + _write_table([block[0] for block in run])
            indents = []
            continue
        for block in run:
            first, text = block[0], _joined(block)
            if first.size > body_size * 1.12 and len(text) < 200:
                yield f"\n\n## {text}"
                indents = []
            elif MARKER.match(text):
                gap = "\n" if indents else "\n\n"
                indents = [left for left in indents if left < first.left - first.size] + [first.left]
                yield f"{gap}{'   ' * (len(indents) - 1)}{text}"
            else:
                yield f"\n\n{text}"
                indents = []


def _paragraphs(lines: list[Line]) -> Iterator[list[Line]]:
    # The space between the lines of a paragraph is the least that is common, even if they are double-spaced.
    gaps = sorted(b.top - a.bottom for a, b in pairwise(lines) if b.top > a.bottom - 2)
    leading = gaps[len(gaps) // 5] if gaps else 0
    block: list[Line] = []
    for index, line in enumerate(lines):
        near = lines[max(0, index - _LINES_COMPARED) : index + _LINES_COMPARED]
        if block and not _is_wrapped(block, line, near, leading):
            yield block
            block = []
        block.append(line)
    if block:
        yield block


def _is_wrapped(block: list[Line], line: Line, near: list[Line], leading: float) -> bool:
    """Whether `line` goes on with the paragraph in `block`."""
    above = block[-1]
    if above.is_row or line.is_row or abs(above.size - line.size) > 0.5:
        return False
    is_unfinished = not above.text.endswith((".", ":", ";", "?", "!"))
    is_item, opens_item = MARKER.match(block[0].text), MARKER.match(line.text)
    goes_on = is_unfinished and line.text[0].islower() and not opens_item
    if line.top < above.top:  # A new page or column.
        return goes_on
    if line.top - above.bottom > leading + line.size / 3:
        return False
    edge = max(other.right for other in near if other.left < above.right and other.size == above.size)
    is_full = above.right + line.first_word_width + line.size > edge and len(above.text) > 30
    if opens_item:  # "... under the age of / 18. Others ..." is no list.
        is_number_in_text = line.text[0].isdigit() and line.left <= above.left + 1 and not is_item
        return is_full and is_unfinished and is_number_in_text
    if is_item and line.left < block[0].left + 1:
        return goes_on and is_full
    return is_full or goes_on


def _joined(block: list[Line]) -> str:
    text = "\n".join(line.text for line in block)
    return re.sub(r"\xad\n?|(?<=\w[-‐])\n", "", text).replace("\n", " ")


def _write_table(rows: list[Line]) -> str:
    """Without ruled lines an empty cell leaves no trace, so cells are put under those of the fullest row."""
    columns = max((row.cells for row in rows), key=len)

    def column_of(cell: Box) -> int:
        overlaps = [min(cell.right, column.right) - max(cell.left, column.left) for column in columns]
        return overlaps.index(max(overlaps))

    def texts(row: Line) -> list[str]:
        by_column = {column_of(cell): cell.text for cell in row.cells}
        if row.is_ruled or len(by_column) < len(row.cells):
            return [cell.text for cell in row.cells]
        return [by_column.get(column, "") for column in range(len(columns))]

    return markdown.table(list(map(texts, rows))) if len(rows) > 1 else markdown.row(texts(rows[0]))
