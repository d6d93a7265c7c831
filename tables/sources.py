"""The one way in for every source of rows, as a stream or held in memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

from ..support import InputError
from .delimited import read_delimited
from .json_records import read_json
from .rows import Row, Rows, column_key, record_rows, rows_of_records
from .text import (
    MAX_COLUMNS,
    MAX_ROWS,
    MAX_TABLE_BYTES,
    MAX_UNPACKED_BYTES,
    check_file,
    check_limit,
    library_errors,
)
from .workbooks import read_workbook
from .writing import arrow_batch, arrow_schema

if TYPE_CHECKING:
    import datasets
    import dspy
    import polars as pl

TableSource: TypeAlias = Union[
    str,
    Path,
    "pl.DataFrame",
    "datasets.Dataset",
    "datasets.DatasetDict",
    Sequence["dspy.Example | Mapping[str, Any]"],
]


def open_rows(source: TableSource, expected: Iterable[str] = ()) -> Rows:
    """Read a table one row at a time, so that its size does not matter.

    Cells of CSV and Excel files are text, and an empty one is "". Other sources keep their types and
    nested records. A row that cannot be read has a `fault`, and costs no other row.

    Args:
        source: A table file, "hf:ID", a polars frame, a Hugging Face dataset, or a list of dicts.
        expected: Names that the columns may have. They help to find the header, separator and sheet.
    """
    if isinstance(source, str) and source.startswith("hf:"):
        return _read_dataset(source, _load_dataset(source))
    if isinstance(source, str | Path):
        check_file(path := Path(source).expanduser())
        if path.suffix.lower() not in READERS:
            raise InputError(f"Cannot tell the format of {path}. Save it as one of {', '.join(READERS)}.")
        return READERS[path.suffix.lower()](path, set(filter(None, map(column_key, expected))))
    if isinstance(source, Sequence):
        records = ({str(k): v for k, v in r.items()} if hasattr(r, "items") else r for r in source)
        return rows_of_records("the list", enumerate(records, 1))

    import polars as pl

    if isinstance(source, pl.DataFrame):
        return _typed_rows("the frame", source.schema, source.iter_rows(named=True))
    return _read_dataset("the dataset", source)


def read_whole(source: TableSource, expected: Iterable[str]) -> tuple[Rows, list[Row]]:
    """A table held in memory, within the limits for that. Its `titles` are those of all its rows."""
    if isinstance(source, str | Path) and not str(source).startswith("hf:"):
        check_file(Path(source).expanduser(), MAX_TABLE_BYTES)
    table, rows, size = open_rows(source, expected), [], 0
    for row in table:
        rows += [row] if row.cells or row.fault else []
        if len(rows) > MAX_ROWS:
            raise InputError(f"{table.name} has more rows than the limit of {MAX_ROWS:,}. Use a part of it.")
        if not table.fixed:
            table.titles.update(zip(row.cells, row.cells, strict=True))
        if table.schema is not None:
            # A frame or a Parquet file stores a repeated document once, but its rows do not.
            size += sum(len(cell) for cell in row.cells.values() if isinstance(cell, str))
            check_limit(table.name, size, MAX_UNPACKED_BYTES, "or more characters")
    check_limit(table.name, len(table.titles), MAX_COLUMNS, "columns")
    if not rows:
        raise InputError(f"{table.name} has no rows. Add one row for each case.")
    return replace(table, pieces=iter(rows), parse=iter), rows


def as_frame(table: Rows, rows: list[Row]) -> "pl.DataFrame":
    import polars as pl

    if table.schema is not None:
        return pl.DataFrame([row.cells for row in rows], schema=table.schema)
    records = [{name: cell for name, cell in row.cells.items() if cell or not table.fixed} for row in rows]
    columns = [name for name, title in table.titles.items() if title or any(name in row for row in records)]
    frame = pl.DataFrame(arrow_batch(records, columns, arrow_schema([records], columns)))
    return frame.cast({pl.Null: pl.String})


def _read_parquet(path: Path, _expected: Set[str]) -> Rows:
    import polars as pl
    import pyarrow.parquet as pq

    def records() -> Iterator[dict[str, Any]]:
        with (
            library_errors(path, "Parquet", "Export it again."),
            pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file,
        ):
            for batch in file.iter_batches(batch_size=512, use_threads=False):
                yield from pl.DataFrame(batch).iter_rows(named=True)

    with library_errors(path, "Parquet", "Export it again."):
        return _typed_rows(str(path), pl.DataFrame(pq.read_schema(path).empty_table()).schema, records())


def _typed_rows(name: str, schema: "pl.Schema", records: Iterable[dict[str, Any]]) -> Rows:
    return Rows(name, {key: key for key in schema}, enumerate(records, 1), record_rows, schema=schema)


READERS: dict[str, Callable[[Path, Set[str]], Rows]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), read_delimited),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_workbook),
    **dict.fromkeys((".json", ".jsonl", ".ndjson", ".log"), read_json),
    ".parquet": _read_parquet,
}


def _load_dataset(source: str) -> Any:
    import datasets

    name, _, config = source.removeprefix("hf:").partition("#")
    try:
        return datasets.load_dataset(name, config or None)
    except Exception as error:  # The hub client and each file format raise their own unrelated types.
        raise InputError(
            f"Cannot load {source}: {error.__cause__ or error}. Check the name, and write hf:ID#CONFIG "
            "if the dataset has several configurations."
        ) from error


def _read_dataset(name: str, source: Any) -> Rows:
    import datasets
    import polars as pl

    if not isinstance(source, datasets.Dataset | datasets.DatasetDict) or source == {}:
        raise InputError(
            f"Cannot read rows from this {type(source).__name__}. Pass a file, a polars DataFrame, "
            "a datasets.Dataset, or a list of dicts or DSPy examples."
        )
    parts = dict(source) if isinstance(source, datasets.DatasetDict) else {"all": source}
    frames = []
    for split, part in parts.items():
        frame = pl.DataFrame(part.with_format("arrow")[:])
        for title, feature in part.features.items():
            if isinstance(feature, datasets.ClassLabel):
                # The number -1, for a hidden label, becomes an empty cell.
                labels = dict(enumerate(feature.names))
                frame = frame.with_columns(
                    pl.col(title).replace_strict(labels, default=None, return_dtype=pl.String)
                )
        # A lone split is called train whatever it is for.
        if len(parts) > 1 and "split" not in map(str.lower, frame.columns):
            frame = frame.with_columns(split=pl.lit(str(split)))
        frames.append(frame)
    joined = pl.concat(frames, how="diagonal_relaxed")
    return _typed_rows(name, joined.schema, joined.iter_rows(named=True))
