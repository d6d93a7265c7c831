"""How list numbers, raised text and tables are written, whichever format they came from."""

import re
from collections.abc import Iterable, Sequence

_NUMERALS = {
    "m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40,
    "x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1,
}  # fmt: skip
_READS_THE_SAME_LOWERED = re.compile(r"st|nd|rd|th|er|e|[*†‡®™©°º]*")


def write_counter(number: int, style: str) -> str:
    """A list item's number in a style that is named as in HTML: "1", "a", "A", "i" or "I"."""
    if style not in ("a", "A", "i", "I") or not 0 < number < 4000:
        return str(number)
    text = ""
    if style.lower() == "i":
        for numeral, value in _NUMERALS.items():
            times, number = divmod(number, value)
            text += numeral * times
    while number:
        number, letter = divmod(number - 1, 26)
        text = chr(ord("a") + letter) + text
    return text.upper() if style.isupper() else text


def write_raised(text: str) -> str:
    """Mark a footnote's number or an exponent, which would otherwise turn $50 into $501."""
    bare = text.strip()
    return text if _READS_THE_SAME_LOWERED.fullmatch(bare) else text.replace(bare, f"^{bare}", 1)


def write_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


def write_rows(rows: Sequence[Sequence[str]]) -> str:
    """A table whose first row is its header."""
    header, *body = map(write_row, rows)
    return "\n".join([header, write_row(["---"] * len(rows[0])), *body])
