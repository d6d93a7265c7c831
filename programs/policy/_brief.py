"""What a policy program tells its translator about a document."""

import json
from collections.abc import Mapping
from typing import Any

from ...tasks import Task, fingerprint
from ._writing import Brief

# The key of the questions that are asked about every document.
ANY_DOCUMENT = ""
_OUTCOME_TYPES = {"number": "a number", "date": "a date", "span": "a bool, or words of the document"}


def brief_for(document: str, options: Mapping[str, Any], task: Task) -> Brief:
    """The brief for one document, from a policy program's `options`."""
    known = options["questions"]
    questions = known.get(fingerprint(document)) or known[ANY_DOCUMENT]
    return Brief(questions, [_outcome_type(task) if questions else "", *options["notes"]], options["records"])


def _outcome_type(task: Task) -> str:
    if task.answers != "label":
        unit = f", in {task.unit}" if task.unit else ""
        return f"Each of them gives {_OUTCOME_TYPES[task.answers]}{unit}."
    if set(task.labels) <= set(task.truth.values()):
        return "Each of them gives a bool: True for yes."
    labels = [label for label in task.labels if label != task.truth.get("unknown")]
    return f"Each of them gives one of {json.dumps(labels, ensure_ascii=False)}."
