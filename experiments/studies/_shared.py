"""What the paper's experiments share: their problems, and their uncompiled programs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from ...models import CallFailed, Model
from ...optimize import Evaluation, Pool, map_calls, pool_size, workers_for
from ...programs import Program, Shown
from ...support import InputError
from ...tasks import Problem, Splits, TaskData
from .._settings import Settings

Item = TypeVar("Item")

TEXT_AND_CODE = ("text", "code")
_FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS = 2, 20


def dev_splits(data: TaskData, model: Model, asked: Settings | None) -> tuple[Splits, Settings]:
    """The train and dev problems of `compare`, so that its cached replies serve, and the completed settings.

    The problems that `compare` would hold out are used only if the user asks for a dev size that needs them.
    """
    asked = asked or Settings()
    settings = asked.completed_for(model)
    splits = settings.split(data)
    if len(splits.dev) < (asked.dev_size or 0):
        splits = replace(settings, test_size=0).split(data)
    require_dev(data, splits)
    notes = tuple(note for note in splits.notes if "--test-size" not in note)
    return replace(splits, test=[], notes=notes), settings


def require_dev(data: TaskData, splits: Splits) -> None:
    if not splits.dev:
        raise InputError(
            f"{data.task.name} has no labelled dev problems. Give more rows, or raise --dev-size."
        )


def pool_for(student: Program, splits: Splits, settings: Settings) -> Pool:
    """The pool that `compare` draws on."""
    return Pool(student, splits.train, pool_size(settings.trials or 1))


def show_all(program: Program, problems: Sequence[Problem]) -> list[Shown | CallFailed]:
    """What the program's answering stage sees of each problem. After `evaluate`, it is all cached."""
    return map_calls(
        lambda problem: program.show(**problem.inputs()),
        problems,
        concurrency=workers_for(program),
        activity=f"{program.name}: showing",
    )


def neighbours(items: Sequence[Item], place: int) -> list[Item]:
    """Items near `place`, to borrow code or facts from.

    They are taken from before it where possible, so that a larger run repeats a smaller one's requests.
    """
    return [*items[max(place - _MOST_NEIGHBOURS, 0) : place], *items[place + 1 : _FEWEST_NEIGHBOURS + 1]]


def count_failed(evaluations: Mapping[str, Evaluation]) -> int:
    return sum(evaluation.status.get("failed", 0) for evaluation in evaluations.values())
