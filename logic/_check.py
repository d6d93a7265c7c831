"""Hold a model's answer against the logic of its own code."""

from dataclasses import dataclass
from typing import Literal

from ._finding import Finding, Truth
from ._policy import evaluate_policy
from ._rules import evaluate_rules, is_rule_code

MAX_CHECKED_CHARACTERS = 50_000


@dataclass(frozen=True)
class Check:
    """The answer after the check, and why.

    `sources` are the sentences that the answer rests on. For "unknown", `missing` holds the facts that
    would settle it.
    """

    outcome: Literal["confirmed", "changed", "undecided"]
    value: Truth | None
    sources: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    reason: str = ""


def check_code(code: str, claimed: Truth | None) -> Check:
    """Confirm or change the `claimed` answer, or leave it when the code cannot be judged.

    The code is parsed, never run. `None` stands for an unreadable reply: it gets a value only when the
    code proves true or false, so that a failure is never scored as a correct "unknown".
    """
    finding = _evaluate_either_dialect(code)
    value = _checked_value(finding.possible, claimed)
    outcome = "changed" if value != claimed else "confirmed" if finding.possible == {value} else "undecided"
    return Check(
        outcome, value, finding.sources, finding.missing if value == "unknown" else (), finding.reason
    )


def _evaluate_either_dialect(code: str) -> Finding:
    if len(code) > MAX_CHECKED_CHARACTERS:
        return Finding(reason=f"The code is longer than {MAX_CHECKED_CHARACTERS:,} characters.")
    return evaluate_rules(code) if is_rule_code(code) else evaluate_policy(code)


def _checked_value(possible: frozenset[Truth], claimed: Truth | None) -> Truth | None:
    if possible == {"true"}:
        return "true"
    if possible == {"false"}:
        return "false"
    return claimed if claimed is None or claimed in possible else "unknown"
