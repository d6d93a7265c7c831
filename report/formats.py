"""A table as CSV, Markdown and LaTeX, and the captions and names that say what a file is about."""

import io
import re
from collections.abc import Callable, Sequence
from itertools import compress

from ..results.figures import Quantity, Subject, Table
from ..tables.writing import write_delimited

_MARKDOWN_MARKS = re.compile(r"[\\`*_\[\]<>|&~$]")
_LATEX_MARKS = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    # At the start of a row, these would be read as arguments of the line break before it.
    | {mark: f"{{{mark}}}" for mark in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    # Users' labels often hold these, and pdflatex does not know them.
    | {"≤": r"$\leq$", "≥": r"$\geq$", "≠": r"$\neq$", "−": "$-$"}
)
# A table with more characters than this across it would overflow a column of a two-column paper.
_COLUMN_CHARACTERS = 45
_MOST_NAME_CHARACTERS = 50


def table_files(table: Table, subject: Subject, stem: str) -> dict[str, bytes]:
    """The table's files, by suffix. `stem` becomes its LaTeX label."""
    caption = f"{table.title}. {_sentence(subject)} {table.note}".strip()
    markdown, latex = _markdown(table, caption), _latex(table, caption, stem)
    return {"csv": _csv(table), "md": markdown.encode(), "tex": latex.encode()}


def file_stem(name: str, subject: Subject) -> str:
    """As in `scores_sharc_gpt-4.1_macro-f1_n500`. A model's provider is left out, for length."""
    models = [model.rpartition("/")[2] for model in subject.models]
    size = "-".join(map(str, _size_range(subject)))
    parts = ([name], subject.tasks, models, subject.metrics, [size and f"n{size}"])
    return "_".join(filter(None, map(_slug, parts))) or "figure"


def one_line(text: str) -> str:
    return " ".join("".join(mark if mark.isprintable() else " " for mark in text).split())


def _sentence(subject: Subject) -> str:
    size = " to ".join(f"{size:,}" for size in _size_range(subject))
    parts = {"Task": subject.tasks, "Model": subject.models, "Metric": subject.metrics}
    named = [f"{kind}{'s' * (len(names) > 1)}: {', '.join(names)}." for kind, names in parts.items() if names]
    return " ".join([*named, f"Sample: {size} problem{'s' * (size != '1')}."] if size else named)


def _size_range(subject: Subject) -> list[int]:
    return sorted({min(subject.sizes), max(subject.sizes)}) if subject.sizes else []


def _slug(names: Sequence[str]) -> str:
    """Safe in a file's name on any system, and in a LaTeX label."""
    slugs = (re.sub(r"[^a-z0-9.]+", "-", name.lower().replace("%", "pct")).strip("-.") for name in names)
    return "+".join(slugs)[:_MOST_NAME_CHARACTERS]


def _csv(table: Table) -> bytes:
    """Unrounded numbers, with a column for each end of an interval."""
    columns: list[list[object]] = []
    for title, *cells in zip(table.columns, *table.cells, strict=True):
        numbers = [cell if isinstance(cell, Quantity) else Quantity() for cell in cells]
        parts = {
            title: [getattr(cell, "value", cell) for cell in cells],
            f"{title} low": [number.bounds and number.bounds[0] for number in numbers],
            f"{title} high": [number.bounds and number.bounds[1] for number in numbers],
            f"{title} unchecked": [number.unchecked for number in numbers],
        }
        is_filled = [any(value is not None for value in values) for values in parts.values()]
        columns += [[name, *parts[name]] for name in compress(parts, is_filled)] or [[title, *cells]]
    write_delimited(file := io.BytesIO(), zip(*columns, strict=True))
    return file.getvalue()


def _written(
    table: Table, words: Callable[[str], str], digits: Callable[[str], str], bold: str
) -> list[list[str]]:
    def write(cell: Quantity | str | None) -> str:
        if not isinstance(cell, Quantity):
            return "-" if cell is None else words(cell)
        if cell.value is None:
            return digits(cell.aside)
        value = (bold if cell.bold else "%s") % digits(cell.digits + cell.mark)
        return f"{value} ({digits(cell.aside)})" if cell.aside else value

    return [[write(cell) for cell in row] for row in (table.columns, *table.quantities)]


def _markdown(table: Table, caption: str) -> str:
    def words(text: str) -> str:
        return _MARKDOWN_MARKS.sub(r"\\\g<0>", one_line(text))

    header, *rows = _written(table, words, str, "**%s**")
    rule = ["---:" if numeric else "---" for numeric in table.numeric]
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
    return "\n".join([*lines, "", words(f"Table: {caption}"), ""])


def _latex(table: Table, caption: str, label: str) -> str:
    def words(text: str) -> str:
        return one_line(text).translate(_LATEX_MARKS)

    def digits(text: str) -> str:
        return text.replace("-", "$-$").replace("†", r"$^\dagger$")

    header, *rows = (" & ".join(row) + r" \\" for row in _written(table, words, digits, r"\textbf{%s}"))
    sides = "".join("r" if numeric else "l" for numeric in table.numeric)
    across = sum(max(map(len, column)) + 2 for column in zip(*_written(table, str, str, "%s"), strict=True))
    environment = "table*" if across > _COLUMN_CHARACTERS else "table"
    lines = [
        r"% Needs \usepackage{booktabs}. With \usepackage{graphicx}, it shrinks to fit the page.",
        rf"\begin{{{environment}}}",
        r"\centering",
        rf"\sbox0{{\begin{{tabular}}{{{sides}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}}",
        r"\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0",
        rf"\caption{{{words(caption)}}}",
        rf"\label{{tab:{label}}}",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"
