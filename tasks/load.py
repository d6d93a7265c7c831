"""One way in for every source of problems."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from ..support import InputError
from ..tables.sources import TableSource
from .benchmarks import BENCHMARKS, load_benchmark
from .columns import ColumnChoices
from .labelled import load_table_task
from .task import TaskData

_EXAMPLE = Path(__file__).parent / "data" / "example.csv"


def load_task(
    source: TableSource,
    *,
    data_dir: str | Path | None = None,
    cache_dir: str | Path | None = None,
    columns: ColumnChoices | None = None,
    document: str | Path | None = None,
    question: str | None = None,
    answers: Literal["labels", "spans", "numbers", "dates"] | None = None,
    truth: Sequence[str] | None = None,
    labelled: bool = True,
    tolerance: float | str | None = None,
    dialect: Literal["policy", "logic"] | None = None,
) -> TaskData:
    """Read a task and its problems.

    Args:
        source: "example", a benchmark's name, a table file, "hf:ID", a polars frame, a Hugging Face
            dataset, or a list of DSPy examples or dicts.
        data_dir: A folder that holds the benchmarks, so that nothing is downloaded.
        cache_dir: Where a benchmark is kept once it has been downloaded.
        columns: The table's names for our columns. "scenario" may have several, or "*" for all that are
            left, and "ignore" names those to leave out.
        document: A file with the rules for every row.
        question: The question for every row. A table with no scenario column then has its other columns
            as the facts.
        answers: What the answers are, where that should not be inferred.
        truth: The labels that mean true, false and, if there is one, unknown.
        labelled: If False, rows without an answer are kept, and no answer column is needed.
        tolerance: How far a right number or date may be from the gold one, such as 0.5 or "2%".
        dialect: The style of code to translate into. A table's is "policy", and a benchmark has its own.

    Example:
        >>> data = load_task(
        ...     "trips.jsonl", document="fees.pdf", question="What is the fee?", columns={"answer": "fee"}
        ... )
        >>> data.task.answers
        'number'
    """
    if isinstance(source, str) and source in BENCHMARKS:
        flags = {"column": columns, "document": document, "question": question, "answers": answers}
        if given := [flag for flag, value in (flags | {"truth": truth}).items() if value]:
            raise InputError(f"{source} is a benchmark, and --{given[0]} is for tables. Leave it out.")
        data = load_benchmark(BENCHMARKS[source], data_dir, cache_dir)
    else:
        data = load_table_task(
            _table_source(source),
            columns=columns,
            document=document,
            question=question,
            answers=answers,
            truth=truth,
            labelled=labelled,
        )
    task = replace(data.task, tolerance=tolerance or 0, dialect=dialect or data.task.dialect)
    return replace(data, task=task)


def _table_source(source: TableSource) -> TableSource:
    if not isinstance(source, str) or not source.replace("-", "_").isidentifier():
        return source
    if source == "example":
        return _EXAMPLE
    raise InputError(
        f"There is no task called {source!r}. Give one of example, {', '.join(BENCHMARKS)}, "
        "a table file such as cases.csv, or hf:ID."
    )
