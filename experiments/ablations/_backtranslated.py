"""Text in which each sentence is followed by its code, put back into words: meaning with no syntax."""

import re
from functools import partial
from textwrap import dedent

from ...logic import remove_comments, split_blocks
from ...programs import Rewriter, problem_parts
from ...signatures import DescribeCode
from ._ablation import Ablation, Case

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


def _in_words(case: Case) -> str:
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


BACKTRANSLATED = Ablation(
    name="backtranslated", change=_in_words, rewriter=partial(Rewriter, DescribeCode, _EXAMPLES)
)
