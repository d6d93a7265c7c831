"""Turn run folders into a page, with tables and charts for papers. Nothing here calls a model."""

from ._report import read_results, summarize_runs as summarize_runs, write_report

__all__ = ["read_results", "write_report"]
