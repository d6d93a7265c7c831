"""The lines of text and the table rows on one page of a PDF, in the order in which they are read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pdfplumber.page import Page
from pdfplumber.table import Table

from ._markdown import write_raised

MARKER = re.compile(
    r"(?:-|\(?(?:\d{1,3}|[a-zA-Z]|[ivxIVX]{2,6})[.)]|\d{1,3}(?:\.\d{1,3}){1,5}\.?(?= [A-Z(]|$))(?: |$)"
)
# Word's bullets come from symbol fonts, whose characters are in the private range.
_BULLET = re.compile(r"^(?:[•◦▪‣●○■·\uf000-\uf0ff]|\(cid:127\)) ?")
_MARGIN_SHARE = 0.09
_WORDS_ON_A_STAMP = 15
_MOST_RULED_LINES = 2_000


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def holds(self, other: "Box") -> bool:
        across, down = (other.left + other.right) / 2, (other.top + other.bottom) / 2
        return self.left <= across < self.right and self.top <= down < self.bottom


class Word(NamedTuple):
    text: str
    box: Box
    size: float


class Cell(NamedTuple):
    text: str
    left: float
    right: float


@dataclass(frozen=True)
class Line:
    """Positions are in points from the top left of the page. A line of running text has one cell."""

    cells: list[Cell]
    top: float
    bottom: float
    size: float = 0
    first_word_width: float = 0
    in_margin: bool = False
    is_ruled: bool = False

    @property
    def text(self) -> str:
        return " ".join(cell.text for cell in self.cells)

    @property
    def left(self) -> float:
        return self.cells[0].left

    @property
    def right(self) -> float:
        return self.cells[-1].right

    @property
    def is_row(self) -> bool:
        return len(self.cells) > 1


def is_scan(page: Page) -> bool:
    """Whether the page is mostly a picture, with no more text than a scanner stamps on it."""
    covered = sum(image["width"] * image["height"] for image in page.images)
    return covered > page.width * page.height / 2 and len(page.extract_words()) < _WORDS_ON_A_STAMP


def page_lines(page: Page) -> list[Line]:
    # The order in which text is drawn follows a page's columns, which the order of heights would mix.
    found = page.extract_words(use_text_flow=True, extra_attrs=["size"], x_tolerance_ratio=0.15)
    words = [
        Word(word["text"], Box(word["x0"], word["top"], word["x1"], word["bottom"]), round(word["size"], 1))
        for word in found
        if word["upright"]
    ]
    tables = page.find_tables() if len(page.edges) <= _MOST_RULED_LINES else []
    ruled: list[Line] = []
    for table in tables:
        box = Box(*table.bbox)
        rows = list(_table_rows(table, [word for word in words if box.holds(word.box)]))
        if len(rows) > 1 and rows[0].is_row:  # Anything less is a box around some text.
            ruled += rows
            words = [word for word in words if not box.holds(word.box)]
    # Browsers draw a bullet as a small shape, and not as a character.
    shapes = [shape for shape in page.curves + page.rects if 1 < shape["width"] < 7 > shape["height"] > 1]
    bullets = [
        Box(shape["x0"], shape["top"], shape["x1"], shape["bottom"]) for shape in shapes[:_MOST_RULED_LINES]
    ]
    lines = [_line(group, bullets, page.height) for group in _group_lines(words)]
    for row in ruled:
        below = (
            at
            for at, line in enumerate(lines)
            if line.top > row.top and line.right > row.left and not line.in_margin
        )
        lines.insert(next(below, len(lines)), row)
    return [line for line in lines if line.text.strip()]


def _group_lines(words: list[Word]) -> list[list[Word]]:
    lines: list[list[Word]] = []
    for word in words:
        # A list's numbers may be drawn before or after all its text.
        earlier = (
            line for line in reversed(lines[-100:]) if _is_level(line[0], word) and _are_marked(line, word)
        )
        line = lines[-1] if lines and _is_level(lines[-1][-1], word) else next(earlier, None)
        if line is None:
            lines.append([word])
        else:
            line.append(word)
    return [sorted(line, key=lambda word: word.box.left) for line in lines]


def _is_level(one: Word, other: Word) -> bool:
    overlap = min(one.box.bottom, other.box.bottom) - max(one.box.top, other.box.top)
    return overlap > min(one.size, other.size) * 0.4


def _are_marked(line: list[Word], word: Word) -> bool:
    """Whether `word` is the marker of `line`, or `line` is nothing but the marker of `word`."""
    marker, text = (word, line[0]) if word.box.left < line[0].box.left else (line[-1], word)
    is_near = text.box.left - marker.box.right < 4 * text.size and (marker is word or len(line) == 1)
    return is_near and bool(MARKER.fullmatch(_BULLET.sub("-", marker.text)))


def _line(words: list[Word], bullets: list[Box], page_height: float) -> Line:
    main, first = max(words, key=lambda word: (word.size, len(word.text))), words[0].box
    size = max(words, key=lambda word: len(word.text)).size
    cells: list[Cell] = []
    before = Box(first.left - 2 * size, first.top, first.left, first.bottom)
    if bullet := next(filter(before.holds, bullets), None):
        cells.append(Cell("-", bullet.left, bullet.left))
    for word in words:
        is_raised = word.size < main.size * 0.9 and word.box.bottom < main.box.bottom - main.size / 4
        text = write_raised(word.text) if is_raised else word.text
        gap = word.box.left - cells[-1].right if cells else 0
        if not cells:
            cells.append(Cell(_BULLET.sub("- ", text).strip(), word.box.left, word.box.right))
        elif gap > 1.5 * size and not (len(cells) == 1 and MARKER.fullmatch(cells[0].text)):
            cells.append(Cell(text, word.box.left, word.box.right))
        else:
            space = " " if gap > size * 0.12 else ""
            cells[-1] = Cell(cells[-1].text + space + text, cells[-1].left, word.box.right)
    top, bottom = main.box.top, main.box.bottom
    in_margin = min(bottom, page_height - top) < page_height * _MARGIN_SHARE
    return Line(cells, top, bottom, size, first.right - first.left, in_margin)


def _table_rows(table: Table, words: list[Word]) -> Iterator[Line]:
    """A merged cell is repeated wherever it reaches, so that each row can be read alone."""
    boxes = [Box(*cell) for cell in table.cells]
    texts = {
        box: " ".join(
            _line(line, [], 0).text for line in _group_lines([w for w in words if box.holds(w.box)])
        )
        for box in boxes
    }
    # Padding and shading make cells without text, which are no rows or columns of their own.
    filled = [box for box in boxes if texts[box]]
    lefts = sorted({box.left for box in filled})
    for top in sorted({box.top for box in filled}):
        crossing = [box for box in filled if box.top <= top < box.bottom]
        row = [next((box for box in crossing if box.left <= left < box.right), None) for left in lefts]
        if len(crossing) == 1:  # A cell that has a row to itself is a title.
            row = [box if box and box.left == left else None for box, left in zip(row, lefts, strict=True)]
        cells = [
            Cell(texts[box] if box else "", left, right)
            for box, left, right in zip(row, lefts, [*lefts[1:], table.bbox[2]], strict=True)
        ]
        yield Line(cells, top, min(box.bottom for box in crossing), is_ruled=True)
