"""The settings that experiments share."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from ..models import Model
from ..programs import PROGRAMS, Program
from ..support import InputError
from ..tasks import Splits, TaskData, split_task

_DEFAULTS = {"train_size": 100, "dev_size": 100, "test_size": 300, "trials": 8}
# A model on a CPU takes most of a minute for each problem.
_LOCAL_DEFAULTS = {"train_size": 30, "dev_size": 9, "test_size": 30, "trials": 2}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Sizes and trials left as None take defaults, which are smaller for a `local/` model.

    `out` is the run folder; by default it is under `runs/`, with a name that the same run always gets.
    `command_line` is recorded there as the way to repeat the run.
    """

    train_size: int | None = None
    dev_size: int | None = None
    test_size: int | None = None
    trials: int | None = None
    seed: int = 0
    style: str = "aligned"
    max_tokens: int | None = None
    race: bool = True
    out: str | Path | None = None
    overwrite: bool = False
    command_line: str = ""

    def completed_for(self, model: Model) -> Self:
        defaults = _LOCAL_DEFAULTS if model.model.startswith("local/") else _DEFAULTS
        return replace(
            self, **{name: value for name, value in defaults.items() if getattr(self, name) is None}
        )

    def deciding(self) -> dict[str, Any]:
        """Those that can change a result."""
        return {
            name: value
            for name, value in asdict(self).items()
            if name not in ("out", "overwrite", "command_line")
        }

    def split(self, data: TaskData) -> Splits:
        sizes = {name: getattr(self, name) for name in ("train_size", "dev_size", "test_size")}
        return split_task(data, seed=self.seed, **sizes)

    def program(
        self, name: str, data: TaskData, model: Model, translator: Model | None, **options: Any
    ) -> Program:
        """An uncompiled program for this data, bound to its models."""
        if name not in PROGRAMS:
            raise InputError(f"There is no program called {name!r}. Choose from {', '.join(PROGRAMS)}.")
        program = PROGRAMS[name].for_data(
            data, **{"style": self.style, "max_tokens": self.max_tokens} | options
        )
        program.set_models(model, translator)
        return program
