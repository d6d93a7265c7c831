"""What the check makes of a model's answer, given the answers that the code allows."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

Truth = Literal["true", "false", "unknown"]


class CannotJudge(Exception):
    """The code says nothing about the answer, or is past a limit. The message is the reason to give."""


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


def verdict(
    claimed: Truth | None, allowed: set[Truth], reason: str, sources: Iterable[str], missing: Collection[str]
) -> Check:
    """A lone yes or no replaces the claim. Otherwise a claim that is not allowed is withdrawn."""
    if allowed in ({"true"}, {"false"}):
        value = min(allowed)
    else:
        value = claimed if claimed is None or claimed in allowed else "unknown"
    outcome = "changed" if value != claimed else "confirmed" if allowed == {value} else "undecided"
    wanted = tuple(dict.fromkeys(missing)) if value == "unknown" else ()
    return Check(outcome, value, tuple(dict.fromkeys(filter(None, sources))), wanted, reason)
