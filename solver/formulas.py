"""Values as z3 formulas, and how two of them are merged and compared.

A known value stays the plain one that the evaluator uses. An unknown truth or number is a z3 term, and the
classes here hold the rest.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from functools import reduce
from importlib import import_module
from typing import Any

from ..policies.evaluation.interpreter import Interpreter
from ..policies.evaluation.run import FAILED
from ..policies.evaluation.values import Maybe, Stop

# z3 has no type annotations, and the types that a checker infers from its code are wrong.
z3: Any = import_module("z3")


class Unsupported(Exception):
    """The policy does something that has no formula here, so the answer is "unknown"."""


@dataclass(eq=False)
class UnknownText:
    """An unknown text, by its number among `Formulas.codes`. Any other number is some other text."""

    code: Any


@dataclass(eq=False)
class Day:
    year: Any
    month: Any
    day: Any


@dataclass(eq=False)
class UnknownList:
    """A list of unknown length.

    Attributes:
        length: It is given only if the items that are there come first, so that each is at its own place.
        is_fact: Whether its length is that of a list of facts, so that only the person can make it longer.
    """

    items: Sequence[Maybe]
    length: Any = None
    is_fact: bool = False


@dataclass(eq=False)
class Mixture:
    """A value that may be of several shapes, such as None or a record, each under its own condition."""

    shapes: dict[Hashable, Maybe]


def shape_of(value: Any) -> Hashable:
    """Two values of one shape merge into one."""
    if isinstance(value, int | Fraction | z3.ExprRef):
        return "number"
    if isinstance(value, dict):
        return (type(value), *value)
    if isinstance(value, Stop):
        return ("stop", value.kind if value.kind in ("undecided", "invalid") else "error")
    shapes = {str: "text", UnknownText: "text", date: "date", Day: "date", tuple: "list", UnknownList: "list"}
    return shapes.get(type(value))


def shapes_of(value: Any) -> dict[Hashable, Maybe]:
    return value.shapes if isinstance(value, Mixture) else {shape_of(value): Maybe(True, value)}


def is_known(value: Any) -> bool:
    if isinstance(value, tuple | dict):
        return all(map(is_known, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, z3.ExprRef | UnknownText | Day | UnknownList | Mixture)


def is_truth(value: Any) -> bool:
    return isinstance(value, bool | z3.BoolRef)


def number(value: Any) -> Any:
    """A term for any number. A truth counts as 0 or 1."""
    if isinstance(value, z3.BoolRef):
        return z3.If(value, 1, 0)
    if isinstance(value, z3.ExprRef):
        return value
    return z3.IntVal(int(value)) if value.denominator == 1 else z3.RealVal(value)


def real(value: Any) -> Any:
    term = number(value)
    return z3.ToReal(term) if term.is_int() else term


def maybes(items: Iterable[Any] | UnknownList) -> list[Maybe]:
    listed = items.items if isinstance(items, UnknownList) else items
    return [item if type(item) is Maybe else Maybe(True, item) for item in listed]


class Formulas(Interpreter):
    """The interpreter, with z3's conditions in place of decision diagrams."""

    def __init__(self, should_stop: Callable[[], bool]) -> None:
        super().__init__(should_stop)
        self.codes: dict[str, int] = {}

    def code(self, text: str | UnknownText) -> Any:
        return text.code if isinstance(text, UnknownText) else self.codes.setdefault(text, len(self.codes))

    def condition(self, value: Any) -> Any:
        return value

    def both(self, first: Any, second: Any) -> Any:
        if first is True or second is False or first is second:
            return second
        return first if second is True or first is False else z3.And(first, second)

    def either(self, first: Any, second: Any) -> Any:
        if first is False or second is True or first is second:
            return second
        return first if second is False or first is True else z3.Or(first, second)

    def negate(self, value: Any) -> Any:
        return not value if isinstance(value, bool) else z3.Not(value)

    def all_of(self, conditions: Iterable[Any]) -> Any:
        return reduce(self.both, conditions, True)

    def any_of(self, conditions: Iterable[Any]) -> Any:
        return reduce(self.either, conditions, False)

    def choose(self, condition: Any, yes: Any, no: Any) -> Any:
        if isinstance(condition, bool) or yes is no:
            return no if condition is False else yes
        if isinstance(yes, Mixture) or isinstance(no, Mixture) or shape_of(yes) != shape_of(no):
            first, second = shapes_of(yes), shapes_of(no)
            return Mixture(
                {key: self._either_item(condition, first.get(key), second.get(key)) for key in first | second}
            )
        if is_truth(yes) and is_truth(no):
            if isinstance(yes, bool):
                return self.either(condition, no) if yes else self.both(self.negate(condition), no)
            return self.both(condition, yes) if no is False else z3.If(condition, yes, no)
        if isinstance(yes, dict):
            return type(yes)((key, self.choose(condition, yes[key], no[key])) for key in yes)
        match shape_of(yes):
            case "number":
                return yes if self.equal(yes, no) is True else z3.If(condition, number(yes), number(no))
            case "text":
                return UnknownText(self.choose(condition, self.code(yes), self.code(no)))
            case "date":
                return Day(
                    *(
                        self.choose(condition, getattr(yes, p), getattr(no, p))
                        for p in ("year", "month", "day")
                    )
                )
            case "list":
                return self._either_list(condition, yes, no)
        return yes

    def _either_item(self, condition: Any, yes: Maybe | None, no: Maybe | None) -> Maybe:
        is_there = self.choose(condition, yes.condition if yes else False, no.condition if no else False)
        values = [item.value for item in (yes, no) if item]
        return Maybe(is_there, self.choose(condition, values[0], values[-1]))

    def _either_list(self, condition: Any, yes: Any, no: Any) -> Any:
        if isinstance(yes, tuple) and isinstance(no, tuple) and len(yes) == len(no):
            return tuple(self.choose(condition, *pair) for pair in zip(yes, no, strict=True))
        first, second = (dict(enumerate(maybes(side))) for side in (yes, no))
        return UnknownList(
            [self._either_item(condition, first.get(at), second.get(at)) for at in first | second]
        )

    def each_way(self, operation: Callable[..., Any], values: Sequence[Any], line: int) -> Any:
        place = next((at for at, value in enumerate(values) if isinstance(value, Mixture)), None)
        if place is None:
            try:
                for stop in (value for value in values if isinstance(value, Stop)):
                    raise stop
                return operation(*values)
            except Stop as stop:
                raise Stop(stop.reason, stop.line or line, stop.kind) from None
        result = FAILED
        for way in values[place].shapes.values():
            narrowed = [*values[:place], way.value, *values[place + 1 :]]
            found = self.assuming(way.condition, self.each_way, operation, narrowed, line)
            if found is not FAILED:
                result = found if result is FAILED else self.choose(way.condition, found, result)
        if result is FAILED:
            raise Stop("It has no value, whatever the facts are.", line, "noted")
        return result

    def truth(self, value: Any) -> Any:
        if is_truth(value):
            return value
        if isinstance(value, Mixture):
            return self.each_way(self.truth, [value], 0)
        if isinstance(value, UnknownList):
            return self.any_of(item.condition for item in value.items)
        if isinstance(value, z3.ExprRef | UnknownText):
            return self.negate(self.equal(value, "" if isinstance(value, UnknownText) else 0))
        return bool(value)

    def equal(self, left: Any, right: Any) -> Any:
        first, second = shapes_of(left), shapes_of(right)
        if isinstance(left, Mixture) or isinstance(right, Mixture):
            pairs = ((first[key], second[key]) for key in first if key in second)
            return self.any_of(
                self.all_of([a.condition, b.condition, self.equal(a.value, b.value)]) for a, b in pairs
            )
        if first.keys() != second.keys():
            return False
        if isinstance(left, dict):
            return self.all_of(self.equal(left[key], right[key]) for key in left)
        match shape_of(left):
            case "number" if is_known(left) and is_known(right):
                return left == right
            case "number":
                one, other = (
                    (left, right) if is_truth(left) and is_truth(right) else (number(left), number(right))
                )
                return (
                    isinstance(one, z3.ExprRef) and isinstance(other, z3.ExprRef) and one.eq(other)
                ) or one == other
            case "text":
                return self.equal(self.code(left), self.code(right))
            case "date":
                return self.all_of(
                    self.equal(getattr(left, p), getattr(right, p)) for p in ("year", "month", "day")
                )
            case "list":
                one, other = self.packed(left), self.packed(right)
                pairs = zip(one.items, other.items, strict=False)
                alike = (
                    self.either(self.negate(a.condition), self.equal(a.value, b.value)) for a, b in pairs
                )
                return self.all_of([self.equal(one.length, other.length), *alike])
        return True

    def count(self, conditions: Iterable[Any]) -> Any:
        listed = list(conditions)
        unknown = [number(condition) for condition in listed if not isinstance(condition, bool)]
        return sum(unknown, sum(condition is True for condition in listed))

    def packed(self, items: Any) -> UnknownList:
        """The list with the items that are there moved to its front."""
        if isinstance(items, UnknownList) and items.length is not None:
            return items
        listed = maybes(items)
        places = [self.count(item.condition for item in listed[:at]) for at in range(len(listed))]
        return (
            self.arranged(listed, places)
            if isinstance(items, UnknownList)
            else UnknownList(listed, len(listed))
        )

    def arranged(self, items: Sequence[Maybe], places: Sequence[Any]) -> UnknownList:
        """The list that has each item, if it is there, at its place."""
        length, made = self.count(item.condition for item in items), []
        for wanted in range(len(items)):
            value = items[-1].value
            for item, place in zip(items[:-1], places, strict=False):
                value = self.choose(self.both(item.condition, self.equal(place, wanted)), item.value, value)
            made.append(Maybe(length > wanted, value))
        return UnknownList(made, length)
