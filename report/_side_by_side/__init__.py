"""Several runs side by side: models by tasks, as in Table 1 of the paper, and paired differences."""

from ._pairing import SideBySide as SideBySide
from ._summary import summary as summary
from ._tables import (
    between_runs as between_runs,
    gains as gains,
    models_by_tasks as models_by_tasks,
    scores as scores,
)
