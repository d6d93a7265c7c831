"""The signatures of the text and code programs, and of the studies on them.

An instruction says what to do, and an optimizer may rewrite it. A format says how to write the reply, and
the adapter adds it to whatever the instruction has become.
"""

import dspy

from ..tasks import Task

TRANSLATION_FORMATS = {
    "aligned": "For each numbered sentence, write its number and its code, or pass if it needs none.",
    "rewrite": "Copy every sentence unchanged as a comment, and write its code under it.",
}
_LANGUAGES = {
    "policy": (
        "Use simple Python: snake_case variables for facts and if blocks for conditions, with no loops or "
        "functions. Set only the facts that are stated."
    ),
    "logic": (
        "Write facts as predicates, rules as named implications, and preferences with >. Use one name for "
        "one relation throughout."
    ),
}


class Translate(dspy.Signature):
    """Translate the text into pseudo-code."""

    nl: str = dspy.InputField(desc="rules, facts and a question in natural language")
    code: str = dspy.OutputField(desc="pseudo-code that says the same")


class TranslateCase(dspy.Signature):
    """Translate the text into pseudo-code. Use the names of the inputs, and never guess a value. For the \
question, set the inputs that no sentence states to None, then write "question =" and the outcome that it \
asks about."""

    nl: str = dspy.InputField(desc="the rules' variables, then facts and a question")
    code: str = dspy.OutputField(desc="pseudo-code that says the same")


class Answer(dspy.Signature):
    """Answer the question from the rules and the facts."""

    code: str = dspy.InputField(desc="the problem as pseudo-code, with its sentences as comments")
    cot: str = dspy.OutputField(desc="reasoning, a step to a line")
    answer: str = dspy.OutputField()


class AnswerFromText(dspy.Signature):
    """Answer the question from the rules and the facts."""

    nl: str = dspy.InputField(desc="the problem in natural language")
    cot: str = dspy.OutputField(desc="reasoning, a step to a line")
    answer: str = dspy.OutputField()


class Recall(dspy.Signature):
    """Say whether a statement holds in the problem that is being answered."""

    probe: str = dspy.InputField(desc="a question about one fact, asked part-way through the reasoning")
    value: str = dspy.OutputField(desc="yes, no or unknown")


class SplitStatements(dspy.Signature):
    """Split the sentence into short statements that each say one thing. Write one to a line. Add nothing."""

    sentence: str = dspy.InputField()
    statements: str = dspy.OutputField(desc="atomic statements, one to a line")


class DescribeCode(dspy.Signature):
    """Say what the pseudo-code says, in plain English and as closely as you can. Use no code. Add nothing."""

    code: str = dspy.InputField(desc="the pseudo-code of one sentence")
    nl: str = dspy.OutputField(desc="the same in natural language")


def translation_signature(task: Task) -> type[dspy.Signature]:
    return Translate.with_instructions(f"{Translate.instructions} {_LANGUAGES[task.dialect]} Answer nothing.")


def answer_instruction(task: Task) -> str:
    """The same words for text and for code, so that the two programs differ only in their input."""
    sentences = ["Answer the question from the rules and the facts."]
    if task.dialect == "logic":
        sentences.append(
            "A rule applies only if its conditions are known to hold. In a conflict, the preferred rule wins."
        )
    if unknown := task.truth.get("unknown"):
        sentences.append(f"If they do not settle it, the answer is {unknown}.")
    return " ".join(sentences)
