"""Turn run folders into a page, with tables and charts for papers. Nothing here calls a model."""

from .writing import read_results, write_report

__all__ = ["read_results", "write_report"]
