"""Marks the edits that the document does not confirm. A model's word that it does is not enough."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress

from ...policies import Edit, Policy, edited
from ...support import InputError
from .._examples import Examples
from .._rules import Outline
from ..findings import CONTRADICTIONS, OPEN_READINGS, Coverage, Document, Finding, find

_MARK = "# fitted: the document does not confirm this change."


def with_marks(
    policy: Policy, edits: Sequence[Edit], document: Document | None, *, for_cases: bool, in_doubt: bool
) -> tuple[Edit, ...]:
    """The edits, with a `# fitted:` comment added to each that the document does not confirm.

    Each is judged alone, by the findings with and without it. No edit may contradict the document. One that
    is made `for_cases` must also clear a finding and leave the assumptions as they are, and is never
    confirmed if the model itself is `in_doubt`.
    """
    whole = Policy(edited(policy.source, edits))
    after, marked = _mistakes(whole, document), []
    for place, edit in enumerate(edits):
        without = policy
        with suppress(InputError):  # An edit that the others need is judged together with them.
            without = Policy(edited(policy.source, [*edits[:place], *edits[place + 1 :]]))
        before = _mistakes(without, document)
        is_confirmed = _contradictions(after) <= _contradictions(before)
        if for_cases:
            keeps_assumptions = _marks("assumed", edit.old) == _marks("assumed", edit.new)
            is_confirmed &= bool(document) and keeps_assumptions and not in_doubt
            is_confirmed &= _count(after) < _count(before)
        changes_code = ast.dump(whole.tree) != ast.dump(without.tree)
        marked.append(_marked(edit) if changes_code and not is_confirmed and not is_fitted(edit) else edit)
    return tuple(marked)


def is_fitted(edit: Edit) -> bool:
    return bool(_marks("fitted", edit.new) - _marks("fitted", edit.old))


def _mistakes(policy: Policy, document: Document | None) -> list[Finding]:
    if document is None:
        return []
    outline = Outline(policy)
    return [
        f for f in find(outline, Coverage(outline, document), Examples(policy)) if f.kind not in OPEN_READINGS
    ]


def _contradictions(findings: list[Finding]) -> set[str]:
    return {finding.message for finding in findings if finding.kind in CONTRADICTIONS}


def _count(findings: list[Finding]) -> int:
    """A finding that lists sentences counts once for each."""
    return sum(max(1, finding.message.count("\n")) for finding in findings)


def _marks(kind: str, lines: Sequence[str]) -> set[str]:
    return set(re.findall(rf"#\s*{kind}\s*:.*\S", "\n".join(lines), re.IGNORECASE))


def _marked(edit: Edit) -> Edit:
    """The mark goes over the first line of code that differs."""
    old, new = ([line for line in side if line.strip()[:1] not in "#"] for side in (edit.old, edit.new))
    same = next((at for at, line in enumerate(new) if old[at : at + 1] != [line]), len(new))
    code_lines = [at for at, line in enumerate(edit.new) if line in new]
    place = code_lines[same] if same < len(new) else len(edit.new)
    below = [*new[same:], *old[same:], ""][0]
    indent = below[: len(below) - len(below.lstrip())]
    return Edit(edit.old, (*edit.new[:place], indent + _MARK, *edit.new[place:]))
