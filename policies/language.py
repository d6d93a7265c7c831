"""Phrases and values in the reader's language. English needs no catalogue."""

from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import Any

from ..support.units import currency_symbol
from .types import ANY, Type

_MOST_ITEMS_SHOWN = 8


def phrase(text: str) -> str:
    """Marks a text for the gettext catalogue. `Language.say` translates it when it is shown."""
    return text


_COUNTED = {
    "minute": (phrase("{0} minute"), phrase("{0} minutes")),
    "hour": (phrase("{0} hour"), phrase("{0} hours")),
    "day": (phrase("{0} day"), phrase("{0} days")),
    "week": (phrase("{0} week"), phrase("{0} weeks")),
    "month": (phrase("{0} month"), phrase("{0} months")),
    "year": (phrase("{0} year"), phrase("{0} years")),
}


class Language:
    """Says things as English does. A subclass may write numbers, money and dates in another way.

    Args:
        code: Such as `en` or `es`.
        words: The translations of our own phrases, and of the policy's questions, quotations and names.
    """

    has_decimal_comma = False

    def __init__(self, code: str, words: Mapping[str, str]) -> None:
        self.code, self.words = code, words

    def say(self, text: str, *values: Any) -> str:
        """`text` translated, with any values in place of `{0}`, `{1}` and so on."""
        said = self.words.get(text, text)
        return said.format(*values) if values else said

    def number(self, number: Decimal, is_grouped: bool) -> str:
        return f"{number:,f}" if is_grouped else f"{number:f}"

    def money(self, amount: Decimal, currency: str) -> str:
        symbol = currency_symbol(currency)
        return f"{'-' * (amount < 0)}{symbol}{' ' * symbol.isalpha()}{amount.copy_abs():,f}"

    def day(self, day: date) -> str:
        return f"{day.day} {day:%B} {day.year}"

    def value(self, value: Any, type: Type = ANY, places: int | None = None) -> str:
        """A value as a person reads it, in the unit of its type.

        >>> ENGLISH.value(Fraction(38407, 10), Type("float", unit="GBP/year"))
        '£3,840.70 per year'
        """
        if isinstance(value, bool) or value is None:
            return self.say({True: phrase("yes"), False: phrase("no"), None: phrase("none")}[value])
        if isinstance(value, int | float | Fraction):
            number = Fraction(str(value) if isinstance(value, float) else value)
            return self._amount(number, type.unit, places)
        if not isinstance(value, tuple | list | dict):
            return self.day(value) if isinstance(value, date) else self.say(str(value)[:300])
        parts = list(value.values() if isinstance(value, dict) else value)
        listed = ", ".join(self.value(part, type.item or type) for part in parts[:_MOST_ITEMS_SHOWN])
        more = len(parts) - _MOST_ITEMS_SHOWN
        return self.say("{0} and {1} more", listed, more) if more > 0 else listed or self.value(None)

    def _amount(self, number: Fraction, unit: str, places: int | None) -> str:
        measure, _, period = unit.partition("/")
        is_money = bool(currency_symbol(measure))
        places = places or (2 if abs(number) >= (1 if is_money else 100) else 4)
        scaled = (2 * abs(number) * 10**places + 1) // 2  # Halves go away from zero.
        sign = "-" * (number < 0 < scaled)
        decimals = f"{scaled % 10**places:0{places}}".rstrip("0")
        rounded = Decimal(f"{sign}{scaled // 10**places}.{decimals and decimals.ljust(2 * is_money, '0')}")
        written = self.number(rounded, is_grouped=abs(rounded) >= 10_000)  # 2024 may be a year.
        if is_money:
            written = self.money(rounded, measure)
        elif forms := _COUNTED.get(measure.removesuffix("s")):
            written = self.say(forms[rounded != 1], written)
        else:
            written += " " * (measure not in ("", "%")) + self.say(measure)
        return self.say("{0} per {1}", written, self.say(period)) if period else written


ENGLISH = Language("en", {})
