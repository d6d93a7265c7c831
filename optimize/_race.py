"""Successive halving: score candidates in rounds on the same problems, and drop those behind."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ._candidates import Candidate

# benchmarks/racing_loss.py shows what a smaller first round costs in score.
_FIRST_ROUND_PASSES = 1.5
_FEWEST_PROBLEMS = 9
_MOST_PROBLEMS_UNRACED = 12
_FINALISTS = 2
_POINTS_TO_TELL_APART = 1


class Round(NamedTuple):
    """So many `candidates` have answered the first so many dev `problems` when the round ends."""

    problems: int
    candidates: int


def plan_rounds(candidates: int, problems: int, *, race: bool) -> list[Round]:
    """Halve the candidates down to two, while the problems grow by a steady factor to all of them.

    The first round costs as much as one and a half passes over the problems. The plan does not depend on
    the scores, so the saving is the same when candidates are close, where a paired test would drop none.
    """
    if not race or candidates <= _FINALISTS or problems <= _MOST_PROBLEMS_UNRACED:
        return [Round(problems, candidates)]
    first = max(_FEWEST_PROBLEMS, _FIRST_ROUND_PASSES * problems / candidates)
    halvings = math.ceil(math.log2(candidates / _FINALISTS))
    rounds: dict[int, Round] = {}
    for done in range(halvings + 1):
        size = round(first * (problems / first) ** (done / halvings))
        rounds.setdefault(size, Round(size, math.ceil(candidates / 2**done)))
    return list(rounds.values())


def leaders(candidates: Sequence[Candidate], count: int) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: (-candidate.score, candidate.prompt_tokens))[:count]


def winner(candidates: Sequence[Candidate]) -> Candidate:
    """The shortest prompt among those that went furthest and are within a point of the best."""
    furthest = max(max(candidate.scores) for candidate in candidates)
    finalists = [candidate for candidate in candidates if furthest in candidate.scores]
    enough = max(candidate.score for candidate in finalists) - _POINTS_TO_TELL_APART
    return min((c for c in finalists if c.score >= enough), key=lambda c: (c.prompt_tokens, -c.score))
