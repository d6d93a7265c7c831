"""The problem record, and its sources: the benchmarks, users' tables, and their splits."""

from ..documents import read_document
from ..tables.sources import TableSource
from ..tables.writing import check_table_path, write_table
from .answers import AnswerValue, answer_class, as_answer as as_answer, match_label
from .benchmarks import BENCHMARKS as BENCHMARKS
from .listing import (
    PART_HEADINGS as PART_HEADINGS,
    Block as Block,
    join_blocks as join_blocks,
    read_translations,
    split_blocks as split_blocks,
    translation_demonstrations,
)
from .load import load_task
from .questions import Table, read_table
from .sentences import split_sections, split_sentences
from .splits import Splits, sample_problems, split_task
from .task import Problem, Task, TaskData, case_key as case_key, document_key, fingerprint as fingerprint

__all__ = [
    "AnswerValue",
    "Problem",
    "Splits",
    "Table",
    "TableSource",
    "Task",
    "TaskData",
    "answer_class",
    "check_table_path",
    "document_key",
    "load_task",
    "match_label",
    "read_document",
    "read_table",
    "read_translations",
    "sample_problems",
    "split_sections",
    "split_sentences",
    "split_task",
    "translation_demonstrations",
    "write_table",
]
