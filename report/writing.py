"""Write the page of one run, or of several side by side, with the files of its tables and charts."""

import base64
import hashlib
import json
import os
import stat
from collections.abc import Iterable, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any
from urllib.parse import quote

from markupsafe import Markup

from ..pages import is_our_page, render_page
from ..results import Chart, Results, Run, SavedRun, Table, read_run
from ..results.figures import Subject
from ..results.runs import MANIFEST, REPORT, RESULTS, refusing_damage, remove_report, report_folders
from ..results.side_by_side import SideBySide, by_task
from ..support import InputError, replacing, write_text
from ..support.files import require_writable
from . import drawing, sections
from .cases import pack_cases
from .formats import file_stem, table_files

RunSource = Run | str | Path
_TEMPLATES = Path(__file__).with_name("templates")
_FORMATS = {
    "csv": ("CSV", "text/csv;charset=utf-8"),
    "md": ("Markdown", "text/markdown;charset=utf-8"),
    "tex": ("LaTeX", "application/x-tex;charset=utf-8"),
    "svg": ("SVG", "image/svg+xml"),
    "pdf": ("PDF", "application/pdf"),
    "png": ("PNG", "image/png"),
}


def write_report(*runs: RunSource, out: str | Path | None = None) -> Path:
    """Write one page that opens offline, with its tables and charts in folders beside it. No model is called.

    Args:
        runs: Run folders, or what the experiments return. Several give a table of models by tasks, and each
            one's paired difference from the first that answered the same problems.
        out: The folder for `report.html`, or the page's own path if it ends in `.html`. By default it is
            the run's folder, or for several runs a folder under `runs/`.

    Returns:
        The page's path.
    """
    shown = _read_runs(runs)
    path = _page_path(shown, out)
    require_writable(path)
    for part in (part for run in shown if run.results.folders for part in run.parts()):
        if not (part.folder / REPORT).is_file():
            write_report(part.folder)
    with refusing_damage(*(run.folder for run in shown)):
        is_one = len(shown) == 1 and not shown[0].results.folders
        html, figures = _page_of_one(shown[0]) if is_one else _page_of_several(shown, path)
    remove_report(path)
    write_text(path, html, private=any(not run.folder.stat().st_mode & stat.S_IROTH for run in shown))
    for (kind, stem), files in figures.files.items():
        for suffix, content in files.items():
            with replacing(report_folders(path)[kind] / f"{stem}.{suffix}") as scratch:
                scratch.write_bytes(content)
    return path


def read_results(*runs: RunSource) -> dict[str, Any]:
    """What `report --json` prints, without the page's path. Nothing is written.

    Args:
        runs: Run folders, or what the experiments return.

    Returns:
        One run's results. For several, `differences` holds the paired differences between runs, `tables`
        the table of models by tasks, and `runs` each one's results.
    """
    shown = _read_runs(runs)
    # The file is given as it is, so that a script reads from an earlier version's run what it always did.
    each = [json.loads((r.folder / RESULTS).read_bytes()) | {"verdict": r.results.verdict} for r in shown]
    return each[0] if len(each) == 1 else summarize_runs(*runs).to_json() | {"runs": each}


def summarize_runs(*runs: RunSource) -> Results:
    """One run's results, or those of several side by side."""
    shown = _read_runs(runs)
    with refusing_damage(*(run.folder for run in shown)):
        return shown[0].results if len(shown) == 1 else SideBySide(shown).results()


def _read_runs(sources: Sequence[RunSource]) -> list[SavedRun]:
    """A folder that is named twice counts once."""
    if not sources:
        raise InputError("Name at least one run folder.")
    folders = [source.folder if isinstance(source, Run) else source for source in sources]
    if None in folders:
        raise InputError("This run wrote no folder to report on. Run it with Settings(out=...).")
    paths = (Path(folder).expanduser() for folder in folders if folder)
    return [read_run(path) for path in {path.resolve(): path for path in paths}.values()]


def _page_path(runs: Sequence[SavedRun], out: str | Path | None) -> Path:
    own = runs[0].folder / REPORT if len(runs) == 1 else None
    if out is None:
        digest = hashlib.sha256(" ".join(run.manifest.id for run in runs).encode()).hexdigest()
        return own or Path("runs", f"report-{digest[:8]}", REPORT)
    path = Path(out).expanduser()
    path = path if path.suffix.lower() == ".html" and not path.is_dir() else path / REPORT
    if own and path.resolve() == own.resolve():
        return path
    if path.name == REPORT and path.with_name(MANIFEST).exists():
        raise InputError(f"{path.parent} holds a run, and {REPORT} there is its own. Choose another --out.")
    if path.parent.is_file():
        raise InputError(f"{path.parent} is a file. Give --out a folder, or a path ending in .html.")
    taken = [place for place in (path, *report_folders(path).values()) if place.exists()]
    if taken and not is_our_page(path):
        raise InputError(f"{taken[0]} exists, and is not part of a report. Choose another --out.")
    return path


class _Figures:
    """Gathers the files of the tables and charts, by their kind and stem, while a page is rendered."""

    def __init__(self, subject: Subject, programs: Iterable[str]) -> None:
        self.subject, self.colours = subject, drawing.colours_for(programs)
        self.files: dict[tuple[str, str], dict[str, bytes]] = {}

    def publish(self, figure: Table | Chart) -> dict[str, Any]:
        """The label, name and address of each of the figure's `downloads`, and for a chart its `svg`."""
        kind, subject = "tables" if isinstance(figure, Table) else "charts", figure.subject or self.subject
        wanted = file_stem(figure.name, subject)
        stems = chain([wanted], (f"{wanted}_{number}" for number in count(2)))
        stem = next(stem for stem in stems if (kind, stem) not in self.files)
        if isinstance(figure, Table):
            files = table_files(figure, subject, stem)
        else:
            files = drawing.chart_files(figure, self.colours)
        self.files[kind, stem] = files
        # An address holds the file itself, so that the link works in a mailed page.
        downloads = [
            (label, f"{stem}.{suffix}", f"data:{media};base64,{base64.b64encode(files[suffix]).decode()}")
            for suffix, (label, media) in _FORMATS.items()
            if suffix in files
        ]
        # matplotlib has escaped the text in it. A page wants it without the XML prologue.
        svg = "".join(files.get("svg", b"").decode().partition("<svg")[1:])
        return {"downloads": downloads, "svg": Markup(svg)}


def _page_of_one(run: SavedRun) -> tuple[str, _Figures]:
    results, names = run.results, run.table["program"].unique(maintain_order=True).to_list()
    cases, labels = names and pack_cases(run.table, names), {name: results.label(name) for name in names}
    means = map(results.overall.label, results.overall.programs)
    figures = _Figures(Subject.of(list(by_task(results))), [*means, *labels.values()])
    programs = [
        {"name": name, "label": label, "colour": figures.colours[label]} for name, label in labels.items()
    ]
    content = {"run": run, "results": results, "cases": cases, "programs": programs, "shown": sections}
    return render_page(_TEMPLATES / "run.html", scripts=["cases.js"], figures=figures, **content), figures


def _page_of_several(runs: Sequence[SavedRun], path: Path) -> tuple[str, _Figures]:
    """The links to the runs' own pages are relative to `path`, so they survive a move of all together."""
    side = SideBySide(runs)
    pages = {run.folder: run.folder / REPORT for run in side.runs}
    links = {folder: _link(page, path.parent) for folder, page in pages.items() if page.is_file()}
    figures = _Figures(side.subject, (name for entry in side.entries for name in entry.found.programs))
    whole = runs[0] if len(runs) == 1 else None
    content = {"side": side, "whole": whole, "results": whole.results if whole else side.results()}
    html = render_page(_TEMPLATES / "runs.html", figures=figures, links=links, shown=sections, **content)
    return html, figures


def _link(page: Path, start: Path) -> str:
    try:
        return quote(Path(os.path.relpath(page.resolve(), start.resolve())).as_posix())
    except ValueError:  # On Windows, no relative path leads to another drive.
        return page.resolve().as_uri()
