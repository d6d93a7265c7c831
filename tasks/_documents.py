"""Read a policy from a text, Markdown or HTML file."""

import re
from collections.abc import Callable
from pathlib import Path

from ..support import InputError
from ._limits import MAX_CELL_CHARACTERS, MAX_DOCUMENT_BYTES, check_file, check_limit
from ._text import read_text, tidy_text

HTML_SUFFIXES = (".html", ".htm", ".xhtml")
_OFFICE_SUFFIXES = (".pdf", ".doc", ".docx", ".odt", ".rtf", ".pages")


def read_document(path: str | Path) -> str:
    """The text of a policy file. HTML becomes Markdown, which keeps its headings, lists and tables."""
    return checked_document(path, _read_any_format)


def checked_document(path: str | Path, read: Callable[[Path], str]) -> str:
    """What `read` finds in a file, if the file and its text are within the limits."""
    path = Path(path).expanduser()
    check_file(path, MAX_DOCUMENT_BYTES)
    if path.suffix.lower() in _OFFICE_SUFFIXES:
        raise InputError(f"{path} is a {path.suffix} file. Save it as plain text or Markdown.")
    text = tidy_text(read(path))
    if not text:
        raise InputError(f"{path} holds no text. Give --document a file with the rules in it.")
    check_limit(path, len(text), MAX_CELL_CHARACTERS, "characters")
    return text


def _read_any_format(path: Path) -> str:
    text = read_text(path)
    return _html_as_markdown(tidy_text(text), path) if path.suffix.lower() in HTML_SUFFIXES else text


def _html_as_markdown(html: str, path: Path) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    # Unlike the built-in parser, lxml closes the <li> and <p> tags that pages leave open.
    page = BeautifulSoup(html, "lxml")
    for element in page.find_all(["title", "nav", "noscript", "template", "svg"]):
        element.extract()
    converter = MarkdownConverter(
        heading_style="atx",
        bullets="-",
        strip=["a", "img"],
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
        wrap=True,
        wrap_width=None,
    )
    try:
        return re.sub(r"\n{3,}", "\n\n", converter.convert_soup(page))
    except RecursionError:
        raise InputError(f"{path} nests its elements too deeply. Save it as plain text.") from None
