"""The problem record, and its sources: the benchmarks, users' tables, and their splits."""

from ._load import load_task
from ._problem import AnswerValue, Problem
from ._sampling import answer_class, document_key, sample_problems
from ._sentences import split_sections, split_sentences
from ._splits import Splits, split_task
from ._task import Task, TaskData

__all__ = [
    "AnswerValue",
    "Problem",
    "Splits",
    "Task",
    "TaskData",
    "answer_class",
    "document_key",
    "load_task",
    "sample_problems",
    "split_sections",
    "split_sentences",
    "split_task",
]
