"""Helps a person to check a policy against its document, decided cases and an earlier version."""

from ._review import Review, review_policy
from ._rules import Rule
from ._summary import summarize as summarize
from .cases import Agreement, CaseGroup, Change, Difference
from .findings import Finding

__all__ = ["Agreement", "CaseGroup", "Change", "Difference", "Finding", "Review", "Rule", "review_policy"]
