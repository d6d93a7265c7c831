"""Replies on disk, shared safely between threads and processes, and readable only by their owner."""

import hashlib
import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from .calls import ModelError, Reply

Value = TypeVar("Value")
_adapter = cache(TypeAdapter)


def cache_key(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class Cache:
    """A table of JSON values. Each write is its own transaction, so a killed process loses none."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "replies-v1.sqlite"
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._unsaved: dict[str, Reply] = {}

    @property
    def exists(self) -> bool:
        return self._path.exists()

    def get(self, key: str, kind: type[Value]) -> Value | None:
        """An entry that is damaged, or is not of this kind, counts as missing."""
        with self._using() as connection:
            statement = "SELECT CAST(value AS BLOB) FROM entries WHERE key = ?"
            row = connection.execute(statement, (key,)).fetchone()
        try:
            return _adapter(kind).validate_json(row[0], strict=True) if row else None
        except ValidationError:
            return None

    def put(self, key: str, value: Any) -> None:
        with self._using() as connection:
            connection.execute("INSERT OR REPLACE INTO entries VALUES (?, ?)", (key, _as_json(value)))

    def reply(self, key: str) -> Reply | None:
        return self.get(key, Reply)

    def keep_reply(self, key: str, reply: Reply) -> Reply:
        """Returns the reply that stands, which is another process's if that came first."""
        try:
            with self._using() as connection:
                statement = "INSERT OR IGNORE INTO entries VALUES (?, ?)"
                if connection.execute(statement, (key, _as_json(reply))).rowcount:
                    return reply
        except ModelError:
            self._unsaved[key] = reply
            raise
        if earlier := self.reply(key):
            return earlier
        self.put(key, reply)  # The entry that was there is damaged.
        return reply

    def save_unsaved(self) -> None:
        """Store the replies that could not be stored before. Raises while that still fails."""
        for key, reply in list(self._unsaved.items()):
            self.put(key, reply)
            self._unsaved.pop(key, None)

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
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite does not wait its turn when it switches a new file to write-ahead logging.
        with FileLock(self._path.with_suffix(".lock"), mode=0o600):
            # Replies quote people's cases. SQLite gives the files that it adds the mode of this one.
            if not self.exists:
                self._path.touch(mode=0o600)
            for file in self._path.parent.glob(f"{self._path.name}*"):
                with suppress(OSError):  # Only its owner can close a file that others could read.
                    file.chmod(file.stat().st_mode & 0o700)
            connection = sqlite3.connect(
                self._path, timeout=60, isolation_level=None, check_same_thread=False
            )
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute(
                "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value TEXT NOT NULL)"
            )
        return connection


def _as_json(value: Any) -> str:
    return json.dumps(value, default=vars)
