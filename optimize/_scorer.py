"""Score candidates on the first so many dev problems, asking nothing twice."""

import math
from collections.abc import Sequence

from ..models import CallFailed
from ..programs import Program, Shown
from ..tasks import Problem
from ._candidates import Candidate
from ._evaluate import Evaluation, concurrency_of, respond_together, show_together

# A server idles while the last calls of a group finish, so a group fills it several times over.
_FILLS_PER_GROUP = 4


class Scorer:
    """Keeps each translator's work, so that the candidates that share it share its translations."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        self._problems = problems
        self._shown: dict[tuple[str, ...], list[Shown | CallFailed]] = {}

    def extend(self, candidates: Sequence[Candidate], size: int, activity: str) -> None:
        """Score candidates that have all answered the same number of problems on the first `size`.

        They go in groups just large enough to keep the server busy, so that a search that is cut short
        keeps most of its scores. The grouping changes no score.
        """
        if not candidates:
            return
        calls_each = size - len(candidates[0].predictions)
        step = math.ceil(_FILLS_PER_GROUP * concurrency_of(candidates[0].program, "answer") / calls_each)
        for start in range(0, len(candidates), step):
            group = candidates[start : start + step]
            which = f"trial {group[0].number + 1}" if len(group) == 1 else f"{len(group)} trials"
            self._extend_group(group, size, f"{activity}, {which}")

    def _extend_group(self, group: Sequence[Candidate], size: int, activity: str) -> None:
        translators: dict[tuple[str, ...], Program] = {c.translations: c.program for c in group}
        untranslated = [
            (program, self._problems[len(self._shown.setdefault(translations, [])) : size])
            for translations, program in translators.items()
        ]
        for translations, shown in zip(translators, show_together(untranslated, activity), strict=True):
            self._shown[translations] += shown
        unanswered = [(c.program, self._shown[c.translations][len(c.predictions) : size]) for c in group]
        for candidate, made in zip(group, respond_together(unanswered, activity), strict=True):
            candidate.predictions += made
            evaluation = Evaluation(candidate.program.task, self._problems[:size], candidate.predictions)
            candidate.scores[size] = evaluation.score
