"""Numbers, dates and true or false, read as people write them. Only the standard library is used.

Tables, replies and the facts of a case all go through these readers, so they agree on what a spelling
means. A spelling that could mean two things is read as None, never guessed.
"""

import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from typing import Any, Generic, NamedTuple, TypeVar

_Value = TypeVar("_Value")

# No ordinary spelling of one value is longer, and the limit keeps reading quick.
_LONGEST_SPELLING = 200

_WRAPPING = " \t\r\n\u00a0\u200b\ufeff*_`\"'“”‘’"
_BOOLEAN_SPELLINGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "sí", "si", "1", "1.0", "✓", "✔"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "✗", "✘"), False),
}
# East Asian keyboards type digits and their punctuation at full width.
_HALF_WIDTH = str.maketrans("０１２３４５６７８９．，－／％", "0123456789.,-/%")
_FAILED_FORMULA = re.compile(r"\s*(?:#(?:[A-Z][A-Z/0 ]{1,12}[!?]|N/[AD]|NV|###+)|Err:5\d\d)\s*")
FORMULA_ADVICE = (
    "is a formula that failed, or has no saved value. Correct it in a spreadsheet, and save again."
)


class Written(NamedTuple, Generic[_Value]):
    """A number or a date in a text, at `text[start:end]`.

    `value` is None where it can be read in no way, or in several, as with `1.2.3`, `5m` and `01/02/2024`.
    A number's `unit` is "%", a currency as it was written, or else any next word, in lower case.
    """

    value: _Value | None
    start: int
    end: int
    unit: str = ""


class Spelled(str):
    """A cell's text, with what its table says of it. As a number or a date, read its `meaning` instead.

    Attributes:
        meaning: The same value, in a spelling that has one reading.
        doubt: Why it has no one value, if that is so.
        is_formatted: Whether the words beside the number come from a spreadsheet's format.
    """

    meaning: str
    doubt: str
    is_formatted: bool

    @classmethod
    def of(cls, text: str, meaning: str = "", doubt: str = "", is_formatted: bool = False) -> "Spelled":
        cell = cls(text)
        cell.meaning, cell.doubt, cell.is_formatted = meaning or text, doubt, is_formatted
        return cell


def meaning_of(cell: Any) -> Any:
    """What to read in place of a cell, where a number or a date is wanted."""
    text = cell.meaning if isinstance(cell, Spelled) else cell
    return text.translate(_HALF_WIDTH) if isinstance(text, str) and not text.isascii() else text


def is_failed_formula(text: str) -> bool:
    """Whether a cell is an error such as `#N/A` or `#DIV/0!`, in any language."""
    return bool(_FAILED_FORMULA.fullmatch(text))


def bare_value(text: str) -> str:
    """`text` without the spaces, quotes, Markdown emphasis and closing full stop around it."""
    return text.strip(_WRAPPING).removesuffix(".").rstrip(_WRAPPING)


def read_boolean(value: object) -> bool | None:
    """True for true, T, yes, Y, 1 or a tick, False for their opposites, and None for anything else."""
    return _BOOLEAN_SPELLINGS.get(bare_value(str(value)).lower())


_MONTH_PREFIXES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH_NAME = (
    r"(?a:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY_OF_MONTH = r"\d\d?(?:st|nd|rd|th)?"
_DATE_SPELLING = re.compile(
    rf"""(?<![\w/.])(?:
        (?P<year_first>\d{{4}}(?P<mark>[-/.])\d\d?(?P=mark)\d\d?)
      | (?P<year_last>\d\d?(?P<mark2>[-/.])\d\d?(?P=mark2)\d{{4}})
      | (?P<short_year>\d\d?/\d\d?/\d\d|\d\d?-{MONTH_NAME}-\d\d)
      | {_DAY_OF_MONTH}(?:\sof\s|\.?\s|[-/])?{MONTH_NAME}\.?,?[-/\s]?\d{{4}}
      | {MONTH_NAME}\.?[-\s](?:the\s)?{_DAY_OF_MONTH}(?:,\s?|[-\s])\d{{4}}
    )(?![\d/]|\.\d)""",
    re.I | re.VERBOSE,
)
_BEFORE_DATE = re.compile(r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? )?(?:the )?", re.I)
_TIME_OF_DAY = re.compile(
    r"(?:(?:T|,? | at )\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m|Z|UTC|[-+][\d:]+)?)?", re.I
)


def read_date(value: object, *, day_first: bool | None = None) -> date | None:
    """The date that a whole cell or a Python value holds, or None. A weekday or a time of day is dropped.

    `01/02/2024` is read only if `day_first` says which of its two meanings is wanted. A year of two
    digits is never read, because its century would be a guess.

    >>> read_date("March 5th, 2024"), read_date("01/02/2024")
    (datetime.date(2024, 3, 5), None)
    """
    if isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    if isinstance(value, str) and len(value) == 10 and value[7] == "-" and value[0] != "0":
        with suppress(ValueError):  # Most dates are written so, and this is far quicker.
            return date.fromisoformat(value)
    text = " ".join(bare_value(str(value)).split())
    match = _DATE_SPELLING.search(text) if len(text) <= _LONGEST_SPELLING else None
    if match and _BEFORE_DATE.fullmatch(text, 0, match.start()) and _TIME_OF_DAY.fullmatch(text, match.end()):
        return _spelled_date(match, day_first)
    return None


def find_dates(text: str, *, day_first: bool | None = None) -> list[Written[date]]:
    """Every date in `text` that has a day, a month and a year."""
    return [
        Written(_spelled_date(match, day_first), *match.span()) for match in _DATE_SPELLING.finditer(text)
    ]


def _spelled_date(match: re.Match[str], day_first: bool | None) -> date | None:
    if match["short_year"]:
        return None
    parts = [int(part) for part in re.findall(r"\d+", match[0])]
    if match["year_first"]:
        year, month, day = parts
    elif match["year_last"]:
        first, second, year = parts
        if day_first is None and first != second and max(first, second) <= 12:
            return None
        day, month = (first, second) if (first > 12 if day_first is None else day_first) else (second, first)
    else:
        day, year = parts
        month = _MONTH_PREFIXES.index(re.findall(MONTH_NAME, match[0].lower())[0][:3]) + 1
    with suppress(ValueError):
        return date(year, month, day) if year >= 1000 else None  # A date box sends year 26 as 0026.
    return None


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


_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,40}(?:\.[0-9]{1,40})?")
_CURRENCY = r"(?:(?:US|CA?|AU?|NZ|HK|S|R)?\$|[£€¥₹₩₽₪₺]|(?:USD|EUR|GBP|CAD|AUD|CHF|JPY|INR|CNY|Rs\.?))"
_FRACTION_SIGNS = "½⅓⅔¼¾⅛⅜⅝⅞"
_NUMBER_SPELLING = re.compile(
    rf"""(?:(?<![\w.)%])|(?=[$£€¥₹]))
    (?P<sign>[-−–+]|(?ai:minus|negative)[ ])?
    (?:(?P<currency>{_CURRENCY})\s?(?P<inner_sign>[-−])?)?
    (?:
        (?P<fraction>(?:\d{{1,9}}[ ])?\d{{1,9}}/\d{{1,9}}(?![\d/]|\.\d)|(?:\d{{1,9}}[ ]?)?[{_FRACTION_SIGNS}])
      | (?P<digits>
            \d{{1,3}}(?:[ \u00a0\u202f\u2009'’]\d{{3}}(?!\d)){{1,9}}(?:[.,]\d++)?
          | \.?\d++(?:[.,]\d++)*+
        )(?:[eE](?P<exponent>[-+]?\d{{1,2}})\b)?
      | (?P<words>(?ai:(?-x:{NUMBER_IN_WORDS})))
    )
    (?:(?P<scale>[kKmMB]|MM|mn|[ ]?bn|[ ](?ai:k|hundred|dozen|{"|".join(SCALE_WORDS)}))\b)?
    (?P<symbol>\s?(?:%|(?i:per[ ]?cent)\b|{_CURRENCY}(?!\s?\d|\w)))?
    """,
    re.VERBOSE,
)
_SCALE_VALUES = SCALE_WORDS | {"hundred": 100, "dozen": 12, "k": 10**3, "b": 10**9, "bn": 10**9}
_SCALE_VALUES |= dict.fromkeys(("m", "mm", "mn"), 10**6)

# Thousands come in threes, or in twos and then a three as in India.
_GROUPED_DIGITS = re.compile(r"[1-9]\d{0,2}(?:([.,])\d{3})(?:\1\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3}")
_UNIT_WORD = r"°?[^\W\d_]{1,20}"
_UNIT_KIND = r"(?:business|working|calendar|full|square|sq|cubic|US|U\.S\.|Canadian|Australian)"
_UNIT_PHRASE = re.compile(
    rf"(?:[- ]?(?P<name>(?:{_UNIT_KIND} )?{_UNIT_WORD}(?: (?:old|sterling))?))??"
    rf"(?:(?: per | an? | each | ?/ ?){_UNIT_WORD}| each| (?:in )?total)?",
    re.I,
)
# After a number, these words make it a bound, a rank, a time or a date, and so not a plain amount.
_NOT_A_UNIT = re.compile(
    rf"st|nd|rd|th|s|[ap]m|or|and|to|plus|more|less|max(?:imum)?|minimum|lakhs?|crores?|half|halves|thirds?"
    rf"|yes|no|{MONTH_NAME}|{NUMBER_IN_WORDS}",
    re.I,
)
# "Two weeks" is an amount, but "one way" and "two-tier" are not.
_UNIT_AFTER_WORDS = re.compile(
    r"\w+s(?: old)?|(?:\w+ )?(?:year|month|week|day|night|hour|minute|dollar|pound|euro|cent|bag|point)s?",
    re.I,
)
_IN_BRACKETS = re.compile(rf"({_CURRENCY})? ?\( ?([^()]+?) ?\)( ?[^\d()]+)?")
_MINUS_LAST = re.compile(rf"({_CURRENCY})? ?([\d.,' ]*\d)[-−]( ?{_CURRENCY})?")
_NEXT_WORD = re.compile(rf"[- ]?({_UNIT_WORD})\b")


def read_number(value: object) -> Fraction | None:
    """The number that a whole cell or a Python value holds, or None.

    A currency or a unit is dropped, so `13.10%` is 13.1. A range, a bound such as `5+` and a date are
    not numbers. `1,250` is 1250 and `1.250` is 1.25.

    >>> [write_number(read_number(cell)) for cell in ("$1,250", "30k", "two weeks", "1.234,5")]
    ['1250', '30000', '2', '1234.5']
    """
    if isinstance(value, bool):
        return None
    if isinstance(value, int | Fraction):
        return Fraction(value)
    text = str(value)
    if _PLAIN_NUMBER.fullmatch(text):
        whole, _, decimals = text.partition(".")
        return Fraction(int(whole + decimals), 10 ** len(decimals))
    number = read_quantity(text)
    return number.value if number else None


def read_quantity(text: str) -> Written[Fraction] | None:
    """As `read_number`, but with the unit, for callers that must tell `4 weeks` from `4 days`."""
    bare = _signed(text)
    if re.fullmatch(r"\(\d\d?\)", bare_value(text)):  # It may number a clause.
        return None
    match = _NUMBER_SPELLING.match(bare)
    rest = match and _UNIT_PHRASE.fullmatch(bare, match.end())
    if not match or not rest:
        return None
    name = rest["name"] or ""
    if name and (_NOT_A_UNIT.fullmatch(name) or (match["words"] and not _UNIT_AFTER_WORDS.fullmatch(name))):
        return None
    value = _spelled_value(match)
    return None if value is None else Written(value, 0, len(text), _unit_symbol(match) or name.lower())


def split_amount(text: str) -> tuple[Fraction, str] | None:
    """The number that a cell starts with, and every word and sign beside it, so that none is dropped.

    >>> split_amount("$(1.2 M) a year"), split_amount("800m")
    ((Fraction(-1200000, 1), '$ a year'), (Fraction(800, 1), 'm'))
    """
    bare = re.sub(r"(?<=\d)(?=m\b)", " ", _signed(text))
    bare = re.sub(rf"^({_CURRENCY}) ?-$", r"\1 0", bare)  # An accountant's zero.
    match = _NUMBER_SPELLING.match(bare)
    value = match and _spelled_value(match)
    if not match or value is None:
        return None
    rest = bare[match.end() :]
    if match["currency"] and not match["scale"] and (scale := re.match(r" (?:[mMB]|MM|mn)\b", rest)):
        value, rest = value * _SCALE_VALUES[scale[0].strip().lower()], rest[scale.end() :]
    return value, " ".join(f"{match['currency'] or ''} {match['symbol'] or ''} {rest}".split())


def find_numbers(text: str) -> list[Written[Fraction]]:
    """Every number in `text`, in digits or in words, other than the parts of dates and of names like `B12`.

    >>> [(write_number(number.value), number.unit) for number in find_numbers("$30k over two years")]
    [('30000', '$'), ('2', 'years')]
    """
    in_dates = {place for found in find_dates(text) for place in range(found.start, found.end)}
    numbers = []
    position = 0
    while match := _NUMBER_SPELLING.search(text, position):
        position = match.end()
        if match.start() in in_dates or match.start() + 1 in in_dates:
            continue
        word = _NEXT_WORD.match(text, position)
        unit = _unit_symbol(match) or (word[1].lower() if word else "")
        numbers.append(Written(_spelled_value(match), *match.span(), unit))
    return numbers


def write_number(number: Fraction | int) -> str:
    """The one spelling of a number: `1250`, `13.1` or `-0.5`, and `1/3` where decimals would not end."""
    places = number.denominator.bit_length()
    digits, remainder = divmod(number.numerator * 10**places, number.denominator)
    if remainder:
        return str(number)
    return f"{Decimal(f'{digits}e-{places}'):f}".rstrip("0").removesuffix(".")


def _signed(text: str) -> str:
    """A cell with an accountant's brackets or closing minus as a leading minus. Empty if it is too long."""
    bare = " ".join(bare_value(text).replace("**", "").split())
    if len(bare) > _LONGEST_SPELLING:
        return ""
    if negative := _IN_BRACKETS.fullmatch(bare) or _MINUS_LAST.fullmatch(bare):
        return "-" + "".join(filter(None, negative.groups()))
    return bare


def _unit_symbol(match: re.Match[str]) -> str:
    symbol = (match["symbol"] or "").strip()
    return "%" if symbol.lower().startswith("per") else symbol or match["currency"] or ""


def _spelled_value(match: re.Match[str]) -> Fraction | None:
    if len(match[0]) > _LONGEST_SPELLING:
        return None
    if match["words"]:
        value = value_of_words(match["words"])
    elif match["fraction"]:
        value = _fraction_value(match["fraction"])
    else:
        value = _digits_value(match["digits"])
    scale = (match["scale"] or "").strip()
    # Without a currency, "5m" may be metres, minutes, months or millions.
    if value is None or (scale in ("m", "B") and not _unit_symbol(match)):
        return None
    if scale:
        value *= _SCALE_VALUES[scale.lower()]
    if match["exponent"]:
        value *= Fraction(10) ** int(match["exponent"])
    return -value if (match["sign"] or match["inner_sign"] or "+") != "+" else value


def _fraction_value(text: str) -> Fraction | None:
    spelled = unicodedata.normalize("NFKC", re.sub(f"(?=[{_FRACTION_SIGNS}])", " ", text))
    *whole, above, below = map(int, re.findall(r"\d+", spelled))
    return sum(whole) + Fraction(above, below) if below else None


def _digits_value(digits: str) -> Fraction | None:
    """The last separator among the digits is the decimal point, unless it marks thousands."""
    unspaced = re.sub(r"[^\d.,]", "", digits)
    marks = re.findall("[.,]", unspaced)
    if not marks:
        return Fraction(int(unspaced))
    may_group = unspaced == digits and (len(marks) > 1 or marks[0] == ",")
    if may_group and _GROUPED_DIGITS.fullmatch(digits):
        return Fraction(int(re.sub("[.,]", "", digits)))
    whole, point, decimals = unspaced.rpartition(marks[-1])
    if len(marks) > 1 and (point in whole or not _GROUPED_DIGITS.fullmatch(whole)):
        return None
    return Fraction(int(re.sub("[.,]", "", whole) + decimals), 10 ** len(decimals))
