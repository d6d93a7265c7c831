"""Read a web page as Markdown."""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from bs4 import BeautifulSoup, Tag, XMLParsedAsHTMLWarning
from bs4.element import NavigableString
from markdownify import MarkdownConverter
from soupsieve import SelectorSyntaxError

from ..tables.text import MAX_CELL_CHARACTERS, MAX_COLUMNS, check_limit, read_text, tidy_text
from . import markdown
from .markdown import FRACTION, ICON_POINTS, INDEX, INDEX_AND_POWER, NAMELESS, POWER, ROOT, gap

_LIST_STYLE = re.compile(
    r"list-style(?:-type)?\s*:[^;]{0,40}?(decimal|(?:lower|upper)-(?:alpha|latin|roman))"
)
_STRUCK = re.compile(r"text-decoration(?:-line)?\s*:[^;]{0,60}?line-through")
_SYMBOL_FAMILY = re.compile(r"""font-family\s*:\s*["']?(symbol\b|w[ei]\w+dings[ 23]*)""")
_ADDED_TEXT = re.compile(r"""(?<![\w-])content\s*:\s*(["'])((?:(?!\1).){1,80})\1\s*(?:[;!]|$)""")
_ICON_CLASS = re.compile(r"icon|check|tick|cross|\b(fa|bi|yes)\b")
_STYLES_READ = (_LIST_STYLE, _STRUCK, _SYMBOL_FAMILY, _ADDED_TEXT)
_MOST_STYLE_RULES, _MOST_STYLE_BYTES = 200, 2_000_000
_MATH_FORMS = {"mfrac": FRACTION, "msup": POWER, "msub": INDEX, "msubsup": INDEX_AND_POWER, "mroot": ROOT}
_MATH_ROWS = ("math", "mrow", "mstyle", "mpadded", "semantics", "mspace", "mi", "mn", "mo", "mtext")
_POINTS_A_PIXEL = 0.75


class _Converter(MarkdownConverter):
    def convert_sup(self, el: Tag, text: str, parent_tags: set[str]) -> str:  # pyright: ignore
        return markdown.raised(text)

    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        marker = f"{el.get('marker', '-')} "
        indented = re.sub(r"\n(?=.)", "\n" + " " * len(marker), text.strip())
        return f"{marker}{indented}\n" if indented else "\n"


def read_html(path: Path) -> str:
    # XHTML is read as a browser would read it, which bs4 would warn of.
    warnings.filterwarnings("ignore", category=XMLParsedAsHTMLWarning)
    # Unlike the built-in parser, lxml closes the <li> and <p> tags that pages leave open.
    page = BeautifulSoup(tidy_text(read_text(path)), "lxml")
    for element in page.select("head > title, nav, noscript, template, annotation, annotation-xml"):
        element.extract()
    for box in page.select("input[type=checkbox i], input[type=radio i]"):
        _show(box, markdown.check_box(box.has_attr("checked")) + " ")
    for equation in page.find_all("math"):
        _show(equation, _equation(equation))
    _apply_styles(page, path)
    _write_pictures(page)
    for numbered in page.find_all("ol"):
        _number_items(numbered)
    copied = 0
    for table in page.find_all("table"):
        copied = _unmerge_cells(page, table, path, copied)
    converter = _Converter(
        heading_style="atx",
        strip=["a", "s", "del"],
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
        wrap=True,
        wrap_width=None,
    )
    return re.sub(r"\n{3,}", "\n\n", converter.convert_soup(page))


def _show(element: Tag, text: str) -> None:
    """Put text in an element's place. `replace_with` would search all its siblings each time."""
    element.string = text
    if element.name != "td":
        element.name, element.attrs = "span", {}


def _equation(element: Tag) -> str:
    parts = [_equation(child) for child in element.find_all(recursive=False)]
    if element.name in _MATH_ROWS:
        return "".join(parts) or element.get_text().strip()
    if element.name == "mfenced":
        return f"{element.get('open', '(')}{', '.join(parts)}{element.get('close', ')')}"
    if element.name == "msqrt":
        return markdown.equation(ROOT, ["".join(parts), "2"])
    return markdown.equation(_MATH_FORMS.get(element.name, ""), parts)


def _styled(page: BeautifulSoup, path: Path) -> Iterator[tuple[Tag, str, str]]:
    """Each element that a rule of CSS applies to, the rule, and "before" or "after" if it adds text."""
    sheets = [sheet.string or "" for sheet in page.find_all("style")]
    # A page that a browser saved has its style sheets in a folder beside it. Nothing is fetched.
    for link in page.select("link[rel~=stylesheet i][href]"):
        with suppress(OSError, ValueError):
            sheet = (path.parent / unquote(str(link["href"]).partition("?")[0])).resolve()
            is_beside = sheet.is_relative_to(path.parent.resolve()) and sheet.is_file()
            if is_beside and sheet.stat().st_size + sum(map(len, sheets)) <= _MOST_STYLE_BYTES:
                sheets.append(sheet.read_text("utf-8", errors="replace"))
    css = re.sub(r"(?s)/\*.*?(?:\*/|\Z)|<!--", "", "".join(sheets))
    rules = [rule.split("{")[-2:] for rule in css.split("}") if "{" in rule]
    classes = {name for element in page.find_all(class_=True) for name in element["class"]}
    used = [
        (selector, style)
        for selectors, style in rules
        if any(pattern.search(style.lower()) for pattern in _STYLES_READ)
        for selector in re.split(r",(?![^(]{0,200}\))", selectors.rpartition(";")[2])
        if ":not" in selector or classes.issuperset(re.findall(r"\.([\w-]+)", selector))
    ]
    check_limit(path, len(used), _MOST_STYLE_RULES, "rules of style that change its text")
    for selector, style in used:
        selector, side, *_ = (*re.split(r"::?(before|after)\s*$", selector), "")
        with suppress(SelectorSyntaxError, NotImplementedError):
            yield from ((element, style, side) for element in page.select(selector))
    yield from ((element, str(element["style"]), "") for element in page.find_all(style=True))


def _apply_styles(page: BeautifulSoup, path: Path) -> None:
    """Write out what styles say: list numbers, struck text, symbols and added text. Later rules win."""
    struck = {id(element) for element in page.find_all(["s", "del", "strike"])}
    fonts = {id(element): str(element["face"]) for element in page.find_all("font", face=True)}
    added: dict[tuple[int, str], tuple[Tag, str]] = {}
    for element, style, side in list(_styled(page, path)):
        if side:
            if match := _ADDED_TEXT.search(style):
                text = re.sub(r"\\([0-9a-fA-F]{1,5}) ?", lambda code: chr(int(code[1], 16)), match[2])
                added[id(element), side] = element, text
            continue
        if _STRUCK.search(style.lower()):
            struck.add(id(element))
        if match := _SYMBOL_FAMILY.search(style.lower()):
            fonts[id(element)] = match[1]
        if (match := _LIST_STYLE.search(style.lower())) and element.name in ("ol", "ul", "li"):
            kind = "1" if match[1] == "decimal" else "i" if "roman" in match[1] else "a"
            element["type"] = kind.upper() if "upper" in match[1] else kind
            element.name = "ol" if element.name == "ul" else element.name
    for (_, side), (element, text) in added.items():
        # An icon font's sign beside words only adorns them.
        if not NAMELESS.search(text) or _is_alone_in_cell(element):
            element.insert(0 if side == "before" else len(element), text)
    for piece in page.find_all(string=True) if struck or fonts else ():
        if type(piece) is NavigableString:
            around = [id(parent) for parent in piece.parents]
            text = markdown.symbols(piece, next((fonts[parent] for parent in around if parent in fonts), ""))
            text = text if struck.isdisjoint(around) else markdown.struck(text)
            if text != piece:
                piece.replace_with(text)


def _write_pictures(page: BeautifulSoup) -> None:
    """An icon becomes its description. Any other picture may hold rules, and leaves a mark."""
    first_text = (page.body or page).find(string=re.compile(r"\S"))
    above_text = {id(element) for element in first_text.find_all_previous()} if first_text else set()
    for picture in page.find_all(["img", "svg", "canvas", "object", "embed", "iframe"]):
        is_alone, label = _is_alone_in_cell(picture), _label(picture)
        height = _integer(picture, "height", 1000) * _POINTS_A_PIXEL
        if label and (height <= ICON_POINTS or (is_alone and not picture.has_attr("height"))):
            _show(picture, f" {label} ")
        else:
            is_plain_drawing = picture.name == "svg" and not picture.find("text")
            # Editors give every picture an empty description, so that alone does not make it an ornament.
            adorns = (picture.get("alt") == "" and height <= ICON_POINTS) or is_plain_drawing or height <= 1
            is_named_logo = "logo" in f"{label} {picture.get('src')}".lower()
            is_logo = is_named_logo or markdown.is_letterhead(id(picture) not in above_text, height)
            _show(picture, "" if (adorns or is_logo) and not is_alone else gap("a picture"))
    # An empty element may be an icon that a style sheet draws.
    for icon in page.find_all(["i", "span", "td"]):
        is_named = _ICON_CLASS.search(" ".join(icon.get_attribute_list("class")))
        if (is_named or _label(icon)) and not NAMELESS.sub("", icon.get_text()).strip():
            _show(icon, _label(icon) or (gap("a picture") if _is_alone_in_cell(icon) else ""))


def _label(element: Tag) -> str:
    title = element.find("title", recursive=False)
    said = (element.get(name) for name in ("alt", "aria-label", "title"))
    return str(next(filter(None, said), title.get_text() if title else "")).strip()


def _is_alone_in_cell(element: Tag) -> bool:
    cell = element if element.name == "td" else element.find_parent("td")
    texts = (text for text in cell.descendants if type(text) is NavigableString) if cell else ()
    has_words = any(NAMELESS.sub("", text).strip() and not text.find_parent("svg") for text in texts)
    return bool(cell) and not has_words


def _number_items(numbered: Tag) -> None:
    """Give each item the number or letter that a browser shows, since other clauses refer to it."""
    items = numbered.find_all("li", recursive=False)
    step = -1 if numbered.has_attr("reversed") else 1
    number = _integer(numbered, "start", len(items) if step < 0 else 1)
    for item in items:
        number = _integer(item, "value", number)
        item["marker"] = markdown.counter(number, str(item.get("type") or numbered.get("type"))) + "."
        number += step


def _unmerge_cells(page: BeautifulSoup, table: Tag, path: Path, copied: int) -> int:
    """Repeat a merged cell wherever it reaches, so that each row can be read alone.

    `copied` counts the characters repeated so far, and is returned with this table's added.
    """
    groups = [table, *table.find_all(["thead", "tbody", "tfoot"], recursive=False)]
    for rows in (group.find_all("tr", recursive=False) for group in groups):
        reaching: list[dict[int, str]] = [{} for _ in rows]
        for index, row in enumerate(rows):
            own = row.find_all(["td", "th"], recursive=False)
            cells: dict[int, Tag | str] = dict(reaching[index])
            left = 0
            for cell in own:
                while left in cells:
                    left += 1
                width = min(max(_integer(cell, "colspan", 1), 1), MAX_COLUMNS)
                height = _integer(cell, "rowspan", 1) or len(rows)
                # A cell that has a row to itself is a title, and not a value for each column.
                if height > 1 or (width > 1 and len(own) + len(reaching[index]) > 1):
                    text, below = cell.get_text(" ", strip=True), reaching[index + 1 : index + max(height, 1)]
                    copied += (len(text) + 1) * (width * (len(below) + 1) - 1)
                    check_limit(path, copied, MAX_CELL_CHARACTERS, "or more characters")
                    for covered in (cells, *below):
                        covered.update(dict.fromkeys(range(left, left + width), text))
                    cell.attrs = {}
                cells[left] = cell
            if len(cells) > len(own):
                for cell in (cells.get(column, "") for column in range(max(cells) + 1)):
                    row.append(cell if isinstance(cell, Tag) else page.new_tag("td", string=cell))
    return copied


def _integer(element: Tag, attribute: str, default: int) -> int:
    match = re.match(r"\s*(-?[0-9]{1,9})", str(element.get(attribute, "")))
    return int(match[1]) if match else default
