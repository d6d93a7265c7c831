"""Read workbooks as they look: merged cells filled in, and numbers with their units."""

import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Set
from contextlib import contextmanager
from datetime import datetime, time
from decimal import Decimal
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ...support import InputError
from .._limits import MAX_COLUMNS, MAX_ROWS, MAX_SHEET_BYTES, MAX_UNPACKED_BYTES, check_limit
from ._header import SEARCHED_ROWS, Line, MergedCopy, find_header, rows_below_header
from ._rows import Rows

_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})""")
_FORMAT_TOKEN = re.compile(
    r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|(General|[0#?][0#?,.]*)|(.)'
)
_LAST_ROW = 1_048_576


def read_workbook(path: Path, expected: Set[str]) -> Rows:
    """Read the one visible sheet that has the best header."""
    sheets = _xlsx_sheets(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _other_sheets(path)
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
    name = f"{path}, sheet {best!r}" if len(merits) > 1 else str(path)
    return rows_below_header(name, chain(starts[best], sheets[best]), expected)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # A damaged file fails in the zip, XML or workbook layer, each in its own way.
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"Cannot read {path} as a workbook ({reason}). Save it again as .xlsx or CSV."
        ) from error


def _check_unpacked(path: Path, sheet_limit: int) -> None:
    """Sheets that are streamed may be larger than the parts that are held in memory."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                limit = sheet_limit if "worksheets/" in member.filename else MAX_UNPACKED_BYTES
                check_limit(path, member.file_size, limit, "bytes when unpacked")


def _xlsx_sheets(path: Path) -> dict[str, Iterator[Line]]:
    """Sheets are streamed, so that memory does not depend on how far apart their cells are."""
    import openpyxl

    # openpyxl warns of features that it would lose on saving, which we never do.
    warnings.filterwarnings("ignore", module="openpyxl")
    with _reading(path):
        _check_unpacked(path, MAX_SHEET_BYTES)
        book = openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)
    return {s.title: _xlsx_lines(path, s) for s in book.worksheets if s.sheet_state == "visible"}


def _xlsx_lines(path: Path, sheet: Any) -> Iterator[Line]:
    with _reading(path):
        merges = _merges(sheet)
        reaching: list[tuple[int, int, int, str]] = []
        # Otherwise every row is padded to the width of the widest.
        sheet.reset_dimensions()
        for number, row in enumerate(islice(sheet.iter_rows(), _LAST_ROW), 1):
            if not row:
                continue
            cells = ["" if cell.value is None else _shown(cell) for cell in row]
            filled = sum(map(bool, map(str.strip, cells)))
            reaching = [merge for merge in reaching if merge[0] >= number]
            starting = [(*merge, "".join(cells[merge[1] - 1 : merge[1]])) for merge in merges.pop(number, ())]
            reaching += starting
            if not filled:
                continue
            # A row of one merged cell is a title, and not a value for each column below it.
            for _, left, right, text in reaching if filled > 1 or not starting else ():
                cells += [""] * (right - len(cells))
                cells[left - 1 : right] = [text, *[MergedCopy(text)] * (right - left)]
            yield number, cells, ""


def _merges(sheet: Any) -> dict[int, set[tuple[int, int, int]]]:
    """The last row, first column and last column of the merged ranges, by their first row."""
    from openpyxl.utils import range_boundaries

    merges = defaultdict(set)
    # They are listed after the cells, and openpyxl gives them only if it loads the whole sheet.
    with sheet._get_source() as xml:
        text = b""
        while block := xml.read(1 << 20):
            text = text[-100:] + block
            for cells in _MERGE.findall(text[: None if len(block) < 1 << 20 else text.rfind(b">")]):
                left, top, right, bottom = (bound or 1 for bound in range_boundaries(cells.decode()))
                merges[top].add((bottom, left, max(left, min(right, MAX_COLUMNS))))
    return merges


def _shown(cell: Any) -> str:
    """A cell's text. A number has the signs and units of its format, but is not rounded or grouped."""
    value = cell.value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        before, after, digits = _number_format(cell.number_format)
        number = Decimal(f"{abs(value):.15g}") if isinstance(value, float) else Decimal(abs(value))
        if "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format):
            number = (number * 100).normalize()
        return f"{'-' if value < 0 else ''}{before}{format(number, 'f').zfill(digits)}{after}"
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)


@lru_cache(maxsize=1024)
def _number_format(code: str) -> tuple[str, str, int]:
    """The text before and after a positive number, and the digits that it is padded to, as in a postcode."""
    pieces, pattern = [""], ""
    for quoted, escaped, currency, digits, other in _FORMAT_TOKEN.findall(code):
        if other == ";":
            break
        if digits:
            pieces.append("")
            pattern = digits
        pieces[-1] += quoted + escaped + currency + other
    if len(pieces) != 2:  # A fraction, an exponent or a telephone number is left as the plain number.
        return "", "", 0
    return pieces[0].lstrip(), pieces[1].rstrip(), len(pattern) if set(pattern) == {"0"} else 0


def _other_sheets(path: Path) -> dict[str, Iterator[Line]]:
    """Older and OpenDocument workbooks, whose reader gives neither merged cells nor formats."""
    import fastexcel

    with _reading(path):
        _check_unpacked(path, MAX_UNPACKED_BYTES)
        book = fastexcel.read_excel(path)
        # Without skip_rows=0, empty rows at the top vanish and the row numbers are wrong.
        sheets = [book.load_sheet(n, header_row=None, skip_rows=0, dtypes="string") for n in book.sheet_names]
    return {s.name: _other_lines(path, s) for s in sheets if s.visible == "visible" and s.width}


def _other_lines(path: Path, sheet: Any) -> Iterator[Line]:
    import polars as pl

    check_limit(path, sheet.width, MAX_COLUMNS, "columns")
    check_limit(path, sheet.height, MAX_ROWS + SEARCHED_ROWS, "rows")
    with _reading(path):
        batch, errors = sheet.to_arrow_with_errors()
    failed = {error.offset_position for error in errors.errors} if errors else set()
    for index, row in enumerate(pl.DataFrame(batch).iter_rows()):
        cells = [
            "#ERROR!" if (index, position) in failed else (cell or "").removesuffix(" 00:00:00")
            for position, cell in enumerate(row)
        ]
        if any(map(str.strip, cells)):
            yield index + 1, cells, ""
