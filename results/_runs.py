"""A run as an experiment returns it, and as it is read back from its folder."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from ..support import InputError
from ._answers import StoredAnswers
from ._cases import Case, with_every_column
from ._folder import PREDICTIONS, RESULTS, Manifest, read_manifest
from ._results import Results
from ._scores import Difference
from ._verdict import verdict_of

if TYPE_CHECKING:
    import dspy


@dataclass(frozen=True)
class Run:
    """What an experiment returns.

    Attributes:
        results: What `--json` prints. `record` holds the same as typed records.
        folder: Where the run is saved, if anywhere.
        programs: Those that were compiled or used, by name.

    Example:
        >>> run = compare(load_task("example"), model)
        >>> run.record.programs["code"].score == run.results["programs"]["code"]["score"]
        True
    """

    results: dict[str, Any]
    folder: Path | None = None
    programs: dict[str, dspy.Module] = field(default_factory=dict)

    @cached_property
    def record(self) -> Results:
        return Results.model_validate(self.results)


@dataclass(frozen=True)
class SavedRun:
    """A finished run, as `read_run` gives it."""

    folder: Path
    manifest: Manifest
    results: Results

    def files(self, suffix: str) -> list[Path]:
        """The run's own files of one kind, but for the results."""
        names = (Path(name).name for name in self.manifest.files)
        return [self.folder / name for name in names if name.endswith(suffix) and name != RESULTS]

    def predictions(self) -> pl.DataFrame:
        """A row for each program and problem, with a column for each field of `Case`."""
        return with_every_column(pl.read_parquet((self.folder / PREDICTIONS).read_bytes()))

    def cases(self) -> Iterator[Case]:
        """The rows of `predictions` as records."""
        return map(Case.model_validate, self.predictions().iter_rows(named=True))

    def by_task(self) -> list[SavedRun]:
        """A reproduction as one run for each of its tasks. Any other run is its only part."""
        parts = [
            self.results.replace(**found.final.given(), task=task)
            for task, found in self.results.tasks.items()
        ]
        return [replace(self, results=results) for results in parts] or [self]

    def _answers(self) -> StoredAnswers:
        seed = self.manifest.settings.get("seed")
        return StoredAnswers(self.predictions(), self.results, seed if isinstance(seed, int) else 0)


def read_run(folder: str | Path) -> SavedRun:
    """Open the folder that a run wrote, in this version or an earlier one. No model is needed.

    Example:
        >>> read_run("runs/last-week").results.programs["code"].score
    """
    folder = Path(folder).expanduser()
    manifest = read_manifest(folder)
    if not (folder / RESULTS).is_file():
        raise InputError(f"The run in {folder} is unfinished. Run its command again to finish it.")
    with refusing_damage(folder):
        results = Results.model_validate_json((folder / RESULTS).read_bytes())
        if not (results.task and results.verdict):
            raise ValueError("the task or the verdict is missing")
        return _with_unchecked_scores(SavedRun(folder, manifest, results))


def paired_runs(run: SavedRun, baseline: SavedRun, pairs: Sequence[tuple[str, str]] = ()) -> list[Difference]:
    """The paired differences between two runs, on the problems that both of them scored.

    The list is empty if the runs share no problem, or were scored differently.

    Args:
        run: The run whose gain is wanted.
        baseline: The run that it is set against.
        pairs: Names of a program in each. By default, programs of the same name are paired, or if there
            are none, every program with every other.

    Example:
        >>> paired_runs(read_run("runs/new-prompt"), read_run("runs/last-week"))[0].verdict
    """
    if not all((side.folder / PREDICTIONS).is_file() for side in (run, baseline)):
        return []
    ours, theirs = run.results.programs, baseline.results.programs
    namesakes = [(name, name) for name in ours if name in theirs]
    pairs = pairs or namesakes or [(a, b) for a in ours for b in theirs]
    with refusing_damage(run.folder, baseline.folder):
        answers, baseline_answers = run._answers(), baseline._answers()
        return [found for pair in pairs if (found := answers.against(baseline_answers, *pair))]


@contextmanager
def refusing_damage(*folders: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"The run in {' or '.join(map(str, folders))} is damaged. Run its command again to rewrite it: "
            "the cache holds its replies."
        ) from error


def _with_unchecked_scores(run: SavedRun) -> SavedRun:
    """Add the scores before the check, which version 0.1 did not store, from the run's predictions."""
    programs = run.results.programs
    lacking = [name for name, score in programs.items() if score.check and not score.unchecked]
    if not lacking or not (run.folder / PREDICTIONS).is_file():
        return run
    answers = run._answers()
    completed = {name: programs[name].replace(unchecked=answers.unchecked(name)) for name in lacking}
    results = run.results.replace(programs=programs | completed)
    if any(results.label(name) != name for name in lacking):  # Its verdict did not name them as checked.
        results = results.replace(verdict=verdict_of(results))
    return replace(run, results=results)
