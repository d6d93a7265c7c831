"""Check a model's answer by evaluating the code that it answered from."""

import re
from typing import Literal

from ..support import InputError
from .listing import read_listing
from .policy_answer import check_policy
from .rule_proof import check_rules
from .verdict import CannotJudge, Check, Truth

Dialect = Literal["policy", "logic"]

MAX_CHECKED_CHARACTERS = 50_000

_IMPLICATION = re.compile(r"^[^#\"'\n]*=>", re.M)
_PREDICATE = re.compile(
    r"^[ \t]*(?:rule_?\d+ ?\(|question ?= ?(?:not )?(?!(?:any|all|min|max)\()\w+\()", re.M | re.I
)
_BRANCH = re.compile(r"^[ \t]*if\b.*:", re.M)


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
        if len(code) > MAX_CHECKED_CHARACTERS:
            raise CannotJudge(f"The code is longer than {MAX_CHECKED_CHARACTERS:,} characters.")
        is_logic = dialect == "logic" if dialect else _looks_like_logic(code)
        return (check_rules if is_logic else check_policy)(read_listing(code), claimed)
    except CannotJudge as reason:
        return Check("undecided", claimed, reason=str(reason))
    except RecursionError:
        return Check("undecided", claimed, reason="The code is too deeply nested to judge.")


def _looks_like_logic(code: str) -> bool:
    return bool(_IMPLICATION.search(code) or (_PREDICATE.search(code) and not _BRANCH.search(code)))
