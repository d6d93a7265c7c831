"""Phrases and values in the reader's language. English needs no catalogue."""

from datetime import date
from fractions import Fraction
from gettext import NullTranslations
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
_MONTHS = "January February March April May June July August September October November December"


class Language:
    """Says things as English does. A subclass may write numbers, money and dates in another way.

    Args:
        code: Such as `en` or `es`.
        translations: Of our own phrases, and of the policy's questions, quotations and names.
    """

    has_decimal_comma = False

    def __init__(self, code: str = "en", translations: NullTranslations | None = None) -> None:
        self.code, self.translations = code, translations or NullTranslations()

    def say(self, text: str, *values: Any) -> str:
        """`text` translated, with any values in place of `{0}`, `{1}` and so on."""
        said = text and self.translations.gettext(text)
        return said.format(*values) if values else said

    def number(self, number: Fraction, places: int) -> str:
        """A number that has already been rounded to at most so many places."""
        whole, decimals = divmod(abs(number) * 10**places, 10**places)
        written = f"{whole:,}" if whole >= 10_000 else str(whole)  # 2024 may be a year.
        return "-" * (number < 0) + f"{written}.{int(decimals):0{places}}".rstrip("0").rstrip(".")

    def money(self, amount: Fraction, places: int, currency: str) -> str:
        """An amount with exactly so many places."""
        whole, decimals = divmod(abs(amount) * 10**places, 10**places)
        symbol = currency_symbol(currency)
        written = f"{whole:,}.{int(decimals):0{places}}" if places else f"{whole:,}"
        return f"{'-' * (amount < 0)}{symbol}{' ' * symbol.isalpha()}{written}"

    def day(self, day: date) -> str:
        return f"{day.day} {_MONTHS.split()[day.month - 1]} {day.year}"

    def value(self, value: Any, type: Type = ANY, places: int | None = None) -> str:
        """A value as a person reads it, in the unit of its type.

        >>> Language().value(Fraction(38407, 10), Type("float", unit="GBP/year"))
        '£3,840.70 per year'
        """
        if isinstance(value, bool) or value is None:
            return self.say({True: phrase("yes"), False: phrase("no"), None: phrase("none")}[value])
        if isinstance(value, int | float | Fraction):
            return self._amount(
                Fraction(str(value)) if isinstance(value, float) else Fraction(value), type.unit, places
            )
        if isinstance(value, date):
            return self.day(value)
        if isinstance(value, tuple | list | dict):
            parts = list(value.values() if isinstance(value, dict) else value)
            listed = ", ".join(self.value(part, type.item or ANY) for part in parts[:_MOST_ITEMS_SHOWN])
            more = len(parts) - _MOST_ITEMS_SHOWN
            return (
                self.say(phrase("{0} and {1} more"), listed, more) if more > 0 else listed or self.value(None)
            )
        return self.say(str(value)[:300])

    def _amount(self, number: Fraction, unit: str, places: int | None) -> str:
        measure, _, period = unit.partition("/")
        is_money = bool(currency_symbol(measure))
        if places is None:
            places = 2 if abs(number) >= (1 if is_money else 100) else 4
        scale = 10**places
        rounded = Fraction((2 * abs(number) * scale + 1) // 2, scale) * (-1 if number < 0 else 1)
        if is_money:
            needed = next(n for n in (0, *range(2, places), places) if (rounded * 10**n).denominator == 1)
            written = self.money(rounded, needed, measure)
        elif forms := _COUNTED.get(measure.removesuffix("s")):
            written = self.say(forms[rounded != 1], self.number(rounded, places))
        else:
            written = f"{self.number(rounded, places)}{' ' * (measure not in ('', '%'))}{self.say(measure)}"
        return self.say(phrase("{0} per {1}"), written, self.say(period)) if period else written


ENGLISH = Language()
