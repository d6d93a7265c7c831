"""Tables whose columns have types: polars frames, Parquet files and Hugging Face datasets."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ..support import InputError
from ..support.work import batched
from .rows import Row, Rows, as_text
from .text import library_errors

Records = Iterable[Mapping[str, Any]]
_PARQUET_GROUP_ROWS = 2_000


def read_parquet(path: Path) -> Rows:
    def frames() -> Iterator[pl.DataFrame]:
        with library_errors(path, "Parquet", "Export it again."):
            yield pl.DataFrame(pq.read_schema(path).empty_table())
            with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
                yield from map(pl.DataFrame, file.iter_batches(batch_size=512, use_threads=False))

    return _rows_of_frames(str(path), frames())


def read_object(source: Any) -> Rows:
    """The rows of a frame, of a dataset, or of the dataset that "hf:ID" names."""
    if isinstance(source, pl.DataFrame):
        return _rows_of_frames("the frame", iter([source]))
    import datasets

    name = "the dataset"
    if isinstance(source, str):
        name, (path, _, config) = source, source.removeprefix("hf:").partition("#")
        advice = "Check the name, and write hf:ID#CONFIG if the dataset has several configurations."
        with library_errors(name, "a dataset", advice):
            source = datasets.load_dataset(path, config or None)
    if not isinstance(source, datasets.Dataset | datasets.DatasetDict) or source == {}:
        advice = "Pass a file, a polars DataFrame, a datasets.Dataset, or a list of dicts or DSPy examples."
        raise InputError(f"Cannot read rows from this {type(source).__name__}. {advice}")
    parts, frames = source if isinstance(source, dict) else {"all": source}, []
    for split, part in parts.items():
        frame = pl.DataFrame(part.with_format("arrow")[:]).with_columns(
            # The number -1, for a hidden label, becomes an empty cell.
            pl.col(title).replace_strict(dict(enumerate(feature.names)), default=None, return_dtype=pl.String)
            for title, feature in part.features.items()
            if isinstance(feature, datasets.ClassLabel)
        )
        # A lone split is called train whatever it is for.
        needs_split = len(parts) > 1 and "split" not in map(str.lower, frame.columns)
        frames.append(frame.with_columns(split=pl.lit(str(split))) if needs_split else frame)
    return _rows_of_frames(name, iter([pl.concat(frames, how="diagonal_relaxed")]))


def _rows_of_frames(name: str, frames: Iterator[pl.DataFrame]) -> Rows:
    first = next(frames)
    records = (record for frame in chain([first], frames) for record in frame.iter_rows(named=True))
    return Rows(name, {key: key for key in first.columns}, enumerate(records, 1), schema=first.schema)


def as_frame(table: Rows, rows: list[Row]) -> pl.DataFrame:
    if table.schema is not None:
        return pl.DataFrame([row.cells for row in rows], schema=table.schema)
    records = [{name: cell for name, cell in row.cells.items() if cell or not table.fixed} for row in rows]
    columns = [name for name, title in table.titles.items() if title or any(name in row for row in records)]
    return pl.DataFrame(_as_arrow(records, column_types(records, columns))).cast({pl.Null: pl.String})


def write_frame(file: IO[bytes], frame: pl.DataFrame) -> None:
    try:
        pq.write_table(frame.to_arrow(), file)
    except pa.ArrowException as error:
        raise InputError(f"Parquet cannot hold this table ({error}). Write .jsonl instead.") from error


def write_parquet(file: IO[bytes], rows: Records, types: dict[str, pa.DataType]) -> None:
    with pq.ParquetWriter(file, _as_arrow([], types).schema) as writer:
        for batch in batched(rows, _PARQUET_GROUP_ROWS):
            writer.write_batch(_as_arrow(batch, types))


def column_types(rows: Records, columns: Sequence[str]) -> dict[str, pa.DataType]:
    """A column has the type that all its values share, or else is text."""
    types = dict.fromkeys(columns, pa.null())
    for batch in batched(rows, _PARQUET_GROUP_ROWS):
        for name, known in types.items():
            try:
                found = pa.array([row.get(name) for row in batch]).type
                both = [pa.schema({"": known}), pa.schema({"": found})]
                types[name] = pa.unify_schemas(both, promote_options="permissive").types[0]
            except (pa.ArrowException, ValueError, TypeError, OverflowError):
                types[name] = pa.string()
    # Parquet cannot hold a record without fields.
    return {name: pa.string() if "struct<>" in str(type) else type for name, type in types.items()}


def _as_arrow(rows: Records, types: dict[str, pa.DataType]) -> pa.RecordBatch:
    columns = {}
    for name, type in types.items():
        cells = [row.get(name) for row in rows]
        if type == pa.string():
            cells = [cell if cell is None else as_text(cell) for cell in cells]
        columns[as_text(name)] = pa.array(cells, type)
    return pa.record_batch(columns)
