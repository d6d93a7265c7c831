"""A policy tried on cases: those that people decided, those of an earlier version, and those to ask about."""

from ._agreement import (
    STATUSES as STATUSES,
    Agreement as Agreement,
    CaseGroup as CaseGroup,
    CheckedCase as CheckedCase,
    Tally as Tally,
    check_case as check_case,
)
from ._proposals import propose_cases as propose_cases
from ._table import CaseTable as CaseTable, Record as Record
from ._versions import (
    Change as Change,
    ChangeGroup as ChangeGroup,
    Difference as Difference,
    Versions as Versions,
)
