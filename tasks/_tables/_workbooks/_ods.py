"""Read OpenDocument sheets. Their XML gives a run of empty cells as a count, which is never expanded."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, iterparse

from ..._limits import MAX_ROWS, MAX_UNPACKED_BYTES, check_limit, check_unpacked
from .._header import Line
from ._cells import Merge, Merges, fill_merged, shown

_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "style", "table", "text")
)
_LAST_COLUMN = 16_384
_MOST_CELLS = 20_000_000
_AROUND_NUMBER = re.compile(r"[-−(]?([^\d\-−]*)[-−]?\d[\d.,\s']*(?<!\s)([^\d)]*)\)?")


def ods_sheets(path: Path) -> dict[str, Iterator[Line]]:
    check_unpacked(path, lambda _: None)
    sheets: dict[str, Iterator[Line]] = {}
    hidden_styles: set[str | None] = set()
    rows: list[tuple[int, list[str]]] = []
    merges: Merges = defaultdict(set)
    number, cell_count, size = 1, 0, 0
    with zipfile.ZipFile(path) as archive, archive.open("content.xml") as content:
        for _, element in iterparse(content):
            if element.tag == _STYLE + "style" and element.find(f"*[@{_TABLE}display='false']") is not None:
                hidden_styles.add(element.get(_STYLE + "name"))
            elif element.tag == _TABLE + "table-row":
                times = _count(element, "rows-repeated")
                if cells := _cells(element, number, merges):
                    cell_count, size = cell_count + times * len(cells), size + times * sum(map(len, cells))
                    check_limit(path, len(rows) + times, 2 * MAX_ROWS, "or more rows")
                    check_limit(path, cell_count, _MOST_CELLS, "or more cells")
                    check_limit(path, size, MAX_UNPACKED_BYTES, "or more characters")
                    rows += [(number + copy, list(cells)) for copy in range(times)]
                number += times
                element.clear()
            elif element.tag == _TABLE + "table":
                if element.get(_TABLE + "style-name") not in hidden_styles:
                    sheets[element.get(_TABLE + "name", "")] = fill_merged(rows, merges)
                rows, merges, number = [], defaultdict(set), 1
    return sheets


def _cells(row: Element, number: int, merges: Merges) -> list[str]:
    cells: list[str] = []
    column = 0
    for cell in row:
        times = min(_count(cell, "columns-repeated"), _LAST_COLUMN - column)
        if text := _shown(cell):
            cells += [""] * (column - len(cells)) + [text] * times
            height, width = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
            if height * width > 1:
                merges[number].add(Merge(number + height - 1, column + 1, column + width))
        column += times
    return cells


def _count(element: Element, what: str) -> int:
    return max(1, int(element.get(f"{_TABLE}number-{what}", 1)))


def _shown(cell: Element) -> str:
    """The saved text is rounded and follows the writer's locale, so numbers and dates come from the value."""
    text = "\n".join(map(_text, cell.findall(_TEXT + "p")))
    kind = cell.get(_OFFICE + "value-type")
    if kind in ("date", "boolean"):
        return cell.get(f"{_OFFICE}{kind}-value", text).replace("T", " ").removesuffix(" 00:00:00")
    if kind not in ("float", "percentage", "currency") or re.fullmatch(r"0\d+|#.*", text):
        return text
    around = _AROUND_NUMBER.fullmatch(text)
    units = '"{}"General"{}"'.format(*around.groups()) if around else "General"
    return shown(float(cell.get(_OFFICE + "value", "")), "0%" if kind == "percentage" else units)


def _text(element: Element) -> str:
    spacing = {_TEXT + "s": " ", _TEXT + "tab": "\t", _TEXT + "line-break": "\n"}
    inner = "".join(_text(child) + (child.tail or "") for child in element)
    return spacing.get(element.tag, element.text or "") + inner
