"""The DSPy signatures, the plain prompt format, and the reader of replies."""

from ._adapter import PlainAdapter
from ._reader import Reading, read_reply
from ._signatures import Answer, AnswerFromText, Translate

__all__ = ["Answer", "AnswerFromText", "PlainAdapter", "Reading", "Translate", "read_reply"]
