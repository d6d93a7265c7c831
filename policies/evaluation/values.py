"""The values that stand in for what is not known.

A known value is a plain Python one: bool, int, Fraction, str, date, None, a tuple for a list, or a dict for
a record or a table. An unknown one is a `Term` or a `Choice`. Both refuse every Python operator with a
TypeError, so the evaluator simply tries an operation, and thinks about unknowns only when that fails.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from typing import Any, NoReturn

from ..types import FAMILY_WORDS, FLOAT, Type

Number = int | Fraction
NUMBERS = frozenset({int, bool, Fraction})
# A point on a variable's scale. (5, False) lies just below 5, and (5, True) just above it.
Cut = tuple[Number, bool]


class Stop(Exception):
    """The end of an evaluation that has no value.

    `kind` is `undecided` if the policy says so, `error` if an operation fails, `invalid` if the facts
    break an `assert`, `unset` if a name or a `return` is missing, and `noted` if both arms of an `if`
    stopped, so that `Reasoner.stops` holds the causes.
    """

    def __init__(self, reason: str, line: int | None = None, kind: str = "error") -> None:
        super().__init__(reason)
        self.reason, self.line, self.kind = reason, line, kind


class OutOfSteps(RuntimeError):
    """The limit on steps is reached. Unlike a `Stop`, it ends every branch of the evaluation at once."""

    reason = "It takes too long to compute."


class Dated(dict[Any, Any]):
    """A table in time, with its dates in order. Any day gives the value that is in force on it."""

    def __missing__(self, day: Any) -> Any:
        for start in reversed(self):
            if start <= day:
                return self[start]
        raise self.too_early()

    def too_early(self) -> Stop:
        return Stop(f"The rules give no value before {next(iter(self))}.", kind="undecided")


@dataclass(eq=False)
class Variable:
    """An unknown fact, or an unknown result that cannot be written as a sum of other variables."""

    rank: tuple[int, int]  # Every `Choice` tests variables in this order.
    facts: frozenset[str]
    type: Type
    low: Number | None = None
    high: Number | None = None
    excluded: tuple[Number, ...] = ()  # Those of `low` and `high` that it only comes close to.
    path: str | None = None  # Only for a fact itself.
    operands: tuple[Any, ...] = ()  # Kept alive here, because `key_of` tells large ones apart by their id.
    # If the variable only rises or only falls with another, a limit on it becomes a limit on that one.
    follows: tuple[Variable, Callable[[int], Number]] | None = None
    quotient: tuple[Number, Term] | None = None  # The dividend and the divisor, if only the first is known.
    # While one of these terms is unknown and has no bounds, no other answer can settle the variable.
    needs: tuple[Any, ...] = ()

    @property
    def is_whole(self) -> bool:
        return self.type.kind in ("int", "date")


class Unknown:
    """A value that depends on unknown facts, whose paths are in `facts`."""

    facts: frozenset[str]
    key: Hashable

    def __bool__(self, *other: object) -> NoReturn:
        raise TypeError("The value is not known.")

    __eq__ = __bool__


class Term(Unknown):
    """A constant plus multiples of variables. An unknown text, date or list is one variable, once."""

    def __init__(self, parts: tuple[tuple[Variable, Number], ...], constant: Number = 0) -> None:
        self.parts, self.constant = parts, constant
        self.facts = frozenset().union(*(variable.facts for variable, _ in parts))
        self.key = ("term", constant, *((variable.rank, factor) for variable, factor in parts))
        is_alone = len(parts) == 1 and parts[0][1] == 1 and not constant
        self.type = parts[0][0].type if is_alone else FLOAT


class Choice(Unknown):
    """A decision diagram: one branch for each stretch of a variable between the cuts.

    Neighbouring branches always differ. So a value that is the same whatever the unknown facts are is
    never a `Choice`, and a fact that cannot change the value does not appear in it.
    """

    def __init__(self, number: int, variable: Variable, cuts: Sequence[Cut], branches: Sequence[Any]) -> None:
        self.key, self.variable, self.cuts, self.branches = ("choice", number), variable, cuts, branches
        self.can_stop, self.has_terms, self.is_boolean = False, False, True
        for branch in branches:
            is_choice = type(branch) is Choice
            self.can_stop |= branch.can_stop if is_choice else type(branch) is Stop
            self.has_terms |= has_terms(branch)
            self.is_boolean &= branch.is_boolean if is_choice else type(branch) is bool


@dataclass(eq=False)
class Maybe:
    """A list's item, a name's value or a function's result that is there only if `condition` holds.

    With `many`, it stands for any number of items.
    """

    condition: Any
    value: Any
    many: bool = False


def as_maybe(value: Any) -> Maybe:
    return value if type(value) is Maybe else Maybe(True, value)


def has_terms(value: Any) -> bool:
    """Whether it may be a `Term`, or a list that starts with something unknown."""
    if type(value) is Choice:
        return value.has_terms
    return type(value) is Term or (type(value) is tuple and any(map(isinstance, value[:4], [Unknown] * 4)))


def key_of(value: Any, depth: int = 0) -> Hashable:
    """A hashable key, which two values share only if they are the same."""
    kind = type(value)
    if kind is Choice or kind is Term:
        return value.key
    if kind is bool:
        return ("bool", value)
    if kind is tuple and len(value) <= 20 and depth < 2:
        return ("list", *(key_of(item, depth + 1) for item in value))
    if kind is tuple or kind is dict or kind is Dated:
        return ("object", id(value))
    return ("stop", value.kind, value.reason, value.line) if kind is Stop else value


def leaves(*values: Any) -> Iterator[Any]:
    """Each of the values that these may turn out to be, once."""
    waiting, seen = list(values), set()
    while waiting:
        value = waiting.pop()
        if (key := key_of(value)) not in seen:
            seen.add(key)
            if type(value) is Choice:
                waiting.extend(reversed(value.branches))
            else:
                yield value


def bounds(*numbers: Any) -> tuple[Number | None, Number | None]:
    """The least and the most that any of these can be, with None where there is no limit."""
    lows, highs = zip(*map(_bounds_of_leaf, leaves(*numbers)), strict=True)
    return None if None in lows else min(lows), None if None in highs else max(highs)


def _bounds_of_leaf(value: Any) -> tuple[Any, Any]:
    if type(value) is not Term:
        return (value, value) if type(value) in NUMBERS else (None, None)
    low = high = value.constant
    for variable, factor in value.parts:
        least, most = (variable.low, variable.high) if factor > 0 else (variable.high, variable.low)
        low = None if low is None or least is None else low + factor * least
        high = None if high is None or most is None else high + factor * most
    return low, high


def family_of(value: Any) -> str:
    """The `Type.family` of a value. It is `any` if even that is not known."""
    if type(value) in NUMBERS:
        return "number"
    families = {str: "text", date: "date", tuple: "list", dict: "dict", Dated: "dated", type(None): "none"}
    return value.type.family if type(value) is Term else families.get(type(value), "any")


def describe(value: Any) -> str:
    """What sort of value this is, for a message."""
    return FAMILY_WORDS.get(family_of(value), "an unknown value")


def on_scale(value: Any) -> Any:
    """A date as the number of its day, which is how variables hold one."""
    return value.toordinal() if type(value) is date else value
