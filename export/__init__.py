"""Write a program or a policy for use where DSPy and this package are not installed."""

from .exporting import export_program

__all__ = ["export_program"]
