"""The key entities that a probe asks about: a text prompt's facts, or a code prompt's variables."""

import re
from typing import NamedTuple

import dspy

from ..logic import fact_assignments
from ._layout import problem_parts
from ._program import Program
from ._rewriter import atomizer

# Any other first word may be a name, which keeps its capital.
_COMMON_OPENING = re.compile(r"(?:The|An?|My|Our|His|Her|Their|We|He|She|It|They|There|This|You|Your)\b")
_NEGATED_VERB = re.compile(r"\b(do|does|did|am|is|are|was|were|has|have) not\b(?! only| just)")


class Fact(NamedTuple):
    """A clause that the problem makes true, and one that it makes false."""

    stated: str
    negated: str


class KeyFacts(dspy.Module):
    """Gives the `facts` of a problem, in the form in which `program` shows them.

    They are the variables that `code` sets for the scenario and history. Without code they are the
    sentences themselves for logic rules, and otherwise the atomic statements that the model splits them into.

    Args:
        program: The program that is probed. Its model splits the sentences.
    """

    def __init__(self, program: Program) -> None:
        super().__init__()
        self.is_free_form = program.task.dialect == "policy"
        self.atomize = atomizer(program.answer.lm)

    def forward(self, *, scenario: str, history: str = "", code: str | None = None) -> dspy.Prediction:
        if code is not None:
            return dspy.Prediction(facts=[_variable_fact(*pair) for pair in fact_assignments(code)])
        sentences = case_sentences(scenario, history)
        if self.is_free_form:
            sentences = [line for sentence in sentences for line in self.atomize(sentence).lines]
        # A question, or a model's "Here are the statements:", states nothing.
        statements = (sentence for sentence in sentences if not sentence.endswith(("?", ":")))
        return dspy.Prediction(facts=list(dict.fromkeys(map(_sentence_fact, statements))))


def case_sentences(scenario: str, history: str) -> list[str]:
    return [sentence for part in problem_parts("", scenario, history, "").values() for sentence in part]


def _sentence_fact(sentence: str) -> Fact:
    clause = sentence.rstrip(".!")
    if _COMMON_OPENING.match(clause):
        clause = clause[0].lower() + clause[1:]
    # Dropping a "not" spares the model a double negative.
    affirmed, negations = _NEGATED_VERB.subn(r"\1", clause)
    return Fact(clause, affirmed if negations == 1 else f"it is not the case that {clause}")


def _variable_fact(name: str, value: str) -> Fact:
    if value.casefold() == "true":
        return Fact(f"`{name}`", f"`not {name}`")
    if value.casefold() == "false":
        return Fact(f"`not {name}`", f"`{name}`")
    return Fact(f"`{name} == {value}`", f"`{name} != {value}`")
