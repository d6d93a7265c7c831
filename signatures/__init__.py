"""The DSPy signatures, the plain prompt format, and the reader of replies."""

from ._adapter import PlainAdapter
from ._fields import (
    Fields as Fields,
    find_lines as find_lines,
    signature_of as signature_of,
    write_lines as write_lines,
)
from ._instructions import (
    CASE_FORMAT as CASE_FORMAT,
    answer_instruction as answer_instruction,
    translation_format as translation_format,
)
from ._policy import (
    EXTRACTION_FORMAT as EXTRACTION_FORMAT,
    POLICY_FORMAT as POLICY_FORMAT,
    REPAIR_FORMAT as REPAIR_FORMAT,
    Extract,
    RepairPolicy,
    WritePolicy,
)
from ._prompt import (
    build_messages as build_messages,
    read_answer as read_answer,
    reply_status as reply_status,
    write_answer as write_answer,
)
from ._reader import (
    Reading,
    read_follow_up as read_follow_up,
    read_reply,
    without_thinking as without_thinking,
)
from ._signatures import Answer, AnswerFromText, Translate
from ._study import DescribeCode, Recall, SplitStatements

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
