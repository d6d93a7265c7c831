"""Replies on disk, shared safely between threads and processes, and readable only by their owner."""

import hashlib
import json
import sqlite3
import threading
from contextlib import suppress
from functools import cache, cached_property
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
        self.folder, self.path = folder, folder / "replies-v1.sqlite"
        self._lock = threading.Lock()
        self._unsaved: dict[str, Reply] = {}

    def get(self, key: str, kind: type[Value]) -> Value | None:
        """An entry that is damaged, or is not of this kind, counts as missing."""
        row = self._run("SELECT CAST(value AS BLOB) FROM entries WHERE key = ?", key)
        with suppress(ValidationError):
            return _adapter(kind).validate_json(row[0], strict=True) if row else None
        return None

    def put(self, key: str, value: Any, if_present: str = "REPLACE") -> None:
        self._run(f"INSERT OR {if_present} INTO entries VALUES (?, ?)", key, json.dumps(value, default=vars))

    def keep_reply(self, key: str, reply: Reply) -> Reply:
        """Returns the reply that stands, which is another process's if that came first."""
        try:
            self.put(key, reply, "IGNORE")
        except ModelError:
            self._unsaved[key] = reply
            raise
        if not (stored := self.get(key, Reply)):
            self.put(key, reply)  # The entry that was there is damaged.
        return stored or reply

    def save_unsaved(self) -> None:
        """Store the replies that could not be stored before. Raises while that still fails."""
        for key, reply in list(self._unsaved.items()):
            self.put(key, reply)
            self._unsaved.pop(key, None)

    def _run(self, statement: str, *values: str) -> Any:
        try:
            with self._lock:
                return self._database.execute(statement, values).fetchone()
        except (sqlite3.Error, OSError) as error:
            raise ModelError(
                f"The cache at {self.path} cannot be used: {error}. If the disk is full, free some space "
                "and run the same command again. Otherwise choose another folder with --cache-dir."
            ) from error

    @cached_property
    def _database(self) -> sqlite3.Connection:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite does not wait its turn when it switches a new file to write-ahead logging.
        with FileLock(self.path.with_suffix(".lock"), mode=0o600):
            # Replies quote people's cases. SQLite gives the files that it adds the mode of this one.
            if not self.path.exists():
                self.path.touch(mode=0o600)
            for file in self.folder.glob(f"{self.path.name}*"):
                with suppress(OSError):  # Only its owner can close a file that others could read.
                    file.chmod(file.stat().st_mode & 0o700)
            database = sqlite3.connect(self.path, timeout=60, isolation_level=None, check_same_thread=False)
            database.execute("PRAGMA journal_mode = WAL")
            database.execute("PRAGMA synchronous = NORMAL")
            database.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value TEXT NOT NULL)")
        return database
