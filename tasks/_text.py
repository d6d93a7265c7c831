"""Turn users' files into text: UTF-8, UTF-16 as Notepad saves it, or Windows-1252 as Excel does."""

from collections.abc import Iterator
from itertools import filterfalse
from pathlib import Path

from ..support import InputError

_BLOCK_BYTES = 1 << 20


def read_text(path: Path, *, is_html: bool = False) -> str:
    """The whole file. A web page may name another encoding of its own."""
    try:
        return _decode(path.read_bytes(), path, is_html)[0]
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error


def read_lines(path: Path, newline: str | None = None) -> Iterator[str]:
    """The lines of a file that may be too large to hold."""
    try:
        with path.open("rb") as file:
            blocks = iter(lambda: file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES).rstrip(b"\n"), b"")
            # Blocks of ASCII read the same in every encoding, so they say nothing about it.
            sample = next(filterfalse(bytes.isascii, blocks), None)
        with path.open(encoding=_decode(sample, path)[1] if sample else "ascii", newline=newline) as file:
            yield file.readline().removeprefix("\ufeff")
            yield from file
    except UnicodeError as error:
        raise _not_text(path) from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error


def _decode(data: bytes, path: Path, is_html: bool = False) -> tuple[str, str | None]:
    from bs4 import UnicodeDammit

    read = UnicodeDammit(data, is_html=is_html, user_encodings=["utf-8"] if is_html else ["utf-8", "cp1252"])
    if read.unicode_markup is None or read.contains_replacement_characters or "\0" in read.unicode_markup:
        raise _not_text(path)
    return read.unicode_markup, read.original_encoding


def _not_text(path: Path) -> InputError:
    return InputError(f"{path} is not text in a known encoding. Save it as UTF-8.")


def tidy_text(text: str) -> str:
    """The same text, whichever line ends and invisible padding it was saved with."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ").replace("\0", "").strip()
