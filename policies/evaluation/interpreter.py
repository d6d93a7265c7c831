"""Walks the typed form. Where a test is unknown, it follows both arms and merges them."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Any

from .. import nodes
from .functions import BUILTINS
from .lists import Lists
from .reasoning import FAILED, Stops
from .values import Maybe, Stop, Term, as_maybe, describe, key_of

Names = dict[Any, Any]
GOES_ON = Maybe(False, None)  # What a statement gives if it does not return, and an unset name holds.


def call_key(function: nodes.Function, arguments: Sequence[Any]) -> Hashable:
    return (function, *map(key_of, arguments))


class Interpreter(Lists):
    """Evaluates nodes for one case. Each function is computed once for the same arguments."""

    def __init__(self, should_stop: Callable[[], bool] | None = None) -> None:
        super().__init__(should_stop)
        # The arguments are kept too, because `key_of` tells records apart by their id.
        self._results: dict[Hashable, tuple[Any, Stops, Sequence[Any]]] = {}
        self.quick_results: dict[Hashable, Any] = {}  # The same, for `shortcuts`.

    def evaluate(self, node: Any, names: Names) -> Any:
        """An expression's value, or what a statement returns, which is a `Maybe` unless it surely does."""
        match type(node):  # This is much quicker than class patterns.
            case nodes.Name:
                if type(value := names.get(node.name, GOES_ON)) is not Maybe:
                    return value
                return self._required(value, f"`{node.name}` is used before it has a value.", node.span.line)
            case nodes.Attribute:
                owner = self.evaluate(node.owner, names)
                if type(owner) is dict and node.name in owner:
                    return owner[node.name]
                return self.each_way(self.attribute, [owner, node.name], node.span.line)
            case nodes.Operation:
                values = [self._items(node.operands[0], names)] if BUILTINS[node.name].folds else []
                for operand in node.operands[len(values) :]:
                    values.append(self.evaluate(operand, names))
                return self.operate(node.name, values, node.span.line)
            case nodes.Constant:
                return node.value
            case nodes.Logic:
                return self._logic(node, names)
            case nodes.If:
                return self._branch(node, node.body, node.otherwise, names)
            case nodes.Choose:
                return self._branch(node, [node.yes], [node.no], names)
            case nodes.Return:
                return self.evaluate(node.value, names)
            case nodes.Call:
                return self.call(node.function, [self.evaluate(part, names) for part in node.arguments])
            case nodes.Function:
                return self._function(node, names)
            case nodes.Assign:
                value = self.evaluate(node.value, names)
                for target in node.targets:
                    self.bind(target, value, names, node.span.line)
                return GOES_ON
            case nodes.Global:
                return node.definition.value
            case nodes.Comprehension:
                return self.collect(self._loop(node, 0, names), node.span.line)
            case nodes.Either:
                return self.evaluate(node.chosen, names)

    def call(self, function: nodes.Function, arguments: Sequence[Any]) -> Any:
        key = call_key(function, arguments)
        if key not in self._results:
            names = dict(zip(function.parameters, arguments, strict=True))
            self._results[key] = (*self.isolated(self.evaluate, function, names), arguments)
        value, stops, _ = self._results[key]
        for condition, stop in stops.values():
            self.stop_if(condition, stop)
        if type(value) is Stop:
            raise value.with_traceback(None)
        return value

    def operate(self, name: str, values: Sequence[Any], line: int) -> Any:
        builtin = BUILTINS[name]
        if builtin.folds or name == "list":  # These take a `Choice` as it is.
            return self.each_way(partial(builtin.compute, self, *values), (), line)
        return self.each_way(partial(builtin.compute, self), values, line)

    def each_way(self, operation: Callable[..., Any], values: Sequence[Any], line: int) -> Any:
        """`operation` for each of the values that the operands may turn out to have."""
        return self.settle(self.apply(operation, *values), line)

    def bind(self, target: nodes.Target, value: Any, names: Names, line: int) -> None:
        if isinstance(target, str):
            names[target] = value
            return
        for place, part in enumerate(target.targets):
            self.bind(part, self.each_way(partial(self.unpacked, target, place), [value], line), names, line)

    def unpacked(self, target: nodes.Unpack, place: int, value: Any) -> Any:
        """The part of `value` that goes to the name at `place`."""
        count, star = len(target.targets), target.star
        is_whole = type(value) is tuple and (len(value) == count if star is None else len(value) >= count - 1)
        if not is_whole and type(value) is not Term:
            raise Stop(f"It unpacks {describe(value)} into {count} names, which need one item each.")
        if place == star:
            return self.take_slice(value, place, place + 1 - count or None, None)
        return self.look_up(value, place if star is None or place < star else place - count)

    def _required(self, value: Maybe, problem: str, line: int) -> Any:
        """The value, and a stop wherever there is none."""
        if value is GOES_ON:
            raise Stop(problem, line, "unset")
        self.stop_if(self.negate(value.condition), Stop(problem, line, "unset"))
        return value.value

    def _logic(self, node: nodes.Logic, names: Names) -> Any:
        value = self.evaluate(node.operands[0], names)
        for operand in node.operands[1:]:
            holds = self.truth(value)
            goes_on = holds if node.word == "and" else self.negate(holds)
            if goes_on is False:
                break
            following = self.assuming(goes_on, self.evaluate, operand, names)
            value = value if following is FAILED else self.choose(goes_on, following, value)
        return value

    def _items(self, node: nodes.Expression, names: Names) -> Iterable[Any]:
        """A list's items one at a time, which spares making every list that unknown filters allow."""
        if isinstance(node, nodes.Comprehension):
            return self._loop(node, 0, names) if node.is_lazy else list(self._loop(node, 0, names))
        items = self.items_of(self.evaluate(node, names), node.span.line)
        self.spend(len(items))
        return items

    def _loop(self, node: nodes.Comprehension, depth: int, names: Names) -> Iterable[Any]:
        """The elements that the clauses from `depth` on make."""
        if depth == len(node.clauses):
            return [self.element(node, names)]
        clause, inner = node.clauses[depth], dict(names)
        self.spend(len(inner) // 20)

        def passing(tests: Sequence[nodes.Expression]) -> Iterable[Any]:
            if not tests:
                return self._loop(node, depth + 1, inner)
            condition = self.truth(self.evaluate(tests[0], inner))
            if type(condition) is bool:
                return passing(tests[1:]) if condition else ()
            return self.only_if(Maybe(condition, tests[1:]), passing)

        def turn(item: Any) -> Iterable[Any]:
            self.spend(node.size)
            self.bind(clause.target, item, inner, clause.span.line)
            return passing(clause.tests)

        return self.for_each(self._items(clause.items, names), turn)

    def element(self, node: nodes.Comprehension, names: Names) -> Any:
        if node.is_separate:
            return self.conclude(self.evaluate, node.element, names)
        return self.evaluate(node.element, names)

    def _function(self, node: nodes.Function, names: Names) -> Any:
        self.spend(node.size)
        result = self._block(node.body, names)
        if type(result) is not Maybe:
            return result
        if node.may_end:
            return self.choose(result.condition, result.value, None)
        problem = f"`{node.name}` can reach its end without a `return`."
        return self._required(result, problem, node.span.end_line)

    def _block(self, statements: Sequence[nodes.Node], names: Names) -> Any:
        result = GOES_ON
        for statement in statements:
            if result is GOES_ON:
                result = self.evaluate(statement, names)
            elif type(result) is Maybe:
                later = self.assuming(self.negate(result.condition), self.evaluate, statement, names)
                if later is FAILED:
                    return result.value
                result = result if later is GOES_ON else self._merged(result.condition, result.value, later)
            else:
                break
        return result

    def _branch(self, node: nodes.If | nodes.Choose, yes: Any, no: Any, names: Names) -> Any:
        """Evaluate one of two blocks by the node's test, or else both, and merge their names and results."""
        condition = self.truth(self.evaluate(node.test, names))
        if type(condition) is bool:
            return self._block(yes if condition else no, names)
        self.spend(len(names))
        yes_names, no_names = dict(names), dict(names)
        yes = self.assuming(condition, self._block, yes, yes_names)
        no = self.assuming(self.negate(condition), self._block, no, no_names)
        if yes is FAILED and no is FAILED:
            raise Stop("Neither arm of the `if` has a value.", node.span.line, "noted")
        if type(yes) is type(no) is Maybe:
            for name in yes_names | no_names:
                first, second = yes_names.get(name, GOES_ON), no_names.get(name, GOES_ON)
                names[name] = self._merged(condition, first, second)
        else:
            names |= yes_names if type(yes) is Maybe else no_names
        return no if yes is FAILED else yes if no is FAILED else self._merged(condition, yes, no)

    def _merged(self, condition: Any, yes: Any, no: Any) -> Any:
        """As `choose`, where each side may be a `Maybe`."""
        first, second = as_maybe(yes), as_maybe(no)
        exists = self.condition(self.choose(condition, first.condition, second.condition))
        value = self.choose(yes is not GOES_ON and (no is GOES_ON or condition), first.value, second.value)
        return value if exists is True else GOES_ON if exists is False else Maybe(exists, value)
