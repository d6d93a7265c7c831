"""The DSPy signatures, the plain prompt format, and the reader of replies."""

from ._adapter import PlainAdapter
from ._reader import Reading, read_reply
from ._signatures import Answer, AnswerFromText, Translate
from ._study import DescribeCode, Recall, SplitStatements

__all__ = [
    "Answer",
    "AnswerFromText",
    "DescribeCode",
    "PlainAdapter",
    "Reading",
    "Recall",
    "SplitStatements",
    "Translate",
    "read_reply",
]
