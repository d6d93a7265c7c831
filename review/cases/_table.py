"""Reads a table of cases for a review: each row's facts, and the outcomes that people decided."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...policies import BLANK, FactError, Outcome, Policy, Type, plain_value, read_value
from ...support import InputError
from ...tasks import column_key, open_rows, with_plain_values

UNDECIDED = "undecided"


@dataclass(frozen=True)
class Record:
    """A row of the table.

    Attributes:
        row: Its place among the rows, counted from 0.
        place: Where a person finds it in the file, such as "row 7".
        cells: Its cells, by the names that the policy uses.
        decided: The outcomes that it gives.
        fault: Why it cannot be read, if it cannot.
    """

    row: int
    place: str
    cells: Mapping[str, Any]
    decided: Mapping[str, Any]
    fault: str = ""


class CaseTable:
    """`columns` gives the table's own name for a fact or an outcome, where the two differ."""

    def __init__(self, source: Any, policies: Sequence[Policy], columns: Mapping[str, str]) -> None:
        self._policies = policies
        self._outcomes = {column_key(outcome.name): outcome for outcome in policies[0].outcomes}
        names = [part.name for part in (*policies[0].facts, *policies[0].outcomes)]
        self._rows = open_rows(source, expected=[*names, *columns.values()])
        self.name = self._rows.name
        self.has_facts = self.has_outcomes = False
        self._renamed = {column_key(theirs): ours for ours, theirs in columns.items()}
        titles = [column_key(title) for title in self._rows.titles.values()]
        for ours, theirs in columns.items():
            if column_key(ours) not in self._outcomes and not self._is_fact(ours):
                raise InputError(
                    f"The policy has no fact or outcome {ours!r}. Use one of {', '.join(names)}."
                )
            if self._rows.fixed and column_key(theirs) not in titles:
                raise InputError(f"{self.name} has no column {theirs!r}. Correct --column {ours}={theirs}.")
        for title in self._rows.titles.values():
            is_read = column_key(title) in self._outcomes or self._is_fact(title)
            if is_read and titles.count(column_key(title)) > 1:
                raise InputError(f"{self.name} has more than one column named {title!r}. Keep one.")
        self._replaced = {column_key(ours) for ours in columns} - self._renamed.keys()
        self._roles: dict[str, tuple[str, Outcome | None]] = {}

    def __iter__(self) -> Iterator[Record]:
        for row, ((number, _, fault), given) in enumerate(with_plain_values(self._rows, self._holds_values)):
            cells, decided = {}, {}
            try:
                for column, cell in given.items():
                    name, outcome = self._roles.get(column) or self._role_of(column)
                    if outcome and (value := _decided_value(outcome, cell)) != BLANK:
                        decided[outcome.name] = value
                    if name and (not outcome or self._is_fact(name)):
                        cells[name] = cell
            except FactError as error:
                fault = fault or str(error)
            yield Record(row, self._rows.place(number), cells, decided, fault)

    def _is_fact(self, name: str) -> bool:
        return any(policy.has_fact(name) for policy in self._policies)

    def _holds_values(self, column: str) -> bool:
        name, outcome = self._role_of(column)
        if outcome:
            return outcome.type.kind in ("int", "float", "date")
        return any(policy.holds_values(name) for policy in self._policies)

    def _role_of(self, column: str) -> tuple[str, Outcome | None]:
        key = column_key(column)
        name = "" if key in self._replaced else self._renamed.get(key, column)
        outcome = self._outcomes.get(column_key(name))
        self.has_outcomes |= outcome is not None
        self.has_facts |= self._is_fact(name)
        self._roles[column] = name, outcome
        return name, outcome


def _decided_value(outcome: Outcome, cell: Any) -> Any:
    if isinstance(cell, str) and cell.strip().casefold() == UNDECIDED:
        return UNDECIDED
    # People may have decided on a value that the policy never gives. That is a disagreement, not a fault.
    type = replace(outcome.type, kind="float") if outcome.type.kind == "int" else outcome.type
    try:
        return plain_value(read_value(type, cell, outcome.name, outcome.question))
    except FactError:
        if type.kind != "literal":
            raise
        return read_value(Type("str"), str(cell), outcome.name)


def is_amount(value: Any) -> bool:
    return type(value) in (int, float)


def is_same(decided: Any, given: Any) -> bool:
    """Text is compared in any letter case, and an amount of 1 or more may have been rounded to two places."""
    if is_amount(decided) and is_amount(given):
        is_rounded = abs(given) >= 1 and round(decided, 2) == decided
        return abs(decided - given) <= (0.005 if is_rounded else 0) + 1e-9
    if isinstance(decided, list) and isinstance(given, list):
        return len(decided) == len(given) and all(map(is_same, decided, given))
    if isinstance(decided, str) and isinstance(given, str):
        return decided.strip().casefold() == given.strip().casefold()
    return decided == given
