"""Reviews a policy against its document, decided cases and an earlier version. No model is used."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any

from ..documents.reading import documents_in, read_document
from ..policies import Policy, load_policy
from ..policies.case_table import CaseTable
from ..policies.cells import Between, json_value
from ..policies.facts import flat_facts
from ..solver.thresholds import threshold_cases
from ..support import InputError
from ..support.files import is_private
from ..tables.notation import DateOrder, DecimalMark
from ..tables.rows import ColumnChoices
from .agreement import Agreement, AgreementCounter, Facts
from .alternatives import Reading, Readings, Suspect, find_suspects
from .document import Document
from .findings import (
    CONTRADICTIONS,
    HEADINGS,
    Finding,
    accepted_ids,
    failing_cases,
    marked_readings,
    unreachable_code,
    unused_names,
)
from .outline import Outline
from .quotations import Coverage, changed_quotations, compare_figures, unquoted_rules
from .versions import Difference, Versions
from .wording import compare_wording

_FAULTS_LISTED = 10
_MOST_LIKE = 8


@dataclass(frozen=True)
class Review:
    """What `review_policy` found.

    Attributes:
        policy: The policy that was reviewed.
        findings: What a person should look at, with likely mistakes first.
        accepted: The findings that the file accepts, and that are left out of `findings`.
        readings: Each `either`, with those that change the most rows first.
        agreement: How the policy compares with the decided cases, if a table was given.
        suspects: Where the cause of the disagreements that no reading explains is most likely to be.
        difference: How it differs from the earlier version, if one was given.
        warnings: The rows of the table that cannot be read, and the like.

    The other fields are working state, which `write_review` and `propose_repairs` use.
    """

    policy: Policy
    findings: tuple[Finding, ...]
    accepted: tuple[Finding, ...]
    readings: tuple[Reading, ...]
    agreement: Agreement | None
    suspects: tuple[Suspect, ...]
    difference: Difference | None
    warnings: tuple[str, ...]
    outline: Outline = field(repr=False)
    coverage: Coverage | None = field(repr=False)
    is_private: bool = field(repr=False)

    @property
    def passes(self) -> bool:
        """Whether the policy gives the decided outcome in every decided case. One left open fails."""
        return not self.agreement or sum(self.agreement.counts.values()) == self.agreement.counts["agree"]

    @property
    def open_readings(self) -> list[Reading]:
        """The readings whose assumptions nobody has accepted."""
        settled = {finding.id for finding in self.accepted}
        return [reading for reading in self.readings if reading.finding not in settled]

    def proposed_cases(self) -> list[dict[str, Any]]:
        """Rows just below, at and just above each threshold. Their outcomes are empty, to sway nobody."""
        rows = [
            {"what it tests": note}
            | {
                path: "none" if value is None else json_value(value)
                for path, value in flat_facts(facts).items()
            }
            for _, note, cases in threshold_cases(self.policy, like=_typical(self.agreement))
            for facts in cases
        ]
        columns = [*(column for row in rows for column in row), *(o.name for o in self.policy.outcomes)]
        blank = dict.fromkeys(columns, "")
        return [blank | row for row in rows]

    def to_json(self) -> dict[str, Any]:
        """The review in plain values, as `review --json` prints it."""
        agreement, difference = self.agreement or Agreement(), self.difference or Difference()
        groups = [
            {"outcome": g.outcome, "status": g.status, "rule": g.rule, "rows": g.rows}
            | {"example": g.example.row}
            for g in agreement.groups
        ]
        edits = [
            {"outcome": g.first.outcome, "rule": g.revision.new, "old_rule": g.revision.old}
            | {"cell": g.revision.cell, "rows": g.rows, "total": g.total}
            for g in difference.groups
        ]
        edits += [
            {
                "outcome": None,
                "rule": edit.new,
                "old_rule": edit.old,
                "cell": edit.cell,
                "rows": [],
                "total": None,
            }
            for edit in difference.revisions
            if all(group.revision is not edit for group in difference.groups)
        ]
        described = {
            "policy": self.policy.digest,
            "findings": self.findings,
            "accepted": self.accepted,
            "readings": self.readings,
            "cases": agreement.counts,
            "groups": groups,
            "suspects": self.suspects,
            "unreached": agreement.unreached,
            "equivalence": self.difference and difference.equivalence,
            "bounds": difference.bounds,
            "witnesses": difference.witnesses,
            "changed": difference.rows,
            "changes": difference.changes,
            "edits": edits,
            "totals": difference.totals,
            "left_out": difference.left_out,
            "warnings": self.warnings,
        }
        return _plain(described)


def _plain(value: Any) -> Any:
    """The fields that a record keeps out of its `repr` are working state, and stay out of JSON too."""
    if is_dataclass(value) and not isinstance(value, Between):
        value = {member.name: getattr(value, member.name) for member in fields(value) if member.repr}
    if isinstance(value, Mapping):
        return {name: _plain(part) for name, part in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else json_value(value)


def review_policy(
    policy: Policy | str | Path,
    *,
    document: str | Path | Mapping[str, str] | None = None,
    cases: Any = None,
    against: Policy | str | Path | None = None,
    columns: ColumnChoices | None = None,
    decimal_mark: DecimalMark | None = None,
    date_order: DateOrder | None = None,
) -> Review:
    """Check a policy, and compare it with whichever of the other three are given.

    Args:
        policy: A policy, or the path of its file or of a book's folder.
        document: The rules as text, as several texts by name, or as the `Path` of a file or a folder.
        cases: A table file, a server's log, a data frame or a list of dicts. Its columns are facts, and a
            column named after an outcome holds the value that people decided.
        against: An earlier version of the policy, or its path.
        columns: The table's own name for a fact or an outcome, as in `{"eligible": "Decision"}`. This,
            `decimal_mark` and `date_order` are as for `CaseTable`.

    Raises:
        InputError: If a file cannot be read, or the table does not fit the policy.

    Example:
        >>> policy = Policy("class Case:\\n  age: int\\ndef adult(c: Case) -> bool:\\n  return c.age > 18")
        >>> review = review_policy(policy, cases=[{"age": 18, "adult": "yes"}, {"age": 9, "adult": "no"}])
        >>> review.agreement.counts
        {'agree': 1, 'disagree': 1, 'unsettled': 0}
        >>> review.suspects[0].rule.line
        4
    """
    outline = Outline(_loaded(policy))
    texts = _texts_at(document) if isinstance(document, Path) else document
    old = Outline(_loaded(against)) if against is not None else None
    tally, readings, versions = (
        AgreementCounter(outline),
        Readings(outline),
        Versions(old, outline) if old else None,
    )
    agreement, warnings = None, []
    if cases is not None:
        policies = [side.policy for side in (outline, old) if side]
        table = CaseTable(cases, policies, columns=columns, decimal_mark=decimal_mark, date_order=date_order)
        agreement, warnings = _go_through(table, tally, readings, versions)
    like = _typical(agreement)
    coverage = Coverage(outline, Document(texts)) if texts is not None else None
    found = [*marked_readings(outline), *unused_names(outline), *failing_cases(outline, like)]
    found += [
        *unreachable_code(outline, tally.reached, like),
        *(against_document(coverage) if coverage else ()),
    ]
    kinds, quiet = list(HEADINGS), accepted_ids(outline.policy)
    found = sorted(dict.fromkeys(found), key=lambda finding: (kinds.index(finding.kind), finding.at))
    findings = [finding for finding in found if finding.id not in quiet]
    doubted = {finding.at for finding in findings if finding.kind in CONTRADICTIONS}
    return Review(
        policy=outline.policy,
        findings=tuple(coverage.gathered(findings) if coverage else findings),
        accepted=tuple(finding for finding in found if finding.id in quiet),
        readings=readings.result(like),
        agreement=agreement,
        suspects=find_suspects(outline, tally, readings.explained, doubted),
        difference=versions.result(like) if versions else None,
        warnings=tuple(warnings),
        outline=outline,
        coverage=coverage,
        is_private=isinstance(cases, str | Path) and is_private(Path(cases).expanduser()),
    )


def against_document(coverage: Coverage) -> Iterator[Finding]:
    for check in (changed_quotations, unquoted_rules, compare_figures, compare_wording):
        yield from check(coverage)


def _loaded(policy: Policy | str | Path) -> Policy:
    return policy if isinstance(policy, Policy) else load_policy(policy)


def _texts_at(path: Path) -> str | dict[str, str]:
    if not path.expanduser().is_dir():
        return read_document(path, keep_lines=True)
    return {file.name: read_document(file, keep_lines=True) for file in documents_in(path)}


def _typical(agreement: Agreement | None) -> list[Facts]:
    """Real cases of several kinds, which the solver's own are to resemble."""
    examples = [group.example for group in agreement.groups] or agreement.cases if agreement else []
    return [case.facts for case in examples[:_MOST_LIKE] if case.decision]


def _go_through(
    table: CaseTable, tally: AgreementCounter, readings: Readings, versions: Versions | None
) -> tuple[Agreement, list[str]]:
    policy, warnings, faults = table.policies[0], table.check_columns(), []
    for case, cells in tally.check(table):
        readings.add(case)
        if case.fault and len(faults) < _FAULTS_LISTED:
            faults.append(f"{table.name}, {case.place}: {case.fault}")
        if versions and cells:
            versions.add_row(case, cells)
    agreement = tally.result()
    counted = sum(agreement.counts.values())
    if not agreement.cases:
        raise InputError(f"{table.name} has no rows. Give a table with a row for each case.")
    if agreement.unreadable == counted + agreement.unlabelled:
        raise InputError(f"No row can be read. {faults[0]}")
    names = [outcome.name for outcome in policy.outcomes]
    if table.outcomes and not (agreement.groups or versions):
        raise InputError(
            f"No row of {table.name} has a decided outcome. Fill in {' or '.join(table.outcomes)}."
        )
    if table.outcomes and (untested := [name for name in names if name not in table.outcomes]):
        warnings.append(f"{table.name} has no column for {', '.join(untested)}, so that is not tested.")
    if not (agreement.groups or versions):
        raise InputError(
            f"{table.name} has no column of decided outcomes. Name one {' or '.join(names)}, "
            f"or use --column {names[0]}=COLUMN."
        )
    if agreement.unreadable > len(faults):
        faults.append(f"In all, {agreement.unreadable:,} rows cannot be read. They count as unsettled.")
    return agreement, warnings + faults
