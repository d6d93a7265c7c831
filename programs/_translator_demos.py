"""Turn a problem written as commented code into a demonstration for each stage of translation."""

from ..logic import PART_HEADINGS, split_blocks
from ._layout import lay_out_code, lay_out_numbered, lay_out_text, write_numbered_code
from ._translation import CASE_STAGE, DOCUMENT_STAGE, lay_out_case

_PART_NAMES = {heading: name for name, heading in PART_HEADINGS.items()}


def translator_demos(listing: str, style: str, by_document: bool) -> dict[str, dict[str, str]]:
    """The demonstrations, by the name of their stage."""
    parts: dict[str, list[str]] = {}
    codes: list[str] = []
    sentences: list[str] = []
    for block in split_blocks(listing):
        if block.sentence in _PART_NAMES:
            sentences = parts.setdefault(_PART_NAMES[block.sentence], [])
        else:
            sentences.append(block.sentence)
            codes.append(block.code)
    if style == "rewrite":
        return {CASE_STAGE: {"nl": lay_out_text(parts), "code": lay_out_code(parts, codes)}}
    if not by_document:
        return {CASE_STAGE: {"nl": lay_out_numbered(parts), "code": write_numbered_code(codes)}}
    rules = parts.get("document", [])
    rule_codes, case_codes = codes[: len(rules)], codes[len(rules) :]
    return {
        DOCUMENT_STAGE: {
            "nl": lay_out_numbered({"document": rules}),
            "code": write_numbered_code(rule_codes),
        },
        CASE_STAGE: {
            "nl": lay_out_case(parts, "\n".join(rule_codes)),
            "code": write_numbered_code(case_codes),
        },
    }
