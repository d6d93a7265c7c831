"""Render a page, and gather the files of the tables and charts that it shows."""

import base64
import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from ..experiments import PREDICTIONS
from . import _figures, _side_by_side
from ._cases import pack_cases
from ._charts import Chart
from ._prompts import prompts_of
from ._runs import SavedRun
from ._tables import Table

_TEMPLATES = Path(__file__).with_name("templates")
_FORMATS = {
    "csv": ("CSV", "text/csv"),
    "md": ("Markdown", "text/markdown"),
    "tex": ("LaTeX", "application/x-tex"),
    "svg": ("SVG", "image/svg+xml"),
}
_environment = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_TEMPLATES), autoescape=True, trim_blocks=True, lstrip_blocks=True
)


class Page:
    """`files` holds the text of every table and chart, by kind ("tables" or "charts") and file name."""

    def __init__(self, runs: Sequence[SavedRun]) -> None:
        self.files: dict[str, dict[str, str]] = {"tables": {}, "charts": {}}
        self._stems: set[tuple[str, str]] = set()
        script = (_TEMPLATES / "cases.js").read_text(encoding="utf-8")
        template, content = ("run.html", _one(runs[0])) if len(runs) == 1 else ("runs.html", _several(runs))
        self.html = _environment.get_template(template).render(
            **content,
            figures=_figures,
            publish=self._publish,
            script=Markup(script),
            script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        )

    def _publish(self, figure: Table | Chart) -> dict[str, Any]:
        """Keep a figure's files. Its links carry the files themselves, so they work in a mailed page."""
        kind = "tables" if isinstance(figure, Table) else "charts"
        stem, texts = self._free_stem(kind, figure.name), figure.files()
        links = []
        for suffix, text in texts.items():
            self.files[kind][f"{stem}.{suffix}"] = text
            label, media = _FORMATS[suffix]
            address = f"data:{media};charset=utf-8;base64,{_base64(text.encode())}"
            links.append({"label": label, "name": f"{stem}.{suffix}", "address": address})
        # matplotlib has escaped the text in it. A page wants it without the XML prologue.
        drawing = "".join(texts.get("svg", "").partition("<svg")[1:])
        return {"links": links, "svg": Markup(drawing)}

    def _free_stem(self, kind: str, name: str) -> str:
        stem = plain = re.sub(r"[^a-z0-9_]+", "-", name.lower())[:80].strip("-") or "figure"
        number = 1
        while (kind, stem) in self._stems:
            number += 1
            stem = f"{plain}-{number}"
        self._stems.add((kind, stem))
        return stem


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _one(run: SavedRun) -> dict[str, Any]:
    predictions = run.folder / PREDICTIONS
    return {
        "run": run,
        "colours": _figures.colours_of(run),
        "results": run.results,
        "cases": pack_cases(predictions) if predictions.is_file() else None,
        "prompts": prompts_of(run),
    }


def _several(runs: Sequence[SavedRun]) -> dict[str, Any]:
    placed = _side_by_side.place_runs(runs)
    return {
        "runs": runs,
        "results": _side_by_side.overview(runs),
        "grid": _side_by_side.models_by_tasks(placed),
        "intervals": _side_by_side.intervals(placed),
    }
