"""Read CSV and its relatives, whichever separator they use."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator, Set
from dataclasses import replace
from itertools import chain, count, islice
from pathlib import Path

from .header import SEARCHED_ROWS, Line, find_header, rows_below_header
from .rows import Rows
from .text import MAX_COLUMNS, MAX_FIELD_CHARACTERS, read_lines

# A tie goes to the first, so that commas in a table of one column stay text.
_DELIMITERS = ("\t", ",", ";", "|")
_SEARCHED_CHARACTERS = 200_000
_BROKEN_QUOTES = 'its quotes do not pair up. Put the whole cell in quotes, and double any " inside it.'


def read_delimited(path: Path, expected: Set[str]) -> Rows:
    """Read with the separator that yields the best header, whatever the suffix says."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARACTERS))
    text, start, size = read_lines(path, newline=""), [], 0
    while size < _SEARCHED_CHARACTERS and (line := next(text, None)) is not None:
        start.append(line)
        size += len(line)

    def merit(delimiter: str) -> tuple[int, int, int]:
        lines = list(islice(_split(start, delimiter), SEARCHED_ROWS))
        if not lines:
            return 0, 0, 0
        known, titles, index = find_header(lines, expected)
        as_wide = sum(len(cells) == len(lines[index][1]) > 1 for _, cells, _ in lines)
        return known, as_wide, titles

    separator = max(_DELIMITERS, key=merit)
    rows = rows_below_header(str(path), _split(chain(start, text), separator), expected)
    return replace(rows, separator=separator)


def _split(text: Iterable[str], delimiter: str) -> Iterator[Line]:
    """Rows numbered as a spreadsheet shows them. After a broken quote, go on from the next line."""
    unread, again, taken = iter(text), deque[str](), list[str]()

    def feed() -> Iterator[str]:
        while (line := again.popleft() if again else next(unread, None)) is not None:
            taken.append(line)
            yield line

    reader = None
    for number in count(1):
        reader = reader or csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True)
        taken.clear()
        try:
            cells, fault = next(reader), ""
        except StopIteration:
            return
        except csv.Error:
            reader = None
            again.extendleft(reversed(taken[1:]))
            cells = taken[0].rstrip("\r\n").split(delimiter, MAX_COLUMNS)
            # If the quotes pair up, a cell merely starts with a quotation, as in: "Member" means ...
            fault = _BROKEN_QUOTES if any(cell.count('"') % 2 for cell in cells) else ""
        if any(map(str.strip, cells)):
            yield number, cells, fault
