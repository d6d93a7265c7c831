"""Put a value into the one form that each kind of answer has, and compare numbers and dates."""

import re
from collections.abc import Mapping, Sequence
from enum import Enum
from fractions import Fraction
from typing import Any, NamedTuple, Self

from ..support import InputError
from ..support.spellings import bare_value, read_date, read_number, read_quantity, units_differ, write_number
from ._labels import match_label
from ._problem import AnswerValue

# A module may explain itself after its label, as in "No, because she is 17".
_AFTER_LABEL = re.compile(r"[,.;:]\s|\n")


def answer_class(answer: AnswerValue | None) -> str:
    """The label, or for spans one of yes, no, span and unanswerable. Empty where there is no answer."""
    if not isinstance(answer, tuple):
        return answer or ""
    if not answer:
        return "unanswerable"
    first = answer[0].strip().casefold()
    return first if first in ("yes", "no") else "span"


def as_answer(raw: object, task: Any) -> AnswerValue | None:
    """The work of `Task.normalise`, as a function, so that an exported file can use it without `Task`."""
    if raw is None:
        return None
    if task.answers == "label":
        return as_label(raw, task.labels, task.truth)
    if task.answers == "number":
        return as_number(raw, task.unit)
    return as_date(raw) if task.answers == "date" else as_spans(raw)


def as_label(raw: object, labels: Sequence[str], truth: Mapping[str, str]) -> str | None:
    text = str(_single(raw))
    if text in labels:
        return text
    opening, *rest = _AFTER_LABEL.split(text.strip())
    if any(match_label(bare_value(part), labels) for part in rest):
        return match_label(text, labels)  # "Yes, no" chooses neither.
    spellings = (text, bare_value(text), bare_value(opening))
    return next(filter(None, (match_label(spelling, labels, truth) for spelling in spellings)), None)


def as_spans(raw: object) -> tuple[str, ...] | None:
    if isinstance(raw, list | tuple):
        return tuple(map(str, raw))
    if isinstance(raw, bool):
        return ("yes" if raw else "no",)
    spans = tuple(span for piece in str(raw).split("|") if (span := piece.strip()))
    if len(spans) == 1 and (word := match_label(spans[0], ("unanswerable",)) or _yes_or_no(spans[0])):
        return () if word == "unanswerable" else (word,)
    return spans or None


def as_number(raw: object, unit: str) -> str | None:
    value = _single(raw)
    written = read_quantity(value) if unit and isinstance(value, str) else None
    number = None if written and units_differ(written.unit, unit) else read_number(value)
    return None if number is None else write_number(number)


def as_date(raw: object) -> str | None:
    day = read_date(_single(raw))
    return day and day.isoformat()


def _yes_or_no(text: str) -> str | None:
    word = bare_value(text).lower()
    return word if word in ("yes", "no") else None


def _single(raw: object) -> object:
    if isinstance(raw, list | tuple) and len(raw) == 1:
        raw = raw[0]
    return raw.value if isinstance(raw, Enum) else raw


class Tolerance(NamedTuple):
    """How far an answer may be from the gold one. Fractions keep 0.1 + 0.2 within 0.3."""

    amount: Fraction
    relative: bool
    dates: bool

    @classmethod
    def read(cls, stated: float | str, *, dates: bool) -> Self:
        written = read_quantity(str(stated))
        relative = written is not None and written.unit == "%"
        if written is None or written.value is None or written.value < 0:
            raise InputError(
                f"The tolerance must be an amount such as 0.5, or a share such as 2%, not {stated!r}."
            )
        if dates and written.unit not in ("", "day", "days"):
            raise InputError(f"The tolerance for dates must be a number of days, not {stated!r}.")
        return cls(written.value, relative, dates)

    def allows(self, gold: object, answer: object) -> bool:
        wanted, given = self.position(gold), self.position(answer)
        if wanted is None or given is None:
            return False
        return abs(given - wanted) <= (abs(wanted) * self.amount / 100 if self.relative else self.amount)

    def position(self, answer: object) -> Fraction | None:
        """A number's value, or a date's count of days."""
        if not self.dates:
            return read_number(answer)
        day = read_date(answer)
        return day and Fraction(day.toordinal())
