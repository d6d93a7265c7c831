"""The files of the tables and charts that a page shows."""

import base64
from dataclasses import dataclass

from markupsafe import Markup

from ._chart import Chart
from ._drawing import chart_files
from ._table import Table
from ._table_formats import table_files

_FORMATS = {
    "csv": ("CSV", "text/csv;charset=utf-8"),
    "md": ("Markdown", "text/markdown;charset=utf-8"),
    "tex": ("LaTeX", "application/x-tex;charset=utf-8"),
    "svg": ("SVG", "image/svg+xml"),
    "pdf": ("PDF", "application/pdf"),
    "png": ("PNG", "image/png"),
}


@dataclass(frozen=True)
class Download:
    """The `address` holds the file itself, so that the link works in a mailed page."""

    label: str
    name: str
    address: str


@dataclass(frozen=True)
class Published:
    downloads: list[Download]
    svg: Markup


class FigureFiles:
    """Gathers the files while a page is rendered: `by_kind["tables" or "charts"][file name]`."""

    def __init__(self) -> None:
        self.by_kind: dict[str, dict[str, bytes]] = {"tables": {}, "charts": {}}
        self._stems: set[tuple[str, str]] = set()

    def publish(self, figure: Table | Chart) -> Published:
        kind = "tables" if isinstance(figure, Table) else "charts"
        stem = self._free_stem(kind, figure.subject.file_stem(figure.name))
        files = table_files(figure, stem) if isinstance(figure, Table) else chart_files(figure)
        downloads = []
        for suffix, content in files.items():
            label, media = _FORMATS[suffix]
            name = f"{stem}.{suffix}"
            self.by_kind[kind][name] = content
            downloads.append(
                Download(label, name, f"data:{media};base64,{base64.b64encode(content).decode()}")
            )
        # matplotlib has escaped the text in it. A page wants it without the XML prologue.
        drawing = "".join(files.get("svg", b"").decode().partition("<svg")[1:])
        return Published(downloads, Markup(drawing))

    def _free_stem(self, kind: str, wanted: str) -> str:
        stem, number = wanted, 1
        while (kind, stem) in self._stems:
            number += 1
            stem = f"{wanted}_{number}"
        self._stems.add((kind, stem))
        return stem
