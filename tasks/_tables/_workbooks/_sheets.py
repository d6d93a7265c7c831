"""Find the sheet that holds the cases."""

from collections.abc import Iterator, Set
from itertools import chain, islice
from pathlib import Path

from ....support import InputError
from ..._text import library_errors
from .._header import SEARCHED_ROWS, Line, find_header, rows_below_header
from .._rows import Rows
from ._binary import xls_sheets, xlsb_sheets
from ._ods import ods_sheets
from ._xlsx import xlsx_sheets

# Each gives the lines of the visible sheets, by their names.
_READERS = {
    ".xlsx": xlsx_sheets,
    ".xlsm": xlsx_sheets,
    ".xlsb": xlsb_sheets,
    ".xls": xls_sheets,
    ".ods": ods_sheets,
}
WORKBOOK_SUFFIXES = tuple(_READERS)
_ADVICE = "Save it again as .xlsx or CSV."


def read_workbook(path: Path, expected: Set[str]) -> Rows:
    """Read the one visible sheet that has the best header."""
    with library_errors(path, "a workbook", _ADVICE):
        sheets = _READERS[path.suffix.lower()](path)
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
