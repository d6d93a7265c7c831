"""One way in for every source of problems."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from ..support import InputError
from ._benchmarks import BENCHMARKS, load_benchmark
from ._tables import ColumnChoices, TableSource, load_table_task
from ._task import TaskData

_EXAMPLE = Path(__file__).parent / "data" / "example.csv"


def load_task(
    source: TableSource,
    *,
    data_dir: str | Path | None = None,
    cache_dir: str | Path | None = None,
    columns: ColumnChoices | None = None,
    document: str | Path | None = None,
    question: str | None = None,
    answers: Literal["labels", "spans"] | None = None,
    truth: Sequence[str] | None = None,
    labelled: bool = True,
) -> TaskData:
    """Read a task and its problems.

    `source` is "example", a benchmark's name, a table file, "hf:ID", a polars frame, a Hugging Face
    dataset, or a list of DSPy examples or dicts. A benchmark comes from `data_dir`, or is downloaded once
    into `cache_dir`. The other options describe a table:

    - `columns` maps our column names to the table's.
    - `document` is a file with the rules for every row.
    - `answers` says whether answers are labels or spans, where that should not be inferred.
    - `truth` lists the labels that mean true, false and, if there is one, unknown.
    - `labelled=False` keeps rows that have no answer, and needs no answer column.
    """
    if isinstance(source, str) and source in BENCHMARKS:
        options = {
            "column": columns,
            "document": document,
            "question": question,
            "answers": answers,
            "truth": truth,
        }
        if given := [flag for flag, value in options.items() if value]:
            raise InputError(f"{source} is a benchmark, and --{given[0]} is for tables. Leave it out.")
        return load_benchmark(BENCHMARKS[source], data_dir, cache_dir)

    is_example = isinstance(source, str) and source == "example"
    if isinstance(source, str) and source.replace("-", "_").isidentifier() and not is_example:
        raise InputError(
            f"There is no task called {source!r}. Give one of example, {', '.join(BENCHMARKS)}, "
            "a table file such as cases.csv, or hf:ID."
        )
    return load_table_task(
        _EXAMPLE if is_example else source,
        columns=columns,
        document=document,
        question=question,
        answers=answers,
        truth=truth,
        labelled=labelled,
    )
