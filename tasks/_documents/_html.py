"""Read a web page as Markdown."""

import re
from contextlib import suppress
from pathlib import Path

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter
from soupsieve import SelectorSyntaxError

from ...support import InputError
from ...tables.text import MAX_CELL_CHARACTERS, MAX_COLUMNS, check_limit, read_text, tidy_text
from ._markdown import write_counter, write_raised

_LIST_STYLE = re.compile(
    r"list-style(?:-type)?\s*:[^;]{0,40}?(decimal|(?:lower|upper)-(?:alpha|latin|roman))"
)
_MOST_STYLE_RULES = 50


class _Converter(MarkdownConverter):
    def convert_sup(self, el: Tag, text: str, parent_tags: set[str]) -> str:  # pyright: ignore
        return write_raised(text)

    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        marker = f"{el.get('marker', '-')} "
        return (
            marker + re.sub(r"\n(?=.)", "\n" + " " * len(marker), text.strip()) + "\n"
            if text.strip()
            else "\n"
        )


def read_html(path: Path) -> str:
    # Unlike the built-in parser, lxml closes the <li> and <p> tags that pages leave open.
    page = BeautifulSoup(tidy_text(read_text(path)), "lxml")
    for element in page.find_all(["title", "nav", "noscript", "template", "svg"]):
        element.extract()
    _apply_list_styles(page)
    for numbered in page.find_all("ol"):
        _number_items(numbered)
    copied = 0
    for table in page.find_all("table"):
        copied = _unmerge_cells(page, table, path, copied)
    converter = _Converter(
        heading_style="atx",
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


def _apply_list_styles(page: BeautifulSoup) -> None:
    """Copy the page's own CSS for list numbers into `type` attributes. Later rules win."""
    css = "".join(sheet.string or "" for sheet in page.find_all("style"))
    rules = [rule.split("{")[-2:] for rule in css.split("}") if "{" in rule and _LIST_STYLE.search(rule)]
    styled = []
    for selector, style in rules[:_MOST_STYLE_RULES]:
        with suppress(SelectorSyntaxError, NotImplementedError):
            styled += [(element, style) for element in page.select(selector)]
    styled += [(element, str(element["style"])) for element in page.find_all(["ol", "ul", "li"], style=True)]
    for element, style in styled:
        if match := _LIST_STYLE.search(style.lower()):
            kind = "1" if match[1] == "decimal" else "i" if "roman" in match[1] else "a"
            element["type"] = kind.upper() if "upper" in match[1] else kind
            element.name = "ol" if element.name == "ul" else element.name


def _number_items(numbered: Tag) -> None:
    """Give each item the number or letter that a browser shows, since other clauses refer to it."""
    items = numbered.find_all("li", recursive=False)
    step = -1 if numbered.has_attr("reversed") else 1
    number = _integer(numbered, "start", len(items) if step < 0 else 1)
    for item in items:
        number = _integer(item, "value", number)
        item["marker"] = write_counter(number, str(item.get("type") or numbered.get("type"))) + "."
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
