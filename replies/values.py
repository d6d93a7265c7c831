"""Read a reply whose answer is a number or a date. Where it could mean two, it is unreadable."""

import re
from typing import NamedTuple

from ..support.spellings import find_dates, find_numbers, read_quantity, write_number
from ..support.units import units_differ
from .labels import LabelNames
from .prose import ProseJudge, declines_to_answer, draws_inference
from .text import SECOND_THOUGHTS, breaks_off, fold_wording, heads_problem, without_markup
from .weighing import ANSWER_HEADING

# A stop ends a sentence only before a capital, so that "Jan. 5" and "Rs. 500" stay whole.
_VALUE_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=[ \t]++[*_#]{0,4}[A-Z])|$)", re.M)
_VALUE_HEADING = re.compile(
    rf"{ANSWER_HEADING.pattern}|^#### (?=[-$]?\d)|^`?(?:question|answer|final_answer|result) ?= ?", re.I
)
_VALUE_PHRASE = re.compile(r"\banswer (?:is|would be|should be)\b:?", re.I)
_LATEX_NUMBERS = (
    (re.compile(r"\\[dt]?frac\{(\d{1,9})\}\{(\d{1,9})\}"), r" \1/\2"),
    (re.compile(r"\{([,.])\}"), r"\1"),
    (re.compile(r"\\[,!()\[\]]|\$\$|\$(?=\\)|(?<=\})\$"), ""),
    (re.compile(r"\$([^$ ]{1,40}\d)\$|\$(\d)\$"), r"\1\2"),
)
_EXPLANATION = re.compile(
    r"(?<=\S) \(|,? \b(?:because|since|which|based on|according to|as (?:the|per|it))\b"
    r"|; (?=[a-z]{2})| #|, ?\"|</"
    r"|(?<=\w) [-–—] (?=[a-z])",
    re.I,
)
_OTHER_POSSIBILITY = re.compile(r"\b(?:or|if|unless|otherwise|depending)\b", re.I)
_LEADS_TO_VALUE = re.compile(r"[=≈]|: |\b(?:is|are|be|comes to|equals|totals)\b", re.I)
_PURPOSE = re.compile(r" (?:for|under|across) ", re.I)
_NEXT_CLAUSE = re.compile(r"(?:[,;]| and) (?!so\b|therefore|which|\W?\d)", re.I)
_FURTHER_AMOUNT = re.compile(r"(?:[,;]| and) \W?\d")
_NOT_ONE_VALUE = re.compile(
    r"\b(?:not|never|cannot|between|than|at (?:least|most)|up to|plus|minus \S+ \d|except)\b|n't\b|[<>≤≥≠±?]"
    r"|\b(?:over|under|above|below) \W?\d",
    re.I,
)
_CHANGES_NUMBER = re.compile(
    r"\d(?:st|nd|rd|th|s)\b|\d ?[ap]\.?m\b|[+*^×√π²³]|\\[a-z]|^\W{0,3}\([$£€]"
    r"|\b(?:half|halves|thirds?|quarters?|fifths?|tenths?|lakhs?|crores?|twice|double)\b",
    re.I,
)
_CHANGES_DATE = re.compile(r"(?:\d(?:st|nd|rd|th)? ?(?:[-–/,]|to|and)|\bbefore|\bafter) ?$", re.I)
_CITATION = re.compile(r"(?:\b(?:rule|section|clause|step|article|paragraph|table)|§) ?\d[\d.]{0,12}", re.I)
_SUMS_UP = re.compile(r"\b(?:total|altogether|in all)\b")


class _Offer(NamedTuple):
    """A value that a reply gives as its answer, in the sentences at `text[start:end]`."""

    value: str | None
    headed: bool
    start: int
    end: int


def read_value(
    text: str, answers: str, unit: str, question: str, *, truncated: bool
) -> tuple[str | None, str]:
    """The one number or date that a reply's own turn gives, or None, and its reasoning."""
    reader = _ValueReader(answers == "date", unit)
    sentences = [found for found in _VALUE_SENTENCE.finditer(text) if re.search(r"\w", found[0])]
    offer = reader.marked(sentences)
    if offer is None:
        is_whole = bool(sentences) and not truncated and not breaks_off(sentences[-1][0])
        value = (
            reader.unmarked([_plain_numbers(found[0]) for found in sentences], question) if is_whole else None
        )
        return value, text
    # "Answer: 12" may be the start of "Answer: 125", and a second thought may have lost its result.
    was_cut = truncated and (offer.end == len(text) or SECOND_THOUGHTS.search(text, offer.end))
    return None if was_cut else offer.value, text[: offer.start].strip() or text[offer.end :].strip()


def _plain_numbers(sentence: str) -> str:
    for pattern, replacement in _LATEX_NUMBERS:
        sentence = pattern.sub(replacement, sentence)
    return " ".join(without_markup(sentence).split())


class _ValueReader:
    def __init__(self, dates: bool, unit: str) -> None:
        self._dates = dates
        self._unit = unit

    def marked(self, sentences: list[re.Match[str]]) -> _Offer | None:
        """The value after `Answer:` or "the answer is". Two that differ give none, unless one corrects."""
        standing, doubted, drifted = None, False, False
        for sentence, following in zip(sentences, [*sentences[1:], None], strict=False):
            words = _plain_numbers(sentence[0])
            if standing and heads_problem(words):
                break
            doubted = doubted or bool(standing and SECOND_THOUGHTS.search(words))
            offer = self._offer(words, sentence, following)
            if offer is None:
                # A second thought that ends on another value withdraws the answer.
                if standing and doubted and (values := self._values(words)):
                    drifted = values[-1] != standing.value
            elif not standing or doubted or "final answer" in words.lower() or offer.headed > standing.headed:
                standing, doubted, drifted = offer, False, False
            elif offer.headed == standing.headed and offer.value != standing.value:
                # A heading such as "Answer: let us add the fees" offers nothing to disagree with.
                disagree = self._values(sentence.string[standing.start : standing.end])
                standing = offer._replace(value=None) if disagree else offer
        return standing._replace(value=None) if standing and drifted else standing

    def unmarked(self, sentences: list[str], question: str) -> str | None:
        """Without a mark, the answer is a closing sentence that sums up, or a value that opens the reply."""
        last = fold_wording(sentences[-1])
        if declines_to_answer(last):
            return None
        restates = ProseJudge(LabelNames((), None), question).restates_question(last)
        if len(sentences) == 1 or draws_inference(last) or _SUMS_UP.search(last) or restates:
            return self._one_value(sentences[-1])
        bare = [sentence for sentence in sentences if self._is_bare(sentence)]
        if bare in ([sentences[0]], [sentences[-1]]) and not any(map(SECOND_THOUGHTS.search, sentences)):
            return self._one_value(bare[0])
        return None

    def _offer(self, words: str, sentence: re.Match[str], following: re.Match[str] | None) -> _Offer | None:
        headings = list(_VALUE_HEADING.finditer(words))
        mark = headings[-1] if headings else _VALUE_PHRASE.search(words)
        if not mark or (not headings and _OTHER_POSSIBILITY.search(words, 0, mark.start())):
            return None
        phrase, end = words[mark.end() :], sentence.end()
        if following and not re.search(r"\w", phrase):
            phrase, end = _plain_numbers(following[0]).removeprefix("- "), following.end()
            if self._is_list(sentence.string, end):
                phrase = ""
        return _Offer(self._one_value(phrase), bool(headings), sentence.start(), end)

    def _is_list(self, text: str, first_item_end: int) -> bool:
        """Whether the line under a bare `Answer:` is only the first of several that hold values."""
        next_line = text[first_item_end : first_item_end + 200].removeprefix("\n").partition("\n")[0]
        return bool(self._values(next_line))

    def _one_value(self, phrase: str) -> str | None:
        """The value that a phrase gives. Its working and its reasons may hold other numbers."""
        if _OTHER_POSSIBILITY.search(phrase):
            return None
        claim = _EXPLANATION.split(phrase.strip(), 1)[0].replace("->", "=")
        if _NOT_ONE_VALUE.search(claim):
            return None
        first, *later = _LEADS_TO_VALUE.split(claim)
        # The result ends "200 + 40 = 240", and opens "240 = 200 + 40".
        opens = self._is_bare(first) and not (later and self._is_bare(later[-1]))
        result, *purpose = _PURPOSE.split(first if opens or not later else later[-1], 1)
        if _FURTHER_AMOUNT.search("".join(purpose)) or any(map(self._is_parallel, later[:-1])):
            return None
        values = self._values(result)
        return values[0] if len(values) == 1 and self._stands_alone(result) else None

    def _is_parallel(self, clause: str) -> bool:
        """Whether a clause gives a result of its own, as the middle of "A is 10, and B is 20" does."""
        return bool(self._values(clause) and _NEXT_CLAUSE.search(clause) and not _SUMS_UP.search(clause))

    def _stands_alone(self, result: str) -> bool:
        """Whether nothing beside a value changes it, as the other words do in "two thirds" and "5-6 May"."""
        if self._dates:
            return not _CHANGES_DATE.search(result[: find_dates(result)[0].start][-20:])
        # A word such as "one" is an amount only where nothing else is said.
        is_amount = bool(re.search(r"\d", result)) or self._is_bare(result)
        return is_amount and not _CHANGES_NUMBER.search(result.strip("* ").lstrip("+"))

    def _values(self, text: str) -> list[str | None]:
        """None stands for one that is ambiguous, or in another unit."""
        if self._dates:
            return [found.value and found.value.isoformat() for found in find_dates(text)]
        return [
            None if found.value is None or units_differ(found.unit, self._unit) else write_number(found.value)
            for found in find_numbers(_CITATION.sub("", text))
        ]

    def _is_bare(self, text: str) -> bool:
        if self._dates:
            return any(found.end - found.start >= len(text.strip(". ")) for found in find_dates(text))
        return read_quantity(text.rstrip("} ")) is not None
