"""Read a reply whose answer is a number or a date."""

from ..support.spellings import find_dates, find_numbers, units_differ, write_number
from ._reader_spans import read_spans


def read_value(text: str, answers: str, unit: str, *, truncated: bool) -> tuple[str | None, str]:
    """The one number or date that a reply's own turn gives, or None, and its reasoning."""
    spans, reasoning = read_spans(text, truncated=truncated)
    given = " | ".join(spans or ())
    if answers == "date":
        values = {found.value and found.value.isoformat() for found in find_dates(given)}
    else:
        values = {
            None if found.value is None or units_differ(found.unit, unit) else write_number(found.value)
            for found in find_numbers(given)
        }
    return values.pop() if len(values) == 1 else None, reasoning
