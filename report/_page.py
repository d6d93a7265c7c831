"""Render the page of one run, or of several."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from ..pages import render_page
from ..results import PREDICTIONS, REPORT
from . import _one_run, _side_by_side
from ._cases import pack_cases
from ._figures import FigureFiles
from ._prompts import prompts_of
from ._runs import ShownRun

_TEMPLATES = Path(__file__).with_name("templates")


@dataclass(frozen=True)
class Page:
    html: str
    files: FigureFiles


def page_of_one(run: ShownRun) -> Page:
    has_cases = (run.saved.folder / PREDICTIONS).is_file()
    cases = pack_cases(run.saved.predictions()) if has_cases else None
    labels = {name: run.label(name) for name in (cases.programs if cases else ())}
    programs = [{"name": name, "label": label.text, "colour": label.colour} for name, label in labels.items()]
    content = {"run": run, "results": run.results, "cases": cases, "programs": programs}
    return _render("run.html", ["cases.js"], prompts=prompts_of(run), **content)


def page_of_several(side: _side_by_side.SideBySide, path: Path) -> Page:
    """The links to the runs' own pages are relative to `path`, so they survive a move of all together."""
    pages = {run.saved.folder: run.saved.folder / REPORT for run in side.runs}
    links = {folder: _link(page, path.parent) for folder, page in pages.items() if page.is_file()}
    results = _side_by_side.summary(side)
    return _render("runs.html", [], side=side, results=results, links=links, several=_side_by_side)


def _render(template: str, scripts: Sequence[str], **content: object) -> Page:
    files = FigureFiles()
    shared = {"figures": _one_run, "publish": files.publish}
    return Page(
        render_page(_TEMPLATES / template, scripts=scripts, calls_server=False, **shared, **content), files
    )


def _link(page: Path, start: Path) -> str:
    try:
        return quote(Path(os.path.relpath(page.resolve(), start.resolve())).as_posix())
    except ValueError:  # On Windows, no relative path leads to another drive.
        return page.resolve().as_uri()
