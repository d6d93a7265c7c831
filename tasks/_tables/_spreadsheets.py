"""Read delimited text and Excel workbooks, in which the header has to be found."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from ...support import InputError
from .._documents import read_text
from .._limits import MAX_COLUMNS, MAX_ROWS, MAX_TABLE_BYTES, MAX_UNPACKED_BYTES, check_limit
from ._columns import ColumnNames
from ._grid import Grid, Row, check_shape, is_blank

if TYPE_CHECKING:
    from fastexcel import ExcelSheet

# A tie goes to the first, so that commas in a table of one column stay text.
_DELIMITERS = ("\t", ",", ";", "|")
_HEADER_SEARCH_ROWS = 30
_HEADER_SEARCH_CHARACTERS = 200_000
_MOST_ROWS = MAX_ROWS + _HEADER_SEARCH_ROWS
_MAX_BROKEN_ROWS = 50
_MIDNIGHT = re.compile(r"(\d{4}-\d\d-\d\d) 00:00:00")


def read_delimited(path: Path, names: ColumnNames) -> Grid:
    """Read with the delimiter that yields the best header, whatever the suffix says."""
    # polars cannot do this: it needs the header's position first, and one ragged row fails the file.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TABLE_BYTES))
    text = read_text(path)

    def header_merit(delimiter: str) -> tuple[int, int]:
        start = io.StringIO(text[:_HEADER_SEARCH_CHARACTERS], newline="")
        rows = islice(csv.reader(start, delimiter=delimiter), _HEADER_SEARCH_ROWS)
        return max((_header_merit(cells, names) for cells in rows), default=(0, 0))

    rows = _delimited_rows(path, text, max(_DELIMITERS, key=header_merit))
    return _grid_below_header(str(path), rows, names)


def _delimited_rows(path: Path, text: str, delimiter: str) -> Iterator[Row]:
    """Rows numbered as a spreadsheet shows them. After a broken quote, go on from the next line."""
    stream = io.StringIO(text, newline="")
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
    broken: list[Row] = []
    number = 0
    while (start := stream.tell()) < len(text):
        number += 1
        try:
            cells = next(reader)
        except csv.Error:
            stream.seek(start)
            cells = stream.readline().rstrip("\r\n").split(delimiter, MAX_COLUMNS)
            if all(cell.count('"') % 2 == 0 for cell in cells):
                # No cell was quoted: one merely starts with a quotation, as in: "Member" means ...
                yield Row(f"row {number}", dict(enumerate(cells)))
                continue
            fault = 'its quotes do not pair up. Put the whole cell in quotes, and double any " inside it.'
            broken.append(Row(f"row {number}", dict(enumerate(cells)), fault))
            if len(broken) > _MAX_BROKEN_ROWS:
                raise InputError(f"{path}, {broken[0].place} and many more: {fault}") from None
            yield broken[-1]
        else:
            if any(cells):
                check_shape(f"{path}, row {number},", 0, len(cells))
                yield Row(f"row {number}", {position: cell for position, cell in enumerate(cells) if cell})


def read_workbook(path: Path, names: ColumnNames) -> Grid:
    """Read the one visible sheet that has the best header."""
    import fastexcel

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
            check_limit(path, unpacked, MAX_UNPACKED_BYTES, "bytes when unpacked")
        book = fastexcel.read_excel(path)
        # Without skip_rows=0, empty rows at the top vanish and the row numbers are wrong.
        sheets = [
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names
        ]
        tables = {sheet.name: _sheet_rows(path, sheet) for sheet in sheets if sheet.visible == "visible"}
    except (fastexcel.FastExcelError, zipfile.BadZipFile, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"Cannot read {path} as a workbook ({reason}). Save it again as .xlsx or CSV."
        ) from error

    merits = {name: _find_header(rows, names)[0] for name, rows in tables.items() if rows}
    if not merits:
        raise InputError(f"{path} is empty. Add a header and one row for each question.")
    best = max(merits, key=merits.__getitem__)
    rivals = [name for name, (known, _) in merits.items() if known == merits[best][0] > 0]
    if len(rivals) > 1:
        raise InputError(
            f"{path}: the sheets {', '.join(map(repr, rivals))} all hold cases. Hide all but one, "
            "or join them into one sheet with a split column."
        )
    return _grid_below_header(
        f"{path}, sheet {best!r}" if len(merits) > 1 else str(path), tables[best], names
    )


def _sheet_rows(path: Path, sheet: "ExcelSheet") -> list[Row]:
    import polars as pl

    check_shape(path, 0, sheet.width)
    if not sheet.width:
        return []
    batch, errors = sheet.to_arrow_with_errors()
    numbered = pl.DataFrame(batch).with_row_index(offset=1)
    filled = numbered.filter(pl.any_horizontal(pl.exclude("index").is_not_null()))
    rows = {
        number: {position: _shown(cell) for position, cell in enumerate(cells) if cell}
        for number, *cells in filled.head(_MOST_ROWS + 1).iter_rows()
    }
    for error in errors.errors if errors else []:
        index, position = error.offset_position
        rows.get(index + 1, {})[position] = "#ERROR!"
    return [Row(f"row {number}", cells) for number, cells in rows.items()]


def _shown(cell: str) -> str:
    return date[1] if (date := _MIDNIGHT.fullmatch(cell)) else cell


def _header_merit(cells: Iterable[str], names: ColumnNames) -> tuple[int, int]:
    """Known names decide. Failing that, the widest row is what an error should list as the columns."""
    titles = [cell for cell in cells if 0 < len(cell.strip()) <= 100]
    return names.count_in(titles), len(titles)


def _find_header(rows: list[Row], names: ColumnNames) -> tuple[tuple[int, int], int]:
    merits = [_header_merit(row.cells.values(), names) for row in rows[:_HEADER_SEARCH_ROWS]]
    return max(merits), merits.index(max(merits))


def _grid_below_header(name: str, source: Iterable[Row], names: ColumnNames) -> Grid:
    rows = list(islice((row for row in source if not row.is_empty()), _MOST_ROWS + 1))
    if len(rows) > _MOST_ROWS:
        raise InputError(f"{name} has more rows than the limit of {MAX_ROWS:,}. Use a part of it.")
    if not rows:
        raise InputError(f"{name} is empty. Add a header and one row for each question.")
    index = _find_header(rows, names)[1]
    titles = rows[index].cells
    header = [titles.get(position, "") for position in range(max(titles) + 1)]
    # Joined exports repeat their header.
    body = [_within(row, len(header)) for row in rows[index + 1 :] if row.cells != titles]
    return Grid(name, header, body)


def _within(row: Row, width: int) -> Row:
    """Cells beyond the header mean that the others may have shifted, so the row cannot be trusted."""
    beyond = [position for position, cell in row.cells.items() if position >= width and not is_blank(cell)]
    if row.fault or not beyond:
        return row
    fault = (
        f"column {beyond[0] + 1} holds {row.cells[beyond[0]][:40]!r} but has no header. "
        "Add one, or put quotes around any cell that contains the separator."
    )
    return Row(row.place, row.cells, fault)
