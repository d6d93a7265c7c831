"""What differs between two versions of a policy: each edit, the rows that it changes, and a witness.

The edits are made to the earlier version one after another. A change in a row is put down to the edits at
which its outcome moves, so the amounts of the edits add up to the total.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from fractions import Fraction
from itertools import pairwise
from os.path import commonprefix
from typing import Any, NamedTuple

from ..policies import FactError, Policy, PolicyError
from ..policies.cells import plain_value, write_value
from ..policies.nodes import Definition
from ..solver.proofs import difference
from ..support import InputError
from .agreement import CheckedCase, Facts, facts_that_matter, is_amount, outcomes_of
from .outline import Outline, Rule, is_code, lines_of

_MOST_KEPT = 20_000
_MOST_EDITS = 200  # Past this, the versions are two translations, and are compared as one edit.
_SECONDS_FOR_EDIT = 10
_OPEN_STATES = {"missing": "open", "undecided": "undecided", "error": "a failure"}
_DIRECTIVE = re.compile(r"#=== |#\s*policy\s+\d", re.IGNORECASE)  # Comments that are part of the code.


@dataclass(frozen=True)
class Change:
    """An outcome that differs between the versions. A value is None where the outcome is open.

    Attributes:
        row: The row, counted from 0, or None for a witness.
        place: Where a person finds the row in the file.
        outcome: The name of the outcome.
        before: What the earlier version gives.
        after: What this version gives.
        rule: The rule through which it changed, or the first of them.
        removed: Whether that rule is in the earlier version only.
        facts: For a witness, the facts that matter, by their dotted paths.
    """

    row: int | None
    place: str
    outcome: str
    before: Any
    after: Any
    rule: Rule | None
    removed: bool
    facts: Facts | None = None


@dataclass(frozen=True, eq=False)
class Revision:
    """One edit: the rule and the code in each version, the table's `cell` if it is one, and its result."""

    old: Rule | None
    new: Rule | None
    old_code: str
    new_code: str
    cell: str
    policy: Policy = field(repr=False)


@dataclass
class ChangeGroup:
    """What one edit does to one outcome.

    Attributes:
        revision: The edit.
        first: An example: the first row that it changes, or else a witness.
        states: What each version makes of that example, in words.
        rows: The rows that it changes, counted from 0.
        rises: For an amount, what each row gains.
        falls: What each row loses, as a negative amount.
        moves: How many of the other rows go from one value to another, by those values.
    """

    revision: Revision
    first: Change
    states: tuple[str, str]
    rows: list[int] = field(default_factory=list)
    rises: list[Fraction] = field(default_factory=list, repr=False)
    falls: list[Fraction] = field(default_factory=list, repr=False)
    moves: Counter[tuple[str, str]] = field(default_factory=Counter)

    @property
    def total(self) -> Fraction | None:
        return sum([*self.rises, *self.falls], Fraction(0)) if self.rises or self.falls else None


@dataclass
class Difference:
    """How a policy differs from an earlier version.

    Attributes:
        equivalence: `same` if that is proved, `different` if there is a witness, and otherwise `unknown`.
        bounds: Within what the proof holds, in words.
        witnesses: For each edit and each outcome that it can change, the whole `facts` of such a case.
        rows: The rows in which some outcome differs, counted from 0.
        changes: Each change, up to 20,000. Without a table, the witnesses.
        revisions: The edits, whether or not they change an outcome.
        groups: The changes by edit.
        totals: For each outcome that is an amount, the sum of its changes over the table.
        left_out: For each such outcome, how many rows the total leaves out, since they go to or from open.
        added: The outcomes that only this version has.
        dropped: The outcomes that only the earlier version has.
        tried: How many rows were compared.
    """

    equivalence: str = "unknown"
    bounds: str = ""
    witnesses: list[dict[str, Any]] = field(default_factory=list, repr=False)
    rows: list[int] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list, repr=False)
    revisions: list[Revision] = field(default_factory=list, repr=False)
    groups: list[ChangeGroup] = field(default_factory=list)
    totals: dict[str, Any] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)
    added: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    tried: int = 0


class Versions:
    """Builds a `Difference` one row at a time."""

    def __init__(self, old: Outline, new: Outline) -> None:
        self._old, self._new = old.policy, new.policy
        before, after = ([outcome.name for outcome in side.policy.outcomes] for side in (old, new))
        self._shared = [name for name in after if name in before]
        if not self._shared:
            raise InputError(
                f"{old.policy.name} decides {', '.join(before)}, and {new.policy.name} decides none of that. "
                "Give two versions of one policy, with the same names for their outcomes."
            )
        self._found = Difference(
            added=[name for name in after if name not in before],
            dropped=[name for name in before if name not in after],
        )
        self._revisions = self._found.revisions = list(_revisions(old, new))
        self._chain = [old.policy, *(revision.policy for revision in self._revisions)]
        self._groups: dict[tuple[Revision, str], ChangeGroup] = {}

    def add_row(self, case: CheckedCase, cells: Facts) -> None:
        found = self._found
        found.tried += 1
        was, now = (outcomes_of(policy, cells) for policy in (self._old, self._new))
        changed = [name for name in self._shared if was.get(name) != now.get(name)]
        if not changed:
            return
        found.rows.append(case.row)
        between = [outcomes_of(policy, cells) for policy in self._chain[1:-1]]
        for name in changed:
            values = [outcomes.get(name) for outcomes in (was, *between, now)]
            is_summed = is_amount(values[0]) and is_amount(values[-1])
            if not is_summed and (is_amount(values[0]) or is_amount(values[-1])):
                found.left_out[name] += 1
            steps = list(self._steps(values))
            for revision, before, after in steps:
                change = _change(revision, case.row, case.place, name, values[0], values[-1])
                group = self._groups.get((revision, name)) or self._add_group(revision, change, cells)
                group.rows.append(case.row)
                if is_summed:
                    gain = Fraction(str(after)) - Fraction(str(before))
                    (group.rises if gain > 0 else group.falls).append(gain)
                else:
                    was_kind = "an amount" if is_amount(values[0]) else _state(self._old, cells, name)
                    now_kind = "an amount" if is_amount(values[-1]) else _state(self._new, cells, name)
                    group.moves[was_kind, now_kind] += 1
                if revision is steps[0][0] and len(found.changes) < _MOST_KEPT:
                    found.changes.append(change)

    def _steps(self, values: list[Any]) -> Iterator[tuple[Revision, Any, Any]]:
        """The edits at which a value moves. A version half way that leaves it open is passed over."""
        last = values[0]
        for revision, value in zip(self._revisions, values[1:], strict=True):
            if value != last and (value is not None or values[-1] is None):
                yield revision, last, value
                last = value

    def result(self, like: Sequence[Facts]) -> Difference:
        """`like` holds real cases, which witnesses are to resemble."""
        found, versions = self._found, (self._old, self._new)
        found.equivalence = "different" if found.rows or found.added or found.dropped else "same"
        for name in self._shared if self._revisions else ():
            is_shown = any(outcome == name for _, outcome in self._groups)
            answer = None if is_shown else difference([versions], name, like=like)
            if answer and answer.result != "found":
                found.bounds = answer.bounds or found.bounds
                if answer.result == "unknown" and found.equivalence == "same":
                    found.equivalence = "unknown"
                continue
            found.equivalence = "different"
            for revision, step in zip(self._revisions, pairwise(self._chain), strict=True):
                if (revision, name) in self._groups or not all(policy.outcome_for(name) for policy in step):
                    continue
                facts = answer.facts if answer else None
                if step != versions and (facts is None or not _differ(step, name, facts)):
                    facts = difference([versions, step], name, like=like, seconds=_SECONDS_FOR_EDIT).facts
                if facts is not None:
                    self._add_witness(revision, name, facts)
        found.groups = sorted(self._groups.values(), key=lambda group: self._revisions.index(group.revision))
        for name in self._shared:
            totals = [g.total for g in found.groups if g.first.outcome == name and g.total is not None]
            if totals or found.left_out[name]:
                found.totals[name] = plain_value(sum(totals))
        return found

    def _add_witness(self, revision: Revision, name: str, facts: Facts) -> None:
        versions = self._old, self._new
        before, after = (outcomes_of(policy, facts).get(name) for policy in versions)
        change = _change(revision, None, "", name, before, after, facts_that_matter(facts, versions, name))
        self._add_group(revision, change, facts)
        self._found.changes += [] if self._found.tried else [change]

    def _add_group(self, revision: Revision, first: Change, facts: Facts) -> ChangeGroup:
        self._found.witnesses.append(
            {"facts": facts, "outcome": first.outcome, "before": first.before, "after": first.after}
            | {"rule": revision.new, "old_rule": revision.old}
        )
        states = _state(self._old, facts, first.outcome), _state(self._new, facts, first.outcome)
        return self._groups.setdefault((revision, first.outcome), ChangeGroup(revision, first, states))


def _differ(versions: tuple[Policy, Policy], outcome: str, facts: Facts) -> bool:
    before, after = (outcomes_of(policy, facts).get(outcome) for policy in versions)
    return before != after


def _change(
    revision: Revision, row: int | None, place: str, name: str, was: Any, now: Any, facts: Facts | None = None
) -> Change:
    return Change(row, place, name, was, now, revision.new or revision.old, revision.new is None, facts)


def _state(policy: Policy, facts: Facts, outcome: str) -> str:
    """An outcome's value, or why it has none."""
    try:
        decision = policy.trace(facts, [outcome]).decision
    except FactError:
        return "invalid"
    why = decision.open.get(outcome)
    return _OPEN_STATES[why.kind] if why else write_value(decision.outcomes[outcome])


class _Piece(NamedTuple):
    """A line of code, or one cell of a table with what leads up to it."""

    text: str
    line: int
    cell: str

    @property
    def content(self) -> str:
        """The text, without what only differs in how a table is laid out."""
        is_of_table = self.cell or self.text.lstrip(" ,\n").startswith(("]", "}", ")"))
        return (
            re.sub(r"^[\s,]+|(?<=[,(\[{])\s+|,\s*(?=[)\]}])", "", self.text).replace("'", '"')
            if is_of_table
            else self.text
        )


_Edit = tuple[range, range]  # Pieces of the earlier version, and those that take their place.


def _revisions(old: Outline, new: Outline) -> Iterator[Revision]:
    """The edits, in an order that keeps the policy sound. Those that need each other come last, as one."""
    was, now = list(_pieces(old)), list(_pieces(new))

    def revision(edits: list[_Edit], policy: Policy) -> Revision:
        removed = [was[at] for gone, _ in edits for at in gone]
        added = [now[at] for _, come in edits for at in come]
        cell = "".join(commonprefix([piece.cell for piece in added or removed]).rpartition("]")[:2])
        old_code, new_code = ("".join(piece.text for piece in side) for side in (removed, added))
        return Revision(_rule_of(old, removed), _rule_of(new, added), old_code, new_code, cell, policy)

    def after(edits: list[_Edit]) -> Policy:
        pieces = list(was)
        for gone, come in sorted(edits, key=lambda edit: (edit[0].start, edit[1].start), reverse=True):
            pieces[gone.start : gone.stop] = now[come.start : come.stop]
        return Policy("".join(piece.text for piece in pieces))

    waiting, made = _edits_between(was, now), []
    if not waiting and [piece.text for piece in was] != [piece.text for piece in now]:
        waiting = [
            [(range(len(was)), range(len(now)))]
        ]  # That only the layout differs is still to be proved.
    # One edit may need a later one, as when a fact is dropped above the rule that used it.
    for edits in waiting * 2 if len(waiting) <= _MOST_EDITS else ():
        if edits in waiting and len(waiting) > 1:
            try:
                yield revision(edits, after([*made, *edits]))
            except PolicyError:
                continue
            made += edits
            waiting.remove(edits)
    if waiting:
        yield revision([edit for edits in waiting for edit in edits], new.policy)


def _pieces(outline: Outline) -> Iterator[_Piece]:
    cells: dict[int, list[tuple[int, str]]] = {}
    for cell, name in outline.cells.items():
        cells.setdefault(cell.span.end_line, []).append((cell.span.end_column, name))
    tables = {
        line for node in outline.definitions if isinstance(node, Definition) for line in lines_of(node)[:-1]
    }
    text = ""
    for line, code in enumerate(outline.lines, 1):
        if not is_code(code) and not _DIRECTIVE.match(code):
            continue
        start = 0
        for end, name in cells.get(line, ()):
            yield _Piece(text + code[start:end], line, name)
            start, text = end, ""
        text += f"{code[start:].rstrip()}\n"
        # Within a table, where the lines break makes no difference.
        if line not in tables:
            yield _Piece(text, line, "")
            text = ""


def _edits_between(was: list[_Piece], now: list[_Piece]) -> list[list[_Edit]]:
    """Each edit alone, except that code which is moved is taken out and put back in one step."""
    old, new = ([piece.content for piece in side] for side in (was, now))
    steps: list[list[_Edit]] = []
    moving: dict[str, list[_Edit]] = {}
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag == "replace" and end - start == new_end - new_start:
            shift = new_start - start
            steps += [[(range(at, at + 1), range(at + shift, at + shift + 1))] for at in range(start, end)]
        elif tag != "equal":
            text = "".join(sorted([*old[start:end], *new[new_start:new_end]]))
            step = moving.setdefault(text, [])
            if len(step) != 1 or bool(step[0][0]) == (end > start):
                step = moving[text] = []
                steps.append(step)
            step.append((range(start, end), range(new_start, new_end)))
    return steps


def _rule_of(outline: Outline, pieces: list[_Piece]) -> Rule | None:
    """Of several lines, the first that stands under a quotation."""
    rules = [outline.rule_at(piece.line) for piece in pieces]
    return next((rule for rule in rules if rule.quote), rules[0] if rules else None)
