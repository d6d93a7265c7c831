"""The ablations of sections 5.2 and 5.3 of the paper. To add one, list it in `ABLATIONS`."""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from textwrap import dedent
from typing import Any

from ..logic import anonymize, randomize_code, remove_comments, split_blocks
from ..programs.layout import lay_out_text, problem_parts
from ..programs.studies import Rewriter, atomizer
from ..signatures import DescribeCode
from ..tasks import Problem

__all__ = ["ABLATIONS", "Ablation", "Case", "Translated"]

_VARIABLE = re.compile(
    r"""\s*(\w+) *= *(True|False|None|-?[\d.]+|"[^"\n]*"|'[^'\n]*') *(?:;|$)""", re.MULTILINE
)
_VALUES = {"True": "true", "False": "false", "None": "unknown"}
_EXAMPLES = {
    "if is_member and age >= 18:\n    can_borrow = True\nelse:\n    can_borrow = False": (
        "If you are a member and your age is at least 18, you can borrow. Otherwise you cannot borrow."
    ),
    "rule1(x) = lend(x, heron) & not feed(x, tern) => not visit(x, badger)": (
        "Rule1: If something lends to the heron and does not feed the tern, then it does not "
        "visit the badger."
    ),
    "marbles(stoat) = 6; follow(stoat, yak) = False": (
        "The stoat has 6 marbles. The stoat does not follow the yak."
    ),
    "rule2 > rule1": "Rule2 is preferred over Rule1.",
    "question = greet(newt, wren)": "The question is whether the newt greets the wren.",
}


@dataclass(frozen=True, kw_only=True)
class Translated:
    """A problem or a demonstration, with its `code` and the code of some `others`.

    `rng` is seeded for this problem. `rewrite` gives the lines that the ablation's rewriter makes of a text.
    """

    problem: Problem
    code: str
    others: Sequence[str]
    rng: random.Random
    rewrite: Callable[[str], list[str]]


Case = Translated


@dataclass(frozen=True, kw_only=True)
class Ablation:
    """A change to what the code program's answering stage is shown.

    Attributes:
        name: What `--ablations` calls it.
        change: Gives the text that is shown in place of a case's code.
        rewriter: Builds, for a model, the prompt that `change` may call once for each sentence.
        uses_code: Whether the change needs the translation, and so is charged for it.
        keeps_wording: Whether the problem's own words remain. Without them no span can be copied, so only
            questions answered by a label, or by yes or no, are asked.
    """

    name: str
    change: Callable[[Translated], str]
    rewriter: Callable[[Any], Rewriter] | None = None
    uses_code: bool = True
    keeps_wording: bool = True


def _with_statements(case: Translated) -> str:
    """Each sentence followed by its atomic statements: simpler, like code, but with no code."""
    parts = problem_parts(**case.problem.inputs())
    for name, sentences in parts.items():
        if name != "question":
            # A sentence that is atomic already is not said twice.
            parts[name] = [line for s in sentences for line in dict.fromkeys([s, *case.rewrite(s)])]
    return lay_out_text(parts)


def _in_words(case: Translated) -> str:
    """Each sentence followed by its code, put back into words: meaning with no syntax."""
    # A translation that ran on has more pieces than the problem has sentences. The excess is not paid for.
    calls_left = sum(map(len, problem_parts(**case.problem.inputs()).values()))
    lines = []
    for block in split_blocks(case.code):
        lines.append(block.sentence)
        code = dedent(remove_comments(block.code))
        if not _VARIABLE.sub("", code).strip():
            lines += [_key_entity(name, value) for name, value in _VARIABLE.findall(code)]
        elif calls_left:
            calls_left -= 1
            lines += case.rewrite(code)
    return "\n".join(filter(None, lines))


def _key_entity(name: str, value: str) -> str:
    words = _VALUES.get(value) or value.strip("\"'")
    return f"Key entity: {name.replace('_', ' ')} ({words})"


def _with_others_code(case: Translated) -> str:
    """The same comments, over code that belongs to other problems."""
    return randomize_code(case.code, case.others, case.rng)


ABLATIONS = {
    ablation.name: ablation
    for ablation in (
        Ablation(name="atomic", change=_with_statements, rewriter=atomizer, uses_code=False),
        Ablation(
            name="backtranslated", change=_in_words, rewriter=partial(Rewriter, DescribeCode, _EXAMPLES)
        ),
        Ablation(name="anonymous", change=lambda case: anonymize(case.code)),
        Ablation(name="random", change=_with_others_code),
        Ablation(name="nocomments", change=lambda case: remove_comments(case.code), keeps_wording=False),
    )
}
