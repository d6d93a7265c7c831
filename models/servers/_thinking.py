"""Recognise a model that thinks before it replies. Its thinking counts against the reply's cap."""

import re

# Some of these begin to think with no opening tag, so a reply that is cut short would not show it.
_NAMES = re.compile(r"gpt-oss|qwq|magistral|thinking|reason(er|ing)|(?<![a-z0-9])r1(?![a-z0-9])", re.I)
_TAG = re.compile(r"[<\[◁]\|?/?(\w+:)?think(ing)?\|?[>\]▷]|<\|channel\|?>(analysis|thought)", re.I)
# With thinking turned off, some templates still write its tags.
_NO_THOUGHT = re.compile(r"\A\s*(<think>\s*)?</think>")


def always_thinks(name: str) -> bool:
    return bool(_NAMES.search(name))


def holds_thinking(text: str) -> bool:
    return bool(_TAG.search(_NO_THOUGHT.sub("", text)))
