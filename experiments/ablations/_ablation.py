"""What describes an ablation, and what it is given to change."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ...programs import Rewriter
from ...tasks import Problem


@dataclass(frozen=True, kw_only=True)
class Case:
    """A problem or a demonstration, with its `code` and the code of some `others`.

    `rng` is seeded for this problem. `rewrite` gives the lines that the ablation's rewriter makes of a text.
    """

    problem: Problem
    code: str
    others: Sequence[str]
    rng: random.Random
    rewrite: Callable[[str], list[str]]


@dataclass(frozen=True, kw_only=True)
class Ablation:
    """A change to what the code program's answering stage is shown.

    Attributes:
        name: What `--ablations` calls it.
        change: Gives the text that is shown in place of a case's code.
        rewriter: Builds, for a model, the prompt that `change` may call once for each sentence.
        uses_code: Whether the change needs the translation, and so is charged for it.
        borrows_code: Whether it shows other problems' code, which a dry run must allow for.
        keeps_wording: Whether the problem's own words remain. Without them no span can be copied, so only
            questions answered by a label, or by yes or no, are asked.
    """

    name: str
    change: Callable[[Case], str]
    rewriter: Callable[[Any], Rewriter] | None = None
    uses_code: bool = True
    borrows_code: bool = False
    keeps_wording: bool = True
