"""Policy files: checking them, and deciding cases from them. Nothing here calls a model."""

from .case_table import CaseRow, CaseTable
from .cells import FactError
from .deciding_tables import TableSummary, decide_batches, decide_frame, decide_table, decided_schema
from .decision import Condition, Decision, Explanation, Open, Question, Reason, Value, Verdict
from .interview import learn_order
from .policy import Policy, load_policy, verdicts_for
from .source import Comment, PolicyError
from .types import Field, Outcome, Type

__all__ = [
    "CaseRow",
    "CaseTable",
    "Comment",
    "Condition",
    "Decision",
    "Explanation",
    "FactError",
    "Field",
    "Open",
    "Outcome",
    "Policy",
    "PolicyError",
    "Question",
    "Reason",
    "TableSummary",
    "Type",
    "Value",
    "Verdict",
    "decide_batches",
    "decide_frame",
    "decide_table",
    "decided_schema",
    "learn_order",
    "load_policy",
    "verdicts_for",
]
