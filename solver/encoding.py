"""The formula for each operation of the language. The interpreter supplies everything else."""

from collections.abc import Callable, Collection, Iterable, Sequence
from fractions import Fraction
from functools import partial, partialmethod, reduce
from typing import Any

from ..policies import nodes
from ..policies.evaluation.functions import BUILTINS
from ..policies.evaluation.interpreter import Interpreter, Names
from ..policies.evaluation.operators import ARITHMETIC, COMPARISONS, OPPOSITES
from ..policies.evaluation.reasoning import FAILED
from ..policies.evaluation.values import Dated, Maybe, Stop
from . import formulas
from .formulas import Coded, Formulas, UnknownList, Unsupported, is_known, maybes, number, shape_of, z3

LONGEST_RANGE = 40
# Three kinds of stop are the solver's own. One says that a statement is reached, one that a list of facts
# is too short, and one that a `range` is longer than is looked at.
REACHED, TOO_SHORT, PAST_BOUNDS = "reached", "too short", "past bounds"
_HIGHEST_POWER = 12


class Encoder(Formulas):
    """Evaluates the typed form to formulas. That of a built-in function is the method `formula_NAME`.

    Attributes:
        watched: The statements that note a stop of the kind `REACHED`, with their id as its reason.
        definitions: What must hold of the variables that were made on the way.
        comparisons: Each ordering of unknown numbers or dates, with the node that made it.
    """

    def __init__(self, should_stop: Callable[[], bool], watched: Collection[nodes.Node] = ()) -> None:
        super().__init__(should_stop)
        self.watched = watched
        self.definitions: list[Any] = []
        self.comparisons: list[tuple[nodes.Node | None, Any]] = []
        self._node: nodes.Node | None = None

    def evaluate(self, node: nodes.Node, names: Names) -> Any:
        self.spend(20)  # So that the clock is looked at often enough.
        if node in self.watched:
            self.stop_if(True, Stop(str(id(node)), 0, REACHED))
        outer, self._node = self._node, node
        try:
            return super().evaluate(node, names)
        finally:
            self._node = outer

    def conclude(self, evaluate: Callable[..., Any], *arguments: Any) -> Any:
        value, stops = self.isolated(evaluate, *arguments)
        for condition, stop in reversed(stops.values()):
            if stop.kind in (REACHED, PAST_BOUNDS):
                self.stop_if(condition, stop)
            else:
                value = self.choose(condition, stop, value)
        return value

    def fail_if(self, condition: Any, kind: str = "error") -> None:
        """A stop needs no words here, since the evaluator gives them when it runs the case."""
        stop = Stop(str(id(self._node)), self._node.span.line if self._node else 0, kind)
        if condition is True:
            raise stop
        self.stop_if(condition, stop)

    def _fail_for_length(self, condition: Any, items: Any) -> None:
        """Where only the lengths of the facts' lists settle its length, the fault is in the facts."""
        names = (name for item in maybes(items) for name in formulas.variables_in(item.condition))
        is_of_facts = isinstance(items, UnknownList) and all(name.startswith("length ") for name in names)
        self.fail_if(condition, TOO_SHORT if is_of_facts else "error")

    def operate(self, name: str, values: Sequence[Any], line: int) -> Any:
        return tuple(values) if name == "list" else self.each_way(partial(self._operate, name), values, line)

    def _operate(self, name: str, *values: Any) -> Any:
        if not BUILTINS[name].folds and is_known(values):
            return BUILTINS[name].compute(Interpreter(), *values)
        if name in ("not", "any", "all"):  # The interpreter's own work with any kind of condition.
            return BUILTINS[name].compute(self, *values)
        if name in (*COMPARISONS, "is", "is not"):
            return self._compare(name, *values)
        if not name.isidentifier():
            return self._calculate(name, *values)
        if not hasattr(self, f"formula_{name}"):
            raise Unsupported(name)
        return getattr(self, f"formula_{name}")(*values)

    def _terms(self, shape: str, *values: Any) -> list[Any]:
        """The terms of values that must all be numbers, or all be dates."""
        self.fail_if(any(shape_of(value) != shape for value in values))
        return [number(self.code(value)) for value in values]

    def formula_undecided(self, reason: Any) -> None:
        self.fail_if(True, "undecided")

    def _compare(self, sign: str, left: Any, right: Any) -> Any:
        if sign in OPPOSITES:
            return self.negate(self._compare(OPPOSITES[sign], left, right))
        if sign == "in":
            items = maybes(self._as_list(right))
            return self.any_of(self.both(item.condition, self.equal(left, item.value)) for item in items)
        if sign == "is":
            return formulas.is_truth(left) == formulas.is_truth(right) and self.equal(left, right)
        return self.equal(left, right) if sign == "==" else self.is_below(left, right, sign == "<=")

    def is_below(self, left: Any, right: Any, or_equal: bool = False) -> Any:
        if "mixture" in (shape_of(left), shape_of(right)):
            return self.each_way(self.is_below, [left, right, or_equal], 0)
        self.fail_if(shape_of(left) != shape_of(right) or shape_of(left) is None)
        if isinstance(left, tuple) and isinstance(right, tuple):
            result = len(left) < len(right) + or_equal
            for first, second in reversed(list(zip(left, right, strict=False))):
                result = self.choose(self.equal(first, second), result, self.is_below(first, second))
            return result
        if is_known((left, right)):
            return left <= right if or_equal else left < right
        if shape_of(left) not in ("number", "date"):
            raise Unsupported("the order of texts or lists")
        first, second = number(self.code(left)), number(self.code(right))
        result = first <= second if or_equal else first < second
        self.comparisons.append((self._node, result))
        return result

    # Numbers.

    def _calculate(self, sign: str, left: Any, right: Any) -> Any:
        if sign == "+" and shape_of(left) == shape_of(right) == "list":
            return self.collect([part for side in (left, right) for part in getattr(side, "items", side)], 0)
        if sign == "**" and type(right) is int and 0 <= right <= _HIGHEST_POWER:
            return reduce(partial(self._calculate, "*"), [left] * right, 1)
        if sign == "**" or {shape_of(left), shape_of(right)} & {"text", "list"}:
            raise Unsupported(f"this use of {sign}")
        first, second = self._terms("number", left, right)
        if sign in ("+", "-", "*"):
            return ARITHMETIC[sign](first, second)
        self.fail_if(right == 0 if is_known(right) else second == 0)
        exact = z3.ToReal(first) if first.is_int() else first
        quotient = exact * number(1 / Fraction(right)) if is_known(right) else exact / second
        if sign == "/":
            return quotient
        whole = first / second if first.is_int() and type(right) is int and right > 0 else z3.ToInt(quotient)
        return whole if sign == "//" else first - whole * second

    def formula_abs(self, value: Any) -> Any:
        return self.choose(self.is_below(value, 0), -number(value), value)

    def formula_floor(self, value: Any) -> Any:
        (term,) = self._terms("number", value)
        return term if term.is_int() else z3.ToInt(term)

    def formula_ceil(self, value: Any) -> Any:
        return -self.formula_floor(self._calculate("-", 0, value))

    def formula_round(self, value: Any, digits: Any = 0, to_even: bool = False) -> Any:
        if type(digits) is not int:
            raise Unsupported("rounding to an unknown number of digits")
        scale = Fraction(10) ** digits
        scaled = self._calculate("*", value, scale)
        raised = scaled + number(Fraction(1, 2))
        up = z3.ToInt(raised)
        goes_down = up % 2 == 1 if to_even else scaled < 0
        return z3.If(z3.And(goes_down, up == raised), up - 1, up) * number(1 / scale)

    formula_round_half_even = partialmethod(formula_round, to_even=True)

    def _whole_numbers(self, *values: Any) -> list[Any]:
        self.fail_if(self.negate(self.all_of(map(formulas.is_whole, self._terms("number", *values)))))
        return list(map(self.formula_floor, values))

    # Dates.

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Coded) and owner.shape == "date":
            return formulas.parts_of(number(owner.code))[name]
        return super().attribute(owner, name)

    def _date(self, rank: Any) -> Coded:
        self.fail_if(z3.Not(formulas.is_real_date(rank)))
        return Coded("date", rank)

    def formula_date(self, *parts: Any) -> Coded:
        year, month, day = self._whole_numbers(*parts)
        self.fail_if(z3.Or(month < 1, month > 12, day < 1, day > 31))
        return self._date(formulas.rank_of(year, month, day))

    def formula_days_between(self, *days: Any) -> Any:
        start, end = map(formulas.ordinal, self._terms("date", *days))
        return end - start

    def formula_months_between(self, *days: Any, months: int = 1) -> Any:
        (start, end), period = self._terms("date", *days), months * formulas.MONTH
        return z3.If(end < start, -((start - end) / period), (end - start) / period)

    def formula_add_months(self, start: Any, count: Any, months: int = 1) -> Coded:
        (rank,), (periods,) = self._terms("date", start), self._whole_numbers(count)
        return self._date(formulas.add_months(rank, periods * months))

    formula_years_between = partialmethod(formula_months_between, months=12)
    formula_add_years = partialmethod(formula_add_months, months=12)

    def formula_add_days(self, start: Any, count: Any) -> Coded:
        """A new variable, with its definition. Two versions that add the same get the same variable."""
        ordinal = formulas.ordinal(*self._terms("date", start)) + self._whole_numbers(count)[0]
        made = z3.Int(f"day {ordinal.get_id()}")
        self.definitions += [formulas.days_left(made) >= 0, formulas.ordinal(made) == ordinal]
        return self._date(made)

    # Lists and tables.

    def _as_list(self, value: Any) -> Any:
        if shape_of(value) == "text":
            raise Unsupported("the letters of a text")
        self.fail_if(not isinstance(value, tuple | dict | UnknownList))
        return tuple(value) if isinstance(value, dict) else value

    def items_of(self, value: Any, line: int) -> Any:
        value = self.each_way(self._as_list, [value], line)
        return value.items if isinstance(value, UnknownList) else value

    def collect(self, items: Iterable[Any], line: int) -> Any:
        listed = tuple(items)
        return UnknownList(maybes(listed)) if Maybe in map(type, listed) else listed

    def unpacked(self, target: nodes.Unpack, place: int, value: Any) -> Any:
        if not isinstance(value, UnknownList):
            return super().unpacked(target, place, value)
        count, star, length = len(target.targets), target.star, self.formula_len(value)
        self._fail_for_length(length != count if star is None else length < count - 1, value)
        if place == star:
            return self.formula_slice(value, place, place + 1 - count or None, None)
        return self.formula_index(value, place if star is None or place < star else place - count)

    def formula_table(self, entries: Any) -> Any:
        if isinstance(entries, UnknownList) or not all(is_known(key) for key, _ in entries):
            raise Unsupported("a table with unknown keys")
        return dict(entries)

    def formula_index(self, items: Any, key: Any) -> Any:
        if isinstance(items, Dated):
            ways = [(self.is_below(start, key, True), value) for start, value in items.items()]
            self.fail_if(self.negate(ways[0][0]), "undecided")
        elif isinstance(items, dict):
            ways = [(self.equal(key, entry), value) for entry, value in items.items()]
        else:
            series = self.packed(self._as_list(items))
            place = self._place(key, series)
            placed = enumerate(series.items)
            ways = [(self.both(item.condition, self.equal(place, at)), item.value) for at, item in placed]
        ways = [way for way in ways if way[0] is not False]
        self._fail_for_length(self.negate(self.any_of(holds for holds, _ in ways)), items)
        return reduce(lambda found, way: self.choose(*way, found), ways[1:], ways[0][1])

    def _place(self, index: Any, series: UnknownList) -> Any:
        """A negative index counts from the end."""
        (term,) = self._terms("number", index)
        place = index if is_known(index) else term
        return self.choose(place < 0, place + series.length, place)

    def formula_slice(self, items: Any, start: Any, stop: Any, step: Any) -> Any:
        if isinstance(items, tuple) and is_known((start, stop, step)):
            return BUILTINS["slice"].compute(Interpreter(), items, start, stop, step)
        if is_known(step) and step == -1 and start is stop is None:
            return UnknownList(maybes(self._as_list(items))[::-1])
        if not is_known(step) or step not in (None, 1):
            raise Unsupported("a slice with a step")
        series, kept = self.packed(self._as_list(items)), []
        for at, item in enumerate(series.items):
            has_started = start is None or self._place(start, series) <= at
            goes_on = stop is None or self._place(stop, series) > at
            kept.append(Maybe(self.all_of([item.condition, has_started, goes_on]), item.value))
        return UnknownList([item for item in kept if item.condition is not False])

    def formula_len(self, items: Any) -> Any:
        length = getattr(items, "length", None)
        return self.formula_count(self._as_list(items)) if length is None else length

    def formula_count(self, items: Iterable[Any]) -> Any:
        return self.count(maybes(items))

    def formula_sum(self, items: Iterable[Any], total: Any = 0) -> Any:
        for item in maybes(items):
            part = self.assuming(item.condition, self.operate, "+", [0, item.value], 0)
            if part is not FAILED:
                total = self.operate("+", [total, self.choose(item.condition, part, 0)], 0)
        return total

    def _keyed(self, items: Any, has_keys: bool) -> list[tuple[Any, Any, Any]]:
        """The condition, the sort key and the value of each item."""
        listed = maybes(self._as_list(items))
        return [(item.condition, *(item.value if has_keys else [item.value] * 2)) for item in listed]

    def formula_min(self, items: Any, *default: Any, has_keys: bool = False, is_max: bool = False) -> Any:
        has_any, best_key, best = False, None, None
        for is_there, key, value in self._keyed(items, has_keys):
            if has_any is not False:
                order = (best_key, key) if is_max else (key, best_key)
                is_better = self.assuming(self.both(has_any, is_there), self.is_below, *order)
                takes = self.both(is_there, self.implies(has_any, is_better is FAILED or is_better))
                key, value = self.choose(takes, key, best_key), self.choose(takes, value, best)
            has_any, best_key, best = self.either(has_any, is_there), key, value
        if default:
            return self.choose(has_any, best, default[0])
        self._fail_for_length(self.negate(has_any), items)
        return best

    def formula_sorted(self, items: Any, reverse: Any = False, has_keys: bool = False) -> Any:
        keyed, falls = self._keyed(items, has_keys), self.truth(reverse)
        places: list[Any] = [0] * len(keyed)
        for at, (is_there, key, _) in enumerate(keyed):
            for earlier, (was_there, other, _) in enumerate(keyed[:at]):
                # Items with equal keys keep their order.
                passes = self.is_below(*self.choose(falls, (other, key), (key, other)))
                places[earlier] += self.choose(self.both(is_there, passes), 1, 0)
                places[at] += self.choose(self.both(was_there, self.negate(passes)), 1, 0)
        series = self.arranged([Maybe(is_there, value) for is_there, _, value in keyed], places)
        return series if isinstance(items, UnknownList) else tuple(item.value for item in series.items)

    formula_max = partialmethod(formula_min, is_max=True)
    formula_min_by = partialmethod(formula_min, has_keys=True)
    formula_max_by = partialmethod(formula_min, has_keys=True, is_max=True)
    formula_sorted_by = partialmethod(formula_sorted, has_keys=True)

    def formula_set(self, items: Any) -> Any:
        kept: list[Maybe] = []
        for item in maybes(items):
            is_new = self._compare("not in", item.value, UnknownList(kept))
            kept.append(Maybe(self.both(item.condition, is_new), item.value))
        return UnknownList(kept)

    def formula_enumerate(self, items: Any, start: Any = 0) -> Any:
        series = self.packed(self._as_list(items))
        counters = tuple(self.operate("+", [start, at], 0) for at in range(len(series.items)))
        return UnknownList(self.formula_zip(False, counters, series).items, series.length)

    def formula_zip(self, strict: Any, *lists: Any) -> Any:
        packed = [self.packed(self._as_list(items)) for items in lists]
        are_even = self.all_of(self.equal(packed[0].length, other.length) for other in packed)
        self.fail_if(self.both(self.truth(strict), self.negate(are_even)))
        rows = zip(*(series.items for series in packed), strict=False)
        pairs = [Maybe(self.all_of(i.condition for i in row), tuple(i.value for i in row)) for row in rows]
        return UnknownList(pairs)

    def formula_range(self, *limits: Any) -> Any:
        start, stop, step = (0, *limits, 1) if len(limits) == 1 else (*limits, 1)[:3]
        if type(step) is not int or step < 1:
            raise Unsupported("a range with this step")
        first, last = self._whole_numbers(start, stop)
        self.fail_if(last > first + LONGEST_RANGE * step, PAST_BOUNDS)
        values = (self.operate("+", [start, at * step], 0) for at in range(LONGEST_RANGE))
        return UnknownList([Maybe(self.is_below(value, stop), value) for value in values])
