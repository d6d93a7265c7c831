"""What describes a benchmark, and the one way that its files are found and read."""

import json
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...support import InputError, cache_directory
from .._problem import Problem
from .._task import Task, TaskData
from ._download import download_once

Rows = list[dict[str, Any]]
_Folder = Path | zipfile.Path


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """A task, where its files are, and how their rows become problems.

    `urls` is one zip archive, or the JSON files themselves. `folders` are the places that may hold the
    files, in the archive or under a data directory. `files` names each split's file. `convert` takes
    one split's rows, then the rows of each `shared_files` entry, and yields for each row a problem or
    the reason for skipping it.
    """

    task: Task
    urls: tuple[str, ...]
    folders: tuple[str, ...]
    files: dict[str, str]
    convert: Callable[..., Iterable[Problem | str]]
    shared_files: tuple[str, ...] = ()
    aliases: dict[str, str] = field(default_factory=dict)


def load_benchmark(
    benchmark: Benchmark, data_dir: str | Path | None, cache_dir: str | Path | None
) -> TaskData:
    if data_dir is not None:
        return _read(benchmark, Path(data_dir).expanduser())
    downloads = cache_directory(cache_dir) / "benchmarks"
    first = benchmark.urls[0]
    if first.endswith(".zip"):
        with zipfile.ZipFile(download_once(first, downloads)) as archive:
            return _read(benchmark, zipfile.Path(archive))
    for url in benchmark.urls:
        download_once(url, downloads / benchmark.folders[0])
    return _read(benchmark, downloads)


def _read(benchmark: Benchmark, root: _Folder) -> TaskData:
    folder = _find_folder(benchmark, root)
    shared = [_read_rows(folder / name) for name in benchmark.shared_files]
    parts: dict[str, list[Problem]] = {}
    skipped: Counter[str] = Counter()
    for split, name in benchmark.files.items():
        if not (folder / name).exists():
            continue
        try:
            results = list(benchmark.convert(_read_rows(folder / name), *shared))
        except (LookupError, TypeError, AttributeError) as error:
            raise InputError(
                f"{folder / name} is not in the format of {benchmark.task.name} ({error!r}). "
                f"Replace it with the official file from {benchmark.urls[0]}."
            ) from error
        problems = [result for result in results if isinstance(result, Problem)]
        if any(problem.answer is not None for problem in problems):
            parts[split] = problems
        skipped.update(f"{split}: {result}" for result in results if isinstance(result, str))
    return TaskData(task=benchmark.task, parts=parts, skipped=dict(skipped), aliases=dict(benchmark.aliases))


def _find_folder(benchmark: Benchmark, root: _Folder) -> _Folder:
    """Accept a root at any level of a known layout."""
    wanted = benchmark.files["dev"]
    layouts = [folder.split("/") for folder in benchmark.folders]
    for start in range(max(map(len, layouts))):
        for layout in layouts:
            if layout[start:] and (root.joinpath(*layout[start:]) / wanted).is_file():
                return root.joinpath(*layout[start:])
    # The files' own folder is known by its name, since all BoardgameQA depths use the same file names.
    if root.name in {layout[-1] for layout in layouts} and (root / wanted).is_file():
        return root
    raise InputError(
        f"{root} holds no {benchmark.task.name} data: expected {benchmark.folders[0]}/{wanted}. "
        "Point --data-dir at the folder where the official files were unpacked, or omit it to download them."
    )


def _read_rows(file: _Folder) -> Rows:
    try:
        return json.loads(file.read_bytes())
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {file}: {error}. Replace it with the official file.") from error
