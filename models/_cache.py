"""Replies on disk, shared safely between threads and processes."""

import hashlib
import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from ._errors import ModelError


def cache_key(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class Cache:
    """A table of JSON values. Each write is its own transaction, so a killed process loses none."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "replies-v1.sqlite"
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def get(self, key: str) -> Any:
        with self._using() as connection:
            row = connection.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else None

    def put(self, key: str, value: Any) -> None:
        with self._using() as connection:
            connection.execute("INSERT OR REPLACE INTO entries VALUES (?, ?)", (key, json.dumps(value)))

    def put_first(self, key: str, value: Any) -> Any:
        """Returns the value that stands, which is another process's if that came first."""
        with self._using() as connection:
            statement = "INSERT OR IGNORE INTO entries VALUES (?, ?)"
            added = connection.execute(statement, (key, json.dumps(value))).rowcount
        return value if added else self.get(key)

    @contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock:
                self._connection = self._connection or self._connect()
                yield self._connection
        except (sqlite3.Error, OSError) as error:
            raise ModelError(
                f"The cache at {self._path} cannot be used: {error}. If the disk is full, free some space "
                "and run the same command again. Otherwise choose another folder with --cache-dir."
            ) from error

    def _connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        # SQLite does not wait its turn when it switches a new file to write-ahead logging.
        with FileLock(self._path.with_suffix(".lock")):
            connection = sqlite3.connect(
                self._path, timeout=60, isolation_level=None, check_same_thread=False
            )
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute(
                "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value TEXT NOT NULL)"
            )
        return connection
