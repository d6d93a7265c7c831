"""One way in for every source of problems."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from ..support import InputError
from ..support.files import is_private
from ..tables.notation import DateOrder, DecimalMark
from ..tables.rows import ColumnChoices
from ..tables.sources import READERS, TableSource
from .benchmarks import BENCHMARKS, load_benchmark
from .labelled import SPLITS, load_table_task
from .questions import RowReader, rules_in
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
    dev_file: TableSource | None = None,
    test_file: TableSource | None = None,
    where: str | Sequence[str] | None = None,
    decimal_mark: DecimalMark | None = None,
    date_order: DateOrder | None = None,
) -> TaskData:
    """Read a task and its problems.

    Args:
        source: "example", a benchmark's name, a table file, a folder with a table for each split,
            "hf:ID", a polars frame, a Hugging Face dataset, or a list of DSPy examples or dicts.
        data_dir: A folder that holds the benchmarks, so that nothing is downloaded.
        cache_dir: Where a benchmark is kept once it has been downloaded.
        columns: The table's names for our columns. "scenario" may have several, or "*" for all that are
            left, and "ignore" names those to leave out.
        document: The rules for every row: a file, or their text.
        question: The question for every row. A table with no scenario column then has its other columns
            as the facts.
        answers: What the answers are, where that should not be inferred.
        truth: The labels that mean true, false and, if there is one, unknown.
        labelled: If False, rows without an answer are kept, and no answer column is needed.
        tolerance: How far a right number or date may be from the gold one, such as 0.5 or "2%".
        dialect: The style of code to translate into. A table's is "policy", and a benchmark has its own.
        dev_file, test_file: Tables that hold those splits. `source` then holds train.
        where: Conditions that a row must meet, such as "topic=tax" or "year!=2019".
        decimal_mark: "point" or "comma", which settles a number such as `1.250`.
        date_order: "day-first" or "month-first", which settles a date such as `01/02/2024`.

    Example:
        >>> cases = [{"age": 34, "fare": "$4.50"}, {"age": 9, "fare": "$2"}]
        >>> rules = "Children pay $2, and adults $4.50."
        >>> load_task(cases, document=rules, question="How much?", columns={"answer": "fare"}).task.unit
        '$'
    """
    if isinstance(source, str) and source in BENCHMARKS:
        flags = {"column": columns, "document": document, "question": question, "answers": answers}
        flags |= {"truth": truth, "dev-file": dev_file, "test-file": test_file, "where": where}
        if given := [flag for flag, value in flags.items() if value]:
            raise InputError(f"{source} is a benchmark, and --{given[0]} is for tables. Leave it out.")
        data = load_benchmark(BENCHMARKS[source], data_dir, cache_dir)
    else:
        rules, tables = rules_in(document), _tables_by_split(source, dev_file, test_file)
        readers = {
            split: RowReader(table, columns, rules, question, decimal_mark, date_order, labelled)
            for split, table in tables.items()
        }
        conditions = [where] if isinstance(where, str) else where or ()
        data = load_table_task(_task_name(source), readers, conditions, answers, truth, labelled)
        files = [table for table in tables.values() if isinstance(table, str | Path) and table != _EXAMPLE]
        data = replace(data, private=any(map(is_private, files)))
    task = replace(data.task, tolerance=tolerance or 0, dialect=dialect or data.task.dialect)
    return replace(data, task=task)


def _task_name(source: TableSource) -> str:
    if isinstance(source, str) and source.startswith("hf:"):
        return source.removeprefix("hf:").rstrip("/").rpartition("/")[2]
    return Path(source).absolute().stem if isinstance(source, str | Path) else "custom"


def _tables_by_split(
    source: TableSource, dev_file: TableSource | None, test_file: TableSource | None
) -> dict[str, TableSource]:
    given = {split: file for split, file in (("dev", dev_file), ("test", test_file)) if file is not None}
    if isinstance(source, str) and source == "example":
        source = _EXAMPLE
    elif isinstance(source, str | Path) and Path(source).expanduser().is_dir():
        return {**_tables_in(Path(source).expanduser()), **given}
    elif isinstance(source, str) and source.replace("-", "_").isidentifier():
        raise InputError(
            f"There is no task called {source!r}. Give one of example, {', '.join(BENCHMARKS)}, "
            "a table file such as cases.csv, a folder of them, or hf:ID."
        )
    return {"train" if given else "all": source, **given}


def _tables_in(folder: Path) -> dict[str, Path]:
    """The tables that have a split in their names, such as `train.csv` and `claims_test.jsonl`."""
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        splits = {SPLITS[word] for word in re.findall("[a-z]+", path.stem.lower()) if word in SPLITS}
        is_table = path.suffix.lower() in READERS and not path.name.startswith((".", "~"))
        if is_table and len(splits) == 1 and (other := found.setdefault(splits.pop(), path)) != path:
            raise InputError(
                f"{other} and {path} hold the same split. Name the files with TASK --test-file FILE."
            )
    if not found:
        raise InputError(f"{folder} has no table named train, dev or test. Give the path of a table.")
    return found
