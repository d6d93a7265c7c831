"""Write the report of one run, or of several side by side."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..experiments import MANIFEST, REPORT, remove_report, report_folders
from ..support import InputError, write_text
from ._page import Page
from ._runs import RunSource, SavedRun, read_runs, refusing_damage
from ._side_by_side import overview

# templates/page.html starts with it.
_SIGNATURE = b'<meta name="generator" content="code-prompting">'


def write_report(*runs: RunSource, out: str | Path | None = None) -> Path:
    """Write one page that opens offline, with its tables and charts in folders beside it. No model is called.

    Args:
        runs: Run folders, or what the experiments return. Several give a table of models by tasks.
        out: The folder for `report.html`, or the page's own path if it ends in `.html`. By default it is
            the run's folder, or for several runs a folder under `runs/`.

    Returns:
        The page's path.
    """
    saved = read_runs(runs)
    path = _page_path(saved, out)
    with refusing_damage(*(run.folder for run in saved)):
        page = Page(saved)
    remove_report(path)
    write_text(path, page.html)
    for kind, files in page.files.items():
        for name, text in files.items():
            write_text(report_folders(path)[kind] / name, text)
    return path


def read_results(*runs: RunSource) -> dict[str, Any]:
    """One run's results. For several, `tables` holds models by tasks, and `runs` each one's results."""
    saved = read_runs(runs)
    with refusing_damage(*(run.folder for run in saved)):
        return saved[0].results if len(saved) == 1 else overview(saved)


def _page_path(runs: Sequence[SavedRun], out: str | Path | None) -> Path:
    own = runs[0].folder / REPORT if len(runs) == 1 else None
    if out is None:
        digest = hashlib.sha256(" ".join(run.manifest["id"] for run in runs).encode()).hexdigest()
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
    if taken and not _is_report(path):
        raise InputError(f"{taken[0]} exists, and is not part of a report. Choose another --out.")
    return path


def _is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as page:
        return _SIGNATURE in page.read(1000)
