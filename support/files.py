"""Where files are kept, and how they are written whole or not at all."""

import os
import signal
import stat
import sys
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import InputError

_OWNER_ONLY = 0o600


def cache_directory(chosen: str | Path | None = None) -> Path:
    """The folder for replies, downloads and converted models.

    Args:
        chosen: A folder to use. By default it is `CODE_PROMPTING_CACHE_DIR`, or else the user's cache folder.
    """
    import platformdirs  # An exported file has the rest of this module, and no other package.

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


def is_private(path: str | Path) -> bool:
    """Whether this is a file that not everyone may read."""
    file = Path(path).expanduser()
    return file.is_file() and not file.stat().st_mode & stat.S_IROTH


@contextmanager
def replacing(path: str | Path, *, private: bool = False) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block ends well.

    A file that is replaced keeps its permissions and its owners, and a link keeps pointing at it. Nobody
    else can read the scratch file, and it is removed if the process is asked to end.

    Args:
        path: The file to write or replace. Missing folders are made.
        private: Whether only its owner may read a new file.
    """
    if Path(path).exists() and not Path(path).is_file():  # A device or a pipe can only be written to.
        yield Path(path)
        return
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name[:50]}.{uuid.uuid4().hex[:8]}.partial")
    with _unwinding_on_signals():
        try:
            scratch.touch(_OWNER_ONLY if private or path.exists() else 0o666, exist_ok=False)
            wanted = (path if path.exists() else scratch).stat()
            scratch.chmod(_OWNER_ONLY)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            _set_permissions(scratch, wanted)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def write_text(path: str | Path, text: str, *, private: bool = False) -> None:
    """Write a UTF-8 file whole or not at all.

    Args:
        path: The file to write or replace. Missing folders are made.
        text: Its content. Line ends are written as they are.
        private: Whether only its owner may read a new file.
    """
    with replacing(path, private=private) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def _set_permissions(path: Path, wanted: os.stat_result) -> None:
    if sys.platform != "win32":
        for owner in (-1, wanted.st_uid):  # Only the superuser may give a file away.
            with suppress(OSError):
                os.chown(path, owner, wanted.st_gid)
    # What one group was allowed must not pass to another.
    lost = 0 if path.stat().st_gid == wanted.st_gid else stat.S_IRWXG
    path.chmod(stat.S_IMODE(wanted.st_mode) & ~lost)


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """By default these signals end the process at once, and no `finally` runs."""
    is_main = threading.current_thread() is threading.main_thread()  # No other may set a handler.
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if is_main and hasattr(signal, name)]
    unhandled = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)
