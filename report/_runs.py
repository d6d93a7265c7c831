"""A finished run, read back from its folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os.path import commonprefix
from pathlib import Path
from typing import Any

from jinja2 import UndefinedError
from polars.exceptions import PolarsError

from ..experiments import METRIC_NAMES, RESULTS, Run, read_manifest
from ..support import InputError

RunSource = Run | str | Path


@dataclass(frozen=True)
class SavedRun:
    folder: Path
    manifest: dict[str, Any]
    results: dict[str, Any]

    @property
    def title(self) -> str:
        return " with ".join(filter(None, (self.results["task"], self.results.get("model"))))

    @property
    def programs(self) -> dict[str, dict[str, Any]]:
        return self.results.get("programs") or {}

    @property
    def differences(self) -> list[dict[str, Any]]:
        return self.results.get("differences") or []

    @property
    def metric(self) -> str:
        return metric_name(self.results.get("metric") or "score")

    @property
    def short_names(self) -> dict[str, str]:
        """Files of replies have names like sharc.dev.code.seed0. This keeps the parts that differ."""
        parts = {name: name.split(".") for name in self.programs}
        if len(parts) < 2:
            return {name: name for name in parts}
        start = len(commonprefix(list(parts.values())))
        end = len(commonprefix([pieces[start:][::-1] for pieces in parts.values()]))
        short = {name: ".".join(pieces[start : len(pieces) - end]) for name, pieces in parts.items()}
        # A dot may also be a decimal point, as in gpt-4.1 and gpt-4.5.
        readable = all(name[:1].isalpha() for name in short.values())
        return short if readable else {name: name for name in parts}

    def by_task(self) -> list["SavedRun"]:
        """A reproduction as one run for each of its tasks."""
        tasks = self.results.get("tasks", {})
        parts = [self.results | found["final"] | {"task": task} for task, found in tasks.items()]
        return [replace(self, results=results) for results in parts] or [self]

    def files(self, suffix: str) -> list[Path]:
        """The run's own files of one kind, but for the results."""
        names = (Path(name).name for name in self.manifest["files"])
        return [self.folder / name for name in names if name.endswith(suffix) and name != RESULTS]


def metric_name(key: str) -> str:
    return {**METRIC_NAMES, "em": "exact match", "yes_no_f1": "yes/no F1"}.get(key, key)


def read_runs(sources: tuple[RunSource, ...]) -> list[SavedRun]:
    """A folder that is named twice counts once."""
    if not sources:
        raise InputError("Name at least one run folder.")
    folders = {folder.resolve(): folder for folder in map(_folder_of, sources)}
    return [_read_run(folder) for folder in folders.values()]


@contextmanager
def refusing_damage(*folders: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, UndefinedError, PolarsError) as error:
        raise InputError(
            f"The run in {' or '.join(map(str, folders))} is damaged. Run its command again to rewrite it: "
            "the cache holds its replies."
        ) from error


def _folder_of(source: RunSource) -> Path:
    folder = source.folder if isinstance(source, Run) else source
    if folder is None:
        raise InputError("This run wrote no folder to report on. Run it with Settings(out=...).")
    return Path(folder).expanduser()


def _read_run(folder: Path) -> SavedRun:
    manifest = read_manifest(folder)
    if not (folder / RESULTS).is_file():
        raise InputError(f"The run in {folder} is unfinished. Run its command again to finish it.")
    with refusing_damage(folder):
        results = json.loads((folder / RESULTS).read_bytes())
        if not all(isinstance(results[key], str) for key in ("task", "verdict")):
            raise TypeError("the task or the verdict is not text")
    return SavedRun(folder, manifest, results)
