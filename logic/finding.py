"""What an evaluator learns from a piece of code."""

from dataclasses import dataclass
from typing import Literal

Truth = Literal["true", "false", "unknown"]


@dataclass(frozen=True)
class Ruling:
    """The answers that the code leaves open.

    One `possible` value is a decision. Several mean that a doubtful reading could go either way, and
    all three that nothing could be judged. `sources` are the sentences that the finding rests on, and
    `missing` the facts that would settle an unknown.
    """

    possible: frozenset[Truth] = frozenset({"true", "false", "unknown"})
    sources: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    reason: str = ""


class PastLimit(Exception):
    """The code is too large to be judged quickly. The message is the reason to give."""
