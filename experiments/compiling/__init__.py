"""Build the programs that a run is asked for, ours or a user's, and compile them with any optimizer."""

from ._compiler import Compiler as Compiler, OptimizerChoice as OptimizerChoice
from ._metric import MetricChoice as MetricChoice, with_metric as with_metric
from ._own_code import own_code as own_code
from ._students import (
    ProgramChoice as ProgramChoice,
    ProgramChoices as ProgramChoices,
    students_for as students_for,
)
