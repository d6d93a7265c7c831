"""Users' tables, in and out. polars and datasets are imported on use, to keep start-up short."""

from ._labelled import load_table_task
from ._rows import Table, read_table
from ._sources import TableSource
from ._writing import check_table_path, write_table

__all__ = ["Table", "TableSource", "check_table_path", "load_table_task", "read_table", "write_table"]
