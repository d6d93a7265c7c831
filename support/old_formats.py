"""The one place that knows what earlier releases stored. Each function turns old JSON into today's.

The texts here are frozen: they are what those releases sent, whatever today's prompts say.
"""

import copy
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any

from .errors import InputError
from .spellings import find_numbers, write_number
from .units import convert, unit_in_name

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
_POLICY_INSTRUCTIONS = (
    "Translate the document into a policy file that decides every case as the document does.",
    "Find the listed facts in the scenario. Most scenarios leave some of them out.",
)
_POLICY_DEMO_OPENING = "Document:\nResidents may book the village hall"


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
    if about["program"] == "policy":
        _upgrade_policy_prompts(state)
    return state


def _put_guidance_in_instructions(state: Json, about: Json) -> None:
    """Version 2 added a translator's guidance to its instruction at each call. Version 1 stored both."""
    whole = about["task"]["dialect"]
    by_document = "translate_document" in state
    kinds = {"translate_document": whole, "translate": "case"} if by_document else {"translate": whole}
    for name, kind in kinds.items():
        added = f"{_LAYOUTS[about['options']['style']]} {_GUIDANCE[kind]}"
        signature = state[name]["signature"]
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


def _upgrade_policy_prompts(state: Json) -> None:
    """Version 2 read a case into JSON. What was not compiled is emptied, so that the stage takes today's."""
    for stage in (state[name] for name in ("translate", "extract") if name in state):
        if stage["signature"]["instructions"] in _POLICY_INSTRUCTIONS:
            stage["signature"]["instructions"] = ""
        stage["demos"] = [
            d for d in stage["demos"] if not d.get("document", "").startswith(_POLICY_DEMO_OPENING)
        ]
    for demo in (demo for demo in state["extract"]["demos"] if isinstance(demo.get("facts"), str)):
        form, _, demo["scenario"] = demo["scenario"].removeprefix("Facts:\n").partition("\n\nScenario:\n")
        demo["form"], reply = form, demo["facts"]
        # A reply that was not JSON taught nothing, and a demonstration with no reply is not shown.
        demo["facts"] = None
        with suppress(ValueError):
            filled = json.loads(reply[reply.index("{") : reply.rindex("}") + 1])
            demo["facts"] = "\n".join(_form_as_code(form, filled)) or "pass"


def _form_as_code(form: str, filled: Json) -> Iterator[str]:
    for path, given in filled.items():
        if path == "question asked":
            yield f"question_asked = {None if given == 'another' else given!r}"
        entries = given if isinstance(given, list) else [given]
        for entry in (entry for entry in entries if isinstance(entry, dict) and "quote" in entry):
            quote, value = str(entry["quote"]), entry.get("value")
            if isinstance(given, list):
                code = f"{path} += {[] if value is None else [value]!r}"
            elif f"{path} (true if there is one" in form:
                code = f"{path} = {'{}' if value else None}"
            elif f"{path} (number" in form:
                code = f"{path} = {_converted(path, quote, value)}"
            else:
                code = f"{path} = {value!r}"
            yield f'# "{quote}"\n{code}'


def _converted(path: str, quote: str, value: object) -> str:
    """The model gave a number as it was stated, and code converted it. Now the model's code does."""
    numbers, unit = find_numbers(quote), unit_in_name(path.rpartition(".")[2])
    if len(numbers) == 1 and numbers[0].value is not None and unit:
        with suppress(InputError):
            factor = convert(Fraction(1), quote[numbers[0].end :].strip(" ."), unit)
            steps = {" * ": factor.numerator, " / ": factor.denominator}
            return write_number(numbers[0].value) + "".join(f"{op}{n}" for op, n in steps.items() if n > 1)
    return repr(value)
