"""Helps a person to check a policy against its document, decided cases and an earlier version."""

from .agreement import Agreement, CaseGroup
from .alternatives import Alternative, Suspect, choose_reading
from .findings import Finding, accept_findings
from .outline import Rule
from .page import write_review
from .repair import Repair, accept_repair, propose_repairs
from .review import Review, review_policy
from .versions import Change, Difference

__all__ = [
    "Agreement",
    "Alternative",
    "CaseGroup",
    "Change",
    "Difference",
    "Finding",
    "Repair",
    "Review",
    "Rule",
    "Suspect",
    "accept_findings",
    "accept_repair",
    "choose_reading",
    "propose_repairs",
    "review_policy",
    "write_review",
]
