"""Writes the page of a review."""

from collections.abc import Sequence
from pathlib import Path

from ...pages import render_page
from ...support import write_text
from .. import _words
from .._review import Review
from ..findings import HEADINGS, OPEN_READINGS
from ..repair import Repair
from ._cases import pack_cases
from ._code import code_parts
from ._document import document_blocks

_TEMPLATE = Path(__file__).with_name("templates") / "review.html"


def write_review(review: Review, path: str | Path, repairs: Sequence[Repair] = ()) -> Path:
    """Write a review as one HTML file that needs no network. It holds the facts of the cases.

    Args:
        review: From `review_policy`.
        path: The file to write, or to replace.
        repairs: From `propose_repairs`, to be shown with their diffs.

    Example:
        >>> write_review(review_policy("grant.policy", cases="decided.csv"), "review.html")
    """
    outline, path = review.outline, Path(path).expanduser()
    heads = set(outline.heads.values()) - {0}
    page = render_page(
        _TEMPLATE,
        scripts=["reading.js", "cases.js"],
        review=review,
        name=Path(review.policy.name).name,
        headings=HEADINGS,
        open_readings=OPEN_READINGS,
        blocks=document_blocks(review.coverage) if review.coverage else None,
        code=code_parts(review),
        pack=pack_cases(review),
        rules={"heads": outline.heads, "quotes": {head: outline.rule_at(head).quote for head in heads}},
        repairs=repairs,
        words=_words,
    )
    write_text(path, page.encode(errors="replace").decode())
    return path
