"""Turn any source of rows into a grid."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

from ...support import InputError
from .._limits import MAX_TABLE_BYTES, MAX_UNPACKED_BYTES, check_file, check_limit
from ._columns import ColumnNames
from ._grid import Grid, check_shape, grid_from_frame, grid_from_records
from ._json import read_json
from ._spreadsheets import read_delimited, read_workbook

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


def read_grid(source: TableSource, names: ColumnNames) -> Grid:
    if isinstance(source, str) and source.startswith("hf:"):
        return _read_dataset(source, _load_dataset(source))
    if isinstance(source, str | Path):
        return _read_file(Path(source).expanduser(), names)
    if isinstance(source, Sequence):
        records = [dict(item.items()) if hasattr(item, "items") else item for item in source]
        return grid_from_records("the list", [(f"row {n}", record) for n, record in enumerate(records, 1)])

    import polars as pl

    if isinstance(source, pl.DataFrame):
        return grid_from_frame("the frame", source)
    return _read_dataset("the dataset", source)


def task_name(source: TableSource) -> str:
    if isinstance(source, str) and source.startswith("hf:"):
        return source.removeprefix("hf:").rstrip("/").rpartition("/")[2]
    return Path(source).stem if isinstance(source, str | Path) else "custom"


def _read_parquet(path: Path, _names: ColumnNames) -> Grid:
    import polars as pl
    import pyarrow.parquet as pq

    try:
        layout = pq.read_metadata(path)
        check_shape(path, layout.num_rows)
        unpacked = sum(layout.row_group(index).total_byte_size for index in range(layout.num_row_groups))
        check_limit(path, unpacked, MAX_UNPACKED_BYTES, "bytes when unpacked")
        frame = pl.read_parquet(path, glob=False)
    except InputError:
        raise
    except (OSError, ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"Cannot read {path} as Parquet ({error}). Export it again.") from error
    return grid_from_frame(str(path), frame)


_READERS: dict[str, Callable[[Path, ColumnNames], Grid]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), read_delimited),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_workbook),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), read_json),
    ".parquet": _read_parquet,
}


def _read_file(path: Path, names: ColumnNames) -> Grid:
    check_file(path, MAX_TABLE_BYTES)
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"Cannot tell the format of {path}. Save it as one of {', '.join(_READERS)}.")
    return reader(path, names)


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


def _read_dataset(name: str, source: Any) -> Grid:
    import datasets
    import polars as pl

    if not isinstance(source, datasets.Dataset | datasets.DatasetDict) or source == {}:
        raise InputError(
            f"Cannot read rows from this {type(source).__name__}. Pass a file, a polars DataFrame, "
            "a datasets.Dataset, or a list of dicts or DSPy examples."
        )
    parts = dict(source) if isinstance(source, datasets.DatasetDict) else {"all": source}
    check_shape(name, sum(part.num_rows for part in parts.values()))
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
    return grid_from_frame(name, pl.concat(frames, how="diagonal_relaxed"))
