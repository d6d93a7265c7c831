"""What a careful reader would query in a policy, found by comparing it with its document and with itself."""

from collections.abc import Iterable

from .._examples import Example
from .._rules import Outline
from ._code import (
    first_lines_missed as first_lines_missed,
    marked_readings,
    table_gaps,
    unreachable_code,
    unused_names,
)
from ._coverage import Coverage as Coverage, changed_quotations, unquoted_rules
from ._document import Document as Document, Sentence as Sentence
from ._figures import absent_figures as absent_figures, compare_figures
from ._finding import (
    CONTRADICTIONS as CONTRADICTIONS,
    HEADINGS as HEADINGS,
    OPEN_READINGS as OPEN_READINGS,
    Finding as Finding,
)
from ._wording import compare_wording


def find(outline: Outline, coverage: Coverage | None, examples: Iterable[Example]) -> tuple[Finding, ...]:
    found = [*marked_readings(outline), *unused_names(outline)]
    found += [*unreachable_code(outline, examples), *table_gaps(outline, examples)]
    if coverage:
        for check in (changed_quotations, unquoted_rules, compare_figures, compare_wording):
            found += check(coverage)
    kinds = list(HEADINGS)
    return tuple(sorted(dict.fromkeys(found), key=lambda finding: (kinds.index(finding.kind), finding.line)))
