"""The command that shows how data was read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import fields
from typing import TYPE_CHECKING

import click

from ..support import InputError
from . import options
from .inputs import load_data
from .options import DataOptions
from .terminal import print_json, table, wrap

if TYPE_CHECKING:
    from ..tasks import Problem, TaskData

_ROWS_SHOWN = 3
_CHARACTERS_SHOWN = 400


@click.command()
@options.task
@options.option("--save-text FILE.md", "Only save the text of --document, to be checked and corrected.")
@options.split
@options.as_json
@options.groups(source=DataOptions)
def data(task: str, save_text: str | None, split: str | None, as_json: bool, source: DataOptions) -> None:
    """Show how a task or table was read, without calling a model.

    TASK is example, a benchmark, a table (CSV, Excel, JSON, JSON Lines or Parquet), a folder with a table for
    each split, or hf:ID.
    """
    if save_text:
        _save_text(source.document, save_text, as_json)
        return

    from ..experiments.evaluating import problems_of

    read = load_data(task, source)
    parts = read.parts if split in (None, "all") else {split: problems_of(read, split)}
    counts = {
        name: Counter(read.task.answer_class(row.answer) for row in rows) for name, rows in parts.items()
    }
    if as_json:
        rows = [_as_json(row) | {"split": name} for name, rows in parts.items() for row in rows]
        about = {"task": read.task.name, "labels": read.task.labels, "metric": read.task.metric_name}
        about |= {name: getattr(read.task, name) for name in ("answers", "unit", "tolerance", "dialect")}
        about |= {"counts": counts, "skipped": read.skipped, "warnings": read.warnings}
        print_json(about | {"rows": rows})
    else:
        click.echo("\n".join(_data_lines(read, counts, next(iter(parts.values())))))


def _save_text(document: str | None, out: str, as_json: bool) -> None:
    from ..documents import save_document_text

    if not document:
        raise InputError("--save-text saves the text of a document. Name one with --document.")
    gaps = save_document_text(document, out)
    if as_json:
        print_json({"out": out, "not_read": gaps})
    else:
        click.echo("\n".join([wrap(f"Saved {out}."), *(wrap(gap, "Not read: ") for gap in gaps)]))


def _as_json(problem: Problem) -> dict[str, object]:
    """The record behind a scenario is left out, since the scenario shows it."""
    return {part.name: getattr(problem, part.name) for part in fields(problem) if part.name != "facts"}


def _data_lines(read: TaskData, counts: dict[str, Counter[str]], first: list[Problem]) -> Iterator[str]:
    from ..signatures.prompt import write_answer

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
        parts = {"id": problem.id, **problem.inputs(), "answer": write_answer(problem.answer or ())}
        for name, text in parts.items():
            if text:
                yield wrap(text[:_CHARACTERS_SHOWN] + "..." * (len(text) > _CHARACTERS_SHOWN), f"{name}: ")


COMMANDS = (data,)
