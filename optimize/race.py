"""Successive halving as an Optuna pruner: score trials on more and more problems, and drop those behind."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import optuna
from optuna.trial import FrozenTrial

# benchmarks/racing_loss.py shows what a smaller first round costs in score.
_FIRST_ROUND_PASSES = 1.5
_FEWEST_PROBLEMS = 9
_MOST_PROBLEMS_UNRACED = 12
_FINALISTS = 2
POINTS_TO_TELL_APART = 1
_LARGEST_WAVE = 10


class Round(NamedTuple):
    """At most so many `candidates` answer the first so many dev `problems`."""

    problems: int
    candidates: int


class Race(optuna.pruners.BasePruner):
    """Lets the better half of the trials go on to each next round, until about two answer every problem.

    A sampler learns only from trials that have ended, so trials run in `waves`, each to its end before the
    next is proposed. A trial goes on only if it leads both its own wave and all the trials so far.

    The rounds are fixed in advance. A test of significance would drop nobody when candidates are close, and
    so would save nothing. The price is that a good candidate can be dropped by bad luck.

    Trials report their score with the number of problems as the step, and have `prompt_tokens` as a user
    attribute, by which ties go to the shorter prompt.
    """

    def __init__(self, trials: int, problems: int, *, prunes: bool = True) -> None:
        count = min(trials, max(2, math.ceil(trials / _LARGEST_WAVE)))
        ends = [math.ceil(trials * done / count) for done in range(count + 1)]
        self.waves = [range(start, end) for start, end in zip(ends, ends[1:], strict=False)]
        self.rounds = _plan_rounds(trials, problems) if prunes else [Round(problems, trials)]

    def prune(self, study: optuna.Study, trial: FrozenTrial) -> bool:
        step = trial.last_step or 0
        coming = next((later for later in self.rounds if later.problems > step), None)
        if coming is None:
            return False

        def standing(rival: FrozenTrial) -> tuple[float, int, int]:
            return -rival.intermediate_values[step], rival.user_attrs["prompt_tokens"], rival.number

        wave = next(wave for wave in self.waves if trial.number in wave)
        rivals = (rival for rival in study.get_trials(deepcopy=False) if step in rival.intermediate_values)
        ahead = [rival.number for rival in rivals if standing(rival) < standing(trial)]
        return any(
            sum(number in group for number in ahead) >= self.places(coming, group)
            for group in (wave, range(wave.stop))
        )

    def places(self, coming: Round, trials: range) -> int:
        """How many of these trials can go on to a round."""
        return max(1, round(coming.candidates / self.rounds[0].candidates * len(trials)))


def winner(finalists: Iterable[tuple[float, int, int]]) -> int:
    """The number of the trial with the shortest prompt, among those within a point of the best score.

    Each finalist is a tuple of its score, its prompt tokens and its number.
    """
    finalists = list(finalists)
    enough = max(score for score, _, _ in finalists) - POINTS_TO_TELL_APART
    return min((tokens, -score, number) for score, tokens, number in finalists if score >= enough)[-1]


def _plan_rounds(candidates: int, problems: int) -> list[Round]:
    """The problems grow by a steady factor. The first round costs one and a half passes over all of them."""
    if candidates <= _FINALISTS or problems <= _MOST_PROBLEMS_UNRACED:
        return [Round(problems, candidates)]
    first = max(_FEWEST_PROBLEMS, _FIRST_ROUND_PASSES * problems / candidates)
    halvings = math.ceil(math.log2(candidates / _FINALISTS))
    rounds: dict[int, Round] = {}
    for done in range(halvings + 1):
        size = round(first * (problems / first) ** (done / halvings))
        rounds.setdefault(size, Round(size, math.ceil(candidates / 2**done)))
    return list(rounds.values())
