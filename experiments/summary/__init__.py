"""From programs' predictions to the records that a run stores."""

from ._cases import cases_of as cases_of
from ._description import describe_run as describe_run
from ._summarize import summarize as summarize
from ._warnings import no_verdict as no_verdict, pooled_warnings as pooled_warnings
