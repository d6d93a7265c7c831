"""Successive halving: score candidates in rounds on the same problems, and drop those behind."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ._candidates import Candidate

# The share of the dev problems seen by the end of each round, and of the candidates that take part.
_ROUNDS = ((0.16, 1.0), (0.4, 1 / 3), (1.0, 1 / 7))
_FEWEST_PROBLEMS = 12
_FEWEST_CANDIDATES = 2


class Round(NamedTuple):
    problems: int
    candidates: int


def plan_rounds(candidates: int, problems: int, *, race: bool) -> list[Round]:
    """The plan does not depend on the scores, so the saving is the same when candidates are close."""
    if not race:
        return [Round(problems, candidates)]
    rounds: dict[int, Round] = {}
    for seen, taking_part in _ROUNDS:
        size = min(problems, max(_FEWEST_PROBLEMS, math.ceil(problems * seen)))
        count = min(candidates, max(_FEWEST_CANDIDATES, math.ceil(candidates * taking_part)))
        rounds.setdefault(size, Round(size, count))
    return list(rounds.values())


def leaders(candidates: Sequence[Candidate], count: int) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: (-candidate.score, candidate.prompt_tokens))[:count]


def winner(candidates: Sequence[Candidate]) -> Candidate:
    """The shortest prompt among those that went furthest and are within a point of the best."""
    furthest = max(max(candidate.scores) for candidate in candidates)
    finalists = [candidate for candidate in candidates if furthest in candidate.scores]
    best = max(candidate.score for candidate in finalists)
    return min((c for c in finalists if c.score >= best - 1), key=lambda c: (c.prompt_tokens, -c.score))
