"""The files of a run folder, and its manifest."""

import json
import shutil
from pathlib import Path

from pydantic import JsonValue

from ..support import InputError
from ._record import Record

RUN_VERSION = 1
MANIFEST, RESULTS, REPORT = "manifest.json", "results.json", "report.html"
PREDICTIONS, STUDY = "predictions.parquet", "study.db"


class Manifest(Record):
    """Which run a folder holds. `id` is a hash of the command, task, data, models and settings."""

    version: int
    id: str
    files: list[str]
    command: str = ""
    task: str = ""
    data_hash: str = ""
    models: list[dict[str, JsonValue]] = []
    settings: dict[str, JsonValue] = {}
    command_line: str = ""
    versions: dict[str, str] = {}


def read_manifest(folder: Path) -> Manifest:
    try:
        stored = json.loads((folder / MANIFEST).read_bytes())
        if stored["version"] <= RUN_VERSION:
            return Manifest.model_validate(stored)
    except (OSError, ValueError, LookupError, TypeError):
        raise InputError(f"{folder} has no readable {MANIFEST}. Name the folder that a run wrote.") from None
    raise InputError(f"{folder} was written by a newer code-prompting. Upgrade it to open the run.")


def report_folders(page: Path) -> dict[str, Path]:
    return {kind: page.with_name(f"{page.stem}_{kind}") for kind in ("tables", "charts")}


def remove_report(page: Path) -> None:
    """A report must not outlive the results that it shows."""
    page.unlink(missing_ok=True)
    for folder in report_folders(page).values():
        shutil.rmtree(folder, ignore_errors=True)
