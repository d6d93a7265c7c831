"""Policy files: checking them, and deciding cases from them. Nothing here calls a model."""

from .case_table import CaseRow, CaseTable
from .cells import (
    BLANK as BLANK,
    UNKNOWN as UNKNOWN,
    Between as Between,
    json_value as json_value,
    plain_value as plain_value,
    write_value as write_value,
)
from .comments import Comment
from .deciding_tables import TableSummary, decide_batches, decide_frame, decide_table, decided_schema
from .decision import Condition, Decision, Explanation, Open, Question, Value
from .edits import Edit as Edit, edited as edited
from .errors import FactError, PolicyError
from .facts import (
    flat_facts as flat_facts,
    merged_facts as merged_facts,
    read_value as read_value,
    with_fact as with_fact,
)
from .interview import (
    MOST_ITEMS_ASKED as MOST_ITEMS_ASKED,
    is_counted as is_counted,
    read_answer as read_answer,
)
from .order import learn_order
from .policy import Policy, load_policy
from .reasons import Reason, Verdict, verdicts_for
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
