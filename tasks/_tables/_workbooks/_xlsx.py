"""Stream Excel's sheets, so that memory does not depend on how far apart their cells are."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from ..._limits import MAX_SHEET_BYTES, check_unpacked
from .._header import Line
from ._cells import LAST_ROW, Merge, Merges, fill_merged, shown

_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})""")


def xlsx_sheets(path: Path) -> dict[str, Iterator[Line]]:
    import openpyxl

    # openpyxl warns of features that it would lose on saving, which we never do.
    warnings.filterwarnings("ignore", module="openpyxl")
    check_unpacked(path, lambda part: MAX_SHEET_BYTES if "worksheets/" in part else None)
    book = openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)
    return {sheet.title: _lines(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}


def _lines(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # Otherwise every row is padded to the width of the widest.
    rows = (
        (number, ["" if cell.value is None else shown(cell.value, cell.number_format) for cell in row])
        for number, row in enumerate(islice(sheet.iter_rows(), LAST_ROW), 1)
        if row
    )
    yield from fill_merged(rows, _merges(sheet))


def _merges(sheet: Any) -> Merges:
    from openpyxl.utils import range_boundaries

    merges: Merges = defaultdict(set)
    # They are listed after the cells, and openpyxl gives them only if it loads the whole sheet.
    with sheet._get_source() as xml:
        text = b""
        while block := xml.read(1 << 20):
            text = text[-100:] + block
            for cells in _MERGE.findall(text[: None if len(block) < 1 << 20 else text.rfind(b">")]):
                left, top, right, bottom = (bound or 1 for bound in range_boundaries(cells.decode()))
                merges[top].add(Merge(bottom, left, right))
    return merges
