"""The policy that a dry run takes the translator to write, so that the later steps can be rehearsed."""

import re

import dspy

from ...models import is_worst_case
from ...signatures import PlainAdapter
from ...tasks import Task
from ._writing import MOST_REPAIRS

_QUESTIONS = re.compile(r"Write an outcome for each of these:((?:\n- .*)+)")
_DRAFT_NUMBER = re.compile(r"^DRAFT = unsound_(\d)$", re.MULTILINE)
# A policy quotes its document's rules, but a long document is mostly other text. Sizes are in characters.
_SHORTEST_POLICY, _LONGEST_POLICY, _POLICY_PER_FACT = 600, 6000, 300
_COMMENT = "    # " + "z" * 75


class WritingAdapter(PlainAdapter):
    """The plain adapter, with a reply for dry runs that is a policy."""

    def stand_in_reply(self, signature: type[dspy.Signature], shown: str, size: int) -> str:
        """A made-up policy. For the upper bound, it needs every repair and answers no question."""
        request = shown.partition("Your file:")[0]
        facts = _policy_size(request) // _POLICY_PER_FACT
        # What follows the document, such as a table's columns, suggests facts but is not quoted.
        usual = _policy_size(request.rpartition("Write an outcome for each")[0])
        listed = _QUESTIONS.search(shown)
        questions = listed[1].split("\n- ")[1:] if listed else ["What is the outcome?"]
        lines = []
        if is_worst_case():
            repairs = max(map(int, _DRAFT_NUMBER.findall(shown)), default=-1) + 1
            lines.append(f"DRAFT = unsound_{repairs}" if repairs < MOST_REPAIRS else "DRAFT = 0")
            facts, questions = 2 * facts, ["What is some other outcome?"]
        lines.append("class Case:")
        for n in range(facts):
            lines += [f"    fact_of_the_case_{n}: bool", '    """Does this fact hold in your own case?"""']
        kind, value = _outcome()
        for n, question in enumerate(questions):
            lines += [f"def outcome_{n}(c: Case) -> {kind}:", f"    {question!r}", f"    return {value}"]
        room = (size if is_worst_case() else min(size, usual)) - sum(map(len, lines))
        lines[-1:-1] = [_COMMENT] * (room // len(_COMMENT))
        return "\n".join(lines)


def _policy_size(text: str) -> int:
    return min(_SHORTEST_POLICY + len(text), _LONGEST_POLICY)


def _outcome() -> tuple[str, str]:
    """A type and a value that make an answer of the task at hand."""
    _, task = dspy.settings.get("answering") or (None, Task())
    if task.has_values:
        return ("int", "0") if task.answers == "number" else ("date", "date(2000, 1, 1)")
    return ("str", repr(task.labels[0])) if task.labels else ("bool", "True")
