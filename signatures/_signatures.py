"""The DSPy signatures. A program rewords their instructions to suit its task."""

import dspy


class Translate(dspy.Signature):
    """Translate the text into pseudo-code."""

    nl: str = dspy.InputField(desc="rules, facts and a question in natural language")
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
