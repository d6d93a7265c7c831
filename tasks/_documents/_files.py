"""Choose a document's reader by its suffix, and keep it within the limits."""

from collections.abc import Callable
from pathlib import Path

from ...support import InputError
from ...tables.text import (
    MAX_CELL_CHARACTERS,
    MAX_DOCUMENT_BYTES,
    MAX_OFFICE_BYTES,
    check_file,
    check_limit,
    read_text,
    tidy_text,
)

HTML_SUFFIXES = (".html", ".htm", ".xhtml")
_WORD_SUFFIXES = (".docx",)
_UNREAD_SUFFIXES = (".doc", ".docm", ".odt", ".rtf", ".pages")


def read_document(path: str | Path, *, keep_lines: bool = False) -> str:
    """The text of a policy file.

    HTML, PDF and Word become Markdown, which keeps their headings, lists, clause numbers and tables.

    Args:
        path: A text, Markdown, HTML, PDF or Word (.docx) file.
        keep_lines: Whether to keep the empty lines at its start, so that line numbers are the file's own.

    Raises:
        InputError: The file is damaged, is too large, or is a scan without text.

    Example:
        >>> problem = Problem(document=read_document("policy.pdf"), question="Am I covered?")
    """
    return checked_document(path, _read_any_format, keep_lines=keep_lines)


def checked_document(path: str | Path, read: Callable[[Path], str], *, keep_lines: bool = False) -> str:
    """What `read` finds in a file, if the file and its text are within the limits."""
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    check_file(path, MAX_OFFICE_BYTES if suffix in (".pdf", *_WORD_SUFFIXES) else MAX_DOCUMENT_BYTES)
    if suffix in _UNREAD_SUFFIXES:
        raise InputError(f"{path} is a {path.suffix} file. Save it as .docx, PDF or plain text.")
    saved = read(path)
    text = tidy_text(saved)
    if not text:
        raise InputError(
            f"{path} holds no text. Give a file with the rules in it. If they are pictures of text, "
            "run text recognition (OCR) on them first."
        )
    check_limit(path, len(text), MAX_CELL_CHARACTERS, "characters")
    return "\n" * saved.removesuffix(saved.lstrip()).count("\n") + text if keep_lines else text


def _read_any_format(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix == ".pdf":
        from ._pdf import read_pdf

        return read_pdf(path)
    if suffix in _WORD_SUFFIXES:
        from ._word import read_word

        return read_word(path)
    if suffix in HTML_SUFFIXES:
        from ._html import read_html

        return read_html(path)
    return read_text(path)
