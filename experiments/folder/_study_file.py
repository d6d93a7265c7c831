"""The SQLite file in which a run's Optuna studies are kept while they run."""

import sqlite3
from pathlib import Path

import optuna

from ...support import CodePromptingError


class StudyFile:
    """Every run starts a new file: its searches replay from the cache, and a killed one leaves open trials.

    The earlier file is set aside, and comes back if this run ends with nothing to keep.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._journal = path, path.with_name(f"{path.name}-journal")
        self._earlier = path.with_name(f".{path.name}.earlier")
        self._is_started = False
        self._storage: optuna.storages.RDBStorage | None = None
        self.names = (path.name, self._journal.name)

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
