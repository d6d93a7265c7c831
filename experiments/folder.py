"""Write a run folder. One run never replaces another unasked, and only one writes there at a time."""

import hashlib
import inspect
import json
import platform
import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import dspy
import filelock
import polars as pl
from optuna.storages import RDBStorage

from ..models import Ledger, Model
from ..optimize import Evaluation, evaluate
from ..policies import Policy
from ..programs.saving import program_state, save_program
from ..results import Manifest, Results, Run, Usage, runs
from ..results.runs import MANIFEST, REPORT, RESULTS, STUDY, read_manifest, remove_report
from ..support import CodePromptingError, InputError, replacing, write_text
from ..support.files import require_writable
from .planning import Plan
from .summary import cases_of

_PACKAGES = ("code-prompting", "dspy", "optuna", "openai", "xllamacpp")
_LOCK, _JOURNAL = ".lock", f"{STUDY}-journal"


class RunFolder:
    """Enter `locked()` before any call is paid for.

    What the folder held stays until this run has something to keep. `choices` are the experiment's own
    arguments. With the plan, they say which run this is. As it goes, the run adds to `programs`,
    `evaluations`, `notes` and `warnings`, and `finish` writes them.
    """

    def __init__(self, command: str, plan: Plan, **choices: Any) -> None:
        self.plan, self._models, task = plan, list(filter(None, plan.models)), plan.data.task
        self.programs: dict[str, dspy.Module] = {}
        self.evaluations: dict[str, Evaluation] = {}
        self.notes = [f"{count} rows were skipped: {why}." for why, count in plan.data.skipped.items()]
        self.notes += plan.splits.notes
        self.warnings: list[str] = []
        identity: dict[str, Any] = {
            "command": command,
            "task": task.name,
            "data_hash": digest([task.describe(), *(problem.identity() for problem in plan.problems)]),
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
        name = re.sub(r"\W+", "-", task.name).strip("-")[:40]
        self.path = Path(plan.settings.out or f"runs/{command}-{name}-{self._manifest.id[:8]}").expanduser()
        self._files: set[str] = set()
        self._holds_another = self._has_kept = False
        self._spent_before = self._spent()

    @contextmanager
    def locked(self) -> Iterator[Self]:
        """The system releases the lock when its process ends, however that happens."""
        require_writable(self.path / MANIFEST)
        # The predictions, programs and report all quote the data.
        self.path.mkdir(0o700 if self.plan.data.private else 0o777, parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / _LOCK).acquire(blocking=False)
        except filelock.Timeout:
            advice = "Wait for it, or choose another --out."
            raise InputError(f"Another run is writing to {self.path}. {advice}") from None
        with lock:
            try:
                self._take_over()
                yield self
            finally:
                with suppress(OSError):  # Windows removes the file only on release.
                    (self.path / _LOCK).unlink()

    def _take_over(self) -> None:
        earlier = _manifest_in(self.path)
        if earlier and earlier.id == self._manifest.id:
            self._files = set(earlier.files)
        elif _holds_nothing(self.path):
            _remove_listed(self.path)
        elif self.plan.settings.overwrite:
            self._holds_another = True
        else:
            what = "a different run" if earlier else "other files"
            raise InputError(f"{self.path} holds {what}. Choose another --out, or add --overwrite.")

    @property
    def is_finished(self) -> bool:
        """Whether this run has been taken to its end, now or by an earlier command."""
        return RESULTS in self._files and (self.path / RESULTS).is_file()

    @property
    def failed_calls(self) -> int:
        return sum(evaluation.status.get("failed", 0) for evaluation in self.evaluations.values())

    def evaluate(self, name: str, program: dspy.Module, problems: Any, task: Any = None) -> Evaluation:
        """As `optimize.evaluate`, but the predictions are kept under this name."""
        self.evaluations[name] = evaluate(program, problems, task=task, activity=name)
        return self.evaluations[name]

    def list_files(self, *names: str) -> None:
        """List what others write here for this run. Unlike `claim`, this leaves an earlier run whole."""
        self._files.update(names)
        if not self._holds_another:
            manifest = self._manifest.replace(files=sorted(self._files))
            write_text(self.path / MANIFEST, json.dumps(manifest.to_json(), indent=2) + "\n")

    def claim(self, name: str) -> Path:
        """List a file that is to be kept, and give its path. An earlier run's files are removed first."""
        remove_report(self.path / REPORT)
        if self._holds_another:
            _remove_listed(self.path, sparing=self._files)
        self._holds_another, self._has_kept = False, True
        self.list_files(name)
        return self.path / name

    @contextmanager
    def study(self) -> Iterator[RDBStorage]:
        """Where searches record their trials as they go, so that a dashboard can follow them.

        Every run starts a new file: its searches replay from the cache, and a killed one leaves open trials.
        The earlier file is set aside, and comes back if this run fails with nothing to keep.
        """
        path, earlier = self.path / STUDY, self.path / f".{STUDY}.earlier"
        self.list_files(STUDY)
        (self.path / _JOURNAL).unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            path.replace(earlier)
        try:
            with _storage_in(path) as storage:
                yield storage
        except BaseException:
            if earlier.exists() and (self.is_finished or not self._has_kept):
                earlier.replace(path)
            raise
        finally:
            earlier.unlink(missing_ok=True)

    def save_program(self, name: str, program: dspy.Module) -> None:
        save_program(program, self.claim(f"{name}.json"), self.plan.data.task)

    def save_table(self, name: str, table: pl.DataFrame) -> None:
        with replacing(self.claim(name)) as scratch, scratch.open("wb") as file:
            table.write_parquet(file)

    def finish(self, results: Results) -> Run:
        """Write the programs, the policies that decided cases, every prediction and, last, the results."""
        for name, program in self.programs.items():
            self.save_program(name, program)
        predictions = (made for evaluation in self.evaluations.values() for made in evaluation.predictions)
        for source in {made.code for made in predictions if made.get("decided_by") == "policy"}:
            policy = Policy(source)
            path = self.path / "policies" / f"{policy.outcomes[0].name[:40]}-{policy.digest[:8]}.policy"
            if not path.exists():  # One that does may hold a reviewer's edits.
                write_text(path, source)
        self.save_table(runs.PREDICTIONS, runs.case_table(cases_of(self.evaluations)))
        return self.write_results(results)

    def write_results(self, results: Results) -> Run:
        stored = self.completed(results).replace(out=str(self.path)).to_json()
        write_text(self.claim(RESULTS), json.dumps(stored, indent=2) + "\n")
        return Run(stored, self.path, self.programs)

    def completed(self, results: Results) -> Results:
        """`results` with what every run says of its task, its models and its spending."""
        data, usage = self.plan.data, self._spent() + self._spent_before * -1
        if tolerance := data.task.tolerance:
            amount = tolerance if isinstance(tolerance, str) else f"{tolerance:g}"
            if data.task.answers == "date":
                amount += " day" if amount in ("1", "1.0") else " days"
            results = results.replace(tolerance=amount)
        usage = usage.replace(cached_share=100 * usage.cached_tokens / max(usage.prompt_tokens, 1))
        return results.replace(
            command=self._manifest.command,
            task=data.task.name,
            model=results.model or next((model.model for model in self._models), None),
            notes=list(dict.fromkeys([*self.notes, *results.notes])),
            warnings=list(dict.fromkeys([*data.warnings, *results.warnings, *self.warnings])),
            # A `dspy.LM` keeps no ledger.
            usage=usage if all(isinstance(model, Model) for model in self._models) else None,
        )

    def _spent(self) -> Usage:
        """All that the models have sent, for this run and for any that used them earlier."""
        ledgers = {model.ledger for model in self._models if isinstance(model, Model)}
        return sum((Usage(**ledger.usage()) for ledger in ledgers), Usage(**Ledger().usage()))


@contextmanager
def _storage_in(path: Path) -> Iterator[RDBStorage]:
    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(path, timeout=30, check_same_thread=False)
        connection.execute("PRAGMA synchronous = OFF")  # A crash loses nothing that a rerun does not rebuild.
        return connection

    try:
        # A URL could not hold every path, such as one with a question mark.
        storage = RDBStorage("sqlite://", engine_kwargs={"creator": connect}, skip_compatibility_check=True)
        try:
            yield storage
        finally:
            storage.remove_session()
            storage.engine.dispose()
    except Exception as error:
        if isinstance(cause := cause_of(error, sqlite3.Error), sqlite3.Error):
            advice = "Free some space, then run the same command again."
            raise CodePromptingError(f"Cannot write {path}: {cause}. {advice}") from error
        raise


def cause_of(error: BaseException | None, *kinds: type[BaseException]) -> BaseException | None:
    """The error of ours, or of these kinds, that a library has wrapped in its own."""
    while error and not isinstance(error, (CodePromptingError, *kinds)):
        error = error.__cause__
    return error


def _manifest_in(folder: Path) -> Manifest | None:
    with suppress(InputError):
        return read_manifest(folder)


def _holds_nothing(folder: Path) -> bool:
    """A run that ended in its first search has left nothing that the cache does not hold."""
    manifest = _manifest_in(folder)
    own = {MANIFEST, _JOURNAL, *manifest.files} if manifest else set()
    return all(
        path.name in own
        and (_holds_nothing(path) if path.is_dir() else path.name in (MANIFEST, STUDY, _JOURNAL))
        for path in folder.glob("[!.]*")
    )


def _remove_listed(folder: Path, sparing: Iterable[str] = ()) -> None:
    """Remove a run and the runs inside it. What no manifest lists is the user's, and is never removed."""
    if not (manifest := _manifest_in(folder)):
        return
    remove_report(folder / REPORT)
    for name in {Path(name).name for name in manifest.files} - {"", "..", *sparing}:
        if (path := folder / name).is_symlink() or not path.is_dir():
            path.unlink(missing_ok=True)
        else:
            _remove_listed(path)
            with suppress(OSError):
                path.rmdir()
    (folder / MANIFEST).unlink()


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
    if not definition.__module__.startswith(("code_prompting", "dspy")):
        with suppress(OSError, TypeError):  # Code that was typed at a prompt has no source.
            parts.append(inspect.getsource(definition))
    if isinstance(thing, dspy.Module):
        parts.append(program_state(thing))
    elif definition is not thing:
        settings = getattr(thing, "keywords", None) or getattr(thing, "__dict__", {})
        parts.append({key: value for key, value in settings.items() if isinstance(value, int | float | str)})
    return f"{definition.__name__} {digest(parts)[:12]}"
