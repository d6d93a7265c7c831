"""Check a model's answer by evaluating the code that it answered from."""

import re
from dataclasses import dataclass
from typing import Literal

from ..support import InputError
from .finding import PastLimit, Ruling, Truth
from .policy_answer import evaluate_policy
from .rule_proof import evaluate_rules

Dialect = Literal["policy", "logic"]

MAX_CHECKED_CHARACTERS = 50_000

_IMPLICATION = re.compile(r"^[^#\"'\n]*=>", re.M)
_PREDICATE = re.compile(
    r"^[ \t]*(?:rule_?\d+ ?\(|question ?= ?(?:not )?(?!(?:any|all|min|max)\()\w+\()", re.M | re.I
)
_BRANCH = re.compile(r"^[ \t]*if\b.*:", re.M)


@dataclass(frozen=True)
class Check:
    """The answer after the check, and why.

    Attributes:
        outcome: "confirmed" or "changed", or "undecided" if the check could not judge.
        value: The answer after the check.
        sources: The sentences that the answer rests on.
        missing: For "unknown", the facts that would settle it.
        reason: One sentence on why.
    """

    outcome: Literal["confirmed", "changed", "undecided"]
    value: Truth | None
    sources: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    reason: str = ""


def check_code(code: str, claimed: Truth | None, *, dialect: Dialect | None = None) -> Check:
    """Confirm or change an answer by evaluating the code that it came from. The code is never run.

    Example:
        >>> code = "may_vote = age >= 18\\n# Facts:\\nage = 16\\n# Question:\\nquestion = may_vote"
        >>> check = check_code(code, "true", dialect="policy")
        >>> check.outcome, check.value
        ('changed', 'false')

    Args:
        code: A problem as commented code, such as the `code` of a `CodeProgram`'s prediction.
        claimed: The model's answer: "true", "false" or "unknown". `None` stands for an unreadable reply.
            It gets a value only when the code proves one, so a failure never scores as a right "unknown".
        dialect: The task's dialect, "policy" or "logic". If you leave it out, code with implications or
            predicates is read as logic, and other code as a policy.
    """
    if dialect not in ("policy", "logic", None):
        raise InputError(f"The dialect must be policy or logic, not {dialect!r}.")
    try:
        finding = _evaluate(code, claimed, dialect)
    except PastLimit as limit:
        finding = Ruling(reason=str(limit))
    if len(finding.possible) == 1 and "unknown" not in finding.possible:
        value = min(finding.possible)
    else:
        value = claimed if claimed is None or claimed in finding.possible else "unknown"
    outcome = "changed" if value != claimed else "confirmed" if finding.possible == {value} else "undecided"
    missing = finding.missing if value == "unknown" else ()
    return Check(outcome, value, finding.sources, missing, finding.reason)


def _evaluate(code: str, claimed: Truth | None, dialect: Dialect | None) -> Ruling:
    if len(code) > MAX_CHECKED_CHARACTERS:
        raise PastLimit(f"The code is longer than {MAX_CHECKED_CHARACTERS:,} characters.")
    if dialect is None and (
        _IMPLICATION.search(code) or (_PREDICATE.search(code) and not _BRANCH.search(code))
    ):
        dialect = "logic"
    return evaluate_rules(code, claimed) if dialect == "logic" else evaluate_policy(code)
