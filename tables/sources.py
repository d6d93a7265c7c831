"""The one way in for every source of rows, as a stream or held in memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

from ..support import InputError
from .delimited import read_delimited
from .json_records import read_json
from .rows import Row, Rows, cell_text, column_key, encodable, is_blank, rows_of_records, rows_of_typed
from .text import MAX_COLUMNS, MAX_ROWS, MAX_TABLE_BYTES, MAX_UNPACKED_BYTES, check_file, check_limit
from .workbooks import WORKBOOK_SUFFIXES, read_workbook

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
    return Path(source).absolute().stem if isinstance(source, str | Path) else "custom"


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
    **dict.fromkeys((".json", ".jsonl", ".ndjson", ".log"), read_json),
    ".parquet": _read_parquet,
}
TABLE_SUFFIXES = tuple(_READERS)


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


@dataclass(frozen=True)
class Grid:
    """All the rows of `source`, and the title of every column that any of them has."""

    source: Rows
    titles: dict[str, str]
    rows: list[Row]

    @property
    def name(self) -> str:
        return self.source.name

    def place(self, row: Row) -> str:
        return self.source.place(row.number)

    def find(self, title: str) -> str | None:
        return self.source.find(title, self.titles)

    def to_frame(self) -> "pl.DataFrame":
        import polars as pl

        if self.source.schema is not None:
            return pl.DataFrame([row.cells for row in self.rows], schema=self.source.schema)
        columns = {}
        for name, title in self.titles.items():
            values = [row.cells.get(name) for row in self.rows]
            if title or not all(map(is_blank, values)):
                columns[encodable(name)] = _series(
                    [v or None for v in values] if self.source.fixed else values
                )
        return pl.DataFrame(columns)


def read_grid(source: TableSource, expected: Iterable[str]) -> Grid:
    if isinstance(source, str | Path) and not str(source).startswith("hf:"):
        check_file(Path(source).expanduser(), MAX_TABLE_BYTES)
    opened = open_rows(source, expected)
    titles, rows, size = dict(opened.titles), [], 0
    for row in opened:
        if row.cells or row.fault:
            rows.append(row)
        if len(rows) > MAX_ROWS:
            raise InputError(f"{opened.name} has more rows than the limit of {MAX_ROWS:,}. Use a part of it.")
        if not opened.fixed:
            titles.update(zip(row.cells, row.cells, strict=True))
        if opened.schema is not None:
            # A frame or a Parquet file stores a repeated document once, but its rows do not.
            size += sum(len(cell) for cell in row.cells.values() if isinstance(cell, str))
            check_limit(opened.name, size, MAX_UNPACKED_BYTES, "or more characters")
    check_limit(opened.name, len(titles), MAX_COLUMNS, "columns")
    if not rows:
        raise InputError(f"{opened.name} has no rows. Add one row for each case.")
    return Grid(opened, titles, rows)


def _series(values: list[Any]) -> "pl.Series":
    """A column in its own type, or as text where its values have no type in common."""
    import polars as pl

    if all(value is None or isinstance(value, str) for value in values):
        return pl.Series([value and encodable(value) for value in values], dtype=pl.String)

    import pyarrow as pa

    try:
        return pl.Series(pa.array(values))
    except (pa.ArrowException, ValueError, TypeError, OverflowError):
        return pl.Series([None if value is None else cell_text(value) for value in values], dtype=pl.String)
