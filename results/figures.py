"""Tables and charts. The terminal, the JSON and the report all show these same records."""

from collections.abc import Callable, Iterable, Mapping, Sequence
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
    def of(cls, found: Score | Difference, *, marked: bool = False) -> Self:
        """A score or a difference, with its interval. If `marked`, a detectable difference has a dagger."""
        bounds = (found.low, found.high)
        if isinstance(found, Score):
            return cls(value=found.score, bounds=bounds, signed=False)
        return cls(value=found.delta, bounds=bounds, signed=True, mark="†" * (marked and found.is_clear))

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
Row = dict[str, Cell]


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
        return [[_as_quantity(cell) for cell in row] for row in self.cells]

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


def table(name: str, title: str, rows: Iterable[Mapping[str, Cell]], **more: Any) -> Table:
    """A table with the columns that the rows name, in the order met."""
    rows = list(rows)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    cells = [[row.get(column) for column in columns] for row in rows]
    return Table(name=name, title=title, columns=columns, cells=cells, **more)


def without_empty_columns(rows: Sequence[Mapping[str, Cell]]) -> list[Row]:
    filled = {column for row in rows for column, cell in row.items() if cell is not None}
    return [{column: cell for column, cell in row.items() if column in filled} for row in rows]


def chart(
    name: str, title: str, kind: str, axes: tuple[str, str], series: dict[str, list[Point]], **more: Any
) -> Chart:
    lines = [Series(name=label, points=points) for label, points in series.items()]
    return Chart(name=name, title=title, kind=kind, x_label=axes[0], y_label=axes[1], series=lines, **more)


def point(x: float | str, y: float, bounds: Bounded, **more: Any) -> Point:
    return Point(x=x, y=y, low=bounds.low, high=bounds.high, **more)


def interval_cell(found: Bounded) -> Row:
    return {"95% interval": Quantity(bounds=(found.low, found.high), signed=isinstance(found, Difference))}


def difference_cells(found: Difference) -> Row:
    points = Quantity(value=found.delta, signed=True)
    return {"points": points, **interval_cell(found), "verdict": found.verdict}


def score_cells(score: Score, heading: str = "score") -> Row:
    """A score, and what must stand beside it in any table."""
    return {
        heading: Quantity.of(score),
        "deviation": score.deviation,
        "unchecked": score.unchecked and score.unchecked.score,
        POLICY_SHARE: score.decided_by_policy,
    }


def token_cells(cost: Cost | None) -> Row:
    return {
        "tokens in": cost and Quantity(value=cost.prompt_tokens, decimals=0),
        "tokens out": cost and Quantity(value=cost.completion_tokens, decimals=0),
    }


def score_rows(found: Comparison, heading: str = "score", *, tokens: bool = False) -> list[Row]:
    rows = [
        {"program": found.label(name), **score_cells(score, heading), "no answer": score.unanswered}
        | token_cells(score.cost if tokens else None)
        for name, score in found.programs.items()
    ]
    return without_empty_columns(rows)


def pair_name(found: Difference, label: Callable[[str], str] = str) -> str:
    return f"{label(found.program)} vs {label(found.baseline)}"


def difference_rows(found: Comparison) -> list[Row]:
    return [
        {"pair": pair_name(d, found.label), "points": Quantity.of(d), "verdict": d.verdict}
        for d in found.differences
    ]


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
        axes, note = (across, f"{parts[0].measure} (%)"), "With 95% intervals, and without the cache."
        charts.append(
            chart("score-by-cost", title, "scatter", axes, series, note=note, subject=Subject.of(parts))
        )
    return charts


def _as_quantity(cell: Cell) -> Quantity | str | None:
    if isinstance(cell, int | float):
        return Quantity(value=cell, decimals=int(isinstance(cell, float)))
    return cell
