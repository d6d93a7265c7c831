"""Finds the rule through which an outcome differs between two versions of a policy."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any

from ...policies import Decision, Policy, PolicyError
from .._rules import Outline, Rule, lines_of


@dataclass(frozen=True)
class _Edit:
    """Lines that differ, as each version numbers them, and the new version with this edit alone undone."""

    new_lines: set[int]
    old_lines: set[int]
    undone: Policy

    def without(self, outcome: str, cells: Any) -> Any:
        return self.undone.outcomes_for(self.undone.sift_facts(cells)[0]).get(outcome)


class Causes:
    def __init__(self, old: Outline, new: Outline) -> None:
        self._old, self._new = old, new
        self._only_new, self._only_old = _lines_only_in(new, old), _lines_only_in(old, new)

    def of(self, outcome: str, cells: Any, before: Decision, after: Decision) -> tuple[Rule | None, bool]:
        """The edited rule that the case passes through, and whether only the earlier version has it."""
        was, now = before.explanations[outcome], after.explanations[outcome]
        edited = [line for line in now.lines if line in self._only_new]
        removed = [line for line in was.lines if line in self._only_old]
        # A case often passes through several edits, of which only some make a difference to it.
        passed = [
            e for e in self._edits if e.new_lines.intersection(edited) or e.old_lines.intersection(removed)
        ]
        if len(passed) > 1 and (
            causes := [e for e in passed if e.without(outcome, cells) != after.outcomes[outcome]]
        ):
            edited = [line for line in edited if any(line in edit.new_lines for edit in causes)]
            removed = [line for line in removed if any(line in edit.old_lines for edit in causes)]
        tested = {(test.code, test.holds) for test in was.conditions}
        turned = [t.line for t in now.conditions if t.line in edited and (t.code, t.holds) not in tested]
        # An edited test that no longer stops the case has the quotation at which the case used to stop.
        stopped = self._old.deciding_rule(was)
        quote = stopped.quote if stopped else ""
        alike = [line for line in edited if quote and self._new.rule_at(line).quote == quote]
        if lines := alike or turned or edited:
            return self._new.rule_at(lines[-1]), False
        if removed:
            return self._old.rule_at(removed[-1]), True
        return self._new.deciding_rule(now), False

    @cached_property
    def _edits(self) -> list[_Edit]:
        return list(_edits_between(self._old, self._new))


def _edits_between(old: Outline, new: Outline) -> Iterator[_Edit]:
    """The edits that can be undone alone. One that others need, such as a new fact, is left out."""
    matcher = SequenceMatcher(None, new.lines, old.lines, autojunk=False)
    for tag, start, end, old_start, old_end in matcher.get_opcodes():
        if tag == "equal":
            continue
        try:
            undone = Policy("\n".join([*new.lines[:start], *old.lines[old_start:old_end], *new.lines[end:]]))
        except PolicyError:
            continue
        new_lines, old_lines = range(start + 1, end + 1), range(old_start + 1, old_end + 1)
        yield _Edit(_as_traced(new, new_lines), _as_traced(old, old_lines), undone)


def _lines_only_in(one: Outline, other: Outline) -> set[int]:
    ours, theirs = ({line: side.lines[line - 1].strip() for line in side.nodes_at} for side in (one, other))
    matcher = SequenceMatcher(None, list(ours.values()), list(theirs.values()), autojunk=False)
    lines = list(ours)
    edits = (lines[start:end] for tag, start, end, _, _ in matcher.get_opcodes() if tag != "equal")
    return _as_traced(one, (line for edit in edits for line in edit))


def _as_traced(outline: Outline, lines: Iterable[int]) -> set[int]:
    """`lines`, and the first line of each table that holds one, since a trace names a table by that."""
    edited = set(lines)
    tables = (node for node in outline.definitions.values() if not isinstance(node, ast.FunctionDef))
    return edited | {n.lineno for n in tables if edited & set(lines_of(n))}
