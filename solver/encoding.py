"""The formula for each operation of the language. The interpreter supplies everything else."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial, reduce
from typing import Any

from ..policies import nodes
from ..policies.evaluation.comparisons import COMPARISONS, OPPOSITES
from ..policies.evaluation.functions import BUILTINS
from ..policies.evaluation.interpreter import Interpreter, Names
from ..policies.evaluation.run import FAILED
from ..policies.evaluation.values import Dated, Maybe, Stop
from . import dates
from .formulas import (
    Day,
    Formulas,
    Mixture,
    UnknownList,
    Unsupported,
    is_known,
    is_truth,
    maybes,
    number,
    real,
    shape_of,
    z3,
)

LONGEST_RANGE = 40
# Three kinds of stop are the solver's own. One says that a statement is reached, one that a list of facts
# is too short, and one that a `range` is longer than is looked at.
REACHED, TOO_SHORT, PAST_BOUNDS = "reached", "too short", "past bounds"
_HIGHEST_POWER = 12


class Encoder(Formulas):
    """Evaluates the typed form to formulas.

    Attributes:
        watched: The statements that note a stop of the kind `REACHED`, with their id as its reason.
        definitions: What must hold of the variables that were made on the way.
        comparisons: Each ordering of unknown numbers or dates, with the node that made it.
        places_in_facts: The id of each condition that a list of facts has an item at some place.
    """

    def __init__(self, should_stop: Callable[[], bool]) -> None:
        super().__init__(should_stop)
        self.watched: Collection[nodes.Node] = ()
        self.definitions: list[Any] = []
        self.comparisons: list[tuple[nodes.Node, Any]] = []
        self.places_in_facts: set[int] = set()
        self._nodes: list[nodes.Node] = []

    def evaluate(self, node: nodes.Node, names: Names) -> Any:
        self.spend(20)  # So that the clock is looked at often enough.
        if node in self.watched:
            self.stop_if(True, Stop(str(id(node)), 0, REACHED))
        self._nodes.append(node)
        try:
            return super().evaluate(node, names)
        finally:
            self._nodes.pop()

    def conclude(self, evaluate: Callable[..., Any], *arguments: Any) -> Any:
        value, stops = self.isolated(evaluate, *arguments)
        for condition, stop in reversed(stops.values()):
            if stop.kind in (REACHED, PAST_BOUNDS):
                self.stop_if(condition, stop)
            else:
                value = self.choose(condition, stop, value)
        return value

    def fail_if(self, condition: Any, reason: str, kind: str = "error") -> None:
        stop = Stop(reason, self._nodes[-1].span.line if self._nodes else 0, kind)
        if condition is True:
            raise stop
        self.stop_if(condition, stop)

    def operate(self, name: str, values: Sequence[Any], line: int) -> Any:
        if name == "list":
            return tuple(values)
        if BUILTINS[name].folds:
            return self.each_way(partial(_OPERATIONS[name], self), values, line)
        return self.each_way(partial(self._operate, name), values, line)

    def _operate(self, name: str, *values: Any) -> Any:
        if is_known(values):
            return BUILTINS[name].compute(Interpreter(), *values)
        if name not in _OPERATIONS:
            raise Unsupported(name)
        return _OPERATIONS[name](self, *values)

    def items_of(self, value: Any, line: int) -> Any:
        value = self.each_way(self.as_list, [value], line)
        return value.items if isinstance(value, UnknownList) else value

    def as_list(self, value: Any) -> Any:
        if isinstance(value, tuple | dict | str):
            return tuple(value)
        if shape_of(value) == "text":
            raise Unsupported("the letters of a text")
        self.fail_if(not isinstance(value, UnknownList), "It uses something else as a list.")
        return value

    def collect(self, items: Iterable[Any], line: int) -> Any:
        listed = tuple(items)
        if Maybe not in map(type, listed):
            return listed
        return UnknownList(
            maybes(listed), is_fact=all(id(item.condition) in self.places_in_facts for item in maybes(listed))
        )

    def attribute(self, owner: Any, name: str) -> Any:
        return getattr(owner, name) if isinstance(owner, Day) else super().attribute(owner, name)

    def unpacked(self, target: nodes.Unpack, place: int, value: Any) -> Any:
        if not isinstance(value, UnknownList):
            return super().unpacked(target, place, value)
        count, star, length = len(target.targets), target.star, self.packed(value).length
        is_wrong = self.negate(self.equal(length, count)) if star is None else length < count - 1
        self.fail_if(
            is_wrong, "It unpacks a list of another length.", TOO_SHORT if value.is_fact else "error"
        )
        if place == star:
            return _slice(self, value, place, place + 1 - count or None, None)
        return _index(self, value, place if star is None or place < star else place - count)

    def numbers(self, *values: Any) -> list[Any]:
        self.fail_if(
            any(shape_of(value) != "number" for value in values), "It uses something else as a number."
        )
        return list(map(number, values))

    def is_below(self, left: Any, right: Any, or_equal: bool = False) -> Any:
        if isinstance(left, Mixture) or isinstance(right, Mixture):
            return self.each_way(self.is_below, [left, right, or_equal], 0)
        self.fail_if(
            shape_of(left) != shape_of(right) or shape_of(left) is None, "It compares unlike values."
        )
        if isinstance(left, tuple) and isinstance(right, tuple):
            result = len(left) < len(right) + or_equal
            for first, second in reversed(list(zip(left, right, strict=False))):
                result = self.choose(self.equal(first, second), result, self.is_below(first, second))
            return result
        if is_known(left) and is_known(right):
            return left <= right if or_equal else left < right
        if shape_of(left) not in ("number", "date"):
            raise Unsupported("the order of texts or lists")
        first, second = (dates.rank(v) if shape_of(v) == "date" else number(v) for v in (left, right))
        result = number(first) <= second if or_equal else number(first) < second
        self.comparisons += ((node, result) for node in self._nodes[-1:])
        return result


def _compare(sign: str, run: Encoder, left: Any, right: Any) -> Any:
    if sign in OPPOSITES:
        return run.negate(_compare(OPPOSITES[sign], run, left, right))
    if sign == "in":
        if shape_of(right) == "text":
            raise Unsupported("a part of a text")
        return run.any_of(
            run.both(item.condition, run.equal(left, item.value)) for item in maybes(run.as_list(right))
        )
    if sign == "is":
        return is_truth(left) == is_truth(right) and run.equal(left, right)
    return run.equal(left, right) if sign == "==" else run.is_below(left, right, sign == "<=")


def _calculate(sign: str, run: Encoder, left: Any, right: Any) -> Any:
    if sign == "+" and shape_of(left) == shape_of(right) == "list":
        return run.collect([part for side in (left, right) for part in getattr(side, "items", side)], 0)
    if shape_of(left) == "text" or (
        sign == "**" and (type(right) is not int or not 0 <= right <= _HIGHEST_POWER)
    ):
        raise Unsupported(f"this use of {sign}")
    first, second = run.numbers(left, right)
    if sign in ("+", "-", "*"):
        return first + second if sign == "+" else first - second if sign == "-" else first * second
    if sign == "**":
        return reduce(lambda product, _: product * first, range(right), number(1))
    run.fail_if(run.equal(right, 0), "It divides by zero.")
    quotient = real(first) * real(1 / Fraction(right)) if is_known(right) else real(first) / real(second)
    if sign == "/":
        return quotient
    whole = first / second if first.is_int() and type(right) is int and right > 0 else z3.ToInt(quotient)
    return whole if sign == "//" else first - whole * second


def _floor(run: Encoder, value: Any) -> Any:
    (term,) = run.numbers(value)
    return term if term.is_int() else z3.ToInt(term)


def _round(to_even: bool, run: Encoder, value: Any, digits: Any = 0) -> Any:
    if type(digits) is not int:
        raise Unsupported("rounding to an unknown number of digits")
    scale, half = Fraction(10) ** digits, real(Fraction(1, 2))
    scaled = real(*run.numbers(value)) * real(scale)
    up = z3.ToInt(scaled + half)
    goes_down = up % 2 == 1 if to_even else scaled < 0
    whole = z3.If(z3.And(goes_down, z3.ToReal(up) == scaled + half), up - 1, up)
    return whole * number(1 / scale)


def _index(run: Encoder, items: Any, key: Any) -> Any:
    if isinstance(items, Dated):
        ways = [(run.is_below(start, key, True), value) for start, value in items.items()]
        run.fail_if(run.negate(ways[0][0]), items.too_early().reason, "undecided")
    else:
        if isinstance(items, dict):
            ways = [(run.equal(key, entry), value) for entry, value in items.items()]
        else:
            series = run.packed(run.as_list(items))
            (term,) = run.numbers(key)
            place = (
                (key if key >= 0 else key + series.length)
                if is_known(key)
                else z3.If(term < 0, term + series.length, term)
            )
            ways = [
                (run.both(item.condition, run.equal(place, at)), item.value)
                for at, item in enumerate(series.items)
            ]
        ways = [way for way in ways if way[0] is not False]
        kind = TOO_SHORT if isinstance(items, UnknownList) and items.is_fact else "error"
        run.fail_if(run.negate(run.any_of(holds for holds, _ in ways)), "It has no such entry.", kind)
    return reduce(lambda found, way: run.choose(*way, found), ways[1:], ways[0][1])


def _slice(run: Encoder, items: Any, start: Any, stop: Any, step: Any) -> Any:
    if isinstance(items, tuple) and is_known((start, stop, step)):
        return BUILTINS["slice"].compute(Interpreter(), items, start, stop, step)
    if not is_known(step) or shape_of(items) != "list":
        raise Unsupported("this slice")
    if step == -1 and start is stop is None:
        return UnknownList(maybes(items)[::-1], is_fact=isinstance(items, UnknownList) and items.is_fact)
    if step not in (None, 1):
        raise Unsupported("a slice with a step")
    series = run.packed(items)

    def is_past(limit: Any, place: int) -> Any:
        return run.choose(
            run.is_below(limit, 0), number(limit) + series.length <= place, run.is_below(limit, place, True)
        )

    kept = []
    for place, item in enumerate(series.items):
        is_within = run.both(
            start is None or is_past(start, place), stop is None or run.negate(is_past(stop, place))
        )
        kept.append(Maybe(run.both(item.condition, is_within), item.value))
    return UnknownList([item for item in kept if item.condition is not False], is_fact=series.is_fact)


def _sum(run: Encoder, items: Iterable[Any], total: Any = 0) -> Any:
    for item in maybes(items):
        part = run.assuming(item.condition, run.operate, "+", [0, item.value], 0)
        total = total if part is FAILED else run.operate("+", [total, run.choose(item.condition, part, 0)], 0)
    return total


def _any_is(wanted: bool, run: Encoder, items: Iterable[Any]) -> Any:
    found, remaining = False, iter(items)
    while found is not True:
        item = run.assuming(run.negate(found), next, remaining, FAILED)
        if item is FAILED:
            break
        (item,) = maybes([item])
        holds = run.truth(item.value)
        found = run.either(found, run.both(item.condition, holds if wanted else run.negate(holds)))
    return found


def _keyed(run: Encoder, items: Any, has_keys: bool) -> list[tuple[Any, Any, Any]]:
    """The condition, the sort key and the value of each item."""
    listed = maybes(run.as_list(items))
    return [(item.condition, *(item.value if has_keys else [item.value] * 2)) for item in listed]


def _extreme(is_least: bool, has_keys: bool, run: Encoder, items: Any, *default: Any) -> Any:
    has_any, best_key, best = False, None, None
    for is_there, key, value in _keyed(run, items, has_keys):
        if has_any is not False:
            order = (key, best_key) if is_least else (best_key, key)
            is_better = run.assuming(run.both(has_any, is_there), run.is_below, *order)
            takes = run.both(is_there, run.either(run.negate(has_any), is_better is FAILED or is_better))
            key, value = run.choose(takes, key, best_key), run.choose(takes, value, best)
        has_any, best_key, best = run.either(has_any, is_there), key, value
    if default:
        return run.choose(has_any, best, default[0])
    kind = TOO_SHORT if isinstance(items, UnknownList) and items.is_fact else "error"
    run.fail_if(run.negate(has_any), "It takes the least or the greatest of an empty list.", kind)
    return best


def _sorted(has_keys: bool, run: Encoder, items: Any, reverse: Any = False) -> Any:
    keyed, falls = _keyed(run, items, has_keys), run.truth(reverse)
    ahead: list[list[Any]] = [[] for _ in keyed]
    for at, (is_there, key, _) in enumerate(keyed):
        for earlier, (was_there, other, _) in enumerate(keyed[:at]):
            # Items with equal keys keep their order.
            rises, sinks = (
                falls is not True and run.is_below(key, other),
                falls is not False and run.is_below(other, key),
            )
            passes = run.choose(falls, sinks, rises)
            ahead[earlier].append(run.both(is_there, passes))
            ahead[at].append(run.both(was_there, run.negate(passes)))
    series = run.arranged([Maybe(is_there, value) for is_there, _, value in keyed], [*map(run.count, ahead)])
    return (
        replace(series, is_fact=items.is_fact)
        if isinstance(items, UnknownList)
        else tuple(item.value for item in series.items)
    )


def _set(run: Encoder, items: Any) -> Any:
    listed, kept = maybes(items), []
    for at, item in enumerate(listed):
        is_repeat = run.any_of(
            run.both(other.condition, run.equal(item.value, other.value)) for other in listed[:at]
        )
        kept.append(Maybe(run.both(item.condition, run.negate(is_repeat)), item.value))
    return UnknownList(kept)


def _enumerate(run: Encoder, items: Any, start: Any = 0) -> Any:
    series = run.packed(run.as_list(items))
    pairs = [
        Maybe(item.condition, (run.operate("+", [start, at], 0), item.value))
        for at, item in enumerate(series.items)
    ]
    return UnknownList(pairs, series.length)


def _zip(run: Encoder, strict: Any, *lists: Any) -> Any:
    packed = [run.packed(run.as_list(items)) for items in lists]
    are_even = run.all_of(run.equal(packed[0].length, other.length) for other in packed)
    run.fail_if(
        run.both(run.truth(strict), run.negate(are_even)), "The lists given to `zip` differ in length."
    )
    rows = zip(*(series.items for series in packed), strict=False)
    return UnknownList(
        [Maybe(run.all_of(i.condition for i in row), tuple(i.value for i in row)) for row in rows]
    )


def _range(run: Encoder, *limits: Any) -> Any:
    start, stop, step = (0, *limits, 1)[:3] if len(limits) == 1 else (*limits, 1)[:3]
    if type(step) is not int or step < 1:
        raise Unsupported("a range with this step")
    first, last = run.numbers(start, stop)
    run.fail_if(z3.Not(z3.And(z3.IsInt(real(first)), z3.IsInt(real(last)))), "`range` takes whole numbers.")
    run.fail_if(last > first + LONGEST_RANGE * step, "", PAST_BOUNDS)
    values = (run.operate("+", [start, at * step], 0) for at in range(LONGEST_RANGE))
    return UnknownList([Maybe(run.is_below(value, stop), value) for value in values])


def _table(run: Encoder, entries: Any) -> Any:
    if isinstance(entries, UnknownList) or not all(is_known(key) for key, _ in entries):
        raise Unsupported("a table with unknown keys")
    return dict(entries)


def _len(run: Encoder, items: Any) -> Any:
    items = run.as_list(items)
    length = getattr(items, "length", None)
    return run.count(item.condition for item in maybes(items)) if length is None else length


def _make_date(run: Encoder, *parts: Any) -> Day:
    terms = run.numbers(*parts)
    made = Day(*(_floor(run, term) for term in terms))
    are_whole = run.all_of(term.is_int() or z3.IsInt(term) for term in terms)
    run.fail_if(run.negate(run.both(are_whole, dates.exists(made))), "There is no such date.")
    return made


def _of_dates(formula: Callable[..., Any], count: int, run: Encoder, *values: Any) -> Any:
    """A formula that takes so many dates, and then whole numbers."""
    run.fail_if(
        any(shape_of(value) != "date" for value in values[:count]), "It uses something else as a date."
    )
    for term in run.numbers(*values[count:]):
        run.fail_if(not term.is_int() and z3.Not(z3.IsInt(term)), "A whole number is needed.")
    days = (Day(number(day.year), number(day.month), number(day.day)) for day in values[:count])
    result = formula(*days, *(_floor(run, value) for value in values[count:]))
    if isinstance(result, tuple):
        result, definition = result
        run.definitions.append(definition)
    if isinstance(result, Day):
        run.fail_if(z3.Or(result.year < 1, result.year > 9999), "The date is outside the years 1 to 9999.")
    return result


_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{sign: partial(_compare, sign) for sign in (*COMPARISONS, "is", "is not")},
    **{sign: partial(_calculate, sign) for sign in ("+", "-", "*", "/", "//", "%", "**")},
    "not": lambda run, value: run.negate(run.truth(value)),
    "abs": lambda run, value: run.choose(run.is_below(value, 0), -number(value), value),
    "floor": _floor,
    "ceil": lambda run, value: -_floor(run, run.operate("-", [0, value], 0)),
    "round": partial(_round, False),
    "round_half_even": partial(_round, True),
    "index": _index,
    "slice": _slice,
    "len": _len,
    "count": lambda run, items: run.count(item.condition for item in maybes(items)),
    "sum": _sum,
    "any": partial(_any_is, True),
    "all": lambda run, items: run.negate(_any_is(False, run, items)),
    "min": partial(_extreme, True, False),
    "max": partial(_extreme, False, False),
    "min_by": partial(_extreme, True, True),
    "max_by": partial(_extreme, False, True),
    "sorted": partial(_sorted, False),
    "sorted_by": partial(_sorted, True),
    "set": _set,
    "enumerate": _enumerate,
    "zip": _zip,
    "range": _range,
    "table": _table,
    "date": _make_date,
    "undecided": lambda run, reason: run.fail_if(True, "", "undecided"),
    **{
        name: partial(_of_dates, getattr(dates, name), 2)
        for name in ("days_between", "months_between", "years_between")
    },
    **{name: partial(_of_dates, getattr(dates, name), 1) for name in ("add_days", "add_months", "add_years")},
}
