"""Users' tables, in and out. polars, openpyxl and datasets are imported on use, to keep start-up short."""
