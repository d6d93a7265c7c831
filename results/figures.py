"""Tables and charts, which are both made from rows. The terminal, the JSON and the report all show them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, Self

from .scores import Comparison, Difference, Record, Score, Unchecked

POLICY_SHARE = "decided by policy (%)"


class Quantity(Record):
    """A figure, an interval or both, in a table. A `signed` one is a difference, and is shown with its sign.

    `unchecked` is the score before the check, and `link` the address of the run's own report.
    """

    value: int | float | None = None
    bounds: tuple[float, float] | None = None
    signed: bool = False
    decimals: int = 1
    bold: bool = False
    mark: str = ""
    unchecked: float | None = None
    link: str = ""

    @classmethod
    def of(cls, found: Score | Unchecked | Difference) -> Self:
        """A score or a difference, with its interval."""
        bounds = (found.low, found.high)
        if isinstance(found, Difference):
            return cls(value=found.delta, bounds=bounds, signed=True)
        return cls(value=found.score, bounds=bounds)

    @property
    def digits(self) -> str:
        return "" if self.value is None else self._written(self.value)

    @property
    def aside(self) -> str:
        """What follows the figure, in brackets or in small type."""
        if self.unchecked is not None:
            return f"{self._written(self.unchecked)} unchecked"
        return " to ".join(map(self._written, self.bounds or ()))

    def __str__(self) -> str:
        figure = self.digits + self.mark
        return f"{figure} ({self.aside})" if figure and self.aside else figure or self.aside

    def _written(self, number: float) -> str:
        return f"{number:{'+' * self.signed},.{self.decimals}f}"


Cell = Quantity | str | int | float | None
Row = Mapping[str, Cell]


class Subject(Record):
    """What a figure is about, so that its file can be understood away from the report."""

    tasks: list[str]
    models: list[str]
    metrics: list[str]
    sizes: list[int]

    @classmethod
    def of(cls, parts: Sequence[Comparison]) -> Self:
        return cls(
            tasks=list(dict.fromkeys(part.task for part in parts)),
            models=list(dict.fromkeys(part.model or "" for part in parts)),
            metrics=list(dict.fromkeys(part.measure for part in parts)),
            sizes=[part.rows for part in parts if part.rows],
        )


class Figure(Record):
    """`subject` is given only where it is not that of the whole run."""

    name: str
    title: str
    note: str = ""
    subject: Subject | None = None


class Table(Figure):
    """Read `cells`. `rows` holds the same with each quantity as text, for readers of the JSON.

    The first `groups` columns name groups of rows, and a narrow display shows them as headings.
    """

    columns: list[str]
    cells: list[list[Cell]]
    rows: list[list[str | int | float | None]] = []
    groups: int = 0

    @property
    def quantities(self) -> list[list[Quantity | str | None]]:
        """The cells, with every bare number as a quantity."""
        return [list(map(_as_quantity, row)) for row in self.cells]

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it is set to the right."""
        return [not any(isinstance(row[n], str) for row in self.cells) for n in range(len(self.columns))]


class Point(Record):
    """A point of a chart, with the interval around its `y` if it has one. The `model` decides its shape."""

    x: int | float | str
    y: float
    low: float | None = None
    high: float | None = None
    model: str = ""
    hollow: bool = False
    label: str = ""


class Series(Record):
    """One line of a chart, or the marks of one colour."""

    name: str
    points: list[Point]


class Chart(Figure):
    """`kind` is "bar", "line", "scatter", "score" or "difference"."""

    kind: str
    x_label: str
    y_label: str
    series: list[Series]


def table(name: str, title: str, rows: Sequence[Row], **more: Any) -> Table:
    """A table with the columns that some row fills, in the order met."""
    columns = [key for key in dict.fromkeys(chain(*rows)) if any(row.get(key) is not None for row in rows)]
    cells = [[row.get(column) for column in columns] for row in rows]
    texts = [[str(cell) if isinstance(cell, Quantity) else cell for cell in row] for row in cells]
    return Table(name=name, title=title, columns=columns, cells=cells, rows=texts, **more)


def chart(name: str, title: str, kind: str, rows: Iterable[Any], x: str, y: str, **more: Any) -> Chart:
    """Column `y` against column `x`, with a series for each program. A row may hold a point's looks too."""
    points: dict[str, list[Point]] = defaultdict(list)
    for row in rows:
        across, up = row.get(x), _as_quantity(row.get(y))
        if across is not None and isinstance(up, Quantity) and up.value is not None:
            place = getattr(across, "value", across)
            low, high = up.bounds or (None, None)
            looks = {key: row[key] for key in ("model", "hollow", "label") if key in row}
            points[row.get("program", "")].append(Point(x=place, y=up.value, low=low, high=high, **looks))
    series = [Series(name=program, points=own) for program, own in points.items()]
    return Chart(name=name, title=title, kind=kind, series=series, x_label=x, y_label=y).replace(**more)


def score_cells(score: Score, heading: str = "score", *, tokens: bool = True) -> dict[str, Cell]:
    """A score, and what must stand beside it in any table."""
    cost = score.cost if tokens else None
    return {
        heading: Quantity.of(score),
        "deviation": score.deviation,
        "unchecked": score.unchecked and score.unchecked.score,
        POLICY_SHARE: score.decided_by_policy,
        "no answer": score.unanswered,
        "tokens in": cost and Quantity(value=cost.prompt_tokens, decimals=0),
        "tokens out": cost and Quantity(value=cost.completion_tokens, decimals=0),
    }


def score_table(found: Comparison, *, tokens: bool = True) -> Table:
    rows = [
        {"program": found.label(name)} | score_cells(score, found.measure, tokens=tokens)
        for name, score in found.programs.items()
    ]
    note = "In percent, with 95% intervals. A reply with no answer counts as wrong."
    if any(row["unchecked"] for row in rows):
        note += " The unchecked score is that of the same replies before the check."
    return table("scores", "Means over seeds" if found.has_seeds else "Scores", rows, note=note)


def difference_table(found: Comparison, name: str = "differences", title: str = "Differences") -> Table:
    rows = [
        {
            "pair": f"{found.label(d.program)} vs {found.label(d.baseline)}",
            "per class": d.per_class,
            "measure": d.measure,
            "points": Quantity.of(d),
            "problems": d.rows,
            "verdict": d.verdict,
        }
        for d in found.differences
    ]
    note = "Paired on the problems that both answered. A 95% interval that spans 0 decides nothing."
    return table(name, title, rows, note=note)


def cost_chart(parts: Sequence[Comparison], title: str) -> Chart | None:
    """Score against cost on one task. The cost is in dollars if every model has a price."""
    dollars, tokens = "US dollars for 1,000 questions", "tokens for each question, in and out"
    heading = f"{parts[0].measure} (%)"
    rows = [
        {
            "program": part.label(name),
            "model": (part.model or "").rpartition("/")[2] if len(parts) > 1 else "",
            heading: Quantity.of(score),
            dollars: 1000 * (cost.usd or 0),
            tokens: cost.prompt_tokens + cost.completion_tokens,
        }
        for part in parts
        for name, score in part.programs.items()
        if (cost := score.cost)
    ]
    if len(rows) < 2:
        return None
    across = dollars if all(row[dollars] for row in rows) else tokens
    about = {"note": "With 95% intervals, and without the cache.", "subject": Subject.of(parts)}
    return chart("score-by-cost", title, "scatter", rows, across, heading, **about)


def _as_quantity(cell: Cell) -> Quantity | str | None:
    if isinstance(cell, int | float):
        return Quantity(value=cell, decimals=int(isinstance(cell, float)))
    return cell
