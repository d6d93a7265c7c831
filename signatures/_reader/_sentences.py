"""Where a reply's sentences end, and whether it breaks off, thinks again or starts a new problem."""

import re
from collections.abc import Iterator, Sequence

_PROBLEM_HEADING = re.compile(
    r"[#*\s]{0,8}(?:(?:next|new|another) )?"
    r"(?:question|q|problem|example|document|scenario|context|rules|facts|input|AI|assistant)"
    r"(?: ?\d{1,3})?\*{0,2}(?::|$)",
    re.I,
)
# A line that is wrapped after "not" runs on, or the next would say the opposite.
_LINE_END = r"(?<!\bnot)\n|(?<=or not)\n|\n(?![a-z])"
_SENTENCE_END = _LINE_END + r"|(?<=[.!?])(?=[ \t])|(?<=[.!?])[\"'”*)`]{1,3}(?=[ \t]++[^a-z])|(?<=[。！？])"
_CLOSING_PUNCTUATION = re.compile(r"[.!?。！？][\"'”*)`_]{0,3}$")
_DANGLING_END = re.compile(
    r"(?:[,:=(#]|\b(?:the|an?|and|or|but|that|if|whether|because|since|so|therefore|thus|of|is|are|does|can"
    r"|will|we|conclude|(?<!or )not))$",
    re.I,
)

SECOND_THOUGHTS = re.compile(
    r"\b(?:wait(?=\W{2}|\W?$)|actually,|hold on|hmm+|oops|correction|scratch that"
    r"|on (?:second thought|reflection)"
    r"|re-?(?:consider|check|read|think|examin)|double-check|I was wrong|my mistake|I made a mistake"
    r"|that(?:'s| is| was) (?:wrong|incorrect|not right)|I (?:missed|overlooked|misread))",
    re.I,
)


def sentence_bounds(text: str, unbroken: Sequence[str] = ()) -> Iterator[tuple[int, int]]:
    """Where each sentence or line of code starts and ends. None ends inside a phrase of `unbroken`."""
    kept = [re.escape(phrase) for phrase in unbroken if ". " in phrase]
    start = 0
    for boundary in re.finditer(
        "|".join([*kept, rf"(?P<end>{_SENTENCE_END}|\Z)"]), text, re.I if kept else 0
    ):
        if boundary["end"] is not None:
            if text[start : boundary.end()].strip():
                yield start, boundary.end()
            start = boundary.end()


def heads_problem(line: str) -> bool:
    """Whether a line starts as a problem or a new turn does, with a heading such as `Question:`."""
    return bool(_PROBLEM_HEADING.match(line))


def is_punctuated(sentence: str) -> bool:
    """Whether a sentence has its closing punctuation."""
    return bool(_CLOSING_PUNCTUATION.search(sentence[-5:]))


def breaks_off(sentence: str) -> bool:
    """Whether a sentence visibly stops in the middle: in a quotation, in brackets or on a linking word."""
    return not is_punctuated(sentence) and (
        sentence.count('"') % 2 == 1
        or sentence.count("(") > sentence.count(")")
        or bool(_DANGLING_END.search(sentence, max(0, len(sentence) - 12)))
    )
