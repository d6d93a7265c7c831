"""Grids of text, from CSV or a workbook: find the header among the first rows, and read those below it."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Set
from dataclasses import replace
from functools import partial
from itertools import chain, count, islice, pairwise, zip_longest
from pathlib import Path
from statistics import median_high
from typing import Any

from ..support import InputError
from .rows import Row, Rows, column_key, is_total
from .text import MAX_COLUMNS, read_lines

# A row that is not empty: its number, its cells from the first column on, and why it is unreadable, if it is.
Line = tuple[int, list[str], str]

SEARCHED_ROWS = 30
_END: Line = (0, [], "")
_SEARCHED_CHARACTERS = 200_000
_LONGEST_CELL = 10_000_000
_LONGEST_TITLE = 100
_NUMBER = re.compile(r"[-+$£€\d.,:/% ]+")
_BROKEN_QUOTES = 'its quotes do not pair up. Put the whole cell in quotes, and double any " inside it.'
_STRAY_CELL = "Delete it, add a header, or put quotes around any cell that contains the separator."
_TOTALS = "this is a row of totals, and no case. Delete it, or else fill in its empty cells."


class MergedCopy(str):
    """The text of a merged cell, in a column that the cell reaches into."""


def read_delimited(path: Path, expected: Set[str]) -> Rows:
    """Read with the separator that yields the best header, whatever the suffix says."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    text, start, size = read_lines(path, newline=""), [], 0
    while size < _SEARCHED_CHARACTERS and (line := next(text, None)) is not None:
        start.append(line)
        size += len(line)

    def merit(separator: str) -> tuple[int, int, int]:
        lines = list(islice(_split(start, separator), SEARCHED_ROWS))
        known, titles, index = find_header(lines, expected)
        return known, sum(len(cells) == len(lines[index][1]) > 1 for _, cells, _ in lines), titles

    # A tie goes to the first, so that commas in a table of one column stay text.
    separator = max("\t,;|", key=merit)
    rows = rows_below_header(str(path), _split(chain(start, text), separator), expected)
    return replace(rows, separator=separator)


def _split(text: Iterable[str], separator: str) -> Iterator[Line]:
    """Rows numbered as a spreadsheet shows them. After a broken quote, go on from the next line."""
    unread, again, taken = iter(text), deque[str](), list[str]()

    def feed() -> Iterator[str]:
        while (line := again.popleft() if again else next(unread, None)) is not None:
            taken.append(line)
            yield line

    reader = None
    for number in count(1):
        reader = reader or csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True)
        taken.clear()
        try:
            cells, fault = next(reader), ""
        except StopIteration:
            return
        except csv.Error:
            again.extendleft(reversed(taken[1:]))
            reader, cells = None, taken[0].rstrip("\r\n").split(separator, MAX_COLUMNS)
            # If the quotes pair up, a cell merely starts with a quotation, as in: "Member" means ...
            fault = _BROKEN_QUOTES if any(cell.count('"') % 2 for cell in cells) else ""
        if any(map(str.strip, cells)):
            yield number, cells, fault


def find_header(lines: list[Line], expected: Set[str]) -> tuple[int, int, int]:
    """How many expected names the header has, how many titles, and its index in `lines`.

    It is the row with the most expected names or, failing that, the first with as many words as rows
    usually have cells.
    """
    filled = [list(filter(str.strip, cells)) for _, cells, _ in lines] or [[]]
    usual = median_high(map(len, filled))
    titles = [
        {column_key(cell) for cell in cells if len(cell) <= _LONGEST_TITLE and not _NUMBER.fullmatch(cell)}
        for cells in filled
    ]
    # In two rows of headings, `partner.age` has a part in each.
    expected = {part for name in expected for part in (name, *name.split("."))}
    index = max(range(len(titles)), key=lambda at: (len(titles[at] & expected), min(len(titles[at]), usual)))
    return len(titles[index] & expected), len(titles[index]), index


def rows_below_header(name: str, lines: Iterator[Line], expected: Set[str]) -> Rows:
    first = list(islice(lines, SEARCHED_ROWS))
    if not first:
        raise InputError(f"{name} is empty. Add a header and one row for each case.")
    known, _, index = find_header(first, expected)
    grid = [cells for _, cells, _ in first]
    if _is_untitled(name, grid, grid[index] if known else [], expected):
        header, headings, start = [""] * max(map(len, grid)), [], 0
    else:
        header, headings, start = _headings(grid, index, expected)
        header = header[: max(at for at, title in enumerate(header, 1) if title.strip())]
    if len(header) > MAX_COLUMNS:
        cell = cell_name(first[index][0], len(header))
        raise InputError(f"{name} reaches to {cell}, past the limit of {MAX_COLUMNS:,} columns. Delete some.")
    titles: dict[str, str] = {}
    for position, cell in enumerate(header, 1):
        title = cell if _is_written(cell) else ""
        column = title or f"column_{position}"
        while column in titles:
            column += f"_{position}"
        titles[column] = title
    repeats = [(cells + [""] * len(header))[: len(header)] for cells in headings]
    body = _marking_totals(chain(first[start:], lines))
    return Rows(name, titles, body, partial(_body, repeats, list(titles)))


def _marking_totals(lines: Iterator[Line]) -> Iterator[Line]:
    """Give a last row of totals a fault, so that nothing takes it for a case."""
    above = []
    for (number, cells, fault), following in pairwise(chain(lines, [_END])):
        yield number, cells, _TOTALS if following is _END and is_total(cells, above) else fault
        above = cells


def _is_untitled(name: str, grid: list[list[str]], header: list[str], expected: Set[str]) -> bool:
    """Whether columns are asked for by number, and no row is a `header` of words with a name that we know."""
    asked = {key: int(key.split()[-1]) for key in expected if re.fullmatch(r"(column )?[1-9]\d{0,3}", key)}
    # A case may hold a word such as "eligible", but then mostly a number too.
    is_titled = header and not any(_NUMBER.fullmatch(c) for c in map(str.strip, header) if c not in asked)
    if is_titled or not asked or max(asked.values()) > max(map(len, grid)):
        return False
    places = {cell.strip(): place for place, cell in enumerate(grid[0], 1)}
    if asked.keys() <= places.keys() and not asked.items() <= places.items():
        advice = f"For the number, write column_{min(asked)}. For the title, put a word in it."
        raise InputError(f"{name}: {min(asked)} may be a column's number or its title. {advice}")
    return True


def _headings(grid: list[list[str]], index: int, expected: Set[str]) -> tuple[list[str], list[Any], int]:
    """The titles, the one or two rows that hold them, and the index of the first row below those."""
    for start, (above, below) in enumerate(pairwise(grid), 2):
        if start - index in (1, 2):
            titles, names_records = _joined(above, below, expected)
            # With no names to go by, merged cells must show it: by spanning both rows, or by parting twins.
            spans_both = any(top.strip() and top == own for top, own in zip(above, below, strict=False))
            has_twins = below is grid[index] and len(set(below) - {""}) < len(below) - below.count("")
            if names_records or (MergedCopy in map(type, above) and (spans_both or has_twins)):
                return titles, [above, below], start
    return grid[index], [grid[index]], index + 1


def _joined(above: list[str], below: list[str], expected: Set[str]) -> tuple[list[str], bool]:
    """Titles such as `Partner.Age` from two rows of headings, and whether one of them is expected."""
    titles, group, names_records = [], "", False
    for top, own in zip_longest(map(str.strip, above), map(str.strip, below), fillvalue=""):
        group = top or group  # A merged cell is saved to CSV as its text and then empty cells.
        path = f"{group}.{own}"
        if own in ("", top):
            titles.append(top)
        elif expected & {column_key(path), column_key(f"{group} {own}")}:
            titles.append(path)
            names_records = True
        else:
            titles.append(path if top and column_key(own) not in expected else own)
    return titles, names_records


def _body(headings: list[list[str]], columns: list[str], lines: Iterable[Line]) -> Iterator[Row]:
    width = len(columns)
    for number, cells, fault in lines:
        if len(cells) != width:
            # A cell beyond the header means that the others may have shifted, so the row cannot be trusted.
            if stray := next((at for at, cell in enumerate(cells, 1) if at > width and _is_written(cell)), 0):
                found = f"column {stray} holds {cells[stray - 1][:40]!r} but has no header"
                fault = fault or f"{found} (cell {cell_name(number, stray)}). {_STRAY_CELL}"
            cells = cells[:width] + [""] * (width - len(cells))
        if cells not in headings:  # Exports that were joined repeat their header.
            yield Row(number, dict(zip(columns, cells, strict=True)), fault)


def _is_written(cell: str) -> bool:
    return bool(cell.strip()) and not isinstance(cell, MergedCopy)


def cell_name(row: int, column: int) -> str:
    from xlsxwriter.utility import xl_rowcol_to_cell

    return xl_rowcol_to_cell(row - 1, column - 1)
