"""Read a Word document as Markdown, as it would look with its tracked changes accepted."""

import re
from collections.abc import Iterator
from pathlib import Path

import docx
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import parse_xml

from ...tables.text import (
    MAX_CELL_CHARACTERS,
    MAX_COLUMNS,
    MAX_WORD_XML_BYTES,
    check_limit,
    check_unpacked,
    library_errors,
)
from ._markdown import write_raised, write_rows
from ._word_lists import Element, ListNumbers, Styles, W, setting

_UNSHOWN = {
    *(W + name for name in ("del", "moveFrom", "pPr", "rPr", "sdtPr", "instrText")),
    # A second copy of a text box, for old versions of Word.
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
}
_CHARACTERS = {W + "tab": " ", W + "br": "\n", W + "cr": "\n", W + "noBreakHyphen": "-"}
_NOTES = {"footnote": RELATIONSHIP_TYPE.FOOTNOTES, "endnote": RELATIONSHIP_TYPE.ENDNOTES}


def read_word(path: Path) -> str:
    with library_errors(path, "a Word document", "Remove any password, and save it again as .docx."):
        check_unpacked(path, lambda part: MAX_WORD_XML_BYTES if part.endswith(".xml") else None)
        return _WordReader(path).read()


class _WordReader:
    def __init__(self, path: Path) -> None:
        self._path = path
        document = docx.Document(str(path))
        self._body = document.element.body
        related = {
            link.reltype: link.target_part for link in document.part.rels.values() if not link.is_external
        }
        wanted = (RELATIONSHIP_TYPE.NUMBERING, *_NOTES.values())
        parts = {kind: parse_xml(related[kind].blob) for kind in wanted if kind in related}
        self._styles = Styles(document.styles.element)
        self._numbers = ListNumbers(parts.get(RELATIONSHIP_TYPE.NUMBERING), self._styles)
        self._notes = {
            (f"{W}{name}Reference", note.get(W + "id")): note
            for name, kind in _NOTES.items()
            for note in parts.get(kind, ())
        }
        self._cited: list[Element] = []
        self._table_characters = 0

    def read(self) -> str:
        text = self._blocks(self._body)
        notes = [f"^{number} {self._blocks(note)}" for number, note in enumerate(list(self._cited), 1)]
        return "\n\n".join([text, *notes])

    def _blocks(self, parent: Element) -> str:
        pieces, was_item = [], False
        for block in _within(parent, "p", "tbl"):
            text, is_item = self._paragraph(block) if block.tag == W + "p" else (self._table(block), False)
            if text:
                pieces += ["\n" if is_item and was_item else "\n\n", text]
                was_item = is_item
        return "".join(pieces).strip()

    def _paragraph(self, paragraph: Element) -> tuple[str, bool]:
        """Its text, and whether it is an item of a list."""
        text = re.sub(r"\^(\w+)\0\^", r"^\1", self._text(paragraph)).replace("\0", "").strip()
        if not text and paragraph.find(f"{W}pPr/{W}rPr/{W}del") is not None:
            return "", False
        depth, marker = self._numbers.next_marker(paragraph)
        if not text:
            return "", False
        text = f"{marker} {text}".strip()
        outline = int(self._styles.inherited(paragraph, "pPr/outlineLvl") or 9)
        if outline < 6:
            return f"{'#' * (outline + 1)} {text}", False
        indent = "   " * depth
        return (indent + text.replace("\n", f"\n{indent}   "), True) if marker else (text, False)

    def _text(self, element: Element) -> str:
        if element.tag in _UNSHOWN or _is_on(element, "vanish"):
            return ""
        if element.tag == W + "txbxContent":
            return f"\n\n{self._blocks(element)}\n\n"
        if (note := self._notes.pop((element.tag, element.get(W + "id")), None)) is not None:
            self._cited.append(note)
            return f"^{len(self._cited)}"
        if isinstance(element.tag, str) and element.tag.endswith("}t"):
            return element.text or ""
        text = _CHARACTERS.get(element.tag) or "".join(map(self._text, element))
        if element.tag != W + "r" or not text.strip():
            return text
        if self._styles.inherited(element, "rPr/vertAlign") == "superscript" and text[0] != "^":
            # Word may cut raised text into several runs. The NUL lets `_paragraph` join them again.
            return write_raised(text) + "\0"
        return f"~~{text}~~" if _is_on(element, "strike") else text

    def _table(self, table: Element) -> str:
        """A merged cell is repeated wherever it reaches, so that each row can be read alone."""
        rows: list[list[str]] = []
        for row in _within(table, "tr"):
            if row.find(f"{W}trPr/{W}del") is not None:
                continue
            cells, above = [""] * _columns(row, "trPr/gridBefore", 0), rows[-1] if rows else []
            own = list(_within(row, "tc"))
            for cell in own:
                continues = setting(cell, "tcPr/vMerge") in ("", "continue") and len(cells) < len(above)
                text = above[len(cells)] if continues else self._blocks(cell)
                width = _columns(cell, "tcPr/gridSpan", 1)
                cells += [text] + [text if len(own) > 1 else ""] * (width - 1)
                self._table_characters += (len(text) + 1) * (width if len(own) > 1 else 1)
                check_limit(self._path, self._table_characters, MAX_CELL_CHARACTERS, "or more characters")
            rows.append(cells)
        if all(len(cells) <= 1 for cells in rows):  # A box around some text.
            return "\n\n".join(cell for cells in rows for cell in cells)
        return write_rows(rows)


def _within(parent: Element, *names: str) -> Iterator[Element]:
    """The nearest elements of these names, looking through wrappers such as content controls."""
    for child in parent:
        if child.tag in [W + name for name in names]:
            yield child
        elif child.tag not in _UNSHOWN:
            yield from _within(child, *names)


def _is_on(run: Element, effect: str) -> bool:
    return run.tag == W + "r" and setting(run, f"rPr/{effect}") in ("", "1", "true", "on")


def _columns(element: Element, path: str, default: int) -> int:
    return min(int(setting(element, path) or default), MAX_COLUMNS)
