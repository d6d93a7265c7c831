"""Check that quoted words are in a scenario, and that the figures in some code come from them.

Nothing here depends on the scenario's language: the model reads the words, and this compares them.
"""

import ast
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import permutations

from ..support.spellings import find_numbers, read_number
from ..support.units import UNITS

# Quotations as a model wrote them, each with the text's own words, or None if it does not hold them.
Found = Mapping[str, str | None]

# A number is one token, so that "500" is not found in "1,500". So is a word, except in the scripts after
# Armenian, many of which put no space between words, or join small ones to the next.
_NUMBER = r"\d{1,3}(?:[ \u00a0\u202f\u2009]\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,'’٫٬]\d+)*"
_TOKEN = re.compile(rf"{_NUMBER}|(?:(?=[\0-\u058f\u1e00-\u1fff])[^\W\d_])+|[^\W\d_]")
_ELLIPSIS = re.compile(r"\[?(?:\.{3}|…)\]?")
# The digits that a model adds after a number in words, as in "cuarenta [40] años".
_GLOSS = re.compile(r"\[([\d.,/ ]+)\]")

# None, one, and a whole day, week or year can be meant with no figure, as in "all year".
_WHOLES = {0, 1, 7, 12, 24, 52, 60, 365, 366}
_CALENDAR_STEPS = {Fraction(step) ** power for step in (7, 12, 24, 52, 60) for power in (1, -1)}
# Months, and the counts that are written as words or follow from a list.
_SMALL, _MONTH_ENDS = set(range(13)), set(range(28, 32))
# The small steps between units and periods, and the powers of ten. Other steps come from the table of units.
_FACTORS = {14, 16, 26, 36, Fraction(1, 2), Fraction(1, 4), *(10**n for n in range(2, 10))}
_ROUNDING_OF_A_FACTOR = Fraction(1, 400)


class Text:
    """A scenario or a document, in which to find quotations."""

    def __init__(self, text: str) -> None:
        self._text = unicodedata.normalize("NFC", text)
        self._tokens = list(_TOKEN.finditer(self._text))
        self._keys = _keys(self._text)

    def find(self, quotation: str) -> str | None:
        """The scenario's own words for a quotation, with any that an ellipsis skips, or None."""
        return self._passage(quotation) or self._passage(_GLOSS.sub(" ", quotation))

    def _passage(self, quotation: str) -> str | None:
        pieces = [keys for piece in _ELLIPSIS.split(quotation) if (keys := _keys(piece)).strip()]
        if not pieces:
            return None
        end = 0
        for piece in pieces:
            if (start := self._keys.find(piece, end)) < 0:
                return None
            end = start + len(piece) - 1
        # The shortest passage: each earlier piece is taken as late as it can be.
        start = end
        for piece in reversed(pieces):
            start = self._keys.rfind(piece, 0, start + 1)
        first, last = self._keys.count(" ", 0, start), self._keys.count(" ", 0, end) - 1
        begin, stop = self._tokens[first].start(), self._tokens[last].end()
        begin -= begin > 0 and unicodedata.category(self._text[begin - 1]) == "Sc"
        stop += stop < len(self._text) and unicodedata.category(self._text[stop]) in ("Sc", "Mn", "Mc")
        return self._text[begin : stop + self._text.startswith("%", stop)]


def _keys(text: str) -> str:
    """The tokens between spaces, without the capitals and punctuation that models change when they quote."""
    tokens = _TOKEN.finditer(unicodedata.normalize("NFC", text))
    return " ".join(["", *(re.sub(r"\W", "", token[0]).casefold() for token in tokens), ""])


def figures_in(found: Found) -> set[Fraction]:
    """Each value that a number in the passages can have, and those that the quotations add in brackets."""
    text = " ; ".join(" ; ".join([words, *_GLOSS.findall(quote)]) for quote, words in found.items() if words)
    figures = {abs(number.value) for number in find_numbers(text) if number.value is not None}
    figures = figures.union(*map(_readings, re.findall(_NUMBER, text)))
    return figures | {figure / 100 for figure in figures if "%" in text}


def _readings(number: str) -> set[Fraction]:
    """`1.250` is either of two numbers, and `12.03.2024`, which is none, is three."""
    digits = "".join(str(unicodedata.decimal(c, {"٫": ".", "٬": ","}.get(c, c))) for c in number[:100])
    values = {read_number(digits, decimal_comma=comma) for comma in (False, True)}
    return {v for v in values if v is not None} or {Fraction(part) for part in re.findall(r"\d+", digits)}


@dataclass(frozen=True)
class Evidence:
    """What one statement can rest on.

    Attributes:
        found: Its own quotations.
        figures: Those of all the reply's quotations, since a year that is stated once serves many facts.
        choices: The policy's own values, such as "under 21", whose digits are no figures.
    """

    found: Found
    figures: set[Fraction]
    choices: Collection[object]

    @property
    def is_found(self) -> bool:
        return bool(self.found) and all(self.found.values())

    def fault_in(self, value: ast.expr) -> str | None:
        """Why `value` cannot be taken, if one of its figures is neither quoted nor a known constant."""
        if not self.is_found:
            return "the words quoted for it are not in the scenario" if self.found else "it has no quotation"
        own = figures_in(self.found)
        if isinstance(value, ast.Constant) and not isinstance(value.value, str):
            # Small models write 48 for "four years", however they are asked.
            converted = {figure * step for figure in own for step in _CALENDAR_STEPS}
            allowed = own | converted | _WHOLES | (set() if own else _SMALL)
        else:
            allowed = self.figures | _WHOLES | _SMALL | _MONTH_ENDS
        operations = (node for node in ast.walk(value) if isinstance(node, ast.BinOp))
        operands = [side for node in operations for side in (node.left, node.right)]
        for node in ast.walk(value):
            if isinstance(node, ast.Constant) and node.value not in self.choices:
                for written, readings in _figures_of(node.value):
                    if not (readings & allowed or (node in operands and any(map(_is_factor, readings)))):
                        return f"{written} is not in the words quoted for it"
        return None


def _figures_of(constant: object) -> Iterator[tuple[str, set[Fraction]]]:
    if isinstance(constant, str):
        yield from ((number, _readings(number)) for number in re.findall(_NUMBER, constant))
    elif type(constant) in (int, float):
        yield repr(constant), {read_number(constant) or Fraction(-1 if constant else 0)}


def _is_factor(figure: Fraction) -> bool:
    if figure in _FACTORS or (figure.denominator == 1 and figure < 100):
        return figure in _FACTORS
    ratios = (a.size / b.size for a, b in permutations(UNITS, 2) if a.dimension == b.dimension)
    return any(abs(figure / ratio - 1) <= _ROUNDING_OF_A_FACTOR for ratio in ratios)
