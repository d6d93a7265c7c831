"""The signatures that the probes and the ablations add."""

import dspy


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
