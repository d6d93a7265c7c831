"""The problem record, and its sources: the benchmarks, users' tables, and their splits."""

from ._answers import answer_class, as_answer as as_answer
from ._benchmarks import BENCHMARKS as BENCHMARKS
from ._documents import HTML_SUFFIXES as HTML_SUFFIXES, checked_document as checked_document, read_document
from ._labels import match_label
from ._listing import (
    PART_HEADINGS as PART_HEADINGS,
    Block as Block,
    join_blocks as join_blocks,
    split_blocks as split_blocks,
)
from ._load import load_task
from ._problem import AnswerValue, Problem
from ._sampling import (
    case_key as case_key,
    document_key,
    fingerprint as fingerprint,
    sample_problems,
)
from ._sentences import split_sections, split_sentences
from ._splits import Splits, split_task
from ._tables import (
    Row as Row,
    Rows as Rows,
    Table,
    TableSource,
    check_table_path,
    column_key as column_key,
    open_rows as open_rows,
    read_table,
    with_plain_values as with_plain_values,
    write_rows as write_rows,
    write_table,
)
from ._task import Task, TaskData
from ._translations import read_translations, translation_demonstrations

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
