"""Write a run folder. One run never replaces another unasked, and only one writes there at a time."""

import hashlib
import inspect
import json
import platform
import re
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import dspy
import filelock
import optuna
import polars as pl

from ..models import Ledger, Model
from ..optimize import Evaluation
from ..policies import Policy
from ..programs.modules import program_state, save_program
from ..results import Manifest, Results, Run, Usage, runs
from ..results.runs import MANIFEST, REPORT, RESULTS, STUDY, read_manifest, remove_report
from ..support import CodePromptingError, InputError, replacing, write_text
from ..support.files import require_writable
from .planning import Plan
from .summary import cases_of

_PACKAGES = ("code-prompting", "dspy", "optuna", "openai", "xllamacpp")
_OUR_PACKAGE = __name__.partition(".")[0]


class RunFolder:
    """A context manager that checks and locks the folder before any call is paid for.

    What the folder held stays until this run has something to keep. `choices` are the experiment's own
    arguments. With the plan, they say which run this is. As it goes, the run adds to `programs`,
    `evaluations`, `notes` and `warnings`, and `finish` writes them.
    """

    def __init__(self, command: str, plan: Plan, **choices: Any) -> None:
        self.plan, self._models = plan, [model for model in plan.models if model is not None]
        self.programs: dict[str, dspy.Module] = {}
        self.evaluations: dict[str, Evaluation] = {}
        self.notes = [f"{count} rows were skipped: {why}." for why, count in plan.data.skipped.items()]
        self.notes += plan.splits.notes
        self.warnings: list[str] = []
        identity: dict[str, Any] = {
            "command": command,
            "task": plan.data.task.name,
            "data_hash": digest(
                [plan.data.task.describe(), *(problem.identity() for problem in plan.problems)]
            ),
            "models": [m.describe() if isinstance(m, Model) else {"name": m.model} for m in self._models],
            "settings": json.loads(json.dumps(plan.settings.deciding() | choices, default=str)),
        }
        self._manifest = Manifest(
            version=runs.RUN_VERSION,
            id=digest([identity])[:12],
            files=[],
            command_line=plan.settings.command_line,
            versions={"python": platform.python_version()} | {name: version(name) for name in _PACKAGES},
            **identity,
        )
        task = re.sub(r"\W+", "-", plan.data.task.name).strip("-")[:40]
        self.path = Path(plan.settings.out or f"runs/{command}-{task}-{self._manifest.id[:8]}").expanduser()
        # The system releases this lock when its process ends, however that happens.
        self._lock = filelock.FileLock(self.path / ".lock", blocking=False)
        self._study = StudyFile(self.path / STUDY)
        self._files: set[str] = set()
        self._outdated: set[str] = set()
        self._is_ours, self._has_kept = True, False
        self._spent_before = self._spent()

    def __enter__(self) -> Self:
        require_writable(self.path / MANIFEST)
        # The predictions, programs and report all quote the data.
        self.path.mkdir(0o700 if self.plan.data.private else 0o777, parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"Another run is writing to {self.path}. Wait for it to end, or choose another --out."
            ) from None
        try:
            self._check_contents()
        except BaseException:
            self._unlock()
            raise
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            self._study.close(keep=self._has_kept and (error is None or not self.is_finished))
            for path in (self.path / name for name in self._files):
                if path.is_dir() and _holds_nothing(path):
                    _remove(path)
        finally:
            self._unlock()
        self._study.explain(error)

    @property
    def is_finished(self) -> bool:
        """Whether this run has been taken to its end, now or by an earlier command."""
        return RESULTS in self._files and (self.path / RESULTS).is_file()

    def list_files(self, *names: str) -> None:
        """List what others write here for this run. Unlike `_claim`, this leaves an earlier run whole."""
        self._files.update(names)
        if self._is_ours:
            self._write_manifest()

    def study_storage(self) -> optuna.storages.RDBStorage | None:
        """Where searches record their trials as they go, so that a dashboard can follow them."""
        if not self.plan.settings.keep_study:
            return None
        self.list_files(STUDY)
        return self._study.storage()

    def save_program(self, name: str, program: dspy.Module) -> None:
        save_program(program, self._claim(f"{name}.json"), self.plan.data.task)

    def save_table(self, name: str, table: pl.DataFrame) -> None:
        with replacing(self._claim(name)) as scratch, scratch.open("wb") as file:
            table.write_parquet(file)

    def finish(self, results: Results) -> Run:
        """Write the programs, every prediction and, last, the results."""
        for name, program in self.programs.items():
            self.save_program(name, program)
        self._save_policies()
        self.save_table(runs.PREDICTIONS, runs.case_table(cases_of(self.evaluations)))
        return self.write_results(results)

    def write_results(self, results: Results) -> Run:
        stored = self.completed(results).replace(out=str(self.path)).to_json()
        write_text(self._claim(RESULTS), json.dumps(stored, indent=2) + "\n")
        return Run(stored, self.path, self.programs)

    def completed(self, results: Results) -> Results:
        """`results` with what every run says of its task, its models and its spending."""
        data, spent = self.plan.data, self._spent()
        if tolerance := data.task.tolerance:
            amount = tolerance if isinstance(tolerance, str) else f"{tolerance:g}"
            days = " day" if amount in ("1", "1.0") else " days"
            results = results.replace(tolerance=amount + days * (data.task.answers == "date"))
        return results.replace(
            command=self._manifest.command,
            task=data.task.name,
            model=results.model or next((model.model for model in self._models), None),
            notes=list(dict.fromkeys([*self.notes, *results.notes])),
            warnings=list(dict.fromkeys([*data.warnings, *results.warnings, *self.warnings])),
            # The models' ledgers also count the runs that used them earlier.
            usage=spent and self._spent_before and spent + self._spent_before * -1,
        )

    def _spent(self) -> Usage | None:
        """None if a model is a `dspy.LM`, which keeps no ledger."""
        if not all(isinstance(model, Model) for model in self._models):
            return None
        ledgers = {id(model.ledger): model.ledger for model in self._models}
        return sum((Usage(**ledger.usage()) for ledger in ledgers.values()), Usage(**Ledger().usage()))

    def _save_policies(self) -> None:
        """The policies that decided cases, to review and pin. None is replaced, as it may hold edits."""
        predictions = (made for evaluation in self.evaluations.values() for made in evaluation.predictions)
        for source in {made.code for made in predictions if made.get("decided_by") == "policy"}:
            policy = Policy(source)
            path = self.path / "policies" / f"{policy.outcomes[0].name[:40]}-{policy.digest[:8]}.policy"
            if not path.exists():
                write_text(path, source)

    def _check_contents(self) -> None:
        earlier = _manifest_in(self.path)
        if earlier and earlier.id == self._manifest.id:
            self._files = set(earlier.files)
        elif _holds_nothing(self.path):
            self._outdated = _held(self.path) - {MANIFEST}
        elif self.plan.settings.overwrite:
            self._is_ours, self._outdated = False, _listed(self.path)
        else:
            what = "a different run" if earlier else "other files"
            raise InputError(f"{self.path} holds {what}. Choose another --out, or add --overwrite.")

    def _claim(self, name: str) -> Path:
        """List a file in the manifest, and give its path. An earlier run's files are removed first."""
        remove_report(self.path / REPORT)
        for outdated in self._outdated - self._files:
            _remove(self.path / outdated)
        self._outdated, self._is_ours, self._has_kept = set(), True, True
        self._files.add(name)
        self._write_manifest()
        return self.path / name

    def _write_manifest(self) -> None:
        manifest = self._manifest.replace(files=sorted(self._files))
        write_text(self.path / MANIFEST, json.dumps(manifest.to_json(), indent=2) + "\n")

    def _unlock(self) -> None:
        with suppress(OSError):  # Windows removes the file only on release.
            Path(self._lock.lock_file).unlink()
        self._lock.release()


def _manifest_in(folder: Path) -> Manifest | None:
    with suppress(InputError):
        return read_manifest(folder)


def _listed(folder: Path) -> set[str]:
    """A run's own files. Whatever its manifest does not list is the user's, and is never removed."""
    manifest = _manifest_in(folder)
    return {Path(name).name for name in manifest.files} - {"", ".."} if manifest else set()


def _held(folder: Path) -> set[str]:
    return {path.name for path in folder.iterdir() if not path.name.startswith(".")}


def _holds_nothing(folder: Path) -> bool:
    """A run that ended in its first search has left nothing that the cache does not hold."""
    if not _manifest_in(folder):
        return not _held(folder)
    listed = _listed(folder)
    others = _held(folder) - {MANIFEST, *((STUDY, f"{STUDY}-journal") if STUDY in listed else ())}
    return others <= listed and all(
        (folder / name).is_dir() and _holds_nothing(folder / name) for name in others
    )


def _remove(path: Path) -> None:
    """Remove a run's file, or a run inside it."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
    elif _manifest_in(path):
        with suppress(OSError):
            for name in (*_listed(path), MANIFEST):
                (path / name).unlink(missing_ok=True)
            remove_report(path / REPORT)
            path.rmdir()


class StudyFile:
    """Every run starts a new file: its searches replay from the cache, and a killed one leaves open trials.

    The earlier file is set aside, and comes back if this run ends with nothing to keep.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._journal = path, path.with_name(f"{path.name}-journal")
        self._earlier = path.with_name(f".{path.name}.earlier")
        self._is_started = False
        self._storage: optuna.storages.RDBStorage | None = None

    def storage(self) -> optuna.storages.RDBStorage:
        if self._storage is None:
            self._is_started = True
            self._journal.unlink(missing_ok=True)
            if self._path.exists():
                self._path.replace(self._earlier)
            # A URL could not hold every path, such as one with a question mark.
            self._storage = optuna.storages.RDBStorage("sqlite://", engine_kwargs={"creator": self._connect})
        return self._storage

    def close(self, *, keep: bool) -> None:
        if self._storage:
            self._storage.remove_session()
            self._storage.engine.dispose()
        if self._is_started and not keep and self._earlier.exists():
            self._earlier.replace(self._path)
        self._earlier.unlink(missing_ok=True)

    def explain(self, error: BaseException | None) -> None:
        """If the database is what failed, say so plainly. Optuna and SQLAlchemy each wrap its error."""
        while error and not isinstance(error, sqlite3.Error | CodePromptingError):
            error = error.__cause__
        if self._is_started and isinstance(error, sqlite3.Error):
            raise CodePromptingError(
                f"Cannot write {self._path}: {error}. Free some space, then run the same command again."
            ) from error

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, timeout=30, check_same_thread=False)
        connection.execute("PRAGMA synchronous = OFF")  # A crash loses nothing that a rerun does not rebuild.
        return connection


def digest(items: Iterable[Any]) -> str:
    found = hashlib.sha256()
    for item in items:
        found.update(json.dumps(item, sort_keys=True, default=str).encode())
    return found.hexdigest()


def own_code(things: Mapping[str, Any], **more: Any) -> dict[str, dict[str, str]]:
    """Fingerprints for the manifest, so that a run with edited code does not replace the earlier one."""
    found = {name: _fingerprint(t) for name, t in {**things, **more}.items() if not isinstance(t, str | None)}
    return {"own_code": found} if found else {}


def _fingerprint(thing: Any) -> str:
    definition = thing if inspect.isclass(thing) or inspect.isfunction(thing) else type(thing)
    parts: list[Any] = [definition.__qualname__]
    if not definition.__module__.startswith((_OUR_PACKAGE, "dspy")):
        with suppress(OSError, TypeError):  # Code that was typed at a prompt has no source.
            parts.append(inspect.getsource(definition))
    if isinstance(thing, dspy.Module):
        parts.append(program_state(thing))
    elif definition is not thing:
        settings = getattr(thing, "keywords", None) or getattr(thing, "__dict__", {})
        parts.append({key: value for key, value in settings.items() if isinstance(value, int | float | str)})
    return f"{definition.__name__} {digest(parts)[:12]}"
