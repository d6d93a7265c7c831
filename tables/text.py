"""Open users' files within limits, as UTF-8, as UTF-16 from Notepad, or as Windows-1252 from Excel."""

import logging
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import filterfalse
from pathlib import Path

from ..support import InputError

# docs/how-to/your-data.md states the same limits.
MAX_TABLE_BYTES = 100_000_000
MAX_UNPACKED_BYTES = 500_000_000
MAX_COLUMNS = 1_000
MAX_CELL_CHARACTERS = 200_000
_BLOCK_BYTES = 1 << 20


def check_limit(name: object, amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise InputError(f"{name} has {amount:,} {unit}, and the limit is {limit:,}. Use a part of it.")


def check_file(path: Path, limit: int | None = None) -> None:
    """Refuse what is missing or too large, without opening it."""
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}. Check the path.")
    if limit is not None:
        check_limit(path, path.stat().st_size, limit, "bytes")


def check_unpacked(path: Path, limit_of: Callable[[str], int | None]) -> None:
    """Refuse an Office file that is small only while it is zipped.

    `limit_of` gives the limit for a part, by its name. Parts that have none share `MAX_UNPACKED_BYTES`.
    """
    with zipfile.ZipFile(path) as archive:
        shared = 0
        for part in archive.infolist():
            limit = limit_of(part.filename) or MAX_UNPACKED_BYTES
            shared += part.file_size if limit <= MAX_UNPACKED_BYTES else 0
            check_limit(path, part.file_size, limit, "bytes when unpacked")
        check_limit(path, shared, MAX_UNPACKED_BYTES, "bytes when unpacked")


def read_text(path: Path) -> str:
    return "".join(read_lines(path))


def read_lines(path: Path, newline: str | None = None) -> Iterator[str]:
    """The lines of a file that may be too large to hold."""
    with library_errors(path, "text", "Save it as UTF-8."):
        encoding = _encoding(path)
        with path.open(encoding=encoding, newline=newline) as file:
            if "\0" in (first := file.readline()):
                raise UnicodeError("it holds binary data")
            yield first.removeprefix("\ufeff")
            yield from file


def _encoding(path: Path) -> str | None:
    with path.open("rb") as file:
        # Blocks end at a line's end, so that no character is cut. Those in ASCII tell nothing.
        blocks = iter(lambda: file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES).rstrip(b"\n"), b"")
        if not (sample := next(filterfalse(bytes.isascii, blocks), None)):
            return "utf-8"
    from bs4 import UnicodeDammit

    # It would announce that it has replaced characters, though its text is never used.
    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)
    return UnicodeDammit(sample, user_encodings=["utf-8", "cp1252"]).original_encoding


@contextmanager
def library_errors(path: object, kind: str, advice: str) -> Iterator[None]:
    """Report any failure to read a file as bad input. Each layer of a library raises its own types."""
    try:
        yield
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
    except Exception as error:
        reason = str(error).partition("\n")[0][:200] or "it is damaged or locked"
        reason = "it is nested too deeply" if isinstance(error, RecursionError) else reason
        raise InputError(f"Cannot read {path} as {kind} ({reason}). {advice}") from error


def tidy_text(text: str) -> str:
    """The same text, whichever line ends and invisible padding it was saved with."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ").replace("\0", "").strip()
