"""The DSPy signatures, and the adapter that writes their prompts as plain text."""

from ..replies.reading import Reading, read_follow_up as read_follow_up, read_reply
from ..replies.text import without_thinking as without_thinking
from .policy import Extract, RepairPolicy, WritePolicy
from .adapter import PlainAdapter
from .answering import Answer, AnswerFromText, DescribeCode, Recall, SplitStatements, Translate
from .prompt import read_answer as read_answer, reply_status as reply_status, write_answer as write_answer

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
