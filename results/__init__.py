"""What a run found, as typed records, and the folder that keeps them. Nothing here calls a model."""

from .figures import Chart, Point, Quantity, Series, Table
from .runs import Case, Manifest, QuotedFact, Results, Run, SavedRun, Trial, read_run
from .scores import CheckCounts, Comparison, Cost, Difference, Score, Unchecked, Usage
from .side_by_side import paired_runs

__all__ = [
    "Case",
    "Chart",
    "CheckCounts",
    "Comparison",
    "Cost",
    "Difference",
    "Manifest",
    "Point",
    "Quantity",
    "QuotedFact",
    "Results",
    "Run",
    "SavedRun",
    "Score",
    "Series",
    "Table",
    "Trial",
    "Unchecked",
    "Usage",
    "paired_runs",
    "read_run",
]
