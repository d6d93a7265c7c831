"""Cells as a spreadsheet shows them: merged ones filled in, and numbers with their units."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime, time
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from ..support.spellings import Spelled
from ..support.units import is_known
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
