"""Reads what a person types in answer to a question."""

import re
from datetime import date
from typing import Any

from .cells import BLANK, UNKNOWN, name_key, refusal, says_none
from .decision import Question
from .facts import read_value
from .types import BOOL, INT, Type

MOST_ITEMS_ASKED = 100
_DOES_NOT_KNOW = re.compile(r"|i?(dont|donot)know|idk|dunno|notsure|unsure|unknown|skip")
_NOTHING = ("never", "no", "nothing", "na", "notapplicable")


def is_counted(type: Type) -> bool:
    """Whether a list is asked for by its length, and then item by item."""
    return type.item is not None and type.item.kind in ("record", "list")


def read_answer(question: Question, text: str) -> Any:
    """The value to put among the facts, or `BLANK` for "I don't know".

    `text` is stripped. A record is answered with yes or no, and a list of records with their number.

    Raises:
        FactError: If the text is no answer to this question.
    """
    type, said = question.type, name_key(text)
    is_option = text.casefold() in (str(option).casefold() for option in type.options)
    if not is_option and (text in ("", "?") or (said and _DOES_NOT_KNOW.fullmatch(said))):
        return BLANK
    if not is_option and (says_none(text) or (said in _NOTHING and type.kind not in ("bool", "str"))):
        if type.optional or type.item:
            return None if type.optional else []
        if type.kind in ("int", "float") and says_none(text):
            return 0
    if type.kind == "date" and said == "today":
        return date.today()
    if type.kind == "record" and not text.startswith("{"):
        return {} if read_value(BOOL, text) else None
    if is_counted(type) and not text.startswith("["):
        count = read_value(INT, text)
        if not 0 <= count <= MOST_ITEMS_ASKED:
            raise refusal(text, f"a number from 0 to {MOST_ITEMS_ASKED}")
        return [BLANK] * count
    if says_none(text) and type.kind == "bool":
        return False
    value = read_value(type, text, question.fact, question.question)
    if value is BLANK:
        raise refusal(text, 'a value, or say "I don\'t know"')
    return BLANK if value is UNKNOWN else value
