"""Charts as SVG. The same figures always give the same bytes."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ._tables import one_line

# Okabe and Ito's palette, without its yellow. Marks differ in shape too.
NEUTRAL = "#333333"
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", NEUTRAL)
_OWN_COLOURS: dict[str, str] = dict(zip(("text", "code", "checked"), _COLOURS, strict=False))
_MARKERS = "osD^vPX<"
_INK, _MUTED, _RULE = "#1f2933", "#5b6673", "#e4e7eb"
# Narrow enough to read on a phone, and to fit a paper's column.
_WIDTH_INCHES = 4.8
_LABEL_CHARACTERS = 26
_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Arial"],
    "text.color": _INK,
    "axes.labelcolor": _MUTED,
    "axes.edgecolor": "#b8c0c9",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": _RULE,
    "xtick.color": _MUTED,
    "ytick.color": _MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "legend.frameon": False,
    "legend.handletextpad": 0.3,
}


@dataclass(frozen=True)
class Chart:
    """`series` are as in a run's results. The `kind` is line, bar, scatter, score or difference."""

    name: str
    title: str
    kind: str
    x_label: str
    y_label: str
    series: Sequence[dict[str, Any]]
    note: str = ""

    def files(self) -> dict[str, str]:
        """The chart's text, by suffix."""
        # "default" keeps out the user's own matplotlibrc, which may send text through LaTeX.
        style = ["default", _STYLE | {"svg.hashsalt": self.name}]
        with matplotlib.style.context(style), warnings.catch_warnings():
            # Text stays text in the file, so the reader's fonts draw what matplotlib's lack.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = Figure(figsize=(_WIDTH_INCHES, 3), layout="constrained")
            draw = {"line": _draw_lines, "scatter": _draw_scatter}.get(self.kind, _draw_rows)
            handles = draw(self, figure, figure.subplots())
            if len(handles) > 1:
                _add_legend(figure, handles, [_label(series["name"], 48) for series in self.series])
            text = io.StringIO()
            figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        return {"svg": text.getvalue()}


def colours_for(names: Iterable[str]) -> dict[str, str]:
    """Our three programs keep their colours from one chart and report to the next."""
    names = list(names)
    taken = {_OWN_COLOURS.get(name) for name in names}
    free = cycle(colour for colour in _COLOURS if colour not in taken)
    return {name: _OWN_COLOURS.get(name) or next(free) for name in names}


def _label(value: Any, width: int = _LABEL_CHARACTERS) -> str:
    return textwrap.fill(one_line(str(value)), width, max_lines=4, placeholder="…", break_on_hyphens=False)


def _values(points: Sequence[dict[str, Any]], key: str) -> list[float]:
    return [math.nan if point.get(key) is None else point[key] for point in points]


def _looks(chart: Chart) -> list[tuple[dict[str, Any], str, str]]:
    colours = colours_for(series["name"] for series in chart.series)
    return [
        (series, colours[series["name"]], marker) for series, marker in zip(chart.series, cycle(_MARKERS))
    ]


def _add_legend(figure: Figure, handles: list[Any], names: list[str]) -> None:
    columns = max(1, min(len(names), 54 // (max(map(len, names)) + 6)))
    lines = math.ceil(sum(name.count("\n") + 1 for name in names) / columns)
    figure.set_figheight(figure.get_figheight() + 0.22 * lines)
    figure.legend(handles, names, loc="outside upper center", ncols=columns)


def _name_axes(axes: Axes, across: str, up: str) -> None:
    axes.set_xlabel(_label(across, 44))
    axes.set_ylabel(_label(up, 36))


def _draw_lines(chart: Chart, _: Figure, axes: Axes) -> list[Any]:
    steps = list(dict.fromkeys(point["x"] for series in chart.series for point in series["points"]))
    numeric = all(isinstance(step, int | float) for step in steps)
    places = {step: step if numeric else place for place, step in enumerate(steps)}
    handles = []
    for series, colour, marker in _looks(chart):
        points = sorted(series["points"], key=lambda point: places[point["x"]])
        across = [places[point["x"]] for point in points]
        low, high = _values(points, "low"), _values(points, "high")
        axes.fill_between(across, low, high, color=colour, alpha=0.07, linewidth=0)
        axes.vlines(across, low, high, color=colour, alpha=0.3, linewidth=1)
        handles += axes.plot(across, _values(points, "y"), color=colour, marker=marker, markersize=5)
    if not numeric:
        axes.set_xticks(range(len(steps)), [_label(step, 12) for step in steps])
    elif all(isinstance(step, int) for step in steps):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(axis="y")
    _name_axes(axes, chart.x_label, chart.y_label)
    return handles


def _draw_scatter(chart: Chart, _: Figure, axes: Axes) -> list[Any]:
    """A point may be `hollow`, and may have a `label`."""
    handles = []
    for series, colour, marker in _looks(chart):
        look: dict[str, Any] = {"color": colour, "marker": marker, "linestyle": "", "markersize": 7}
        handles += axes.plot([], [], **look)
        for point in series["points"]:
            axes.plot(point["x"], point["y"], fillstyle="none" if point.get("hollow") else "full", **look)
            if label := point.get("label"):
                place = (point["x"], point["y"])
                axes.annotate(label, place, (0, 7), textcoords="offset points", ha="center", fontsize=8)
    axes.margins(0.14)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.grid()
    _name_axes(axes, chart.x_label, chart.y_label)
    return handles


def _draw_rows(chart: Chart, figure: Figure, axes: Axes) -> list[Any]:
    """Bars or dots with their intervals. They lie on their side, so that long names can be read."""
    # For each row, the series that have a point in it.
    names: dict[Any, list[int]] = {}
    for number, series in enumerate(chart.series):
        for point in series["points"]:
            names.setdefault(point["x"], []).append(number)
    labels = [_label(name) for name in names]
    count = max(map(len, names.values()), default=1)
    lines = max((label.count("\n") + 1 for label in labels), default=1)
    figure.set_figheight(0.62 + max(len(names), 2) * (0.14 + 0.17 * max(lines, count)))
    handles, thickness = [], 0.72 / count

    def place(name: Any, number: int) -> float:
        return list(names).index(name) + (names[name].index(number) - (len(names[name]) - 1) / 2) * thickness

    for number, (series, colour, marker) in enumerate(_looks(chart)):
        points = series["points"]
        places = [place(point["x"], number) for point in points]
        values, low, high = (_values(points, key) for key in ("y", "low", "high"))
        if chart.kind == "bar":
            handles.append(axes.barh(places, values, thickness, color=colour, alpha=0.7, edgecolor="white"))
            axes.hlines(places, low, high, color=_INK, linewidth=1)
        else:
            colours = [point.get("colour", colour) for point in points]
            axes.hlines(places, low, high, colors=colours, linewidth=2, alpha=0.55)
            handles.append(axes.scatter(values, places, c=colours, marker=marker, zorder=3))
    if chart.kind != "score":
        axes.axvline(0, color=_MUTED, linewidth=1, linestyle="-" if chart.kind == "bar" else "--")
    axes.set_yticks(range(len(names)), labels, color=_INK)
    axes.set_ylim(max(len(names), 1) - 0.5, -0.5)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    _name_axes(axes, chart.y_label, chart.x_label)
    return handles
