"""The shape of a reply: which part is the model's own turn, and where its sentences end.

Every pattern in the reader bounds its repeats or cannot backtrack, so reading takes linear time.
"""

import re
from collections.abc import Iterator, Sequence

_THINKING_OPENS = re.compile(r"<think(?:ing)?>", re.I)
_THINKING_CLOSES = re.compile(r"</think(?:ing)?>", re.I)
_REPLY_PREFIX = re.compile(r"\s*+(?:(?:AI|assistant):\s*+)?(?:\**+reasoning\**+:\**+)?", re.I)
_INVENTED_TURN = re.compile(r"^[#* \t]{0,6}(?:human|user|system|instruction)\*{0,2}:", re.I | re.M)
_CONTROL_TOKEN = re.compile(r"</s>|\[/?INST\]|<\|\w{1,20}\|>|<\w{3,5}_of_turn>", re.I)
_PROBLEM_HEADING = re.compile(
    r"[#*\s]{0,8}(?:(?:next|new|another) )?"
    r"(?:question|q|problem|example|document|scenario|context|rules|facts|input|AI|assistant)"
    r"(?: ?\d{1,3})?\*{0,2}(?::|$)",
    re.I,
)
_SENTENCE_END = r"\n|(?<=[.!?])(?=[ \t])|(?<=[.!?])[\"'”*)`]{1,3}(?=[ \t]++[^a-z])|(?<=[。！？])"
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


def without_thinking(reply: str) -> str:
    """The reply without its private thinking, and up to the control token that ends the model's turn."""
    # Some chat templates open the block in the prompt, and a cut reply never closes it.
    *closed, rest = _THINKING_CLOSES.split(reply)
    spoken = [parts[0] for piece in closed if len(parts := _THINKING_OPENS.split(piece, 1)) > 1]
    text = "".join([*spoken, _THINKING_OPENS.split(rest, 1)[0]]).replace("\r\n", "\n")
    return _CONTROL_TOKEN.split(text, 1)[0]


def own_turn(reply: str) -> str:
    """The reply without its private thinking, its speaker's name and any turns invented after it."""
    return _REPLY_PREFIX.sub("", _INVENTED_TURN.split(without_thinking(reply), 1)[0], count=1).strip()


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
