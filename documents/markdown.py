"""How the parts of a document are written as text, whichever format they came from."""

import re
from collections.abc import Iterable, Sequence

_NUMERALS = {
    "m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40,
    "x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1,
}  # fmt: skip
_READS_THE_SAME_LOWERED = re.compile(r"st|nd|rd|th|er|e|[*†‡®™©°º]*")

# The mark that stands for what could not be carried into text.
GAP = re.compile(r"\[\[Not read: ([^\]\n]*)\]\]")
# Characters that only their own font can draw.
NAMELESS = re.compile(r"(?:[\ue000-\uf8ff]|\(cid:\d+\))+")
# A picture no higher than this is a sign, such as a tick, and cannot hold rules of its own.
ICON_POINTS = 36
_LETTERHEAD_POINTS = 90
_SYMBOL_FONT = re.compile(r"(?i)(?:^|\+)(symbol(?!a)|wingdings|webdings|zapf ?dingbats)[- ]?([23]?)")
_ZAPF_DINGBATS = dict(zip("345678lnoq", "✓✔✕✖✗✘●■❏❑", strict=True))
# The parts of an equation, as they are written on one line.
FRACTION, POWER, INDEX, INDEX_AND_POWER, ROOT = "({}/{})", "{}^{}", "{}_{}", "{}_{}^{}", "({}^(1/{}))"


def gap(what: str) -> str:
    return f"[[Not read: {what}]]"


def is_letterhead(follows_text: bool, points_high: float) -> bool:
    """Whether a picture is taken for a logo, which is left out without a mark."""
    return not follows_text and points_high <= _LETTERHEAD_POINTS


def symbol_font(name: str) -> str:
    """The usual name of a font that draws signs in place of letters, or "" for any other font."""
    found = _SYMBOL_FONT.search(name)
    return f"{found[1].title()} {found[2]}".strip() if found else ""


def symbols(text: str, font: str) -> str:
    """The signs that a font shows for this text. In the font Symbol, the code of £ is drawn as ≤."""
    if not (font := symbol_font(font)):
        return text
    from mammoth.docx.dingbats import dingbats

    def sign(character: str) -> str:
        code = ord(character) - (0xF000 if "\uf000" <= character <= "\uf0ff" else 0)
        if code > 0xFF or character.isspace():
            return character
        if (font, code) in dingbats:
            return chr(dingbats[font, code])
        return (font.startswith("Zapf") and _ZAPF_DINGBATS.get(chr(code))) or chr(0xF000 + code)

    return "".join(map(sign, text))


def struck(text: str) -> str:
    bare = text.strip()
    return text.replace(bare, f"~~{bare}~~", 1) if bare else text


def check_box(is_ticked: bool) -> str:
    return "☒" if is_ticked else "☐"


def equation(template: str, parts: Sequence[str]) -> str:
    """A part of an equation on one line, with brackets where its layout did the grouping."""
    if not template or template.count("{}") != len(parts):
        return gap("an equation")
    grouped = (part if re.fullmatch(r"[\d.,]+|[^\W\d]+", part) else f"({part})" for part in parts)
    return template.format(*grouped)


def counter(number: int, style: str) -> str:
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


def raised(text: str) -> str:
    """Mark a footnote's number or an exponent, which would otherwise turn $50 into $501."""
    bare = text.strip()
    return text if _READS_THE_SAME_LOWERED.fullmatch(bare) else text.replace(bare, f"^{bare}", 1)


def row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


def table(rows: Sequence[Sequence[str]]) -> str:
    """A table whose first row is its header."""
    header, *body = map(row, rows)
    return "\n".join([header, row(["---"] * len(rows[0])), *body])
