"""The demonstrations that the extractor starts with. Compiling adds others after them.

Without them, a small model quotes the form's questions instead of the scenario, and guesses unstated facts.
"""

import json
from collections.abc import Mapping

from ...policies import Type
from ._form import Blank, form_request

_BOOL, _NUMBER = Type("bool"), Type("float")


def extractor_demos() -> list[dict[str, str]]:
    hall = [
        Blank("length_hours", _NUMBER, "How long is the booking?"),
        Blank("is_resident", _BOOL, "Are you a resident?"),
        Blank("is_commercial", _BOOL, "Is it a commercial event?"),
    ]
    permit = [
        Blank("water", Type("literal", options=("lake", "canal", "other")), "Where will you fish?"),
        Blank("age", _NUMBER, "How old are you?"),
        Blank("has_permit", _BOOL, "Do you have a permit?"),
        Blank("was_fined", _BOOL, "Have you been fined?"),
    ]
    return [
        _demo(
            hall,
            "Our talk, which isn't commercial, needs the hall for 90 minutes.",
            {"length_hours": ("90 minutes", 90), "is_commercial": ("isn't commercial", False)},
        ),
        _demo(
            permit,
            "I paid £12 for a permit, and have never been fined. I want to fish off the pier.",
            {
                "water": ("off the pier", "other"),
                "has_permit": ("I paid £12 for a permit", True),
                "was_fined": ("never been fined", False),
            },
        ),
    ]


def _demo(blanks: list[Blank], scenario: str, stated: Mapping[str, tuple[str, object]]) -> dict[str, str]:
    quoted = {path: {"quote": quote, "value": value} for path, (quote, value) in stated.items()}
    form = {blank.path: quoted.get(blank.path) for blank in blanks}
    return {"scenario": form_request(blanks, (), scenario), "facts": json.dumps(form, separators=(",", ":"))}
