"""What differs between two versions of a policy: each edit, the rows that it changes, and a witness.

The edits are made to the earlier version one after another. A change in a row is put down to the edits at
which its outcome moves, so the amounts of the edits add up to the total.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from fractions import Fraction
from itertools import pairwise
from os.path import commonprefix
from typing import Any, NamedTuple

from ..policies import FactError, Policy, PolicyError
from ..policies.cells import plain_value, write_value
from ..solver import Solution
from ..solver.proofs import difference
from ..support import InputError
from ..support.work import grouped
from .agreement import MOST_KEPT, CheckedCase, Facts, facts_that_matter, is_amount, outcomes_of
from .outline import Outline, Rule, is_code, lines_of

_MOST_EDITS = 200  # Past this, the versions are two translations, and are compared as one edit.
_SECONDS_FOR_EDIT = 10
_OPEN_STATES = {"missing": "open", "undecided": "undecided", "error": "a failure"}
_DIRECTIVE = re.compile(r"#=== |#\s*policy\s+\d", re.IGNORECASE)  # Comments that are part of the code.
_LAYOUT = re.compile(r"^[\s,]+|(?<=[,(\[{])\s+|,\s*(?=[)\]}])")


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
    rule: Rule | None = None
    removed: bool = False
    facts: Facts | None = None


@dataclass
class ChangeGroup:
    """What one edit does to one outcome.

    Attributes:
        first: An example: the first row that it changes, or else a witness.
        movement: What each version makes of that example, in words.
        gains: For an amount, what each of the `rows` gains. A loss is negative.
        moves: How many of the other rows go from one value to another, by that movement.
    """

    first: Change
    movement: str
    rows: list[int] = field(default_factory=list)
    gains: list[Fraction] = field(default_factory=list, repr=False)
    moves: Counter[str] = field(default_factory=Counter)

    @property
    def total(self) -> Any:
        return sum(self.gains) if self.gains else None


@dataclass(frozen=True)
class Revision:
    """One edit: the rule and the code in each version, the table's `cell` if it is one, and its results."""

    old: Rule | None
    new: Rule | None
    old_code: str
    new_code: str
    cell: str
    policy: Policy = field(repr=False)
    groups: dict[str, ChangeGroup] = field(default_factory=dict)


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

    equivalence: str | None = None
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
        self._both = old.policy, new.policy
        before, after = ([outcome.name for outcome in policy.outcomes] for policy in self._both)
        self._shared = [name for name in after if name in before]
        if not self._shared:
            raise InputError(
                f"{old.policy.name} decides {', '.join(before)}, and {new.policy.name} decides none of that. "
                "Give two versions of one policy, with the same names for their outcomes."
            )
        added, dropped = ([name for name in side if name not in self._shared] for side in (after, before))
        self._found = Difference(revisions=list(_revisions(old, new)), added=added, dropped=dropped)

    def add(self, case: CheckedCase, cells: Facts) -> None:
        found = self._found
        found.tried += bool(cells)
        was, now = (outcomes_of(policy, cells) for policy in self._both)
        changed = [name for name in self._shared if was.get(name) != now.get(name)]
        if not cells or not changed:
            return
        found.rows.append(case.row)
        chain = [(revision, outcomes_of(revision.policy, cells)) for revision in found.revisions]
        for name in changed:
            change = Change(case.row, case.place, name, was.get(name), now.get(name))
            last, causes = change.before, []
            if is_amount(change.before) != is_amount(change.after):
                found.left_out[name] += 1
            for revision, outcomes in chain:
                value = outcomes.get(name)
                # A version half way that leaves the outcome open is passed over.
                if value == last or (value is None and change.after is not None):
                    continue
                group = revision.groups.get(name) or self._add_group(revision, change, cells)
                group.rows.append(case.row)
                if is_amount(change.before) and is_amount(change.after):
                    group.gains.append(Fraction(str(value)) - Fraction(str(last)))
                else:
                    group.moves[self._movement(cells, name, "an amount")] += 1
                last, causes = value, [*causes, _through(revision, change)]
            found.changes += causes[:1] if len(found.changes) < MOST_KEPT else []

    def result(self, like: Facts) -> Difference:
        """`like` is a real case, which witnesses are to resemble."""
        found, results = self._found, set()
        for name in self._shared if found.revisions else ():
            is_shown = any(name in revision.groups for revision in found.revisions)
            answer = Solution("found") if is_shown else difference([self._both], name, like)
            results.add(answer.result)
            found.bounds = answer.bounds or found.bounds
            if answer.result == "found":
                self._add_witnesses(name, answer.facts, like)
        differs = "found" in results or found.added or found.dropped
        found.equivalence = "different" if differs else "unknown" if "unknown" in results else "same"
        found.groups = [group for revision in found.revisions for group in revision.groups.values()]
        for name in self._shared:
            gains = [gain for group in found.groups if group.first.outcome == name for gain in group.gains]
            found.totals |= {name: plain_value(sum(gains))} if gains or found.left_out[name] else {}
        return found

    def _add_witnesses(self, name: str, known: Facts | None, like: Facts) -> None:
        """Find a case for each edit that no row shows. The `known` one may do."""
        revisions = self._found.revisions
        edits = pairwise([self._both[0], *(revision.policy for revision in revisions)])
        for revision, edit in zip(revisions, edits, strict=True):
            if name in revision.groups or not all(policy.outcome_for(name) for policy in edit):
                continue
            facts = known
            before, after = (outcomes_of(policy, facts or {}).get(name) for policy in edit)
            if edit != self._both and (facts is None or before == after):
                facts = difference([self._both, edit], name, like, _SECONDS_FOR_EDIT).facts
            if facts is not None:
                group = self._add_group(revision, change_in(self._both, name, facts), facts)
                self._found.changes += [] if self._found.tried else [group.first]

    def _add_group(self, revision: Revision, first: Change, facts: Facts) -> ChangeGroup:
        witness = {"facts": facts, "outcome": first.outcome, "before": first.before, "after": first.after}
        self._found.witnesses.append(witness | {"rule": revision.new, "old_rule": revision.old})
        group = ChangeGroup(_through(revision, first), self._movement(facts, first.outcome))
        return revision.groups.setdefault(first.outcome, group)

    def _movement(self, facts: Facts, outcome: str, any_amount: str = "") -> str:
        """An outcome's value in each version, or why it has none."""

        def state(policy: Policy) -> str:
            with suppress(FactError):
                decision = policy.trace(facts, [outcome]).decision
                value, why = decision.outcomes[outcome], decision.open.get(outcome)
                written = any_amount if any_amount and is_amount(value) else write_value(value)
                return _OPEN_STATES[why.kind] if why else written
            return "invalid"

        return "from {} to {}".format(*map(state, self._both))


def change_in(versions: tuple[Policy, Policy], outcome: str, facts: Facts) -> Change:
    before, after = (outcomes_of(policy, facts).get(outcome) for policy in versions)
    return Change(None, "", outcome, before, after, facts=facts_that_matter(facts, versions, outcome))


def _through(revision: Revision, change: Change) -> Change:
    return replace(change, rule=revision.new or revision.old, removed=revision.new is None)


class _Piece(NamedTuple):
    """A line of code, or one cell of a table with what leads up to it."""

    text: str
    rule: Rule
    cell: str

    @property
    def content(self) -> str:
        """The text, without what only differs in how a table is laid out."""
        is_of_table = self.cell or self.text.lstrip(" ,\n").startswith(("]", "}", ")"))
        return _LAYOUT.sub("", self.text).replace("'", '"') if is_of_table else self.text


_Edit = tuple[slice, slice]  # Pieces of the earlier version, and those that take their place.


def _revisions(old: Outline, new: Outline) -> Iterator[Revision]:
    """The edits, in an order that keeps the policy sound. Those that need each other come last, as one."""
    was, now = list(_pieces(old)), list(_pieces(new))

    def revision(edits: list[_Edit], policy: Policy) -> Revision:
        removed = [piece for gone, _ in edits for piece in was[gone]]
        added = [piece for _, come in edits for piece in now[come]]
        cell = "".join(commonprefix([piece.cell for piece in added or removed]).rpartition("]")[:2])
        return Revision(_rule_of(removed), _rule_of(added), _text_of(removed), _text_of(added), cell, policy)

    waiting, made = _edits_between(was, now), []
    if not waiting and _text_of(was) != _text_of(now):  # That only the layout differs is still to be proved.
        waiting = [[(slice(None), slice(None))]]
    # There are two rounds, since an edit may need a later one, as when a fact is dropped with its rule.
    for edits in waiting * 2 if len(waiting) <= _MOST_EDITS else ():
        if edits in waiting and len(waiting) > 1:
            pieces = list(was)
            for gone, come in sorted([*made, *edits], reverse=True):
                pieces[gone] = now[come]
            with suppress(PolicyError):
                yield revision(edits, Policy(_text_of(pieces)))
                made += edits
                waiting.remove(edits)
    if waiting:
        yield revision([edit for edits in waiting for edit in edits], new.policy)


def _rule_of(pieces: list[_Piece]) -> Rule | None:
    """Of several lines, the first that stands under a quotation names the edit."""
    return min((piece.rule for piece in pieces), key=lambda rule: not rule.quote, default=None)


def _text_of(pieces: list[_Piece]) -> str:
    return "".join(piece.text for piece in pieces)


def _pieces(outline: Outline) -> Iterator[_Piece]:
    cells, text = grouped(outline.cell_names, lambda cell: cell.span.end_line), ""
    tables = {line for constant in outline.cells for line in lines_of(constant)[:-1]}
    for line, code in enumerate(outline.lines, 1):
        if not is_code(code) and not _DIRECTIVE.match(code):
            continue
        start, rule = 0, outline.rule_at(line)
        for cell in cells[line]:
            yield _Piece(text + code[start : cell.span.end_column], rule, outline.cell_names[cell])
            start, text = cell.span.end_column, ""
        text += f"{code[start:].rstrip()}\n"
        if line not in tables:  # Within a table, where the lines break makes no difference.
            yield _Piece(text, rule, "")
            text = ""


def _edits_between(was: list[_Piece], now: list[_Piece]) -> list[list[_Edit]]:
    """Each edit alone, except that code which is moved is taken out and put back in one step."""
    old, new = ([piece.content for piece in side] for side in (was, now))
    steps, unmatched = [], {}  # Steps by what they remove and add, until another does the reverse.
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        gone, come = slice(start, end), slice(new_start, new_end)
        if tag == "replace" and end - start == new_end - new_start:
            places = zip(range(start, end), range(new_start, new_end), strict=True)
            steps += [[(slice(at, at + 1), slice(new_at, new_at + 1))] for at, new_at in places]
        elif tag != "equal":
            removed, added = "".join(sorted(old[gone])), "".join(sorted(new[come]))
            if not (step := unmatched.pop((added, removed), None)):
                steps.append(step := [])
                unmatched[removed, added] = step
            step.append((gone, come))
    return steps
