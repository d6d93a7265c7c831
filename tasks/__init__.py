"""The problem record, and its sources: the benchmarks, users' tables, and their splits."""

from ..documents import read_document
from ..tables.sources import TableSource
from ..tables.writing import check_table_path, write_table
from .answers import AnswerValue, answer_class, match_label
from .listing import read_translations, translation_demonstrations
from .load import load_task
from .questions import Table, read_table
from .sentences import split_sections, split_sentences
from .splits import Splits, sample_problems, split_task
from .task import Problem, Task, TaskData, document_key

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
