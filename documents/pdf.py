"""Read a PDF as Markdown. It holds only positioned text, so paragraphs are told from the layout.

Each page becomes lines and table rows, in the order in which they are read. Those then become paragraphs.
"""

import logging
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

import pdfplumber
from pdfminer.encodingdb import EncodingDB
from pdfplumber.page import Page
from pdfplumber.table import Table
from pdfplumber.utils.text import extract_words

from ..support import InputError
from ..tables.text import MAX_CELL_CHARACTERS, check_limit
from . import markdown
from .markdown import GAP, ICON_POINTS, gap

# Without a handler, pdfminer's remarks on each oddity of a file would reach the terminal.
logging.getLogger("pdfminer").addHandler(logging.NullHandler())

_PAGE_NUMBER = re.compile(r"(?i)[-– ]*(?:page )?\d{1,4}(?: ?(?:of|/) ?\d{1,4})?[-– ]*")
_PAGE_COUNTER = re.compile(r"(?i)page \d+|\d+ ?(?:of|/) ?\d+$|(?<=\| )\d+$")
_LINES_COMPARED = 4
_MAX_PAGES = 300
_MARKER = re.compile(
    r"(?:-|\(?(?:\d{1,3}|[a-zA-Z]|[ivxIVX]{2,6})[.)]|\d{1,3}(?:\.\d{1,3}){1,5}\.?(?= [A-Z(]|$))(?: |$)"
)
# Some bullets come from fonts that do not name their signs.
_BULLET = re.compile(r"^(?:[•◦▪‣●○■·⬤⚫⧫◆❖➢➤⮚\ue000-\uf8ff]|\(cid:127\)) ?")
_MARGIN_SHARE = 0.09
_WORDS_ON_A_STAMP = 15
_MOST_RULED_LINES = 2_000
_CURVES_IN_A_DRAWING = 100
_NARROWEST_COLUMN, _SMALLEST_WATERMARK = 12, 24
# What pdfminer gives for each code of a font that does not name its signs.
_STANDARD_CODES = {character: code for code, character in EncodingDB.std2unicode.items()}

Mark = dict[str, Any]  # A character, shape, picture or annotation, as pdfplumber gives it.


class Box(NamedTuple):
    """A rectangle, in points from the top left of the page. A word or a cell also has its text."""

    left: float
    top: float
    right: float
    bottom: float
    text: str = ""
    size: float = 0

    @classmethod
    def of(cls, mark: Mark, text: str = "", size: float = 0) -> "Box":
        return cls(mark["x0"], mark["top"], mark["x1"], mark["bottom"], text, size)

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def holds(self, other: "Box") -> bool:
        across, down = (other.left + other.right) / 2, (other.top + other.bottom) / 2
        return self.left <= across < self.right and self.top <= down < self.bottom


class Line(NamedTuple):
    """A row of a table, or a line of running text, which has one cell."""

    cells: list[Box]
    top: float
    bottom: float
    size: float = 0
    first_word_width: float = 0
    in_margin: bool = False
    is_ruled: bool = False
    had_number: bool = False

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


def read_pdf(path: Path) -> str:
    pages, size = [], 0
    with pdfplumber.open(path) as pdf:
        check_limit(path, len(pdf.pages), _MAX_PAGES, "pages")
        for page in pdf.pages:
            is_numbered = any(line.had_number for lines in pages[-1:] for line in lines)
            pages.append(_page_lines(page, after_numbered_lines=is_numbered))
            page.close()
            size += sum(len(line.text) for line in pages[-1])
            check_limit(path, size, MAX_CELL_CHARACTERS, "or more characters")
    if all(GAP.fullmatch(line.text) for lines in pages for line in lines):
        raise InputError(f"{path} has no text, so it is probably a scan. Run text recognition (OCR) on it.")
    return "".join(_write_lines(_without_margins(pages))).strip()


def _page_lines(page: Page, *, after_numbered_lines: bool) -> list[Line]:
    page = _upright(page)
    words = _words(page)
    for word in _other_marks(page, words):
        later = (at for at, other in enumerate(words) if _is_after(other, word))
        words.insert(next(later, len(words)), word)
    tables = page.find_tables() if len(page.edges) <= _MOST_RULED_LINES else []
    ruled: list[Line] = []
    for table in tables:
        box = Box(*table.bbox)
        inside = list(filter(box.holds, words))
        rows = list(_table_rows(table, inside + list(_drawn_signs(page, table, inside))))
        if len(rows) > 1 and rows[0].is_row:  # Anything less is a box around some text.
            ruled += rows
            words = [word for word in words if not box.holds(word)]
    # Browsers draw a bullet as a small shape, and not as a character.
    shapes = [shape for shape in page.curves + page.rects if 1 < shape["width"] < 7 > shape["height"] > 1]
    bullets = [Box.of(shape) for shape in shapes[:_MOST_RULED_LINES]]
    lines = _lines(words, bullets, page.height)
    if numbers := _line_numbers(words, page.height):
        bare = _lines([word for word in words if word not in numbers], bullets, page.height)
        if after_numbered_lines or _interrupt_sentences(numbers, bare):
            lines = [line._replace(had_number=True) for line in bare]
    for row in ruled:
        body = {at: line for at, line in enumerate(lines) if not line.in_margin}
        below = (at for at, line in body.items() if line.top > row.top and line.right > row.left)
        lines.insert(next(below, max(body) + 1 if body else len(lines)), row)
    return [line for line in lines if line.text.strip()]


def _angle(character: Mark) -> int:
    across, up = character["matrix"][:2]
    return round(math.degrees(math.atan2(up, across)) / 5) * 5 % 360


def _upright(page: Page) -> Page:
    """The page, turned so that most of its text runs from left to right."""
    angles = Counter(angle for angle in map(_angle, page.chars) if angle % 90 == 0)
    if not (turn := max(angles, key=angles.__getitem__, default=0)):
        return page
    page.page_obj.rotate = page.page_obj.attrs["Rotate"] = (page.rotation + turn) % 360
    return Page(page.pdf, page.page_obj, page.page_number)


def _words(page: Page) -> list[Box]:
    strokes: defaultdict[int, list[Box]] = defaultdict(list)
    for box in map(Box.of, page.lines + page.rects + page.curves):
        if box.height < 2:
            strokes[round((box.top + box.bottom) / 2)].append(box)
    crossed_out = [box for note in page.annots if _kind(note) == "StrikeOut" for box in _marked(note)]
    characters = []
    for character in _drawn_once([each for each in page.chars if _angle(each) == 0]):
        box, size = Box.of(character), character["height"]
        # An underline lies lower than this.
        heights = range(round(box.top + 0.35 * size), round(box.top + 0.68 * size) + 1)
        middle = (box.left + box.right) / 2
        is_struck = any(stroke.left <= middle <= stroke.right for at in heights for stroke in strokes[at])
        is_struck = is_struck or any(area.holds(box) for area in crossed_out)
        characters.append(character | {"text": _shown_text(character), "struck": is_struck})
    # The order in which text is drawn follows a page's columns, which the order of heights would mix.
    found = extract_words(
        characters, use_text_flow=True, extra_attrs=["size", "struck"], x_tolerance_ratio=0.15
    )
    texts = (markdown.struck(word["text"]) if word["struck"] else word["text"] for word in found)
    return [Box.of(word, text, round(word["size"], 1)) for text, word in zip(texts, found, strict=True)]


def _drawn_once(characters: list[Mark]) -> Iterator[Mark]:
    """Bold and shadows may be made by drawing a character again, a little to one side."""
    seen = set()
    for character in characters:
        step = max(round(0.3 * character["width"], 2), 0.1)
        glyph = character["text"], step
        across, down = character["x0"] // step, character["top"] // step
        if seen.isdisjoint(product([glyph], (across - 1, across, across + 1), (down - 1, down, down + 1))):
            seen.add((glyph, across, down))
            yield character


def _shown_text(character: Mark) -> str:
    text, font = character["text"], str(character["fontname"])
    # These four can only come from a font that names its signs.
    if not markdown.symbol_font(font) or text in "×÷¬µ":
        return text
    code = re.fullmatch(r"\(cid:(\d{1,3})\)", text)
    return markdown.symbols(chr(int(code[1])) if code else chr(_STANDARD_CODES.get(text, ord(text[0]))), font)


def _kind(note: Mark, field: str = "Subtype") -> str:
    return getattr(note["data"].get(field), "name", "")


def _marked(note: Mark) -> list[Box]:
    """The stretches of text that an annotation covers. Their corners are measured from the page's foot."""
    box, corners = Box.of(note), note["data"].get("QuadPoints") or []
    foot = box.top + max(note["data"]["Rect"][1::2])
    quads = [(corners[at : at + 8 : 2], corners[at + 1 : at + 8 : 2]) for at in range(0, len(corners), 8)]
    return [Box(min(xs), foot - max(ys), max(xs), foot - min(ys)) for xs, ys in quads] or [box]


def _other_marks(page: Page, words: list[Box]) -> Iterator[Box]:
    """What the page shows beside its upright text: form fields, and the marks for what cannot be read."""
    size = words[len(words) // 2].size if words else 10

    def mark(text: str, box: Box) -> Box:
        return box._replace(bottom=min(box.bottom, box.top + ICON_POINTS), text=text, size=size)

    def unread(what: str, box: Box) -> Box:
        return mark(gap(f"{what} on page {page.page_number}"), box)

    for note in page.annots:
        if _kind(note) == "Widget" and _kind(note, "AS"):
            yield mark(markdown.check_box(_kind(note, "AS") != "Off"), Box.of(note))
        elif _kind(note) == "FreeText" or (_kind(note) == "Widget" and note["data"].get("V")):
            yield unread("text that was typed over the page", Box.of(note))

    squares = {
        (round(shape["x0"] / 8), round(shape["top"] / 8)): Box.of(shape)
        for shape in (page.rects + page.curves)[:_MOST_RULED_LINES]
        if 7 <= shape["width"] <= 16 and abs(shape["width"] - shape["height"]) < 1
    }
    fields = [Box.of(note) for note in page.annots if _kind(note) == "Widget"]
    for box in squares.values():
        is_read = any(map(box.holds, fields + words))
        if not is_read and any(_is_level(word, mark("", box)) for word in words):
            yield unread("a drawn check box or sign", box)

    margin = page.height * _MARGIN_SHARE
    body = Box(margin / 2, margin, page.width - margin / 2, page.height - margin)
    turned = [each for each in page.chars if _angle(each) and each["text"].strip()]
    # Large slanted letters are a watermark.
    boxes = (Box.of(each) for each in turned if _angle(each) % 90 == 0 or each["size"] < _SMALLEST_WATERMARK)
    if box := next(filter(body.holds, boxes), None):
        yield unread("sideways text", box)

    is_bare = len(words) < _WORDS_ON_A_STAMP
    pictures = [box for box in map(Box.of, page.images[:_MOST_RULED_LINES]) if body.holds(box)]
    covered = sum(box.width * box.height for box in pictures)
    if is_bare and (covered > page.width * page.height / 2 or len(page.curves) > _CURVES_IN_A_DRAWING):
        yield unread("a scan that needs text recognition (OCR)", body)
        return
    for box in pictures:
        above = (word for word in words if word.bottom < box.top and body.holds(word))
        follows_text = page.page_number > 1 or any(above)
        # A picture under several words is a background, or a scan whose text has been recognised.
        is_background = sum(map(box.holds, words)) > (2 if box.height > ICON_POINTS else 0)
        is_rule = min(box.height, box.width) < 5
        if not (is_background or is_rule or markdown.is_letterhead(follows_text, box.height)):
            yield unread("a picture", box)


def _drawn_signs(page: Page, table: Table, words: list[Box]) -> Iterator[Box]:
    """Marks for the cells that hold a drawing, such as a tick, and no text."""
    slanted = [line for line in page.lines if min(line["width"], line["height"]) > 2]
    shapes = [Box.of(shape) for shape in page.curves + slanted if 2 < shape["height"] < ICON_POINTS]
    for cell in (Box(*cell) for cell in table.cells) if shapes else ():
        drawn = (box for box in shapes if cell.holds(box) and box.width < cell.width - 2)
        if (box := next(drawn, None)) and not any(map(cell.holds, words)):
            yield box._replace(text=gap(f"a picture on page {page.page_number}"), size=10)


def _is_after(word: Box, other: Box) -> bool:
    return word.left >= other.left if _is_level(word, other) else word.top > other.top


def _line_numbers(words: list[Box], page_height: float) -> set[Box]:
    """Numbers that stand apart beside the text, and count up by one or by five."""
    text = [word for word in words if not word.text.isdecimal() and not _in_margin(word, page_height)]
    left = min((word.left for word in text), default=0)
    right = max((word.right for word in text), default=math.inf)
    numbers = sorted((word for word in words if word.text.isdecimal()), key=lambda word: word.top)
    for beside in (
        [word for word in numbers if word.right < left - word.size / 2],
        [word for word in numbers if word.left > right + word.size],
    ):
        # A page's own number may stand in the same column.
        for run in (beside, [word for word in beside if not _in_margin(word, page_height)]):
            steps = {int(below.text) - int(above.text) for above, below in pairwise(run)}
            if run and (steps <= {1} or steps == {5}):
                return set(run)
    return set()


def _interrupt_sentences(numbers: set[Box], lines: list[Line]) -> bool:
    """Whether the numbers often fall inside a sentence, as those of clauses and of a table's rows do not."""
    inside = [
        len(above.text) > 40
        and not (above.is_row or line.is_row or line.text[:1].isupper())
        and not re.search(r"[.:;?!]$|[,;] (and|or)$", above.text)
        for above, line in pairwise(lines)
        if any(number.top < line.bottom and line.top < number.bottom for number in numbers)
    ]
    return len(numbers) > 1 and sum(inside) >= max(1, len(inside) / 5)


def _in_margin(box: Box, page_height: float) -> bool:
    return min(box.bottom, page_height - box.top) < page_height * _MARGIN_SHARE


def _lines(words: list[Box], bullets: list[Box], page_height: float) -> list[Line]:
    lines: list[list[Box]] = []
    for word in words:
        # A list's numbers may be drawn before or after all its text.
        earlier = (line for line in reversed(lines[-100:]) if _are_marked(line, word))
        line = lines[-1] if lines and _is_level(lines[-1][-1], word) else next(earlier, None)
        if line is None:
            lines.append([word])
        else:
            line.append(word)
    return [_line(sorted(line, key=lambda word: word.left), bullets, page_height) for line in lines]


def _is_level(one: Box, other: Box) -> bool:
    overlap = min(one.bottom, other.bottom) - max(one.top, other.top)
    return overlap > min(one.size, other.size) * 0.4


def _are_marked(line: list[Box], word: Box) -> bool:
    """Whether `word` is the marker of `line`, or `line` is nothing but the marker of `word`."""
    if not _is_level(line[0], word):
        return False
    marker, text = (word, line[0]) if word.left < line[0].left else (line[-1], word)
    is_near = text.left - marker.right < 4 * text.size and (marker is word or len(line) == 1)
    return is_near and bool(_MARKER.fullmatch(_BULLET.sub("-", marker.text)))


def _line(words: list[Box], bullets: list[Box], page_height: float) -> Line:
    main, first = max(words, key=lambda word: (word.size, len(word.text))), words[0]
    size = max(words, key=lambda word: len(word.text)).size
    cells: list[Box] = []
    before = Box(first.left - 2 * size, first.top, first.left, first.bottom)
    if bullet := next(filter(before.holds, bullets), None):
        cells.append(bullet._replace(text="-", right=bullet.left))
    for word in words:
        is_raised = word.size < main.size * 0.9 and word.bottom < main.bottom - main.size / 4
        text = markdown.raised(word.text) if is_raised else word.text
        # A dot that is alone in a table's cell is a value.
        if not cells and (page_height or len(words) > 1):
            text = _BULLET.sub("- ", text).strip()
        space = word.left - cells[-1].right if cells else math.inf
        if space > 1.5 * size and not (len(cells) == 1 and _MARKER.fullmatch(cells[0].text)):
            cells.append(word._replace(text=text))
        else:
            joint = " " if space > size * 0.12 else ""
            cells[-1] = cells[-1]._replace(text=cells[-1].text + joint + text, right=word.right)
    return Line(cells, main.top, main.bottom, size, first.width, _in_margin(main, page_height))


def _table_rows(table: Table, words: list[Box]) -> Iterator[Line]:
    """A merged cell is repeated wherever it reaches, so that each row can be read alone."""
    boxes = [Box(*cell) for cell in table.cells]
    lines = {box: _lines(list(filter(box.holds, words)), [], 0) for box in boxes}
    texts = {box: " ".join(line.text for line in lines[box]) for box in boxes}
    # Padding and shading make cells without text, which are no rows or columns of their own.
    filled = [box for box in boxes if texts[box]]
    # A whole column may be empty on one page of a long table.
    middles = {(box.left + box.right) / 2 for box in filled}
    wide = (box for box in boxes if box.width > _NARROWEST_COLUMN)
    empty = (box for box in wide if not any(box.left < middle < box.right for middle in middles))
    lefts = sorted({box.left for box in (*filled, *empty)})
    for top in sorted({box.top for box in filled}):
        crossing = [box for box in filled if box.top <= top < box.bottom]
        row = [next((box for box in crossing if box.left <= left < box.right), None) for left in lefts]
        if len(crossing) == 1:  # A cell that has a row to itself is a title.
            row = [box if box and box.left == left else None for box, left in zip(row, lefts, strict=True)]
        bottom, spans = min(box.bottom for box in crossing), pairwise([*lefts, table.bbox[2]])
        cells = [
            Box(left, top, right, bottom, texts[box] if box else "")
            for box, (left, right) in zip(row, spans, strict=True)
        ]
        yield Line(cells, top, bottom, is_ruled=True)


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
            elif _MARKER.match(text):
                space = "\n" if indents else "\n\n"
                indents = [left for left in indents if left < first.left - first.size] + [first.left]
                yield f"{space}{'   ' * (len(indents) - 1)}{text}"
            else:
                yield f"\n\n{text}"
                indents = []


def _paragraphs(lines: list[Line]) -> list[list[Line]]:
    # The space between the lines of a paragraph is the least that is common, even if they are double-spaced.
    gaps = sorted(b.top - a.bottom for a, b in pairwise(lines) if b.top > a.bottom - 2)
    leading = gaps[len(gaps) // 5] if gaps else 0
    blocks: list[list[Line]] = []
    for index, line in enumerate(lines):
        near = lines[max(0, index - _LINES_COMPARED) : index + _LINES_COMPARED]
        if not (blocks and _is_wrapped(blocks[-1], line, near, leading)):
            blocks.append([])
        blocks[-1].append(line)
    return blocks


def _is_wrapped(block: list[Line], line: Line, near: list[Line], leading: float) -> bool:
    """Whether `line` goes on with the paragraph in `block`."""
    above = block[-1]
    if above.is_row or line.is_row or abs(above.size - line.size) > 0.5:
        return False
    is_unfinished = not above.text.endswith((".", ":", ";", "?", "!"))
    is_item, opens_item = _MARKER.match(block[0].text), _MARKER.match(line.text)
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
