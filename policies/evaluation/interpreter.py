"""Walks the typed form. Where a test is unknown, it follows both arms and merges them."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from .. import nodes
from .comparisons import attribute, look_up, truth
from .functions import BUILTINS
from .lists import collect, for_each, items_of, only_if, take_slice
from .run import FAILED, Reasoner, Stops
from .values import Choice, Stop, Term, describe, key_of

Names = dict[Any, Any]
GOES_ON = object()  # What a statement gives if it does not return.


@dataclass(eq=False, slots=True)
class MayReturn:
    """What a statement gives if it returns `value` only where `condition` holds."""

    condition: Any
    value: Any


def call_key(function: nodes.Function, arguments: Sequence[Any]) -> Hashable:
    return (function, *map(key_of, arguments))


class Interpreter(Reasoner):
    """Evaluates nodes for one case. Each function is computed once for the same arguments."""

    def __init__(self, should_stop: Callable[[], bool] | None = None) -> None:
        super().__init__(should_stop)
        # The arguments are kept too, because `key_of` tells records apart by their id.
        self._results: dict[Hashable, tuple[Any, Stops, Sequence[Any]]] = {}
        self.quick_results: dict[Hashable, Any] = {}  # The same, for `shortcuts`.

    def evaluate(self, node: nodes.Node, names: Names) -> Any:
        return _METHODS[type(node)](self, node, names)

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
        compute = BUILTINS[name].compute
        if Choice in map(type, values) and name != "list" and not BUILTINS[name].folds:
            return self.each_way(partial(compute, self), values, line)
        try:
            result = compute(self, *values)
        except Stop as stop:
            result = stop
        return self.settle(result, line)

    def truth(self, value: Any) -> Any:
        return truth(self, value)

    def items_of(self, value: Any, line: int) -> Any:
        return items_of(self, value, line)

    def collect(self, items: Iterable[Any], line: int) -> Any:
        return self.settle(collect(self, items), line)

    def each_way(self, operation: Callable[..., Any], values: Sequence[Any], line: int) -> Any:
        """`operation` for each of the values that the operands may turn out to have."""
        return self.settle(self.apply(operation, *values), line)

    def attribute(self, owner: Any, name: str) -> Any:
        return attribute(self, owner, name)

    def bind(self, target: nodes.Target, value: Any, names: Names, line: int) -> None:
        if isinstance(target, str):
            names[target] = value
            return
        for place, part in enumerate(target.targets):
            item = self.each_way(partial(self.unpacked, target, place), [value], line)
            self.bind(part, item, names, line)

    def unpacked(self, target: nodes.Unpack, place: int, value: Any) -> Any:
        count, star = len(target.targets), target.star
        if type(value) is not Term:
            if type(value) is not tuple:
                raise Stop(f"It unpacks {describe(value)} as if it were a list.")
            if len(value) != count if star is None else len(value) < count - 1:
                raise Stop(f"It unpacks a list of {len(value)} into {count} names.")
        if place == star:
            return take_slice(self, value, place, place + 1 - count or None, None)
        return look_up(self, value, place if star is None or place < star else place - count)

    def _test(self, node: nodes.Expression, names: Names) -> Any:
        return self.truth(self.evaluate(node, names))

    def _name(self, node: nodes.Name, names: Names) -> Any:
        if node.name in names:
            return names[node.name]
        stop = Stop(f"`{node.name}` is used before it has a value.", node.span.line, "unset")
        if (node.name,) not in names:
            raise stop
        is_named, value = names[node.name,]
        self.stop_if(self.negate(is_named), stop)
        return value

    def _attribute(self, node: nodes.Attribute, names: Names) -> Any:
        owner = self.evaluate(node.owner, names)
        if type(owner) is dict and node.name in owner:
            return owner[node.name]
        return self.each_way(self.attribute, [owner, node.name], node.span.line)

    def _operation(self, node: nodes.Operation, names: Names) -> Any:
        folds = BUILTINS[node.name].folds
        values = [self._items(node.operands[0], names)] if folds else []
        for operand in node.operands[folds:]:
            values.append(self.evaluate(operand, names))
        return self.operate(node.name, values, node.span.line)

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

    def _choose(self, node: nodes.Choose, names: Names) -> Any:
        condition = self._test(node.test, names)
        if type(condition) is bool:
            return self.evaluate(node.yes if condition else node.no, names)
        yes = self.assuming(condition, self.evaluate, node.yes, names)
        no = self.assuming(self.negate(condition), self.evaluate, node.no, names)
        if yes is FAILED and no is FAILED:
            raise Stop("Neither side of the `if` has a value.", node.span.line, "noted")
        return no if yes is FAILED else yes if no is FAILED else self.choose(condition, yes, no)

    def _comprehension(self, node: nodes.Comprehension, names: Names) -> Any:
        return self.collect(self._loop(node, 0, names), node.span.line)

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
            condition = self._test(tests[0], inner)
            if type(condition) is bool:
                return passing(tests[1:]) if condition else ()
            return only_if(self, condition, passing, tests[1:])

        def turn(item: Any) -> Iterable[Any]:
            self.spend(node.size)
            self.bind(clause.target, item, inner, clause.span.line)
            return passing(clause.tests)

        return for_each(self, self._items(clause.items, names), turn)

    def element(self, node: nodes.Comprehension, names: Names) -> Any:
        if node.is_separate:
            return self.conclude(self.evaluate, node.element, names)
        return self.evaluate(node.element, names)

    def _call(self, node: nodes.Call, names: Names) -> Any:
        return self.call(node.function, [self.evaluate(argument, names) for argument in node.arguments])

    def _function(self, node: nodes.Function, names: Names) -> Any:
        self.spend(node.size)
        result = self._block(node.body, names)
        if not _may_go_on(result):
            return result
        if node.may_end:
            return None if result is GOES_ON else self.choose(result.condition, result.value, None)
        stop = Stop(f"`{node.name}` can reach its end without a `return`.", node.span.end_line, "unset")
        if result is GOES_ON:
            raise stop
        self.stop_if(self.negate(result.condition), stop)
        return result.value

    def _block(self, statements: Sequence[nodes.Statement], names: Names) -> Any:
        result = GOES_ON
        for statement in statements:
            if result is GOES_ON:
                result = self.evaluate(statement, names)
            elif isinstance(result, MayReturn):
                later = self.assuming(self.negate(result.condition), self.evaluate, statement, names)
                if later is FAILED:
                    return result.value
                if later is not GOES_ON:
                    result = self._merged_results(result.condition, result.value, later)
            else:
                break
        return result

    def _assign(self, node: nodes.Assign, names: Names) -> Any:
        value = self.evaluate(node.value, names)
        for target in node.targets:
            self.bind(target, value, names, node.span.line)
        return GOES_ON

    def _if(self, node: nodes.If, names: Names) -> Any:
        condition = self._test(node.test, names)
        if type(condition) is bool:
            return self._block(node.body if condition else node.otherwise, names)
        self.spend(len(names))
        yes_names, no_names = dict(names), dict(names)
        yes = self.assuming(condition, self._block, node.body, yes_names)
        no = self.assuming(self.negate(condition), self._block, node.otherwise, no_names)
        if yes is FAILED and no is FAILED:
            raise Stop("Neither arm of the `if` has a value.", node.span.line, "noted")
        names.clear()
        if not _may_go_on(yes) or not _may_go_on(no):
            names.update(yes_names if _may_go_on(yes) else no_names)
        else:
            names.update(self._merged_names(condition, yes_names, no_names))
        return no if yes is FAILED else yes if no is FAILED else self._merged_results(condition, yes, no)

    def _merged_results(self, condition: Any, yes: Any, no: Any) -> Any:
        sides = (
            (False, None) if r is GOES_ON else (r.condition, r.value) if type(r) is MayReturn else (True, r)
            for r in (yes, no)
        )
        returns, value = self._merged(condition, *sides)
        return value if returns is True else GOES_ON if returns is False else MayReturn(returns, value)

    def _merged_names(self, condition: Any, yes: Names, no: Names) -> Names:
        """The names after an `if`. One that may be unset is kept under `(name,)`, with when it is set."""
        merged = {}
        for name in dict.fromkeys(key[0] if type(key) is tuple else key for key in (*yes, *no)):
            sides = (
                (True, arm[name]) if name in arm else arm.get((name,), (False, None)) for arm in (yes, no)
            )
            is_named, value = self._merged(condition, *sides)
            if is_named is True:
                merged[name] = value
            elif is_named is not False:
                merged[name,] = (is_named, value)
        return merged

    def _merged(self, condition: Any, yes: tuple[Any, Any], no: tuple[Any, Any]) -> tuple[Any, Any]:
        """Merge two pairs, each of the condition under which there is a value, and that value."""
        exists = self.condition(self.choose(condition, yes[0], no[0]))
        if yes[0] is False or no[0] is False or yes[1] is no[1]:
            return exists, no[1] if yes[0] is False else yes[1]
        return exists, self.choose(condition, yes[1], no[1])


def _may_go_on(result: Any) -> bool:
    return result is GOES_ON or type(result) is MayReturn


_METHODS: dict[type, Callable[[Interpreter, Any, Names], Any]] = {
    nodes.Constant: lambda run, node, names: node.value,
    nodes.Global: lambda run, node, names: node.definition.value,
    nodes.Either: lambda run, node, names: run.evaluate(node.chosen, names),
    nodes.Return: lambda run, node, names: run.evaluate(node.value, names),
    nodes.Name: Interpreter._name,
    nodes.Attribute: Interpreter._attribute,
    nodes.Operation: Interpreter._operation,
    nodes.Logic: Interpreter._logic,
    nodes.Choose: Interpreter._choose,
    nodes.Comprehension: Interpreter._comprehension,
    nodes.Call: Interpreter._call,
    nodes.Assign: Interpreter._assign,
    nodes.If: Interpreter._if,
    nodes.Function: Interpreter._function,
}
