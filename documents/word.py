"""Read a Word document as Markdown, as it would look with its tracked changes accepted."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import docx
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import parse_xml

from ..tables.text import MAX_CELL_CHARACTERS, MAX_COLUMNS, check_limit, check_unpacked
from . import markdown
from .markdown import FRACTION, ICON_POINTS, INDEX, INDEX_AND_POWER, POWER, ROOT, gap

Element: TypeAlias = Any  # lxml has no type annotations.

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_COUNTER_STYLES = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}
_LEVELS = 9
_ON = ("", "1", "true", "on")
_MOST_PARENT_STYLES = 20
_UNSHOWN = {
    *(W + name for name in ("del", "moveFrom", "pPr", "rPr", "sdtPr")),
    # A second copy of a text box, for old versions of Word.
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
}
_CHARACTERS = {W + "tab": " ", W + "br": "\n", W + "cr": "\n", W + "noBreakHyphen": "-"}
_NOTES = {"footnote": RELATIONSHIP_TYPE.FOOTNOTES, "endnote": RELATIONSHIP_TYPE.ENDNOTES}
_MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
_MATH_FORMS = {"f": FRACTION, "sSup": POWER, "sSub": INDEX, "sSubSup": INDEX_AND_POWER}
_MATH_ROWS = ("oMathPara", "oMath", "r", "e", "num", "den", "sup", "sub", "deg", "fName", "box", "borderBox")
_PICTURES = (W + "drawing", W + "pict")
_EMBEDDED = {W + "object": "an embedded equation or object", W + "altChunk": "an embedded file"}
_UNITS_A_POINT = 12_700
_MAX_XML_BYTES = 20_000_000


def read_word(path: Path) -> str:
    check_unpacked(path, lambda part: _MAX_XML_BYTES if part.endswith(".xml") else None)
    return _WordReader(path).read()


class _WordReader:
    def __init__(self, path: Path) -> None:
        self._path = path
        document = docx.Document(str(path))
        self._body = document.element.body
        wanted = (RELATIONSHIP_TYPE.NUMBERING, *_NOTES.values())
        links = [link for link in document.part.rels.values() if not link.is_external]
        parts = {link.reltype: parse_xml(link.target_part.blob) for link in links if link.reltype in wanted}
        self._styles = _by_id(document.styles.element, "style", "styleId")
        self._numbers = _ListNumbers(parts.get(RELATIONSHIP_TYPE.NUMBERING), self._styles)
        self._notes = {
            (f"{W}{name}Reference", note.get(W + "id")): note
            for name, kind in _NOTES.items()
            for note in parts.get(kind, ())
        }
        self._cited: list[Element] = []
        self._table_characters = 0
        self._has_text = False

    def read(self) -> str:
        text = self._blocks(self._body)
        notes = [f"^{number} {self._blocks(note)}" for number, note in enumerate(list(self._cited), 1)]
        return "\n\n".join([text, *notes])

    def _blocks(self, parent: Element) -> str:
        pieces, was_item = [], False
        for block in _within(parent, "p", "tbl", "altChunk"):
            text, is_item = (self._table(block), False) if block.tag == W + "tbl" else self._paragraph(block)
            if text:
                pieces += ["\n" if is_item and was_item else "\n\n", text]
                was_item = is_item
        return "".join(pieces).strip()

    def _paragraph(self, paragraph: Element) -> tuple[str, bool]:
        """Its text, and whether it is an item of a list."""
        text = re.sub(r"\^(\w+)\0\^", r"^\1", self._text(paragraph)).replace("\0", "").strip()
        if not text and _setting(paragraph, "pPr/rPr/del") is not None:
            return "", False
        depth, marker = self._numbers.next_marker(paragraph)
        if not text:
            return "", False
        text = f"{marker} {text}".strip()
        outline = int(_inherited(self._styles, paragraph, "pPr/outlineLvl") or 9)
        if outline < 6:
            return f"{'#' * (outline + 1)} {text}", False
        indent = "   " * depth
        return (indent + text.replace("\n", f"\n{indent}   "), True) if marker else (text, False)

    def _text(self, element: Element) -> str:
        if element.tag in _UNSHOWN or (element.tag == W + "r" and _setting(element, "rPr/vanish") in _ON):
            return ""
        if element.tag == W + "txbxContent":
            return f"\n\n{self._blocks(element)}\n\n"
        if (note := self._notes.pop((element.tag, element.get(W + "id")), None)) is not None:
            self._cited.append(note)
            return f"^{len(self._cited)}"
        if not isinstance(element.tag, str):  # A comment in the XML.
            return ""
        if element.tag.endswith("}t"):
            self._has_text |= bool((element.text or "").strip())
            return element.text or ""
        if element.tag.startswith(_MATH):
            return self._equation(element)
        text = _sign(element) or "".join(map(self._text, element))
        if element.tag in _PICTURES and not text.strip():
            return self._picture(element)
        if element.tag != W + "r" or not text.strip():
            return text
        if (fonts := element.find(f"{W}rPr/{W}rFonts")) is not None and element.find(W + "t") is not None:
            text = markdown.symbols(text, fonts.get(W + "ascii", ""))
        if self._is_struck(element):
            return markdown.struck(text)
        if _inherited(self._styles, element, "rPr/vertAlign") == "superscript" and text[0] != "^":
            # Word may cut raised text into several runs. The NUL lets `_paragraph` join them again.
            return markdown.raised(text) + "\0"
        return text

    def _is_struck(self, run: Element) -> bool:
        """A run's own setting or style comes before its paragraph's style."""
        owners = (run, next(run.iterancestors(W + "p"), run))
        for effect in ("rPr/strike", "rPr/dstrike"):
            values = (_inherited(self._styles, owner, effect) for owner in owners)
            if next((value for value in values if value is not None), None) in _ON:
                return True
        return False

    def _equation(self, element: Element) -> str:
        name = element.tag.removeprefix(_MATH)
        parts = [self._text(child) for child in element if not str(child.tag).endswith("Pr")]
        if name in _MATH_ROWS:
            return markdown.struck("".join(parts)) if self._is_struck(element) else "".join(parts)
        if name == "d":
            signs = {"begChr": "(", "sepChr": "|", "endChr": ")"}
            for sign in element.iterfind(f"{_MATH}dPr/*"):
                signs[sign.tag.removeprefix(_MATH)] = sign.get(_MATH + "val", "")
            return signs["begChr"] + signs["sepChr"].join(parts) + signs["endChr"]
        if name == "rad":
            return markdown.equation(ROOT, [parts[-1], "".join(parts[:-1]) or "2"])
        if name in ("func", "eqArr"):
            return (" " if name == "func" else "; ").join(parts)
        return markdown.equation(_MATH_FORMS.get(name, ""), parts)

    def _picture(self, element: Element) -> str:
        """An icon becomes its description. Any other picture may hold rules, and leaves a mark."""
        size, about = element.find(".//{*}extent"), element.find(".//{*}docPr")
        height = math.inf if size is None else int(size.get("cy", 0)) / _UNITS_A_POINT
        label = "" if about is None else about.get("descr", "").strip()
        is_plain_shape = next(element.iter("{*}blip", "{*}imagedata", "{*}chart", "{*}relIds"), None) is None
        in_cell = next(element.iterancestors(W + "tc"), None) is not None
        if (is_plain_shape and not in_cell) or markdown.is_letterhead(self._has_text, height):
            return ""
        return f" {label} " if label and height <= ICON_POINTS else gap("a picture")

    def _table(self, table: Element) -> str:
        """A merged cell is repeated wherever it reaches, so that each row can be read alone."""
        rows: list[list[str]] = []
        for row in _within(table, "tr"):
            if _setting(row, "trPr/del") is not None:
                continue
            cells, above = [""] * _columns(row, "trPr/gridBefore", 0), rows[-1] if rows else []
            own = list(_within(row, "tc"))
            for cell in own:
                continues = _setting(cell, "tcPr/vMerge") in ("", "continue") and len(cells) < len(above)
                text = above[len(cells)] if continues else self._blocks(cell)
                width = _columns(cell, "tcPr/gridSpan", 1)
                cells += [text] + [text if len(own) > 1 else ""] * (width - 1)
                self._table_characters += (len(text) + 1) * (width if len(own) > 1 else 1)
                check_limit(self._path, self._table_characters, MAX_CELL_CHARACTERS, "or more characters")
            rows.append(cells)
        if all(len(cells) <= 1 for cells in rows):  # A box around some text.
            return "\n\n".join(cell for cells in rows for cell in cells)
        return markdown.table(rows)


def _sign(element: Element) -> str:
    """The text of an element that stands for one sign, or the mark for one that cannot be read."""
    if element.tag == W + "sym":
        code = int(element.get(W + "char", "F000"), 16)
        return markdown.symbols(chr(code), element.get(W + "font", ""))
    if element.tag == W + "checkBox":
        state = _setting(element, "checked")
        return markdown.check_box((_setting(element, "default") if state is None else state) in _ON)
    if element.tag == W + "ddList":
        entries = [entry.get(W + "val", "") for entry in element.findall(W + "listEntry")]
        return entries[int(_setting(element, "result") or 0)] if entries else ""
    if element.tag in (W + "instrText", W + "fldSimple"):
        # These two fields are drawn from their code, and have no saved result.
        field = re.match(r"\s*(EQ|SYMBOL)\b", element.get(W + "instr") or element.text or "", re.I)
        return gap("an equation or symbol") if field else ""
    return gap(_EMBEDDED[element.tag]) if element.tag in _EMBEDDED else _CHARACTERS.get(element.tag, "")


def _within(parent: Element, *names: str) -> Iterator[Element]:
    """The nearest elements of these names, looking through wrappers such as content controls."""
    for child in parent:
        if child.tag in [W + name for name in names]:
            yield child
        elif child.tag not in _UNSHOWN:
            yield from _within(child, *names)


def _columns(element: Element, path: str, default: int) -> int:
    return min(int(_setting(element, path) or default), MAX_COLUMNS)


def _setting(element: Element | None, path: str) -> str | None:
    """The value at a path such as "pPr/pStyle". It is "" for a setting that is given without one."""
    found = None if element is None else element.find(path, {None: W.strip("{}")})
    return None if found is None else found.get(W + "val", "")


def _by_id(parent: Element | None, name: str, attribute: str) -> dict[str, Element]:
    return {} if parent is None else {child.get(W + attribute): child for child in parent.findall(W + name)}


def _inherited(styles: dict[str, Element], element: Element, path: str) -> str | None:
    """A paragraph's or run's own setting, or else that of its style or of the style's parents."""
    for _ in range(_MOST_PARENT_STYLES):
        if (value := _setting(element, path)) is not None:
            return value
        parents = (_setting(element, link) for link in ("pPr/pStyle", "rPr/rStyle", "basedOn"))
        if (element := styles.get(next(filter(None, parents), ""))) is None:
            break
    return None


class _ListNumbers:
    """Counts the numbered paragraphs, given in order. The file holds only the rules for counting them."""

    def __init__(self, numbering: Element | None, styles: dict[str, Element]) -> None:
        self._styles = styles
        self._lists = _by_id(numbering, "num", "numId")
        self._definitions = _by_id(numbering, "abstractNum", "abstractNumId")
        # Lists that share a definition go on from each other's count, unless one overrides its start.
        self._counts: dict[str, dict[int, int]] = {}
        self._begun: set[tuple[str, int]] = set()

    def next_marker(self, paragraph: Element) -> tuple[int, str]:
        """How deep the paragraph is in its list, and its marker, such as "4.2", "(b)", "-" or ""."""
        list_id = _inherited(self._styles, paragraph, "pPr/numPr/numId") or ""
        definition_id = self._definition_of(list_id)
        levels = _by_id(self._definitions.get(definition_id), "lvl", "ilvl")
        overrides = _by_id(self._lists.get(list_id), "lvlOverride", "ilvl")
        for override in overrides.values():
            levels |= _by_id(override, "lvl", "ilvl")
        style = _setting(paragraph, "pPr/pStyle")
        of_style = (key for key, level in levels.items() if style and _setting(level, "pStyle") == style)
        key = _inherited(self._styles, paragraph, "pPr/numPr/ilvl") or next(of_style, "0")
        if key not in levels or not 0 <= (depth := int(key)) < _LEVELS:
            return 0, ""

        def start(at: int) -> int:
            overridden = _setting(overrides.get(str(at)), "startOverride")
            return int(overridden or _setting(levels.get(str(at)), "start") or 0)

        counts = self._counts.setdefault(definition_id, {})
        if (list_id, depth) not in self._begun and _setting(overrides.get(key), "startOverride"):
            counts.pop(depth, None)
        self._begun.add((list_id, depth))
        counts[depth] = counts.get(depth, start(depth) - 1) + 1
        for other in range(_LEVELS):
            if other < depth:
                counts.setdefault(other, start(other))
            elif other > depth and depth < int(_setting(levels.get(str(other)), "lvlRestart") or _LEVELS):
                counts.pop(other, None)

        def counter(placeholder: re.Match[str]) -> str:
            at = int(placeholder[1]) - 1
            is_all_digits = _setting(levels[key], "isLgl") is not None
            form = "" if is_all_digits else _setting(levels.get(str(at)), "numFmt")
            text = markdown.counter(counts.get(at, start(at)), _COUNTER_STYLES.get(form or "", "1"))
            if form in ("lowerLetter", "upperLetter") and text.isalpha():
                return text[-1] * ((counts.get(at, 1) + 25) // 26)  # After z, Word counts aa, bb, cc.
            return "" if form == "none" else text.zfill(2 if form == "decimalZero" else 1)

        if _setting(levels[key], "numFmt") == "bullet":
            return depth, "-"
        return depth, re.sub(r"%([1-9])", counter, (_setting(levels[key], "lvlText") or "")[:100]).strip()

    def _definition_of(self, list_id: str) -> str:
        """A definition may only point to a list style, whose own list has the real one."""
        own = _setting(self._lists.get(list_id), "abstractNumId") or ""
        style = self._styles.get(_setting(self._definitions.get(own), "numStyleLink") or "")
        return _setting(self._lists.get(_setting(style, "pPr/numPr/numId") or ""), "abstractNumId") or own
