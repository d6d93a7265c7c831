"""Draw a chart as SVG, PDF and PNG. The same chart always gives the same bytes."""

import io
import math
import re
import textwrap
import warnings
import zlib
from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.patheffects import Normal
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from ..results.figures import Chart
from ..results.scores import USUAL_PROGRAMS
from .formats import one_line

# Okabe and Ito's palette for colour-blind readers, without its yellow.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
# Series differ in shape as well as colour, for print in black and white.
_MARKERS = "osD^vPX<"
_INK, _MUTED, _RULE = "#1f2933", "#5b6673", "#e4e7eb"
# Narrow enough to read on a phone, and to fit a paper's column.
_WIDTH_INCHES = 4.75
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


def colours_for(names: Iterable[str]) -> dict[str, str]:
    """A colour for each name. It follows from the name, so that it is the same from one page to the next.

    The usual programs own the first colours, and lend them to longer names that hold them as a word.
    A name whose colour is taken gets the next free one.
    """
    colours: dict[str, str] = {}
    usual, spare = USUAL_PROGRAMS, len(_COLOURS) - len(USUAL_PROGRAMS)
    for name in sorted(dict.fromkeys(names), key=lambda name: name not in usual):
        known = [word for word in re.findall("[a-z]+", name.lower()) if word in usual]
        first = usual.index(known[-1]) if known else len(usual) + zlib.crc32(name.encode()) % spare
        colours[name] = min(_COLOURS[first:] + _COLOURS[:first], key=list(colours.values()).count)
    return colours


def chart_files(chart: Chart, programs: Mapping[str, str]) -> dict[str, bytes]:
    """The chart's files, by suffix. `programs` gives the colours that the page has chosen."""
    colours = colours_for(series.name for series in chart.series) | dict(programs)
    # "default" keeps out the user's own matplotlibrc, which may send text through LaTeX.
    style = ["default", _STYLE | {"svg.hashsalt": chart.name}]
    with matplotlib.style.context(style), warnings.catch_warnings():
        # The SVG holds text as text, so the reader's fonts draw the letters that matplotlib's lack.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(_WIDTH_INCHES, 3), layout="constrained")
        draw = _draw_points if chart.kind in ("line", "scatter") else _draw_rows
        handles = draw(chart, figure.subplots(), colours)
        names = [series.name for series in chart.series]
        if len(handles) > 1:
            _add_legend(figure, handles, [_label(name, 48) for name in (*names, *_models(chart))])
        # Dates and versions are left out of the files.
        svg = _saved(figure, "svg", ("Date", "Creator", "Format", "Type"))
        figure.set_layout_engine(None)  # The layout is slow to find, and need not change.
        png = _saved(figure, "png", ("Software",))
        # Letters become outlines, since publishers refuse Type 3 fonts and others are slow to embed.
        for text in figure.findobj(Text):
            text.set_path_effects([Normal()])
        return {"svg": svg, "pdf": _saved(figure, "pdf", ("CreationDate", "Creator", "Producer")), "png": png}


def _saved(figure: Figure, suffix: str, without: Iterable[str]) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=suffix, dpi=200, metadata=dict.fromkeys(without))
    return content.getvalue()


def _label(value: str | float, width: int = _LABEL_CHARACTERS) -> str:
    return textwrap.fill(one_line(str(value)), width, max_lines=4, placeholder="…", break_on_hyphens=False)


def _gapped(values: Iterable[float | None]) -> list[float]:
    return [math.nan if value is None else value for value in values]


def _add_legend(figure: Figure, handles: list[Artist], names: list[str]) -> None:
    columns = max(1, min(len(names), 54 // (max(map(len, names)) + 6)))
    lines = math.ceil(sum(name.count("\n") + 1 for name in names) / columns)
    figure.set_figheight(figure.get_figheight() + 0.22 * lines)
    figure.legend(handles, names, loc="outside upper center", ncols=columns)


def _name_axes(axes: Axes, across: str, up: str) -> None:
    axes.set_xlabel(_label(across, 44))
    axes.set_ylabel(_label(up, 36))


def _models(chart: Chart) -> dict[str, str]:
    """The shape of each model that the points name."""
    models = dict.fromkeys(point.model for series in chart.series for point in series.points if point.model)
    return dict(zip(models, cycle(_MARKERS)))


def _draw_points(chart: Chart, axes: Axes, colours: Mapping[str, str]) -> list[Artist]:
    """Marks with their intervals. In a line chart, those of one series are joined."""
    handles: list[Artist] = []
    shapes = _models(chart)
    for series, marker in zip(chart.series, cycle(_MARKERS)):
        colour = colours[series.name]
        handles += [Patch(color=colour)] if shapes else axes.plot([], [], marker, color=colour)
        places: list[Any] = [(_label(p.x, 12) if isinstance(p.x, str) else p.x, p.y) for p in series.points]
        for point, place in zip(series.points, places, strict=True):
            fill = "none" if point.hollow else "full"
            axes.plot(*place, shapes.get(point.model, marker), color=colour, fillstyle=fill, markersize=7)
            if point.low is not None and point.high is not None:
                axes.vlines(place[0], point.low, point.high, color=colour, alpha=0.35, linewidth=1.5)
            if point.label:
                axes.annotate(point.label, place, (0, 7), textcoords="offset points", ha="center", fontsize=8)
        if chart.kind == "line":
            axes.plot(*zip(*sorted(places), strict=True), color=colour)
    for marker in shapes.values():
        handles += axes.plot([], [], marker, color=_MUTED)
    axes.margins(0.14)
    is_counted = all(isinstance(point.x, int) for series in chart.series for point in series.points)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=is_counted, min_n_ticks=1))
    axes.grid()
    _name_axes(axes, chart.x_label, chart.y_label)
    return handles


def _draw_rows(chart: Chart, axes: Axes, colours: Mapping[str, str]) -> list[Artist]:
    """Bars or dots with their intervals. They lie on their side, so that long names can be read."""
    series_in_row: dict[str | float, list[int]] = {}
    for number, series in enumerate(chart.series):
        for point in series.points:
            series_in_row.setdefault(point.x, []).append(number)
    rows = list(series_in_row)
    labels = [_label(row) for row in rows]
    count = max(map(len, series_in_row.values()), default=1)
    lines = max((label.count("\n") + 1 for label in labels), default=1)
    figure: Any = axes.figure
    figure.set_figheight(0.62 + max(len(rows), 2) * (0.14 + 0.17 * max(lines, count)))
    handles: list[Any] = []
    thickness = 0.72 / count

    def place(row: str | float, number: int) -> float:
        sharing = series_in_row[row]
        return rows.index(row) + (sharing.index(number) - (len(sharing) - 1) / 2) * thickness

    for number, (series, marker) in enumerate(zip(chart.series, cycle(_MARKERS))):
        points, colour = series.points, colours[series.name]
        places, values = [place(point.x, number) for point in points], [point.y for point in points]
        low, high = _gapped(point.low for point in points), _gapped(point.high for point in points)
        if chart.kind == "bar":
            handles.append(axes.barh(places, values, thickness, color=colour, alpha=0.7, edgecolor="white"))
            axes.hlines(places, low, high, color=_INK, linewidth=1)
        else:
            edges = [colours.get(point.program, colour) for point in points]
            faces = ["white" if point.hollow else edge for point, edge in zip(points, edges, strict=True)]
            axes.hlines(places, low, high, colors=edges, linewidth=2, alpha=0.55)
            handles.append(axes.scatter(values, places, c=faces, edgecolors=edges, marker=marker, zorder=3))
    if chart.kind != "score":
        axes.axvline(0, color=_MUTED, linewidth=1, linestyle="-" if chart.kind == "bar" else "--")
    axes.set_yticks(range(len(rows)), labels, color=_INK)
    axes.set_ylim(max(len(rows), 1) - 0.5, -0.5)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    _name_axes(axes, chart.y_label, chart.x_label)
    return handles
