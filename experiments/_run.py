"""The run folder: what it holds, and the rule that one run never replaces another unasked."""

import hashlib
import json
import platform
import re
import shutil
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from ..models import Model
from ..optimize import DemoSearch, Evaluation
from ..programs import Program
from ..results import Run
from ..support import InputError, replacing, require_writable, write_text
from ..tasks import Problem, TaskData
from ._cases import case_table
from ._settings import Settings

RUN_VERSION = 1
MANIFEST, RESULTS, PREDICTIONS, _STUDY = "manifest.json", "results.json", "predictions.parquet", "study.db"
REPORT = "report.html"
_PACKAGES = ("code-prompting", "dspy", "optuna", "openai", "xllamacpp")


class RunFolder:
    """Checks the folder before any call is paid for, and claims it when there is something to keep.

    `choices` are the experiment's own arguments. With the rest they say which run this is.
    """

    def __init__(
        self,
        command: str,
        data: TaskData,
        problems: Iterable[Problem],
        settings: Settings,
        models: Sequence[Model | None] = (),
        **choices: Any,
    ) -> None:
        self._models = [model for model in models if model is not None]
        self._data = data
        identity = {
            "command": command,
            "task": data.task.name,
            "data_hash": _digest([asdict(data.task), *(problem.identity() for problem in problems)]),
            "models": [model.describe() for model in self._models],
            "settings": settings.deciding() | choices,
        }
        self._manifest = {
            "version": RUN_VERSION,
            "id": _digest([identity])[:12],
            **identity,
            "command_line": settings.command_line,
            "versions": {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES},
            "files": [],
        }
        task = re.sub(r"\W+", "-", data.task.name).strip("-")[:40]
        self.path = Path(
            settings.out or Path("runs") / f"{command}-{task}-{self._manifest['id'][:8]}"
        ).expanduser()
        self._outdated = self._check(settings.overwrite)

    @property
    def is_finished(self) -> bool:
        """Whether an earlier command took this same run to its end."""
        return RESULTS in self._manifest["files"] and (self.path / RESULTS).is_file()

    def save_program(self, name: str, program: Program) -> None:
        program.save(self._claim(f"{name}.json"))

    def save_table(self, name: str, table: pl.DataFrame) -> None:
        with replacing(self._claim(name)) as scratch, scratch.open("wb") as file:
            table.write_parquet(file)

    def save_studies(self, searches: Mapping[str, DemoSearch]) -> None:
        import optuna

        # Built in memory, so that a full disk is the same plain error here as for any other file.
        database = sqlite3.connect(":memory:")
        storage = optuna.storages.RDBStorage("sqlite://", engine_kwargs={"creator": lambda: database})
        for name, search in searches.items():
            search.study(name, storage)
        with replacing(self._claim(_STUDY)) as scratch:
            scratch.write_bytes(database.serialize())
        storage.remove_session()
        storage.engine.dispose()

    def finish(
        self,
        results: dict[str, Any],
        evaluations: Mapping[str, Evaluation],
        programs: Mapping[str, Program] | None = None,
    ) -> Run:
        """Write the programs, every prediction and, last, the results."""
        for name, program in (programs or {}).items():
            self.save_program(name, program)
        self.save_table(PREDICTIONS, case_table(evaluations))
        results = describe_run(self._manifest["command"], self._data, self._models, results) | {
            "out": str(self.path)
        }
        write_text(self._claim(RESULTS), json.dumps(results, indent=2) + "\n")
        return Run(results, self.path, dict(programs or {}))

    def _check(self, overwrite: bool) -> list[str]:
        """The files of another run, which go when this one first writes."""
        require_writable(self.path / MANIFEST)
        self.path.mkdir(parents=True, exist_ok=True)
        if not any(not file.name.startswith(".") for file in self.path.iterdir()):
            return []
        try:
            earlier = read_manifest(self.path)
        except InputError:
            earlier = {"id": None, "files": []}
        if earlier["id"] == self._manifest["id"]:
            self._manifest["files"] = earlier["files"]
            return []
        if not overwrite:
            held = "a different run" if earlier["id"] else "other files"
            raise InputError(f"{self.path} holds {held}. Choose another --out, or add --overwrite.")
        return earlier["files"]

    def _claim(self, name: str) -> Path:
        remove_report(self.path / REPORT)
        while self._outdated:
            (self.path / Path(self._outdated.pop()).name).unlink(missing_ok=True)
        self._manifest["files"] = sorted({*self._manifest["files"], name})
        write_text(self.path / MANIFEST, json.dumps(self._manifest, indent=2) + "\n")
        return self.path / name


def describe_run(
    command: str, data: TaskData, models: Sequence[Model], results: dict[str, Any]
) -> dict[str, Any]:
    """An experiment's results, with what every run says about its task, models and spending."""
    skipped = [f"{count} rows were skipped: {reason}." for reason, count in data.skipped.items()]
    usages = [ledger.usage() for ledger in {id(model.ledger): model.ledger for model in models}.values()]
    usage: dict[str, Any] = {
        name: sum(entry[name] for entry in usages)
        for name in ("calls", "prompt_tokens", "completion_tokens", "cached_tokens")
    }
    usage["cached_share"] = 100 * usage["cached_tokens"] / max(usage["prompt_tokens"], 1)
    usage["usd"] = (
        None if any(entry["usd"] is None for entry in usages) else sum(entry["usd"] for entry in usages)
    )
    return {
        "command": command,
        "task": data.task.name,
        "model": models[0].model if models else None,
        **results,
        "notes": [*skipped, *results.get("notes", ())],
        "warnings": [*data.warnings, *results.get("warnings", ())],
        "usage": usage,
    }


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        newer = manifest["version"] > RUN_VERSION
        whole = isinstance(manifest["id"], str) and isinstance(manifest["files"], list)
    except (OSError, ValueError, LookupError, TypeError):
        newer = whole = False
        manifest = {}
    if newer:
        raise InputError(f"{folder} was written by a newer code-prompting. Upgrade it to open the run.")
    if not whole:
        raise InputError(f"{folder} has no readable {MANIFEST}. Name the folder that a run wrote.")
    return manifest


def report_folders(page: Path) -> dict[str, Path]:
    return {kind: page.with_name(f"{page.stem}_{kind}") for kind in ("tables", "charts")}


def remove_report(page: Path) -> None:
    """A report must not outlive the results that it shows."""
    page.unlink(missing_ok=True)
    for folder in report_folders(page).values():
        shutil.rmtree(folder, ignore_errors=True)


def _digest(items: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for item in items:
        digest.update(json.dumps(item, sort_keys=True).encode())
    return digest.hexdigest()
