"""The tables and charts that an experiment brings with it."""

import re
from typing import Any, Self

from pydantic import model_validator

from ._record import Record
from ._scores import Bounded

_WRITTEN = re.compile(r"(?P<value>[+-]\d+\.\d)|(?P<low>[+-]?\d+\.\d) to (?P<high>(?P<sign>[+-]?)\d+\.\d)")


class Quantity(Record):
    """A figure or an interval in a table. A `signed` one is a difference, and is shown with its sign."""

    value: float | None = None
    bounds: tuple[float, float] | None = None
    signed: bool = False

    @classmethod
    def interval(cls, found: Bounded, *, signed: bool = False) -> Self:
        return cls(bounds=(found.low, found.high), signed=signed)

    def __str__(self) -> str:
        numbers = self.bounds or (self.value,)
        return " to ".join(f"{number:{'+' * self.signed}.1f}" for number in numbers)


Cell = Quantity | str | int | float | None


class Table(Record):
    """Read `cells`. `rows` holds the same with each quantity as text, for readers of the JSON."""

    name: str
    title: str
    columns: list[str]
    cells: list[list[Cell]]
    rows: list[list[str | int | float | None]] = []

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, given: Any) -> Any:
        if "cells" not in given:
            return given | {"cells": [[_migrated(cell) for cell in row] for row in given["rows"]]}
        rows = [[str(cell) if isinstance(cell, Quantity) else cell for cell in row] for row in given["cells"]]
        return {"rows": rows} | given


class Point(Bounded):
    """A point of a chart, with the interval around its `y`."""

    x: int | float | str
    y: float


class Series(Record):
    """One line of a chart, or the bars of one colour."""

    name: str
    points: list[Point]


class Chart(Record):
    """`kind` is "bar" or "line"."""

    name: str
    title: str
    kind: str
    x_label: str
    y_label: str
    series: list[Series]


def _migrated(cell: Cell) -> Cell:
    """Version 0.1 stored a table's differences and intervals only as text."""
    found = _WRITTEN.fullmatch(cell) if isinstance(cell, str) else None
    if not found:
        return cell
    if found["value"]:
        return Quantity(value=float(found["value"]), signed=True)
    return Quantity(bounds=(float(found["low"]), float(found["high"])), signed=bool(found["sign"]))
