"""Where files are kept, and how they are written whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from ._errors import InputError


def cache_directory(chosen: str | Path | None = None) -> Path:
    """The folder for replies, downloads and converted models.

    Args:
        chosen: A folder to use. By default it is `CODE_PROMPTING_CACHE_DIR`, or else the user's cache folder.
    """
    default = os.environ.get("CODE_PROMPTING_CACHE_DIR") or platformdirs.user_cache_dir("code-prompting")
    return Path(chosen or default).expanduser()


def require_writable(path: Path) -> None:
    """Refuse, before any work is done, a path where no file can be written."""
    nearest = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
    if path.is_dir():
        raise InputError(f"{path} is a folder. Choose another --out.")
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        fault = "is read-only" if nearest.is_dir() else "is a file"
        raise InputError(f"Cannot write {path}, because {nearest} {fault}. Choose another --out.")


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block ends well.

    Args:
        path: The file to write or replace. Missing folders are made.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: str | Path, text: str) -> None:
    """Write a UTF-8 file whole or not at all.

    Args:
        path: The file to write or replace. Missing folders are made.
        text: Its content. Line ends are written as they are.
    """
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")
