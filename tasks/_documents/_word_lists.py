"""Work out the numbers that Word shows before clauses. The file holds only the rules for counting them."""

import re
from functools import cache
from typing import Any, TypeAlias

from ._markdown import write_counter

Element: TypeAlias = Any  # lxml has no type annotations.

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_COUNTER_STYLES = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}
_LEVELS = 9
_MOST_PARENT_STYLES = 20


def setting(element: Element | None, path: str) -> str | None:
    """The value at a path such as "pPr/pStyle". It is "" for a setting that is given without one."""
    found = None if element is None else element.find(_qualified(path))
    return None if found is None else found.get(W + "val", "")


@cache
def _qualified(path: str) -> str:
    return "/".join(W + step for step in path.split("/"))


def _by_id(parent: Element | None, name: str, attribute: str) -> dict[str, Element]:
    return {} if parent is None else {child.get(W + attribute): child for child in parent.findall(W + name)}


class Styles:
    def __init__(self, styles: Element) -> None:
        self.by_id = _by_id(styles, "style", "styleId")

    def inherited(self, element: Element, path: str) -> str | None:
        """A paragraph's or run's own setting, or else that of its style or of the style's parents."""
        for _ in range(_MOST_PARENT_STYLES):
            if (value := setting(element, path)) is not None:
                return value
            parent = (
                setting(element, "pPr/pStyle")
                or setting(element, "rPr/rStyle")
                or setting(element, "basedOn")
            )
            if (element := self.by_id.get(parent or "")) is None:
                break
        return None


class ListNumbers:
    """Counts the numbered paragraphs of a document, which must be given in order."""

    def __init__(self, numbering: Element | None, styles: Styles) -> None:
        self._styles = styles
        self._lists = _by_id(numbering, "num", "numId")
        self._definitions = _by_id(numbering, "abstractNum", "abstractNumId")
        # Lists that share a definition go on from each other's count, unless one overrides its start.
        self._counts: dict[str, dict[int, int]] = {}
        self._begun: set[tuple[str, int]] = set()

    def next_marker(self, paragraph: Element) -> tuple[int, str]:
        """How deep the paragraph is in its list, and its marker, such as "4.2", "(b)", "-" or ""."""
        list_id = self._styles.inherited(paragraph, "pPr/numPr/numId") or ""
        definition_id = self._definition_of(list_id)
        levels = _by_id(self._definitions.get(definition_id), "lvl", "ilvl")
        overrides = _by_id(self._lists.get(list_id), "lvlOverride", "ilvl")
        for override in overrides.values():
            levels |= _by_id(override, "lvl", "ilvl")
        style = setting(paragraph, "pPr/pStyle")
        of_style = (key for key, level in levels.items() if style and setting(level, "pStyle") == style)
        key = self._styles.inherited(paragraph, "pPr/numPr/ilvl") or next(of_style, "0")
        if key not in levels or not 0 <= (depth := int(key)) < _LEVELS:
            return 0, ""

        def start(at: int) -> int:
            overridden = setting(overrides.get(str(at)), "startOverride")
            return int(overridden or setting(levels.get(str(at)), "start") or 0)

        counts = self._counts.setdefault(definition_id, {})
        if (list_id, depth) not in self._begun and setting(overrides.get(key), "startOverride"):
            counts.pop(depth, None)
        self._begun.add((list_id, depth))
        counts[depth] = counts.get(depth, start(depth) - 1) + 1
        for other in range(_LEVELS):
            if other < depth:
                counts.setdefault(other, start(other))
            elif other > depth and depth < int(setting(levels.get(str(other)), "lvlRestart") or _LEVELS):
                counts.pop(other, None)

        def counter(placeholder: re.Match[str]) -> str:
            at = int(placeholder[1]) - 1
            form = "" if setting(levels[key], "isLgl") is not None else setting(levels.get(str(at)), "numFmt")
            text = write_counter(counts.get(at, start(at)), _COUNTER_STYLES.get(form or "", "1"))
            if form in ("lowerLetter", "upperLetter") and text.isalpha():
                return text[-1] * ((counts.get(at, 1) + 25) // 26)  # After z, Word counts aa, bb, cc.
            return "" if form == "none" else text.zfill(2 if form == "decimalZero" else 1)

        if setting(levels[key], "numFmt") == "bullet":
            return depth, "-"
        return depth, re.sub(r"%([1-9])", counter, (setting(levels[key], "lvlText") or "")[:100]).strip()

    def _definition_of(self, list_id: str) -> str:
        """A definition may only point to a list style, whose own list has the real one."""
        own = setting(self._lists.get(list_id), "abstractNumId") or ""
        style = self._styles.by_id.get(setting(self._definitions.get(own), "numStyleLink") or "")
        return setting(self._lists.get(setting(style, "pPr/numPr/numId") or ""), "abstractNumId") or own
