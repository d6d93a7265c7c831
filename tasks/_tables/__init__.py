"""Users' tables, in and out. polars, openpyxl and datasets are imported on use, to keep start-up short."""

from ._columns import ColumnChoices
from ._labelled import load_table_task
from ._problems import Table, read_table
from ._rows import Row, Rows, column_key
from ._sources import TableSource, open_rows
from ._values import with_plain_values
from ._writing import check_table_path, write_rows, write_table

__all__ = [
    "ColumnChoices",
    "Row",
    "Rows",
    "Table",
    "TableSource",
    "check_table_path",
    "column_key",
    "load_table_task",
    "open_rows",
    "read_table",
    "with_plain_values",
    "write_rows",
    "write_table",
]
