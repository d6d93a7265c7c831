"""A document as its sentences, and where in it each of a policy's quotations stands."""

import re
import unicodedata
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import accumulate, takewhile

from ...policies import Comment
from ...tasks import split_sentences
from ._stated import StatedFigure, stated_figures

_MARKER = re.compile(r"(?:#{1,6}\s+|[-*+–—]\s+|[•◦▪‣●○■·]\s*|\(?(?:\d{1,3}|[a-z]|[ivx]{2,5})[.)]\s+)")
_WORD = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+|[<>≤≥%$£€]")
_OMISSION = re.compile(r"\[?(?:\.\.\.|…)\]?")
_LIKE_ENOUGH = 0.6


@dataclass(frozen=True)
class Sentence:
    """`kind` is `heading`, `row` (of a table), `item` (of a list) or `text`."""

    index: int
    line: int
    kind: str
    text: str

    @cached_property
    def bare(self) -> str:
        """The text without its bullet, number or heading mark."""
        marker = _MARKER.match(self.text)
        return self.text[marker.end() if marker else 0 :]

    @cached_property
    def figures(self) -> list[StatedFigure]:
        return stated_figures(self.bare)


@dataclass(frozen=True)
class Quotation:
    """A comment and the sentences that it quotes. If it is not `exact`, they are those most like it."""

    comment: Comment
    sentences: tuple[Sentence, ...]
    exact: bool


def words_of(text: str) -> list[str]:
    """Quotations are compared by their words, so that case, punctuation and markup make no difference."""
    return _WORD.findall(re.sub(r"(?<=\d),(?=\d{3})", "", unicodedata.normalize("NFKC", text).casefold()))


class Document:
    def __init__(self, text: str) -> None:
        self.text = text
        self.lines = re.split(r"\r\n?|\n", text)
        # Splitting changes only white space, so a count of the other characters finds a sentence's line.
        line_ends = list(accumulate(map(_printed_length, self.lines)))
        self.sentences: list[Sentence] = []
        offset = 0
        for index, sentence in enumerate(split_sentences(text)):
            at = min(bisect_right(line_ends, offset), len(self.lines) - 1)
            self.sentences.append(Sentence(index, at + 1, _kind_of(sentence, self.lines[at]), sentence))
            offset += _printed_length(sentence)
        self._words = [words_of(sentence.bare) for sentence in self.sentences]
        spaced = ["".join(f" {word}" for word in words) for words in self._words]
        self._all_words, self._ends = "".join(spaced) + " ", list(accumulate(map(len, spaced)))
        self._holding: dict[str, list[int]] = {}
        for index, words in enumerate(self._words):
            for word in set(words):
                self._holding.setdefault(word, []).append(index)

    def table_under(self, sentence: Sentence) -> list[Sentence]:
        """The rows that follow a heading, or the first row of a table."""
        above = self.sentences[sentence.index - 1]
        is_header = sentence.kind == "row" and (above.kind != "row" or above.line != sentence.line - 1)
        below = self.sentences[sentence.index + 1 :] if is_header or sentence.kind == "heading" else []
        return list(takewhile(lambda row: row.kind == "row", below))

    def locate(self, comment: Comment, text: str) -> Quotation:
        """`text` is the comment's own, perhaps with … where it skips from one place to another."""
        found: dict[int, None] = {}
        exact = True
        for piece in (p for part in _OMISSION.split(text) for p in split_sentences(part)):
            words = words_of(Sentence(0, 0, "text", piece).bare)
            places = self._places_of(words) if words else []
            exact = exact and bool(places or not words)
            found |= dict.fromkeys(places or self._most_like(words))
        return Quotation(comment, tuple(self.sentences[index] for index in found), exact)

    def _places_of(self, words: list[str]) -> list[int]:
        wanted = "".join(f" {word}" for word in words)
        places: list[int] = []
        for match in re.finditer(f"{re.escape(wanted)}(?= )", self._all_words):
            places += range(
                bisect_right(self._ends, match.start()), bisect_right(self._ends, match.end() - 1) + 1
            )
        whole = [index for index in places if self._words[index] == words]
        # A few words may turn up anywhere, so they are not taken to quote every sentence that has them.
        return whole or (places if len(words) > 4 else places[:1])

    def _most_like(self, words: list[str]) -> list[int]:
        shared = Counter(index for word in sorted(set(words)) for index in self._holding.get(word, ()))

        def likeness(index: int) -> float:
            matcher = SequenceMatcher(None, words[:200], self._words[index][:200], autojunk=False)
            kept = sum(block.size for block in matcher.get_matching_blocks())
            return (matcher.ratio() + kept / len(words[:200])) / 2

        best = max((index for index, _ in shared.most_common(10)), key=likeness, default=None)
        return [best] if best is not None and likeness(best) >= _LIKE_ENOUGH else []


def _printed_length(text: str) -> int:
    return sum(map(len, text.split()))


def _kind_of(sentence: str, line: str) -> str:
    if re.match(r"#{1,6}\s|\*\*[^*]+\*\*:?$", sentence):
        return "heading"
    if _MARKER.match(sentence):
        return "item"
    if sentence.startswith("|") or " | " in sentence or "\t" in line.strip():
        return "row"
    is_title = len(sentence.split()) <= 5 and not re.search(r"[.!?;,。]\W*$|\d", sentence)
    return "heading" if is_title and sentence.split() == line.split() else "text"
