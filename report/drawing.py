"""Draw a chart as SVG, PDF and PNG. The same chart always gives the same bytes."""

import io
import re
import textwrap
import warnings
import zlib
from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.patheffects import Normal
from matplotlib.text import Text

from ..results.figures import Chart
from ..results.scores import USUAL_PROGRAMS
from .formats import one_line

# Okabe and Ito's palette for colour-blind readers, without its yellow.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
# Series differ in shape as well as colour, for print in black and white.
_MARKERS = "osD^vPX<"
_MUTED = "#5b6673"
# Narrow enough to read on a phone, and to fit a paper's column.
_WIDTH_INCHES = 4.75
_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.sans-serif": ["DejaVu Sans", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "grid.alpha": 0.5,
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
    colours = colours_for(series.name for series in chart.series) | {"": _MUTED, **programs}
    # "default" keeps out the user's own matplotlibrc, which may send text through LaTeX.
    style = ["default", "seaborn-v0_8-whitegrid", _STYLE | {"svg.hashsalt": chart.name}]
    with matplotlib.style.context(style), warnings.catch_warnings():
        # The SVG holds text as text, so the reader's fonts draw the letters that matplotlib's lack.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(_WIDTH_INCHES, 3))
        legend = _draw(chart, figure.subplots(), colours)
        if len(legend) > 1 and chart.kind not in ("score", "difference"):
            columns = max(1, 54 // (max(map(len, legend)) + 6))
            figure.set_figheight(figure.get_figheight() + 0.22 * (1 + (len(legend) - 1) // columns))
            figure.legend(legend.values(), legend, loc="outside upper center", ncols=columns)
        ConstrainedLayoutEngine().execute(figure)  # The layout is slow to find, so all formats share one.
        # Dates and versions are left out of the files.
        svg = _saved(figure, "svg", "Date", "Creator", "Format", "Type")
        png = _saved(figure, "png", "Software")
        # Letters become outlines, since publishers refuse Type 3 fonts and others are slow to embed.
        for text in figure.findobj(Text):
            text.set_path_effects([Normal()])
        return {"svg": svg, "pdf": _saved(figure, "pdf", "CreationDate", "Creator", "Producer"), "png": png}


def _saved(figure: Figure, suffix: str, *without: str) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=suffix, dpi=200, metadata=dict.fromkeys(without))
    return content.getvalue()


def _draw(chart: Chart, axes: Axes, colours: Mapping[str, str]) -> dict[str, Line2D]:
    """Draw marks with their intervals, and give the legend's entries.

    If the points have names in place of an `x`, the chart lies on its side, so that long names can be read.
    """
    points = [(series.name, point) for series in chart.series for point in series.points]
    rows: dict[Any, list[str]] = {}  # The series that share each named row.
    for name, point in points:
        if isinstance(point.x, str):
            rows.setdefault(point.x, []).append(name)
    shapes = dict(zip(dict.fromkeys(point.model for _, point in points if point.model), cycle(_MARKERS)))
    legend = {}

    def turned(x: Any, y: Any) -> tuple[Any, Any]:
        return (y, x) if rows else (x, y)

    for series, marker in zip(chart.series, cycle(_MARKERS)):
        colour, places = colours[series.name], []
        legend[_label(series.name, 48)] = Line2D([], [], color=colour, marker="" if shapes else marker)
        for point in series.points:
            x: Any = point.x
            if sharing := rows.get(x):
                x = list(rows).index(x) + 0.7 * ((sharing.index(series.name) + 0.5) / len(sharing) - 0.5)
            places.append(turned(x, point.y))
            shape, fill = shapes.get(point.model, marker), "none" if point.hollow else "full"
            axes.plot(*places[-1], shape, color=colour, fillstyle=fill)
            if point.low is not None and point.high is not None:
                axes.plot(*turned([x, x], [point.low, point.high]), color=colour, alpha=0.45)
            axes.annotate(point.label, places[-1], (0, 7), textcoords="offset points", ha="center", size=8)
        if chart.kind == "line":
            axes.plot(*zip(*sorted(places), strict=True), color=colour)
    across, up = turned(chart.x_label, chart.y_label)
    axes.set(xlabel=_label(across, 44), ylabel=_label(up, 36), xmargin=0.1, ymargin=0.14)
    is_counted = all(isinstance(point.x, int) for _, point in points)
    axes.locator_params("x", nbins=5, min_n_ticks=1, integer=is_counted)
    if rows:
        labels = [_label(row, 26) for row in rows]
        lines = max(*map(len, rows.values()), *(label.count("\n") + 1 for label in labels))
        axes.figure.set(figheight=0.62 + max(len(rows), 2) * (0.14 + 0.17 * lines))
        axes.set(yticks=range(len(rows)), yticklabels=labels, ylim=(len(rows) - 0.5, -0.5))
        axes.grid(False, axis="y")
    if chart.kind in ("bar", "difference"):
        axes.axvline(0, color=_MUTED, linewidth=1, linestyle="--")
    return legend | {_label(name, 48): Line2D([], [], color=_MUTED, marker=shapes[name]) for name in shapes}


def _label(text: str, width: int) -> str:
    return textwrap.fill(one_line(text), width, max_lines=4, placeholder="…", break_on_hyphens=False)
