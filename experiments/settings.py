"""The settings that experiments share."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from ..models import Model
from ..programs.policy import read_pinned
from ..tasks import Splits, TaskData, split_task
from ..tasks.task import fingerprint

_DEFAULTS = {"train_size": 100, "dev_size": 100, "test_size": 300, "trials": 8}
# A model on a CPU takes most of a minute for each problem.
_LOCAL_DEFAULTS = {"train_size": 30, "dev_size": 9, "test_size": 30, "trials": 2}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How large an experiment is, and where it is saved.

    Sizes and trials that are left out take defaults, which are smaller for a `local/` model.

    Args:
        train_size: The problems that demonstrations are taken from.
        dev_size: The problems that candidates are scored on.
        test_size: The problems that are held out for the final score.
        trials: The most candidates to try for each program.
        seed: Decides the train and dev samples and the search. The held-out problems are the same for any.
        style: In "aligned" the model writes only the code. In "rewrite" it writes the comments too.
        max_tokens: The cap on a reply.
        race: Whether to drop candidates that fall behind.
        policy: A reviewed policy file, or a folder of them, for the policy program to use untranslated.
        out: The run folder. By default it is under `runs/`, with a name that the same run always gets.
        overwrite: Whether to replace another run that `out` holds.
        keep_study: Whether searches record their trials in the folder's `study.db`.
        command_line: Recorded as the way to repeat the run.

    Example:
        >>> Settings(dev_size=50, test_size=200, out="runs/first").seed
        0
    """

    train_size: int | None = None
    dev_size: int | None = None
    test_size: int | None = None
    trials: int | None = None
    seed: int = 0
    style: str = "aligned"
    max_tokens: int | None = None
    race: bool = True
    policy: str | Path | None = None
    out: str | Path | None = None
    overwrite: bool = False
    keep_study: bool = True
    command_line: str = ""

    def completed_for(self, *models: Model) -> Self:
        """These settings, with the slowest model's defaults in place of any sizes and trials left out."""
        defaults = _LOCAL_DEFAULTS if any(model.model.startswith("local/") for model in models) else _DEFAULTS
        return replace(
            self, **{name: value for name, value in defaults.items() if getattr(self, name) is None}
        )

    def deciding(self) -> dict[str, Any]:
        """The settings that can change a result, and so tell one run from another."""
        others = ("policy", "out", "overwrite", "keep_study", "command_line")
        deciding = {name: value for name, value in asdict(self).items() if name not in others}
        # A policy counts by its text, so that an edit makes another run.
        return deciding | ({"policy": fingerprint(str(read_pinned(self.policy)))} if self.policy else {})

    def split(self, data: TaskData) -> Splits:
        """The train, dev and test problems that these sizes and this seed choose."""
        sizes = {name: getattr(self, name) for name in ("train_size", "dev_size", "test_size")}
        return split_task(data, seed=self.seed, **sizes)
