"""One way in for every source of problems."""

from pathlib import Path

from ..support import InputError
from ._benchmarks import BENCHMARKS, load_benchmark
from ._problem import Problem
from ._task import Task, TaskData


def load_task(
    source: str, *, data_dir: str | Path | None = None, cache_dir: str | Path | None = None, **options: object
) -> TaskData:
    """Read the bundled example or a benchmark."""
    if source in BENCHMARKS:
        return load_benchmark(BENCHMARKS[source], data_dir, cache_dir)
    if source != "example":
        raise InputError(f"Unknown task {source!r}. Choose from: example, {', '.join(BENCHMARKS)}.")
    import polars as pl

    rows = pl.read_csv(Path(__file__).parent / "data" / "example.csv", infer_schema=False).fill_null("")
    task = Task(name="example", truth={"true": "yes", "false": "no", "unknown": "unknown"})
    return TaskData(task=task, parts={"all": [Problem(**row) for row in rows.to_dicts()]})
