"""Cells as a spreadsheet shows them: merged ones filled in, and numbers with their units."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime, time
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from .header import Line, MergedCopy
from .text import MAX_COLUMNS

LAST_ROW = 1_048_576
_FORMAT_TOKEN = re.compile(
    r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|(General|[0#?][0#?,.]*)|(.)'
)


class Merge(NamedTuple):
    """The last row, first column and last column of a merged cell, counted from 1."""

    bottom: int
    left: int
    right: int


# Merged cells by their first row.
Merges = dict[int, set[Merge]]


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
    """A cell's text. A number has the signs and units of its format, but is not rounded or grouped."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        before, after, digits = _number_format(number_format)
        number = Decimal(f"{abs(value):.15g}") if isinstance(value, float) else Decimal(abs(value))
        if "%" in number_format and "%" in re.sub(r'"[^"]*"|\\.', "", number_format):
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
