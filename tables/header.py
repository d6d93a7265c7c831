"""Find the header among a sheet's first rows, and read the rows below it."""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import partial
from itertools import chain, islice, zip_longest
from statistics import median_high

from ..support import InputError
from .rows import Row, Rows, column_key
from .text import MAX_COLUMNS

# A row that is not empty: its number, its cells from the first column on, and why it is unreadable, if it is.
Line = tuple[int, list[str], str]

SEARCHED_ROWS = 30
_LONGEST_TITLE = 100
_COLUMN_NUMBER = re.compile(r"(?:column )?([1-9]\d{0,3})")
_NUMBER = re.compile(r"[-+$£€\d.,:/% ]+")


class MergedCopy(str):
    """The text of a merged cell, in a column that the cell reaches into."""


def find_header(lines: Sequence[Line], expected: Set[str]) -> tuple[int, int, int]:
    """How many expected names the header has, how many titles, and its index in `lines`.

    It is the row with the most expected names or, failing that, the first with as many words as rows
    usually have cells.
    """
    filled = [[cell for cell in cells if cell.strip()] for _, cells, _ in lines]
    usual = median_high(map(len, filled))
    titles = [
        {column_key(cell) for cell in cells if len(cell) <= _LONGEST_TITLE and not _NUMBER.fullmatch(cell)}
        for cells in filled
    ]
    # In two rows of headings, `partner.age` has a part in each.
    expected = {part for name in expected for part in (name, *name.split("."))}
    index = max(range(len(lines)), key=lambda at: (len(titles[at] & expected), min(len(titles[at]), usual)))
    return len(titles[index] & expected), len(titles[index]), index


def rows_below_header(name: str, lines: Iterator[Line], expected: Set[str]) -> Rows:
    first = list(islice(lines, SEARCHED_ROWS))
    if not first:
        raise InputError(f"{name} is empty. Add a header and one row for each case.")
    known, _, index = find_header(first, expected)
    number, header, _ = first[index]
    widest = max(len(cells) for _, cells, _ in first)
    if widest <= MAX_COLUMNS and _is_untitled(name, first[0][1], header if known else [], widest, expected):
        untitled = [f"column_{position}" for position in range(1, widest + 1)]
        return Rows(name, dict.fromkeys(untitled, ""), chain(first, lines), partial(_body, [], untitled))
    headings = [header]
    for top in (index - 1, index):
        pair = [cells for _, cells, _ in first[max(top, 0) : top + 2]]
        if len(pair) == 2 and (joined := _as_records(pair[0], pair[1], header, expected)):
            header, headings, index = joined, pair, top + 1
            break
    width = max(position for position, title in enumerate(header, 1) if title.strip())
    if width > MAX_COLUMNS:
        raise InputError(
            f"{name} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. The last is "
            f"{header[width - 1][:40]!r}, in cell {cell_name(number, width)}. Delete it if it is a stray."
        )
    titles: dict[str, str] = {}
    for position, cell in enumerate(header[:width], 1):
        title = cell if cell.strip() and not isinstance(cell, MergedCopy) else ""
        column = title or f"column_{position}"
        while column in titles:
            column += f"_{position}"
        titles[column] = title
    repeats = [(cells + [""] * width)[:width] for cells in headings]
    return Rows(name, titles, chain(first[index + 1 :], lines), partial(_body, repeats, list(titles)))


def _is_untitled(name: str, top: list[str], header: list[str], width: int, expected: Set[str]) -> bool:
    """Whether columns are asked for by number, and no row is a `header` of words with a name that we know."""
    asked = {key: int(found[1]) for key in expected if (found := _COLUMN_NUMBER.fullmatch(key))}
    unasked = [cell for cell in map(str.strip, header) if cell not in asked]
    # A case may hold a word such as "eligible", but then mostly a number too.
    is_titled = header and not any(map(_NUMBER.fullmatch, unasked))
    if not asked or max(asked.values()) > width or is_titled:
        return False
    places = {cell.strip(): place for place, cell in enumerate(top, 1)}
    if asked.keys() <= places.keys() and any(places[key] != place for key, place in asked.items()):
        key = min(asked)
        raise InputError(
            f"{name}: {key!r} may be a column's number, or a title in the first row. For the number, write "
            f"column_{asked[key]}. For the title, put a word in it."
        )
    return True


def _as_records(above: list[str], below: list[str], header: list[str], expected: Set[str]) -> list[str]:
    """Titles such as `Partner.Age` from two rows of headings. There are none if `header` does as well."""
    titles, group, names_records = [], "", False
    for top, own in zip_longest(map(str.strip, above), map(str.strip, below), fillvalue=""):
        group = top or group  # A merged cell is saved to CSV as its text and then empty cells.
        path = f"{group}.{own}"
        if not own or own == top:
            titles.append(top)
        elif not expected.isdisjoint((column_key(path), column_key(f"{group} {own}"))):
            titles.append(path)
            names_records = True
        else:
            titles.append(path if top and column_key(own) not in expected else own)
    if names_records or not any(isinstance(cell, MergedCopy) for cell in above):
        return titles if names_records else []
    # With no names to go by, merged cells must show it: by spanning both rows, or by telling titles apart.
    spans_both = any(top.strip() and top == own for top, own in zip(above, below, strict=False))
    has_repeats = len(set(filter(None, below))) < len(list(filter(None, below)))
    return titles if spans_both or (header is below and has_repeats) else []


def _body(headings: list[list[str]], columns: list[str], lines: Iterable[Line]) -> Iterator[Row]:
    width = len(columns)
    for number, cells, fault in lines:
        if len(cells) != width:
            fault = fault or _stray_cell(number, cells, width)
            cells = cells[:width] + [""] * (width - len(cells))
        # Exports that were joined repeat their header.
        if cells not in headings:
            yield Row(number, dict(zip(columns, cells, strict=True)), fault)


def _stray_cell(number: int, cells: list[str], width: int) -> str:
    """A cell beyond the header means that the others may have shifted, so the row cannot be trusted."""
    for position, cell in enumerate(cells[width:], width + 1):
        if cell.strip() and not isinstance(cell, MergedCopy):
            return (
                f"column {position} holds {cell[:40]!r} but has no header (cell "
                f"{cell_name(number, position)}). Delete it, add a header, or put quotes around any cell "
                "that contains the separator."
            )
    return ""


def cell_name(row: int, column: int) -> str:
    from xlsxwriter.utility import xl_rowcol_to_cell

    return xl_rowcol_to_cell(row - 1, column - 1)
