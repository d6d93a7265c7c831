"""Small prompts that reword one sentence, or one piece of code."""

import re
from collections.abc import Mapping
from typing import Any

import dspy

from ..signatures import PlainAdapter, SplitStatements
from ..tasks import Task
from ._layout import bare_code
from ._stage import Stage
from ._translation import translation_cap

_LIST_MARKER = re.compile(r"^\s*(?:[-*•]|\d{1,2}[.)])\s+")
_ATOMIC_EXAMPLES = {
    "The stoat has six marbles, lends a map to the heron, and does not visit the badger.": (
        "The stoat has six marbles.\nThe stoat lends a map to the heron.\n"
        "The stoat does not visit the badger."
    ),
    "Members who are over 60 swim free on weekdays.": (
        "Some members swim free.\nThose members must be over 60.\nThe free swims are on weekdays."
    ),
    "Q: Do you own a boat? A: No": "I do not own a boat.",
    "I'm 34 and moved to Eastwick with my sister last spring.": (
        "I am 34.\nI moved to Eastwick.\nMy sister moved with me.\nI moved last spring."
    ),
}


class Rewriter(dspy.Module):
    """Gives the `lines` of its reply, without list markers, repeats or a line cut short.

    Args:
        signature: It has one input and one output.
        examples: Each input with its output, as demonstrations.
        model: By default, the one that DSPy is configured with.

    Example:
        >>> Rewriter(SplitStatements, {})("I am 34 and live in Eastwick.").lines
        ['I am 34.', 'I live in Eastwick.']
    """

    def __init__(
        self, signature: type[dspy.Signature], examples: Mapping[str, str], model: Any = None
    ) -> None:
        super().__init__()
        demos = [dict(zip(signature.fields, example, strict=True)) for example in examples.items()]
        self.rewrite = Stage(signature, PlainAdapter(Task()), demos, translates=True)
        self.rewrite.lm = model

    def forward(self, text: str) -> dspy.Prediction:
        inputs = dict.fromkeys(self.rewrite.signature.input_fields, text)
        result = self.rewrite(**inputs, config={"max_tokens": translation_cap(text, "rewrite")})
        lines = [_LIST_MARKER.sub("", line).strip() for line in bare_code(result.reply).splitlines()]
        if result.status == "truncated":
            lines = lines[:-1]
        return dspy.Prediction(lines=list(dict.fromkeys(filter(None, lines))))


def atomizer(model: Any = None) -> Rewriter:
    """Splits a sentence into atomic statements."""
    return Rewriter(SplitStatements, _ATOMIC_EXAMPLES, model)
