"""Tables and charts. The terminal, the JSON and the report all show these same records."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

from pydantic import model_validator

from .scores import Bounded, Comparison, Cost, Difference, Record, Score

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
    def interval(cls, found: Bounded, *, signed: bool = False) -> Self:
        return cls(bounds=(found.low, found.high), signed=signed)

    @classmethod
    def of(cls, found: Score | Difference, *, marked: bool = False) -> Self:
        """A score or a difference, with its interval. If `marked`, a detectable difference has a dagger."""
        if isinstance(found, Score):
            return cls.interval(found).replace(value=found.score)
        return cls.interval(found, signed=True).replace(
            value=found.delta, mark="†" * (marked and found.is_clear)
        )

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
            metrics=list(dict.fromkeys(part.measure for part in parts if "metric" in part.given())),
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

    @model_validator(mode="before")
    @classmethod
    def _with_rows(cls, given: Any) -> Any:
        rows = [[str(cell) if isinstance(cell, Quantity) else cell for cell in row] for row in given["cells"]]
        return {"rows": rows} | given

    @property
    def quantities(self) -> list[list[Quantity | str | None]]:
        """The cells, with every bare number as a quantity."""
        return [list(map(_as_quantity, row)) for row in self.cells]

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it is set to the right."""
        return [not any(isinstance(row[n], str) for row in self.cells) for n in range(len(self.columns))]


class Point(Record):
    """A point of a chart, with the interval around its `y` if it has one.

    It takes the colour of the `program` that it names, or else that of its series. In a scatter, the
    `model` decides its shape.
    """

    x: int | float | str
    y: float
    low: float | None = None
    high: float | None = None
    program: str = ""
    model: str = ""
    hollow: bool = False
    label: str = ""


class Series(Record):
    """One line of a chart, or the bars of one colour."""

    name: str
    points: list[Point]


class Chart(Figure):
    """`kind` is "bar", "line", "scatter", "score" or "difference"."""

    kind: str
    x_label: str
    y_label: str
    series: list[Series]


def table(
    name: str, title: str, columns: Sequence[str], rows: Iterable[Sequence[Cell]], **more: Any
) -> Table:
    return Table(name=name, title=title, columns=list(columns), cells=[list(row) for row in rows], **more)


def table_of(name: str, title: str, rows: Sequence[dict[str, Cell]], **more: Any) -> Table:
    """A table of rows that are given by column. A column that no row has a figure for is left out."""
    columns = [key for key in (rows[0] if rows else ()) if any(row[key] is not None for row in rows)]
    return table(name, title, columns, ([row[key] for key in columns] for row in rows), **more)


def chart(
    name: str, title: str, kind: str, axes: tuple[str, str], series: dict[str, list[Point]], **more: Any
) -> Chart:
    lines = [Series(name=label, points=points) for label, points in series.items()]
    return Chart(name=name, title=title, kind=kind, x_label=axes[0], y_label=axes[1], series=lines, **more)


def point(x: float | str, y: float, bounds: Bounded, **more: Any) -> Point:
    return Point(x=x, y=y, low=bounds.low, high=bounds.high, **more)


def difference_cells(found: Difference) -> list[Cell]:
    return [Quantity(value=found.delta, signed=True), Quantity.interval(found, signed=True), found.verdict]


def score_cells(score: Score, heading: str = "score") -> dict[str, Cell]:
    """A score, and what must stand beside it in any table."""
    return {
        heading: Quantity.of(score),
        "deviation": score.deviation,
        "unchecked": score.unchecked and score.unchecked.score,
        POLICY_SHARE: score.decided_by_policy,
    }


def token_cells(cost: Cost | None) -> dict[str, Cell]:
    return {
        "tokens in": cost and Quantity(value=cost.prompt_tokens, decimals=0),
        "tokens out": cost and Quantity(value=cost.completion_tokens, decimals=0),
    }


def differences_table(found: Comparison, name: str = "differences", title: str = "Differences") -> Table:
    rows = (
        [f"{found.label(d.program)} vs {found.label(d.baseline)}", Quantity.of(d), d.verdict]
        for d in found.differences
    )
    note = "Paired by problem. A 95% interval that spans 0 decides nothing."
    return table(name, title, ["pair", "points", "verdict"], rows, note=note)


def cost_charts(comparisons: Sequence[Comparison]) -> list[Chart]:
    """Score against cost, for each task. The cost is in dollars if every model has a price."""
    charts = []
    for task in dict.fromkeys(found.task for found in comparisons):
        parts = [found for found in comparisons if found.task == task]
        costed = [(p, name, s, s.cost) for p in parts for name, s in p.programs.items() if s.cost]
        if len(costed) < 2:
            continue
        in_dollars, series = all(cost.usd for *_, cost in costed), {}
        for part, name, score, cost in costed:
            spent = 1000 * (cost.usd or 0) if in_dollars else cost.prompt_tokens + cost.completion_tokens
            model = (part.model or "").rpartition("/")[2] if len(parts) > 1 else ""
            series.setdefault(part.label(name), []).append(point(spent, score.score, score, model=model))
        across = "US dollars for 1,000 questions" if in_dollars else "tokens for each question, in and out"
        title = "Score against cost" + f" on {task}" * (len(parts) < len(comparisons))
        more = {"note": "With 95% intervals, and without the cache.", "subject": Subject.of(parts)}
        charts.append(
            chart("score-by-cost", title, "scatter", (across, f"{parts[0].measure} (%)"), series, **more)
        )
    return charts


def _as_quantity(cell: Cell) -> Quantity | str | None:
    if isinstance(cell, int | float):
        return Quantity(value=cell, decimals=int(isinstance(cell, float)))
    return cell
