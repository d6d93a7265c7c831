"""The one way in for every source of rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

from ...support import InputError
from .._limits import check_file
from ._delimited import read_delimited
from ._json import read_json
from ._rows import Rows, column_key, rows_of_records, rows_of_typed
from ._workbooks import WORKBOOK_SUFFIXES, read_workbook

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

    Example:
        >>> for number, cells, fault in open_rows("claims.csv", expected=["amount"]):
        ...     print(number, fault or cells["amount"])
    """
    if isinstance(source, str) and source.startswith("hf:"):
        return _read_dataset(source, _load_dataset(source))
    if isinstance(source, str | Path):
        return _read_file(Path(source).expanduser(), set(map(column_key, expected)))
    if isinstance(source, Sequence):
        records = ({str(k): v for k, v in r.items()} if hasattr(r, "items") else r for r in source)
        return rows_of_records("the list", enumerate(records, 1))

    import polars as pl

    if isinstance(source, pl.DataFrame):
        return rows_of_typed("the frame", source.schema, source.iter_rows(named=True))
    return _read_dataset("the dataset", source)


def task_name(source: TableSource) -> str:
    if isinstance(source, str) and source.startswith("hf:"):
        return source.removeprefix("hf:").rstrip("/").rpartition("/")[2]
    return Path(source).stem if isinstance(source, str | Path) else "custom"


def _read_parquet(path: Path, _expected: Set[str]) -> Rows:
    import polars as pl
    import pyarrow as pa
    import pyarrow.parquet as pq

    polars_errors = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
    failures = (OSError, ValueError, OverflowError, pa.ArrowException, *polars_errors)

    def refusal(error: BaseException) -> InputError:
        return InputError(f"Cannot read {path} as Parquet ({error}). Export it again.")

    def records() -> Iterator[dict[str, Any]]:
        try:
            with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
                for batch in file.iter_batches(batch_size=512, use_threads=False):
                    yield from pl.DataFrame(batch).iter_rows(named=True)
        except failures as error:
            raise refusal(error) from error

    try:
        return rows_of_typed(str(path), pl.DataFrame(pq.read_schema(path).empty_table()).schema, records())
    except failures as error:
        raise refusal(error) from error


_READERS: dict[str, Callable[[Path, Set[str]], Rows]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), read_delimited),
    **dict.fromkeys(WORKBOOK_SUFFIXES, read_workbook),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), read_json),
    ".parquet": _read_parquet,
}


def _read_file(path: Path, expected: Set[str]) -> Rows:
    check_file(path)
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"Cannot tell the format of {path}. Save it as one of {', '.join(_READERS)}.")
    return reader(path, expected)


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
    return rows_of_typed(name, joined.schema, joined.iter_rows(named=True))
