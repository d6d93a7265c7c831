"""Read the sheet of a workbook that holds the cases, in memory that follows the cells that are filled."""

import io
import re
import struct
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, iterparse

import openpyxl
from openpyxl.utils import coordinate_to_tuple, range_boundaries

from ..support import InputError
from ..support.spellings import Spelled, is_failed_formula
from ..support.units import is_known
from .rows import Rows
from .sheets import SEARCHED_ROWS, Line, MergedCopy, cell_name, find_header, rows_below_header
from .text import MAX_COLUMNS, MAX_UNPACKED_BYTES, check_limit, check_unpacked, library_errors

# A sheet's name, the text of each row by its number, and the left, top, right and bottom of merged cells.
_Sheet = tuple[str, Iterable[tuple[int, list[str]]], list[Any]]

_MAX_SHEET_BYTES = 2_000_000_000
_MAX_XLSB_CELLS = 10_000_000
_LAST_ROW, _LAST_COLUMN = 1_048_576, 16_384
_LONGEST_CELL_XML = 50_000
_UNSAVED = "#UNSAVED!"
_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})["']""")
_FORMULA = re.compile(
    rb"""<c r=["']([A-Z]{1,3}\d{1,7})["']([^>]*)>\s*<f[^<]*(?:</f>)?\s*(?:<v ?/>|<v>([^<]*)</v>)?\s*</c>"""
)
_FORMAT_TOKEN = re.compile(
    r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|(General|[0#?][0#?,.]*)|(.)'
)
# The record BrtWsDim of [MS-XLSB]: a sheet's first and last row, and its first and last column.
_XLSB_EXTENT = re.compile(rb"\x94\x01\x10(.{16})", re.DOTALL)
_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "style", "table", "text")
)
_AROUND_NUMBER = re.compile(r"[-−(]?([^\d\-−]*)[-−]?\d[\d.,\s']*(?<!\s)([^\d)]*)\)?")


def read_workbook(path: Path, expected: Set[str]) -> Rows:
    """Read the one visible sheet that has the best header."""

    def guarded(items: Iterator[Any]) -> Iterator[Any]:
        with library_errors(path, "a workbook", "Save it again as .xlsx or CSV."):
            yield from items

    read = {".xlsb": _xlsb_sheets, ".xls": _xls_sheets, ".ods": _ods_sheets}.get(path.suffix.lower())
    sheets, merits = {}, {}
    for name, rows, merges in guarded((read or _xlsx_sheets)(path)):
        lines = guarded(_fill_merged(rows, merges))
        if start := list(islice(lines, SEARCHED_ROWS)):
            sheets[name], merits[name] = chain(start, lines), find_header(start, expected)[:2]
    best = max(merits, key=merits.__getitem__, default="")
    rivals = [repr(name) for name, (known, _) in merits.items() if known == merits[best][0] > 0]
    if len(rivals) > 1:
        advice = "Hide all but one, or join them into one sheet with a split column."
        raise InputError(f"{path}: the sheets {', '.join(rivals)} all hold cases. {advice}")
    name = f"{path}, sheet {best!r}" if len(sheets) > 1 else str(path)
    return rows_below_header(name, sheets.get(best, iter(())), expected)


def _fill_merged(rows: Iterable[tuple[int, list[str]]], merges: list[Any]) -> Iterator[Line]:
    """The rows that are not empty, with a merged cell's text wherever the cell reaches."""
    by_top, reaching = defaultdict(list), []
    for left, top, right, bottom in set(merges):
        by_top[top].append((bottom, left, max(left, min(right, MAX_COLUMNS))))
    for number, cells in rows:
        filled = sum(map(bool, map(str.strip, cells)))
        starting = [(*merge, "".join(cells[merge[1] - 1 : merge[1]])) for merge in by_top.pop(number, ())]
        reaching = [merge for merge in reaching if merge[0] >= number] + starting
        if filled:
            # A row of one merged cell is a title, and not a value for each column below it.
            for _, left, right, text in reaching if filled > 1 or not starting else ():
                cells += [""] * (right - len(cells))
                cells[left - 1 : right] = [text, *[MergedCopy(text)] * (right - left)]
            yield number, cells, ""


def _xlsx_sheets(path: Path) -> Iterator[_Sheet]:
    def rows(sheet: Any, unsaved: dict[int, list[int]]) -> Iterator[tuple[int, list[str]]]:
        sheet.reset_dimensions()  # Otherwise every row is padded to the width of the widest.
        for number, row in enumerate(islice(sheet.iter_rows(), _LAST_ROW), 1):
            cells = ["" if cell.value is None else _shown(cell.value, cell.number_format) for cell in row]
            for column in unsaved.get(number, ()):
                cells[column - 1 : column] = [_UNSAVED]
            if cells:
                yield number, cells

    # openpyxl warns of features that it would lose on saving, which we never do.
    warnings.filterwarnings("ignore", module="openpyxl")
    check_unpacked(path, lambda part: _MAX_SHEET_BYTES if "worksheets/" in part else None)
    book: Any = openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)
    settings = [book._archive.read(part) for part in book._archive.namelist() if "workbook.xml" in part]
    # A program that writes formulas without working them out saves 0 for each, and asks for this.
    is_uncalculated = re.search(rb"""fullCalcOnLoad=["'](?:1|true)""", b"".join(settings))
    for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
        merges, unsaved, xml = [], defaultdict(list), b""
        # openpyxl gives merged cells only if it loads the whole sheet, and formulas only in place of values.
        with sheet._get_source() as file:
            while block := file.read(1 << 20):
                xml = xml[-_LONGEST_CELL_XML:] + block  # Blocks overlap, so that each cell is whole in one.
                merges += [range_boundaries(cells.decode()) for cells in _MERGE.findall(xml)]
                for cell, attributes, value in _FORMULA.findall(xml) if b"<f" in xml else ():
                    if value in (b"", b"0") if is_uncalculated else not value and b"str" not in attributes:
                        row, column = coordinate_to_tuple(cell.decode())
                        unsaved[row].append(column)
        yield sheet.title, rows(sheet, unsaved), merges


def _xls_sheets(path: Path) -> Iterator[_Sheet]:
    import xlrd

    book = xlrd.open_workbook(str(path), logfile=io.StringIO(), formatting_info=True, ragged_rows=True)

    def text(cell: Any) -> str:
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        if cell.ctype == xlrd.XL_CELL_DATE:
            moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return _shown(moment if cell.value >= 1 else moment.time())
        if cell.ctype == xlrd.XL_CELL_NUMBER:
            return _shown(cell.value, book.format_map[book.xf_list[cell.xf_index].format_key].format_str)
        return _shown(bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value)

    for sheet in (sheet for sheet in book.sheets() if not sheet.visibility):
        merges = [(left + 1, top + 1, right, bottom) for top, bottom, left, right in sheet.merged_cells]
        yield sheet.name, enumerate((list(map(text, row)) for row in sheet.get_rows()), 1), merges


def _xlsb_sheets(path: Path) -> Iterator[_Sheet]:
    """fastexcel gives neither merged cells nor formats, and holds every cell up to the furthest."""
    import fastexcel

    check_unpacked(path, lambda _: None)
    with zipfile.ZipFile(path) as archive:
        starts = [archive.open(part).read(1024) for part in archive.namelist() if "worksheets/" in part]
    for extent in filter(None, map(_XLSB_EXTENT.search, starts)):
        _, row, _, column = (index + 1 for index in struct.unpack("<4I", extent[1]))
        if row * column > _MAX_XLSB_CELLS:
            advice = "Delete any stray cell in that row or column, or save the file as .xlsx."
            raise InputError(f"{path} has a sheet that reaches to cell {cell_name(row, column)}. {advice}")
    book = fastexcel.read_excel(path)
    for name in book.sheet_names:
        # Without skip_rows=0, empty rows at the top vanish and the row numbers are wrong.
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if sheet.visible == "visible" and sheet.width:
            batch, errors = sheet.to_arrow_with_errors()
            columns = [[(cell or "").removesuffix(" 00:00:00") for cell in c.to_pylist()] for c in batch]
            for row, column in (error.offset_position for error in errors.errors) if errors else ():
                columns[column][row] = "#ERROR!"
            yield name, enumerate(map(list, zip(*columns, strict=True)), 1), []


def _ods_sheets(path: Path) -> Iterator[_Sheet]:
    check_unpacked(path, lambda _: None)
    hidden_styles, rows, merges, number, size = set(), [], [], 1, 0
    with zipfile.ZipFile(path) as archive, archive.open("content.xml") as content:
        for _, element in iterparse(content):
            if element.tag == _STYLE + "style" and element.find(f"*[@{_TABLE}display='false']") is not None:
                hidden_styles.add(element.get(_STYLE + "name"))
            elif element.tag == _TABLE + "table-row":
                times = _ods_count(element, "rows-repeated")
                if cells := _ods_cells(element, number, merges):
                    # A row that is repeated takes no room in the file, so count its bytes in memory.
                    size += times * (500 + 25 * len(cells) + sum(map(len, cells)))
                    check_limit(path, size, MAX_UNPACKED_BYTES, "or more bytes when unpacked")
                    rows += [(number + copy, list(cells)) for copy in range(times)]
                number += times
                element.clear()
            elif element.tag == _TABLE + "table":
                if element.get(_TABLE + "style-name") not in hidden_styles:
                    yield element.get(_TABLE + "name", ""), rows, merges
                rows, merges, number = [], [], 1


def _ods_cells(row: Element, number: int, merges: list[Any]) -> list[str]:
    cells, column = [], 0
    for cell in row:
        times = min(_ods_count(cell, "columns-repeated"), _LAST_COLUMN - column)
        if text := _ods_shown(cell):
            cells += [""] * (column - len(cells)) + [text] * times
            height, width = _ods_count(cell, "rows-spanned"), _ods_count(cell, "columns-spanned")
            if height * width > 1:
                merges.append((column + 1, number, column + width, number + height - 1))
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
        return _shown(value, re.sub(r"\d", "0", text))
    is_scaled = around and int(re.sub(r"\D", "", text)) < abs(value) / 100  # Its "m" is then not metres.
    units = '"{}"General"{}"'.format(*around.groups()) if around and not is_scaled else ""
    return _shown(value, "0%" if kind == "percentage" else units)


def _ods_text(element: Element) -> str:
    spacing = {_TEXT + "s": " ", _TEXT + "tab": "\t", _TEXT + "line-break": "\n"}
    inner = "".join(_ods_text(child) + (child.tail or "") for child in element)
    return spacing.get(element.tag, element.text or "") + inner


def _shown(value: object, number_format: str = "") -> str:
    """A cell's text. A number has the units of its format, but is not rounded, scaled or grouped."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, int | float):
        return str(value).removesuffix(" 00:00:00" if isinstance(value, datetime) else "")
    style = _number_format(number_format)
    number = Decimal(f"{abs(value):.15g}") if isinstance(value, float) else Decimal(abs(value))
    sign, digits = "-" * (value < 0), f"{(number * 100).normalize() if style.is_share else number:f}"
    whole, _, decimals = digits.partition(".")
    if style == _Format() and len(decimals) != 3:
        return sign + digits
    if digits.isdecimal() and len(digits) <= (places := style.code.count("0")):
        digits = style.code.replace("0", "{}").format(*digits.zfill(places))
    meaning = f"{sign}{whole}.{decimals:0<4} {style.unit}"  # Four decimals cannot be a group of thousands.
    return Spelled.of(f"{sign}{style.before}{digits}{style.after}", meaning, is_formatted=True)


class _Format(NamedTuple):
    """What stands around a number, the unit among that, and for a code its pattern, such as 00000-0000."""

    before: str = ""
    after: str = ""
    unit: str = ""
    code: str = ""
    is_share: bool = False  # It is shown as a hundred times its value.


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
        is_share |= other == "%"  # A % in quotes is only text.
    before, after = texts[0].lstrip(), texts[-1].rstrip()
    is_code = set("".join(patterns)) == {"0"} and set("".join(texts[1:-1])) <= set("-(). ")
    if not is_code and len(patterns) != 1:  # A fraction or an exponent is left as the plain number.
        return _Format()
    if patterns[-1].endswith(",") or re.fullmatch(r"(?i) ?(?:k|mn|bn|thousands?|[mb]illions?)|M", after):
        after = ""  # It names a scale, and the number is shown whole.
    pattern = "".join(map("".join, zip(patterns, [*texts[1:-1], ""], strict=True))) if is_code else ""
    unit = "%" if is_share else words if is_known(words := f"{before} {after}".strip()) else ""
    return _Format(before, after, unit, "" if pattern == "0" else pattern, is_share)
