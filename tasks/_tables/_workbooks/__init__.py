"""Read workbooks as they look, in memory that follows the cells that are filled."""

from ._sheets import WORKBOOK_SUFFIXES, read_workbook

__all__ = ["WORKBOOK_SUFFIXES", "read_workbook"]
