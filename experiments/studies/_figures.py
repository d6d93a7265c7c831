"""Short ways to build the tables and charts of the paper's experiments."""

from collections.abc import Iterable, Mapping, Sequence

from ...results import Bounded, Cell, Chart, Difference, Point, Quantity, Series, Table


def table(name: str, title: str, columns: Sequence[str], rows: Iterable[Sequence[Cell]]) -> Table:
    return Table(name=name, title=title, columns=list(columns), cells=[list(row) for row in rows])


def chart(
    name: str, title: str, kind: str, axes: tuple[str, str], series: Mapping[str, list[Point]]
) -> Chart:
    lines = [Series(name=label, points=points) for label, points in series.items()]
    return Chart(name=name, title=title, kind=kind, x_label=axes[0], y_label=axes[1], series=lines)


def point(x: float | str, y: float, bounds: Bounded) -> Point:
    return Point(x=x, y=y, low=bounds.low, high=bounds.high)


def difference_cells(found: Difference) -> list[Cell]:
    return [Quantity(value=found.delta, signed=True), Quantity.interval(found, signed=True), found.verdict]
