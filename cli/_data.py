"""The command that shows how data was read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import click

from . import _options as option
from ._inputs import data_from
from ._running import print_json
from ._summary import table
from ._terminal import wrap

if TYPE_CHECKING:
    from ..tasks import Problem, TaskData

_ROWS_SHOWN = 3
_CHARACTERS_SHOWN = 400


@click.command()
@option.task
@option.group(option.data, option.split, option.as_json)
def data(task: str, split: str | None, **flags: Any) -> None:
    """Show how a task or table was read, without calling a model.

    TASK is example, a benchmark, a table (CSV, Excel, JSON, JSON Lines or Parquet) or hf:ID.
    """
    from ..experiments import problems_of

    read = data_from(task, flags)
    parts = read.parts if split in (None, "all") else {split: problems_of(read, split)}
    counts = {
        name: Counter(read.task.answer_class(row.answer) for row in rows) for name, rows in parts.items()
    }
    if flags["as_json"]:
        rows = [_as_json(row) | {"split": name} for name, rows in parts.items() for row in rows]
        about = {"task": read.task.name, "labels": read.task.labels, "metric": read.task.metric_name}
        about |= {name: getattr(read.task, name) for name in ("answers", "unit", "tolerance", "dialect")}
        print_json(
            about | {"counts": counts, "skipped": read.skipped, "warnings": read.warnings, "rows": rows}
        )
    else:
        click.echo("\n".join(_data_lines(read, counts, next(iter(parts.values())))))


def _as_json(problem: Problem) -> dict[str, object]:
    """The record behind a scenario is left out, since the scenario shows it."""
    return {part.name: getattr(problem, part.name) for part in fields(problem) if part.name != "facts"}


def _data_lines(read: TaskData, counts: dict[str, Counter[str]], first: list[Problem]) -> Iterator[str]:
    from ..signatures import write_answer

    task = read.task
    unit = f" (in {task.unit})" if task.unit else ""
    within = f" within {task.tolerance}" if task.tolerance else ""
    yield wrap(f"{task.name}: answers are {task.answers}s{unit}, scored by {task.metric_name}{within}.")
    if task.truth:
        yield wrap(f"In code, {', '.join(f'{label} is {value}' for value, label in task.truth.items())}.")
    classes = task.labels or sorted(set().union(*counts.values()))
    rows = [[name, *(counted[name] for counted in counts.values())] for name in classes]
    yield from ("", *table(["answer", *counts], [*rows, ["(total)", *(c.total() for c in counts.values())]]))
    yield from (wrap(f"{count} rows were skipped: {reason}.") for reason, count in read.skipped.items())
    for problem in first[:_ROWS_SHOWN]:
        yield ""
        for name, text in (
            {"id": problem.id} | problem.inputs() | {"answer": write_answer(problem.answer or ())}
        ).items():
            if text:
                yield wrap(
                    text[:_CHARACTERS_SHOWN] + ("..." if len(text) > _CHARACTERS_SHOWN else ""), f"{name}: "
                )


COMMANDS = (data,)
