"""A document as its sentences, with the figures that each states, and where a quotation stands in it."""

import re
import unicodedata
from bisect import bisect_right
from calendar import month_name
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from difflib import SequenceMatcher
from fractions import Fraction
from functools import cached_property
from heapq import nlargest
from itertools import accumulate, takewhile
from pathlib import Path

from ..policies.cells import name_key
from ..support.spellings import Written, find_dates, find_numbers
from ..support.units import factors
from ..tasks.sentences import split_sentences

Figure = Fraction | date

_MARKER = re.compile(r"(?:#{1,6}\s+|[-*+–—]\s+|[•◦▪‣●○■·]\s*|\(?(?:\d{1,3}|[a-z]|[ivx]{2,5})[.)](?:\s+|$))")
_WORD = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+|[<>≤≥%$£€]")
_OMISSION = re.compile(r"\[?(?:\.\.\.|…)\]?")
_LIKE_ENOUGH = 0.6
_PLAIN_WORDS = "have with been from than this that your what when does many much must other date type year"
# Words that may explain a number in the code, though the code need not have a number for them.
_IMPLIED: dict[str, tuple[Fraction | int, ...]] = {
    "half": (2, Fraction(1, 2), Fraction(3, 2)), "halved": (2, Fraction(1, 2)),
    "quarter": (4, 3, Fraction(1, 4)), "twice": (2,), "double": (2,), "doubled": (2,), "both": (2,),
    "triple": (3,), "second": (2,), "third": (3,),
    "fourth": (4,), "fifth": (5,), "sixth": (6,), "tenth": (10,), "fortnight": (14, 2), "a week": (7,),
    "a year": (12, 365), "a month": (30,), "a day": (24,), "an hour": (60,), "noon": (12,),
    **{month_name[number]: (number,) for number in range(1, 13)},
}  # fmt: skip
_IMPLYING = re.compile(rf"\b(?:{'|'.join(_IMPLIED)})\b", re.IGNORECASE)
_PART = "section|rule|article|clause|paragraph|part|chapter|schedule|appendix|page|form|version|step|line|box"
_LABEL = r"\(?\d(?:[\w()–-]|\.(?=\d))*"
# Addresses, numbers of clauses, telephones, and references such as "lines 2, 3b and 7".
_NOT_AN_AMOUNT = re.compile(
    r"https?://\S+|\S{1,64}@\S+|^\W{0,3}\d{1,3}(?:\.\d{1,3})+\W{0,3}(?= [A-Z])"
    r"|\b\d{3,5}[- ]\d{3,4}[- ]\d{3,4}\b"
    rf"|(?i:\b(?:sub)?(?:{_PART})(?:e?s|\(s\))?|§) ?{_LABEL}"
    rf"(?:(?:,|,? (?:and|or|through)) {_LABEL}(?![,.]?\d|%))*"
)
_LIMITING = re.compile(r"\b(?:before|after|since|until|through|by|to|than|least|most|over|under) $", re.I)
# What stands between an amount and the same amount in another unit, as in "50 lbs / 23 kg".
_OTHER_UNIT = re.compile(r" ?[^\W\d]{0,12}\.? ?[/(] ?")
# Code may also turn a period into another by a customary factor, which is not exact.
_CUSTOMARY = {"year": (52, 365), "month": (30,), "week": (5,)}


@dataclass(frozen=True)
class StatedFigure:
    """A number or date at `text[start:end]`.

    Attributes:
        written: As the document has it.
        values: What code may write for it: for 40%, these include 40 and 0.4.
        is_needed: Whether code that carries out the sentence should have it.
    """

    written: str
    start: int
    end: int
    values: frozenset[Figure]
    is_needed: bool


@dataclass(frozen=True, eq=False)
class Sentence:
    """`kind` is `heading`, `row` (of a table), `item` (of a list) or `text`.

    `path` names its file where there are several, and `source` is the line of that file on which it starts.
    """

    index: int
    path: str
    line: int
    kind: str
    text: str
    source: str

    @cached_property
    def bare(self) -> str:
        return _without_marker(self.text)

    @cached_property
    def words(self) -> list[str]:
        return words_of(self.bare)

    @cached_property
    def figures(self) -> list[StatedFigure]:
        return stated_figures(self.bare)

    def lacking_from(self, in_code: set[Figure]) -> list[StatedFigure]:
        return [figure for figure in self.figures if figure.is_needed and figure.values.isdisjoint(in_code)]


class Document:
    """One text, or several by the names of their files."""

    def __init__(self, texts: str | Mapping[str, str]) -> None:
        texts = {"": texts} if isinstance(texts, str) else texts
        self.text = "\n\n".join(f"{path}:\n{text}" if path else text for path, text in texts.items())
        self._paths = {name_key(Path(path).stem): path for path in texts if path}
        self.sentences: list[Sentence] = []
        for path, text in texts.items():
            lines = re.split(r"\r\n?|\n", text)
            # Splitting changes only white space, so a count of the other characters finds a sentence's line.
            line_ends, offset = list(accumulate(len("".join(line.split())) for line in lines)), 0
            for part in split_sentences(text):
                at = min(bisect_right(line_ends, offset), len(lines) - 1)
                kind, offset = _kind_of(part, lines[at]), offset + len("".join(part.split()))
                self.sentences.append(Sentence(len(self.sentences), path, at + 1, kind, part, lines[at]))
        # Quotations are sought in one string of all the words. `_ends` says where each sentence ends in it.
        spaced = ["".join(f" {word}" for word in sentence.words) for sentence in self.sentences]
        self._all_words, self._ends = "".join(spaced) + " ", list(accumulate(map(len, spaced)))

    def table_under(self, sentence: Sentence) -> list[Sentence]:
        """The rows that follow a heading, or the first row of a table."""
        above = self.sentences[sentence.index - 1]
        is_header = sentence.kind == "row" and (above.kind != "row" or above.line != sentence.line - 1)
        below = self.sentences[sentence.index + 1 :] if is_header or sentence.kind == "heading" else []
        return list(takewhile(lambda row: row.kind == "row", below))

    def locate(self, text: str, quoted_in: str) -> tuple[list[Sentence], bool]:
        """The sentences that a text quotes, and whether it does so exactly. If not, those most like it.

        The text may have … where it skips. A file of a book quotes the document of the same name, if any.
        """
        path, found, is_exact = self._paths.get(name_key(Path(quoted_in).stem)), [], True
        pieces = (piece for part in _OMISSION.split(text) for piece in split_sentences(part))
        for words in filter(None, (words_of(_without_marker(piece)) for piece in pieces)):
            holding = self._holding(words, path)
            is_exact &= bool(holding)
            found += holding or self._most_like(words, path)
        return list(dict.fromkeys(found)), is_exact

    def _holding(self, words: list[str], path: str | None) -> list[Sentence]:
        found: list[Sentence] = []
        for match in re.finditer(f"{re.escape(' '.join(['', *words]))}(?= )", self._all_words):
            first, last = (bisect_right(self._ends, at) for at in (match.start(), match.end() - 1))
            found += self.sentences[first : last + 1] if path in (None, self.sentences[first].path) else []
        # A few words may turn up anywhere, so they are not taken to quote every sentence that has them.
        return [each for each in found if each.words == words] or (found if len(words) > 4 else found[:1])

    def _most_like(self, words: list[str], path: str | None) -> list[Sentence]:
        def likeness(sentence: Sentence) -> float:
            matcher = SequenceMatcher(None, words[:200], sentence.words[:200], autojunk=False)
            kept = sum(block.size for block in matcher.get_matching_blocks())
            return (matcher.ratio() + kept / len(words[:200])) / 2

        wanted, among = set(words), (each for each in self.sentences if path in (None, each.path))
        nearest = nlargest(10, among, key=lambda sentence: len(wanted.intersection(sentence.words)))
        return [best for best in nlargest(1, nearest, key=likeness) if likeness(best) >= _LIKE_ENOUGH]


def words_of(text: str) -> list[str]:
    """Quotations are compared by their words, so that case, punctuation and markup make no difference."""
    return _WORD.findall(re.sub(r"(?<=\d),(?=\d{3})", "", unicodedata.normalize("NFKC", text).casefold()))


def stems_of(text: str) -> set[str]:
    """The starts of the words that tell what a text or a name is about."""
    return {word[:5] for word in words_of(text) if len(word) > 3 and word not in _PLAIN_WORDS.split()}


def stated_figures(text: str) -> list[StatedFigure]:
    """The numbers and dates that a text states, with the ways in which code may write each."""
    text = _NOT_AN_AMOUNT.sub(lambda match: " " * len(match[0]), text)
    figures = []
    for one, other in zip(find_dates(text, day_first=True), find_dates(text, day_first=False), strict=True):
        days = {day for day in (one.value, other.value) if day}
        ways = frozenset(days.union(*map(_years_parted_by, days)))
        figures.append(StatedFigure(text[one.start : one.end], one.start, one.end, ways, bool(days)))
    numbers = [number for number in find_numbers(text) if number.value is not None]
    values = [_ways_to_write(number, text[number.start : number.end]) for number in numbers]
    repeats = set()  # The places of numbers that say an earlier one again, in another unit.
    for place in range(1, len(numbers)):
        between = text[numbers[place - 1].end : numbers[place].start]
        if _OTHER_UNIT.fullmatch(between) and (between.strip(" /(") or values[place] & values[place - 1]):
            values[place] = values[place - 1] = values[place] | values[place - 1]
            repeats.add(place)
        elif place - 1 in repeats and between.strip() in ("x", "×"):
            repeats.add(place)
    for place, number in enumerate(numbers):
        # Code often has no 0 or 1 where a sentence does, as for "one of these" or "the 1st bag".
        is_needed = place not in repeats and (number.value not in (0, 1) or number.unit == "%")
        is_needed &= "for example" not in text[: number.start].casefold() and not _names_a_year(text, number)
        start, end = number.start, number.end
        figures.append(StatedFigure(text[start:end], start, end, values[place], is_needed))
    for word in _IMPLYING.finditer(text):
        implied = _IMPLIED.get(word[0]) or _IMPLIED.get(word[0].lower(), ())
        figures.append(StatedFigure(word[0], *word.span(), frozenset(map(Fraction, implied)), False))
    return sorted(figures, key=lambda figure: figure.start)


def values_in(text: str) -> set[Figure]:
    return {value for figure in stated_figures(text) for value in figure.values}


def needed_values(quotation: str) -> set[Figure]:
    figures = stated_figures(_without_marker(quotation))
    return {value for figure in figures if figure.is_needed for value in figure.values}


def _names_a_year(text: str, number: Written[Fraction]) -> bool:
    """As in "the 2024 table", where the year is no limit."""
    is_year = re.fullmatch(r"20[1-9]\d", text[number.start : number.end]) and not factors(number.unit)
    return bool(is_year) and not _LIMITING.search(text, 0, number.start)


def _years_parted_by(day: date) -> set[Fraction]:
    """Code that knows only the year writes "after 31 December 2017" with 2017 or 2018."""
    step = {(12, 31): 1, (1, 1): -1}.get((day.month, day.day))
    return {Fraction(day.year), Fraction(day.year + step)} if step else set()


def _ways_to_write(number: Written[Fraction], written: str) -> frozenset[Figure]:
    value = abs(number.value or Fraction(0))
    if number.unit == "%":
        return frozenset({value, value / 100, 1 + value / 100, abs(1 - value / 100), abs(100 - value)})
    scales = (1, *factors(number.unit), *_CUSTOMARY.get(number.unit.removesuffix("s"), ()))
    ways = {value * scale for scale in scales}
    if number.unit == "pm":
        ways.add(value + 12)
    if re.fullmatch(r"\d+\.\d{3}", written):  # Much of Europe writes 1.250 for 1,250.
        ways.add(value * 1000)
    if value.denominator in (3, 6, 7, 9, 12):  # Code can only write such a fraction as a division.
        ways |= {Fraction(value.numerator), Fraction(value.denominator)}
    return frozenset(ways)


def _without_marker(text: str) -> str:
    """The text without its bullet, number or heading mark."""
    marker = _MARKER.match(text)
    return text[marker.end() if marker else 0 :]


def _kind_of(sentence: str, line: str) -> str:
    if re.match(r"#{1,6}\s|\*\*[^*]+\*\*:?$", sentence):
        return "heading"
    if _MARKER.match(sentence):
        return "item"
    if sentence.startswith("|") or " | " in sentence or "\t" in line.strip():
        return "row"
    is_title = len(sentence.split()) <= 5 and not re.search(r"[.!?;,。]\W*$|\d", sentence)
    return "heading" if is_title and sentence.split() == line.split() else "text"
