"""Read the sheet of a workbook that holds the cases, in memory that follows the cells that are filled."""

import io
import re
import struct
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from datetime import datetime, time
from decimal import Decimal
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, iterparse

from ..support import InputError
from ..support.spellings import Spelled, is_failed_formula
from ..support.units import is_known
from .header import SEARCHED_ROWS, Line, MergedCopy, cell_name, find_header, rows_below_header
from .rows import Rows
from .text import (
    MAX_COLUMNS,
    MAX_ROWS,
    MAX_SHEET_BYTES,
    MAX_UNPACKED_BYTES,
    check_limit,
    check_unpacked,
    library_errors,
)

_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})["']""")
_FORMULA = re.compile(
    rb"""<c r=["']([A-Z]{1,3}\d{1,7})["']([^>]*)>\s*<f[^<]*(?:</f>)?\s*(?:<v ?/>|<v>([^<]*)</v>)?\s*</c>"""
)
_LONGEST_CELL_XML = 50_000
_ADVICE = "Save it again as .xlsx or CSV."
_UNSAVED = "#UNSAVED!"
LAST_ROW = 1_048_576
_FORMAT_TOKEN = re.compile(
    r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|(General|[0#?][0#?,.]*)|(.)'
)
# The record BrtWsDim of [MS-XLSB]: a sheet's first and last row, and its first and last column.
_XLSB_EXTENT = re.compile(rb"\x94\x01\x10(.{16})", re.DOTALL)
_MOST_XLSB_CELLS = 10_000_000
_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "style", "table", "text")
)
_LAST_COLUMN = 16_384
_MOST_CELLS = 20_000_000
_AROUND_NUMBER = re.compile(r"[-−(]?([^\d\-−]*)[-−]?\d[\d.,\s']*(?<!\s)([^\d)]*)\)?")


class Merge(NamedTuple):
    """The last row, first column and last column of a merged cell, counted from 1."""

    bottom: int
    left: int
    right: int


# Merged cells by their first row.
Merges = dict[int, set[Merge]]


def read_workbook(path: Path, expected: Set[str]) -> Rows:
    """Read the one visible sheet that has the best header."""
    read_sheets = {".xlsb": _xlsb_sheets, ".xls": _xls_sheets, ".ods": _ods_sheets}.get(
        path.suffix.lower(), _xlsx_sheets
    )
    with library_errors(path, "a workbook", _ADVICE):
        sheets = read_sheets(path)
        starts = {name: list(islice(lines, SEARCHED_ROWS)) for name, lines in sheets.items()}
    merits = {name: find_header(lines, expected)[:2] for name, lines in starts.items() if lines}
    if not merits:
        raise InputError(f"{path} is empty. Add a header and one row for each case.")
    best = max(merits, key=merits.__getitem__)
    rivals = [name for name, (known, _) in merits.items() if known == merits[best][0] > 0]
    if len(rivals) > 1:
        raise InputError(
            f"{path}: the sheets {', '.join(map(repr, rivals))} all hold cases. Hide all but one, "
            "or join them into one sheet with a split column."
        )

    def rest() -> Iterator[Line]:
        with library_errors(path, "a workbook", _ADVICE):
            yield from sheets[best]

    name = f"{path}, sheet {best!r}" if len(merits) > 1 else str(path)
    return rows_below_header(name, chain(starts[best], rest()), expected)


def _xlsx_sheets(path: Path) -> dict[str, Iterator[Line]]:
    import openpyxl

    # openpyxl warns of features that it would lose on saving, which we never do.
    warnings.filterwarnings("ignore", module="openpyxl")
    check_unpacked(path, lambda part: MAX_SHEET_BYTES if "worksheets/" in part else None)
    book = openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)
    with zipfile.ZipFile(path) as archive:
        settings = [archive.read(part) for part in archive.namelist() if part.endswith("workbook.xml")]
    # A program that writes formulas without working them out saves 0 for each, and asks for this.
    is_uncalculated = bool(re.search(rb"""fullCalcOnLoad=["'](?:1|true)""", b"".join(settings)))
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    return {sheet.title: _xlsx_lines(sheet, is_uncalculated) for sheet in visible}


def _xlsx_lines(sheet: Any, is_uncalculated: bool) -> Iterator[Line]:
    from openpyxl.utils import coordinate_to_tuple, range_boundaries

    merges: Merges = defaultdict(set)
    unsaved: dict[int, list[int]] = defaultdict(list)
    # openpyxl gives merged cells only if it loads the whole sheet, and formulas only in place of values.
    for xml in _xml_blocks(sheet):
        for cells in _MERGE.findall(xml):
            left, top, right, bottom = (bound or 1 for bound in range_boundaries(cells.decode()))
            merges[top].add(Merge(bottom, left, right))
        for cell, attributes, value in _FORMULA.findall(xml) if b"<f" in xml else ():
            if value in (b"", b"0") if is_uncalculated else not value and b"str" not in attributes:
                row, column = coordinate_to_tuple(cell.decode())
                unsaved[row].append(column)

    def texts(number: int, row: Any) -> list[str]:
        cells = ["" if cell.value is None else shown(cell.value, cell.number_format) for cell in row]
        for column in unsaved.get(number, ()):
            cells[column - 1 : column] = [_UNSAVED]
        return cells

    sheet.reset_dimensions()  # Otherwise every row is padded to the width of the widest.
    rows = enumerate(islice(sheet.iter_rows(), LAST_ROW), 1)
    yield from fill_merged(((number, texts(number, row)) for number, row in rows if row), merges)


def _xml_blocks(sheet: Any) -> Iterator[bytes]:
    """A sheet's XML in blocks that overlap, so that each cell is whole in one of them."""
    with sheet._get_source() as xml:
        text = b""
        while block := xml.read(1 << 20):
            text = text[-_LONGEST_CELL_XML:] + block
            yield text


def _xls_sheets(path: Path) -> dict[str, Iterator[Line]]:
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


def _xlsb_sheets(path: Path) -> dict[str, Iterator[Line]]:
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


def _ods_sheets(path: Path) -> dict[str, Iterator[Line]]:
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
                times = _ods_count(element, "rows-repeated")
                if cells := _ods_cells(element, number, merges):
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


def _ods_cells(row: Element, number: int, merges: Merges) -> list[str]:
    cells: list[str] = []
    column = 0
    for cell in row:
        times = min(_ods_count(cell, "columns-repeated"), _LAST_COLUMN - column)
        if text := _ods_shown(cell):
            cells += [""] * (column - len(cells)) + [text] * times
            height, width = _ods_count(cell, "rows-spanned"), _ods_count(cell, "columns-spanned")
            if height * width > 1:
                merges[number].add(Merge(number + height - 1, column + 1, column + width))
        column += times
    return cells


def _ods_count(element: Element, what: str) -> int:
    return max(1, int(element.get(f"{_TABLE}number-{what}", 1)))


def _ods_shown(cell: Element) -> str:
    """The saved text is rounded and follows the writer's locale, so numbers and dates come from the value."""
    text = "\n".join(map(_ods_text, cell.findall(_TEXT + "p")))
    kind = cell.get(_OFFICE + "value-type")
    is_number = kind in ("float", "percentage", "currency") and not is_failed_formula(text)
    if cell.get(_OFFICE + "value") is None if is_number else cell.get(_TABLE + "formula") and not len(cell):
        return _UNSAVED
    if kind in ("date", "boolean"):
        return cell.get(f"{_OFFICE}{kind}-value", text).replace("T", " ").removesuffix(" 00:00:00")
    if not is_number:
        return text
    value, around = float(cell.attrib[_OFFICE + "value"]), _AROUND_NUMBER.fullmatch(text)
    if re.fullmatch(r"0\d+(?:[- ]\d+)*", text):  # A code, such as a postcode.
        return shown(value, re.sub(r"\d", "0", text))
    is_scaled = around and int(re.sub(r"\D", "", text)) < abs(value) / 100  # Its "m" is then not metres.
    units = '"{}"General"{}"'.format(*around.groups()) if around and not is_scaled else "General"
    return shown(value, "0%" if kind == "percentage" else units)


def _ods_text(element: Element) -> str:
    spacing = {_TEXT + "s": " ", _TEXT + "tab": "\t", _TEXT + "line-break": "\n"}
    inner = "".join(_ods_text(child) + (child.tail or "") for child in element)
    return spacing.get(element.tag, element.text or "") + inner


def fill_merged(rows: Iterable[tuple[int, list[str]]], merges: Merges) -> Iterator[Line]:
    """The rows that are not empty, with a merged cell's text wherever the cell reaches."""
    reaching: list[tuple[Merge, str]] = []
    for number, cells in rows:
        filled = sum(map(bool, map(str.strip, cells)))
        starting = [(merge, "".join(cells[merge.left - 1 : merge.left])) for merge in merges.pop(number, ())]
        reaching = [(merge, text) for merge, text in reaching if merge.bottom >= number] + starting
        if not filled:
            continue
        # A row of one merged cell is a title, and not a value for each column below it.
        for merge, text in reaching if filled > 1 or not starting else ():
            left, right = merge.left, max(merge.left, min(merge.right, MAX_COLUMNS))
            cells += [""] * (right - len(cells))
            cells[left - 1 : right] = [text, *[MergedCopy(text)] * (right - left)]
        yield number, cells, ""


def shown(value: object, number_format: str) -> str:
    """A cell's text. A number has the units of its format, but is not rounded, scaled or grouped."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return _shown_number(value, _number_format(number_format))
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)


class _Format(NamedTuple):
    """What stands around a number, the unit among that, and for a code its pattern, such as 00000-0000."""

    before: str = ""
    after: str = ""
    unit: str = ""
    code: str = ""
    is_share: bool = False  # It is shown as a hundred times its value. A % in quotes is only text.


def _shown_number(value: int | float, style: _Format) -> str:
    number = Decimal(f"{abs(value):.15g}") if isinstance(value, float) else Decimal(abs(value))
    sign, digits = "-" * (value < 0), f"{(number * 100).normalize() if style.is_share else number:f}"
    whole, _, decimals = digits.partition(".")
    if style == _Format() and len(decimals) != 3:
        return sign + digits
    if digits.isdecimal() and len(digits) <= style.code.count("0"):
        padded = iter(digits.zfill(style.code.count("0")))
        digits = re.sub("0", lambda _: next(padded), style.code)
    # Four decimals cannot be taken for a group of thousands.
    meaning = f"{sign}{whole}.{decimals:0<4} {style.unit}"
    return Spelled.of(f"{sign}{style.before}{digits}{style.after}", meaning, is_formatted=True)


@lru_cache(maxsize=1024)
def _number_format(code: str) -> _Format:
    texts, patterns, is_share = [""], [], False
    for quoted, escaped, currency, digits, other in _FORMAT_TOKEN.findall(code):
        if other == ";":  # The sections after the first are for negative numbers, zero and text.
            break
        if digits:
            texts.append("")
            patterns.append(digits)
        texts[-1] += quoted + escaped + currency + other
        is_share |= other == "%"
    before, after = texts[0].lstrip(), texts[-1].rstrip()
    is_code = set("".join(patterns)) == {"0"} and set("".join(texts[1:-1])) <= set("-(). ")
    if not is_code and len(patterns) != 1:  # A fraction or an exponent is left as the plain number.
        return _Format()
    if patterns[-1].endswith(",") or re.fullmatch(r"(?i) ?(?:k|mn|bn|thousands?|[mb]illions?)|M", after):
        after = ""  # It names a scale, and the number is shown whole.
    words = f"{before} {after}".strip()
    unit = "%" if is_share else words if is_known(words) else ""
    pattern = "".join(map("".join, zip(patterns, [*texts[1:-1], ""], strict=True))) if is_code else ""
    return _Format(before, after, unit, pattern * (pattern != "0"), is_share)
