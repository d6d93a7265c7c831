"""The DSPy optimizer: bootstrap a pool, let Optuna propose settings, and race them."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import dspy
import optuna
from dspy.teleprompt.teleprompt import Teleprompter
from optuna.distributions import IntDistribution

from ..programs import Program
from ..support import InputError
from ..tasks import Problem, sample_problems
from ._candidates import Candidate, Setting, build_program, fits_context
from ._evaluate import as_problems, is_scored
from ._pool import Pool
from ._race import leaders, plan_rounds, winner
from ._scorer import Scorer
from ._space import MOST_PER_CLASS, RANDOM_TRIALS, Space

_LARGEST_POOL = 6
# Fixed, not taken from the concurrency, because what Optuna proposes depends on the scores it has seen.
_GUIDED_BATCH = 6


def pool_size(trials: int) -> int:
    return min(trials, _LARGEST_POOL)


class DemoSearch(Teleprompter):
    """Choose a program's demonstrations for the best score on its task's own metric, such as macro F1.

    It searches the demonstrations per class and the seed that draws them, and for a code program the
    translator's count and seed. The same `seed` gives the same program at any concurrency. Dev scores are
    flattered by the search, so judge the result on other data.

    >>> compiled = DemoSearch(trials=8).compile(CodeProgram(task), trainset=train, valset=dev)

    After `compile`, even one cut short, `best()`, `trials()` and `study()` describe the search, and `notes`
    hold what the user should know about it.

    Args:
        trials: The most candidates to try.
        race: Drop candidates that fall behind, instead of scoring each on all of `valset`.
    """

    def __init__(self, *, trials: int = 8, seed: int = 0, race: bool = True) -> None:
        super().__init__()
        if trials < 1:
            raise InputError(f"There must be at least 1 trial, not {trials}.")
        self._most_trials, self._seed, self._race = trials, seed, race
        self._candidates: list[Candidate] = []
        self.notes: list[str] = []

    def compile(  # pyright: ignore[reportIncompatibleMethodOverride]
        self,
        student: Program,
        *,
        trainset: Iterable[Problem | dspy.Example],
        valset: Iterable[Problem | dspy.Example],
    ) -> Program:
        """Return a compiled copy of `student`."""
        self._dev = as_problems(valset, student.task)
        train = as_problems(trainset, student.task)
        self._require_labels(student, [*train, *self._dev])
        self._candidates, self.notes = [], []
        pool = Pool(student, train, pool_size(self._most_trials))
        self.notes += pool.notes
        self._space = Space(student, pool, self._seed)
        first, *later = rounds = plan_rounds(self._most_trials, len(self._dev), race=self._race)
        # Early rounds see only the start of the problems, which must hold every class however they came.
        scorer = Scorer(sample_problems(self._dev, None, self._seed) if later else self._dev)
        activities = [f"{student.name} round {n} of {len(rounds)}" for n in range(1, len(rounds) + 1)]

        while settings := self._next_batch():
            batch = self._enter(student, pool, settings)
            scorer.extend([candidate for candidate in batch if candidate.fits], first.problems, activities[0])
            for candidate in batch:
                self._space.learn(candidate.setting, candidate.score if candidate.fits else 0)
        running = [candidate for candidate in self._candidates if candidate.fits]
        if too_long := len(self._candidates) - len(running):
            self.notes.append(
                f"{too_long} {student.name} candidates did not fit the context, and were not sent."
            )
        if not running:
            running = [self._enter_without_demonstrations(student, pool)]
            scorer.extend(running, first.problems, activities[0])
        for (size, count), activity in zip(later, activities[1:], strict=True):
            running = leaders(running, count)
            scorer.extend(running, size, activity)
        if self.failed_calls():
            self.notes.append(
                f"Some calls failed in the {student.name} search, and were left out of the "
                "candidates' scores."
            )
        return winner(running).program

    def best(self) -> Program | None:
        """The best program so far, if any has been scored."""
        scored = [candidate for candidate in self._candidates if candidate.scores]
        return winner(scored).program if scored else None

    def failed_calls(self) -> int:
        """How many of the candidates' answers never came. With them, another candidate might have won."""
        return sum(not is_scored(made) for candidate in self._candidates for made in candidate.predictions)

    def trials(self) -> list[dict[str, Any]]:
        """Each candidate's setting, its dev score on the `rows` that it reached, and how it ended."""
        best = self.best()
        return [
            {
                "number": candidate.number,
                "params": self._space.parameters(candidate.setting),
                "score": candidate.score if candidate.scores else None,
                "rows": max(candidate.scores, default=0),
                "prompt_tokens": candidate.prompt_tokens,
                "state": self._state(candidate),
                "chosen": candidate.program is best,
            }
            for candidate in self._candidates
        ]

    def study(self, name: str | None = None, storage: Any = None) -> optuna.Study:
        """The search as an Optuna study, with the score after each round as an intermediate value."""
        study = optuna.create_study(direction="maximize", study_name=name, storage=storage)
        states = {"complete": optuna.trial.TrialState.COMPLETE, "dropped": optuna.trial.TrialState.PRUNED}
        # A program has no demonstrations, which is outside the searched range, when none fit the context.
        distributions = self._space.distributions | {"per_class": IntDistribution(0, MOST_PER_CLASS)}
        for candidate, trial in zip(self._candidates, self.trials(), strict=True):
            study.add_trial(
                optuna.trial.create_trial(
                    state=states.get(trial["state"], optuna.trial.TrialState.FAIL),
                    value=trial["score"],
                    params=trial["params"],
                    distributions=distributions,
                    intermediate_values=candidate.scores,
                    user_attrs={name: trial[name] for name in ("prompt_tokens", "chosen")},
                )
            )
        return study

    def _require_labels(self, student: Program, problems: Sequence[Problem]) -> None:
        if not self._dev or any(problem.answer is None for problem in self._dev):
            raise InputError(
                "The search needs dev problems, each with an answer. Give some, or raise --dev-size."
            )
        labels = student.task.labels
        if labels and (strange := {problem.answer for problem in problems} - {*labels, None}):
            raise InputError(
                f"The answers {sorted(map(str, strange))} are not among the program's labels, "
                f"{list(labels)}. Build the program with the task that load_task gives for this data."
            )

    def _next_batch(self) -> list[Setting]:
        """The paper's setting alone, for an early best so far; then the random ones; then guided ones."""
        entered = len(self._candidates)
        size = 1 if not entered else RANDOM_TRIALS - entered if entered < RANDOM_TRIALS else _GUIDED_BATCH
        return list(islice(iter(self._space.propose, None), min(size, self._most_trials - entered)))

    def _enter(self, student: Program, pool: Pool, settings: Sequence[Setting]) -> list[Candidate]:
        # Translating the whole batch's demonstrations at once spares a wait for each candidate.
        pool.demonstrations([problem for s in settings for problem in pool.choose(s.per_class, s.seed)])
        for setting in settings:
            program = build_program(student, pool, setting)
            fits = fits_context(program, self._dev)
            self._candidates.append(Candidate(len(self._candidates), setting, program, fits))
        return self._candidates[-len(settings) :]

    def _enter_without_demonstrations(self, student: Program, pool: Pool) -> Candidate:
        (candidate,) = self._enter(student, pool, [Setting(per_class=0, translator_count=2)])
        if not candidate.fits:
            raise InputError(
                "The longest problem does not fit the model's context, even with no demonstration "
                f"({student.name} program). Use a model or server with a larger context, or a lower "
                "--max-tokens."
            )
        self.notes.append(f"The {student.name} program has no demonstrations, because none fit the context.")
        return candidate

    def _state(self, candidate: Candidate) -> str:
        if not candidate.fits:
            return "too long"
        if not candidate.scores:
            return "unscored"
        return "complete" if len(self._dev) in candidate.scores else "dropped"
