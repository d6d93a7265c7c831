"""Helps a person to check a policy against its document, decided cases and an earlier version."""

from ._review import Review, review_policy
from ._rules import Rule
from ._summary import summarize as summarize, summarize_repair as summarize_repair
from ._words import verdict as verdict
from .cases import Agreement, CaseGroup, Change, Difference
from .findings import Finding
from .page import write_review
from .repair import Repair, accept_repair, propose_repairs

__all__ = [
    "Agreement",
    "CaseGroup",
    "Change",
    "Difference",
    "Finding",
    "Repair",
    "Review",
    "Rule",
    "accept_repair",
    "propose_repairs",
    "review_policy",
    "write_review",
]
