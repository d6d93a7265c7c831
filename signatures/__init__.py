"""The DSPy signatures, and the adapter that writes their prompts as plain text."""

from ..replies.reading import Reading, read_reply
from .adapter import PlainAdapter
from .answering import Answer, AnswerFromText, DescribeCode, Recall, SplitStatements, Translate
from .policy import Extract, RepairPolicy, WritePolicy

__all__ = [
    "Answer",
    "AnswerFromText",
    "DescribeCode",
    "Extract",
    "PlainAdapter",
    "Reading",
    "Recall",
    "RepairPolicy",
    "SplitStatements",
    "Translate",
    "WritePolicy",
    "read_reply",
]
