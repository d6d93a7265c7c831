"""The one table of units. An amount is converted exactly, or it is refused by name.

A unit is a measure such as `km`, a currency's code, any other word such as `points`, or one of those over
another, such as `USD/year`. Only the standard library is used.
"""

import re
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from .errors import InputError


class Unit(NamedTuple):
    """Units of one `dimension` convert exactly, by their `size`. Each currency is a dimension."""

    dimension: str
    size: Fraction


# Months have no exact number of days, so they are a dimension of their own.
_MEASURES = {
    "time": {"second sec s": "1/86400", "minute min": "1/1440", "hour hr h": "1/24", "day d": "1",
             "week wk": "7", "fortnight": "14"},
    "months": {"month mo mth": "1", "quarter": "3", "year yr y annum": "12", "decade": "120"},
    "mass": {"milligram mg": "1e-6", "gram g": "0.001", "kilogram kilo kg": "1", "tonne": "1000",
             "ounce oz": "0.028349523125", "pound lb": "0.45359237", "stone": "6.35029318"},
    "length": {"millimetre millimeter mm": "0.001", "centimetre centimeter cm": "0.01", "metre meter m": "1",
               "kilometre kilometer km": "1000", "inch inches in": "0.0254", "foot feet ft": "0.3048",
               "yard yd": "0.9144", "mile mi": "1609.344"},
    "volume": {"millilitre milliliter ml": "0.001", "litre liter l": "1"},
    "share": {"% percent pct percentage": "1"},
}  # fmt: skip
# Each currency's symbol, and then its other spellings.
_CURRENCIES = {
    "USD": "$ us$ dollar usd", "CAD": "CA$ c$ $ dollar cad", "AUD": "A$ au$ $ dollar aud",
    "NZD": "NZ$ $ dollar nzd", "HKD": "HK$ $ dollar", "SGD": "S$ $ dollar", "MXN": "MX$ $ peso",
    "EUR": "€ euro eur", "GBP": "£ pound sterling gbp", "JPY": "¥ yen jpy", "CNY": "CN¥ ¥ yuan",
    "INR": "₹ rs rs. rupee inr", "KRW": "₩", "RUB": "₽", "ILS": "₪", "TRY": "₺", "BRL": "R$",
    **{code: code for code in re.findall(r"\w+", """
        AED ARS BDT BGN CHF CLP COP CZK DKK EGP GHS HUF IDR ISK KES KWD LKR MAD MYR NGN NOK PEN PHP PKR PLN
        QAR RON RSD SAR SEK THB TWD TZS UAH UGX VND XAF XOF ZAR""")},
}  # fmt: skip
_HUNDREDTHS = {"cent ¢": "USD CAD AUD NZD HKD SGD EUR", "p pence penny": "GBP"}
_PERIODS = {
    "hourly": "hour", "daily": "day", "weekly": "week", "fortnightly": "fortnight", "monthly": "month",
    "pcm": "month", "quarterly": "quarter", "yearly": "year", "annual": "year", "annually": "year",
    "pa": "year", "p.a": "year",
}  # fmt: skip


def _by_spelling() -> dict[str, set[Unit]]:
    rows = [
        (names, kind, Fraction(size)) for kind, sizes in _MEASURES.items() for names, size in sizes.items()
    ]
    rows += [(f"{code} {names}", code, Fraction(1)) for code, names in _CURRENCIES.items()]
    rows += [(names, code, Fraction(1, 100)) for names, some in _HUNDREDTHS.items() for code in some.split()]
    table: dict[str, set[Unit]] = {}
    for names, dimension, size in rows:
        for name in names.split():
            table.setdefault(name if name in _CURRENCIES else name.lower(), set()).add(Unit(dimension, size))
    return table


_UNITS = _by_spelling()
UNITS = frozenset(unit for units in _UNITS.values() for unit in units)
_PER = re.compile(rf"/|(?<!\S)(?:(?:per|an?|each|every) |(?=(?:{'|'.join(_PERIODS)})$))", re.I)
_FILLER = re.compile(r"(?<!\S)(?:old|calendar|(?:in )?total|each$)(?!\S)|^-", re.I)
_DECLARED = re.compile(r"[^\s\d/][^/]{0,39}(?:/[^\d/]{1,40})?")
# In "claims in the last 12 months", the months are not what is counted.
_SPAN_OF_TIME = re.compile(
    r"\b(?:\d+|(?:last|past|next|first|previous|within)(?: \w+)?) (?:hour|day|week|month|year)s?\b"
)


def check_unit(declared: str) -> None:
    """Raise an `InputError` that says what to write, unless a policy may declare this unit."""
    if not _DECLARED.fullmatch(declared) or declared.rstrip().endswith("/"):
        raise InputError(f'{declared[:40]!r} is not a unit. Write one such as "km", "USD" or "USD/year".')
    if {"mass", "GBP"} <= {unit.dimension for unit in _known(_parts(declared)[0])}:
        raise InputError(f'{declared!r} may be money or a weight. Write "GBP" or "lb".')


@lru_cache(maxsize=1024)
def currency_symbol(unit: str) -> str:
    """What is written before an amount of money in this unit. It is empty for anything else.

    >>> [currency_symbol(unit) for unit in ("USD/year", "GBP", "CHF", "dollars", "km", "pence")]
    ['$', '£', 'CHF', '$', '', '']
    """
    units = _known(_parts(unit)[0])
    code = next((code for code in _CURRENCIES if Unit(code, Fraction(1)) in units), "")
    return _CURRENCIES[code].split()[0] if code else ""


def convert(amount: Fraction, written: str, unit: str, wording: str = "") -> Fraction:
    """An amount that was written with the words `written`, in `unit`.

    Where `unit` lacks a measure or a period, the one written must be named in `wording`: the fact's
    name, and then its question. Only a currency passes without that.

    >>> print(convert(Fraction(5000), "$ a month", "USD/year"), convert(Fraction(800), "m", "km"))
    60000 4/5

    Raises:
        InputError: If there is no exact conversion. The message ends a sentence such as "Give ...".
    """
    (measure, period), (wanted, wanted_period) = _parts(written), _parts(unit)
    if measure and wanted:
        amount *= _ratio(_meanings(measure), _meanings(wanted), measure, unit)
    elif measure and not _is_implied(measure, wording):
        raise InputError(f"a plain number, since the policy does not say that it counts {measure!r}")
    if period and wanted_period:
        amount /= _ratio(_as_periods(period), _as_periods(wanted_period), f"per {period}", unit)
    elif period and list(map(_meanings, _periods_in(wording))) != [_meanings(period)]:
        raise InputError(f"a plain number, since the policy does not say that it counts per {period}")
    return amount


def is_known(words: str) -> bool:
    """Whether the words beside a number, such as `$ a month`, name a measure or a currency in the table."""
    return _meanings(_parts(words)[0]) <= UNITS


def factors(word: str) -> set[Fraction]:
    """What an amount in this unit is multiplied by, to give it in each other unit of its dimension.

    >>> Fraction(12) in factors("years"), Fraction(1, 100) in factors("p")
    (True, True)
    """
    return {
        one.size / other.size for one in _known(word) for other in UNITS if other.dimension == one.dimension
    }


def units_differ(one: str, other: str) -> bool:
    """True only if both units are known ones, as "weeks" and "days" are. "$" and "dollars" are the same."""
    ones, others = (_known(unit.rpartition(" ")[2]) for unit in (one, other))
    return bool(ones and others and not ones & others)


@lru_cache(maxsize=1024)
def unit_in_name(name: str, question: str = "") -> str:
    """The unit that a fact's name gives, where neither it nor the question leaves any doubt.

    >>> [unit_in_name(name) for name in ("distance_km", "hours_per_week", "monthly_rent", "birth_year")]
    ['km', 'hours/week', '/month', '']
    """
    words = name.replace("_", " ").lower()
    measures, periods, asked = _measures_in(words), _periods_in(words), _measures_in(question)
    if not measures and words.split()[-1:] == ["age"] and not periods:
        measures = ["years"]
    if len(measures) > 1 or len(periods) > 1 or re.search(r"\b(?:k|thousands?|[mb]illions?)\b", words):
        return ""
    measure = "".join(measures)
    if measure == "pounds" or (asked and all(units_differ(measure, other) for other in asked)):
        measure = ""
    return f"{measure}/{periods[0]}" if periods else measure


@lru_cache(maxsize=1024)
def _parts(unit: str) -> tuple[str, str]:
    """`$ a month` and `$/month` as their measure and their period."""
    text = " ".join(_FILLER.sub("", unit.replace("per cent", "%")).split())
    measure, period = (*_PER.split(text, maxsplit=1), "")[:2]
    return measure.strip(), _PERIODS.get(period.strip().lower(), period.strip())


def _known(word: str) -> set[Unit]:
    lower = word.lower()
    singular = lower.removesuffix("s") if len(lower) > 2 else lower  # "ms" is not metres.
    return _UNITS.get(word) or _UNITS.get(lower) or _UNITS.get(singular, set())


def _meanings(words: str) -> set[Unit]:
    """Several words must agree, as in `$ CAD`. A unit that the table lacks converts only to itself."""
    each = [_known(word) for word in words.split()]
    shared = set.intersection(*each) if each else set()
    return shared or {Unit(words.lower().removesuffix("s"), Fraction(1))}


def _as_periods(words: str) -> set[Unit]:
    """Pay by the hour does not give pay by the day, and nor does that give pay by the week."""
    return {
        Unit(f"time {(size > 1) - (size < 1)}" if dimension == "time" else dimension, size)
        for dimension, size in _meanings(words)
    }


def _ratio(given: set[Unit], wanted: set[Unit], written: str, unit: str) -> Fraction:
    ratios = {one.size / other.size for one in given for other in wanted if one.dimension == other.dimension}
    if len(ratios) != 1:
        named = f"per {unit[1:]}" if unit.startswith("/") else f"in {unit}"
        raise InputError(f"the number {named}, to which {written!r} cannot be converted exactly")
    return ratios.pop()


def _is_implied(measure: str, wording: str) -> bool:
    meanings, named = _meanings(measure), _measures_in(wording)
    if not any(unit in UNITS for unit in meanings):
        # The wording starts with the fact's name. Elsewhere, "overdrawn" or "DR" may be there for any reason.
        counted = (
            rf"(?:^\w*_|^|how many |number of |\bin ){re.escape(min(meanings).dimension)}(?:e?s)?(?![a-z])"
        )
        return bool(re.search(counted, wording.lower()))
    if all(unit.dimension in _CURRENCIES and unit.size == 1 for unit in meanings):
        named = [
            other for other in named if any(unit.dimension in _CURRENCIES for unit in _known(other))
        ] or [measure]
    return bool(named) and all(meanings & _known(other) for other in named)


def _periods_in(wording: str) -> list[str]:
    text = wording.replace("_", " ").lower().replace("per cent", "%")
    named = [_PERIODS[word] for word in re.findall(r"\w+", text) if word in _PERIODS]
    after_each = [word for word in re.findall(r"\b(?:each|every|an?) (\w+)", text) if _is_time(word)]
    return sorted({*named, *after_each, *re.findall(r"\bper (\w+)", text)})


def _measures_in(wording: str) -> list[str]:
    """The words that say what is counted. `year`, `min` and single letters mostly mean something else."""
    text = re.sub(r"\bper \w+", "", wording.replace("_", " ").lower().replace("per cent", "%"))
    text = _SPAN_OF_TIME.sub("", text)
    words = [word for word in re.findall(r"[^\W\d]{2,}|[%$£€¥₹]", text) if _known(word) and word != "in"]
    counted = [word for word in words if word.endswith("s") or not _is_time(word)]
    return list({frozenset(_known(word)): word for word in counted}.values())


def _is_time(word: str) -> bool:
    return any(unit.dimension in ("time", "months") for unit in _known(word))
