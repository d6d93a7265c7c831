"""A task described as data, and its problems."""

from dataclasses import dataclass, field
from typing import Literal

from ._problem import Problem


@dataclass(frozen=True, kw_only=True)
class Task:
    """What kind of answer is wanted, how it is scored, and which code it is translated into.

    No `labels` means that answers are spans. `truth` names the labels that stand for "true", "false"
    and "unknown" in the code, as far as there are any. `translations` are demonstrations for the
    translator, as commented code; without any, the dialect's own are used.
    """

    name: str = "custom"
    labels: tuple[str, ...] = ("yes", "no", "unknown")
    metric: str = "macro_f1"
    dialect: Literal["policy", "logic"] = "policy"
    truth: dict[str, str] = field(default_factory=dict)
    translations: tuple[str, ...] = ()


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
