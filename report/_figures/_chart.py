"""A chart of the report, and the colours of programs."""

import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ._subject import Subject

_NEUTRAL = "#333333"
# Okabe and Ito's palette for colour-blind readers, without its yellow.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", _NEUTRAL)


@dataclass(frozen=True)
class Mark:
    """A point, with its interval if it has one. Without a `colour`, it takes that of its series."""

    x: str | float
    y: float
    low: float | None = None
    high: float | None = None
    colour: str = ""
    hollow: bool = False
    label: str = ""


@dataclass(frozen=True)
class Series:
    name: str
    marks: Sequence[Mark]
    colour: str = _NEUTRAL


@dataclass(frozen=True)
class Chart:
    """The `kind` is line, bar, scatter, score or difference."""

    name: str
    title: str
    subject: Subject
    kind: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    note: str = ""


def colours_for(names: Iterable[str], usual: Sequence[str]) -> dict[str, str]:
    """A colour for each name. It follows from the name, so that it is the same from one page to the next.

    The `usual` names own the first colours, and lend them to longer names that hold them as a word.
    A name whose colour is taken gets the next free one.
    """
    colours: dict[str, str] = {}
    for name in sorted(dict.fromkeys(names), key=lambda name: name not in usual):
        known = [word for word in re.findall("[a-z]+", name.lower()) if word in usual]
        spare = max(len(_COLOURS) - len(usual), 1)
        first = usual.index(known[-1]) if known else len(usual) + zlib.crc32(name.encode()) % spare
        wanted = [_COLOURS[(first + step) % len(_COLOURS)] for step in range(len(_COLOURS))]
        colours[name] = min(wanted, key=list(colours.values()).count)
    return colours
