"""Reviews a policy against its document, decided cases and an earlier version. No model is used."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..policies import Policy, json_value, load_policy
from ..support import InputError
from ._examples import Examples
from ._rules import Outline
from .cases import (
    Agreement,
    CaseTable,
    Difference,
    Tally,
    Versions,
    check_case,
    propose_cases,
)
from .findings import Coverage, Document, Finding, find, first_lines_missed

_FAULTS_LISTED = 10


@dataclass(frozen=True)
class Review:
    """What `review_policy` found.

    Attributes:
        policy: The policy that was reviewed.
        findings: What a person should look at, with likely mistakes first.
        agreement: How the policy compares with the decided cases, if a table was given.
        difference: How it differs from the earlier version, if one was given.
        warnings: The rows of the table that cannot be read, and the like.

    The other fields are working state, which `write_review` and `propose_repairs` use.
    """

    policy: Policy
    findings: tuple[Finding, ...]
    agreement: Agreement | None
    difference: Difference | None
    warnings: tuple[str, ...]
    outline: Outline = field(repr=False)
    coverage: Coverage | None = field(repr=False)
    examples: Examples = field(repr=False)

    @property
    def passes(self) -> bool:
        """Whether the policy gives the decided outcome in every decided case. One left open fails."""
        return not self.agreement or sum(self.agreement.counts.values()) == self.agreement.counts["agree"]

    def proposed_cases(self) -> list[dict[str, Any]]:
        """Rows just below, at and just above each threshold, with empty outcomes for a person to fill in."""
        return propose_cases(self.outline, self.examples)

    def to_json(self) -> dict[str, Any]:
        """The review in plain values, as `review --json` prints it."""
        agreement, difference = self.agreement or Agreement(), self.difference or Difference()
        groups = [
            {"outcome": g.outcome, "status": g.status, "rule": g.rule and asdict(g.rule), "rows": g.rows}
            | {"example": g.example.record.row}
            for g in agreement.groups
        ]
        return {
            "policy": self.policy.digest,
            "findings": [asdict(finding) for finding in self.findings],
            "cases": agreement.counts,
            "groups": groups,
            "unreached": [asdict(rule) for rule in agreement.unreached],
            "changed": difference.rows,
            "changes": [json_value(asdict(change)) for change in difference.changes],
            "totals": difference.totals,
            "warnings": list(self.warnings),
        }


def review_policy(
    policy: Policy | str | Path,
    *,
    document: str | None = None,
    cases: Any = None,
    against: Policy | str | Path | None = None,
    columns: Mapping[str, str] | None = None,
) -> Review:
    """Check a policy, and compare it with whichever of the other three are given.

    Args:
        policy: A policy, or the path of its file.
        document: The text of the rules, as from `read_document`.
        cases: A table file, a data frame or a list of dicts. Its columns are facts, and a column named after
            an outcome holds the value that people decided.
        against: An earlier version of the policy, or the path of its file.
        columns: The table's own name for a fact or an outcome, as in `{"eligible": "Decision"}`.

    Raises:
        InputError: If a file cannot be read, or the table does not fit the policy.

    Example:
        >>> review = review_policy("grant.policy", document=read_document("grant.md"), cases="decided.csv")
        >>> review.agreement.counts
        {'agree': 40, 'disagree': 2, 'unsettled': 0}
        >>> review.findings[0].message
        'The code has 350 where the document has £300: “The grant is at most £300.”'
    """
    outline = Outline(_loaded(policy))
    old = Outline(_loaded(against)) if against is not None else None
    versions = Versions(old, outline) if old else None
    agreement, warnings = None, []
    if cases is not None:
        table = CaseTable(cases, [side.policy for side in (outline, old) if side], columns or {})
        agreement = _go_through(table, outline, versions, warnings)
    # Made-up cases start from real ones where there are any, so that their facts are plausible.
    starts = [group.example.facts for group in agreement.groups[:8]] if agreement else []
    examples = Examples(outline.policy, starts)
    if versions and cases is None:
        versions.add_examples(examples)
    coverage = Coverage(outline, Document(document)) if document is not None else None
    findings, difference = find(outline, coverage, examples), versions.result() if versions else None
    return Review(
        outline.policy, findings, agreement, difference, tuple(warnings), outline, coverage, examples
    )


def _loaded(policy: Policy | str | Path) -> Policy:
    return policy if isinstance(policy, Policy) else load_policy(policy)


def _go_through(
    table: CaseTable, outline: Outline, versions: Versions | None, warnings: list[str]
) -> Agreement:
    policy, tally = outline.policy, Tally(outline)
    for record in table:
        case = check_case(policy, record)
        tally.add(case)
        if case.record.fault and len(warnings) < _FAULTS_LISTED:
            warnings.append(f"{table.name}, {record.place}: {case.record.fault}")
        if versions and not record.fault:
            versions.add_row(record.row, record.place, record.cells, case.decision)
    agreement = tally.result([outline.rule_at(line) for line in first_lines_missed(outline, tally.reached)])
    if not agreement.cases:
        raise InputError(f"{table.name} has no rows. Give a table with a row for each case.")
    if agreement.unreadable == sum(agreement.counts.values()) + agreement.unlabelled:
        raise InputError(f"No row can be read. {warnings[0]}")
    if policy.facts and not table.has_facts:
        raise InputError(
            f"No column of {table.name} is a fact of the policy. Name the columns "
            f"{', '.join(fact.name for fact in policy.facts[:20])}, or use --column FACT=COLUMN."
        )
    if not table.has_outcomes and not versions:
        names = [outcome.name for outcome in policy.outcomes]
        raise InputError(
            f"{table.name} has no column of decided outcomes. Name one {' or '.join(names)}, "
            f"or use --column {names[0]}=COLUMN."
        )
    if agreement.unreadable > len(warnings):
        warnings.append(f"In all, {agreement.unreadable:,} rows cannot be read. They count as unsettled.")
    return agreement
