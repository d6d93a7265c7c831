"""Read Excel's binary formats: the old .xls, and .xlsb."""

import io
import re
import struct
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ....support import InputError
from ..._limits import check_unpacked
from .._header import Line, cell_name
from ._cells import Merge, Merges, fill_merged, shown

# The record BrtWsDim of [MS-XLSB]: a sheet's first and last row, and its first and last column.
_XLSB_EXTENT = re.compile(rb"\x94\x01\x10(.{16})", re.DOTALL)
_MOST_XLSB_CELLS = 10_000_000


def xls_sheets(path: Path) -> dict[str, Iterator[Line]]:
    import xlrd

    book = xlrd.open_workbook(str(path), logfile=io.StringIO(), formatting_info=True, ragged_rows=True)

    def text(cell: Any) -> str:
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        if cell.ctype == xlrd.XL_CELL_DATE:
            moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return shown(moment if cell.value >= 1 else moment.time(), "")
        if cell.ctype == xlrd.XL_CELL_NUMBER:
            return shown(cell.value, book.format_map[book.xf_list[cell.xf_index].format_key].format_str)
        return shown(bool(cell.value), "") if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value

    def lines(sheet: Any) -> Iterator[Line]:
        merges: Merges = defaultdict(set)
        for above, bottom, before, right in sheet.merged_cells:
            merges[above + 1].add(Merge(bottom, before + 1, right))
        return fill_merged(enumerate((list(map(text, row)) for row in sheet.get_rows()), 1), merges)

    return {sheet.name: lines(sheet) for sheet in book.sheets() if not sheet.visibility}


def xlsb_sheets(path: Path) -> dict[str, Iterator[Line]]:
    """fastexcel gives neither merged cells nor formats, and holds every cell up to the furthest."""
    import fastexcel

    check_unpacked(path, lambda _: None)
    _check_extents(path)
    book = fastexcel.read_excel(path)
    # Without skip_rows=0, empty rows at the top vanish and the row numbers are wrong.
    sheets = [
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names
    ]
    return {sheet.name: _xlsb_lines(sheet) for sheet in sheets if sheet.visible == "visible" and sheet.width}


def _check_extents(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        for part in archive.namelist():
            if "worksheets/" in part and (extent := _XLSB_EXTENT.search(archive.open(part).read(1024))):
                _, row, _, column = (index + 1 for index in struct.unpack("<4I", extent[1]))
                if row * column > _MOST_XLSB_CELLS:
                    raise InputError(
                        f"{path} has a sheet that reaches to cell {cell_name(row, column)}. Delete any stray "
                        "cell in that row or column, or save the file as .xlsx."
                    )


def _xlsb_lines(sheet: Any) -> Iterator[Line]:
    import polars as pl

    batch, errors = sheet.to_arrow_with_errors()
    failed = {error.offset_position for error in errors.errors} if errors else set()
    for index, row in enumerate(pl.DataFrame(batch).iter_rows()):
        cells = [
            "#ERROR!" if (index, position) in failed else (cell or "").removesuffix(" 00:00:00")
            for position, cell in enumerate(row)
        ]
        if any(map(str.strip, cells)):
            yield index + 1, cells, ""
