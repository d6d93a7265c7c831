"""Choose a document's reader by its suffix, and refuse a text that is too long or is not whole."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from ..support import InputError
from ..support.files import is_private, require_writable, write_text
from ..tables.rows import short_list
from ..tables.text import MAX_CELL_CHARACTERS, check_file, check_limit, library_errors, read_text, tidy_text
from .markdown import GAP, NAMELESS, gap

_CHARACTERS_QUOTED = 40
_MAX_TEXT_BYTES, _MAX_OFFICE_BYTES = 2_000_000, 50_000_000
# The formats that become Markdown: what each is called, and what to do if it cannot be read.
_CONVERTED = {
    ".pdf": ("a PDF", "Remove any password, or export it again."),
    ".docx": ("a Word document", "Remove any password, and save it again as .docx."),
    **dict.fromkeys((".html", ".htm", ".xhtml"), ("a web page", "Save it as plain text.")),
}
# Policies, catalogues of phrases and tables of cases, which may lie beside the documents.
_OTHER_SUFFIXES = (".policy", ".draft", ".po", ".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".parquet")
_UNREAD_SUFFIXES = (".doc", ".docm", ".odt", ".rtf", ".pages")


def read_document(path: str | Path, *, keep_lines: bool = False) -> str:
    """The text of a policy file.

    HTML, PDF and Word become Markdown, which keeps their headings, lists, clause numbers and tables.

    Args:
        path: A text, Markdown, HTML, PDF or Word (.docx) file.
        keep_lines: Whether to keep the empty lines at its start, so that line numbers are the file's own.

    Raises:
        InputError: The file is damaged, is too large, or has a part that cannot be carried into text, such
            as a picture. `save_document_text` is then the way to go on.
    """
    text = _marked_text(Path(path).expanduser(), keep_lines=keep_lines)
    if not (gaps := list(_gaps_in(text))):
        return text
    remedy = f"Replace each {gap('...')} mark with what the document says there, or delete it."
    if Path(path).suffix.lower() in _CONVERTED:
        saving = shlex.join(["code-prompting", "data", "--document", str(path), "--save-text", "rules.md"])
        remedy = f"Save the text with `{saving}`. {remedy} Then use rules.md as the document."
    raise InputError(f"{path} cannot be read whole: {short_list(gaps, '; ')}. {remedy}")


def save_document_text(path: str | Path, out: str | Path) -> list[str]:
    """Save a document's text, for a person to correct. Returns the parts that are marked as not read.

    Args:
        path: The document, as for `read_document`.
        out: A text file that does not exist yet.
    """
    path, out = Path(path).expanduser(), Path(out).expanduser()
    text = _marked_text(path, keep_lines=False)
    if out.suffix.lower() not in (".md", ".txt"):
        raise InputError(f"{out} would not be read as text. Give a name that ends in .md or .txt.")
    if out.exists():
        raise InputError(f"{out} exists, and may hold your corrections. Delete it, or choose another name.")
    require_writable(out)
    write_text(out, f"{text}\n", private=is_private(path))
    return list(_gaps_in(text))


def documents_in(path: str | Path) -> list[Path]:
    """The documents in a folder, by name, or else the one file that `path` names."""
    path = Path(path).expanduser()
    if not path.is_dir():
        return [path]
    # Word keeps a file whose name starts with ~ beside one that is open.
    files = [file for file in sorted(path.glob("[!.~]*")) if file.is_file()]
    if documents := [file for file in files if file.suffix.lower() not in _OTHER_SUFFIXES]:
        return documents
    raise InputError(f"There is no document in {path}. Name the documents, or the folder that holds them.")


def _marked_text(path: Path, *, keep_lines: bool) -> str:
    suffix = path.suffix.lower()
    check_file(path, _MAX_OFFICE_BYTES if suffix in (".pdf", ".docx") else _MAX_TEXT_BYTES)
    if suffix in _UNREAD_SUFFIXES:
        raise InputError(f"{path} is a {path.suffix} file. Save it as .docx, PDF or plain text.")
    saved = _converted(path, suffix) if suffix in _CONVERTED else read_text(path)
    text = tidy_text(saved)
    if not text:
        raise InputError(f"{path} holds no text. If it is a scan, run text recognition (OCR) on it first.")
    check_limit(path, len(text), MAX_CELL_CHARACTERS, "characters")
    return "\n" * saved.removesuffix(saved.lstrip()).count("\n") + text if keep_lines else text


def _converted(path: Path, suffix: str) -> str:
    if suffix == ".pdf":
        from .pdf import read_pdf as read
    elif suffix == ".docx":
        from .word import read_word as read
    else:
        from .html import read_html as read
    with library_errors(path, *_CONVERTED[suffix]):
        text = NAMELESS.sub(gap("a symbol from a special font"), read(path))
    # One struck passage may be stored in several pieces.
    return re.sub(r"~~( ?)~~", r"\1", text)


def _gaps_in(text: str) -> Iterator[str]:
    """What each mark stands for, and where a person will find that in the document."""
    tables, above = 0, ""
    for line in filter(str.strip, text.splitlines()):
        tables += line.startswith("|") and not above.startswith("|")
        for mark in GAP.finditer(line):
            before = line[: mark.start()] if mark.start() else above
            words = " ".join(GAP.sub("", before).replace("|", " ").split())[-_CHARACTERS_QUOTED:]
            table = f" in table {tables}" if line.startswith("|") else ""
            yield f"{mark[1]}{table}" + (f', after "{words}"' if words else "")
        above = line
