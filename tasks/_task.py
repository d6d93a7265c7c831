"""A task described as data, and its problems."""

from dataclasses import dataclass, field
from typing import Literal

from ..support import InputError
from ._problem import Problem


@dataclass(frozen=True, kw_only=True)
class Task:
    """What kind of answer is wanted, how it is scored, and which code it is translated into.

    No `labels` means that answers are spans. `truth` names the labels that stand for "true", "false"
    and "unknown" in the code, as far as there are any; yes, no and unknown need not be named.
    `translations` are demonstrations for the translator, as commented code; without any,
    the dialect's own are used.
    """

    name: str = "custom"
    labels: tuple[str, ...] = ("yes", "no", "unknown")
    metric: str = "macro_f1"
    dialect: Literal["policy", "logic"] = "policy"
    truth: dict[str, str] = field(default_factory=dict)
    translations: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.dialect not in ("policy", "logic"):
            raise InputError(f"The dialect must be policy or logic, not {self.dialect!r}.")
        if isinstance(self.labels, str) or not all(isinstance(label, str) and label for label in self.labels):
            raise InputError(f"A task's labels must be a sequence of strings, not {self.labels!r}.")
        if not self.labels and self.metric == "macro_f1":
            object.__setattr__(self, "metric", "f1")
        if not self.truth and set(self.labels) - {"unknown"} in (set(), {"yes", "no"}):
            plain = {"true": "yes", "false": "no"} | (
                {"unknown": "unknown"} if "unknown" in self.labels else {}
            )
            object.__setattr__(self, "truth", plain)


@dataclass(frozen=True, kw_only=True)
class TaskData:
    """A task with its problems, by the split that the source gives them: train, dev, test, or all.

    `skipped` counts the rows left out, by reason. `aliases` maps the source's own spellings of a label
    to the task's. `warnings` are things the user should know before any model is called.
    """

    task: Task
    parts: dict[str, list[Problem]]
    skipped: dict[str, int] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
