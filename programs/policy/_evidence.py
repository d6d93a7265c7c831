"""Read a filled-in form, and keep only the facts that the scenario's own words bear out."""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, TypedDict

from ...policies import BLANK, FactError, Type, json_value, read_value
from ...signatures import without_thinking
from ...support.spellings import find_dates, read_number
from ._form import Blank
from ._units import Range, stated_amount

# Chooses one end of an amount that could not be converted exactly, or None to leave the amount unknown.
PickEnd = Callable[[Range], Fraction | None]


class QuotedFact(TypedDict):
    fact: str
    value: str
    quotation: str


@dataclass
class Findings:
    """The `facts` by their dotted paths, and the words that each came from."""

    facts: dict[str, object] = field(default_factory=dict)
    quoted: list[QuotedFact] = field(default_factory=list)


class _Unfounded(Exception):
    """The quotation is not in the scenario, or does not give the value."""


def parse_form(reply: str) -> Mapping[str, object] | None:
    """The reply's JSON object. A server that ignores the schema may put words or a fence around it."""
    text = without_thinking(reply)
    try:
        form = json.loads(text[text.index("{") : text.rindex("}") + 1])
    except (ValueError, RecursionError):
        return None
    return form


def read_findings(
    form: Mapping[str, object], blanks: Sequence[Blank], scenario: str, pick: PickEnd
) -> Findings:
    found, said = Findings(), _plain(scenario)
    absent: tuple[str, ...] = ()
    for blank in blanks:
        given = form.get(blank.path)
        if not given or blank.path.startswith(absent):
            continue
        try:
            entries = _entries(given, blank, said, pick)
        except _Unfounded:
            continue
        values = [value for value, _ in entries]
        if blank.type.kind == "list":
            found.facts[blank.path] = [value for value in values if value is not None]
        elif blank.type.kind != "record":
            found.facts[blank.path] = values[0]
        elif values[0]:
            found.facts[blank.path] = {}
        else:
            found.facts[blank.path], absent = None, (*absent, f"{blank.path}.")
        for number, (value, quote) in enumerate(entries):
            path = f"{blank.path}.{number}" if blank.type.kind == "list" else blank.path
            found.quoted.append({"fact": path, "value": written_value(value), "quotation": quote})
    return found


def written_value(value: object) -> str:
    return json.dumps(json_value(value), ensure_ascii=False)


def _entries(given: Any, blank: Blank, said: str, pick: PickEnd) -> list[tuple[object, str]]:
    """Each value with its quotation: one, or one for each item of a list. A list stands or falls whole."""
    is_list = blank.type.kind == "list"
    if is_list != isinstance(given, list):
        raise _Unfounded
    kind = blank.type.item or (Type("bool") if blank.type.kind == "record" else blank.type)
    entries: list[tuple[object, str]] = []
    for entry in given if is_list else [given]:
        quote = entry.get("quote") if isinstance(entry, dict) and "value" in entry else None
        if not isinstance(quote, str) or not _holds(said, quote):
            raise _Unfounded
        if entry["value"] is None and (is_list or kind.optional):
            entries.append((None, quote))
        else:
            entries.append((_value(entry["value"], blank._replace(type=kind), quote, pick), quote))
    return entries


def _value(given: Any, blank: Blank, quote: str, pick: PickEnd) -> object:
    kind = blank.type
    if kind.kind == "record" and isinstance(given, dict):
        record: dict[str, object] = {}
        for inner in kind.fields:
            try:
                record[inner.name] = _value(
                    given[inner.name], Blank(inner.name, inner.type, inner.question), quote, pick
                )
            except (_Unfounded, KeyError):
                continue
        return record
    if kind.item and isinstance(given, list):
        return [_value(item, blank._replace(type=kind.item), quote, pick) for item in given]
    if given is None or kind.kind in ("record", "list"):
        raise _Unfounded
    if kind.kind in ("int", "float"):
        number = read_number(given)
        amount = (
            None
            if number is None
            else stated_amount(number, quote, blank.path.split(".")[-1], blank.question)
        )
        given = amount and (amount.low if amount.low == amount.high else pick(amount))
        if given is None:
            raise _Unfounded
        # A fact that is a whole number counts whole units, as an age does.
        return math.floor(given) if kind.kind == "int" else given
    try:
        value = read_value(kind, given)
    except FactError:
        raise _Unfounded from None
    if value is BLANK or (kind.kind == "date" and value not in (d.value for d in find_dates(quote))):
        raise _Unfounded
    return value


def _holds(said: str, quote: str) -> bool:
    """An ellipsis in a quotation stands for words left out."""
    pieces = [_plain(piece) for piece in re.split(r"\.{3}|…", quote)]
    return any(piece.strip() for piece in pieces) and all(piece in said for piece in pieces)


def _plain(text: str) -> str:
    """Whole words between spaces, without the case and punctuation that models change when they quote."""
    words = re.findall(r"[\u3040-\u9fff]|[^\W_]+", unicodedata.normalize("NFKC", text).casefold())
    return " ".join(["", *words, ""])
