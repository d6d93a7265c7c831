"""The one place that knows what earlier releases stored. Each function turns old JSON into today's.

The texts here are frozen: they are what those releases sent, whatever today's prompts say.
"""

import copy
import re
from typing import Any

Json = dict[str, Any]

_WRITTEN_FIGURE = re.compile(
    r"(?P<value>[+-]\d+\.\d)|(?P<low>[+-]?\d+\.\d) to (?P<high>(?P<sign>[+-]?)\d+\.\d)"
)
_LAYOUTS = {
    "aligned": "For each numbered sentence, write its number and its code, or pass if it needs none.",
    "rewrite": "Copy every sentence unchanged as a comment, and write its code under it.",
}
_GUIDANCE = {
    "policy": (
        "Use simple Python: snake_case variables for facts and if blocks for conditions, with no loops or "
        "functions. Set only the facts that are stated. Answer nothing."
    ),
    "logic": (
        "Write facts as predicates, rules as named implications, and preferences with >. Use one name for "
        "one relation throughout. Answer nothing."
    ),
    "case": (
        "Use the names of the inputs, and never guess a value. For the question, set the inputs that no "
        'sentence states to None, then write "question =" and the outcome that it asks about.'
    ),
}


def upgrade_program(state: Json) -> Json:
    """A saved program of version 1 or 2, as version 3."""
    if state["code_prompting"]["version"] >= 3:
        return state
    state = copy.deepcopy(state)
    about = state["code_prompting"]
    about["version"] = 3
    if about["program"] in ("text", "code", "checked"):
        # These prompts were chosen, scored and cached with the document in every turn.
        about["options"]["repeat_document"] = True
    if about["program"] in ("code", "checked"):
        _put_guidance_in_instructions(state, about)
    return state


def _put_guidance_in_instructions(state: Json, about: Json) -> None:
    """Version 2 added a translator's guidance to its instruction at each call. Version 1 stored both."""
    whole = about["task"]["dialect"]
    by_document = "translate_document" in state
    kinds = {"translate_document": whole, "translate": "case"} if by_document else {"translate": whole}
    for name, kind in kinds.items():
        added, signature = (
            f"{_LAYOUTS[about['options']['style']]} {_GUIDANCE[kind]}",
            state[name]["signature"],
        )
        if added not in signature["instructions"]:
            signature["instructions"] += f" {added}"


def upgrade_results(stored: Json) -> Json:
    """A run's results.json. Version 0.1 stored a table's differences and intervals only as text."""
    for table in stored.get("tables", ()):
        if "cells" not in table:
            table["cells"] = [list(map(_as_cell, row)) for row in table["rows"]]
    return stored


def _as_cell(cell: object) -> object:
    found = _WRITTEN_FIGURE.fullmatch(cell) if isinstance(cell, str) else None
    if not found:
        return cell
    if found["value"]:
        return {"value": float(found["value"]), "signed": True}
    return {"bounds": [float(found["low"]), float(found["high"])], "signed": bool(found["sign"])}
