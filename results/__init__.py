"""What a run found, as typed records, and the folder that keeps them. Nothing here calls a model."""

from ._cases import Case, QuotedFact, case_table as case_table
from ._figures import Cell as Cell, Chart, Point, Quantity, Series, Table
from ._folder import (
    MANIFEST as MANIFEST,
    PREDICTIONS as PREDICTIONS,
    REPORT as REPORT,
    RESULTS as RESULTS,
    RUN_VERSION as RUN_VERSION,
    STUDY as STUDY,
    Manifest,
    read_manifest as read_manifest,
    remove_report as remove_report,
    report_folders as report_folders,
)
from ._record import Record as Record
from ._results import Results
from ._runs import Run, SavedRun, paired_runs, read_run, refusing_damage as refusing_damage
from ._scores import (
    LOST_REPLIES as LOST_REPLIES,
    Bounded as Bounded,
    CheckCounts,
    Comparison,
    Cost,
    Difference,
    Score,
    Trial,
    Unchecked,
    Usage,
    metric_name as metric_name,
)
from ._studies import (
    Curve as Curve,
    Memory as Memory,
    MemoryRates as MemoryRates,
    Published as Published,
    Rate as Rate,
    Reproduction as Reproduction,
    ScoredPoint as ScoredPoint,
    StepRates as StepRates,
    UnscoredPoint as UnscoredPoint,
)
from ._verdict import (
    NO_VERDICT as NO_VERDICT,
    difference as difference,
    judge as judge,
    mean_difference as mean_difference,
    mean_score as mean_score,
    over_seeds as over_seeds,
    scope as scope,
    verdict_of as verdict_of,
)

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
