"""The settings that are searched, proposed by Optuna and never the same prompts twice."""

from dataclasses import asdict
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from ..programs import CodeProgram, Program
from ._candidates import Setting
from ._pool import SHORTEST, Pool

MOST_PER_CLASS = 3
# Every further translator must translate the dev problems anew, so there are few.
TRANSLATOR_COUNTS = (2, 4)
TRANSLATOR_SEEDS = (SHORTEST, 0)
_SEEDS = (SHORTEST, *range(15))
RANDOM_TRIALS = 8
_ATTEMPTS_PER_PROPOSAL = 200


class Space:
    """Proposes the paper's setting first, then a few at random, then what Optuna's TPE finds promising."""

    def __init__(self, student: Program, pool: Pool, seed: int) -> None:
        self._student, self._pool = student, pool
        most = min(MOST_PER_CLASS, pool.most_per_class)
        self.distributions: dict[str, BaseDistribution] = {
            # Demonstrations are most of a search's tokens. A log scale spends about as many on each count.
            "per_class": IntDistribution(1, most, log=most > 2),
            "seed": CategoricalDistribution(_SEEDS),
        }
        if isinstance(student, CodeProgram):
            self.distributions["translator_count"] = IntDistribution(*TRANSLATOR_COUNTS)
            self.distributions["translator_seed"] = CategoricalDistribution(TRANSLATOR_SEEDS)
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self._guided = optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_TRIALS)
        self._random = optuna.samplers.RandomSampler(seed=seed + 1)
        self._study = optuna.create_study(direction="maximize")
        self._study.enqueue_trial(self.parameters(Setting()))
        self._trials: dict[Setting, optuna.Trial] = {}
        self._seen: set[Any] = set()

    def parameters(self, setting: Setting) -> dict[str, int]:
        return {name: value for name, value in asdict(setting).items() if name in self.distributions}

    def propose(self) -> Setting | None:
        """None once every attempt repeats a prompt that was already proposed."""
        for attempt in range(_ATTEMPTS_PER_PROPOSAL):
            # TPE returns to its favourites, so chance takes over when it does.
            self._study.sampler = self._random if attempt else self._guided
            trial = self._study.ask(self.distributions)
            setting = Setting(**trial.params)
            prompts = (
                self._pool.choose(setting.per_class, setting.seed),
                setting.translations(self._student.task),
            )
            if prompts not in self._seen:
                self._seen.add(prompts)
                self._trials[setting] = trial
                return setting
            self._study.tell(trial, state=optuna.trial.TrialState.FAIL)
        return None

    def learn(self, setting: Setting, score: float) -> None:
        self._study.tell(self._trials[setting], score)
