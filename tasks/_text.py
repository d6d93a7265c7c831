"""Turn users' files into text: UTF-8, UTF-16 as Notepad saves it, or Windows-1252 as Excel does."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import filterfalse
from pathlib import Path

from ..support import InputError

_BLOCK_BYTES = 1 << 20
_SAVE_AS_TEXT = "Save it as UTF-8."


def read_text(path: Path) -> str:
    return "".join(read_lines(path))


def read_lines(path: Path, newline: str | None = None) -> Iterator[str]:
    """The lines of a file that may be too large to hold."""
    with (
        library_errors(path, "text", _SAVE_AS_TEXT),
        path.open(encoding=_encoding(path), newline=newline) as file,
    ):
        first = file.readline()
        if "\0" in first:
            raise UnicodeError("it holds binary data")
        yield first.removeprefix("\ufeff")
        yield from file


def _encoding(path: Path) -> str | None:
    with path.open("rb") as file:
        # Blocks end at a line's end, so that no character is cut. Those in ASCII tell nothing.
        blocks = iter(lambda: file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES).rstrip(b"\n"), b"")
        sample = next(filterfalse(bytes.isascii, blocks), None)
    if sample is None:
        return "utf-8"

    from bs4 import UnicodeDammit

    # It would announce that it has replaced characters, though its text is never used.
    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)
    return UnicodeDammit(sample, user_encodings=["utf-8", "cp1252"]).original_encoding


@contextmanager
def library_errors(path: Path, kind: str, advice: str) -> Iterator[None]:
    """Report any failure to read a file as bad input. Each layer of a library raises its own types."""
    try:
        yield
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
    except Exception as error:
        reason = str(error).partition("\n")[0][:200] or "it is damaged or locked"
        raise InputError(f"Cannot read {path} as {kind} ({reason}). {advice}") from error


def tidy_text(text: str) -> str:
    """The same text, whichever line ends and invisible padding it was saved with."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ").replace("\0", "").strip()
