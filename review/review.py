"""Reviews a policy against its document, decided cases and an earlier version. No model is used."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any

from ..documents.reading import documents_in, read_document
from ..policies import CaseTable, Policy, load_policy
from ..policies.cells import Between, json_value
from ..policies.facts import flat_facts
from ..solver.proofs import threshold_cases
from ..support import InputError
from ..support.files import is_private
from ..tables.notation import DateOrder, DecimalMark
from ..tables.rows import ColumnChoices
from .agreement import Agreement, CheckedCase, Facts, compare_cases
from .alternatives import Alternative, Suspect, find_suspects, trials_in
from .document import Document
from .findings import ACCEPTED, CONTRADICTIONS, HEADINGS, Finding, in_code, unused_names
from .outline import Outline
from .quotations import Coverage
from .versions import Difference, Versions

_FAULTS_LISTED = 10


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
    readings: tuple[Alternative, ...]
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
    def open_readings(self) -> list[Alternative]:
        """The readings whose assumptions nobody has accepted."""
        return [reading for reading in self.readings if all(f.id != reading.finding for f in self.accepted)]

    def proposed_cases(self) -> list[dict[str, Any]]:
        """Rows just below, at and just above each threshold. Their outcomes are empty, to sway nobody."""
        rows = []
        for note, facts in threshold_cases(self.policy, _real_case(self.agreement or Agreement())):
            cells = {path: "none" if v is None else json_value(v) for path, v in flat_facts(facts).items()}
            rows.append({"what it tests": note} | cells)
        columns = [*(column for row in rows for column in row), *(o.name for o in self.policy.outcomes)]
        blank = dict.fromkeys(columns, "")
        return [blank | row for row in rows]

    def to_json(self) -> dict[str, Any]:
        """The review in plain values, as `review --json` prints it."""
        agreement, difference = self.agreement or Agreement(), self.difference or Difference()
        edits = [
            {"outcome": outcome, "rule": edit.new, "old_rule": edit.old, "cell": edit.cell}
            | {"rows": group.rows if group else [], "total": group and group.total}
            for edit in difference.revisions
            for outcome, group in edit.groups.items() or [(None, None)]
        ]
        described = {"policy": self.policy.digest, "cases": agreement.counts, "changed": difference.rows}
        for record, names in (
            (self, ("findings", "accepted", "readings", "suspects", "warnings")),
            (agreement, ("groups", "unreached")),
            (difference, ("equivalence", "bounds", "witnesses", "changes", "totals", "left_out")),
        ):
            described |= {name: getattr(record, name) for name in names}
        return plain_json(described | {"edits": edits})


def plain_json(value: Any) -> Any:
    """The fields that a record keeps out of its `repr` are working state, and stay out of JSON too."""
    if isinstance(value, CheckedCase):
        return value.row
    if is_dataclass(value) and not isinstance(value, Between):
        value = {member.name: getattr(value, member.name) for member in fields(value) if member.repr}
    if isinstance(value, Mapping):
        return {name: plain_json(part) for name, part in value.items()}
    return list(map(plain_json, value)) if isinstance(value, list | tuple) else json_value(value)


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
    policy = _loaded(policy)
    outline, agreement, warnings = Outline(policy), None, []
    coverage = None if document is None else Coverage(outline, Document(_texts_of(document)))
    old = [] if against is None else [_loaded(against)]
    trials, versions = trials_in(outline), [Versions(Outline(each), outline) for each in old]
    if cases is not None:
        table = CaseTable(
            cases, [policy, *old], columns=columns, decimal_mark=decimal_mark, date_order=date_order
        )
        warnings = table.check_columns()
        agreement = compare_cases(outline, table, [each.add for each in (*trials, *versions)])
        warnings += _check_table(table, agreement, needs_outcomes=not old)
    checked = agreement or Agreement()
    like = _real_case(checked)
    found = [*in_code(outline, checked.reached, like), *unused_names(outline)]
    found += coverage.findings() if coverage else []
    found = sorted(dict.fromkeys(found), key=lambda finding: (list(HEADINGS).index(finding.kind), finding.at))
    quiet = ACCEPTED.findall(policy.source.lower())
    findings = [finding for finding in found if finding.id not in quiet]
    doubted = {finding.at for finding in findings if finding.kind in CONTRADICTIONS}
    explained = {row for t in trials if t.reading.put_right > t.reading.put_wrong for row in t.mended}
    unexplained = [case for case in checked.cases if case.row not in explained]
    readings = [trial.result(like) for trial in trials]
    return Review(
        policy=policy,
        findings=tuple(coverage.gathered(findings) if coverage else findings),
        accepted=tuple(finding for finding in found if finding.id in quiet),
        readings=tuple(sorted(readings, key=lambda reading: (-reading.changed, not reading.example))),
        agreement=agreement,
        suspects=find_suspects(outline, unexplained, doubted),
        difference=versions[0].result(like) if versions else None,
        warnings=tuple(warnings),
        outline=outline,
        coverage=coverage,
        is_private=isinstance(cases, str | Path) and is_private(Path(cases).expanduser()),
    )


def _loaded(policy: Policy | str | Path) -> Policy:
    return policy if isinstance(policy, Policy) else load_policy(policy)


def _texts_of(document: str | Path | Mapping[str, str]) -> str | Mapping[str, str]:
    if not isinstance(document, Path):
        return document
    texts = {file.name: read_document(file, keep_lines=True) for file in documents_in(document)}
    return texts if document.expanduser().is_dir() else "".join(texts.values())


def _real_case(agreement: Agreement) -> Facts:
    """The facts that the solver's cases are to resemble. Those that the first case lacks come from others."""
    cases = [group.example for group in agreement.groups] or agreement.cases
    return {name: value for case in reversed(cases) for name, value in case.facts.items()}


def _check_table(table: CaseTable, agreement: Agreement, needs_outcomes: bool) -> list[str]:
    """Refuse a table that tests nothing, and give the warnings about one that does."""
    names = [outcome.name for outcome in table.policies[0].outcomes]
    faults = [f"{table.name}, {c.place}: {c.fault}" for c in agreement.cases if c.fault][:_FAULTS_LISTED]
    if all(case.fault for case in agreement.cases):
        cause = faults[0] if faults else "Give a table with a row for each case."
        raise InputError(f"{table.name} has no rows that can be read. {cause}")
    if needs_outcomes and not agreement.groups:
        advice = f"Fill in a column named {' or '.join(names)}, or use --column {names[0]}=COLUMN."
        raise InputError(f"No row of {table.name} has a decided outcome. {advice}")
    if agreement.unreadable > len(faults):
        faults.append(f"In all, {agreement.unreadable:,} rows cannot be read. They count as unsettled.")
    if table.outcomes and (untested := [name for name in names if name not in table.outcomes]):
        faults.insert(0, f"{table.name} has no column for {', '.join(untested)}, so that is not tested.")
    return faults
