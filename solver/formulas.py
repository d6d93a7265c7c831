"""Values as z3 formulas, and how two of them are merged and compared.

A known value stays the plain one that the evaluator uses. An unknown truth or number is a z3 term, and the
classes here hold the rest. A date is one whole number, its rank, which counts as if every month had 31 days.
Ranks are in the order of the dates, and z3 finds them far easier than ordinals.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from functools import reduce
from importlib import import_module
from typing import Any

from ..policies.evaluation.interpreter import Interpreter
from ..policies.evaluation.reasoning import FAILED
from ..policies.evaluation.values import Maybe, Stop, as_maybe

# z3 has no type annotations, and the types that a checker infers from its code are wrong.
z3: Any = import_module("z3")
MONTH, _YEAR = 31, 12 * 31


class Unsupported(Exception):
    """The policy does something that has no formula here, so the answer is "unknown"."""


@dataclass(eq=False)
class Coded:
    """An unknown `text` or `date`, as the term for its `Formulas.code`."""

    shape: str
    code: Any


@dataclass(eq=False)
class UnknownList:
    """Its `length` is given only if the items that are there come first, so that each is at its own place."""

    items: Sequence[Maybe]
    length: Any = None


@dataclass(eq=False)
class Mixture:
    """A value that may be of several shapes, such as None or a record, each under its own condition."""

    shapes: dict[Hashable, Maybe]


_SHAPES = {str: "text", date: "date", tuple: "list", UnknownList: "list", Mixture: "mixture"}


def shape_of(value: Any) -> Hashable:
    """Two values of one shape merge into one."""
    if isinstance(value, int | Fraction | z3.ExprRef):
        return "number"
    if isinstance(value, dict):
        return (type(value), *value)
    if isinstance(value, Stop):
        return ("stop", value.kind if value.kind in ("undecided", "invalid") else "error")
    return value.shape if isinstance(value, Coded) else _SHAPES.get(type(value))


def shapes_of(value: Any) -> dict[Hashable, Maybe]:
    return value.shapes if isinstance(value, Mixture) else {shape_of(value): Maybe(True, value)}


def is_known(value: Any) -> bool:
    if isinstance(value, tuple | dict):
        return all(map(is_known, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, z3.ExprRef | Coded | UnknownList | Mixture)


def is_truth(value: Any) -> bool:
    return isinstance(value, bool | z3.BoolRef)


def number(value: Any) -> Any:
    """A term for any number. A truth counts as 0 or 1."""
    if isinstance(value, z3.ExprRef):
        return z3.If(value, 1, 0) if is_truth(value) else value
    return z3.IntVal(int(value)) if value.denominator == 1 else z3.RealVal(value)


def is_whole(value: Any) -> Any:
    return number(value).is_int() or z3.IsInt(number(value))


def maybes(items: Iterable[Any] | UnknownList) -> list[Maybe]:
    return list(map(as_maybe, items.items if isinstance(items, UnknownList) else items))


def variables_in(term: Any) -> list[str]:
    """Their names, which z3 prints between bars since each has a space. To walk the term is far slower."""
    return list(dict.fromkeys(re.findall(r"\|([^|]*)\|", term.sexpr()))) if z3.is_expr(term) else []


def value_in(model: Any, term: Any) -> Any:
    """The exact value of a truth or a number."""
    if not z3.is_expr(term):
        return term
    value = model.eval(term, model_completion=True)
    if z3.is_bool(value):
        return z3.is_true(value)
    exact = Fraction((value.approx(20) if z3.is_algebraic_value(value) else value).as_string())
    return exact.numerator if exact.denominator == 1 else exact


def rank_of(year: Any, month: Any, day: Any) -> Any:
    return year * _YEAR + (month - 1) * MONTH + day - 1


def date_at(rank: int) -> date:
    return date(rank // _YEAR, rank % _YEAR // MONTH + 1, rank % MONTH + 1)


def parts_of(rank: Any) -> dict[str, Any]:
    """z3 divides whole numbers by rounding down."""
    return {"year": rank / _YEAR, "month": rank % _YEAR / MONTH + 1, "day": rank % MONTH + 1}


def days_left(rank: Any) -> Any:
    """The days that follow in its month. It is negative for a day that the month lacks."""
    year, month, day = parts_of(rank).values()
    is_leap = z3.And(year % 4 == 0, z3.Or(year % 100 != 0, year % 400 == 0))
    is_short = z3.Or([month == short for short in (4, 6, 9, 11)])
    return z3.If(month == 2, z3.If(is_leap, 29, 28), z3.If(is_short, 30, 31)) - day


def is_real_date(rank: Any) -> Any:
    return z3.And(rank >= _YEAR, rank < 10_000 * _YEAR, days_left(rank) >= 0)


def ordinal(rank: Any) -> Any:
    # With years that start in March, the leap day comes last.
    year, month, day = parts_of(rank - 2 * MONTH).values()
    return 365 * year + year / 4 - year / 100 + year / 400 + (153 * (month - 1) + 2) / 5 + day


def add_months(start: Any, count: Any) -> Any:
    rank = start + count * MONTH
    return z3.If(days_left(rank) < 0, rank + days_left(rank), rank)


class Formulas(Interpreter):
    """The interpreter, with z3's conditions in place of decision diagrams.

    Attributes:
        codes: The number of each text that was met. Any other number is some other text.
        choices: Each test of whether something is one known value, such as a table's key, by its id.
    """

    def __init__(self, should_stop: Callable[[], bool]) -> None:
        super().__init__(should_stop)
        self.codes: dict[str, int] = {}
        self.choices: dict[int, Any] = {}

    def code(self, value: Any) -> Any:
        """The number that stands for a text or a date. A number stands for itself."""
        if isinstance(value, str):
            return self.codes.setdefault(value, len(self.codes))
        if isinstance(value, date):
            return rank_of(value.year, value.month, value.day)
        return value.code if isinstance(value, Coded) else value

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

    def implies(self, first: Any, second: Any) -> Any:
        return self.either(self.negate(first), second)

    def all_of(self, conditions: Iterable[Any]) -> Any:
        return reduce(self.both, conditions, True)

    def any_of(self, conditions: Iterable[Any]) -> Any:
        return reduce(self.either, conditions, False)

    def choose(self, condition: Any, yes: Any, no: Any) -> Any:
        if isinstance(condition, bool) or yes is no:
            return no if condition is False else yes
        shape = shape_of(yes) if shape_of(yes) == shape_of(no) else "mixture"
        match shape:
            case "mixture":
                return Mixture(self._choose_each(condition, shapes_of(yes), shapes_of(no)))
            case "number" if isinstance(yes, bool) and is_truth(no):
                return self.either(condition, no) if yes else self.both(self.negate(condition), no)
            case "number" if is_truth(yes) and is_truth(no):
                return self.both(condition, yes) if no is False else z3.If(condition, yes, no)
            case "number":
                return yes if number(yes).eq(number(no)) else z3.If(condition, number(yes), number(no))
            case "text" | "date":
                return Coded(str(shape), self.choose(condition, self.code(yes), self.code(no)))
            case "list" if isinstance(yes, tuple) and isinstance(no, tuple) and len(yes) == len(no):
                return tuple(self.choose(condition, *pair) for pair in zip(yes, no, strict=True))
            case "list":
                sides: tuple[Any, Any] = yes, no
                places = (dict(enumerate(maybes(side))) for side in sides)
                return UnknownList(list(self._choose_each(condition, *places).values()))
        if isinstance(yes, dict):
            return type(yes)((key, self.choose(condition, yes[key], no[key])) for key in yes)
        return yes

    def _choose_each(self, condition: Any, yes: dict[Any, Maybe], no: dict[Any, Maybe]) -> dict[Any, Maybe]:
        merged = {}
        for key, item in (yes | no).items():
            first, second = (side.get(key, Maybe(False, item.value)) for side in (yes, no))
            is_there = self.choose(condition, first.condition, second.condition)
            merged[key] = Maybe(is_there, self.choose(condition, first.value, second.value))
        return merged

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
        if isinstance(value, Mixture):
            return self.each_way(self.truth, [value], 0)
        if isinstance(value, UnknownList):
            return self.any_of(item.condition for item in value.items)
        if shape_of(value) in ("number", "text") and not is_truth(value):
            return self.negate(self.equal(value, "" if shape_of(value) == "text" else 0))
        return value if is_truth(value) else bool(value)

    def equal(self, left: Any, right: Any) -> Any:
        """It is plainly True where both have the same formulas, which spares z3 the work."""
        shape = shape_of(left)
        if "mixture" in (shape, shape_of(right)):
            one, other, absent = shapes_of(left), shapes_of(right), Maybe(False, None)
            pairs = ((one.get(key, absent), other.get(key, absent)) for key in one | other)
            return self.all_of(self._equal_items(*pair) for pair in pairs)
        if shape != shape_of(right):
            return False
        if isinstance(left, dict):
            return self.all_of(self.equal(left[key], right[key]) for key in left)
        if shape == "list":
            one, other = self.packed(left), self.packed(right)
            alike = map(self._equal_items, one.items, other.items)
            return self.all_of([self.equal(one.length, other.length), *alike])
        if shape in ("number", "text", "date"):
            return self._equal_numbers(self.code(left), self.code(right))
        return True

    def _equal_items(self, one: Maybe, other: Maybe) -> Any:
        are_alike = self.implies(one.condition, self.equal(one.value, other.value))
        return self.both(self.equal(one.condition, other.condition), are_alike)

    def _equal_numbers(self, left: Any, right: Any) -> Any:
        if is_known((left, right)):
            return left == right
        if number(left).eq(number(right)):
            return True
        if is_truth(left) and is_truth(right):
            return self.choose(left, right, self.negate(right))
        test = number(left) == number(right)
        return self.choices.setdefault(test.get_id(), test) if is_known(left) or is_known(right) else test

    def count(self, items: Iterable[Maybe]) -> Any:
        """How many of the items are there."""
        conditions = [item.condition for item in items]
        unknown = [number(condition) for condition in conditions if not isinstance(condition, bool)]
        return sum(unknown, sum(condition is True for condition in conditions))

    def packed(self, items: tuple[Any, ...] | UnknownList) -> UnknownList:
        """The list with the items that are there moved to its front."""
        if isinstance(items, tuple):
            return UnknownList(maybes(items), len(items))
        if items.length is not None:
            return items
        return self.arranged(items.items, [self.count(items.items[:at]) for at in range(len(items.items))])

    def arranged(self, items: Sequence[Maybe], places: Sequence[Any]) -> UnknownList:
        """The list that has each item, if it is there, at its place."""
        length, made = self.count(items), []
        for wanted in range(len(items)):
            value = items[-1].value
            for item, place in zip(items[:-1], places, strict=False):
                value = self.choose(self.both(item.condition, place == wanted), item.value, value)
            made.append(Maybe(length > wanted, value))
        return UnknownList(made, length)
