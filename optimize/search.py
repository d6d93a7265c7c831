"""The DSPy optimizer: bootstrap a pool, and run an Optuna study over the demonstrations drawn from it."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import dspy
import optuna
from dspy.teleprompt.teleprompt import Teleprompter
from optuna.trial import TrialState

from ..models import estimate_tokens
from ..programs.modules import name_of
from ..programs.stage import messages_of
from ..support import InputError
from ..tasks import Problem, Task, sample_problems
from .evaluation import Evaluation, answerer, cost_per_question, is_scored
from .examples import as_problems, task_for
from .parallel import workers_for
from .pool import Pool, pool_size
from .race import POINTS_TO_TELL_APART, Race, winner
from .space import FEWEST_TRANSLATIONS, Setting, Space, Student, WithoutRepeats, build_program, fits_context

# The search starts from the first of these that fits the context.
_FIRST_SETTINGS = (
    Setting(),
    Setting(translator_count=FEWEST_TRANSLATIONS),
    Setting(per_class=0, translator_count=FEWEST_TRANSLATIONS),
)
# A server idles while the last calls of a group of candidates finish, so a group fills it several times over.
_FILLS_PER_GROUP = 2


@dataclass
class Candidate:
    """A trial's program. It has `predictions` for the first `rows` dev problems, and its `score` on those."""

    trial: optuna.Trial
    program: dspy.Module
    fits: bool
    prompt_size: int
    predictions: list[dspy.Prediction] = field(default_factory=list)
    rows: int = 0
    score: float = 0

    def describe(self, dev_size: int) -> dict[str, Any]:
        """The tokens are for each question, as they would be without the cache."""
        cost = cost_per_question(self.predictions)
        tokens = {key: cost[key] if cost["calls"] else None for key in ("prompt_tokens", "completion_tokens")}
        state = {0: "unscored", dev_size: "complete"}.get(self.rows, "dropped") if self.fits else "too long"
        scored = {"score": self.score if self.rows else None, "rows": self.rows, "state": state}
        return {"number": self.trial.number, "params": self.trial.params, **scored, **tokens}


class DemoSearch(Teleprompter):
    """Choose a module's demonstrations for the best score on its task's own metric, such as macro F1.

    It searches the demonstrations per class and the seed that draws them, and for a code program the
    translator's count and seed. The same `seed` gives the same program at any concurrency. Dev scores are
    flattered by the search, so judge the result on other data.

    After `compile`, even one cut short, `best()`, `trials()` and `study()` describe the search, and `notes`
    hold what the user should know about it.

    Args:
        trials: The most candidates to try.
        seed: Decides the order of the dev problems, and the default sampler's draws.
        race: Prune candidates that fall behind, instead of scoring each on all of `valset`.
        sampler: An Optuna sampler. The default is TPE, which draws the first wave of trials at random and
            proposes the rest from their scores.
        storage: An Optuna storage or its URL, in which a dashboard can follow the search.
        study_name: The study's name there. One of that name is replaced.
    """

    def __init__(
        self,
        *,
        trials: int = 8,
        seed: int = 0,
        race: bool = True,
        sampler: optuna.samplers.BaseSampler | None = None,
        storage: Any = None,
        study_name: str | None = None,
    ) -> None:
        super().__init__()
        if trials < 1:
            raise InputError(f"There must be at least 1 trial, not {trials}.")
        self._most_trials, self._seed, self._races = trials, seed, race
        self._sampler, self.storage, self._study_name = sampler, storage, study_name
        self._study: optuna.Study | None = None
        self._candidates: list[Candidate] = []
        self.notes: list[str] = []

    def compile(  # pyright: ignore[reportIncompatibleMethodOverride]
        self,
        student: Student,
        *,
        trainset: Iterable[Problem | dspy.Example],
        valset: Iterable[Problem | dspy.Example],
        task: Task | None = None,
    ) -> Student:
        """Return a compiled copy of `student`, which is any DSPy module that `evaluate` takes.

        Args:
            student: The module to compile. It is left unchanged.
            trainset: Where demonstrations come from.
            valset: What candidates are scored on.
            task: How they are scored. By default it is the student's own, or has the problems' labels.
        """
        trainset, valset = list(trainset), list(valset)
        self._task = task_for(student, [*trainset, *valset], task)
        train, self._dev = as_problems(trainset, self._task), as_problems(valset, self._task)
        self._require_labels(train)
        self._student, self._name = student, name_of(student)
        self._study, self._candidates = None, []
        self._pool = Pool(student, train, pool_size(self._most_trials), self._task)
        self.notes = list(self._pool.notes)
        first = self._first_setting()
        if not first.per_class:
            self.notes.append(
                f"The {self._name} program has no demonstrations: they did not fit the context."
            )
        space, race = self._plan(demonstrations=first.per_class > 0)
        if len(race.rounds) > 1:
            # Early rounds see only the start of the problems, which must hold every class however they came.
            self._dev = sample_problems(self._dev, None, self._seed, task=self._task)
        study = self._study = self._create_study(space, race)
        study.enqueue_trial(space.params(first))
        try:
            self._run_trials(study, space, race)
        finally:
            self._close(study)
        return self.best()

    def best(self) -> Any:
        """The best program so far, or None if none has been scored."""
        furthest = max((candidate.rows for candidate in self._candidates), default=0)
        finalists = [
            (c.score, c.prompt_size, c.trial.number) for c in self._candidates if c.rows == furthest > 0
        ]
        return self._candidates[winner(finalists)].program if finalists else None

    def most_work(self) -> tuple[Any, Task, list[tuple[Sequence[Problem], int]]]:
        """The most that the search could have asked, whatever the scores had been.

        That is the candidate with the longest prompts, the task, and each round's further dev problems with
        the number of candidates that can reach it.
        """
        space, race = self._plan(demonstrations=True)
        starts = [0, *(each.problems for each in race.rounds)]
        rounds: list[tuple[Sequence[Problem], int]] = [
            (self._dev[start : each.problems], sum(race.places(each, wave) for wave in race.waves))
            for start, each in zip(starts, race.rounds, strict=False)
        ]
        return build_program(self._student, self._pool, space.longest()), self._task, rounds

    def failed_calls(self) -> int:
        """How many of the candidates' answers never came. With them, another candidate might have won."""
        return sum(not is_scored(made) for candidate in self._candidates for made in candidate.predictions)

    def trials(self) -> list[dict[str, Any]]:
        """Each candidate's setting, its dev score on the `rows` that it reached, and how it ended."""
        best = self.best()
        return [each.describe(len(self._dev)) | {"chosen": each.program is best} for each in self._candidates]

    def study(self) -> optuna.Study:
        """The search's Optuna study, which is empty until `compile` has begun its trials."""
        return self._study or optuna.create_study(direction="maximize")

    def _plan(self, *, demonstrations: bool) -> tuple[Space, Race]:
        space = Space(self._student, self._pool, demonstrations=demonstrations)
        return space, Race(min(self._most_trials, len(space.distinct)), len(self._dev), prunes=self._races)

    def _create_study(self, space: Space, race: Race) -> optuna.Study:
        if self.storage is not None and self._study_name:
            # A search that is run again replays its replies from the cache, and so starts afresh.
            with suppress(KeyError):
                optuna.delete_study(study_name=self._study_name, storage=self.storage)
        sampler = self._sampler or optuna.samplers.TPESampler(
            seed=self._seed, n_startup_trials=len(race.waves[0])
        )
        return optuna.create_study(
            direction="maximize",
            sampler=WithoutRepeats(sampler, space, self._seed),
            pruner=race,
            storage=self.storage,
            study_name=self._study_name,
        )

    def _next_candidate(self, study: optuna.Study, space: Space) -> Candidate:
        trial = study.ask(space.distributions)
        program = build_program(self._student, self._pool, Setting(**trial.params))
        messages = (message for predictor in program.predictors() for message in messages_of(predictor))
        size = estimate_tokens(*(str(message["content"]) for message in messages))
        candidate = Candidate(trial, program, fits_context(program, self._dev), size)
        trial.set_user_attr("prompt_tokens", size)
        self._candidates.append(candidate)
        if not candidate.fits:
            study.tell(trial, state=TrialState.FAIL)
        return candidate

    def _run_trials(self, study: optuna.Study, space: Space, race: Race) -> None:
        first = self._next_candidate(study, space)
        if len(race.rounds) > 1 and self._is_unbeatable(first, race):
            study.tell(first.trial, first.score)
            self.notes.append(
                f"The first {self._name} candidate left nothing to gain, so no other was tried."
            )
            return
        for wave in race.waves:
            entered = [self._next_candidate(study, space) if number else first for number in wave]
            running = [candidate for candidate in entered if candidate.fits]
            for size, _ in race.rounds:
                self._score(running, size)
                for dropped in [candidate for candidate in running if candidate.trial.should_prune()]:
                    study.tell(dropped.trial, state=TrialState.PRUNED)
                    running.remove(dropped)
            for finalist in running:
                study.tell(finalist.trial, finalist.score)

    def _is_unbeatable(self, first: Candidate, race: Race) -> bool:
        """Whether the first candidate is nearly perfect. Its prompt is the shortest, so it wins a tie."""
        for size, _ in race.rounds:
            self._score([first], size)
            if first.score < 100 - POINTS_TO_TELL_APART:
                return False
        return True

    def _score(self, candidates: Sequence[Candidate], size: int) -> None:
        """Score candidates in groups that just fill the server, so a search cut short keeps most scores."""
        candidates = [candidate for candidate in candidates if candidate.rows < size]
        if not candidates:
            return
        unanswered = self._dev[candidates[0].rows : size]
        step = math.ceil(_FILLS_PER_GROUP * workers_for(candidates[0].program) / len(unanswered))
        for group in (candidates[start : start + step] for start in range(0, len(candidates), step)):
            numbers = ", ".join(str(candidate.trial.number + 1) for candidate in group)
            activity = f"{self._name} trial {numbers} on {size} problems"
            answers = answerer().together([(c.program, unanswered) for c in group], self._task, activity)
            for candidate, predictions in zip(group, answers, strict=True):
                candidate.predictions += predictions
                candidate.score = Evaluation(self._task, self._dev[:size], candidate.predictions).score
                candidate.rows = size
                candidate.trial.report(candidate.score, step=size)

    def _close(self, study: optuna.Study) -> None:
        """End the trials that a stop left running, mark the winner, and note what went wrong."""
        for trial in study.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
            ended = TrialState.PRUNED if trial.intermediate_values else TrialState.FAIL
            study.tell(trial.number, state=ended)
        study.set_user_attr("chosen_trial", next((t["number"] for t in self.trials() if t["chosen"]), None))
        if too_long := sum(not candidate.fits for candidate in self._candidates):
            self.notes.append(
                f"{too_long} {self._name} candidates did not fit the context, and were not sent."
            )
        if self.failed_calls():
            self.notes.append(
                f"Some calls failed in the {self._name} search, and were left out of the candidates' scores."
            )

    def _first_setting(self) -> Setting:
        for setting in _FIRST_SETTINGS:
            if fits_context(build_program(self._student, self._pool, setting), self._dev):
                return setting
        raise InputError(
            f"The longest problem does not fit the model's context, even with no demonstration ({self._name} "
            "program). Use a model or server with a larger context, or a lower --max-tokens."
        )

    def _require_labels(self, train: Sequence[Problem]) -> None:
        if not self._dev or any(problem.answer is None for problem in self._dev):
            raise InputError(
                "The search needs dev problems, each with an answer. Give some, or raise --dev-size."
            )
        labels = self._task.labels
        if labels and (strange := {problem.answer for problem in (*train, *self._dev)} - {*labels, None}):
            raise InputError(
                f"The answers {sorted(map(str, strange))} are not among the program's labels, "
                f"{list(labels)}. Build the program with the task that load_task gives for this data."
            )
