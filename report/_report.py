"""Write the report of one run, or of several side by side."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..pages import is_our_page
from ..results import MANIFEST, REPORT, RESULTS, Results, refusing_damage, remove_report, report_folders
from ..support import InputError, replacing, require_writable, write_text
from ._page import page_of_one, page_of_several
from ._runs import RunSource, ShownRun, read_runs
from ._side_by_side import SideBySide, summary


def write_report(*runs: RunSource, out: str | Path | None = None) -> Path:
    """Write one page that opens offline, with its tables and charts in folders beside it. No model is called.

    Args:
        runs: Run folders, or what the experiments return. Several give a table of models by tasks, and each
            one's paired difference from the first that answered the same problems.
        out: The folder for `report.html`, or the page's own path if it ends in `.html`. By default it is
            the run's folder, or for several runs a folder under `runs/`.

    Returns:
        The page's path.

    Example:
        >>> write_report("runs/last-week", "runs/new-prompt", out="paper")
        PosixPath('paper/report.html')
    """
    shown = read_runs(runs)
    path = _page_path(shown, out)
    require_writable(path)
    with refusing_damage(*(run.saved.folder for run in shown)):
        page = page_of_one(shown[0]) if len(shown) == 1 else page_of_several(SideBySide(shown), path)
    remove_report(path)
    write_text(path, page.html)
    for kind, files in page.files.by_kind.items():
        for name, content in files.items():
            with replacing(report_folders(path)[kind] / name) as scratch:
                scratch.write_bytes(content)
    return path


def read_results(*runs: RunSource) -> dict[str, Any]:
    """What `report --json` prints, without the page's path. Nothing is written.

    Args:
        runs: Run folders, or what the experiments return.

    Returns:
        One run's results. For several, `differences` holds the paired differences between runs, `tables`
        the table of models by tasks, and `runs` each one's results.

    Example:
        >>> read_results("runs/last-week", "runs/new-prompt")["differences"][0]["verdict"]
        'better'
    """
    shown = read_runs(runs)
    # The file is given as it is, so that a script reads from an earlier version's run what it always did.
    each = [
        json.loads((run.saved.folder / RESULTS).read_bytes()) | {"verdict": run.results.verdict}
        for run in shown
    ]
    return each[0] if len(each) == 1 else summarize_runs(*runs).to_json() | {"runs": each}


def summarize_runs(*runs: RunSource) -> Results:
    """One run's results, or those of several side by side."""
    shown = read_runs(runs)
    with refusing_damage(*(run.saved.folder for run in shown)):
        return shown[0].results if len(shown) == 1 else summary(SideBySide(shown))


def _page_path(runs: Sequence[ShownRun], out: str | Path | None) -> Path:
    own = runs[0].saved.folder / REPORT if len(runs) == 1 else None
    if out is None:
        digest = hashlib.sha256(" ".join(run.saved.manifest.id for run in runs).encode()).hexdigest()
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
