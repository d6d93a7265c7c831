"""Numbers written in English words, such as "two hundred and five"."""

import re
from fractions import Fraction

_BELOW_TWENTY = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORD_VALUES = {word: value for value, word in enumerate(_BELOW_TWENTY.split())} | {
    word: 20 + 10 * place for place, word in enumerate(_TENS.split())
}
SCALE_WORDS = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}

_DIGIT_WORD = "|".join(_BELOW_TWENTY.split()[1:10])
_BELOW_100 = (
    rf"(?:(?:{_TENS.replace(' ', '|')})(?:[- ](?:{_DIGIT_WORD})\b)?|{_BELOW_TWENTY.replace(' ', '|')})\b"
)
_SCALE_WORD = rf"(?:{'|'.join(SCALE_WORDS)})\b"
_BELOW_1000 = rf"(?:(?:{_BELOW_100}|a)[- ]hundred\b(?: (?:and )?{_BELOW_100})?|{_BELOW_100})"
NUMBER_IN_WORDS = (
    rf"(?:{_BELOW_1000}|a(?= {_SCALE_WORD}))(?: {_SCALE_WORD}(?: (?:and )?{_BELOW_1000})?){{0,4}}"
    rf"(?: point(?: (?:zero|{_DIGIT_WORD})\b){{1,9}}| and a half\b)?(?: {_SCALE_WORD})?"
)


def value_of_words(words: str) -> Fraction:
    """The value of a match of `NUMBER_IN_WORDS`."""
    total, group = Fraction(0), Fraction(0)
    place = None  # The value of the last digit after "point".
    for word in re.split("[- ]", words.casefold()):
        if word in SCALE_WORDS:
            total, group = total + (group or 1) * SCALE_WORDS[word], Fraction(0)
        elif word == "hundred":
            group = (group or Fraction(1)) * 100
        elif word == "half":
            group += Fraction(1, 2)
        elif word == "point":
            place = Fraction(1)
        elif word in _WORD_VALUES:
            place = place and place / 10
            group += _WORD_VALUES[word] * (place or 1)
    return total + group
